//! Reviewing, posting and merging through the `orch` program, on real Gitea.

use std::process::Command;

use orch_testkit::{
    cli::{Invocation, World, approval, say, wait_until},
    gitea::{Gitea, Repo, User},
};
use serde_json::{Value, json};

use crate::{given, tool};

const BEFORE: &str = "def pay(user, amount):\n    check(user)\n    charge(user, amount)\n";
const AFTER: &str =
    "def pay(user, amount):\n    log(user)\n    total = amount * 2\n    charge(user, total)\n";

/// Pull request 1 of `acme/shop`, from a fork. orch runs as the repository's owner.
struct Scene {
    world: World,
    repo: Repo,
    fork: Repo,
    owner: User,
    author: User,
    head: String,
    gitea: Gitea,
}

impl Scene {
    fn new() -> Self {
        let gitea = Gitea::start(tool("gitea"));
        let (owner, author) = (gitea.user("acme"), gitea.user("author"));
        let repo = gitea.create_repo(&owner, "shop", [("pay.py", BEFORE)]);
        let fork = repo.fork(&author);
        let head =
            fork.push(&author, "double", [("pay.py", AFTER), ("é/a b.txt", "Prices double.\n")]);
        repo.open_pull(&author, "author:double", "Double the price");
        Self { world: machine(&gitea, &owner), repo, fork, owner, author, head, gitea }
    }

    fn url(&self) -> String {
        format!("{}/pulls/1", self.repo.url())
    }

    fn orch(&self, command: &str, flags: &[&str]) -> Invocation {
        self.world.orch([command, &self.url()].iter().chain(flags))
    }

    fn push(&mut self, path: &str, text: &str) {
        self.head = self.fork.push(&self.author, "double", [(path, text)]);
        wait_until("Gitea has seen the push", || {
            self.repo.get("pulls/1")["head"]["sha"] == self.head
        });
    }

    fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.repo.get(path)).unwrap()
    }

    fn is_merged(&self) -> bool {
        self.repo.get("pulls/1")["merged"] == true
    }

    /// The pull request's page, as a browser has it.
    fn page(&self) -> String {
        let mut chromium = Command::new(tool("chromium"));
        chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--dump-dom", &self.url()]);
        let profile = self.world.scratch("profile");
        let output = chromium.arg(format!("--user-data-dir={}", profile.display())).output();
        String::from_utf8(output.expect("Chromium is installed").stdout).unwrap()
    }
}

fn machine(gitea: &Gitea, user: &User) -> World {
    let mut world = World::new(given("ORCH_TEST_BINARY"));
    world.log_in("gitea", &gitea.api_url(), user.token()).reviewer("critic", &approval());
    world.settings("[ci]\nsettle = '0s'");
    world
}

fn critique() -> Value {
    json!({
        "summary": "Doubles every charge, and drops the check on the user. Ask @author ![](http://localhost/x.png)",
        "rating": 4, "risk": "high", "tests": "Nothing covers the new total.",
        "concerns": ["No migration for stored prices."], "highlights": ["Logs each payment."],
        "walkthrough": [{ "path": "pay.py", "summary": "Charges twice the amount.", "kind": "feature" }],
        "findings": [
            {
                "path": "pay.py", "line": 30, "quote": "    total = amount * 2\n    charge(user, total)",
                "kind": "bug", "severity": "critical", "title": "Charges double",
                "message": "The user pays twice what they agreed to: `total` is `amount * 2`.",
                "suggestion": "    charge(user, amount)",
            },
            {
                "path": "pay.py", "side": "old", "quote": "    check(user)", "kind": "security",
                "severity": "warning", "title": "The check is gone", "message": "Anybody can pay.",
            },
            { "path": "é/a b.txt", "quote": "Prices double.", "kind": "style", "severity": "info", "message": "Say when." },
            {
                "path": "refund.py", "line": 7, "kind": "question", "severity": "info",
                "title": "Are refunds doubled too?", "message": "If not, a refund returns half.",
            },
        ],
    })
}

