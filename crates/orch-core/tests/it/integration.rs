//! Conflicts, gates, the search for guilty tasks, and the audit.

use orch_core::{
    gate::GateOutcome,
    policy::Strictness,
    session::{Brief, Cause, Fulfilment, Resumption, Status, Turn, WarningKind, Work},
};

use crate::sim::{Setup, Sim, Twist, task};

const EIGHT: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
const UNMET: Twist = Twist::Answers(Fulfilment::NotMet);

/// The tasks that each repair of the gates was shown, as one line for each.
fn blamed(sim: &Sim) -> Vec<String> {
    let lines = sim.jobs().filter_map(|job| match &job.work {
        Work::Write(Turn { brief: Brief::Gates { culprits, .. }, .. }) => {
            Some(culprits.iter().map(|it| it.task.as_str()).collect::<Vec<_>>().join(" "))
        }
        _ => None,
    });
    lines.collect()
}

#[test]
fn any_two_of_eight_that_clash_are_named_within_ten_gate_runs_and_no_task_runs_again() {
    for (number, first) in EIGHT.iter().enumerate() {
        for second in &EIGHT[number + 1..] {
            let mut sim = Sim::new(Setup::new(EIGHT));
            sim.repo.plant_defect("test", vec![task(first), task(second)]);
            assert_eq!(sim.run(), Status::Done);
            assert_eq!(blamed(&sim), [format!("{first} {second}")]);
            assert_eq!(sim.record().culprits, [[first, second].map(|id| id.parse().unwrap())]);
            let runs = sim.jobs().filter(|job| matches!(job.work, Work::Gates { .. })).count();
            assert!(runs <= 10, "{first} and {second} took {runs} runs");
            assert!(EIGHT.iter().all(|id| sim.phases(id) == "implement review"));
        }
    }
}

#[test]
fn a_guilty_task_is_named_without_those_that_depend_on_it() {
    let mut sim = Sim::new(Setup::new(["c: b", "b: a", "a", "d"]));
    sim.repo.plant_defect("build", vec![task("b")]);
    assert_eq!((sim.run(), blamed(&sim)), (Status::Done, vec!["b".to_owned()]));
}

#[test]
fn a_repair_that_does_not_help_earns_another_search() {
    let mut sim = Sim::new(Setup::new(EIGHT));
    sim.repo.plant_defect("test", vec![task("b")]);
    sim.repo.plant_defect("test", vec![task("g")]);
    sim.twist("integration repair", [Twist::Futile; 3]);
    assert_eq!((sim.run(), sim.causes()), (Status::Failed, vec![Cause::Gates]));
    assert_eq!(blamed(&sim), ["b", "b g", "b g"]);
}

#[test]
fn no_task_is_blamed_for_what_a_later_edit_broke() {
    let mut sim = Sim::new(Setup::new(EIGHT));
    sim.comment("Rename it too.").unwrap();
    sim.twist("integration repair", [Twist::Breaks("test")]);
    assert_eq!((sim.run(), blamed(&sim)), (Status::Done, vec![String::new()]));
    assert_eq!(
        sim.phases("integration"),
        "merge repair compare gates bisect repair compare gates review"
    );
}

#[test]
fn a_red_base_is_repaired_and_blamed_on_no_task() {
    let mut sim = Sim::new(Setup::new(["a", "b"]));
    sim.repo.plant_defect("test", Vec::new());
    assert_eq!(sim.run(), Status::Done);
    assert_eq!(sim.phases("integration"), "merge gates repair compare gates review");
    assert!(sim.warns(WarningKind::RedBase));
}

#[test]
fn a_clean_merge_needs_gates_and_a_resolution_needs_a_review_too() {
    let mut sim = Sim::new(Setup::new(["a", "b"]));
    assert_eq!((sim.run(), &*sim.phases("integration")), (Status::Done, "merge gates"));

    let mut sim = Sim::new(Setup::new(["a", "b"]));
    sim.repo.plant_conflict([task("a"), task("b")]);
    sim.twist("integration resolve", [Twist::Markers]);
    assert_eq!(sim.run(), Status::Done);
    assert_eq!(sim.phases("integration"), "merge resolve resolve compare gates review");
}

