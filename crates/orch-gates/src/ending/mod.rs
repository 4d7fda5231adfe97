//! Reading a test command's log for signs that it tested nothing.

mod interpreters;
mod missing;
mod signs;

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use orch_core::gate::GateProblem;
use regex::bytes::Regex;

use self::interpreters::MissingInterpreters;
use self::missing::MissingPath;
use self::signs::{Sign, regex};
use crate::excerpt::{is_error, next_line};
use crate::shell;

/// A shell's exit codes for a program that cannot be executed, and for one that is not found.
const CANNOT_START: [i32; 2] = [126, 127];
/// pytest's exit code for finding no test, of which `-qq` prints nothing.
const PYTEST_FOUND_NONE: i32 = 5;
/// Targets of make that run tests, whatever else the command does.
const TEST_TARGETS: &[&str] = &["check", "test", "tests"];

/// make's remark that it had nothing to do. In every language, it is the one that quotes a target.
static IDLE_MAKE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^g?make ?: (?:[^*\[:'`"]*?)(?:['`"]|[\x80-\xff] ?)([\w.-]+) ?['"\x80-\xff][^:]*$"#)
});
/// How make passes on the exit code of a recipe.
static MAKE_ERROR: LazyLock<Regex> = LazyLock::new(|| regex(r"\*\*\* \[.*\] \S+ (\d+)$"));
/// How task runners say that their child failed, and runners that they found no test.
static ECHOED_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        "^(?:npm (?:error|ERR!)|error Command failed|error: (?:Recipe|recipe|script|no tests to run))\
         |ELIFECYCLE|ERR_PNPM_RECURSIVE",
    )
});
/// How npm and pnpm announce a script, with its name if they give it.
static SCRIPT_STARTED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:(?:>|npm notice run) (?:\S*@\S* )?(\S+)|\S+ (\S+)\$ |\$ )"));

/// Why a test command's exit code does not tell about the code.
pub(crate) struct Diagnosis {
    pub(crate) problem: GateProblem,
    /// What was seen, and what to do.
    pub(crate) reason: String,
}

/// What kept `command`, which exited with `code` and printed `log`, from testing anything.
pub(crate) fn diagnose(
    command: &str,
    code: i32,
    mut log: impl BufRead,
) -> io::Result<Option<Diagnosis>> {
    let words = shell::commands(command).pop().unwrap_or_default();
    let mut seen = Seen { words, missing: MissingPath::new(command), ..Seen::default() };
    let mut buffer = Vec::new();
    while let Some(line) = next_line(&mut log, &mut buffer)? {
        seen.read(line);
    }
    Ok(if code == 0 { seen.after_success() } else { seen.after_failure(code) })
}

/// What a log has shown so far.
#[derive(Default)]
struct Seen<'a> {
    /// The words of the last simple command.
    words: Vec<&'a str>,
    missing: MissingPath,
    interpreters: MissingInterpreters,
    /// How many tests each runner ran.
    tests: BTreeMap<&'static str, i64>,
    last: Option<(Sign, String)>,
    /// The target that make had nothing to do for, and its line.
    idle_target: Option<(String, String)>,
    recipe_exit: Option<i32>,
    has_script_started: bool,
    has_error: bool,
}

impl Seen<'_> {
    fn read(&mut self, line: String) {
        self.missing.read(&line);
        self.interpreters.read(&line);
        let group = |pattern: &Regex| {
            let groups = pattern.captures(line.as_bytes())?;
            let text = groups.iter().skip(1).flatten().next().map(|it| it.as_bytes());
            Some(String::from_utf8_lossy(text.unwrap_or_default()).into_owned())
        };
        if let Some(target) = group(&IDLE_MAKE).filter(|target| self.is_the_tests(target)) {
            self.idle_target = Some((target, line.clone()));
        }
        if let Some(name) = group(&SCRIPT_STARTED) {
            let is_named = |word: &&str| word.trim_matches(['"', '\'']) == name;
            self.has_script_started |= name.is_empty() || self.words.iter().any(is_named);
        }
        self.recipe_exit = self.recipe_exit.or_else(|| group(&MAKE_ERROR)?.parse().ok());
        match signs::read(&line) {
            Some(sign) => {
                if let Sign::Count { runner, tests, .. } = sign {
                    *self.tests.entry(runner).or_default() += tests;
                }
                self.last = Some((sign, line));
            }
            None => self.has_error |= is_error(&line) && !ECHOED_FAILURE.is_match(line.as_bytes()),
        }
    }

    fn after_success(&self) -> Option<Diagnosis> {
        let any_ran = self.tests.values().any(|&tests| tests > 0);
        if let Some((target, line)) = &self.idle_target
            && (!any_ran || TEST_TARGETS.contains(&target.as_str()))
        {
            let advice = format!("give `{target}` a recipe, and list it under `.PHONY`");
            return Some(no_tests(&format!("make said \"{line}\""), &advice));
        }
        match &self.last {
            _ if any_ran => None,
            Some((Sign::Count { runner, .. }, line)) => Some(found_none(runner, line)),
            _ if self.may_lack_its_script() && !self.has_script_started => Some(no_tests(
                "no package has the script that the command names",
                "add the script, or name another test command",
            )),
            _ => None,
        }
    }

    fn after_failure(&self, code: i32) -> Option<Diagnosis> {
        let not_started = |seen: String| {
            let reason = format!("exited with code {code}: the test runner did not start{seen}");
            Some(Diagnosis { problem: GateProblem::NotStarted, reason })
        };
        if let Some(line) = self.missing.report().or(self.interpreters.report()) {
            return not_started(format!(" (\"{line}\")"));
        }
        match &self.last {
            Some((Sign::NotStarted, line)) => not_started(format!(" (\"{}\")", line.trim())),
            _ if CANNOT_START.contains(&code) => not_started(String::new()),
            _ if self.has_error => None,
            Some((Sign::Count { runner, tests: ..=0, empty_exit: Some(exit) }, line))
                if *exit == code || (code == 2 && Some(*exit) == self.recipe_exit) =>
            {
                Some(found_none(runner, line))
            }
            None if code == PYTEST_FOUND_NONE && self.words.contains(&"pytest") => {
                Some(no_tests("pytest exited with code 5", ADVICE))
            }
            _ => None,
        }
    }

    /// Whether making `target` is how the command runs its tests, rather than a step before them.
    fn is_the_tests(&self, target: &str) -> bool {
        let last = self.words.last();
        TEST_TARGETS.contains(&target) || last == Some(&target) || last == Some(&"make")
    }

    /// Whether the command succeeds without a word if its script does not exist, and announces it if
    /// it does.
    fn may_lack_its_script(&self) -> bool {
        let has = |options: &[&str]| {
            self.words.iter().any(|word| options.contains(&word.split('=').next().unwrap_or(word)))
        };
        let is_recursive = has(&["pnpm"]) && has(&["-r", "--recursive", "-F", "--filter"]);
        let is_optional = is_recursive || (has(&["npm", "pnpm"]) && has(&["--if-present"]));
        is_optional && !has(&["exec", "-s", "--silent", "--loglevel", "--reporter", ">", "&>"])
    }
}

const ADVICE: &str = "add a test, or correct the test command";

fn found_none(runner: &str, line: &str) -> Diagnosis {
    no_tests(&format!("{runner} said \"{}\"", line.trim_matches([' ', '\t', '='])), ADVICE)
}

fn no_tests(seen: &str, advice: &str) -> Diagnosis {
    Diagnosis { problem: GateProblem::NoTests, reason: format!("no test ran: {seen}; {advice}") }
}
