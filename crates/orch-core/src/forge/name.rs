//! How people and git remotes name repositories and pull requests.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Text that does not name a pull request.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a pull request: give its URL, `owner/repo#7` or `7`")]
pub struct InvalidName(String);

/// A repository on a code host.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RepoName {
    /// The host in lower case, with the port if its web address has an unusual one.
    pub host: String,
    /// The user or organisation.
    pub owner: String,
    /// The repository's own name.
    pub name: String,
}

impl RepoName {
    /// The repository that a git remote points at, or `None` for a local path.
    ///
    /// ```
    /// # use orch_core::forge::RepoName;
    /// let repo = RepoName::from_remote("git@github.com:acme/shop.git").unwrap();
    /// assert_eq!(repo.to_string(), "github.com/acme/shop");
    /// ```
    pub fn from_remote(url: &str) -> Option<Self> {
        let (host, path) = split_url(url.trim())?;
        let mut segments = path.trim_end_matches('/').rsplit('/');
        let name = segments.next()?;
        Self::new(host, segments.next()?, name.strip_suffix(".git").unwrap_or(name))
    }

    fn new(host: String, owner: &str, name: &str) -> Option<Self> {
        (is_segment(owner) && is_segment(name)).then(|| Self {
            host,
            owner: owner.into(),
            name: name.into(),
        })
    }

    /// `owner/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// Whether both name one repository. Hosts ignore letter case.
    pub fn is_same(&self, other: &Self) -> bool {
        self.host == other.host && self.path().eq_ignore_ascii_case(&other.path())
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.owner, self.name)
    }
}

/// A pull request, named in full. It is shown as `owner/repo#7`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PullName {
    /// The repository that it asks to be merged into.
    pub repo: RepoName,
    /// Its number there.
    pub number: u64,
}

impl fmt::Display for PullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo.path(), self.number)
    }
}

/// A pull request as a person types it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PullRef {
    /// The address of any of its pages.
    Url(PullName),
    /// `owner/repo#7`.
    Path {
        /// The user or organisation.
        owner: String,
        /// The repository's own name.
        name: String,
        /// The pull request's number.
        number: u64,
    },
    /// `7` or `#7`.
    Number(u64),
}

impl PullRef {
    /// Fills in what was left out from `here`, the repository that the user is working in.
    ///
    /// Outside one, `owner/repo#7` is on github.com, and a bare number is `None`.
    pub fn resolve(&self, here: Option<&RepoName>) -> Option<PullName> {
        match self {
            Self::Url(name) => Some(name.clone()),
            Self::Path { owner, name, number } => {
                let host = here.map_or("github.com", |repo| &repo.host).to_owned();
                Some(PullName { repo: RepoName::new(host, owner, name)?, number: *number })
            }
            Self::Number(number) => Some(PullName { repo: here?.clone(), number: *number }),
        }
    }

    fn from_url(url: &str) -> Option<Self> {
        let (host, path) = split_url(url.split(['?', '#']).next()?)?;
        let segments: Vec<_> = path.split('/').collect();
        // A host may be served from a sub-path, so the repository need not come first.
        segments.windows(4).find_map(|window| {
            let [owner, name, "pull" | "pulls", number] = window else { return None };
            let number = parse_number(number.split('.').next()?)?;
            Some(Self::Url(PullName { repo: RepoName::new(host.clone(), owner, name)?, number }))
        })
    }

    fn from_short(text: &str) -> Option<Self> {
        let (path, number) = text.split_once('#').unwrap_or(("", text));
        let number = parse_number(number)?;
        if path.is_empty() {
            return Some(Self::Number(number));
        }
        let (owner, name) = path.split_once('/')?;
        (is_segment(owner) && is_segment(name)).then(|| Self::Path {
            owner: owner.into(),
            name: name.into(),
            number,
        })
    }
}

impl FromStr for PullRef {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let text = text.trim();
        Self::from_short(text)
            .or_else(|| Self::from_url(text))
            .or_else(|| {
                text.split('/')
                    .next()?
                    .contains('.')
                    .then(|| Self::from_url(&format!("https://{text}")))?
            })
            .ok_or_else(|| InvalidName(text.to_owned()))
    }
}

