//! The command with which a repository already runs its tests.

mod folder;

use crate::Files;
use crate::classes::is_ci;
use crate::files::matches;

/// A guess at `integration_test_command`, for a person to confirm.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCommand {
    /// The command.
    pub command: String,
    /// The file that suggests it.
    pub source: String,
}

const PYTHON: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt"];
const MAKEFILES: &[&str] = &["GNUmakefile", "Makefile", "makefile"];
const JUSTFILES: &[&str] = &["Justfile", "justfile"];

/// How test commands start, and the files of which one must be at the top for them to work there.
const RUNNERS: &[(&[&str], &[&str])] = &[
    (&["cargo test", "cargo nextest run"], &["Cargo.toml"]),
    (&["go test"], &["go.mod", "go.work"]),
    (&["npm test", "npm run test", "pnpm test", "pnpm run test"], &["package.json"]),
    (&["yarn test", "yarn run test", "bun test", "bun run test"], &["package.json"]),
    (&["pytest", "python -m pytest", "python3 -m pytest", "tox", "nox"], PYTHON),
    (&["python -m unittest", "python3 -m unittest", "uv run pytest", "poetry run pytest"], PYTHON),
    (&["make test", "make check"], MAKEFILES),
    (&["just test"], JUSTFILES),
    (&["./gradlew test", "./gradlew check", "./gradlew build"], &["gradlew"]),
    (&["mvn test", "mvn verify", "mvn -B test", "mvn -B verify"], &["pom.xml"]),
    (&["./mvnw test", "./mvnw verify", "./mvnw -B test", "./mvnw -B verify"], &["mvnw"]),
    (&["bundle exec rspec", "bundle exec rake"], &["Gemfile"]),
];

/// Words for runs of a test runner that are not the test suite.
const SPECIAL_TESTS: &[&str] = &[
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "codspeed",
    "downstream",
    "fuzz",
    "fuzzing",
    "miri",
    "mutants",
    "mutation",
    "perf",
    "performance",
    "smoke",
    "stress",
];
/// Words for CI jobs that may run a test runner on the side.
const OTHER_JOBS: &[&str] = &[
    "codeql",
    "deploy",
    "doc",
    "docs",
    "documentation",
    "lint",
    "nightly",
    "pages",
    "publish",
    "release",
    "releases",
    "wheels",
];
/// Options that choose some of the tests.
const FILTERS: &[&str] = &[
    "-k",
    "-run",
    "-Dtest",
    "--bin",
    "--example",
    "--filter",
    "--grep",
    "--ignored",
    "--tag",
    "--test",
    "--testNamePattern",
    "--testPathPattern",
    "--tests",
];
/// Parts of options that leave something out, as in `--benchmark-disable`.
const EXCLUSIONS: &[&str] = &["-disable", "-exclude", "-ignore", "-skip"];
const TEST_FILES: &[&str] = &["*.go", "*.js", "*.jsx", "*.mjs", "*.py", "*.rb", "*.ts", "*.tsx"];

/// What a project with no script of its own most likely uses.
const CUSTOMS: &[(&str, &str)] = &[
    ("Cargo.toml", "cargo test --workspace"),
    ("go.mod", "go test ./..."),
    ("mvnw", "./mvnw -B test"),
    ("pom.xml", "mvn -B test"),
    ("gradlew", "./gradlew test"),
    (".rspec", "bundle exec rspec"),
];

/// Looks in the CI files, then at CMake's tests, the Makefile, the package's scripts and the kind of
/// project.
pub fn guess_test_command(files: &Files) -> Option<TestCommand> {
    let (command, source) = from_ci(files)
        .or_else(|| from_cmake(files))
        .or_else(|| from_target(files, "make", MAKEFILES))
        .or_else(|| from_target(files, "just", JUSTFILES))
        .or_else(|| from_package(files))
        .or_else(|| from_custom(files))?;
    Some(TestCommand { command, source: source.into() })
}

type Found<'a> = Option<(String, &'a str)>;

/// The shortest command is the one least likely to be for a special job, such as coverage.
fn from_ci(files: &Files) -> Found<'_> {
    let paths = files.under("").filter(|path| is_ci(path) && !is_for_another_job(path));
    let commands = paths.flat_map(|path| {
        let lines: Vec<_> = files.text(path).lines().collect();
        (0..lines.len()).filter_map(move |at| {
            let command = command_in(files, lines[at])?;
            (!folder::runs_elsewhere(&lines, at)).then_some((command, path))
        })
    });
    let (command, path) = commands.min_by_key(|(command, _)| command.len())?;
    // On its own, tox asks for every version of Python that the project supports.
    Some((if command == "tox" { "tox -e py" } else { command }.into(), path))
}

/// It builds in the folder of the compile gate, so that nothing is built twice.
fn from_cmake(files: &Files) -> Found<'static> {
    let file = "CMakeLists.txt";
    let enables_tests = |line: &str| {
        let line = line.replace([' ', '\t'], "").to_lowercase();
        line.starts_with("enable_testing(") || line.starts_with("include(ctest)")
    };
    let command = "cmake -B .orch-build && cmake --build .orch-build \
                   && ctest --test-dir .orch-build --output-on-failure";
    files.text(file).lines().any(enables_tests).then(|| (command.into(), file))
}

