//! A review that is detached, followed, cancelled or killed.

use std::fs::{self, File};

use orch_testkit::cli::{World, approval, say, wait_until};
use serde_json::{Value, json};

use crate::{each, reviewed_by};

/// Lines of script that ignore SIGTERM, and hold a pipe open for as long as any of them lives.
const HANG: &str = r#"trap '' TERM; exec 3>"$SHARED/alive"; sleep 600 & sleep 600"#;

/// A world with a change whose reviewer hangs, and a function that waits until it does.
fn hanging(script: &str) -> (World, impl Fn() -> File + use<>) {
    let world = reviewed_by(&approval());
    world.rescript("critic", script).repo.write("a.txt", "two\n");
    let pipe = world.scratch("shared").join("alive");
    assert!(world.command("mkfifo").arg(&pipe).status().unwrap().success());
    (world, move || File::open(&pipe).unwrap())
}

/// Returns once every process of the agent has gone.
fn outlive(mut agent: File) {
    std::io::copy(&mut agent, &mut std::io::sink()).unwrap();
}

#[test]
fn a_detached_review_can_be_followed_to_its_end() {
    let world = reviewed_by(&approval());
    let wait = r#"until test -e "$SHARED/go"; do sleep 0.05; done"#;
    world.rescript("critic", &format!("{wait}\n{}", say(&approval())));
    let diff = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-old\n+piped_marker\n";
    let id = world.orch(["review", "--detach", "--diff", "-"]).stdin(diff).exits(0).stdout;
    assert_eq!(world.orch(["show", id.trim()]).json(0)["status"], "running");

    let follower = world.orch(["log", "--follow", "--format", "json"]).spawn();
    fs::write(world.scratch("shared").join("go"), "").unwrap();
    let log = follower.exits(0).stdout;
    let events: Value = log.lines().map(|line| line.parse::<Value>().unwrap()).collect();
    let mut phases = each(&events, "phase");
    phases.as_array_mut().unwrap().retain(Value::is_string);
    assert_eq!(phases, json!(["fetch", "prompt", "spawn", "analyzing", "parse"]));
    assert!(log.contains("Nothing to object to") && log.lines().last().unwrap().contains("ended"));
    assert_eq!(world.orch(["show"]).json(0)["recommendation"], "approve");
    assert!(world.prompts("critic")[0].contains("piped_marker"));
}

#[test]
fn cancel_stops_even_an_agent_that_ignores_sigterm() {
    let (world, started) = hanging(HANG);
    let review = world.orch(["review", "--format", "json"]).spawn();
    let agent = started();
    assert_eq!(world.orch(["cancel"]).json(0)["status"], "cancelled");
    assert_eq!(review.exits(130).json()["status"], "cancelled");
    outlive(agent);
}

#[test]
fn ctrl_c_cancels_a_review() {
    let (world, started) = hanging(r#"exec sleep 600 3>"$SHARED/alive""#);
    let review = world.orch(["review"]).spawn();
    let agent = started();
    review.signal("INT");
    review.exits(130);
    outlive(agent);
    assert_eq!(each(&world.orch(["list"]).json(0)["items"], "status"), json!(["cancelled"]));
}

#[test]
fn a_killed_review_has_failed_and_its_finished_parts_are_not_paid_for_again() {
    let (world, started) =
        hanging(&format!("grep -q poison \"$PROMPT\" && {{ {HANG}; }}\n{}", say(&approval())));
    let lines = "let value = compute(input);\n".repeat(3_000);
    world.repo.write("one/a.rs", &lines).write("two/b.rs", lines + "poison\n");
    let review = world.orch(["review"]).spawn();
    let agent = started();
    wait_until("the other part is read", || world.orch(["log"]).exits(0).stdout.contains("parse"));
    drop(review);
    outlive(agent);
    assert_eq!(world.orch(["show"]).json(0)["status"], "failed");
    assert_eq!(each(&world.orch(["list"]).json(0)["items"], "status"), json!(["failed"]));

    world.rescript("critic", &say(&approval()));
    assert_eq!(world.orch(["review"]).json(0)["usage"]["calls"], 1);
}

#[test]
fn a_closed_pipe_changes_no_exit_code_and_quiet_prints_no_progress() {
    let world = reviewed_by(&crate::objection([]));
    world.repo.write("a.txt", "two\n");
    let mut review = world.orch(["review", "--quiet"]).spawn();
    review.close_stdout();
    assert_eq!(review.exits(1).stderr, "");
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let world = reviewed_by(&approval());
    let wait = r#"touch "$SHARED/up"; until test -e "$SHARED/go"; do sleep 0.05; done"#;
    world.rescript("critic", &format!("{wait}\n{}", say(&approval()))).repo.write("a.txt", "two\n");
    let script = r#"trap '' HUP; "$0" review & until test -e ../shared/up; do sleep 0.05; done
        kill -s HUP $!; touch ../shared/go; wait $!"#;
    let output = world.command("sh").args(["-c", script, crate::ORCH]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
