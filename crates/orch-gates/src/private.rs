//! What a copied file holds that must not reach a commit.

use std::path::Path;
use std::sync::LazyLock;
use std::{fmt, fs};

use orch_process::Secrets;
use regex::Regex;

/// A larger file holds data, not settings, and is not searched.
const MAX_SIZE: u64 = 1 << 20;

/// A file with no line this long is too ordinary to be anybody's own.
const MIN_LINE: usize = 16;

/// A name and its value, as in `.env`, INI, TOML, JSON and YAML files.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w.-]+)["']?[ \t]*[=:][ \t]*["']?([^\s"',]+)"#).expect("a valid pattern")
});

static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"://[^\s/:@]*:([^\s/@]+)@").expect("a valid pattern"));

static CAPITAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([a-z])([A-Z])").expect("a valid pattern"));

/// A secret in a copied file, or the whole of one. It is shown by its name, never by its value.
pub struct Private {
    name: String,
    /// The secret, or the file's longest line.
    text: Vec<u8>,
    file: Option<Vec<u8>>,
}

impl Private {
    /// All that is private in the file at `real`, which people know as `path`.
    pub(crate) fn in_file(real: &Path, path: &str) -> Vec<Self> {
        let small = Some(real).filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_SIZE));
        small.and_then(|it| fs::read(it).ok()).map_or_else(Vec::new, |it| Self::within(it, path))
    }

    fn within(content: Vec<u8>, path: &str) -> Vec<Self> {
        let text = String::from_utf8_lossy(&content);
        let settings = SETTING.captures_iter(&text).map(|it| it.extract().1);
        let named = settings.filter(|[name, value]| is_named_as_secret(name, value));
        let in_urls = URL_PASSWORD.captures_iter(&text).map(|it| it.extract().1);
        let in_urls = in_urls.map(|[password]| ["a URL's password", password]);
        let secret = |[name, value]: [&str; 2]| Self {
            name: format!("the value of {name} in {path}"),
            text: value.into(),
            file: None,
        };
        let mut found: Vec<_> =
            named.chain(in_urls).filter(|[_, value]| looks_secret(value)).map(secret).collect();

        let lines = content.split(|byte| matches!(byte, b'\n' | 0)).map(<[u8]>::trim_ascii);
        if let Some(line) = lines.max_by_key(|it| it.len()).filter(|it| it.len() >= MIN_LINE) {
            let (name, text) = (format!("the whole of {path}"), line.to_vec());
            found.push(Self { name, text, file: Some(content) });
        }
        found
    }

    /// Whether a file with this `content` gives it away.
    pub fn is_in(&self, content: &[u8]) -> bool {
        match &self.file {
            Some(file) => file == content,
            None => content.windows(self.text.len()).any(|it| it == self.text),
        }
    }

    /// One line of text to look for. If the repository has it already, this is not private.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// The secret, unless this is a whole file.
    pub(crate) fn value(&self) -> Option<&str> {
        str::from_utf8(&self.text).ok().filter(|_| self.file.is_none())
    }
}

impl fmt::Display for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn is_named_as_secret(name: &str, value: &str) -> bool {
    let name = CAPITAL.replace_all(name, "${1}_$2").replace(['-', '.'], "_");
    Secrets::from_vars([(name, value)]).mask(value) != value
}

/// Words such as `postgres` or `change-me` are placeholders, and ordinary code has them too.
fn looks_secret(value: &str) -> bool {
    let is_words = value.chars().all(|c| c.is_ascii_lowercase() || "-_".contains(c));
    value.len() >= if is_words { 24 } else { 8 } && !value.starts_with(['$', '<', '{'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(content: &str) -> Vec<String> {
        let found =
            Private::within(content.into(), "f").into_iter().filter(|it| it.value().is_some());
        found.map(|it| it.to_string()).collect()
    }

    #[test]
    fn secrets_are_found_in_the_usual_formats() {
        for (content, name) in [
            ("export API_KEY='s3cret-value'\r\n", "API_KEY"),
            (r#"{"host": "a", "apiKey": "s3cret-value"}"#, "apiKey"),
            ("db:\n  password: s3cret-value\n", "password"),
            ("//host/:_authToken=s3cret-value", "_authToken"),
            ("URL=postgres://me:s3cret-value@host/db", "a URL's password"),
        ] {
            assert_eq!(names(content), [format!("the value of {name} in f")]);
        }
    }

    #[test]
    fn placeholders_and_trivial_files_are_not_private() {
        let placeholders =
            "DB_PASSWORD=password\nSECRET=development\nKEY=${OTHER_KEY}\nURL=db://me:postgres@host";
        assert_eq!(names(placeholders), [] as [&str; 0]);
        assert!(Private::within(b"{}\n".into(), "f").is_empty());
    }
}
