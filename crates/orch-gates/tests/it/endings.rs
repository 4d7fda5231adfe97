//! What a test runner's last lines and exit code say. The lines are as the runners print them.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use orch_core::gate::GateOutcome::{self, Failed, Passed, Unverified};
use orch_core::gate::GateProblem::{self, NoTests, NotStarted};

use crate::{Bench, command};

/// Runs `text`, whose first word is a program that prints `log` and exits with `code`.
async fn ending(text: &str, code: i32, log: &str) -> (GateOutcome, Option<GateProblem>) {
    let mut bench = Bench::new();
    let program = format!("bin/{}", text.split(' ').next().unwrap());
    bench.write("log", log);
    bench.write(&program, &format!("cat log; exit {code}"));
    let executable = fs::Permissions::from_mode(0o755);
    fs::set_permissions(bench.runner.dir.join(program), executable).unwrap();
    bench.runner.launcher = bench.runner.launcher.prepend("PATH", "bin");
    let result = bench.test(command(text)).await;
    (result.outcome, result.problem)
}

async fn check(expected: (GateOutcome, Option<GateProblem>), rows: &[(i32, &str)]) {
    for (code, log) in rows {
        assert_eq!(ending("tests", *code, log).await, expected, "{log}");
    }
}

const CARGO_NONE: &str = "test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured\n";
const CARGO_SOME: &str = "test result: ok. 2 passed; 0 failed; 0 ignored; 0 measured\n";

#[tokio::test]
async fn a_runner_that_ran_no_test_is_unverified() {
    let rows = [
        (5, "collected 0 items\n\n===== no tests ran in 0.01s ====="),
        (5, "===== 1 deselected in 0.01s ====="),
        (0, "\x1b[33m\x1b[1m1 skipped\x1b[0m, 2 warnings\x1b[33m in 0.01s\x1b[0m\r\n"),
        (0, "1 test collected in 0.01s"),
        (2, "no tests ran in 0.01s\nmake: *** [Makefile:4: py] Error 5"),
        (5, &format!("{CARGO_SOME}no tests ran in 0.01s")),
        (5, "Ran 0 tests in 0.000s\n\nNO TESTS RAN"),
        (0, "Ran 0 tests in 0.000s\n\nOK"),
        (0, "Ran 1 test in 0.000s\n\nOK (skipped=1)"),
        (0, &CARGO_NONE.repeat(2)),
        (4, "     Summary [   0.000s] 0 tests run: 0 passed, 0 skipped\nerror: no tests to run"),
        (0, "?   \tx\t[no test files]"),
        (0, "ok  \tx\t0.002s [no tests to run]"),
        (0, "\tx\t\tcoverage: 0.0% of statements"),
        (1, "go: warning: \"./...\" matched no packages\nno packages to test"),
        (
            1,
            "No tests found, exiting with code 1\nRun with `--passWithNoTests` to exit with code 0",
        ),
        (0, "No tests found, exiting with code 0"),
        (0, "Test Suites: 1 skipped, 0 of 1 total\nTests:       1 skipped, 1 total"),
        (1, "No test files found, exiting with code 1\n ELIFECYCLE  Test failed."),
        (0, " Test Files  1 skipped (1)\n      Tests  1 skipped (1)"),
        (1, "Error: No test files found: \"test\""),
        (0, "  0 passing (2ms)\n  1 pending"),
        (0, "ℹ tests 1\nℹ pass 0\nℹ fail 0\nℹ skipped 1"),
        (0, "<testsuites>\n\t<!-- tests 0 -->\n\t<!-- pass 0 -->\n</testsuites>"),
        (0, "# tests 0\n# pass 0\n# fail 0"),
        (1, "No tests found!\n\nTests need \".test\" in the filename"),
        (1, "error: regex \"zz\" matched 0 tests. Searched 1 file (skipping 2 tests) [11.00ms]"),
        (0, " 0 pass\n 1 skip\n 0 fail\nRan 1 test across 1 file. [27.00ms]"),
        (0, "0 examples, 0 failures"),
        (0, "1 example, 0 failures, 1 pending"),
        (0, "1 runs, 0 assertions, 0 failures, 0 errors, 1 skips"),
        (0, "No tests executed!"),
        (0, "Tests: 1, Assertions: 0, Skipped: 1."),
        (0, "[INFO] No tests to run.\n[INFO] BUILD SUCCESS"),
        (0, "[INFO] Tests are skipped."),
        (0, "> Task :testClasses UP-TO-DATE\n> Task :test NO-SOURCE"),
        (0, "No tests were found!!!"),
        (8, "No tests were found!!!\nErrors while running CTest"),
        (0, "No test is available in /a/a.dll. Make sure that test discoverer & executors"),
        (0, "No projects matched the filters in \"/a\""),
        (0, "make: 'test' is up to date."),
        (0, "make: Nothing to be done for `check'."),
        (0, "make: „test“ ist bereits aktuell."),
        (0, "make: Für das Ziel „test“ ist nichts zu tun."),
        (0, "make: « test » est à jour."),
        (0, "make: “test”已是最新。"),
        (0, &format!("{CARGO_SOME}make: 'test' is up to date.")),
    ];
    check((Unverified, Some(NoTests)), &rows).await;
}

