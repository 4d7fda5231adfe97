//! Any program as an agent.

use std::{fs, time::Duration};

use orch_agents::{AgentAdapter, AgentEvent, CommandAgent, FailureKind, MAX_ANSWER, Role};
use orch_process::{CancellationToken, Secrets};

use crate::{launcher, request};

fn agent(script: &str) -> CommandAgent {
    CommandAgent::shell("mine", script)
}

#[tokio::test]
async fn it_starts_in_the_checkout_with_its_role_task_and_prompt() {
    let checkout = tempfile::tempdir().unwrap();
    fs::write(checkout.path().join("here"), "").unwrap();
    let prompt = "x".repeat(300_000);
    let request =
        request(Role::Repair, &prompt).checkout(checkout.path()).task("t1".parse().unwrap());

    let reply = agent("echo $ORCH_ROLE $ORCH_TASK $(ls) $(wc -c)").run(request).await.unwrap();
    assert_eq!(reply.text, "repair t1 here 300000");
    assert_eq!((reply.usage.calls, reply.usage.prompt_bytes), (1, 300_000));
}

#[tokio::test]
async fn without_a_checkout_it_starts_in_an_empty_folder() {
    assert_eq!(agent("echo [$(ls -A)]").run(request(Role::Review, "")).await.unwrap().text, "[]");
}

#[tokio::test]
async fn a_failure_and_its_transcript_hold_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let transcript = folder.path().join("turn.log");
    let launcher = launcher().secrets(Secrets::new(["hunter2hunter2"]));
    let request = request(Role::Review, "").launcher(launcher).transcript(&transcript);

    let script = r"echo out hunter2hunter2; printf '\033[2Jerr hunter2hunter2' >&2; exit 3";
    let failure = agent(script).run(request).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Crashed);
    assert_eq!(
        failure.message,
        "agent mine (`sh`) exited with code 3: out [masked]\n\
         Its stderr ends:\n  \\u{1b}[2Jerr [masked]\n\
         Try again; if it fails the same way, run `orch doctor`."
    );
    assert_eq!(fs::read_to_string(transcript).unwrap(), "out [masked]\n");
}

#[tokio::test]
async fn a_relative_program_is_never_taken_from_the_checkout() {
    let checkout = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", checkout.path().join("planted")).unwrap();
    for program in ["./planted", "planted"] {
        let request = request(Role::Review, "").checkout(checkout.path());
        let request = request.launcher(launcher().env("PATH", "."));
        let failure = CommandAgent::new("mine", [program]).run(request).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::NotInstalled);
    }
}

#[tokio::test]
async fn too_long_an_answer_fails_a_reviewer_but_not_a_writer() {
    let agent = agent(&format!("echo done; head -c {MAX_ANSWER} /dev/zero"));
    let failure = agent.run(request(Role::Review, "")).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Unusable);
    assert_eq!(agent.run(request(Role::Implement, "")).await.unwrap().text, "done");
}

#[tokio::test]
async fn cancelling_stops_a_running_agent() {
    let cancel = CancellationToken::new();
    let request = request(Role::Review, "").cancel(cancel.clone()).on_event(move |event| {
        if let AgentEvent::Text { .. } = event {
            cancel.cancel();
        }
    });
    let failure = agent("echo up; exec sleep 3600").run(request).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Cancelled);
}

#[tokio::test]
async fn an_agent_is_stopped_when_it_is_idle_or_out_of_time() {
    let (checkout, limit) = (tempfile::tempdir().unwrap(), Duration::from_millis(50));
    let turn = || request(Role::Implement, "").checkout(checkout.path());
    for (request, reason) in [
        (turn().stall_timeout(limit), "no sign of work for 50ms"),
        (turn().timeout(limit), "still at work after 50ms"),
    ] {
        let failure = agent("exec sleep 3600").run(request).await.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Stalled);
        assert!(failure.message.contains(reason), "{failure}");
    }
}

#[tokio::test]
async fn a_quiet_agent_that_is_changing_files_lives() {
    let checkout = tempfile::tempdir().unwrap();
    let request = request(Role::Implement, "").checkout(checkout.path());
    let script = "mkdir -p a/b; for i in $(seq 25); do echo $i > a/b/c; sleep 0.2; done; echo done";
    let reply = agent(script).run(request.stall_timeout(Duration::from_secs(4))).await;
    assert_eq!(reply.unwrap().text, "done");
}
