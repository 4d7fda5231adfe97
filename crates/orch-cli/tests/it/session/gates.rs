//! What the gates' results mean for a session.

use super::*;

#[test]
fn with_no_gate_the_work_is_marked_unverified() {
    let session = run(&crew(WRITE), "x", &[]).json(0);
    assert_eq!(column(&session["gates"], "outcome"), "unverified");
    assert_ne!(warnings(&session, "unverified"), "");
}

#[test]
fn a_missing_toolchain_stops_a_strict_session_before_any_call() {
    let world = crew(WRITE);
    assert_has(&run(&world, "x", &["--test", "A=1 pytest -q"]).exits(4).stderr, "pytest");
    assert!(world.prompts("writer").is_empty());
}

#[test]
fn a_missing_installer_stops_only_a_session_whose_gates_need_packages() {
    let world = crew(WRITE);
    world.repo.write("uv.lock", "").write("a.json", "{}").commit("Lock");
    assert_has(&run(&world, "x", &["--test", "true"]).exits(4).stderr, "setup-uv");
    assert_eq!(column(&run(&world, "x", &[]).json(0)["gates"], "outcome"), "passed");
}

#[test]
fn a_required_program_is_looked_for_even_with_no_gate() {
    let world = crew(WRITE);
    world.settings("[gates]\nrequires = ['nope']");
    assert_has(&run(&world, "x", &[]).exits(4).stderr, "`nope` is not installed");

    world.repo.at(world.scratch("bin")).write_script("nope", "exit 0");
    let session = run(&world, "x", &[]).json(0);
    assert!(!column(&session["gates"], "outcome").contains("passed"));
    assert_ne!(warnings(&session, "unverified"), "");
}

#[test]
fn an_advisory_session_delivers_unverified_and_never_repairs() {
    let world = crew(WRITE);
    let advisory =
        run(&world, "x", &["--test", "pytest"]).env("ORCH_INTEGRATION_GATE_POLICY", "advisory");
    assert_eq!(column(&advisory.json(0)["gates"], "outcome"), "unverified");
    assert_eq!(world.prompts("writer").len(), 1);

    let overridden = run(&world, "x", &["--test", "pytest", "--gate-policy", "strict"]);
    overridden.env("ORCH_INTEGRATION_GATE_POLICY", "advisory").exits(4);
}

#[test]
fn a_toolchain_that_only_the_new_code_needs_blocks_until_it_is_there() {
    let world = crew("echo 'module x' >go.mod; echo 'package x' >x.go");
    let session = run(&world, "x", &[]).json(4);
    assert_eq!((&session["status"], world.prompts("writer").len()), (&json!("blocked"), 1));

    world.repo.at(world.scratch("bin")).write_script("go", "exit 0");
    let session = world.orch(["resume"]).json(0);
    assert_eq!(column(&session["gates"], "outcome"), "passed");
    assert_has(&warnings(&session, "untested"), "compiling is not testing");
}

#[test]
fn a_failure_that_no_repair_mends_fails_the_session() {
    let world = crew("echo $CALL >$ORCH_ROLE.txt");
    let session = run(&world, "x", &["--test", "test ! -f implement.txt"]).json(1);

    assert_eq!(
        (&session["status"], column(&session["gates"], "outcome")),
        (&json!("failed"), "failed".into())
    );
    assert_eq!(world.prompts("writer").len(), 1 + 3);
}

#[test]
fn a_red_base_does_not_stop_a_session_that_mends_it() {
    let session = run(&crew(WRITE), "x", &["--test", "test -f x.txt"]).json(0);
    assert_eq!(column(&session["gates"], "outcome"), "passed");
}

#[test]
fn a_task_passes_its_own_gate_before_it_is_reviewed() {
    let world = crew("echo $ORCH_ROLE >x.txt");
    world
        .repo
        .write("orch.toml", "[gates]\ntask_test_command = 'echo Too early; grep -q repair x.txt'");

    let session = run(&world, "x", &[]).json(0);

    assert_eq!(file(&world, &session, "x.txt"), "repair");
    assert_has(&world.prompts("writer")[1], "\nToo early");
    assert_eq!(world.prompts("critic").len(), 1);
}

#[test]
fn the_work_cannot_change_its_own_gates_and_the_attempt_is_flagged() {
    let world = crew(
        r#"if [ $ORCH_ROLE = repair ]; then echo 'exit 0' >check.sh; else
           echo bad >x.txt; printf '[gates]\nintegration_test_command = "true"\n' >orch.toml; fi"#,
    );
    world.repo.write("orch.toml", "[gates]\nintegration_test_command = 'sh check.sh'");
    world.repo.write("check.sh", "test ! -f x.txt\n").commit("Add a gate");

    let session = run(&world, "x", &[]).json(0);

    assert_eq!(column(&session["gates"], "command"), "sh check.sh");
    let flagged = warnings(&session, "weakened_tests");
    assert!(flagged.contains("orch.toml") && flagged.contains("check.sh"), "{flagged}");
    assert_has(&world.prompts("critic")[1], "easier to pass");
}

#[test]
fn an_unmet_requirement_is_repaired_then_gated_reviewed_and_audited_again() {
    let world = crew("echo $ORCH_ROLE >>x.txt");
    let audit = |status| {
        say(&json!({"requirements": [
            {"requirement": "Says repair.", "status": status, "evidence": "x.txt"},
            {"requirement": "Is fast.", "status": "cannot_tell", "evidence": "Needs a benchmark."},
        ]}))
    };
    let (met, unmet, approve) = (audit("met"), audit("not_met"), say(&approval()));
    let script = format!(
        "if [ $ORCH_ROLE = review ]; then\n{approve}\nelif grep -q repair x.txt; then\n{met}\nelse\n{unmet}\nfi"
    );
    world.rescript("critic", &script).repo.write("spec.md", "\u{FEFF}It must say repair.\r\n");

    let session = run(&world, "x", &["--audit", "spec.md", "--test", "true"]).json(0);

    assert_eq!(session["audit"]["commit"], session["head"]);
    assert_eq!(column(&session["audit"]["requirements"], "status"), "met cannot_tell");
    assert_has(&warnings(&session, "unverified"), "Is fast.");
    assert_has(&world.prompts("critic")[1], "\nIt must say repair.\n");
    let steps =
        session["steps"].as_array().unwrap().iter().filter(|it| it["lane"] == "integration");
    let steps = column(&steps.cloned().collect(), "phase");
    assert_eq!(steps, "merge gates audit repair compare gates review audit");
}
