//! Sessions, up to and including the push.

mod agents;
mod branches;
mod commands;
mod crashes;
mod gates;
mod integration;
mod oracles;
mod planning;
mod pushing;
mod remedies;
mod tasks;
mod undoing;
mod upheavals;
mod workspaces;

use std::fs;

use orch_testkit::cli::{Invocation, World, approval, say};
use serde_json::{Value, json};

/// Does each task by writing a file that is named after it.
const WRITE: &str = "echo done >$ORCH_TASK.txt";

/// A world in which `writer` runs `script`, and `critic` approves of everything.
fn crew(script: &str) -> World {
    let world = crate::world();
    hire(&world, script);
    world
}

fn hire(world: &World, script: &str) {
    world.agent_with("writer", "vendor = 'writers'\nroles = ['plan', 'implement']", script);
    let critic = "vendor = 'critics'\nroles = ['review', 'audit']";
    world.agent_with("critic", critic, &say(&approval()));
}

/// `orch run` on a plan of `tasks`, each written `id` or `id:after,after`.
fn run(world: &World, tasks: &str, flags: &[&str]) -> Invocation {
    let task = |text: &str| {
        let (id, after) = text.split_once(':').unwrap_or((text, ""));
        let after: Vec<_> = after.split_terminator(',').collect();
        json!({"id": id, "prompt": format!("Please do {id}."), "after": after})
    };
    run_plan(world, &json!({"tasks": tasks.split(' ').map(task).collect::<Vec<_>>()}), flags)
}

fn run_plan(world: &World, plan: &Value, flags: &[&str]) -> Invocation {
    let path = world.scratch("plans").join("plan.json");
    fs::write(&path, plan.to_string()).unwrap();
    world.orch([&["run", "--plan", path.to_str().unwrap()], flags].concat())
}

/// A reviewer's answer with one finding, on the line `quote` of `path`.
fn objection(severity: &str, path: &str, quote: &str) -> Value {
    let rating = if severity == "critical" { 3 } else { 8 };
    let finding =
        json!({"path": path, "quote": quote, "severity": severity, "message": "It leaks."});
    json!({"summary": "One problem.", "rating": rating, "findings": [finding]})
}

/// Script that approves, and lists as resolved every finding that the prompt names.
const RELENT: &str = r#"ids=$(grep -o 'f-[0-9a-f]\{8\}' "$PROMPT" | sed 's/.*/"&",/')
    echo "{\"summary\": \"Fixed.\", \"rating\": 9, \"findings\": [], \"resolved\": [$ids]}""#;

/// A file on the session's head.
fn file(world: &World, session: &Value, path: &str) -> String {
    world.repo.git(["show", &format!("{}:{path}", text(&session["head"]))])
}

fn files(world: &World, session: &Value) -> String {
    world.repo.git(["ls-tree", "-r", "--name-only", text(&session["head"])]).replace('\n', " ")
}

/// The value of `key` in each item of a list, between spaces.
fn column(list: &Value, key: &str) -> String {
    let items = list.as_array().expect("a list").iter().map(|item| &item[key]);
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    items.map(word).collect::<Vec<_>>().join(" ")
}

/// The messages of the session's warnings of one kind.
fn warnings(session: &Value, kind: &str) -> String {
    let warnings = session["warnings"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
    warnings.map(|warning| text(&warning["message"])).collect::<Vec<_>>().join("\n")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// A file in the folder that scripts know as `$SHARED`, or nothing if there is none yet.
fn shared(world: &World, name: &str) -> String {
    fs::read_to_string(world.scratch("shared").join(name)).unwrap_or_default()
}

/// Shell text that adds a line to the shared file `name`, for commands that have no `$SHARED`.
fn tally(world: &World, name: &str, line: &str) -> String {
    format!("echo {line} >>{}", world.scratch("shared").join(name).display())
}

/// Runs, as the user would, the first of the session's hints that has `part`, with `words` for `...`.
#[track_caller]
fn follow(world: &World, session: &Value, part: &str, words: &str) -> Value {
    let mut commands = session["next"].as_array().unwrap().iter().map(|it| text(&it["command"]));
    let command = commands.find(|command| command.contains(part));
    let command = command.unwrap_or_else(|| panic!("no `{part}` in {}", session["next"]));
    let script = format!("orch() {{ \"$0\" \"$@\"; }}; {}", command.replace("...", "\"$1\""));
    let mut shell = world.command("sh");
    let output = shell.args(["-c", &script, crate::ORCH, words]).output().unwrap();
    assert!(output.status.success(), "`{command}` failed: {output:?}");
    world.orch(["show", text(&session["id"])]).json(0)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
