//! Sessions from a goal to a merge, on a real Gitea, with every push over HTTP.

use orch_testkit::{
    cli::{Running, World, approval, say, wait_until},
    gitea::{Gitea, Repo, User},
};
use serde_json::{Value, json};

use crate::{given, tool};

const PROJECT: &str = "\
[gates]
integration_test_command = 'echo the tests pass'
[ci]
reference_checks = ['lint']
poll = '200ms'
";

const WRITER: &str = r#"case $ORCH_ROLE in
    plan) echo '{"tasks": [{"id": "price", "title": "Lower the price", "prompt": "Make it 9."}]}' ;;
    implement) echo 9 >price.txt ;;
    repair) echo "9.0$CALL" >price.txt; echo 'The price now has its cents.' ;;
esac"#;

/// A repository whose `main` requires the status `test`, and alice's clone of it.
struct Shop {
    gitea: Gitea,
    repo: Repo,
    bob: User,
    world: World,
}

impl Shop {
    fn new() -> Self {
        let gitea = Gitea::start(tool("gitea"));
        let (alice, bob) = (gitea.user("alice"), gitea.user("bob"));
        let repo = gitea.create_repo(&bob, "shop", [("price.txt", "10\n"), ("orch.toml", PROJECT)]);
        repo.grant(&alice, "write");
        repo.protect("main", &["test"], 0);

        let mut world =
            World::with_clone(given("ORCH_TEST_BINARY"), |dir| repo.clone_as(&alice, dir));
        world.repo.git(["config", "--unset", "credential.helper"]);
        world.log_in("gitea", &gitea.api_url(), alice.token());
        world.agent_with("writer", "vendor = 'writers'\nroles = ['plan', 'implement']", WRITER);
        world.agent_with("critic", "vendor = 'critics'\nroles = ['review']", &say(&approval()));
        Self { gitea, repo, bob, world }
    }

    fn start(&self, args: &[&str]) -> Running {
        self.world.orch([args, &["--format", "json"]].concat()).spawn()
    }

    fn run(&self) -> Running {
        self.start(&["run", "Lower the price", "--yes", "--pr"])
    }

    fn pull(&self) -> Value {
        self.repo.get("pulls?state=all")[0].clone()
    }

    /// Waits until the pull request has a head that is none of these, and gives it.
    fn next_head(&self, known: &[&str]) -> String {
        let head = || self.pull()["head"]["sha"].as_str().map(str::to_owned);
        wait_until("orch has pushed", || head().is_some_and(|head| !known.contains(&&*head)));
        head().unwrap()
    }

    /// Runs a session whose first commit passes.
    fn deliver(&self) -> String {
        let run = self.run();
        let head = self.next_head(&[]);
        self.repo.set_status(&head, "test", "success", "");
        assert_eq!(run.exits(0).json()["status"], "in_review");
        head
    }

    fn wait_until_ready(&self, head: &str) {
        let is_ready = |line: &str| line.contains("Ready for your review") && line.contains(head);
        wait_until("it is ready", || self.pull()["body"].as_str().unwrap().lines().any(is_ready));
    }
}

#[test]
fn a_goal_becomes_a_repaired_and_reviewed_pull_request_that_a_person_merges() {
    let shop = Shop::new();
    let run = shop.run();
    let first = shop.next_head(&[]);
    shop.repo.set_status(&first, "lint", "failure", "untidy");
    shop.repo.set_status(&first, "test", "failure", "a price needs cents");
    let second = shop.next_head(&[&first]);
    shop.repo.set_status(&second, "lint", "failure", "untidy");
    shop.repo.set_status(&second, "test", "success", "");

    let session = run.exits(0).json();
    assert_eq!([&session["status"], &session["head"]], ["in_review", &second]);
    assert_eq!(shop.pull()["merged"], false);
    let [_, _, repair] = &shop.world.prompts("writer")[..] else { panic!("one repair is due") };
    assert!(repair.contains("a price needs cents") && !repair.contains("untidy"), "{repair}");
    assert!(shop.world.prompts("critic")[1].contains("9.03"));

    shop.world.orch(["merge", session["id"].as_str().unwrap()]).exits(0);
    assert_eq!(shop.repo.read("main", "price.txt").unwrap(), "9.03\n");
    assert_eq!(shop.world.orch(["show"]).json(0)["status"], "merged");
}

#[test]
fn a_persons_push_and_a_conflict_are_both_taken_in_and_reviewed() {
    let shop = Shop::new();
    let first = shop.deliver();
    let branch = shop.pull()["head"]["ref"].as_str().unwrap().to_owned();
    let pushed = shop.repo.push(&shop.bob, &branch, [("notes.txt", "by bob\n")]);
    shop.repo.push(&shop.bob, "main", [("price.txt", "12\n"), ("tax.txt", "20\n")]);

    let watch = shop.start(&["watch"]);
    let resolved = shop.next_head(&[&first, &pushed]);
    shop.repo.set_status(&resolved, "test", "success", "");
    shop.wait_until_ready(&resolved);
    let reviewed = shop.world.prompts("critic")[1..].concat();
    assert!(reviewed.contains("by bob") && reviewed.contains("9.03"), "{reviewed}");

    shop.world.orch(["merge", "1"]).exits(0);
    assert_eq!(watch.exits(0).json()["status"], "merged");
    let on_main =
        ["price.txt", "notes.txt", "tax.txt"].map(|it| shop.repo.read("main", it).unwrap());
    assert_eq!(on_main, ["9.03\n", "by bob\n", "20\n"]);
}

#[test]
fn a_watch_outlives_a_restart_of_the_server_and_answers_a_comment() {
    let mut shop = Shop::new();
    let first = shop.deliver();
    let mut watch = shop.start(&["watch"]);
    shop.gitea.stop();
    watch.wait_for_progress("trying again");
    shop.gitea.restart();

    let comment = json!({"path": "price.txt", "new_position": 1, "body": "Add the cents"});
    shop.repo.call(
        &shop.bob,
        "POST pulls/1/reviews",
        json!({"event": "COMMENT", "comments": [comment]}),
    );
    let second = shop.next_head(&[&first]);
    shop.repo.set_status(&second, "test", "success", "");
    shop.wait_until_ready(&second);
    assert!(shop.world.prompts("writer")[2].contains("price.txt:1: Add the cents"));
    let replies = shop.repo.get("issues/1/comments");
    let [reply] = &replies.as_array().unwrap()[..] else { panic!("one reply is due: {replies}") };
    assert!(reply["body"].as_str().unwrap().contains(&second), "{reply}");

    shop.repo.call(&shop.bob, "PATCH pulls/1", json!({"state": "closed"}));
    assert_eq!(watch.exits(1).json()["status"], "failed");
}
