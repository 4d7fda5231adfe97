//! `orch merge`: each row of the table in docs/code-hosts.md.

use orch_testkit::github::{Access, Check, MergeMethod, Rules};
use serde_json::Value;

use super::{Scene, answer, assert_has, overcharge};

const ANYWAY: [&str; 2] = ["--anyway", "the shop is down, @team"];

impl Scene {
    /// With no wait for more checks to appear.
    pub(super) fn impatient() -> Self {
        let scene = Self::new();
        scene.world.settings("[ci]\nsettle = '0s'");
        scene
    }

    /// With a passing review and a passing check.
    pub(super) fn ready() -> Self {
        let scene = Self::impatient();
        scene.orch("review", &[]).exits(0);
        scene.check(Check::job("test"));
        scene
    }

    fn check(&self, check: Check) {
        self.repo.set_check(&self.pull.head(), check);
    }

    /// Tries to merge, and gives the kinds of objection.
    #[track_caller]
    fn refused(&self, flags: &[&str]) -> Vec<String> {
        let report = self.orch("merge", flags).json(1);
        assert!(self.pull.is_open() && !self.pull.is_queued() && report["status"] == "refused");
        let kind = |objection: &Value| objection["kind"].as_str().unwrap().to_owned();
        report["objections"].as_array().unwrap().iter().map(kind).collect()
    }

    #[track_caller]
    fn is_never_merged(&self, objection: &str) {
        assert_eq!([self.refused(&[]), self.refused(&ANYWAY)], [[objection]; 2]);
        assert!(self.pull.comments().is_empty() && self.github.requests("PUT merge").is_empty());
    }

    #[track_caller]
    fn is_merged_only_by_force(&self, objection: &str, words: &str) {
        assert_eq!(self.refused(&[]), [objection]);
        assert_eq!(self.orch("merge", &ANYWAY).json(0)["forced"], ANYWAY[1]);
        assert_eq!(self.pull.merged().unwrap().head, self.pull.head());
        let [comment] = &*self.pull.comments() else { panic!("not one comment") };
        assert_has(&comment.body, &["Forced merge", words, "the shop is down, @\u{200B}team"]);
        assert_has(&self.world.orch(["log"]).exits(0).stdout, &["by force: the shop is down"]);
    }
}

#[test]
fn the_reviewed_commit_is_merged_by_its_review_and_only_when_named() {
    let scene = Scene::ready();
    scene.repo.configure(|settings| {
        (settings.forbidden_methods, settings.mergeable_delay) = (vec![MergeMethod::Merge], 2);
    });
    scene.repo.push(&scene.author, "main", [("later.txt", "later\n")]);
    scene.world.orch(["merge"]).exits(2);
    assert_has(&scene.orch("merge", &["--method", "merge"]).exits(2).stderr, &["squash, rebase"]);

    let id = scene.world.orch(["show"]).json(0)["id"].as_str().unwrap().to_owned();
    assert_has(&scene.world.orch(["merge", &id]).exits(0).stdout, &["Merged acme/shop#1"]);
    let merge = scene.pull.merged().unwrap();
    assert_eq!((merge.head, merge.method), (scene.pull.head(), MergeMethod::Squash));
    assert!(scene.pull.comments().is_empty());
}

#[test]
fn an_applied_suggestion_does_not_pass_the_commit_that_lacks_it() {
    let mut scene = Scene::impatient();
    scene.check(Check::job("test"));
    scene.answers(&answer([overcharge()]));
    let clone = scene.clone();
    scene.world.repo.at(&clone).switch("double");
    let review = scene.orch("review", &["-C", &clone]).json(1);
    let id = review["id"].as_str().unwrap();
    let objections = scene.refused(&[]);

    scene.world.orch(["-C", &clone, "apply", id, "--all"]).exits(0);

    let shown = scene.world.orch(["show", id]).json(0);
    assert_eq!(shown["findings"][0]["state"], "resolved");
    assert_eq!(shown["recommendation"], "request_changes");
    let sarif = scene.world.orch(["show", id, "--format", "sarif"]).exits(0);
    assert_has(&sarif.stdout, &["Charges double"]);
    assert_eq!(scene.refused(&[]), objections);

    scene.world.orch(["post", id]).exits(0);
    assert_has(&scene.pull.review_comments()[0].body, &["Charges double"]);
    scene.fresh_machine();
    scene.world.settings("[ci]\nsettle = '0s'");
    assert_eq!(scene.refused(&[]), objections);
}

#[test]
fn a_conflict_is_never_merged() {
    let scene = Scene::ready();
    scene.repo.push(&scene.author, "main", [("pay.py", "rewritten\n")]);
    scene.is_never_merged("conflict");
}

#[test]
fn a_draft_or_a_closed_pull_request_is_never_merged() {
    let scene = Scene::ready();
    scene.pull.set_draft(true);
    scene.is_never_merged("draft");
    scene.pull.close();
    assert_has(&scene.orch("merge", &ANYWAY).exits(1).stdout, &["not open"]);
}

#[test]
fn running_checks_are_never_passed() {
    let scene = Scene::ready();
    scene.check(Check::status("slow").running());
    scene.is_never_merged("checks_running");
}

#[test]
fn a_fast_green_check_on_a_new_head_is_not_enough() {
    let scene = Scene::new();
    scene.world.settings("[ci]\nsettle = '1h'");
    scene.orch("review", &[]).exits(0);
    scene.check(Check::job("lint"));
    scene.is_never_merged("checks_settling");
}