#[test]
fn one_command_runs_once_on_one_tree() {
    let mut sim = Sim::new(Setup::new(["a"]).with(|it| {
        it.gates.task_test_command = Some("make test".to_owned());
        it.gates.integration_test_command = Some("make test".to_owned());
    }));
    assert_eq!(sim.run(), Status::Done);
    assert_eq!([sim.phases("a"), sim.phases("integration")], ["implement gates review", "merge"]);
}

#[test]
fn under_strict_a_missing_toolchain_stops_the_session_until_it_is_installed() {
    let mut sim = Sim::new(Setup::new(["a", "b"]));
    sim.missing_toolchain = Some("test");
    sim.repo.plant_defect("test", vec![task("b")]);
    assert_eq!((sim.run(), sim.causes()), (Status::Blocked, vec![Cause::Toolchain]));
    assert_eq!(sim.phases("integration"), "merge gates");

    sim.missing_toolchain = None;
    sim.resume(Resumption::default()).unwrap();
    assert_eq!((sim.run(), blamed(&sim)), (Status::Done, vec!["b".to_owned()]));
    assert!(!sim.warns(WarningKind::Unverified));
}

#[test]
fn a_task_gate_that_ran_in_the_end_is_not_called_unverified() {
    let setup = Setup::new(["a"]).with(|it| it.gates.task_test_command = Some("make".to_owned()));
    let mut sim = Sim::new(setup);
    sim.missing_toolchain = Some("test");
    assert_eq!(sim.run(), Status::Blocked);
    sim.missing_toolchain = None;
    sim.resume(Resumption::default()).unwrap();
    assert_eq!((sim.run(), sim.warns(WarningKind::Unverified)), (Status::Done, false));
}

#[test]
fn under_advisory_or_with_no_gate_the_work_is_delivered_unverified() {
    let setup =
        Setup::new(["a"]).with(|it| it.gates.integration_gate_policy = Strictness::Advisory);
    let (mut advisory, mut ungated) = (Sim::new(setup), Sim::new(Setup::new(["a"])));
    advisory.missing_toolchain = Some("test");
    ungated.gates.clear();
    for mut sim in [advisory, ungated] {
        assert_eq!((sim.run(), &*sim.phases("integration")), (Status::Done, "merge gates"));
        assert_eq!(GateOutcome::of(&sim.record().gates), GateOutcome::Unverified);
        assert!(sim.warns(WarningKind::Unverified));
    }
}

#[test]
fn a_gate_that_passes_only_after_a_resume_is_flaky() {
    let mut sim = Sim::new(Setup::new(["a"]).with(|it| it.session.max_repair_rounds = 0));
    sim.twist("integration gates", [Twist::Flake]);
    assert_eq!(sim.run(), Status::Failed);
    sim.resume(Resumption::default()).unwrap();
    assert_eq!((sim.run(), sim.warns(WarningKind::Flaky)), (Status::Done, true));
}

#[test]
fn with_repairs_turned_off_a_comment_still_asks_for_one() {
    let mut sim = Sim::new(Setup::new(["a"]).with(|it| it.session.max_repair_rounds = 0));
    sim.repo.plant_defect("test", vec![task("a")]);
    assert_eq!(sim.run(), Status::Failed);
    sim.comment("Update the snapshot.").unwrap();
    assert_eq!(sim.run(), Status::Done);
}

#[test]
fn what_the_audit_finds_unmet_is_repaired_gated_reviewed_and_audited_again() {
    let audited = |twists: &[Twist]| {
        let mut sim = Sim::new(Setup::new(["a"]).with(|it| it.session.audit = true));
        sim.twist("integration audit", twists.iter().copied());
        (sim.run(), sim)
    };
    let (status, sim) = audited(&[UNMET, Twist::Answers(Fulfilment::CannotTell)]);
    assert_eq!(sim.phases("integration"), "merge gates audit repair compare gates review audit");
    assert_eq!((status, sim.warns(WarningKind::Unverified)), (Status::Done, true));

    let (status, sim) = audited(&[UNMET; 4]);
    assert_eq!((status, sim.causes()), (Status::Failed, vec![Cause::Audit]));

    for twist in [Twist::Unread, Twist::Impostor, Twist::Astray] {
        assert_eq!(audited(&[twist]).1.causes(), [Cause::Agent], "{twist:?}");
    }
}
