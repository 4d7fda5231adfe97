//! Sessions whose jobs run on workers, through a real Temporal server.

mod failures;
mod fleet;
mod scaling;

use std::{
    fs,
    time::{Duration, Instant},
};

use orch_testkit::cli::{World, wait_until};

use self::fleet::{Fleet, run};
use crate::given;

/// Does each task by writing a file that is named after it.
const WRITE: &str = "echo done >$ORCH_TASK.txt";

#[test]
fn a_plan_gives_the_same_tree_as_on_one_machine() {
    let fleet = Fleet::new();
    let script = "cat x.txt y.txt >$ORCH_TASK.out 2>/dev/null; echo $ORCH_TASK >$ORCH_TASK.txt";
    // Only the workers have the program that the gate needs.
    let equip = |world: &World, name| {
        fleet.hire(world, name, script);
        std::os::unix::fs::symlink("/bin/ls", world.scratch("bin").join("list")).unwrap();
    };
    let _workers = ["a", "b"].map(|name| fleet.worker_with(name, |world| equip(world, name)));
    let other = "vendor = 'writers'\nmodel = 'two'\nroles = ['implement']";
    let stranger = fleet.worker_with("stranger", |world| {
        world.agent_with("writer", other, WRITE);
        std::os::unix::fs::symlink("/bin/ls", world.scratch("bin").join("list")).unwrap();
    });
    let alone = World::new(given("ORCH_TEST_BINARY"));
    equip(&alone, "alone");

    let [(spread, tree), (_, local_tree)] = [&fleet.driver, &alone].map(|world| {
        let session = run(world, "x y z:x,y", &["--test", "list"]).exits(0).json();
        let tree = format!("{}^{{tree}}", session["head"].as_str().unwrap());
        (session, world.repo.git(["rev-parse", &tree]))
    });

    assert_eq!((tree, fleet.file(&spread, "z.out").as_str()), (local_tree, "x\ny"));
    assert_eq!(stranger.world.prompts("writer"), [""; 0]);
    let log = spread["gates"][0]["log"].as_str().unwrap();
    assert!(log.starts_with(fleet.driver.home().to_str().unwrap()), "{log}");
    assert!(fs::read_to_string(log).unwrap().contains("z.txt"));

    assert_eq!(fleet.refs("/result"), 8);
    fleet.driver.orch(["clean"]).exits(0);
    assert_eq!(fleet.refs(""), 0);
}

#[test]
fn a_worker_keeps_to_its_cap_and_on_sigterm_finishes_what_it_has() {
    let fleet = Fleet::new();
    fleet.hold("first");
    let first = fleet.worker("first", WRITE);
    let driver = run(&fleet.driver, "x y", &[]).spawn();
    wait_until("a turn has begun, and both are queued", || {
        fleet.trace().len() == 1 && fleet.refs("/order") >= 2
    });

    first.process.signal("TERM");
    let _second = fleet.worker("second", WRITE);
    wait_until("the other turn has ended", || fleet.trace().len() == 3);
    fleet.release("first");
    first.process.exits(0);
    driver.exits(0);

    let trace = fleet.trace();
    let machines: Vec<_> = trace.iter().filter_map(|line| line.rsplit(' ').next()).collect();
    assert_eq!(machines, ["first", "second", "second", "first"]);
    assert_eq!(first.world.prompts("critic"), [""; 0]);
}

#[test]
fn cancel_stops_a_remote_tree_with_or_without_a_driver() {
    let fleet = Fleet::new();
    fleet.hold("w");
    let worker = fleet.worker("w", "setsid sh -c 'trap \"\" TERM; sleep 600; :' $SHARED &");
    let agents = worker.world.scratch("shared").display().to_string();
    let survives = || {
        let listing =
            worker.world.command("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap();
        String::from_utf8_lossy(&listing.stdout).contains(&agents)
    };

    for (task, has_driver) in [("x", true), ("y", false)] {
        let driver = run(&fleet.driver, task, &[]).spawn();
        fleet.await_trace(&format!("begin {task} on w"));
        wait_until("the agent's child runs", survives);
        let driver = has_driver.then_some(driver);

        let began = Instant::now();
        let cancel = fleet.driver.orch(["cancel"]).spawn();
        wait_until("the tree is gone", || !survives());
        let took = began.elapsed();
        assert!(took < Duration::from_secs(5), "{took:?}");
        cancel.exits(0);
        driver.map(|driver| driver.exits(130));
    }
}

#[test]
fn a_server_that_cannot_be_used_is_named_before_anything_starts() {
    let mut fleet = Fleet::new();
    let error = run(&fleet.driver, "x", &[]).env("TEMPORAL_NAMESPACE", "absent").exits(4).stderr;
    assert!(error.contains("absent"), "{error}");

    fleet.driver.orch(["doctor"]).exits(0);

    fleet.kill_server();
    assert_ne!(fleet.driver.orch(["doctor"]).spawn().wait().code, Some(0));
    for command in [run(&fleet.driver, "x", &[]), fleet.driver.orch(["worker"])] {
        let error = command.exits(4).stderr;
        assert!(error.contains("cannot reach Temporal at http://127.0.0.1"), "{error}");
    }
    assert_eq!(fleet.driver.orch(["list"]).json(0)["items"], serde_json::json!([]));
}
