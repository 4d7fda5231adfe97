//! Repairs and resolutions that get past the gates by undoing work.

use super::*;

/// Repairs by running `repair`, and does each task by running `task`.
fn repairing(repair: &str, task: &str) -> World {
    crew(&format!("if [ $ORCH_ROLE = repair ]; then {repair}; else {task}; fi"))
}

#[track_caller]
fn assert_undone(session: &Value, task: &str) {
    assert_eq!(column(&session["halts"], "cause"), "undone");
    assert_has(text(&session["halts"][0]["message"]), &format!("the work of `{task}` has been"));
}

#[test]
fn a_repair_that_undoes_a_task_is_not_done_and_is_not_reviewed() {
    for tasks in ["x", "y x z"] {
        let world = repairing("rm -f x.txt; echo $CALL >notes.txt", WRITE);
        assert_undone(&run(&world, tasks, &["--test", "test ! -f x.txt"]).json(1), "x");
        assert_eq!(world.prompts("critic").len(), tasks.split(' ').count());
    }
}

#[test]
fn undone_work_goes_back_to_be_restored() {
    let repair = r#"if grep -q 'Now: restore' "$PROMPT"; then echo good >x.txt; else rm x.txt; fi"#;
    let world = repairing(repair, WRITE);
    let session = run(&world, "x y", &["--test", "! grep -s done x.txt"]).json(0);
    assert_eq!(file(&world, &session, "x.txt"), "good");
}

#[test]
fn one_tasks_lines_in_a_shared_file_may_be_rewritten_or_moved_but_not_dropped() {
    let task = "sed \"s/^at $ORCH_TASK/&,by $ORCH_TASK/\" list | tr , '\\n' >new; mv new list";
    for (repair, is_undone) in [
        ("grep -v 'by x' list >new", true),
        ("sed 's/^by x/# &/' list >new", true),
        ("sed 's/^by x/from x/' list >new", false),
        ("grep -v 'by x' list >new; echo 'by x' >other", false),
    ] {
        let world = repairing(&format!("{repair}; mv new list"), task);
        world.repo.write("list", "at x\n1\n2\n3\n4\nat y\n").commit("Add a list");
        let orch = run(&world, "x y", &["--test", "! grep '^by x' list"]);
        match is_undone {
            true => assert_undone(&orch.json(1), "x"),
            false => assert_eq!(column(&orch.json(0)["tasks"], "status"), "approved approved"),
        }
    }
}

#[test]
fn a_resolution_that_keeps_only_one_side_is_not_done_unless_the_other_is_skipped() {
    let world = repairing("echo x >a.txt", "echo $ORCH_TASK >a.txt");
    assert_undone(&run(&world, "x y", &[]).json(1), "y");

    let session = world.orch(["resume", "--skip", "y"]).json(0);
    assert_eq!(column(&session["tasks"], "status"), "approved skipped");
}

#[test]
fn a_tasks_repair_may_undo_neither_its_own_work_nor_that_of_an_earlier_task() {
    for undone in ["x", "y"] {
        let world = repairing(&format!("rm -f {undone}.txt; touch notes.txt"), WRITE);
        world.repo.write("orch.toml", "gates.task_test_command = 'test ! -f x.txt -o ! -f y.txt'");
        let session = run(&world, "x y:x", &["--no-integrate"]).json(1);
        assert_undone(&session, undone);
        assert_eq!(follow(&world, &session, "--skip y", "")["status"], "done");
    }
}

#[test]
fn what_a_later_task_removed_buys_no_repair_after_another() {
    let world = repairing("touch mended", "rm -f x.txt; echo $ORCH_TASK >$ORCH_TASK.txt");
    let session = run(&world, "x y:x", &["--test", "test -f mended -o ! -f y.txt"]).json(0);
    assert_eq!(column(&session["tasks"], "status"), "skipped approved");
    assert_eq!(world.prompts("writer").len(), 3);
}

#[test]
fn what_a_person_has_undone_is_no_longer_listed_as_approved() {
    let world = repairing("rm x.txt || rm y.txt", WRITE);
    run(&world, "x y", &[]).exits(0);

    let session = world.orch(["comment", "-m", "Drop x"]).json(0);
    assert_eq!(column(&session["tasks"], "status"), "skipped approved");
    assert_has(&warnings(&session, "skipped"), "`x` was undone");

    let session = world.orch(["comment", "-m", "Drop y"]).json(1);
    assert_eq!(column(&session["halts"], "cause"), "nothing_left");
}

#[test]
fn a_task_that_a_later_one_undid_is_not_listed_as_approved() {
    let world = crew(
        "echo $ORCH_TASK >$ORCH_TASK.txt; case $ORCH_TASK in y) rm x.txt;; z) echo other >y.txt; esac",
    );
    let session = run(&world, "x y:x z:y", &[]).json(0);
    assert_eq!(column(&session["tasks"], "status"), "skipped approved approved");
    assert_has(&warnings(&session, "skipped"), "the work of task `x` was undone");
}
