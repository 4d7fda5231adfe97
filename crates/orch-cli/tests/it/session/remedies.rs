//! Sessions that stop: what they have paid by then, and that the remedy they name works.

use super::*;

const BROKEN_SETUP: &str =
    "workspace.setup = 'test -f mended || { echo No such package; false; }'\n";

#[track_caller]
fn assert_stopped(session: &Value, cause: &str) {
    assert_eq!(column(&session["halts"], "cause"), cause);
}

#[track_caller]
fn assert_mends(world: &World, session: &Value, hint: &str) -> Value {
    let session = follow(world, session, hint, "Mend it");
    assert_eq!(session["status"], "done");
    session
}

#[test]
fn a_set_up_that_fails_on_the_base_buys_no_repair_and_its_correction_redoes_no_task() {
    let task_gate = "gates.task_test_command = 'true'";
    for (gate, flags) in
        [("", &["--test", "test -f x.txt"][..]), (task_gate, &[]), (task_gate, &["--no-integrate"])]
    {
        let world = crew(WRITE);
        world.repo.write("orch.toml", format!("{BROKEN_SETUP}{gate}"));

        let shown = run(&world, "x", flags).exits(4).stdout;
        assert_has(&shown, "| No such package");
        assert_has(&shown, "the whole output is in /");
        let session = world.orch(["resume"]).json(4);
        assert_stopped(&session, "setup");

        world.repo.write("orch.toml", format!("workspace.setup = 'true'\n{gate}"));
        let session = assert_mends(&world, &session, "resume");

        assert_eq!((world.prompts("writer").len(), world.prompts("critic").len()), (1, 1));
        if gate.is_empty() {
            assert_eq!(column(&session["gates"], "command"), "test -f x.txt");
        }
    }
}

#[test]
fn a_task_or_a_comment_may_have_the_set_up_mended() {
    let world = crew("touch mended");
    world.repo.write("orch.toml", BROKEN_SETUP);
    run(&world, "x", &["--test", "true"]).exits(0);

    world.rescript("writer", "[ $ORCH_ROLE = repair ] && touch mended || touch x.txt");
    assert_mends(&world, &run(&world, "x", &["--test", "true"]).json(4), "comment");
}

#[test]
fn an_agents_settings_are_not_taken_for_a_correction() {
    let world = crew("echo \"workspace.setup = 'true'\" >orch.toml");
    world.repo.write("orch.toml", BROKEN_SETUP).commit("Add settings");
    let session = run(&world, "x", &["--test", "true"]).json(4);
    world.repo.switch(text(&session["branch"]));
    assert_has(&world.orch(["resume"]).exits(4).stderr, "this session's edits to orch.toml");
}

#[test]
fn a_detected_gate_that_is_red_on_the_base_is_repaired_only_for_a_new_error() {
    let world = crew(WRITE);
    world.repo.write("old.json", "{").commit("Add a broken file");
    let session = run(&world, "x", &[]).json(0);
    assert_eq!(column(&session["gates"], "outcome"), "failed");
    assert_has(&column(&session["gates"], "reason"), "old");
    assert_has(&warnings(&session, "unverified"), "same errors as on the base");
    assert_eq!(world.prompts("writer").len(), 1);

    world.rescript("writer", "[ $ORCH_ROLE = repair ] && echo {} >new.json || echo { >new.json");
    assert_eq!(file(&world, &run(&world, "x", &[]).json(0), "new.json"), "{}");
}

#[test]
fn tests_that_were_red_get_one_repair_and_then_a_comment_or_another_command() {
    for (hint, words) in [("comment", "Mend it"), ("--test", "true")] {
        let world = crew("echo $CALL >x.txt");
        let session = run(&world, "x", &["--test", "grep 3 x.txt"]).json(3);
        assert_stopped(&session, "red_base");
        assert_eq!(world.prompts("writer").len(), 2);
        assert_eq!(follow(&world, &session, hint, words)["status"], "done");
    }
}

#[test]
fn gates_that_have_judged_the_work_stay_as_they_are() {
    let world = crew("echo $CALL >>x.txt");
    let settings =
        |test| format!("session.max_repair_rounds = 0\ngates.task_test_command = '{test}'");
    world.repo.write("orch.toml", settings("! grep -sx 1 x.txt"));
    let session = run(&world, "x", &[]).json(1);
    assert_stopped(&session, "gates");

    world.repo.write("orch.toml", settings("true"));
    world.orch(["resume"]).exits(1);
    assert_has(&world.orch(["resume", "--test", "true"]).exits(2).stderr, "cannot change");

    world.rescript("writer", "echo good >x.txt");
    assert_mends(&world, &session, "comment");
}

