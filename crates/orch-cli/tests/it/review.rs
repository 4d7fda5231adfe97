//! `orch review`: its targets, its verdicts and its exit codes.

use orch_testkit::cli::{approval, say};
use serde_json::{Value, json};

use crate::{each, fault, objection, reviewed_by, world};

fn paths(review: &Value) -> Value {
    each(&review["files"], "path")
}

#[test]
fn each_target_means_its_own_files_and_the_checkout_stays_as_it_was() {
    let world = reviewed_by(&approval());
    let repo = &world.repo;
    repo.write("first", "1\n").commit("First");
    repo.write("second", "2\n").commit("Second");
    repo.write("a.txt", "stashed\n").git(["stash"]);
    repo.write("staged", "3\n").git(["add", "staged"]);
    repo.write("sub/untracked", "4\n");
    let before = repo.fingerprint();

    for (args, expected) in [
        (&[][..], json!(["first", "second", "staged", "sub/untracked"])),
        (&["-C", "sub", "--committed"], json!(["first", "second"])),
        (&["--staged"], json!(["staged"])),
        (&["--base", "HEAD^", "--committed"], json!(["second"])),
        (&["main..HEAD^"], json!(["first"])),
    ] {
        assert_eq!(paths(&world.orch([&["review"], args].concat()).json(0)), expected, "{args:?}");
    }
    assert_eq!(repo.fingerprint(), before);
}

#[test]
fn the_json_has_every_promised_key() {
    let world = reviewed_by(&objection([fault("a.txt", "two", json!({}))]));
    world.repo.write("a.txt", "two\n");
    let review = world.orch(["review"]).json(1);
    for (record, keys) in [
        (
            &review,
            "schema id status base head reviewers recommendation rating risk effort summary \
             highlights concerns tests usage files findings",
        ),
        (&review["reviewers"][0], "name vendor model"),
        (
            &review["files"][0],
            "path old_path status additions deletions kind summary coverage reason",
        ),
        (
            &review["findings"][0],
            "id path side line end_line inline kind severity title message suggestion context \
             evidence state",
        ),
    ] {
        keys.split(' ').for_each(|key| assert!(record.get(key).is_some(), "no {key} in {record}"));
    }
    assert_eq!(world.orch(["show"]).json(0), review);
    let item = &world.orch(["list"]).json(0)["items"][0];
    assert_eq!(
        [&item["id"], &item["kind"], &item["status"]],
        [&review["id"], &json!("review"), &json!("completed")]
    );
}

#[test]
fn fail_on_chooses_which_verdicts_exit_with_one() {
    let warning = fault("a.txt", "two", json!({ "severity": "warning" }));
    let world = reviewed_by(&json!({ "summary": "Fine.", "rating": 8, "findings": [warning] }));
    world.repo.write("a.txt", "two\n");
    assert_eq!(world.orch(["review"]).json(0)["recommendation"], "approve");
    world.orch(["review", "--fail-on", "warning"]).exits(1);

    world.rescript("critic", &say(&objection([fault("a.txt", "two", json!({}))])));
    assert_eq!(world.orch(["review", "--full"]).json(1)["recommendation"], "request_changes");
    world.orch(["review", "--fail-on", "never"]).exits(0);
}

#[test]
fn an_unusable_answer_gets_one_more_try_and_is_never_a_pass() {
    for script in ["echo Looks good to me!", "true", "echo {}", r#"echo '{"summary": "ok", "rat'"#]
    {
        let world = world();
        world.agent("critic", script).repo.write("a.txt", "two\n");
        let review = world.orch(["review", "--fail-on", "never"]).json(4);
        assert_eq!(
            (&review["recommendation"], &review["files"][0]["coverage"]),
            (&Value::Null, &json!("failed"))
        );
        assert!(world.prompts("critic").len() <= 2, "{script}");
    }
}

#[test]
fn a_crash_is_explained_in_the_agents_own_words() {
    let world = world();
    world.agent("critic", "echo 'disk on fire' >&2; exit 7").repo.write("a.txt", "two\n");
    let answer = world.orch(["review"]).exits(4).stdout;
    assert!(answer.contains("disk on fire") && answer.contains("not reviewed"), "{answer}");
}

#[test]
fn no_change_and_a_dry_run_cost_no_call() {
    let world = reviewed_by(&approval());
    assert!(world.orch(["review"]).exits(0).stdout.starts_with("Nothing to review"));
    world.repo.write("a.txt", "two\n");
    let preview = world.orch(["review", "--dry-run"]).json(0);
    assert_eq!((paths(&preview), &preview["calls"]), (json!(["a.txt"]), &json!(1)));
    assert!(world.prompts("critic").is_empty());
}

#[test]
fn a_wrong_request_names_the_next_step_and_starts_nothing() {
    let world = reviewed_by(&approval());
    world
        .repo
        .write("big", "0123456789\n".repeat(20_000))
        .write("orch.toml", "review.max_parts = 1");
    for (args, advice) in [
        (&["--reviewer", "critik"][..], "the agents are critic"),
        (&["--base", "nowhere"], "check the spelling"),
        (&["HEAD"], "HEAD^..HEAD"),
        (&["--diff", "missing.patch"], "cannot read missing.patch"),
        (&["--diff", "a.txt"], "not a unified diff"),
        (&["--staged", "--committed"], "cannot be used with"),
        (&["-C", "nowhere"], "nowhere is not a folder"),
        (&[], "review.max_parts"),
        (&["--detach"], "review.max_parts"),
    ] {
        let outcome = world.orch([&["review"], args].concat()).exits(2);
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains(advice), "{}", outcome.stderr);
    }
    assert!(world.prompts("critic").is_empty());
    assert_eq!(world.orch(["list"]).json(0)["items"], json!([]));
}

