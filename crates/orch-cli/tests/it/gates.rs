//! `orch gates` and `orch clean`.

use std::fs;

use orch_testkit::cli::{World, wait_until};
use serde_json::Value;

use crate::world;

/// A world whose `orch.toml` and `.gitignore` are committed.
fn project(toml: &str) -> World {
    let world = world();
    world.repo.write("orch.toml", toml).write(".gitignore", ".env\ndeps/\n").commit("Set up");
    world
}

fn outcomes(answer: &Value) -> String {
    let gates = answer["gates"].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let each = gates.map(|gate| format!("{}={}", text(&gate["name"]), text(&gate["outcome"])));
    each.collect::<Vec<_>>().join(" ")
}

#[test]
fn detected_gates_see_uncommitted_files_and_say_what_a_pass_is_worth() {
    let world = world();
    world.repo.write("a.json", "{}");
    assert!(world.orch(["gates"]).exits(0).stdout.contains("compiling is not testing"));

    world.repo.write("a.json", "{").write("b.toml", "");
    assert_eq!(outcomes(&world.orch(["gates"]).json(1)), "json=failed toml=passed");
    assert!(world.orch(["gates", "--fresh"]).exits(1).stdout.contains("a.json: error"));
}

#[test]
fn what_cannot_be_checked_is_never_a_pass() {
    let world = world();
    assert_eq!(world.orch(["gates"]).json(4)["outcome"], "unverified");

    world.repo.write("Cargo.toml", "");
    let gates = |policy, code| {
        outcomes(&world.orch(["gates"]).env("ORCH_INTEGRATION_GATE_POLICY", policy).json(code))
    };
    assert_eq!(gates("strict", 4), "cargo=unverified toml=passed");
    assert_eq!(gates("advisory", 0), "cargo=unverified toml=passed");
    world.repo.write("orch.toml", "gates.integration_gate_policy = 'strict'");
    assert_eq!(gates("advisory", 4), "cargo=unverified toml=passed");
}

#[test]
fn listing_runs_nothing() {
    let world = project("gates.integration_test_command = 'touch ran'");
    assert_eq!(outcomes(&world.orch(["gates", "--list"]).json(0)), "test=-");
    assert!(!world.repo.path().join("ran").exists());

    world.repo.write("orch.toml", "gates.deny = ['toml']").write("api/pom.xml", "");
    let listed = world.orch(["gates", "--list"]).json(0);
    assert_eq!(outcomes(&listed), "maven:api=unverified toml=skipped");
}

#[test]
fn wrong_settings_are_refused() {
    let world = project("gates.deny = ['crago']");
    assert!(world.orch(["gates"]).exits(2).stderr.contains("did you mean `cargo`?"));
    std::os::unix::fs::symlink(world.home(), world.repo.path().join(".env")).unwrap();
    world.repo.write("orch.toml", "workspace.copy = ['.env']");
    assert!(world.orch(["gates", "--fresh"]).exits(2).stderr.contains("outside the repository"));
}

#[test]
fn a_fresh_workspace_has_only_what_the_settings_give_it() {
    let test = "[gates]\nintegration_test_command = 'cat .env deps/url && test -z \"$GH_TOKEN\"'\n";
    let mut world = project(test);
    world.env("GH_TOKEN", "the-host-token");
    world.repo.write(".env", "API_KEY=0123456789\n").write("deps/url", "");
    world.orch(["gates"]).exits(0);
    world.orch(["gates", "--fresh"]).exits(1);

    let workspace = "[workspace]\ncopy = ['.env']\nenv.URL = 'localhost:$ORCH_PORT'\n\
                     setup = 'mkdir deps && echo $URL >deps/url'";
    world.repo.write("orch.toml", format!("{test}{workspace}"));
    let before = world.repo.fingerprint();
    for _ in 0..2 {
        let answer = world.orch(["gates", "--fresh"]).json(0);
        let log = fs::read_to_string(answer["gates"][0]["log"].as_str().unwrap()).unwrap();
        assert!(log.starts_with("API_KEY=[masked]\nlocalhost:2"), "{log}");
    }
    assert_eq!(world.repo.fingerprint(), before);
}

#[test]
fn a_failed_set_up_is_the_result() {
    let world = project("gates.integration_test_command = 'true'\nworkspace.setup = 'false'");
    assert_eq!(outcomes(&world.orch(["gates", "--fresh"]).json(1)), "setup=failed");
}

#[test]
fn a_missing_installer_hides_no_fault_and_can_be_left_out() {
    let world = world();
    world.repo.write("uv.lock", "").write("a.json", "{");
    let fresh = |code| outcomes(&world.orch(["gates", "--fresh"]).json(code));
    assert_eq!(fresh(1), "json=failed");

    world.repo.write("orch.toml", "gates.integration_test_command = 'false'");
    assert_eq!(fresh(4), "setup-uv=unverified");
    world
        .repo
        .write("orch.toml", "gates.integration_test_command = 'true'\ngates.deny = ['setup-uv']");
    assert_eq!(fresh(0), "test=passed");
}

/// A project whose gate waits for ever, and whose teardown adds a line to a file.
fn waiting_project() -> (World, impl Fn() -> bool, impl Fn() -> usize) {
    let mut world = project(
        "gates.integration_test_command = 'touch $SHARED/started; sleep 600'\n\
         workspace.teardown = 'echo $ORCH_WORKSPACE >>$SHARED/down'",
    );
    let shared = world.scratch("shared");
    world.env("SHARED", &shared);
    let (started, down) = (shared.join("started"), shared.join("down"));
    let teardowns = move || fs::read_to_string(&down).unwrap_or_default().lines().count();
    (world, move || started.exists(), teardowns)
}

#[test]
fn an_interrupted_run_tears_down() {
    let (world, started, teardowns) = waiting_project();
    let running = world.orch(["gates", "--fresh"]).spawn();
    wait_until("the gate to start", started);
    running.signal("INT");
    running.exits(130);
    assert_eq!(teardowns(), 1);

    world.orch(["clean"]).exits(0);
    assert_eq!(teardowns(), 1);
}

#[test]
fn cleaning_spares_what_is_in_use_or_is_not_ours_and_tears_down_after_a_kill() {
    let (world, started, teardowns) = waiting_project();
    let theirs = world.scratch("theirs");
    world.repo.git(["worktree", "add", "-b", "orch/mine", theirs.to_str().unwrap()]);
    let others = || (world.repo.git(["worktree", "list"]), world.repo.git(["for-each-ref"]));
    let before = others();

    let running = world.orch(["gates", "--fresh"]).spawn();
    wait_until("the gate to start", started);
    let busy = world.orch(["clean"]).json(0)["busy"][0].clone();
    assert!(fs::exists(busy.as_str().unwrap()).unwrap());
    assert_eq!(teardowns(), 0);

    drop(running);
    assert_eq!(world.orch(["clean"]).json(0)["removed"][0], busy);
    assert!(!fs::exists(busy.as_str().unwrap()).unwrap());
    assert_eq!(teardowns(), 1);
    assert_eq!(others(), before);
}

#[test]
fn cleaning_drops_the_answers_of_reviews_that_were_given_up_long_ago() {
    let world = world();
    let (old, recent) = (world.scratch("state/parts/old"), world.scratch("state/parts/recent"));
    fs::File::open(&old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();

    world.orch(["clean"]).env("ORCH_HOME", world.scratch("state")).exits(0);
    assert_eq!((old.exists(), recent.exists()), (false, true));
}
