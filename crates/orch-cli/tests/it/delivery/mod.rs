//! Sessions from the push on, against the GitHub double.

mod checks;
mod description;
mod mishaps;
mod people;
mod quota;
mod waking;
mod watching;

use std::fs;

use orch_testkit::{
    cli::{Invocation, World, approval, say, wait_until},
    github::{Build, Check, GitHub, Pull, Repo, User},
};
use serde_json::{Value, json};

/// Plans one task, writes `price.txt`, and changes it again with each repair.
const WRITER: &str = r#"case $ORCH_ROLE in
    plan) echo '{"tasks": [{"id": "price", "prompt": "Lower the price."}]}' ;;
    implement) echo lower >price.txt ;;
    repair) echo "mended $CALL" >price.txt; echo 'I mended the price.' ;;
esac"#;

/// Calls a failure a flake if its log speaks of a lost runner.
const TRIAGE: &str = r#"if [ $ORCH_ROLE = triage ]; then
    grep -q 'runner went away' "$PROMPT" && verdict=flake || verdict=fault
    echo "{\"verdict\": \"$verdict\"}"; exit
fi"#;

/// A repository on the double, and alice's clone of it. Her git has no login: only orch has a token.
struct Shop {
    github: GitHub,
    repo: Repo,
    alice: User,
    /// Another person with write access.
    bob: User,
    world: World,
}

impl Shop {
    /// `ci` is more lines for the `[ci]` table. No check reports until the test sets some up.
    fn without_ci(ci: &str) -> Self {
        let settle = if ci.contains("settle") { "" } else { "settle = '0s'" };
        let project = format!(
            "[gates]\nintegration_test_command = 'echo the tests pass'\n\
             [ci]\npoll = '20ms'\n{settle}\n{ci}\n"
        );
        let github = GitHub::start();
        let repo =
            github.create_repo("acme/shop", [("price.txt", "10\n"), ("orch.toml", &project)]);
        let (alice, bob) = (repo.writer("alice"), repo.writer("bob"));
        let mut world = World::with_clone(crate::ORCH, |dir| repo.clone_as(&alice, dir));
        world.repo.git(["config", "--unset", "credential.helper"]);
        world.log_in("github", &github.api_url(), alice.token());

        world.agent_with("writer", "vendor = 'writers'\nroles = ['plan', 'implement']", WRITER);
        world.agent_with("critic", "vendor = 'critics'\nroles = ['review', 'audit']", "");
        let told = world.scratch("shared").join("told");
        let notify = format!(r#"['sh', '-c', 'echo "$0" >>{}']"#, told.display());
        world.settings(&format!("[notify]\ncommand = {notify}"));
        let shop = Self { github, repo, alice, bob, world };
        shop.critic(&say(&approval()));
        shop
    }

    /// Like [`Self::without_ci`], with one check that always passes.
    fn new(ci: &str) -> Self {
        let shop = Self::without_ci(ci);
        shop.repo.ci(|_| vec![Check::job("test")]);
        shop
    }

    /// Gives the critic another script for everything but triage.
    fn critic(&self, script: &str) {
        self.world.rescript("critic", &format!("{TRIAGE}\n{script}"));
    }

    fn run(&self) -> Invocation {
        self.world.orch(["run", "Lower the price", "--yes", "--pr"])
    }

    fn run_plan(&self, plan: &Value, flags: &[&str]) -> Invocation {
        let path = self.world.scratch("plans").join("plan.json");
        fs::write(&path, plan.to_string()).unwrap();
        self.world.orch([&["run", "--pr", "--plan", path.to_str().unwrap()], flags].concat())
    }

    fn watch_once(&self) -> Invocation {
        self.world.orch(["watch", "--once"])
    }

    /// The one pull request that there must be.
    #[track_caller]
    fn pull(&self) -> Pull {
        let mut pulls = self.repo.pulls();
        assert_eq!(pulls.len(), 1, "the number of pull requests");
        pulls.remove(0)
    }

    /// What the writer was told after it had planned and done its task.
    fn repairs(&self) -> Vec<String> {
        self.world.prompts("writer").into_iter().skip(2).collect()
    }

    /// What the critic was asked: about a failure if `triage`, or else about a change.
    fn judged(&self, triage: bool) -> Vec<String> {
        let prompts = self.world.prompts("critic").into_iter();
        prompts.filter(|prompt| prompt.contains("a flake or a fault") == triage).collect()
    }

    /// What the notify command was given, a line each time.
    fn told(&self) -> String {
        fs::read_to_string(self.world.scratch("shared").join("told")).unwrap_or_default()
    }

    /// Waits until the host has been asked about checks `looks` more times.
    fn wait_for_looks(&self, looks: usize) {
        let so_far = || self.github.requests("GET commits/*/status").len();
        let wanted = so_far() + looks;
        wait_until("orch has looked at the checks", || so_far() >= wanted);
    }

    /// The session is in review, on the pull request's head, and nothing was merged.
    #[track_caller]
    fn assert_in_review(&self, session: &Value) {
        let pull = self.pull();
        assert_eq!([&session["status"], &session["head"]], ["in_review", &pull.head()]);
        assert_eq!(pull.merged(), None);
    }
}

/// A check that fails until the price has been mended.
fn until_mended(build: &Build) -> Vec<Check> {
    match build.read("price.txt").is_some_and(|price| price.starts_with("mended")) {
        true => vec![Check::job("test")],
        false => vec![Check::job("test").failing("assertion failed: the price is too low\n")],
    }
}

/// A check that loses its runner the first time.
fn flaky(build: &Build) -> Vec<Check> {
    let test = Check::job("test");
    vec![if build.attempt == 1 { test.failing("the runner went away\n") } else { test }]
}

/// A reviewer's answer with one critical finding, on the line `quote` of `price.txt`.
fn objection(quote: &str) -> Value {
    let finding = json!({"path": "price.txt", "quote": quote, "severity": "critical", "message": "It is no number."});
    json!({"summary": "One problem.", "rating": 3, "findings": [finding]})
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
