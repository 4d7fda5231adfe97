//! What people do to a session's branches, and the advice that they get afterwards.

use super::*;

/// A finished session of the task `x`, and its branch. Each later turn adds to `later.txt`.
fn finished(flags: &[&str]) -> (World, Value, String) {
    let world = crew("echo $CALL >>${ORCH_TASK:-later}.txt");
    let session = run(&world, "x", &[flags, &["--test", "test ! -f bad.txt"]].concat()).json(0);
    let branch = session["branch"].as_str().or(session["tasks"][0]["branch"].as_str());
    let branch = branch.unwrap().to_owned();
    (world, session, branch)
}

fn show(world: &World) -> Value {
    let session = world.orch(["show"]).json(0);
    assert_eq!(world.orch(["list"]).json(0)["items"][0]["status"], session["status"]);
    session
}

fn files_on(world: &World, revision: &str) -> String {
    world.repo.git(["ls-tree", "-r", "--name-only", revision]).replace('\n', " ")
}

#[track_caller]
fn assert_not_offered(session: &Value) {
    let commands = column(&session["next"], "command");
    assert!(!commands.contains("git merge orch/"), "{commands}");
}

#[test]
fn a_persons_commit_is_taken_in_gated_and_reviewed() {
    for (command, files) in [
        (&["comment", "-m", "Once more"][..], "a.txt later.txt mine.txt x.txt"),
        (&["resume"], "a.txt mine.txt x.txt"),
    ] {
        let (world, _, branch) = finished(&[]);
        world.repo.switch(&branch).write("mine.txt", "mine\n").commit("Mine");
        world.repo.switch("main");
        assert_not_offered(&show(&world));

        let session = world.orch(command).json(0);

        assert_has(&world.prompts("critic")[1], "mine.txt");
        assert_eq!(
            session["gates"][0]["tree"],
            world.repo.git(["rev-parse", &format!("{branch}^{{tree}}")])
        );
        follow(&world, &session, "git merge orch/", "");
        assert_eq!(files_on(&world, "main"), files);
    }
}

#[test]
fn a_persons_commit_that_fails_the_gates_is_not_done() {
    let (world, _, branch) = finished(&[]);
    world.repo.switch(&branch).write("bad.txt", "bad\n").commit("Mine");
    assert_eq!(column(&world.orch(["resume"]).json(1)["halts"], "cause"), "gates");
}

#[test]
fn a_branch_that_is_checked_out_is_not_done_until_its_owner_moves_it() {
    let (world, _, branch) = finished(&[]);
    let mine = world.repo.switch(&branch).write("mine.txt", "mine\n").commit("Mine");

    let session = world.orch(["comment", "-m", "Once more"]).json(3);

    assert_eq!((world.repo.head(), column(&session["halts"], "cause")), (mine, "branch".into()));
    assert_not_offered(&show(&world));
    assert_has(&world.orch(["show", "--format", "markdown"]).exits(0).stdout, "--ff-only");
    assert_eq!(follow(&world, &session, "--ff-only", "")["status"], "done");
    assert_eq!(files_on(&world, &branch), "a.txt later.txt mine.txt x.txt");
}

#[test]
fn a_branch_that_was_deleted_or_reset_is_not_offered_and_comes_back() {
    for flags in [&[][..], &["--no-integrate"]] {
        for (change, status) in [("-D", "done"), ("-f", "blocked")] {
            let (world, _, branch) = finished(flags);
            world.repo.git(["branch", change, &branch]);

            let session = show(&world);
            assert_eq!(session["status"], status);
            assert_not_offered(&session);

            assert_eq!(follow(&world, &session, "resume", "")["status"], "done");
            assert_eq!(files_on(&world, &branch), "a.txt x.txt");
            follow(&world, &session, "git merge", "");
            assert_eq!(files_on(&world, "main"), "a.txt x.txt");
        }
    }
}

#[test]
fn an_amended_branch_is_not_done_and_loses_nothing() {
    for (flags, kept_on) in [(&[][..], ""), (&["--no-integrate"], ".yours")] {
        let (world, _, branch) = finished(flags);
        world.repo.switch(&branch).write("mine.txt", "mine\n").git(["add", "."]);
        world.repo.git(["commit", "--amend", "-m", "Mine"]);
        world.repo.switch("main");

        let session = show(&world);
        assert_eq!(session["status"], "blocked");
        assert_not_offered(&session);

        assert_eq!(follow(&world, &session, "resume", "")["status"], "done");
        assert_eq!(files_on(&world, &format!("{branch}{kept_on}")), "a.txt mine.txt x.txt");
    }
}

#[test]
fn what_an_amendment_took_out_stays_out() {
    let world = crew("echo done >x.txt; echo >junk.txt");
    let branch = text(&run(&world, "x", &[]).json(0)["branch"]).to_owned();
    world.repo.switch(&branch).git(["rm", "junk.txt"]);
    world.repo.git(["commit", "--amend", "-m", "Mine"]);
    world.repo.switch("main");

    world.orch(["resume"]).json(0);

    assert_eq!(files_on(&world, &branch), "a.txt x.txt");
}

#[test]
fn a_worktree_that_was_deleted_does_not_hold_the_branch() {
    let world = crew("echo $CALL >x.txt");
    let branch = text(&run(&world, "x", &[]).json(0)["branch"]).to_owned();
    let worktree = world.scratch("worktree");
    world.repo.git(["worktree", "add", worktree.to_str().unwrap(), &branch]);
    fs::remove_dir_all(worktree).unwrap();

    world.orch(["comment", "-m", "Once more."]).json(0);

    assert_eq!(world.repo.git(["show", &format!("{branch}:x.txt")]), "2");
}

#[test]
fn a_branch_that_was_merged_and_deleted_needs_nothing_more() {
    let (world, session, branch) = finished(&[]);
    follow(&world, &session, "git merge", "");
    world.repo.git(["branch", "-d", &branch]);

    let session = show(&world);

    assert_eq!((&session["status"], &session["branch"]), (&json!("done"), &Value::Null));
    assert!(!column(&session["next"], "command").contains("git"));
    assert_eq!(warnings(&session, "workspace"), "");
}
