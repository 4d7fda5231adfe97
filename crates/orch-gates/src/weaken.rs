//! Edits that may make the gates easier to pass.

use std::collections::HashMap;

use orch_core::diff::{Diff, FileDiff, FileStatus, RowKind};
use orch_core::{gate::Weakening, policy::GatePolicy};

use crate::classes::{is_ci, is_prose, is_test};
use crate::files::{matches, split};

/// How a line that declares a test starts.
const TESTS: &[&str] = &[
    "#[rstest",
    "#[test]",
    "#[tokio::test",
    "@ParameterizedTest",
    "@Test",
    "TEST(",
    "TEST_CASE(",
    "TEST_F(",
    "[Fact",
    "[Test",
    "[Theory",
    "async def test",
    "def test",
    "func Test",
    "it \"",
    "it '",
    "it(",
    "it.each",
    "public function test",
    "test(",
    "test.each",
];

/// How a word that makes an assertion starts.
const ASSERTIONS: &[&str] = &[
    "ASSERT_",
    "Assert.",
    "EXPECT_",
    "assert",
    "debug_assert",
    "expect(",
    "prop_assert",
    "pytest.raises",
    "require.",
    "t.Error",
    "t.Fatal",
    "t.deepEqual",
    "t.is(",
];

/// How a word starts that turns a test off, or all the others.
const SKIPS: &[&str] = &[
    "#[cfg(any())]",
    "#[cfg(false)]",
    "#[ignore",
    "//go:build ignore",
    "@Disabled",
    "@Ignore",
    "@skip",
    "GTEST_SKIP",
    "SkipTest",
    "Skip =",
    "[Ignore",
    "describe.only",
    "describe.skip",
    "fdescribe(",
    "it.only",
    "it.skip",
    "it.todo",
    "mark.skip",
    "mark.xfail",
    "markTestSkipped",
    "pytest.skip",
    "pytest.xfail",
    "skip: true",
    "skipTest(",
    "t.Skip",
    "t.skip(",
    "test.only",
    "test.skip",
    "test.todo",
    "this.skip(",
    "unittest.expectedFailure",
    "unittest.skip",
    "xdescribe(",
    "xit ",
    "xit(",
    "xtest(",
];

/// Files that do nothing but say how tests run or how strictly code is compiled.
const TEST_SETTINGS: &[&str] = &[
    ".mocharc*",
    ".rspec",
    "conftest.py",
    "jest.config.*",
    "nextest.toml",
    "noxfile.py",
    "phpunit.xml*",
    "playwright.config.*",
    "pytest.ini",
    "tox.ini",
    "tsconfig*.json",
    "vitest.config.*",
];

/// Manifests, and what marks a line in them as being about tests.
const TEST_LINES: &[(&[&str], &[&str])] = &[
    (&["package.json"], &["\"test\":", "\"test:", "\"pretest\":", "\"testPath", "\"testMatch"]),
    (&["Cargo.toml"], &["test = false", "tests = false", "default-members"]),
    (&["pyproject.toml", "setup.cfg"], &["addopts", "testpaths", "norecursedirs"]),
    (&["pom.xml"], &["skipTests", "maven.test.", "testFailureIgnore"]),
    (&["build.gradle*"], &["ignoreFailures", "excludeTestsMatching", "test.enabled"]),
];

const MAKEFILES: &[&str] = &["*akefile", "*.mk", "*ustfile", "Rakefile", "Taskfile.y*"];

/// What `diff` does that a reviewer should know of: deleted or skipped tests, removed assertions, and
/// edits to CI, to `orch.toml`, or to what the commands of `policy` run.
///
/// These are hints from the text, not proof: each may be right, and a subtle one goes unseen. Lines
/// that only move between files do not count.
pub fn weakenings(diff: &Diff, policy: &GatePolicy) -> Vec<Weakening> {
    let commands = [&policy.integration_test_command, &policy.task_test_command];
    let words =
        commands.into_iter().flatten().flat_map(|c| c.split([' ', '\n', ';', '&', '"', '\'']));
    let words: Vec<_> = words.map(|word| word.trim_start_matches("./")).collect();

    let mut tests = Tally::new(diff, RowKind::Removed, declares_test);
    let mut assertions = Tally::new(diff, RowKind::Removed, |line| has_word(line, ASSERTIONS));
    let mut skips = Tally::new(diff, RowKind::Added, |line| has_word(line, SKIPS));
    let mut found = Vec::new();
    for (index, file) in diff.files.iter().enumerate().filter(|(_, file)| !is_prose(&file.path)) {
        let mut note = |what: String| found.push(Weakening { path: file.path.clone(), what });
        let (lost_tests, lost_assertions) = (tests.net(index), assertions.net(index));
        if file.status == FileStatus::Deleted && is_test(&file.path) {
            if lost_tests + lost_assertions > 0 || tests.is_empty(index) {
                note("deletes a test file".into());
            }
            continue;
        }
        if file.status == FileStatus::Renamed && hides_test(file) {
            note("renames a test file, so that it may no longer run".into());
        }
        for (verb, count, noun) in [
            ("removes", lost_tests, "test"),
            ("removes", lost_assertions, "assertion"),
            ("adds", skips.net(index), "skip marker"),
        ] {
            if count > 0 {
                note(format!("{verb} {count} {noun}{}", if count == 1 { "" } else { "s" }));
            }
        }
        if let Some(what) = machinery(file, &words) {
            note(what);
        }
    }
    found
}

