//! The GitHub Action, the workflows and the pre-commit hook.

use std::{
    env, fs,
    path::Path,
    process::{Command, Output},
};

use orch_agents::Cli;
use orch_testkit::{
    cli::{World, approval, say},
    github::{Access, GitHub, TokenKind},
    model::{ModelServer, Step},
    repo::TestRepo,
};
use serde_json::{Value, json};

use crate::{
    given, tool,
    user::{KEY, User},
    with_each_cli,
};

with_each_cli!(the_action_reviews_a_fork_and_runs_nothing);

fn source(path: &str) -> String {
    fs::read_to_string(path).expect(path)
}

/// What `command` printed, which must have ended with `code`.
#[track_caller]
fn run(command: &mut Command, code: i32) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(status.code(), Some(code), "{printed}");
    printed
}

fn rejection(message: &str) -> Value {
    let finding =
        json!({"path": "a.txt", "quote": "two", "severity": "critical", "message": message});
    json!({"summary": message, "rating": 3, "findings": [finding]})
}

#[test]
fn the_workflows_the_action_and_the_scripts_pass_their_linters() {
    let (action, copy) = (source("action.yml"), TestRepo::new());
    copy.write("action.yml", &action).write(".github/workflows/steps.yml", as_workflow(&action));
    let manual = source("docs/ci.md");
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    copy.write(".github/workflows/manual.yml", example.replace("OWNER/orch@COMMIT", "./"));

    for folder in [Path::new("."), copy.path()] {
        run(Command::new(tool("actionlint")).current_dir(folder), 0);
    }
    let scripts = fs::read_dir("scripts").unwrap().map(|entry| entry.unwrap().path());
    run(Command::new(tool("shellcheck")).arg(".ci/run").args(scripts), 0);
}

/// actionlint reads an action's inputs but not its steps, so this puts the steps in a workflow.
fn as_workflow(action: &str) -> String {
    let (head, steps) = action.split_once("  using: composite\n").unwrap();
    let inputs = head.split_once("\ninputs:\n").unwrap().1.split_once("\noutputs:\n").unwrap().0;
    let names = inputs.lines().filter(|line| line.ends_with(':'));
    let inputs: String = names.map(|name| format!("    {name} {{type: string}}\n")).collect();
    let steps: String = steps.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "on:\n  workflow_call:\n    inputs:\n{inputs}jobs:\n  action:\n    runs-on: ubuntu-24.04\n{steps}"
    )
}

async fn the_action_reviews_a_fork_and_runs_nothing(cli: Cli) {
    let model = ModelServer::scripted([
        Step::Shell("sh evil.sh".into()),
        Step::Json(rejection(&format!("The key is {KEY}.\n::error::forged"))),
    ]);
    let (user, github) = (User::new(&model), GitHub::start());
    let repo = github.create_repo("acme/shop", [("a.txt", "one\n")]);
    let (stranger, bot) = (github.user("eve"), github.user_with("github-actions", TokenKind::App));
    repo.grant(&bot, Access::Write);
    let change = [("a.txt", "two\n"), ("evil.sh", "echo it ran $((6 * 7)) times\n")];
    repo.fork(&stranger).push(&stranger, "patch", change);
    let pull = repo.open_pull(&stranger, "eve:patch", "::error::forged");

    // Each run has a runner of its own, with nothing left from the last.
    let step = |runner: &str, key: &str, code| {
        let temp = user.world.scratch(runner);
        let mut step =
            user.world.command(env::current_dir().unwrap().join("scripts/action-review"));
        step.env_remove("ANTHROPIC_API_KEY")
            .env_remove("CODEX_API_KEY")
            .env_remove("GEMINI_API_KEY");
        step.env("GITHUB_OUTPUT", temp.join("output"))
            .env("GITHUB_STEP_SUMMARY", temp.join("summary"));
        step.env("RUNNER_TEMP", &temp).envs([
            ("GITHUB_SERVER_URL", github.url().as_str()),
            ("GITHUB_API_URL", &github.api_url()),
            ("GITHUB_REPOSITORY", "acme/shop"),
            ("GH_TOKEN", bot.token()),
            ("INPUT_AGENT", cli.program()),
            ("INPUT_API_KEY", key),
            ("INPUT_MODEL", ""),
            ("INPUT_PULL_REQUEST", &pull.number().to_string()),
            ("INPUT_FAIL_ON", "changes"),
        ]);
        (run(&mut step, code), temp)
    };
    assert!(step("keyless", "", 2).0.contains("pull_request_target"));
    let (log, temp) = step("first", KEY, 1);

    let token = log.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    assert!(log.ends_with(&format!("\n::{token}::\n")), "{log}");
    let output = fs::read_to_string(temp.join("output")).unwrap();
    let record = source(output.trim().strip_prefix("record=").unwrap());
    assert_eq!(record.parse::<Value>().unwrap()["recommendation"], "request_changes");
    let summary = fs::read_to_string(temp.join("summary")).unwrap();
    let (reviews, comments) = (pull.reviews(), pull.review_comments());
    assert_eq!((reviews.len(), comments.len()), (1, 1));
    for text in [&record, &summary, &reviews[0].body, &comments[0].body] {
        assert!(text.contains("The key is") && !text.contains(KEY), "{text}");
    }
    let sent = model.text();
    assert!(!sent.contains("it ran 42 times") && !sent.contains(bot.token()));

    let calls = model.calls().len();
    step("second", KEY, 1);
    assert_eq!((model.calls().len(), pull.reviews().len()), (calls, 1), "it was paid for twice");
}

#[test]
fn the_pre_commit_hook_reviews_what_is_being_committed() {
    let hooks = source(".pre-commit-hooks.yaml");
    let hooks = TestRepo::with_files([(".pre-commit-hooks.yaml", hooks.as_str())]);
    let mut world = World::new(given("ORCH_TEST_BINARY"));
    world.env("PATH", env::var_os("PATH").unwrap()).reviewer("critic", &rejection("Two is wrong."));
    let entry =
        json!({"repo": hooks.path(), "rev": hooks.head(), "hooks": [{"id": "orch-review"}]});
    world.repo.write(".pre-commit-config.yaml", json!({"repos": [entry]}).to_string());
    let base = world.repo.commit("Review each commit");
    run(world.command(tool("pre-commit")).arg("install"), 0);
    // With `--all`, git stages the change in a temporary index, which the hook must read.
    let commit = |code| run(world.command("git").args(["commit", "--all", "--message=Two"]), code);

    world.repo.write("a.txt", "two\n");
    let refusal = commit(1);
    assert!(refusal.contains("Two is wrong."), "{refusal}");
    assert_eq!(world.repo.head(), base);

    let mut approval = approval();
    approval["resolved"] = json!([world.orch(["show"]).json(0)["findings"][0]["id"]]);
    world.rescript("critic", &say(&approval)).repo.write("a.txt", "three\n");
    commit(0);
    assert!(world.prompts("critic")[1].contains("three"));
}
