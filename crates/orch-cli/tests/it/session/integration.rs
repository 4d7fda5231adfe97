//! Putting approved tasks together.

use super::*;

#[test]
fn two_of_eight_tasks_clash_and_are_named_within_ten_gate_runs() {
    let world = crew(&format!("if [ $ORCH_ROLE = repair ]; then touch peace; else {WRITE}; fi"));
    let gate = format!(
        "{}; if test -f c.txt -a -f g.txt -a ! -f peace; then echo They clash; exit 1; fi",
        tally(&world, "gates", "ran")
    );

    let session = run(&world, "h b c d e f g i", &["--test", &gate]).json(0);

    assert_eq!(session["culprits"], json!([["c", "g"]]));
    assert!(shared(&world, "gates").lines().count() <= 10, "{}", shared(&world, "gates"));
    assert_eq!((world.prompts("writer").len(), world.prompts("critic").len()), (9, 9));
    let repair = world.prompts("writer").pop().unwrap();
    for part in ["\nThey clash", "+++ b/c.txt", "+++ b/g.txt"] {
        assert_has(&repair, part);
    }
    assert!(!repair.contains("+++ b/d.txt"), "{repair}");
    let review = world.prompts("critic").pop().unwrap();
    assert!(review.contains("peace") && !review.contains("d.txt"), "{review}");
}

#[test]
fn a_conflict_is_resolved_by_an_agent_and_the_resolution_is_reviewed() {
    // The first attempt leaves the markers where they are.
    let world = crew(
        "case $ORCH_ROLE$CALL in repair3) ;; repair*) echo both >a.txt;; *) echo $ORCH_TASK >a.txt;; esac",
    );

    let session = run(&world, "x y", &[]).json(0);

    assert_eq!(file(&world, &session, "a.txt"), "both");
    assert_has(&world.prompts("writer")[2], "- a.txt");
    assert_has(&world.prompts("critic")[2], "both");
    for task in session["tasks"].as_array().unwrap() {
        world.repo.git([
            "merge-base",
            "--is-ancestor",
            text(&task["commit"]),
            text(&session["head"]),
        ]);
    }
}

#[test]
fn conflict_markers_are_never_delivered() {
    let world = crew("[ $ORCH_ROLE = repair ] || echo $ORCH_TASK >a.txt");
    let session = run(&world, "x y", &[]).json(1);
    assert_eq!(session["head"], Value::Null);
}

#[test]
fn a_resolution_that_drops_part_of_one_side_is_still_reviewed() {
    let world = crew("case $ORCH_TASK in x) rm a.txt; touch x.txt;; y) echo edited >a.txt;; esac");

    let session = run(&world, "x y", &[]).json(0);

    assert_eq!(file(&world, &session, "a.txt"), "edited");
    assert_eq!(column(&session["reviews"], "recommendation"), "approve");
}

#[test]
fn without_integration_there_are_only_approved_branches() {
    let world = crew(WRITE);
    let gate = tally(&world, "gates", "ran");

    let session = run(&world, "x y", &["--no-integrate", "--test", &gate]).json(0);

    assert_eq!((&session["branch"], shared(&world, "gates")), (&Value::Null, String::new()));
    assert_has(&warnings(&session, "unverified"), "no integration gate ran");
    let branches = world.repo.git(["branch", "--format=%(refname:lstrip=-1)", "--list", "orch/*"]);
    assert_eq!(branches, "x\ny");
}

#[test]
fn a_comment_on_finished_work_asks_for_a_change_which_is_reviewed() {
    let world = crew("echo $ORCH_ROLE >x.txt");
    run(&world, "x", &[]).exits(0);

    let session = world.orch(["comment", "-m", "Say it differently"]).json(0);

    assert_eq!(file(&world, &session, "x.txt"), "repair");
    assert_has(&world.prompts("writer")[1], "Say it differently");
    assert_eq!(world.prompts("critic").len(), 2);
}

#[test]
fn a_task_cannot_set_the_rules_of_its_own_merge() {
    let world = crew(
        "echo ${ORCH_TASK:-both} >a.txt; [ \"$ORCH_TASK\" != x ] || echo '* merge=union' >.gitattributes",
    );
    let session = run(&world, "x y", &[]).json(0);
    assert_eq!(file(&world, &session, "a.txt"), "both");
}