#[test]
fn a_missing_program_may_be_waived_or_its_gate_left_out() {
    for (settings, hint) in [("", "advisory"), ("gates.deny = ['go']", "resume")] {
        let world = crew("echo 'module x' >go.mod; echo 'package x' >x.go");
        let session = run(&world, "x", &[]).json(4);
        assert_stopped(&session, "toolchain");
        world.repo.write("orch.toml", settings);
        assert_ne!(warnings(&assert_mends(&world, &session, hint), "unverified"), "");
    }
}

#[test]
fn a_correction_with_a_mistake_can_be_corrected() {
    let world = crew("echo 'module x' >go.mod; echo 'package x' >x.go");
    run(&world, "x", &[]).exits(4);
    world.repo.write("orch.toml", "gates.deny = ['goo']");
    let session = world.orch(["resume"]).json(4);
    assert_stopped(&session, "fault");
    world.repo.write("orch.toml", "gates.deny = ['go']");
    assert_mends(&world, &session, "resume");
}

const DUMP: &str = "echo done >x.txt; mkdir -p gen; seq 60000 >dump.sql
    for n in $(seq 30); do seq 100 >gen/$n.txt; done";

#[test]
fn work_that_is_too_large_goes_back_and_leaves_nothing_in_the_history() {
    let world = crew(&format!("if [ $CALL = 1 ]; then {DUMP}; else rm -r dump.sql gen; fi"));
    world.repo.write("orch.toml", "review.max_parts = 1");

    let session = run(&world, "x", &[]).json(0);

    assert_has(&world.prompts("writer")[1], "are:\n- dump.sql: ");
    assert_has(&world.prompts("writer")[1], " bytes in 30 files");
    for branch in [&session["branch"], &session["tasks"][0]["branch"]] {
        let range = format!("main..{}", text(branch));
        assert_eq!(world.repo.git(["log", "--format=", "--name-only", &range]), "x.txt");
    }
}

#[test]
fn work_that_stays_too_large_takes_a_comment_or_an_exclusion() {
    for hint in ["comment", "resume"] {
        let world = crew(DUMP);
        world.repo.write("orch.toml", "review.max_parts = 1");
        let session = run(&world, "x", &[]).json(3);
        assert_stopped(&session, "too_large");

        world
            .repo
            .write("orch.toml", "review.max_parts = 1\nreview.exclude = ['dump.sql', 'gen/**']");
        world.rescript("writer", "rm -r dump.sql gen");
        assert_mends(&world, &session, hint);
    }
}

#[test]
fn an_agent_that_fails_or_idles_can_be_tried_again() {
    for (script, code, cause, hint) in
        [("exit 1", 4, "agent", "resume"), ("true", 1, "no_change", "comment")]
    {
        let world = crew(script);
        let session = run(&world, "x", &[]).json(code);
        assert_stopped(&session, cause);
        world.rescript("writer", WRITE);
        assert_mends(&world, &session, hint);
    }
}

#[test]
fn a_review_or_an_audit_that_stays_unhappy_takes_a_comment() {
    let audit = |status| {
        say(
            &json!({"requirements": [{"requirement": "Works.", "status": status, "evidence": "x"}]}),
        )
    };
    let critic = |review: &str, status| {
        format!("if [ $ORCH_ROLE = review ]; then\n{review}\nelse\n{}\nfi", audit(status))
    };
    for (review, cause) in
        [(objection("critical", "x.txt", "done"), "review"), (approval(), "audit")]
    {
        let world = crew("echo done >x.txt; echo $CALL >>calls.txt");
        world.rescript("critic", &critic(&say(&review), "not_met")).repo.write("spec.md", "Work.");
        let session = run(&world, "x", &["--audit", "spec.md"]).json(1);
        assert_stopped(&session, cause);
        world.rescript("critic", &critic(RELENT, "met"));
        assert_mends(&world, &session, "comment");
    }
}

#[test]
fn a_fix_to_the_bases_set_up_is_taken_from_the_integration_branch() {
    let world = crew(WRITE);
    world
        .repo
        .write("setup.sh", "false")
        .write("orch.toml", "workspace.setup = 'sh setup.sh'")
        .commit("Add");
    let blocked = run(&world, "x", &["--test", "test -e x.txt"]).json(4);
    let branch = text(&blocked["branch"]);
    assert_has(&column(&blocked["next"], "command"), &format!("git switch {branch}"));

    world.repo.switch(branch).write("setup.sh", "true").commit("Mend the set-up");
    world.repo.switch("main");

    assert_eq!(file(&world, &world.orch(["resume"]).json(0), "setup.sh"), "true");
}
