//! The ground moves under a session: folders vanish, the clock jumps, other processes join in.

use std::path::Path;

use orch_testkit::cli::{Running, wait_until};

use super::*;
use crate::stored::database;

/// Writes a line, waits to be let go, and writes another.
const PAUSE: &str = "echo before >>$ORCH_TASK.txt; echo $PWD >$SHARED/at-$ORCH_TASK
    until [ -f $SHARED/go ]; do sleep 0.05; done; echo after >>$ORCH_TASK.txt";

/// Starts a session of one task, and waits until its turn is under way.
fn paused(world: &World, task: &str) -> Running {
    let orch = run(world, task, &["--format", "json"]).spawn();
    wait_until("the turn has begun", || shared(world, &format!("at-{task}")).ends_with('\n'));
    orch
}

fn let_go(world: &World) {
    fs::write(world.scratch("shared").join("go"), "").unwrap();
}

#[test]
fn idle_workspaces_that_were_deleted_are_made_again() {
    let mut world = crew(WRITE);
    let workspaces = database(&mut world).parent().unwrap().with_file_name("workspaces");
    let first = run(&world, "x", &[]).json(0);
    fs::remove_dir_all(workspaces).unwrap();

    assert_eq!(files(&world, &run(&world, "y", &[]).json(0)), "a.txt y.txt");
    assert_eq!(files(&world, &first), "a.txt x.txt");
    world.orch(["clean"]).exits(0);
    assert_eq!(world.repo.git(["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_turn_whose_workspace_is_deleted_is_taken_again() {
    // The agent may or may not notice, and the pool's own files may go too.
    for (ending, depth) in [("", 0), ("; true", 0), ("; true", 1)] {
        let world = crew(&format!("{PAUSE}{ending}"));
        let orch = paused(&world, "x");
        let workspace = shared(&world, "at-x");
        fs::remove_dir_all(Path::new(workspace.trim()).ancestors().nth(depth).unwrap()).unwrap();
        let_go(&world);

        let first = orch.wait();
        if first.code != Some(0) {
            assert_eq!(first.code, Some(4), "{first:?}");
            assert_has(&first.stdout, "no longer exists");
        }
        let session = world.orch(["resume"]).json(0);

        assert_eq!(files(&world, &session), "a.txt x.txt", "{first:?}");
        assert_eq!(file(&world, &session, "x.txt"), "before\nafter");
    }
}

#[test]
fn a_repository_that_goes_during_a_turn_and_comes_back_loses_nothing() {
    let world = crew(PAUSE);
    let orch = paused(&world, "x");
    let away = world.scratch("away").join("repo");
    fs::rename(world.repo.path(), &away).unwrap();
    let_go(&world);

    let blocked = orch.exits(4);
    assert_has(&blocked.stdout, "no longer exists: it was moved or deleted");

    fs::rename(&away, world.repo.path()).unwrap();
    let session = world.orch(["resume"]).json(0);
    assert_eq!(file(&world, &session, "x.txt"), "before\nafter");
    assert_eq!(world.prompts("writer").len(), 1);
}

#[test]
fn a_turn_whose_commit_cannot_be_signed_is_not_paid_for_again() {
    let world = crew("echo $CALL >>x.txt");
    world.repo.git(["config", "commit.gpgsign", "true"]);
    world.repo.git(["config", "gpg.program", "false"]);
    assert_eq!(run(&world, "x", &[]).json(4)["status"], "blocked");
    world.orch(["resume"]).exits(4);

    world.repo.git(["config", "commit.gpgsign", "false"]);
    let session = world.orch(["resume"]).json(0);

    assert_eq!(file(&world, &session, "x.txt"), "1");
    assert_eq!(world.prompts("writer").len(), 1);
}

/// Moving all that is stored through time looks the same to orch as moving its clock.
#[test]
fn a_clock_that_jumps_ten_years_either_way_stops_nothing_and_reorders_nothing() {
    for jump in [-10, 10].map(|years: i64| years * 365 * 86_400_000) {
        let mut world = crew(PAUSE);
        let store = database(&mut world);
        let orch = paused(&world, "x");
        orch.signal("INT");
        orch.exits(130);
        let shift = format!(
            "UPDATE events SET at = at + {jump};
             UPDATE records SET created = created + {jump}, updated = updated + {jump}"
        );
        rusqlite::Connection::open(store).unwrap().execute_batch(&shift).unwrap();
        let_go(&world);

        let older = world.orch(["resume"]).json(0);
        let newer = run(&world, "y", &[]).json(0);

        assert_eq!(file(&world, &older, "x.txt"), "before\nbefore\nafter");
        let ids = format!("{} {}", text(&newer["id"]), text(&older["id"]));
        assert_eq!(column(&world.orch(["list"]).json(0)["items"], "id"), ids);
        for format in ["text", "markdown", "html"] {
            world.orch(["show", text(&older["id"]), "--format", format]).exits(0);
        }
        world.orch(["log", text(&older["id"])]).exits(0);
    }
}

#[test]
fn sessions_reviews_and_cleaning_share_a_repository() {
    let world = crew(PAUSE);
    world.repo.branch("topic").write("a.txt", "two\n");
    let sessions = ["x", "y", "z"].map(|task| (task, paused(&world, task)));
    let crowd = || {
        let commands = [&["clean"][..], &["review", "--full"], &["clean"], &["review", "--full"]];
        commands.map(|args| world.orch(args).spawn()).map(|orch| orch.exits(0))
    };

    crowd();
    let_go(&world);
    crowd();
    crowd();

    for (task, orch) in sessions {
        let session = orch.exits(0).json();
        assert_eq!(files(&world, &session), format!("a.txt {task}.txt"));
        assert_eq!(file(&world, &session, &format!("{task}.txt")), "before\nafter");
    }
    assert_eq!(world.prompts("writer").len(), 3);
    let statuses = column(&world.orch(["list"]).json(0)["items"], "status");
    assert_eq!(statuses, "completed ".repeat(6) + "done done done");
    assert_eq!(world.repo.git(["status", "--porcelain"]).trim(), "M a.txt");
    world.repo.git(["fsck", "--no-dangling"]);
}
