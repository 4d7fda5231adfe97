//! Pushing to a plain remote.

use super::*;

#[test]
fn the_tested_head_is_pushed_and_nothing_else() {
    let world = crew(WRITE);
    let remote = world.repo.bare_remote("origin");

    let session = run(&world, "x y", &["--push"]).json(0);

    let refs = remote.git(["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)"]);
    assert_eq!(refs, format!("{} {}", text(&session["branch"]), text(&session["head"])));
}

#[test]
fn without_integration_the_task_branches_are_pushed() {
    let world = crew(WRITE);
    let remote = world.repo.bare_remote("origin");
    run(&world, "x y", &["--push", "--no-integrate"]).exits(0);
    assert_eq!(remote.git(["for-each-ref", "--format=%(refname:lstrip=-1)"]), "x\ny");
}

#[test]
fn a_rejected_push_is_not_done_and_the_branch_is_kept() {
    let world = crew(WRITE);
    let remote = world.repo.bare_remote("origin");
    remote.write_script("hooks/pre-receive", "echo Closed for the night; exit 1");

    let session = run(&world, "x", &["--push"]).json(4);
    assert_eq!(session["status"], "blocked");
    assert_has(&column(&session["halts"], "message"), "Closed for the night");
    assert_eq!(world.repo.git(["rev-parse", text(&session["branch"])]), session["head"]);

    remote.remove("hooks/pre-receive");
    assert_eq!(world.orch(["resume"]).json(0)["status"], "done");
    assert_eq!(world.prompts("writer").len(), 1);
}

#[test]
fn a_remote_out_of_reach_is_found_before_any_call() {
    let world = crew(WRITE);
    world.repo.git(["remote", "add", "origin", "../nowhere.git"]);
    assert_has(&run(&world, "x", &["--push"]).exits(4).stderr, "nowhere.git");
    assert!(world.prompts("writer").is_empty());
}

#[test]
fn what_a_person_pushed_meanwhile_is_merged_in_and_reviewed() {
    let world = crew("echo $ORCH_ROLE >x.txt");
    let remote = world.repo.bare_remote("origin");
    let branch = text(&run(&world, "x", &["--push"]).json(0)["branch"]).to_owned();
    let person = remote.clone_as("person", &["--branch", &branch]);
    person.write("theirs.txt", "by a person\n").commit("Help");
    person.git(["push"]);

    let session = world.orch(["comment", "-m", "Once more"]).json(0);

    assert_eq!(files(&world, &session), "a.txt theirs.txt x.txt");
    assert_eq!(remote.git(["rev-parse", &branch]), session["head"]);
    assert_has(&world.prompts("critic").pop().unwrap(), "by a person");
}

#[test]
fn a_fix_never_pushes_the_uncommitted_work_that_was_reviewed() {
    let world = crew(WRITE);
    let remote = world.repo.bare_remote("origin");
    world.rescript("critic", &say(&objection("critical", "a.txt", "leaky")));
    world.repo.write("a.txt", "leaky\n").write("notes.txt", "private\n");
    let review = world.orch(["review"]).json(1);

    let refusal = world.orch(["run", "--fix", text(&review["id"]), "--push"]).exits(2);

    assert_has(&refusal.stderr, "uncommitted work");
    assert_eq!(remote.git(["for-each-ref"]), "");
}
