//! Seeing that tox or nox failed only because a version of Python is not installed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::signs::regex;

/// How tox 4, tox 3 and nox say that an environment has no interpreter. The group is its name.
const NO_INTERPRETER: &[&str] = &[
    r"(\S+): failed with could not find python interpreter",
    r"ERROR: +(\S+): InterpreterNotFound",
    r"nox > Session (.+) failed: Python interpreter \S+ not found",
];
/// How they say that an environment failed, for any reason.
const FAILURES: &[&str] = &[
    r" *(\S+): FAIL\b",
    r"ERROR: +(\S+): (?:commands failed|could not|InvocationError|parallel child exit)",
    r"nox > Session (.+?) (?:failed|raised exception|aborted)\b",
];

static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [NO_INTERPRETER, FAILURES].map(|rows| regex(&format!("^(?:{})", rows.join("|"))))
});

/// Follows a log.
#[derive(Default)]
pub(super) struct MissingInterpreters {
    /// Each environment that failed, with the line that says that it has no interpreter.
    failed: BTreeMap<Vec<u8>, Option<String>>,
}

impl MissingInterpreters {
    pub(super) fn read(&mut self, line: &str) {
        let [missing, failed] = PATTERNS.each_ref().map(|pattern| {
            let groups = pattern.captures(line.as_bytes())?;
            Some(groups.iter().skip(1).flatten().next()?.as_bytes().to_vec())
        });
        if let Some(name) = missing {
            self.failed.insert(name, Some(line.to_owned()));
        } else if let Some(name) = failed {
            self.failed.entry(name).or_default();
        }
    }

    /// A line about a missing interpreter, unless an environment failed for another reason.
    pub(super) fn report(&self) -> Option<&str> {
        let lines: Option<Vec<_>> = self.failed.values().map(Option::as_deref).collect();
        lines?.pop()
    }
}