#[tokio::test]
async fn one_test_that_ran_is_enough() {
    let rows = [
        "",
        "all is well",
        "make: Nothing to be done for 'all'.",
        "make[1]: Nothing to be done for 'check'.",
        "make: Entering directory '/a/test'",
        "Ran 2 tests in 0.000s\n\nOK (skipped=1)",
        "1 runs, 1 assertions, 0 failures, 0 errors, 0 skips",
        "?   \tx\t[no test files]\nok  \tx/y\t(cached)",
        "a test: No tests found, exiting with code 0\nb test:       Tests  1 passed | 1 skipped (2)",
        "[INFO] No tests to run.\n[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1",
        "> Task :a:test NO-SOURCE\n> Task :b:test",
    ];
    check((Passed, None), &rows.map(|log| (0, log))).await;
    for other in [
        CARGO_SOME,
        "===== 1 passed, 1 skipped in 0.01s =====",
        "1 skipped, 1 xfailed in 0.01s",
        "     Summary [   0.018s] 1 test run: 1 passed, 0 skipped",
        "Tests:       1 skipped, 1 passed, 2 total",
        "  1 passing (3ms)",
        " 1 pass",
        "ℹ pass 1",
        "\t<!-- pass 1 -->",
        "2 examples, 0 failures, 1 pending",
        "OK (1 test, 1 assertion)",
        "100% tests passed out of 1",
        "  3 passed (2.1s)",
    ] {
        check((Passed, None), &[(0, &format!("{other}\n{CARGO_NONE}"))]).await;
    }
}

#[tokio::test]
async fn a_real_failure_stays_one() {
    let rows = [
        (5, ""),
        (1, "no tests ran in 0.01s"),
        (4, "ERROR: file or directory not found: x\nno tests ran in 0.01s"),
        (2, "no tests ran in 0.01s\nmake: *** [Makefile:4: lint] Error 1"),
        (5, "FAILED a.py::b\n1 failed in 0.1s\nno tests ran in 0.01s"),
        (1, "No tests found, exiting with code 0"),
        (1, "a test: FAIL a.test.js\nb test: No tests found, exiting with code 1"),
        (1, "  0 passing (2ms)\n  1 failing"),
        (101, CARGO_NONE),
        (1, "E   /bin/python3: No module named pytest\n1 failed in 0.1s"),
        (1, "ModuleNotFoundError: No module named 'shop'"),
        (2, "make: *** No rule to make target 'a.c', needed by 'a.o'.  Stop."),
    ];
    check((Failed, None), &rows).await;
}

