//! A second review sends what has changed, closes what was fixed, and keeps the rest.

use orch_testkit::cli::{approval, say};
use serde_json::json;

use crate::{each, fault, objection, reviewed_by};

#[test]
fn a_clean_rebase_costs_no_call_and_a_new_commit_only_its_files() {
    let world = reviewed_by(&objection([fault("one.rs", "first_marker", json!({}))]));
    let repo = &world.repo;
    repo.write("one.rs", "first_marker\n\n\n\n\n\nuntouched_marker\n").commit("One");
    let first = world.orch(["review"]).json(1);

    repo.switch("main").write("elsewhere", "x\n").commit("Meanwhile");
    repo.switch("topic").git(["rebase", "main"]);
    assert_eq!(world.orch(["review"]).json(1)["findings"], first["findings"]);
    assert_eq!(world.prompts("critic").len(), 1);

    repo.write("two.rs", "second_marker\n").commit("Two");
    let third = world.orch(["review"]).json(1);
    assert_eq!(each(&third["findings"], "id"), each(&first["findings"], "id"));
    let prompt = &world.prompts("critic")[1];
    assert!(prompt.contains("second_marker") && !prompt.contains("untouched_marker"));

    world.orch(["review", "--full"]).exits(1);
    assert!(world.prompts("critic")[2].contains("untouched_marker"));
}

#[test]
fn a_fixed_finding_closes_and_another_branch_never_hears_of_it() {
    let world = reviewed_by(&objection([fault("a.txt", "wrong", json!({}))]));
    world.repo.write("a.txt", "wrong\n").commit("Wrong");
    let id = world.orch(["review"]).json(1)["findings"][0]["id"].clone();

    let mut answer = approval();
    answer["resolved"] = json!([id]);
    world.rescript("critic", &say(&answer)).repo.write("a.txt", "right\n").commit("Right");
    assert_eq!(each(&world.orch(["review"]).json(0)["findings"], "state"), json!(["resolved"]));

    world.repo.switch("main").branch("other").write("b.txt", "b\n");
    assert_eq!(world.orch(["review"]).json(0)["findings"], json!([]));
}

#[test]
fn a_dismissal_holds_until_the_quoted_code_changes() {
    let world = reviewed_by(&objection([fault("a.txt", "odd", json!({}))]));
    world.repo.write("a.txt", "odd\n");
    let first = world.orch(["review"]).json(1);
    let (id, finding) =
        (first["id"].as_str().unwrap(), first["findings"][0]["id"].as_str().unwrap());

    // Neither a later review nor a look at a clean checkout may come between.
    world.orch(["review"]).exits(1);
    world.repo.git(["stash"]);
    world.orch(["review"]).exits(0);
    world.repo.git(["stash", "pop"]);
    let dismissed = world.orch(["dismiss", id, "--finding", finding, "--reason", "meant"]).json(0);
    assert_eq!(dismissed["findings"][0]["state"], "dismissed");
    for args in [&["review"][..], &["review", "--full"]] {
        assert_eq!(each(&world.orch(args).json(0)["findings"], "state"), json!(["dismissed"]));
    }

    world.rescript("critic", &say(&objection([fault("a.txt", "odder", json!({}))])));
    world.repo.write("a.txt", "odder\n");
    assert_eq!(each(&world.orch(["review"]).json(1)["findings"], "state"), json!(["open"]));
}

#[test]
fn one_failed_part_is_no_approval_and_only_it_is_asked_again() {
    let world = reviewed_by(&approval());
    let lines: String =
        (0..9_000).map(|line| format!("let value = compute(input, {line});\n")).collect();
    world.repo.write("big.rs", lines + "poison\n");
    world
        .rescript("critic", &format!("grep -q poison \"$PROMPT\" && exit 1\n{}", say(&approval())));
    let review = world.orch(["review"]).json(4);
    assert_eq!(
        (&review["status"], &review["recommendation"]),
        (&json!("incomplete"), &json!(null))
    );

    let calls = world.prompts("critic").len();
    world.rescript("critic", &say(&approval()));
    assert_eq!(world.orch(["review"]).json(0)["recommendation"], "approve");
    assert_eq!(world.prompts("critic").len(), calls + 1);
}

#[test]
fn a_dismissal_also_holds_on_a_detached_head_and_for_a_patch() {
    let world = reviewed_by(&objection([fault("a.txt", "odd", json!({}))]));
    world.repo.git(["switch", "--detach"]);
    let patch = world.repo.write("a.txt", "odd\n").git(["diff"]);
    for (at, args) in [&["review"][..], &["review", "--diff", "-"]].into_iter().enumerate() {
        let review = || world.orch(args).stdin(patch.clone());
        let finding = review().json(1)["findings"][0]["id"].clone();
        world
            .orch(["dismiss", "--finding", finding.as_str().unwrap(), "--reason", "meant"])
            .exits(0);
        world.repo.write(format!("more{at}"), "work\n");
        assert_eq!(each(&review().json(0)["findings"], "state"), json!(["dismissed"]));
    }
}

#[test]
fn a_commit_hook_reviews_what_is_committed_and_leaves_the_branchs_history_alone() {
    let world = crate::world();
    world.reviewer("critic", &approval());
    world.repo.write("a.txt", "two\n").write("draft", "unstaged_marker\n");
    world.orch(["review"]).exits(0);

    world.repo.git(["add", "a.txt"]);
    world.orch(["review", "--staged"]).exits(0);
    assert!(!world.prompts("critic")[1].contains("unstaged_marker"));
    assert_eq!(world.orch(["review"]).json(0)["usage"]["calls"], 0);

    world.repo.write_script(".git/hooks/pre-commit", &format!("'{}' review --staged", crate::ORCH));
    world.rescript("critic", &say(&objection([]))).repo.write("a.txt", "late_marker\n");
    let commit = world.command("git").args(["commit", "--all", "-m", "Two"]).output().unwrap();
    assert!(!commit.status.success() && world.prompts("critic")[2].contains("late_marker"));
}