/// What an edit does to the files that decide which checks run.
fn machinery(file: &FileDiff, command_words: &[&str]) -> Option<String> {
    let verb = match file.status {
        FileStatus::Added => "adds",
        FileStatus::Modified => "edits",
        FileStatus::Deleted => "deletes",
        FileStatus::Renamed => "moves",
    };
    let added = file.status == FileStatus::Added;
    let describe = |path: &str| {
        let changes_test_line = |(names, marks): &(&[&str], &[&str])| {
            let mut changed = file.rows().filter(|row| row.kind != RowKind::Context);
            matches(names, path) && changed.any(|row| marks.iter().any(|m| row.text().contains(m)))
        };
        Some(match path {
            "orch.toml" => format!("{verb} orch's settings"),
            _ if is_ci(path) => format!("{verb} a CI file"),
            _ if command_words.contains(&path) => format!("{verb} a file that a gate runs"),
            _ if matches(TEST_SETTINGS, path) => format!("{verb} settings of tests or type checks"),
            _ if added => return None,
            _ if matches(MAKEFILES, path) => make_target(file, command_words)?,
            _ if TEST_LINES.iter().any(changes_test_line) => "changes how tests are run".into(),
            _ if is_test(path) && matches(&["*.sh"], path) => format!("{verb} a test script"),
            _ => return None,
        })
    };
    describe(&file.path).or_else(|| describe(file.old_path.as_deref()?))
}

/// A change to a target that checks the code. Any other lost line counts too, since a target can be
/// narrowed through a variable or a prerequisite.
fn make_target(file: &FileDiff, command_words: &[&str]) -> Option<String> {
    let target_of = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        let is_rule = !line.starts_with(['\t', ' ', '#', '.']) && !rest.starts_with('=');
        (is_rule && !name.contains('=')).then(|| name.trim().to_owned())
    };
    let is_check = |name: &str| {
        ["test", "check", "lint", "verify"].iter().any(|word| name.contains(word))
            || command_words.contains(&name)
    };
    for hunk in &file.hunks {
        let mut target = target_of(&hunk.heading);
        for row in hunk.rows() {
            let text = row.text();
            if !text.starts_with(['\t', ' ', '#']) {
                // A new rule is harmless, unless it may override the one that gates run.
                let runs = |name: &String| name == "test" || command_words.contains(&&**name);
                target = target_of(&text).filter(|name| row.kind != RowKind::Added || runs(name));
            }
            if let Some(name) = target.as_deref().filter(|name| is_check(name))
                && row.kind != RowKind::Context
            {
                return Some(format!("changes the `{name}` target"));
            }
        }
    }
    let lost = file.rows().any(|row| row.kind == RowKind::Removed && !row.bytes.starts_with(b"."));
    lost.then(|| "changes rules that a gate may run".into())
}

/// Test runners find files by their names and extensions.
fn hides_test(file: &FileDiff) -> bool {
    let (Some(old), new) = (file.old_path.as_deref(), file.path.as_str()) else { return false };
    let extension = |path| std::path::Path::new(path).extension();
    is_test(old)
        && (!is_test(new)
            || extension(old) != extension(new)
            || (is_test(split(old).1) && !is_test(split(new).1)))
}

fn declares_test(line: &str) -> bool {
    TESTS.iter().any(|start| line.starts_with(start))
}

/// Whether a word of `line` has one of these starts. Commented-out code does not count.
fn has_word(line: &str, starts: &[&str]) -> bool {
    let comment = ["//", "/*", "* ", "# ", "#a", "#s"].iter().any(|mark| line.starts_with(mark));
    let import = ["import ", "from ", "use "].iter().any(|keyword| line.starts_with(keyword));
    starts.iter().any(|start| {
        line.match_indices(start).any(|(index, _)| {
            let before = line[..index].chars().next_back();
            // `.expect(` unwraps a value in Rust.
            let inside = before.is_some_and(|c| {
                c.is_alphanumeric() || c == '_' || (c == '.' && *start == "expect(")
            });
            !inside && !import && (!comment || index == 0)
        })
    })
}

/// The lines of one sort that each file loses or gains, less those that go the other way.
struct Tally {
    /// For each file, the lines that count against it, and how many others make up for them.
    files: Vec<(Vec<String>, usize)>,
    /// Lines that go the other way in files that have none to make up for: where moved lines land.
    spare: HashMap<String, usize>,
}

impl Tally {
    fn new(diff: &Diff, against: RowKind, is_sort: impl Fn(&str) -> bool) -> Self {
        let mut tally = Self { files: Vec::new(), spare: HashMap::new() };
        for file in &diff.files {
            let (mut bad, mut good) = (Vec::new(), Vec::new());
            for row in file.rows().filter(|row| row.kind != RowKind::Context) {
                let text = row.text();
                if !is_prose(&file.path) && is_sort(text.trim()) {
                    if row.kind == against { &mut bad } else { &mut good }.push(text.trim().into());
                }
            }
            for line in good.drain(bad.len().min(good.len())..) {
                *tally.spare.entry(line).or_default() += 1;
            }
            tally.files.push((bad, good.len()));
        }
        tally
    }

    fn is_empty(&self, file: usize) -> bool {
        self.files[file].0.is_empty()
    }

    fn net(&mut self, file: usize) -> usize {
        let (lines, replaced) = &self.files[file];
        let mut left = lines.len() - replaced;
        for line in lines {
            if let Some(spare) = self.spare.get_mut(line).filter(|spare| left > 0 && **spare > 0) {
                *spare -= 1;
                left -= 1;
            }
        }
        left
    }
}