#[test]
fn with_no_agent_the_ways_to_get_one_are_named() {
    let world = world();
    world.repo.write("a.txt", "two\n");
    let advice = world.orch(["review"]).exits(2).stderr;
    assert!(advice.contains("npm install") && advice.contains("[agents.mine]"), "{advice}");
}

#[test]
fn a_panel_unites_its_findings_and_a_refuted_one_does_not_block() {
    let world = reviewed_by(&objection([fault("a.txt", "two", json!({}))]));
    world.reviewer("second", &objection([fault("b.txt", "three", json!({}))]));
    world.repo.write("a.txt", "two\n").write("b.txt", "three\n");
    let review = world.orch(["review", "--reviewer", "critic", "--reviewer", "second"]).json(1);
    assert_eq!(each(&review["reviewers"], "name"), json!(["critic", "second"]));
    assert_eq!(each(&review["findings"], "path"), json!(["a.txt", "b.txt"]));

    let verdicts = json!({ "verdicts": [{ "id": review["findings"][0]["id"], "verdict": "refuted", "reason": "It is meant." }] });
    world.rescript("second", &format!("test $ORCH_ROLE = verify || exit 1\n{}", say(&verdicts)));
    let review = world.orch(["review", "--full", "--verify", "--reviewer", "critic"]).json(0);
    assert_eq!(each(&review["findings"], "evidence"), json!(["refuted"]));
}

#[test]
fn a_script_runs_only_when_asked_for_and_never_in_the_checkout() {
    let world = world();
    let ran = world.scratch("shared").join("ran");
    let script = format!("touch {} litter; cat a.txt; exit 1", ran.display());
    let repro = json!({ "repro": { "script": script, "expect": "two" } });
    world.reviewer("critic", &objection([fault("a.txt", "two", repro)]));
    let before = world.repo.write("a.txt", "two\n").fingerprint();
    assert_eq!(world.orch(["review"]).json(1)["findings"][0]["evidence"], "unverified");
    assert!(!ran.exists());
    assert_eq!(
        world.orch(["review", "--reproduce"]).json(1)["findings"][0]["evidence"],
        "reproduced"
    );
    assert_eq!(world.repo.fingerprint(), before);
}

#[test]
fn a_vendor_that_wrote_the_commits_reviews_last_and_is_pointed_out() {
    let world = world();
    world.agent("anthropic", &say(&approval())).agent("other", &say(&approval()));
    world.repo.branch("topic").write("a.txt", "two\n");
    world.repo.commit("Two\n\nCo-Authored-By: Claude <noreply@anthropic.com>");
    let review = world.orch(["review"]).json(0);
    assert_eq!(
        (&review["reviewers"][0]["name"], &review["warnings"]),
        (&json!("other"), &json!([]))
    );
    let review = world.orch(["review", "--reviewer", "anthropic"]).json(0);
    assert_eq!(each(&review["warnings"], "kind"), json!(["independence"]));
}

#[test]
fn a_finding_reads_like_a_diagnostic() {
    let more = json!({ "title": "Off by one", "message": "The last item is skipped.", "suggestion": "for i in 0..n {" });
    let world = reviewed_by(&objection([fault("sum.rs", "for i in 0..n - 1 {", more)]));
    world.repo.write("sum.rs", "let mut sum = 0;\nfor i in 0..n - 1 {\n    sum += i;\n");
    let review = world.orch(["review"]).json(1);
    let (id, finding) =
        (review["id"].as_str().unwrap(), review["findings"][0]["id"].as_str().unwrap());
    let expected = format!(
        "
critical[{finding}]: Off by one
 --> sum.rs:2
1 | let mut sum = 0;
2 > for i in 0..n - 1 {{
3 |     sum += i;
  = bug: The last item is skipped.
  = suggestion:
2 - for i in 0..n - 1 {{
2 + for i in 0..n {{

request changes: 1 critical, rated 4/10
"
    );
    let text = world.orch(["show"]).exits(0).stdout;
    assert!(text.contains(&expected) && text.contains(&format!("orch apply {id} --all")), "{text}");
}
