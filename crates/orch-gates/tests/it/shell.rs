//! A failure anywhere in a command from the settings fails it, and sound commands still pass.

use orch_core::gate::GateOutcome::{self, Failed, Passed};
use orch_core::policy::{Policy, WorkspacePolicy};
use orch_gates::Setup;

use crate::{Bench, command, tree};

async fn check(expected: GateOutcome, scripts: &[&str]) {
    let bench = Bench::new();
    for script in scripts {
        let result = bench.test(command(script)).await;
        assert_eq!(result.outcome, expected, "{script}\n{:?}", result.excerpt);
    }
}

#[tokio::test]
async fn a_failure_anywhere_fails_the_command() {
    let scripts = [
        "false | tee log",
        "false\ntrue",
        "false; true",
        "false\r\ntrue\r\n",
        "false && true\ntrue",
        "false && true; true",
        "false && true # why\ntrue",
        "true &&\n  false &&\n  true\ntrue",
        "test -f none && echo found\ntrue",
        "test -f none && test -d .\ntrue",
        "test -d . && false && touch a\ntrue",
        "! true\ntrue",
        "(false && true; true)",
        "false && { true; true; }\ntrue",
        "false && for a in 1 2; do true; done\ntrue",
        "for a in false true; do $a && true; done",
        "if true; then false && true; true; fi",
        "case a in a) false && true;; esac; true",
        "f() { false && true; true; }; f",
        "false && cat <<END\nit's text\nEND\ntrue",
        "cat <<-'END'\n\tit's text\n\tEND\nfalse && true\ntrue",
        "false 2>&1 && true >&2\ntrue",
    ];
    check(Failed, &scripts).await;
}

#[tokio::test]
async fn what_is_sound_under_sh_still_passes() {
    let scripts = [
        "true\r\ntrue \\\r\n  a\r\n",
        "false || true\ntrue",
        "false && true || true\ntrue",
        "[ -f .env ] && . ./.env\ntrue",
        "command -v no-such-tool && no-such-tool; true",
        "if false && true; then false; fi; true",
        "if ! true; then false; elif ! false\nthen true; fi",
        "while false && true; do false; done",
        "true && for a in 1 2\ndo true; done",
        "true && case a in\n(b|c) false;;\na) true && true ;;\nesac\ntrue",
        "true && {\ntrue\n}\ntrue && (\ntrue\n)\ntrue",
        "true && f() {\ntrue\n}\nf",
        "true && echo done fi } if; true",
        "false && true &\ntrue",
        "set +e; false && true; false; true",
        "true && test 'a && b\nc' = \"a && b\nc\"; test ${X:-a;b} = 'a;b'",
        "cat >f <<END\na && b\nEND\ntest \"$(cat f)\" = 'a && b'",
        "test $((1 && 2)) = 1 && true\ntrue",
        "test \"$(echo 'a\\tb')\" = \"$(printf 'a\\tb')\"",
        "test -z \"$UNSET\"",
    ];
    check(Passed, &scripts).await;
}

#[tokio::test]
async fn a_command_may_start_with_what_only_bash_knows() {
    let scripts = [
        "source /dev/null && true",
        "[[ -d . ]]",
        "pushd . && popd",
        "shopt -s nullglob",
        "function f { true; }; f",
        "((count = 1))",
        "names=(one two); true",
        "FLAGS+=x true",
    ];
    check(Passed, &scripts).await;
}

#[tokio::test]
async fn a_failure_in_a_substitution_counts_where_bash_can_see_it() {
    let has_option = Bench::new().test(command("shopt -s inherit_errexit")).await.outcome == Passed;
    check(if has_option { Failed } else { Passed }, &["x=$(false; echo 1)"]).await;
}

#[tokio::test]
async fn set_up_is_as_strict_without_bash_on_the_path_and_a_teardown_is_not() {
    let mut bench = Bench::new();
    bench.runner.launcher = bench.runner.launcher.env("PATH", "/nowhere");
    let (setup, teardown) = (Some("false | true".into()), Some("false; echo >down".into()));
    let workspace = WorkspacePolicy { setup, teardown, ..WorkspacePolicy::default() };
    let setup = Setup::new(&Policy { workspace, ..Policy::default() }, &tree(&[]));

    assert_eq!(setup.run(&bench.runner).await.unwrap()[0].outcome, Failed);
    setup.tear_down(&bench.runner).await.unwrap();
    assert_eq!(bench.read("down"), "\n");
}
