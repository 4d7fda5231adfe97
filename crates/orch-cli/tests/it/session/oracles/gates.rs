//! A gate's result is that of a fresh clone, however the workspaces were used before.

use std::collections::BTreeSet;

use super::{
    agent::*,
    project::{Project, SETUP},
    *,
};

const SESSIONS: usize = 3;

#[test]
fn gates_agree_with_a_fresh_clone_and_stay_warm() {
    check(|case| {
        let mut project = Project::random(&mut case.random);
        project.setup_installs = true;
        let world = project.create(case);
        let keeps_dependencies = case.seed % 2 == 0;
        let mut actions = vec![FILES, BUILDS, BUILDS, IGNORED_FILES, GIT];
        if !keeps_dependencies {
            actions.extend([DEPENDENCIES; 3]);
        }

        let mut base = world.repo.head();
        for _ in 0..SESSIONS {
            // With more steps, a plain failure would usually cover one that stale files can hide.
            let session = case.session(&world, &actions, 2, &["--base", &base]);
            compare(case, &world, &session);
            if case.random.bool() && session["status"] == "done" && case.faults.is_empty() {
                base = text(&session["head"]).to_owned();
            }
        }

        let tested_with = shared(&world, "tested-with");
        let runs = tested_with.lines().count();
        if keeps_dependencies && BTreeSet::from_iter(tested_with.lines()).len() == runs {
            case.faults.push(format!("each of {runs} gate runs installed from nothing"));
        }
    });
}

fn compare(case: &mut Case, world: &World, session: &Value) {
    let gates = session["gates"].as_array().unwrap();
    let tests: Vec<_> = gates.iter().filter(|gate| gate["kind"] == "test").collect();
    if tests.is_empty() {
        case.faults
            .push(format!("the tests have no result, and the session is {}", session["status"]));
    }
    for gate in tests {
        let (outcome, output) = in_fresh_clone(world, text(&gate["tree"]), text(&gate["command"]));
        if gate["outcome"] != outcome {
            let (theirs, excerpt) = (text(&gate["outcome"]), &gate["excerpt"]);
            case.faults
                .push(format!("the gate {theirs} ({excerpt}); a clone {outcome} ({output:?})"));
        }
    }

    // The record has no tree for the run on the base, but each base is known to pass.
    for step in session["steps"].as_array().unwrap().iter().filter(|step| step["lane"] == "base") {
        if step["result"].as_str().is_some_and(|result| result.contains("failed")) {
            case.faults.push(format!("the base, which passes in a clone, had {}", step["result"]));
        }
    }
}

/// The outcome and the output of `command` on `tree`, after `git clone` and set-up.
fn in_fresh_clone(world: &World, tree: &str, command: &str) -> (&'static str, String) {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "git clone -q . \"$TALLY/clone\" && cd \"$TALLY/clone\" && git read-tree -u --reset {tree} && {SETUP}"
    );
    let sh = |script: &str| {
        let mut sh = world.command("sh");
        sh.args(["-c", script]).env("TALLY", folder.path());
        sh
    };
    let prepared = sh(&script).output().unwrap();
    assert!(prepared.status.success(), "{prepared:?}");

    let output = sh(command).current_dir(folder.path().join("clone")).output().unwrap();
    let outcome = if output.status.success() { "passed" } else { "failed" };
    (outcome, String::from_utf8_lossy(&output.stdout).into_owned())
}