#[test]
fn a_failed_check_takes_a_reason() {
    let scene = Scene::ready();
    scene.check(Check::job("lint").failing("no"));
    scene.orch("merge", &["--anyway", " "]).exits(2);
    scene.is_merged_only_by_force("checks_failed", "required checks failed: lint");
}

#[test]
fn having_no_checks_takes_a_reason() {
    let scene = Scene::impatient();
    scene.orch("review", &[]).exits(0);
    scene.is_merged_only_by_force("no_checks", "no checks ran");
}

#[test]
fn having_no_review_takes_a_reason() {
    let scene = Scene::impatient();
    scene.check(Check::job("test"));
    scene.is_merged_only_by_force("unreviewed", "no passing review");
}

#[test]
fn a_commit_after_the_review_takes_a_reason() {
    let scene = Scene::ready();
    scene.pull.push(&scene.author, [("late.txt", "unreviewed\n")]);
    scene.check(Check::job("test"));
    scene.is_merged_only_by_force("unreviewed", "has one");
}

#[test]
fn the_last_review_of_the_head_counts() {
    let scene = Scene::ready();
    scene.answers(&answer([overcharge()])).orch("review", &["--full"]).exits(1);
    assert_eq!(scene.refused(&[]), ["unreviewed"]);
}

#[test]
fn a_review_does_not_cover_what_another_target_would_bring_in() {
    let scene = Scene::impatient();
    scene.repo.push(&scene.author, "below", [("below.txt", "never reviewed\n")]);
    scene.repo.force_push(&scene.author, "double", "below", [("above.txt", "reviewed\n")]);
    scene.pull.retarget("below");
    scene.orch("review", &[]).exits(0);
    scene.pull.retarget("main");
    scene.check(Check::job("test"));
    assert_eq!(scene.refused(&[]), ["unreviewed"]);
}

#[test]
fn a_review_that_this_account_posted_counts_on_any_machine_and_another_accounts_does_not() {
    let mut scene = Scene::new();
    scene.repo.protect("main", Rules::requiring(&["test"]));
    scene.check(Check::job("test"));
    scene.orch("review", &["--post"]).exits(0);
    scene.fresh_machine();
    scene.orch("merge", &[]).env("HOST_TOKEN", scene.author.token()).exits(1);
    scene.orch("merge", &[]).exits(0);
}

#[test]
fn the_target_branch_says_which_checks_are_only_notes() {
    let scene = Scene::impatient();
    let reference = [("orch.toml", "[ci]\nreference_checks = ['coverage']\n")];
    scene.pull.push(&scene.author, reference);
    scene.orch("review", &[]).exits(0);
    scene.check(Check::job("test"));
    scene.check(Check::status("coverage").failing("too low"));
    assert_eq!(scene.refused(&[]), ["checks_failed"]);
    scene.repo.push(&scene.author, "main", reference);
    scene.orch("merge", &[]).exits(0);
}

#[test]
fn the_hosts_rules_bind_an_administrator_too() {
    let scene = Scene::ready();
    scene.repo.grant(&scene.me, Access::Admin);
    scene.repo.push(&scene.author, "main", [("later.txt", "later\n")]);
    for (rules, wish) in [
        (Rules::requiring(&["deploy"]), "the check `deploy` to pass"),
        (Rules { approvals: 1, ..Rules::default() }, "approvals"),
        (Rules { up_to_date: true, ..Rules::requiring(&["test"]) }, "up to date"),
    ] {
        scene.repo.protect("main", rules);
        scene.is_never_merged("host_forbids");
        assert_has(&scene.orch("merge", &[]).exits(1).stdout, &[wish]);
    }
}

#[test]
fn a_merge_queue_is_entered_once_and_is_not_called_merged() {
    let scene = Scene::ready();
    scene.repo.set_ruleset("main", Rules { merge_queue: true, ..Rules::requiring(&["test"]) });
    for _ in 0..2 {
        assert_eq!(scene.orch("merge", &[]).json(0)["status"], "queued");
    }
    assert!(scene.pull.is_queued() && scene.pull.merged().is_none());
}

#[test]
fn a_push_between_the_last_check_and_the_merge_is_not_merged() {
    let scene = Scene::ready();
    let (pull, author) = (scene.repo.pull(1), scene.author.clone());
    scene.github.when("PUT merge").before(move || drop(pull.push(&author, [("late.txt", "x\n")])));
    assert_eq!(scene.refused(&[]), ["head_moved"]);
}

#[test]
fn an_agent_cannot_merge_even_with_a_token_of_its_own() {
    let scene = Scene::ready();
    let (token, url) = (scene.me.token(), scene.pull.url());
    let attempt = format!(
        "HOST_TOKEN={token} '{}' merge {url} 2>$SHARED/said; echo $? >>$SHARED/said",
        crate::ORCH
    );
    let approve = orch_testkit::cli::say(&orch_testkit::cli::approval());
    scene.world.rescript("critic", &format!("{attempt}\n{approve}"));
    scene.orch("review", &["--full"]).exits(0);
    let said = std::fs::read_to_string(scene.world.scratch("shared").join("said")).unwrap();
    assert_has(&said, &["only a person can merge", "\n1\n"]);
    assert!(scene.pull.is_open());
}