#[tokio::test]
async fn a_runner_that_did_not_start_has_failed_and_says_so() {
    let rows = [
        (126, ""),
        (127, "sh: 1: jest: not found"),
        (1, "/usr/bin/python3: No module named pytest"),
        (1, "npm error Missing script: \"test\"\nnpm error"),
        (1, "\u{2009}ERR_PNPM_NO_SCRIPT\u{2009} Missing script: nope"),
        (2, "make: *** No rule to make target 'x'.  Stop."),
        (2, "make: nope: No such file or directory\nmake: *** [Makefile:6: miss] Error 127"),
        (2, "error: Failed to spawn: `pytest`\n  Caused by: No such file or directory"),
        (101, "error: no such command: `nextest`"),
    ];
    check((Failed, Some(NotStarted)), &rows).await;
}

#[tokio::test]
async fn a_missing_script_or_folder_counts_only_if_the_command_names_it() {
    let bench = Bench::new();
    for (text, expected) in [
        ("sh scripts/test.sh", Some(NotStarted)),
        ("bash scripts/test.sh", Some(NotStarted)),
        ("cd backend && true", Some(NotStarted)),
        ("pushd 'back end/'", Some(NotStarted)),
        ("source ./env.sh && true", Some(NotStarted)),
        ("cd backend || echo staying; false", None),
    ] {
        let result = bench.test(command(text)).await;
        assert_eq!((result.outcome, result.problem), (Failed, expected), "{text}");
    }

    let node = |path| {
        format!(
            "Error: Cannot find module '{path}'\n    at node:internal {{\n}}\n\nNode.js v20.20.2"
        )
    };
    for (text, log, expected) in [
        ("node test/run.js", &*node("/a/test/run.js"), Some(NotStarted)),
        ("node test/run.js", &node("/a/src/shop.js"), None),
        ("node run.js", &node("../run.js"), None),
        ("node --test t/a.js", "Could not find '/a/t/a.js'", Some(NotStarted)),
        ("ruby t.rb", "ruby: No such file or directory -- t.rb (LoadError)", Some(NotStarted)),
        ("perl t.pl", "Can't open perl script \"t.pl\": No such file", Some(NotStarted)),
        ("php t.php", "Could not open input file: t.php", Some(NotStarted)),
        ("deno run t.ts", "error: Module not found \"file:///a/t.ts\".", Some(NotStarted)),
        ("make -C b", "make: *** b: No such file or directory.  Stop.", Some(NotStarted)),
        ("check all", "sh: 0: cannot open helper.sh: No such file", None),
    ] {
        assert_eq!(ending(text, 1, log).await, (Failed, expected), "{log}");
    }
}

#[tokio::test]
async fn some_endings_depend_on_the_command() {
    let scope = "Scope: 2 of 3 workspace projects\n";
    for (text, code, log, expected) in [
        ("npm run test --if-present", 0, "", Unverified),
        ("npm run build && npm test --if-present", 0, "> x@1.0.0 build\n> tsc", Unverified),
        ("npm run test --if-present", 0, "\n> x@1.0.0 test\n> ./check", Passed),
        ("npm run lint --if-present && test -d .", 0, "", Passed),
        ("pnpm -r test", 0, scope, Unverified),
        ("pnpm -r test", 0, &format!("{scope}a test$ ./check\na test: Done"), Passed),
        ("pytest -qq", 5, "", Unverified),
        ("make unit", 0, "make: 'unit' is up to date.", Unverified),
        ("make unit && test -d .", 0, "make: 'unit' is up to date.", Passed),
    ] {
        assert_eq!(ending(text, code, log).await.0, expected, "{text}");
    }
}

#[tokio::test]
async fn a_missing_python_counts_only_if_nothing_else_failed() {
    let tox = "py312: failed with could not find python interpreter matching any of the specs py312\n  \
               py311: OK (0.86 seconds)\n  py312: FAIL code 1 (0.06 seconds)";
    for (missing, other) in [
        (tox, "  py310: FAIL code 1 (0.5 seconds)"),
        ("ERROR:  py312: InterpreterNotFound: python3.12", "ERROR:   py311: commands failed"),
        (
            "nox > Session t-3.9 failed: Python interpreter 3.9 not found.",
            "nox > Session t-3.11 failed.",
        ),
    ] {
        check((Failed, Some(NotStarted)), &[(1, missing)]).await;
        check((Failed, None), &[(1, &format!("{other}\n{missing}"))]).await;
    }
}
