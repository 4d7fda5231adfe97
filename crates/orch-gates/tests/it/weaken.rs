use orch_core::diff::Diff;
use orch_gates::weakenings;

use crate::command;

/// The patch of one file, from rows that start with `+`, `-` or a space.
fn patch(path: &str, header: &str, rows: &str) -> String {
    let count = |skip| rows.lines().filter(|row| !row.starts_with(skip)).count();
    let (old, new) = (count('+'), count('-'));
    let range = |count: usize| format!("{},{count}", count.min(1));
    format!(
        "diff --git a/{path} b/{path}\n{header}--- a/{path}\n+++ b/{path}\n@@ -{} +{} @@\n{rows}\n",
        range(old),
        range(new)
    )
}

fn edit(path: &str, rows: &str) -> String {
    patch(path, "", rows)
}

#[track_caller]
fn check(diff: String, expected: &str) {
    let found = weakenings(&Diff::parse(diff).unwrap(), &command("sh ./scripts/all && make ci"));
    let found: Vec<_> = found.into_iter().map(|weakening| weakening.what).collect();
    assert_eq!(found.join("; "), expected);
}

#[test]
fn lost_tests_and_assertions() {
    let test = "-#[test]\n-fn a() {\n-    assert!(x);\n-    assert_eq!(a, b);\n-}";
    check(edit("src/a.rs", test), "removes 1 test; removes 2 assertions");
    check(edit("a.py", "-    assert x\r\n+    # assert x\r"), "removes 1 assertion");
    check(edit("a.py", "-def test_a():\n+def old_a():"), "removes 1 test");
    check(
        edit("ATest.java", "-  assertEquals(1, a);\n+  //assertEquals(1, a);"),
        "removes 1 assertion",
    );
    check(
        patch("a_test.go", "deleted file mode 100644\n", "-func TestA() {}"),
        "deletes a test file",
    );
    let rename = "diff --git a/t/test_a.py b/t/a.py\nsimilarity index 100%\n\
                  rename from t/test_a.py\nrename to t/a.py\n";
    check(rename.into(), "renames a test file, so that it may no longer run");
}

#[test]
fn skipped_tests() {
    for (path, line) in [
        ("a.rs", "#[ignore = \"slow\"]"),
        ("a.py", "@pytest.mark.skip(reason='x')"),
        ("a.py", "@unittest.skipIf(True, 'x')"),
        ("a_test.go", "\tt.Skip()"),
        ("a.test.ts", "describe.only('a', () => {"),
        ("ATest.java", "@Disabled"),
    ] {
        check(edit(path, &format!("+{line}")), "adds 1 skip marker");
    }
}

#[test]
fn edits_to_what_runs_the_tests() {
    check(edit(".github/workflows/ci.yml", "+if: false"), "edits a CI file");
    check(edit("orch.toml", "+deny = ['go']"), "edits orch's settings");
    check(edit("scripts/all", "+exit 0"), "edits a file that a gate runs");
    check(
        edit("package.json", "-\"test\": \"jest\"\n+\"test\": \"true\""),
        "changes how tests are run",
    );
    check(edit("Makefile", " test:\n-\tpytest\n+\tpytest a.py"), "changes the `test` target");
    check(edit("Makefile", "-ci: unit e2e\n+ci: unit"), "changes the `ci` target");
    check(edit("Makefile", "-PKGS = ./...\n+PKGS = ./a"), "changes rules that a gate may run");
    check(edit("Makefile", " \n+test:\n+\ttrue"), "changes the `test` target");
}

#[test]
fn ordinary_work_is_not_flagged() {
    check(edit("a.rs", "+#[test]\n+fn a() { assert!(x); }\n-let a = b.expect(\"c\");"), "");
    check(edit("a.py", "-    assert a == 1\n+    assert a == 2\n+sys.exit(1)"), "");
    check(edit("a.sh", "+exit 1"), "");
    check(edit("README.md", "-assert x\n+#[ignore]"), "");
    check(edit("Makefile", " \tpytest\n+docs:\n+\tmkdocs build"), "");
    check(edit("package.json", "-\"a\": \"1\"\n+\"a\": \"2\""), "");
    let moved =
        edit("a.py", "-def test_a():\n-  assert a") + &edit("b.py", "+def test_a():\n+  assert a");
    check(moved, "");
}

#[test]
fn a_new_assertion_elsewhere_does_not_make_up_for_a_lost_one() {
    check(edit("a.py", "-assert hard()") + &edit("b.py", "+assert True"), "removes 1 assertion");
}
