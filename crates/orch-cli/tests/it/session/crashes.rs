//! `kill -9` at seeded points of a session. `ORCH_TEST_CRASHES=200` tries more of them.

use std::{thread, time::Duration};

use orch_testkit::cli::wait_until;

use super::*;

/// How many lines a session that is not killed adds to the trace, at least.
const TRACE_LINES: usize = 22;

#[test]
fn a_killed_session_resumes_to_the_same_tree_and_repeats_no_finished_turn() {
    let points = std::env::var("ORCH_TEST_CRASHES").map_or(4, |count| count.parse().unwrap());
    let tree = crash(None);
    for seed in 0..points {
        assert_eq!(crash(Some(seed)), tree, "seed {seed}");
    }
}

#[test]
fn interrupted_files_survive_a_kill_and_a_clean() {
    let world = crew(
        "echo $CALL >>x.txt; [ $CALL = 2 ] || { setsid sh -c 'sleep 600; :' $SHARED & echo >$SHARED/begun; wait; }",
    );
    let orch = run(&world, "x", &[]).spawn();
    wait_until("the turn has begun", || !shared(&world, "begun").is_empty());
    assert_ne!(survivors(&world), "");
    drop(orch);
    wait_until("the agent and its detached child are gone", || survivors(&world).is_empty());
    assert_eq!(column(&world.orch(["list"]).json(0)["items"], "status"), "interrupted");

    world.orch(["clean"]).exits(0);
    let session = world.orch(["resume"]).json(0);

    assert_eq!(file(&world, &session, "x.txt"), "1\n2");
}

/// Runs a session with a dependency, a revision and a clash, kills it at the point that `seed`
/// picks, resumes it, and gives the final tree.
fn crash(seed: Option<u64>) -> String {
    let world = crew(
        r#"turn=${ORCH_TASK:-repair}; grep -q 'It leaks' $PROMPT && turn=revise
           [ -f $turn.half ] && echo "kept $turn" >>$SHARED/trace
           echo half >$turn.half; echo "begin $turn" >>$SHARED/trace; sleep 0.05
           echo $turn >$turn.txt; [ $turn = revise ] && echo fixed >x.txt
           echo "end $turn" >>$SHARED/trace"#,
    );
    let complain = say(&objection("critical", "x.txt", "x"));
    world.rescript(
        "critic",
        &format!(
            "turn=review-${{ORCH_TASK:-repair}}; [ -f revise.txt -a \"$ORCH_TASK\" = x ] && turn=review-revise
             echo \"begin $turn\" >>$SHARED/trace
             if [ $turn = review-x ]; then\n{complain}\nelse {RELENT}; fi
             echo \"end $turn\" >>$SHARED/trace"
        ),
    );
    let gate = format!(
        "{}; test -f repair.txt -o ! -f y.txt -o ! -f z.txt",
        tally(&world, "trace", "gate")
    );
    let orch = run(&world, "x y z:x", &["--test", &gate]).spawn();
    let Some(seed) = seed else {
        orch.exits(0);
        assert!(shared(&world, "trace").lines().count() >= TRACE_LINES);
        return tree(&world);
    };

    let mut random = fastrand::Rng::with_seed(seed);
    let lines = random.usize(1..=TRACE_LINES);
    wait_until("the session gets that far", || shared(&world, "trace").lines().count() >= lines);
    thread::sleep(Duration::from_millis(random.u64(..40)));
    drop(orch);
    wait_until("no process survives", || survivors(&world).is_empty());

    let before = shared(&world, "trace");
    let steps = world.orch(["show"]).json(0)["steps"].clone();
    world.orch(["resume"]).exits(0);
    let after = shared(&world, "trace")[before.len()..].to_owned();

    let again = after.lines().filter_map(|line| line.strip_prefix("begin "));
    for turn in again.filter(|turn| before.lines().any(|line| line == format!("begin {turn}"))) {
        let story = format!("seed {seed}, turn {turn}:\n{before}killed\n{after}");
        let lane = match turn.trim_start_matches("review-") {
            "repair" => json!("integration"),
            "revise" => json!({"task": "x"}),
            task => json!({"task": task}),
        };
        let phase = turn.split('-').next().filter(|it| it.len() > 1).unwrap_or("implement");
        let mut steps = steps.as_array().unwrap().iter();
        let was_cut_short = steps
            .any(|it| it["lane"] == lane && it["phase"] == phase && it["finished_at"].is_null());
        assert!(was_cut_short, "a finished turn ran again, {story}");
        assert!(
            phase == "review" || after.contains(&format!("kept {turn}\n")),
            "files were lost, {story}"
        );
    }
    tree(&world)
}

fn tree(world: &World) -> String {
    let head = world.orch(["show"]).json(0)["head"].clone();
    world.repo.git(["rev-parse", &format!("{}^{{tree}}", text(&head))])
}

/// The processes whose command line names this world.
pub(super) fn survivors(world: &World) -> String {
    let listing = world.command("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap();
    let root = world.home().parent().unwrap().display().to_string();
    let listing = String::from_utf8_lossy(&listing.stdout).into_owned();
    listing.lines().filter(|line| line.contains(&root)).collect::<Vec<_>>().join("\n")
}
