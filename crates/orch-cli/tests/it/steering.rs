//! The command line of a session: plans as files, the editor, `--detach`, and looking at one.

use std::fs;

use orch_testkit::cli::{World, approval, say};
use serde_json::{Value, json};

use crate::{each, world};

/// A world whose `writer` plans one task, `first`, and does any task by writing a file.
fn staffed() -> World {
    let world = world();
    let plan = json!({ "tasks": [{ "id": "first", "prompt": "Do the \x1b[2J thing." }] });
    let script =
        format!("test $ORCH_ROLE = plan || {{ echo done >$ORCH_TASK.txt; exit; }}\n{}", say(&plan));
    world.agent("writer", &script).reviewer("critic", &approval());
    world
}

#[test]
fn without_a_terminal_a_plan_waits_and_says_how_to_go_on() {
    let world = staffed();
    let text = world.orch(["run", "A goal", "--test", "true"]).stdin("yes\n").exits(3).stdout;
    assert!(text.contains("Do the \\u{1b}[2J thing.") && text.contains("orch approve"), "{text}");
    assert!(world.orch(["approve", "--edit"]).exits(2).stderr.contains("--plan"));
    assert_eq!(world.orch(["show"]).json(0)["status"], "awaiting_approval");
}

#[test]
fn an_edited_plan_is_approved_only_once_it_is_valid_and_no_edit_is_lost() {
    let world = staffed();
    world.orch(["run", "A goal", "--test", "true"]).exits(3);
    let edit = |script: &str| {
        let editor =
            format!("edit() {{ sed '{script}' \"$1\" >\"$1~\" && mv \"$1~\" \"$1\"; }}; edit");
        world.orch(["approve", "--edit"]).env("EDITOR", editor)
    };
    assert!(edit("d").exits(2).stderr.contains("nothing was approved"));
    world.orch(["approve", "--edit"]).env("EDITOR", "false").exits(2);
    let complaint = edit("s/first/mine/; s/^prompt/promt/").exits(2).stderr;
    assert!(complaint.contains("did you mean `prompt`?"), "{complaint}");
    assert_eq!(each(&edit("s/^promt/prompt/").json(0)["tasks"], "id"), json!(["mine"]));
}

#[test]
fn a_plan_file_means_the_same_however_it_is_saved_and_a_cycle_is_named() {
    let world = staffed();
    let run = |text: &str| {
        fs::write(world.scratch("plans").join("plan.toml"), text).unwrap();
        world.orch(["run", "--plan", "../plans/plan.toml", "--no-integrate"])
    };
    let plan = "[[tasks]]\nid = 'a'\nprompt = '''\none\ntwo'''\n";
    let windows = format!("\u{feff}{}", plan.trim_end().replace('\n', "\r\n"));
    assert_eq!(run(&windows).json(0)["plan"]["tasks"][0]["prompt"], "one\ntwo");
    assert!(world.orch(["diff"]).exits(0).stdout.contains("+++ b/a.txt"));

    let cycle = format!("{plan}after = ['b']\n[[tasks]]\nid = 'b'\nprompt = 'p'\nafter = ['a']");
    assert!(run(&cycle).exits(2).stderr.contains("a -> b -> a"));
    world.orch(["run", "A goal", "--plan", "../plans/plan.toml"]).exits(2);
}

#[test]
fn a_detached_session_can_be_followed_shown_and_diffed() {
    let world = staffed();
    let refusal = world.orch(["run", "A goal", "--test", "no-such-tool", "--detach"]).exits(4);
    assert!(refusal.stderr.contains("--gate-policy advisory"), "{}", refusal.stderr);

    let failure = world.orch(["run", "A goal", "--test", "no-such-tool"]).json(4);
    assert!(failure["error"]["message"].as_str().unwrap().contains("no-such-tool"), "{failure}");

    let started = world.orch(["run", "A goal", "--yes", "--test", "true", "--detach"]).json(0);
    let id = started["id"].as_str().unwrap();
    let log = world.orch(["log", id, "--follow"]).exits(0).stdout;
    assert!(log.contains("first: review ended"), "{log}");

    let session = world.orch(["show", id]).json(0);
    assert_eq!(
        (&session["status"], each(&session["gates"], "outcome")),
        (&json!("done"), json!(["passed"]))
    );
    for (record, keys) in [
        (
            &session,
            "schema id status base branch head usage audit pull_request checks tasks gates culprits warnings",
        ),
        (&session["tasks"][0], "id status branch commit rounds author reviewer"),
        (&session["gates"][0], "name command tree outcome"),
    ] {
        keys.split(' ').for_each(|key| assert!(record.get(key).is_some(), "no {key} in {record}"));
    }
    assert!(
        world.orch(["show"]).exits(0).stdout.contains(&format!("git merge orch/{id}/integration"))
    );
    assert_eq!(each(&world.orch(["diff"]).json(0)["files"], "path"), json!(["first.txt"]));
    for line in world.orch(["log", "--format", "json"]).exits(0).stdout.lines() {
        let event: Value = line.parse().unwrap();
        assert!(
            event["seq"].is_u64() && event["at"].is_string() && event["event"].is_string(),
            "{line}"
        );
    }
    world.orch(["show", "--format", "sarif"]).exits(2);
}