fn command_in<'a>(files: &Files, line: &'a str) -> Option<&'a str> {
    let line = line.trim().trim_start_matches("- ");
    let value = ["run:", "script:", "command:"].iter().find_map(|key| line.strip_prefix(key));
    let command = value.unwrap_or(line).split(" #").next()?.trim();
    let unquoted = ['"', '\''].iter().find_map(|&q| command.strip_prefix(q)?.strip_suffix(q));
    let command = unquoted.unwrap_or(command);

    let starts = |start: &&str| {
        command.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let works_here = RUNNERS.iter().any(|(runners, manifests)| {
        runners.iter().any(starts) && manifests.iter().any(|manifest| files.has(manifest))
    });
    let partial = ["$", "\\", "|", "--no-run", "--doc", "--target", "--collect-only", "--list"]
        .iter()
        .any(|s| command.contains(s));
    (works_here && !partial && !names_another_job(command) && !selects_tests(command))
        .then_some(command)
}

/// Whether the name of a CI file is that of another job. `test-and-release.yml` is for both.
fn is_for_another_job(path: &str) -> bool {
    let has = |names: &[&str]| words(path).any(|word| names.contains(&word.as_str()));
    has(SPECIAL_TESTS) || (has(OTHER_JOBS) && !has(&["test", "tests"]))
}

/// Whether `command` runs only some of the tests, or a special kind.
fn selects_tests(command: &str) -> bool {
    let is_special = |word: String| SPECIAL_TESTS.contains(&word.as_str()) || word == "docs";
    let arguments: Vec<_> = command.split_whitespace().collect();
    let has = |options: &[&str]| {
        let mut rest = arguments.iter().skip_while(|it| it.starts_with("python") || **it == "-m");
        rest.any(|it| it.split('=').next().is_some_and(|name| options.contains(&name)))
    };
    let is_selection = |pair: &[&str]| {
        let (previous, argument) = (pair[0], pair[1].trim_matches(['"', '\'']));
        if ["--ignore", "--deselect", "--exclude", "--skip", "--config"].contains(&previous)
            || EXCLUSIONS.iter().any(|it| argument.contains(it))
        {
            return false;
        }
        let is_option = argument.starts_with('-');
        let is_file = argument.contains("::") || matches(TEST_FILES, argument);
        let is_name = command.starts_with("cargo ") && ["test", "run", "--"].contains(&previous)
            || previous == "unittest" && argument != "discover";
        (!is_option && (is_file || is_name)) || words(argument).any(is_special)
    };
    // Leaving out the slow tests is how many projects run their suite.
    let has_marker = command.contains("pytest") && has(&["-m"]) && !command.contains("not ");
    has(FILTERS)
        || has_marker
        || (command.starts_with("cargo ") && has(&["-p", "--package", "-E"]))
        || arguments.windows(2).any(is_selection)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_ascii_lowercase)
}

/// Whether a runner of any kind of job is asked for one that is not a test, such as `tox -e docs`.
fn names_another_job(command: &str) -> bool {
    let runners = ["tox ", "nox ", "bundle exec rake "];
    let Some(arguments) = runners.iter().find_map(|it| command.strip_prefix(it)) else {
        return false;
    };
    let is_test = |job: &str| {
        let factors = || job.split(['-', '_', ':']);
        let is_version = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
        let is_python = |it: &str| it.starts_with("py") && is_version(it.trim_start_matches("py"));
        let tests = ["pytest", "spec", "test", "tests", "unit"];
        let others = ["doc", "lint", "mypy", "style", "typ"];
        factors().any(|it| tests.contains(&it) || is_python(it))
            && !factors().any(|it| others.iter().any(|other| it.starts_with(other)))
    };
    let words = arguments.split([' ', '=', ',', '"', '\'']);
    let words = words.map(|it| it.strip_prefix("-e").or(it.strip_prefix("-s")).unwrap_or(it));
    words.filter(|it| !matches!(*it, "" | "run") && !it.starts_with('-')).any(|job| !is_test(job))
}

fn from_target(files: &Files, program: &str, names: &[&'static str]) -> Found<'static> {
    let file = names.iter().find(|name| files.has(name))?;
    let defines = |target: &&str| {
        let mut rules = files.text(file).lines().filter_map(|line| line.split_once(':'));
        rules.any(|(name, rest)| name.trim_end() == *target && !rest.starts_with('='))
    };
    let target = ["test", "tests", "check"].into_iter().find(defines)?;
    Some((format!("{program} {target}"), file))
}

fn from_package(files: &Files) -> Found<'static> {
    let package: serde_json::Value = serde_json::from_str(files.text("package.json")).ok()?;
    let script = package["scripts"]["test"].as_str()?;
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun run")];
    let manager = locks.iter().find(|(lock, _)| files.has(lock)).map_or("npm", |(_, name)| name);
    (!script.contains("no test specified")).then(|| (format!("{manager} test"), "package.json"))
}

fn from_custom(files: &Files) -> Found<'static> {
    if let Some((file, command)) = CUSTOMS.iter().find(|(file, _)| files.has(file)) {
        return Some((command.to_string(), file));
    }
    let configured = files.text("pyproject.toml").contains("pytest").then_some("pyproject.toml");
    let source = configured.or(["pytest.ini", "conftest.py"].into_iter().find(|f| files.has(f)))?;
    let locks = [("uv.lock", "uv run"), ("poetry.lock", "poetry run")];
    let runner = locks.iter().find(|(lock, _)| files.has(lock)).map_or("python3 -m", |(_, r)| r);
    Some((format!("{runner} pytest"), source))
}