/// Splits a URL, or git's `user@host:path`, into host and path.
fn split_url(url: &str) -> Option<(String, &str)> {
    let (scheme, (authority, path)) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split_once('/')?),
        None => ("ssh", url.split_once(':').filter(|(authority, _)| !authority.contains('/'))?),
    };
    let host = authority.rsplit('@').next()?.to_ascii_lowercase();
    let host = match scheme.to_ascii_lowercase().as_str() {
        "https" => host.trim_end_matches(":443"),
        "http" => host.trim_end_matches(":80"),
        // These ports say nothing about where the web server listens.
        "ssh" | "git" | "git+ssh" => host.split(':').next()?,
        _ => return None,
    };
    let host =
        if matches!(host, "www.github.com" | "ssh.github.com") { "github.com" } else { host };
    is_segment(&host.replace([':', '[', ']'], "")).then(|| (host.to_owned(), path))
}

/// Names end up in URLs and in folder names, so only the harmless ones are let in.
fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

fn parse_number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with(['0', '+']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_name_a_repository() {
        for (url, expected) in [
            ("https://github.com/acme/shop", Some("github.com/acme/shop")),
            ("https://me:secret@GitHub.com:443/acme/shop.git/", Some("github.com/acme/shop")),
            ("git@github.com:acme/shop.js.git", Some("github.com/acme/shop.js")),
            ("ssh://git@ssh.github.com:443/acme/shop.git", Some("github.com/acme/shop")),
            ("ssh://git@git.example.com:2222/acme/shop.git", Some("git.example.com/acme/shop")),
            ("http://127.0.0.1:3000/gitea/acme/shop.git", Some("127.0.0.1:3000/acme/shop")),
            ("https://github.com@other.example/acme/shop", Some("other.example/acme/shop")),
            ("https://github.com/shop", None),
            ("https://github.com/../shop", None),
            ("/srv/git/acme/shop.git", None),
            ("./a:b/acme/shop", None),
            ("file:///srv/acme/shop.git", None),
        ] {
            assert_eq!(
                RepoName::from_remote(url).map(|repo| repo.to_string()).as_deref(),
                expected,
                "{url}"
            );
        }
    }

    fn resolve(text: &str, remote: &str) -> Option<String> {
        let name = text.parse::<PullRef>().ok()?.resolve(RepoName::from_remote(remote).as_ref())?;
        Some(format!("{} {name}", name.repo.host))
    }

    #[test]
    fn any_page_of_a_pull_request_names_it() {
        for url in [
            "https://github.com/acme/shop/pull/7",
            "https://www.github.com/acme/shop/pull/7/files?w=1#diff-1",
            "https://github.com/acme/shop/pull/7.diff",
            "https://github.com/acme/shop/pull/7#issuecomment-1",
            " github.com/acme/shop/pull/7/\r\n",
            "https://github.com/sub/path/acme/shop/pulls/7",
        ] {
            assert_eq!(
                resolve(url, "git@other.example:a/b").as_deref(),
                Some("github.com acme/shop#7"),
                "{url}"
            );
        }
    }

    #[test]
    fn short_names_are_completed_from_the_remote() {
        let remote = "git@git.example.com:team/app.git";
        assert_eq!(resolve("7", remote).unwrap(), "git.example.com team/app#7");
        assert_eq!(resolve("#7", remote).unwrap(), "git.example.com team/app#7");
        assert_eq!(resolve("acme/shop#7", remote).unwrap(), "git.example.com acme/shop#7");
        assert_eq!(resolve("acme/shop#7", "").unwrap(), "github.com acme/shop#7");
        assert_eq!(resolve("7", ""), None);
    }

    #[test]
    fn other_text_is_not_a_pull_request() {
        for text in [
            "",
            "0",
            "+7",
            "main..topic",
            "shop#7",
            "../shop#7",
            "a/b/c#7",
            "https://github.com/a/b/issues/7",
        ] {
            assert!(text.parse::<PullRef>().is_err(), "{text}");
        }
    }
}
