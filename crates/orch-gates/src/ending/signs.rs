//! The lines with which test runners say how many tests they ran, or that they could not start.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

/// What one line of a log says.
#[derive(Debug, Clone, Copy)]
pub(super) enum Sign {
    /// `runner` ran this many tests. Tests that it counted and then skipped make it negative.
    Count {
        runner: &'static str,
        tests: i64,
        /// The exit code, other than zero, with which it says that it found no test.
        empty_exit: Option<i32>,
    },
    NotStarted,
}

/// A runner, its exit code for finding no test or else zero, and a line of its output.
///
/// The group `ran` is a number of tests, or any other text for one test, and `skipped` is taken off
/// it. A line with neither says that no test ran. For each line, the first row that matches counts.
const COUNTS: &[(&str, i32, &str)] = &[
    (
        "pytest",
        5,
        r"=* ?(?:\d+ \w+, )*(?<ran>\d+) (?:passed|failed|xfailed|xpassed)\b.* in [\d.]+ ?s",
    ),
    (
        "pytest",
        5,
        r"=* ?(?:no tests ran|(?:\d+ (?:skipped|deselected|warnings?),? ?)+) in [\d.]+ ?s",
    ),
    ("pytest", 5, r"=* ?(?:no|[\d/]+) tests? collected.* in [\d.]+ ?s"),
    ("unittest", 5, r"Ran (?<ran>\d+) tests? in [\d.]+s$"),
    ("unittest", 5, r"(?:OK|NO TESTS RAN) \(skipped=(?<skipped>\d+)\)$"),
    ("cargo", 0, r"test result: ok\. (?<ran>\d+) passed"),
    ("nextest", 4, r"Summary \[.*\] (?<ran>\d+)(?:/\d+)? tests? run:"),
    ("go", 0, r"(?:\?|ok) +\t.*\[no (?:test files|tests to run)\]"),
    ("go", 0, r"(?<ran>ok) +\t\S+\t"),
    ("go", 0, r"\S+\t\tcoverage: 0\.0% of statements$"),
    ("go", 0, r#"\{.*"Action":"(?<ran>pass)".*"Test":"#),
    ("go", 0, r#"\{.*"Action":"output".*\[no (?:test files|tests to run)\]"#),
    ("go", 1, r"no packages to test$"),
    ("jest", 1, r"No tests found, exiting with code 1"),
    ("jest", 0, r"No tests found(?:, exiting with code 0| related to files)"),
    ("jest", 0, r"Tests: +(?:\d+ \w+, )*(?:(?<ran>\d+) passed, )\d+ total"),
    ("jest", 0, r"Tests: +(?:\d+ (?:skipped|todo), )*\d+ total"),
    ("vitest", 1, r"No test files found, exiting with code 1"),
    ("vitest", 0, r"No test files found, exiting with code 0"),
    ("vitest", 0, r"Tests  (?:.*\| )?(?<ran>\d+) passed"),
    ("vitest", 0, r"Tests  (?:no tests|(?:\d+ (?:skipped|todo)[ |]+)+\(\d+\))"),
    ("mocha", 1, r"Error: No test files found"),
    ("mocha", 0, r"(?<ran>\d+) passing \(\d+\w+\)$"),
    ("node", 0, r"(?:#|ℹ|<!--) pass +(?<ran>\d+)(?: -->)?$"),
    ("bun", 1, r"No tests found!$|error: (?:0 test files matching|regex .* matched 0 tests)"),
    ("bun", 0, r"(?<ran>\d+) pass$"),
    ("rspec", 0, r"(?<ran>\d+) examples?, \d+ failures?(?:, (?<skipped>\d+) pending)?"),
    ("minitest", 0, r"(?<ran>\d+) (?:runs|tests), \d+ assertions, .* (?<skipped>\d+) skips"),
    ("phpunit", 1, r"No tests executed!$"),
    ("phpunit", 0, r"OK \((?<ran>\d+) tests?, \d+ assertions?\)"),
    ("phpunit", 0, r"Tests: (?<ran>\d+), Assertions: \d+(?:.*Skipped: (?<skipped>\d+))?"),
    ("maven", 0, r"Tests run: (?<ran>\d+), Failures: \d+, Errors: \d+, Skipped: (?<skipped>\d+)"),
    ("maven", 0, r"(?:No tests to run|Tests are skipped)\.$"),
    ("gradle", 0, r"> Task \S*:(?:test|\w+Test) (?:NO-SOURCE|SKIPPED)$"),
    ("gradle", 0, r"(?<ran>>) Task \S*:(?:test|\w+Test)(?: UP-TO-DATE| FROM-CACHE)?$"),
    ("ctest", 8, r"No tests were found!!!$"),
    ("ctest", 0, r"\d+% tests passed.* out of (?<ran>\d+)$"),
    ("dotnet", 0, r"No test (?:is available in|matches the given testcase filter)"),
    ("dotnet", 0, r"(?:Passed|Skipped)! +- Failed: +\d+, Passed: +(?<ran>\d+)"),
    (
        "dotnet",
        0,
        r"(?:Test summary: total: \d+, failed: \d+, )?(?:succeeded|Passed): +(?<ran>\d+)",
    ),
    ("pnpm", 1, r"(?:.*_NO_SCRIPT.*)?None of the selected packages has an? .* script"),
    ("pnpm", 0, r"No projects (?:matched the filters|found) in "),
    ("another runner", 0, r"(?<ran>[1-9]\d*) (?:(?:tests? )?passed|(?:tests?|specs?), 0 failures)"),
];

/// How shells, interpreters and task runners say that what they were to run is not there.
const NOT_STARTED: &[&str] = &[
    r"No module named '?(?:_?pytest|coverage|nose2?|nox|tox)'?$",
    r"\S*python[\d.]*: (?:No module named |can't open file )",
    r"error: unrecognized arguments: -",
    r"(?:npm (?:error|ERR!)|\W*ERR_PNPM_NO_SCRIPT\W*) [Mm]issing script:",
    r"\W*ERR_PNPM_(?:NO_PKG_MANIFEST|NO_IMPORTER_MANIFEST_FOUND)",
    r"npm (?:error|ERR!) (?:could not determine executable|enoent Could not read package\.json)",
    r#"error:? (?:Command|Script not found) ".*"(?: not found\.)?$"#,
    r"Couldn't find a script named",
    r"\*\*\* (?:No rule to make target [^,]*$|No targets specified and no makefile)",
    r"\*\*\* \[.*\] Error 12[67]$",
    r"error: (?:Failed to spawn|no such command|could not find `Cargo\.toml`)",
    r"error: (?:[Jj]ustfile does not contain recipe|No justfile found)",
    r"[Cc]ommand not found: \S+$",
    r"Command '\S+' is not found in your PATH",
    r"the command \S+ could not be found within PATH",
    r"Could not (?:locate Gemfile|open input file)",
    r"go\.mod file not found in|directory prefix \S+ does not contain main module",
    r"Task '\S+' not found in root project",
    r"The goal you specified requires a project to execute",
];

/// What may come before a runner's line: indentation, a log level, or a package's name in a monorepo.
const PREFIX: &str = r"^(?:.*?[:|\]] )??\s*";

struct Patterns {
    any: RegexSet,
    counts: Vec<Regex>,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let all = COUNTS.iter().map(|(_, _, pattern)| pattern).chain(NOT_STARTED);
    let all: Vec<_> = all.map(|pattern| format!("{PREFIX}(?:{pattern})")).collect();
    let any = RegexSetBuilder::new(&all).unicode(false).build().expect("valid patterns");
    Patterns { any, counts: all[..COUNTS.len()].iter().map(|it| regex(it)).collect() }
});

/// One of our own patterns, on bytes.
pub(super) fn regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

/// What `line` says, if a runner could have printed it.
pub(super) fn read(line: &str) -> Option<Sign> {
    let line = line.as_bytes();
    let row = PATTERNS.any.matches(line).into_iter().next()?;
    let Some(&(runner, empty_exit, _)) = COUNTS.get(row) else { return Some(Sign::NotStarted) };
    let groups = PATTERNS.counts[row].captures(line)?;
    let number = |name| {
        let text = groups.name(name).map(|it| String::from_utf8_lossy(it.as_bytes()));
        text.map_or(0, |text| text.parse::<u32>().map_or(1, i64::from))
    };
    let empty_exit = (empty_exit != 0).then_some(empty_exit);
    Some(Sign::Count { runner, tests: number("ran") - number("skipped"), empty_exit })
}
