//! Failures that the base has too, and gates that test nothing.

use orch_core::{
    gate::GateOutcome,
    policy::Strictness,
    session::{Cause, Event, RULES, Resumption, Status, WarningKind},
};

use crate::sim::{Setup, Sim, Twist, defect, task};

/// A session of one task for each place where gates run: the integration, the task, and the task alone.
fn everywhere() -> [Sim; 3] {
    [(false, true), (true, true), (true, false)].map(|(has_task_gate, integrate)| {
        Sim::new(Setup::new(["a"]).with(|it| {
            it.gates.task_test_command = has_task_gate.then(|| "make test".to_owned());
            it.session.integrate = integrate;
        }))
    })
}

fn count(sim: &Sim, phase: &str) -> usize {
    sim.jobs().filter(|job| job.work.phase() == phase).count()
}

/// Each way in which the base can keep the work from being tested, in each place, once it has stopped.
fn stopped() -> impl Iterator<Item = (&'static str, Sim)> {
    let ways = [
        (defect::SETUP, Cause::Setup),
        (defect::NO_START, Cause::Setup),
        (defect::NO_TESTS, Cause::NoTests),
    ];
    ways.into_iter().flat_map(|(defect, cause)| {
        everywhere().map(|mut sim| {
            sim.repo.plant_defect(defect, Vec::new());
            assert_eq!((sim.run(), sim.causes()), (Status::Blocked, vec![cause]), "{defect}");
            assert_eq!(count(&sim, "repair"), 0, "{defect}");
            assert_ne!(GateOutcome::of(&sim.record().deciding_gates()), GateOutcome::Passed);
            (defect, sim)
        })
    })
}

#[test]
fn a_comment_buys_the_repair_that_orch_would_not() {
    for (_, mut sim) in stopped() {
        sim.comment("Mend it.").unwrap();
        assert_eq!((sim.run(), count(&sim, "repair")), (Status::Done, 1));
    }
}

#[test]
fn a_mended_machine_or_a_corrected_setting_needs_no_further_turn() {
    for is_corrected in [false, true] {
        for (defect, mut sim) in stopped() {
            sim.repo.lift(defect);
            match is_corrected {
                true => sim.correct(|it| it.workspace.setup = Some("make deps".to_owned())),
                false => sim.resume(Resumption::default()),
            }
            .unwrap();
            assert_eq!(sim.run(), Status::Done);
            assert_eq!((count(&sim, "implement"), count(&sim, "repair")), (1, 0));
        }
    }
}

#[test]
fn what_only_the_work_breaks_is_repaired() {
    for defect in [defect::SETUP, defect::NO_START] {
        for mut sim in everywhere() {
            sim.repo.plant_defect(defect, vec![task("a")]);
            assert_eq!((sim.run(), count(&sim, "repair")), (Status::Done, 1));
        }
    }
}

#[test]
fn tests_that_stay_red_get_one_repair_and_then_a_question() {
    for mut sim in everywhere() {
        sim.repo.plant_defect("test", Vec::new());
        let gated = if sim.session.charter().policy.gates.task_test_command.is_some() {
            "a"
        } else {
            "integration"
        };
        sim.twist(&format!("{gated} repair"), [Twist::Futile; 2]);
        assert_eq!((sim.run(), sim.causes()), (Status::Blocked, vec![Cause::RedBase]));
        sim.resume(Resumption::default()).unwrap();
        assert_eq!((sim.run(), count(&sim, "repair")), (Status::Blocked, 1));
        sim.comment("Mend them too.").unwrap();
        assert_eq!((sim.run(), count(&sim, "repair")), (Status::Done, 3));
    }
}

#[test]
fn a_detected_gate_is_repaired_only_for_errors_that_the_base_lacks() {
    for (marks, repairs) in [(Vec::new(), 0), (vec![task("a")], 1)] {
        let mut sim = Sim::new(Setup::new(["a"]));
        sim.repo.plant_defect("build", Vec::new());
        sim.repo.plant_defect("build", marks);
        assert_eq!((sim.run(), count(&sim, "repair")), (Status::Done, repairs));
        assert_eq!(sim.warns(WarningKind::Unverified), repairs == 0);
    }
}

#[test]
fn gates_that_have_judged_the_work_cannot_be_corrected() {
    let mut sim = Sim::new(Setup::new(["a"]).with(|it| it.session.max_repair_rounds = 0));
    sim.repo.plant_defect("test", vec![task("a")]);
    assert_eq!(sim.run(), Status::Failed);
    sim.correct(|it| it.gates.integration_gate_policy = Strictness::Advisory).unwrap_err();
}

#[test]
fn an_old_journal_keeps_its_meaning_until_it_is_upgraded() {
    let mut sim = Sim::new(Setup { rules: 0, ..Setup::new(["a"]) });
    sim.repo.plant_defect("build", Vec::new());
    sim.twist("integration repair", [Twist::Futile; 3]);
    assert_eq!((sim.run(), count(&sim, "repair")), (Status::Failed, 3));
    sim.crash();

    sim.ask(Event::Upgraded { rules: RULES }).unwrap();
    assert_eq!((sim.run(), count(&sim, "repair")), (Status::Done, 3));
    assert!(sim.phases("integration").ends_with("gates compare gates review"));
}
