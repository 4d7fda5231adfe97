//! Past a limit orch stops and says so, in little memory and time, even if the input never ends.

use std::fs;

use orch_testkit::cli::{World, approval, say};
use serde_json::json;

use crate::{ORCH, fault, objection, world};

/// Seconds of CPU time, and on Linux KiB of memory: a diff of the largest size must fit.
const CAPS: &str =
    if cfg!(target_os = "linux") { "ulimit -t 60 && ulimit -d 655360" } else { "ulimit -t 60" };

/// Runs orch under [`CAPS`]. It must end with `code`, having said `message`.
#[track_caller]
fn check(world: &World, args: &str, code: i32, message: &str) {
    let script = format!(r#"{CAPS} && exec "$0" {args} 2>&1"#);
    let output = world.command("sh").args(["-c", &script, ORCH]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(output.status.code(), Some(code), "orch {args}: {said:.2000}");
    assert!(said.contains(message) && said.len() < 10_000, "orch {args}: {said:.2000}");
}

fn staffed() -> World {
    let world = world();
    world.agent("writer", "").reviewer("critic", &approval());
    world
}

/// Saves `text` outside the repository, and gives its path.
fn saved(world: &World, text: impl AsRef<[u8]>) -> String {
    let path = world.scratch("inputs").join("input");
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

#[test]
fn a_file_that_never_ends_is_refused() {
    let world = staffed();
    check(&world, "review --diff /dev/zero", 2, "larger than the limit of 256 MiB");
    for args in ["run --plan", "run goal --audit", "review --config"] {
        check(&world, &format!("{args} /dev/zero"), 2, "larger than the limit of 8 MiB");
    }
    assert_eq!(world.orch(["list"]).json(0)["items"], json!([]));
}

#[test]
fn huge_project_settings_are_refused_committed_or_not() {
    let world = staffed();
    world.repo.write("orch.toml", "#".repeat(9 << 20));
    check(&world, "run goal", 2, "orch.toml: it is larger than the limit of 8 MiB");

    world.repo.commit("Grow");
    world.repo.branch("topic").write("orch.toml", "").commit("Shrink");
    check(&world, "review", 2, "orch.toml: it is larger than the limit of 8 MiB");
}

#[test]
fn too_many_tasks_or_parts_and_deep_nesting_cost_no_call() {
    let world = staffed();
    let tasks: Vec<_> =
        (0..2001).map(|n| json!({"id": format!("t{n}"), "prompt": "Go."})).collect();
    let deep = "[".repeat(100_000);
    for (plan, message) in [
        (json!({"tasks": tasks}).to_string(), "2001 tasks, and the limit is 2000"),
        (format!("{{\"tasks\": {deep}"), "recursion"),
        (format!("tasks = {deep}"), "recurs"),
    ] {
        check(&world, &format!("run --plan {}", saved(&world, plan)), 2, message);
    }

    let lines = format!("+{}\n", "x".repeat(999)).repeat(7000);
    let diff = saved(&world, format!("--- /dev/null\n+++ b/x.py\n@@ -0,0 +1,7000 @@\n{lines}"));
    check(&world, &format!("review --diff {diff}"), 2, "max_parts");
    assert!(world.prompts("writer").is_empty() && world.prompts("critic").is_empty());
}

#[test]
fn an_answer_that_is_endless_too_deep_or_too_full_is_unusable() {
    let world = staffed();
    world.repo.branch("topic").write("a.txt", "two\n");
    let deep = format!(r#"{{"rating": 9, "summary": {}{}}}"#, "[".repeat(9999), "]".repeat(9999));
    let findings = vec![fault("a.txt", "two", json!({})); 1001];
    for (script, message) in [
        ("cat /dev/zero".to_owned(), "its answer is over 8 MiB"),
        ("seq -f %01000g 100000000".to_owned(), "its answer is over 8 MiB"),
        (format!("echo '{deep}'"), "recursion limit exceeded"),
        (say(&objection(findings)), "more than 1000 findings"),
    ] {
        world.rescript("critic", &script);
        check(&world, "review", 4, message);
    }

    // Gemini CLI's answer comes in pieces, which orch puts together.
    let piece = json!({"type": "message", "role": "assistant", "content": "word ".repeat(1 << 18)});
    let stream = saved(&world, format!("{piece}\n").repeat(7));
    world.settings(&format!(
        "[agents.g]\nadapter = 'gemini'\ncommand = ['sh', '-c', 'cat {stream}']"
    ));
    check(&world, "review --reviewer g", 4, "its answer is over 8 MiB");
}

#[test]
fn a_gate_that_prints_past_the_limit_is_still_judged_by_its_end() {
    let world = world();
    let gate = "head -c 300000000 /dev/zero; echo; echo error: the last word; false";
    world.repo.write("orch.toml", format!("gates.integration_test_command = '{gate}'"));

    let gate = &world.orch(["gates"]).json(1)["gates"][0];

    assert!(gate["excerpt"].as_str().unwrap().ends_with("error: the last word"));
    assert_eq!(fs::metadata(gate["log"].as_str().unwrap()).unwrap().len() >> 20, 257);
}
