//! `orch init` and `doctor`, settings as users meet them, and what is generated for shells.

use std::fs;

use orch_testkit::cli::approval;
use serde_json::{Value, json};

use crate::{each, reviewed_by, world};

fn check(report: &Value, name: &str) -> Value {
    report["checks"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
}

#[test]
fn init_finds_the_test_command_and_never_overwrites() {
    let world = world();
    world.repo.write("Makefile", "test:\n\ttrue\n").write("sub/x", "");
    assert_eq!(world.orch(["-C", "sub", "init"]).json(0)["test_command"], "make test");
    assert_eq!(
        each(&world.orch(["gates", "--list"]).json(0)["gates"], "command"),
        json!(["make test"])
    );

    world.repo.write("orch.toml", "# mine");
    assert!(world.orch(["init"]).exits(2).stderr.contains("--dry-run"));
    assert!(world.orch(["init", "--dry-run"]).exits(0).stdout.contains("make test"));
    assert_eq!(world.repo.read("orch.toml"), "# mine");
}

#[test]
fn init_takes_no_other_job_for_the_tests() {
    let world = world();
    world.repo.write("pyproject.toml", "[tool.pytest.ini_options]\n");
    let guess = |command: &str| {
        world.repo.write(".github/workflows/ci.yml", format!("steps:\n  - run: {command}\n"));
        world.repo.commit("Change CI");
        world.orch(["init", "--dry-run"]).json(0)["test_command"].clone()
    };
    for other in
        ["tox -e docs-checklinks", "tox -epylint", "tox -e py312-lint", "nox --session=docs"]
    {
        assert_eq!(guess(other), "python3 -m pytest", "{other}");
    }
    assert_eq!(guess("tox"), "tox -e py");
    for tests in ["tox run -e py312,pypy3", "nox -s tests"] {
        assert_eq!(guess(tests), tests);
    }
}

#[test]
fn init_invents_no_test_command() {
    let world = world();
    assert_eq!(world.orch(["init"]).json(0)["test_command"], Value::Null);
    assert_eq!(each(&world.orch(["gates", "--list"]).json(0)["gates"], "kind"), json!(["syntax"]));
}

#[test]
fn doctor_says_what_is_missing_and_calls_no_agent() {
    let world = world();
    assert_eq!(check(&world.orch(["doctor"]).json(1), "agents")["status"], "failed");

    world.agent("writer", "exit 1");
    assert_eq!(check(&world.orch(["doctor"]).json(0), "independent reviewer")["status"], "warning");
    world.settings("[agents.ghost]\nadapter = 'codex'");
    let report = world.orch(["doctor"]).json(1);
    assert_eq!(check(&report, "agent ghost")["status"], "failed");
    assert_eq!(check(&report, "independent reviewer")["status"], "warning");

    world.reviewer("critic", &approval()).settings("[sandbox]\nmode = 'off'");
    let text = world.orch(["doctor"]).exits(1).stdout;
    for fact in ["critic can review writer", "protects no branch", "stored logins"] {
        assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains(fact), "{text}");
    }
    assert!(world.prompts("writer").is_empty() && world.prompts("critic").is_empty());
}

#[test]
fn a_mistyped_key_is_shown_in_its_line() {
    let world = reviewed_by(&approval());
    world.repo.write("orch.toml", "# \x1b[2J");
    let outcome = world.orch(["review"]).env("CLICOLOR_FORCE", "1").exits(2);
    assert!(!outcome.stderr.contains("\x1b[2J"));
    world.repo.write("orch.toml", "\u{feff}[review]\r\nexclud = []");
    let message = world.orch(["review"]).exits(2).stderr;
    for part in
        ["unknown key `exclud`", "orch.toml:2", "2 | exclud = []", "did you mean `exclude`?"]
    {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn settings_mean_the_same_however_they_are_saved_and_config_wins() {
    let world = reviewed_by(&approval());
    world.repo.write("b.txt", "b\n");
    let coverage = |args: &[&str]| {
        world.orch([&["review", "--dry-run"], args].concat()).json(0)["files"][0]["coverage"]
            .clone()
    };
    let text = "[review]\nexclude = [\n  'b.txt',\n]\n";
    for saved in [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().to_owned()]
    {
        world.repo.write("orch.toml", saved);
        assert_eq!(coverage(&[]), "excluded");
    }
    fs::write(world.scratch("outside").join("more.toml"), "review.exclude = []").unwrap();
    assert_eq!(coverage(&["--config", "../outside/more.toml"]), "reviewed");
    world.orch(["review", "--config", "missing.toml"]).exits(2);
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let world = world();
    for shell in ["bash", "zsh", "fish"] {
        assert!(world.orch(["completions", shell]).exits(0).stdout.contains("fail-on"));
    }
    assert!(world.orch(["man"]).exits(0).stdout.contains("orch\\-review(1)"));
    world.orch(["man", "../man1"]).exits(0);
    assert!(world.repo.read("../man1/orch-review.1").contains("fail\\-on"));
}
