//! Colours for comments, strings, numbers, keywords and calls.
//!
//! A hunk starts in the middle of a file, where a full grammar has nothing to go on. This scanner
//! knows only how each language writes comments and strings, and has no tables to load.

use std::{collections::HashSet, sync::LazyLock};

use maud::Render;

const KEYWORDS: &str = "False None True abstract and as assert async await break case catch class \
    const continue def default defer del do done dyn elif else elsif end enum esac except export \
    extends extern false fi final finally fn for from fun func function go if impl implements \
    import in instanceof interface is lambda let loop match mod module mut namespace new nil not \
    null or override package pass private protected pub public raise ref rescue return self static \
    struct super switch then this throw throws trait true try type typedef typeof unless unsafe \
    use using val var void when where while with yield";

static KEYWORD_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| KEYWORDS.split(' ').collect());

/// Something that may run over several lines: how it opens, how it closes, and its class.
type Span = (&'static str, &'static str, &'static str);

const BLOCK_COMMENT: &[Span] = &[("/*", "*/", "c")];
const LONG_STRINGS: &[Span] = &[("\"\"\"", "\"\"\"", "s"), ("'''", "'''", "s")];

#[derive(Clone, Copy)]
struct Syntax {
    comment: &'static str,
    quotes: &'static str,
    spans: &'static [Span],
    /// Whether it has keywords and calls, as settings and data do not.
    is_code: bool,
}

impl Syntax {
    fn of(path: &str) -> Option<Self> {
        let code = |comment, quotes, spans| Self { comment, quotes, spans, is_code: true };
        let data = |comment, quotes, spans| Self { comment, quotes, spans, is_code: false };
        Some(match path.rsplit(['.', '/']).next()?.to_ascii_lowercase().as_str() {
            "rs" | "scala" => code("//", "\"", BLOCK_COMMENT),
            "c" | "cc" | "cjs" | "cpp" | "cs" | "cts" | "cxx" | "dart" | "go" | "gradle"
            | "groovy" | "h" | "hpp" | "java" | "js" | "jsx" | "kt" | "kts" | "m" | "mjs"
            | "mts" | "php" | "proto" | "swift" | "ts" | "tsx" | "zig" => {
                code("//", "\"'`", BLOCK_COMMENT)
            }
            "ex" | "exs" | "jl" | "py" | "pyi" => code("#", "\"'", LONG_STRINGS),
            "bash" | "nix" | "pl" | "r" | "rb" | "sh" | "tf" | "zsh" => code("#", "\"'", &[]),
            "hs" | "lua" => code("--", "\"", &[]),
            "sql" => data("--", "\"'", BLOCK_COMMENT),
            "css" | "json" | "jsonc" | "less" | "scss" => data("// ", "\"'", BLOCK_COMMENT),
            "dockerfile" | "ini" | "makefile" | "mk" | "toml" | "yaml" | "yml" => {
                data("#", "\"'", &[])
            }
            _ => return None,
        })
    }
}

/// Colours consecutive lines of one version of a file.
#[derive(Clone, Copy)]
pub(super) struct Highlighter {
    syntax: Option<Syntax>,
    open: Option<Span>,
}

impl Highlighter {
    pub(super) fn new(path: &str) -> Self {
        Self { syntax: Syntax::of(path), open: None }
    }

    /// Appends the next line to `html`, escaped.
    pub(super) fn line(&mut self, line: &str, html: &mut String) {
        let Some(syntax) = self.syntax else { return line.render_to(html) };
        let mut at = 0;
        while at < line.len() {
            let (length, class) = self.token(&syntax, &line[..at], &line[at..]);
            let token = &line[at..at + length];
            match class {
                Some(class) => {
                    html.extend(["<i class=", class, ">"]);
                    token.render_to(html);
                    html.push_str("</i>");
                }
                None => token.render_to(html),
            }
            at += length;
        }
    }

    /// The length and class of the token at the start of `rest`, which is not empty.
    fn token(
        &mut self,
        syntax: &Syntax,
        before: &str,
        rest: &str,
    ) -> (usize, Option<&'static str>) {
        if let Some(span) = self.open {
            return self.inside(span, rest, 0);
        }
        if let Some(&span) = syntax.spans.iter().find(|span| rest.starts_with(span.0)) {
            // Alone on a line, `"""` more likely closes a string that began above the hunk.
            if rest.trim_end() == span.1 && before.trim().is_empty() {
                return (rest.len(), Some(span.2));
            }
            return self.inside(span, rest, span.0.len());
        }
        let follows_space = before.chars().next_back().is_none_or(char::is_whitespace);
        if rest.starts_with(syntax.comment) && (follows_space || syntax.comment == "//") {
            return (rest.len(), Some("c"));
        }
        let first = rest.chars().next().unwrap_or_default();
        if syntax.quotes.contains(first) {
            return string(rest, first).map_or((1, None), |length| (length, Some("s")));
        }
        match rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()) {
            0 => (first.len_utf8(), None),
            length if first.is_ascii_digit() => (length, Some("n")),
            length if !syntax.is_code => (length, None),
            length if KEYWORD_SET.contains(&rest[..length]) && !before.ends_with('.') => {
                (length, Some("k"))
            }
            length => (length, rest[length..].starts_with('(').then_some("f")),
        }
    }

    fn inside(&mut self, span: Span, rest: &str, skip: usize) -> (usize, Option<&'static str>) {
        let (_, closer, class) = span;
        let end = rest[skip..].find(closer).map(|at| skip + at + closer.len());
        self.open = end.is_none().then_some(span);
        (end.unwrap_or(rest.len()), Some(class))
    }
}

/// The length of the string at the start of `rest`, if it closes on this line.
fn string(rest: &str, quote: char) -> Option<usize> {
    let mut chars = rest.char_indices().skip(1);
    loop {
        match chars.next()? {
            (at, c) if c == quote => return Some(at + 1),
            (_, '\\') => chars.next()?,
            _ => continue,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A token of class `k` is written `k«token»`.
    #[track_caller]
    fn check(path: &str, code: &str, expected: &str) {
        let (mut highlighter, mut html) = (Highlighter::new(path), String::new());
        for line in code.lines() {
            highlighter.line(line, &mut html);
            html.push('\n');
        }
        let html = html.replace("</i>", "»").replace("<i class=", "").replace('>', "«");
        assert_eq!(html.replace("&quot;", "\"").trim_end(), expected);
    }

    #[test]
    fn tokens_are_told_apart() {
        check(
            "a.rs",
            r#"let é = f("\"//", 1); // if"#,
            r#"k«let» é = f«f»(s«"\"//"», n«1»); c«// if»"#,
        );
        check("a.rs", "&'a x.type <'b>", "&amp;'a x.type &lt;'b&gt;");
        check("run.SH", "echo $# it's # why", "echo $# it's c«# why»");
        check("ci.yml", "if: 2", "if: n«2»");
        check("notes.txt", "if <b> 1", "if &lt;b&gt; 1");
    }

    #[test]
    fn spans_run_over_lines_but_not_from_above_the_hunk() {
        check("a.c", "/* a\nif */ if", "c«/* a»\nc«if */» k«if»");
        check("a.py", "'''a\nif\n'''\nif", "s«'''a»\ns«if»\ns«'''»\nk«if»");
        check("a.py", "  '''\nif", "  s«'''»\nk«if»");
    }
}
