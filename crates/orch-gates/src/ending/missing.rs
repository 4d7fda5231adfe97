//! Seeing that a command stopped because a script or folder that it names does not exist.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::signs::regex;
use crate::shell;

/// How shells and interpreters report it. The one group that matches is the path.
const REPORTS: &[&str] = &[
    r"\S*sh: (?:line \d+: )?(?:cd: |pushd: )?(.+): No such file or directory$",
    r"\S*sh: \d+: (?:\.: )?(?:cannot open (.+): No such file|Can't open (.+)|cd: can't cd to (.+))",
    r"Error: Cannot find module '(/.+)'$",
    r"Could not find '(.+)'$",
    r"\S*ruby[\d.]*: No such file or directory -- (.+) \(LoadError\)$",
    r#"Can't open perl script "(.+)": No such file"#,
    r#"error: (?:Module not found "(.+)"|Import '(.+)' failed, not found)\.?$"#,
    r"g?make: \*\*\* (.+): No such file or directory\.  Stop\.$",
];

static REPORT: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^(?:{})", REPORTS.join("|"))));
/// What an interpreter prints after its report: a stack trace, and its version.
static TRAILER: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:$|\s|\}$|Node\.js v|Bun v)"));

/// Follows a log. A path that the command does not name is the concern of a test, such as an import.
#[derive(Default)]
pub(super) struct MissingPath {
    arguments: Vec<String>,
    report: Option<String>,
}

impl MissingPath {
    pub(super) fn new(command: &str) -> Self {
        let commands = shell::commands(command);
        let arguments = commands.iter().flat_map(|words| &words[1..]);
        let arguments = arguments.map(|word| plain(word.trim_matches(['"', '\''])).to_owned());
        Self { arguments: arguments.collect(), report: None }
    }

    pub(super) fn read(&mut self, line: &str) {
        if TRAILER.is_match(line.as_bytes()) {
            return;
        }
        let groups = REPORT.captures(line.as_bytes());
        let path = groups.and_then(|groups| groups.iter().skip(1).flatten().next());
        let is_named = path.is_some_and(|it| self.names(&String::from_utf8_lossy(it.as_bytes())));
        self.report = is_named.then(|| line.to_owned());
    }

    /// The report with which the log ends, if it ends with one.
    pub(super) fn report(&self) -> Option<&str> {
        self.report.as_deref()
    }

    /// Some interpreters report the full path, or a URL.
    fn names(&self, path: &str) -> bool {
        let is_full = path.starts_with('/') || path.starts_with("file:");
        let mut before = self.arguments.iter().filter_map(|it| plain(path).strip_suffix(it));
        before.any(|folder| folder.is_empty() || (is_full && folder.ends_with('/')))
    }
}

fn plain(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}