#[test]
fn comments_sit_on_their_lines_and_a_fresh_machine_adds_only_what_is_new() {
    let mut scene = Scene::new();
    scene.world.rescript("critic", &say(&critique()));
    let first = scene.orch("review", &["--post"]).json(1);

    let [review] = &*scene.list("pulls/1/reviews") else { panic!("not one review") };
    assert_eq!((&review["state"], &review["commit_id"]), (&json!("COMMENT"), &json!(scene.head)));
    let mut comments = scene.list(&format!("pulls/1/reviews/{}/comments", review["id"]));
    comments.sort_by_key(|comment| comment["id"].as_u64());
    let place = |it: &Value| json!([it["path"], it["original_position"], it["position"]]);
    let places: Vec<_> = comments.iter().map(place).collect();
    assert_eq!(json!(places), json!([["pay.py", 0, 4], ["pay.py", 2, 0], ["é/a b.txt", 0, 1]]));
    let fix = comments[0]["body"].as_str().unwrap();
    assert!(fix.contains("Lines 3-4") && fix.contains("```diff\n-    total"), "{fix}");

    let page = scene.page();
    for shown in ["<summary>Walkthrough</summary>", "<td>Charges twice the amount.</td>"] {
        assert!(page.contains(shown), "no {shown} in {page}");
    }
    for active in ["class=\"mention\"", "src=\"http://localhost/x.png", "<p>&lt;!-- orch:"] {
        assert!(!page.contains(active), "{active} in {page}");
    }

    scene.world = machine(&scene.gitea, &scene.owner);
    scene.push("pay.py", &BEFORE.replace("check", "log"));
    let mut second = approval();
    second["resolved"] = json!([first["findings"][0]["id"]]);
    scene.world.rescript("critic", &say(&second));
    scene.orch("review", &["--post"]).exits(0);
    scene.world.orch(["post"]).exits(0);
    let [_, review] = &*scene.list("pulls/1/reviews") else { panic!("not two reviews") };
    assert_eq!(review["comments_count"], 0);
    assert!(review["body"].as_str().unwrap().contains("Closed since the last review"));

    let id = first["findings"][3]["id"].as_str().unwrap();
    for _ in 0..2 {
        scene.world.orch(["issue", "--finding", id]).exits(0);
    }
    assert_eq!(scene.list("issues?type=issues").len(), 1);
}

#[test]
fn a_private_repository_is_fetched_with_the_token() {
    let scene = Scene::new();
    let secret = scene.owner.call(
        "POST user/repos",
        json!({ "name": "secret", "private": true, "auto_init": true, "default_branch": "main" }),
    );
    let file = json!({ "content": "c2VjcmV0Cg==", "new_branch": "topic" });
    scene.owner.call("POST repos/acme/secret/contents/new.txt", file);
    scene.owner.call(
        "POST repos/acme/secret/pulls",
        json!({ "title": "New", "head": "topic", "base": "main" }),
    );
    let url = format!("{}/pulls/1", secret["html_url"].as_str().unwrap());
    assert_eq!(scene.world.orch(["review", &url]).json(0)["files"][0]["path"], "new.txt");
    let refused =
        scene.world.orch(["review", &url]).env("HOST_TOKEN", scene.author.token()).exits(4);
    assert!(refused.stderr.contains("the token has no access"), "{}", refused.stderr);
}

#[test]
fn protection_binds_the_owner_and_a_forced_merge_leaves_its_comment() {
    let scene = Scene::new();
    let anyway = ["--anyway", "the linter is wrong"];
    scene.repo.protect("main", &["test"], 1);
    scene.orch("review", &[]).exits(0);
    scene.repo.set_status(&scene.head, "test", "failure", "");
    assert!(scene.orch("merge", &anyway).exits(1).stdout.contains("the check `test` to pass"));

    scene.repo.set_status(&scene.head, "test", "success", "");
    let refused = scene.orch("merge", &[]).exits(1).stdout;
    assert!(refused.contains("approvals") && !scene.is_merged(), "{refused}");

    scene.repo.call(
        &scene.owner,
        "POST pulls/1/reviews",
        json!({ "event": "APPROVED", "body": "Yes" }),
    );
    scene.repo.set_status(&scene.head, "lint", "failure", "");
    scene.orch("merge", &[]).exits(1);
    assert!(scene.list("issues/1/comments").is_empty());
    scene.orch("merge", &anyway).exits(0);
    let [comment] = &*scene.list("issues/1/comments") else { panic!("not one comment") };
    assert!(comment["body"].as_str().unwrap().contains("the linter is wrong"));
    assert_eq!(scene.repo.read("main", "pay.py").as_deref(), Some(AFTER));
}

#[test]
fn a_push_after_the_review_and_a_fresh_conflict_are_not_merged() {
    let mut scene = Scene::new();
    scene.orch("review", &[]).exits(0);
    scene.push("late.txt", "unreviewed\n");
    scene.repo.set_status(&scene.head, "test", "success", "");
    assert_eq!(scene.orch("merge", &[]).json(1)["objections"][0]["kind"], "unreviewed");

    // Just after this push, Gitea still calls the pull request mergeable.
    scene.repo.push(&scene.owner, "main", [("pay.py", "rewritten\n")]);
    assert_eq!(
        scene.orch("merge", &["--anyway", "x"]).json(1)["objections"][0]["kind"],
        "conflict"
    );
    assert!(!scene.is_merged());
}
