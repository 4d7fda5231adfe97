use std::{fs, os::unix::fs::symlink, time::Duration};

use orch_core::gate::GateOutcome::{self, Failed, Passed, Skipped, Unverified};
use orch_core::{policy::GatePolicy, session::Scope};
use orch_gates::{Error, Files, excerpt, select};
use orch_process::Secrets;

use crate::{Bench, command, tree};

#[tokio::test]
async fn only_the_shell_says_that_a_toolchain_is_missing() {
    let bench = Bench::new();
    bench.write("tools/keep", "");
    symlink("/bin/sh", bench.runner.dir.join("tools/own-sh")).unwrap();
    for (text, expected) in [
        ("true", Passed),
        ("no-such-tool test", Unverified),
        ("A=1 B='x y' C=\"$(echo a b)\" no-such-tool", Unverified),
        ("# why\n( 'no-such-tool';true )", Unverified),
        ("/no/such/tool", Unverified),
        ("PATH=\"tools:$PATH\" own-sh -c true", Passed),
        ("if true; then true; fi", Passed),
        ("f() { true; }; f", Passed),
        ("$(echo true)", Passed),
        ("A=$(echo true); $A", Passed),
        ("2>&1 true", Passed),
        ("exit 127", Failed),
        ("true && no-such-tool", Failed),
        ("./no-such-script.sh", Failed),
        ("scripts/none", Failed),
    ] {
        assert_eq!(bench.test(command(text)).await.outcome, expected, "{text}");
    }

    let policy = GatePolicy { requires: vec!["no-such-tool".into()], ..command("touch ran") };
    assert_eq!(bench.test(policy).await.reason.unwrap(), "`no-such-tool` is not installed");
    assert!(!bench.runner.dir.join("ran").exists());
}

#[tokio::test]
async fn a_pass_on_a_retry_is_flaky() {
    let bench = Bench::new();
    let second_time = "test -e once || { touch once; exit 1; }";
    let flaky = bench.test(GatePolicy { retries: 2, ..command(second_time) }).await;
    assert_eq!((flaky.outcome, flaky.flaky), (Passed, true));

    let broken = bench.test(GatePolicy { retries: 2, ..command("echo >>tries; false") }).await;
    assert_eq!((broken.outcome, broken.flaky), (Failed, false));
    assert_eq!(bench.read("tries").len(), 3);
}

#[tokio::test]
async fn a_timeout_is_a_failure_and_a_cancellation_is_no_result() {
    let bench = Bench::new();
    let policy = GatePolicy { timeout: Duration::from_millis(50), ..command("sleep 600") };
    let result = bench.test(policy.clone()).await;
    assert_eq!(result.outcome, Failed);
    assert!(result.reason.unwrap().starts_with("timed out after 50ms"));

    bench.runner.cancel.cancel();
    let gates = select(&policy, &Scope::Integration, &Files::default(), &Files::default()).unwrap();
    assert!(matches!(bench.runner.run(&gates[0]).await, Err(Error::Cancelled)));
}

#[tokio::test]
async fn the_log_holds_both_streams_of_this_run_and_no_secret() {
    let mut bench = Bench::new();
    let launcher = bench.runner.launcher.env("KEY", "hunter2-hunter2");
    bench.runner.launcher = launcher.secrets(Secrets::new(["hunter2-hunter2"]));
    bench.test(command("echo earlier")).await;

    let result = bench.test(command("echo out; echo $KEY >&2; exit 3")).await;
    assert_eq!(fs::read_to_string(result.log.unwrap()).unwrap(), "out\n[masked]\n");
    assert_eq!(result.excerpt.unwrap(), "out\n[masked]");
}

#[tokio::test]
async fn data_files_are_parsed_as_people_save_them() {
    async fn parse(name: &str, text: &str) -> GateOutcome {
        let (bench, files) = (Bench::new(), tree(&[name]));
        bench.write(name, text);
        let result = bench.run(GatePolicy::default(), &files, &files).await;
        assert_eq!(
            result.excerpt.is_some_and(|text| text.contains(name)),
            result.outcome == Failed
        );
        result.outcome
    }
    assert_eq!(parse("é b.json", "\u{FEFF}{\r\n\"a\": 1}\r\n").await, Passed);
    assert_eq!(parse("a.json", "{\"a\": ").await, Failed);
    assert_eq!(parse("a.toml", "\u{FEFF}a = 1\r\n").await, Passed);
    assert_eq!(parse("a.toml", "a = 1\na = 2").await, Failed);
    assert_eq!(parse("a.yml", "a: !Ref &x b\r\n---\r\nc: ${{ d }}\r\n").await, Passed);
    for sound in ["a:\n  b: [\n    1,\n  ]\n", "", "# Nothing.\n", "\u{FEFF}a: &x 1\nb: *x\n---\n"]
    {
        assert_eq!(parse("a.yml", sound).await, Passed, "{sound}");
    }
    assert_eq!(parse("a.yml", "a: 1\n---\nb: 'open").await, Failed);
    assert_eq!(parse("a.yaml", "a: [1,\nb: 2").await, Failed);
}

#[tokio::test]
async fn a_symlink_is_not_followed_out_of_the_checkout() {
    let (bench, files) = (Bench::new(), tree(&["a.toml"]));
    bench.write("../private", "not toml");
    symlink("../private", bench.runner.dir.join("a.toml")).unwrap();
    assert_eq!(bench.run(GatePolicy::default(), &files, &files).await.outcome, Skipped);
}

#[test]
fn an_excerpt_has_the_first_error_and_the_end() {
    let passing = "test parse::ERROR_is_kept ... ok\n".repeat(2000);
    let long = "x".repeat(100_000);
    let log =
        format!("{passing}before\n\x1b[31merror\x1b[0m: no `x`\n{long}\n{passing}9%\r100%\r\n");

    let text = excerpt(log.as_bytes()).unwrap();
    assert!(text.starts_with("[1999 lines left out]\n"), "{text:.200}");
    assert!(text.contains("before\nerror: no `x`\nxxx") && text.ends_with(" ok\n100%"));
    assert!(text.len() < 2500);
    assert_eq!(excerpt(&b"a\n\xff\nerror: b\n"[..]).unwrap(), "a\n\u{FFFD}\nerror: b");
}
