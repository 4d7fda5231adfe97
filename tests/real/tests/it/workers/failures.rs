//! Whatever dies, the session finishes, no finished turn is paid for again, and one result counts.

use orch_testkit::cli::wait_until;

use super::{Fleet, WRITE, run};

const SHORT: &str = "6s";

#[test]
fn a_killed_workers_turn_goes_to_another() {
    let fleet = Fleet::with_heartbeat_timeout(SHORT);
    let script = format!("{WRITE}; [ $ORCH_TASK = y ] && echo begun >$SHARED/y && sleep 600");
    let doomed = fleet.worker("doomed", &script);
    let driver = run(&fleet.driver, "x y:x", &[]).spawn();
    wait_until("the second turn has begun", || doomed.world.scratch("shared").join("y").exists());

    drop(doomed.process);
    let _heir = fleet.worker("heir", WRITE);
    let session = driver.exits(0).json();

    let turns = ["begin x on doomed", "end x on doomed", "begin y on heir", "end y on heir"];
    assert_eq!(fleet.trace(), turns);
    assert_eq!([fleet.file(&session, "x.txt"), fleet.file(&session, "y.txt")], ["done"; 2]);
}

#[test]
fn a_frozen_worker_that_comes_back_late_changes_nothing() {
    let fleet = Fleet::with_heartbeat_timeout(SHORT);
    fleet.hold("late");
    let late = fleet.worker("late", "echo late >x.txt");
    let driver = run(&fleet.driver, "x", &[]).spawn();
    fleet.await_trace("begin x on late");
    late.process.signal("STOP");
    // Its agent is not frozen, so there is a finished turn for it to report when it wakes.
    fleet.release("late");
    fleet.await_trace("end x on late");

    let _prompt = fleet.worker("prompt", "echo prompt >x.txt");
    let session = driver.exits(0).json();
    let results = || fleet.remote.git(["for-each-ref", "refs/orch/*/queue/*/result"]);
    let before = results();
    late.process.signal("CONT");
    late.process.signal("TERM");
    late.process.exits(0);

    assert_eq!(fleet.file(&session, "x.txt"), "prompt");
    assert_eq!((results(), fleet.trace().len()), (before, 4));
    assert_ne!(results(), "");
}

#[test]
fn a_killed_driver_takes_up_the_job_that_ended_and_the_one_that_runs() {
    let fleet = Fleet::new();
    let _workers = ["a", "b"].map(|name| {
        fleet.hold(name);
        fleet.worker(name, WRITE)
    });
    let driver = run(&fleet.driver, "x y", &[]).spawn();
    wait_until("both turns have begun", || fleet.trace().len() == 2);
    drop(driver);
    let results = fleet.refs("/result");
    fleet.release("a");
    wait_until("a result is on the remote", || fleet.refs("/result") > results);

    // It leaves the refs of both, since the journal has neither as finished.
    fleet.driver.orch(["clean"]).exits(0);
    let driver = fleet.driver.orch(["resume", "--format", "json"]).spawn();
    let results = fleet.refs("/result");
    wait_until("the first has been reviewed", || fleet.refs("/result") > results);
    fleet.release("b");
    let session = driver.exits(0).json();

    assert_eq!(fleet.trace().len(), 4);
    assert_eq!([fleet.file(&session, "x.txt"), fleet.file(&session, "y.txt")], ["done"; 2]);
}

#[test]
fn a_turn_that_ends_while_the_server_is_down_is_not_paid_for_again() {
    let mut fleet = Fleet::with_heartbeat_timeout(SHORT);
    fleet.hold("first");
    let first = fleet.worker("first", WRITE);
    let driver = run(&fleet.driver, "x", &[]).spawn();
    fleet.await_trace("begin x on first");
    // So that only the remote can tell the next attempt of the result, not the driver.
    driver.signal("STOP");

    fleet.kill_server();
    let results = fleet.refs("/result");
    fleet.release("first");
    wait_until("the result is on the remote", || fleet.refs("/result") > results);
    drop(first);
    fleet.start_server();
    let second = fleet.worker("second", WRITE);
    let clones = second.world.home().join(".local/share/orch/worker/clones");
    wait_until("the job has been handed out again", || clones.exists());
    driver.signal("CONT");
    let session = driver.exits(0).json();

    assert_eq!(fleet.trace(), ["begin x on first", "end x on first"]);
    assert_eq!(fleet.file(&session, "x.txt"), "done");
}

#[test]
fn an_interrupted_turn_goes_on_from_its_files_on_another_worker() {
    let fleet = Fleet::new();
    fleet.hold("first");
    let first = fleet.worker("first", "echo first >>x.txt");
    let driver = run(&fleet.driver, "x", &[]).spawn();
    fleet.await_trace("begin x on first");
    driver.signal("INT");
    driver.exits(130);
    first.process.signal("TERM");
    first.process.exits(0);

    let _second = fleet.worker("second", "echo second >>x.txt");
    let session = fleet.driver.orch(["resume"]).json(0);

    assert_eq!(fleet.file(&session, "x.txt"), "first\nsecond");
}

#[test]
fn the_driver_says_that_no_worker_has_a_job_and_then_which_has() {
    let fleet = Fleet::with_heartbeat_timeout(SHORT);
    let mut driver = run(&fleet.driver, "x", &[]).spawn();
    driver.wait_for_progress("no worker has taken a job from the queue `orch/writer/writers/one`");

    fleet.hold("tardy");
    let _worker = fleet.worker("tardy", WRITE);
    driver.wait_for_progress("writer on tardy");
    fleet.release("tardy");
    driver.exits(0);
}
