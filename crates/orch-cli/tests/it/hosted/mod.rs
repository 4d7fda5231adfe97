//! Pull requests on the GitHub double: reviewing, posting, issues and merging.

mod access;
mod crashes;
mod linked;
mod merging;
mod posting;
mod reviewing;

use orch_testkit::{
    cli::{Invocation, World, approval, say},
    github::{GitHub, Pull, Repo, User},
};
use serde_json::{Value, json};

const BEFORE: &str = "def pay(user, amount):\n    check(user)\n    charge(user, amount)\n";
const AFTER: &str =
    "def pay(user, amount):\n    log(user)\n    total = amount * 2\n    charge(user, total)\n";

/// Pull request 1 of `acme/shop`, by another account, and a user of orch with write access.
///
/// The user is in a repository that has nothing to do with it, until [`Scene::clone`].
struct Scene {
    world: World,
    github: GitHub,
    repo: Repo,
    pull: Pull,
    me: User,
    author: User,
}

impl Scene {
    fn new() -> Self {
        let github = GitHub::start();
        let repo = github.create_repo("acme/shop", [("pay.py", BEFORE)]);
        let (me, author) = (repo.writer("me"), repo.writer("author"));
        repo.push(&author, "double", [("pay.py", AFTER), ("notes.txt", "Prices double.\n")]);
        let pull = repo.open_pull(&author, "double", "Double the price");
        Self { world: machine(&github, &me), github, repo, pull, me, author }
    }

    /// Moves to a machine with no history, as a CI runner is.
    fn fresh_machine(&mut self) {
        self.world = machine(&self.github, &self.me);
    }

    /// Clones the repository, and gives the folder.
    fn clone(&self) -> String {
        let dir = self.world.scratch("clone");
        self.repo.clone_as(&self.me, &dir);
        dir.display().to_string()
    }

    fn answers(&self, answer: &Value) -> &Self {
        self.world.rescript("critic", &say(answer));
        self
    }

    fn prompts(&self) -> Vec<String> {
        self.world.prompts("critic")
    }

    /// `orch COMMAND URL FLAGS...`
    fn orch(&self, command: &str, flags: &[&str]) -> Invocation {
        self.world.orch([command, &self.pull.url()].iter().chain(flags))
    }

    fn bodies(&self) -> Vec<String> {
        self.pull.reviews().into_iter().map(|review| review.body).collect()
    }
}

fn machine(github: &GitHub, user: &User) -> World {
    let mut world = crate::world();
    world.log_in("github", &github.api_url(), user.token()).reviewer("critic", &approval());
    world
}

fn answer(findings: impl Into<Vec<Value>>) -> Value {
    json!({
        "summary": "Doubles the price.", "rating": 4, "risk": "high", "findings": findings.into(),
        "tests": "Nothing covers the new total.",
        "walkthrough": [{ "path": "pay.py", "summary": "Charges twice the amount.", "kind": "feature" }],
    })
}

/// A critical finding on lines 3 and 4, with a fix.
fn overcharge() -> Value {
    json!({
        "path": "pay.py", "line": 3, "quote": "    total = amount * 2\n    charge(user, total)",
        "kind": "bug", "severity": "critical", "title": "Charges double",
        "message": "The user pays twice what they agreed to.", "suggestion": "    charge(user, amount)",
    })
}

/// A warning on line 2 of the old file.
fn unchecked() -> Value {
    json!({
        "path": "pay.py", "side": "old", "line": 2, "quote": "    check(user)",
        "kind": "security", "severity": "warning", "title": "No check", "message": "Anybody can pay.",
    })
}

#[track_caller]
fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no {piece:?} in:\n{text}");
    }
}
