//! Plans, the order of tasks, rounds of review, and agents that fail or cost too much.

use std::num::NonZero;

use orch_core::{
    agent::{FailureKind, Identity, Member},
    review::Severity,
    session::{Cause, Event, Refusal, Resumption, Status, TaskStatus, WarningKind, Work},
};

use crate::sim::{Origin, Setup, Sim, Twist, agent};

const BLOCKS: Twist = Twist::Finds(Severity::Critical);
const WARNS: Twist = Twist::Finds(Severity::Warning);
const CRASHES: Twist = Twist::Fails(FailureKind::Crashed);

fn statuses(sim: &Sim) -> Vec<TaskStatus> {
    sim.record().tasks.iter().map(|task| task.status).collect()
}

#[test]
fn a_proposed_plan_waits_for_approval_and_goes_back_with_a_comment() {
    let mut sim = Sim::new(Setup { origin: Origin::Goal, ..Setup::new(["a"]) });
    assert_eq!(sim.run(), Status::AwaitingApproval);

    sim.comment("Split it.").unwrap();
    assert!(matches!(sim.ask(Event::PlanApproved { plan: None }), Err(Refusal::NotNow { .. })));
    assert_eq!(sim.run(), Status::AwaitingApproval);
    assert_eq!(sim.phases("(plan)"), "plan plan");

    sim.ask(Event::PlanApproved { plan: Some(Setup::new(["x", "y"]).plan) }).unwrap();
    assert_eq!(sim.run(), Status::Done);
    assert_eq!([sim.phases("a"), sim.phases("y")], ["", "implement review"]);
}

#[test]
fn the_longest_chain_starts_first_and_ties_go_in_plan_order() {
    let setup = Setup::new(["lone", "other", "c: b", "b: a", "a"]);
    let mut sim = Sim::new(setup.with(|it| it.session.max_parallel = NonZero::<u32>::MIN));
    assert_eq!(sim.run(), Status::Done);
    let starts = sim.jobs().filter(|job| job.work.phase() == "implement");
    let order: Vec<_> = starts.map(|job| job.lane.to_string()).collect();
    assert_eq!(order, ["a", "b", "lone", "other", "c"]);
}

#[test]
fn a_task_waits_for_its_own_dependencies_only() {
    let mut sim = Sim::new(Setup::new(["slow", "a", "b: a"]));
    sim.pace = Box::new(|job| if job.lane.to_string() == "slow" { 100 } else { 1 });
    sim.run_past("b review");
    assert_eq!(sim.clock, 4);
}

#[test]
fn another_vendor_reviews_before_another_model() {
    let model = |name: &str| Member {
        identity: Identity::new(name, "acme").with_model(name),
        ..agent(name)
    };
    let reviewed = |agents| {
        let mut sim = Sim::open(Setup { agents, ..Setup::new(["a"]) })?;
        sim.run();
        Ok(sim.agents("a"))
    };
    assert_eq!(reviewed(vec![model("large"), model("small"), agent("ash")]).unwrap(), "large ash");
    assert_eq!(reviewed(vec![model("large"), model("small")]).unwrap(), "large small");
    let unknown = reviewed(vec![model("large"), agent("acme")]);
    assert!(matches!(unknown, Err(Refusal::NotIndependent { .. })));
}

#[test]
fn warnings_go_back_once() {
    let mut sim = Sim::new(Setup::new(["a"]));
    sim.twist("a review", [WARNS, WARNS]);
    assert_eq!(sim.run(), Status::Done);
    assert_eq!(sim.phases("a"), "implement review revise review");
    assert!(sim.warns(WarningKind::OpenFindings));
}

#[test]
fn an_approval_stands_if_the_author_changes_nothing_or_no_round_is_left() {
    let mut sim = Sim::new(Setup::new(["idle", "late"]));
    sim.twist("idle review", [WARNS]);
    sim.twist("idle revise", [Twist::Idle]);
    sim.twist("late review", [BLOCKS, BLOCKS, WARNS]);
    assert_eq!(sim.run(), Status::Done);
    assert_eq!(sim.phases("idle"), "implement review revise");
    assert_eq!(sim.phases("late"), "implement review revise review revise review");
}

#[test]
fn the_reviewer_decides_a_dispute() {
    let mut sim = Sim::new(Setup::new(["a"]));
    sim.twist("a review", [BLOCKS]);
    sim.twist("a revise", [Twist::Idle]);
    assert_eq!(sim.run(), Status::Done);
    let replies = sim.jobs().filter_map(|job| match &job.work {
        Work::Review(reading) => Some(reading.reply.as_deref()),
        _ => None,
    });
    assert_eq!(replies.collect::<Vec<_>>(), [None, Some("Done.")]);
}

#[test]
fn a_failed_task_blocks_its_dependents_and_the_rest_needs_a_skip() {
    use TaskStatus::*;
    let mut sim = Sim::new(Setup::new(["a", "b: a", "c"]));
    sim.twist("a review", [BLOCKS; 3]);
    assert_eq!(sim.run(), Status::Failed);
    assert_eq!(statuses(&sim), [Failed, Blocked, Approved]);

    sim.resume(Resumption::default()).unwrap();
    assert_eq!((sim.run(), &*sim.phases("integration")), (Status::Failed, ""));

    let skip = |id: &str| Resumption { skip: vec![id.parse().unwrap()], ..Resumption::default() };
    assert!(matches!(sim.resume(skip("c")), Err(Refusal::Approved(_))));
    sim.resume(skip("a")).unwrap();
    assert_eq!(sim.run(), Status::Done);
    assert_eq!(statuses(&sim), [Skipped, Skipped, Approved]);
}

#[test]
fn an_author_that_never_changes_anything_is_stopped() {
    let mut sim = Sim::new(Setup::new(["a"]));
    sim.twist("a implement", [Twist::Idle; 3]);
    assert_eq!((sim.run(), sim.causes()), (Status::Failed, vec![Cause::NoChange]));
    sim.comment("It is in src/main.rs.").unwrap();
    assert_eq!(sim.run(), Status::Done);
}

#[test]
fn a_task_whose_edits_cancel_out_is_not_approved() {
    let mut sim = Sim::new(Setup::new(["a"]));
    sim.twist("a review", [WARNS, Twist::Undone, Twist::Undone]);
    assert_eq!((sim.run(), sim.causes()), (Status::Failed, vec![Cause::Review]));
}

#[test]
fn a_review_that_is_partial_or_not_independent_or_of_another_commit_does_not_count() {
    for twist in [Twist::Unread, Twist::Impostor, Twist::Astray] {
        let mut sim = Sim::new(Setup::new(["a"]));
        sim.twist("a review", [twist]);
        assert_eq!((sim.run(), sim.causes()), (Status::Blocked, vec![Cause::Agent]), "{twist:?}");
    }
}

#[test]
fn a_quota_or_a_second_failure_moves_the_turn() {
    let mut sim = Sim::new(Setup::new(["a"]).staffed(&["ash", "birch", "cedar"]));
    sim.twist("a implement", [CRASHES, CRASHES]);
    assert_eq!((sim.run(), &*sim.agents("a")), (Status::Done, "ash ash birch ash"));
    assert!(sim.warns(WarningKind::AgentFailed));

    let mut sim = Sim::new(Setup::new(["a", "b: a"]).staffed(&["ash", "birch", "cedar"]));
    sim.twist("a implement", [Twist::Quota(3600)]);
    assert_eq!(sim.run(), Status::Done);
    assert_eq!([sim.agents("a"), sim.agents("b")], ["ash birch cedar", "birch cedar"]);
}

#[test]
fn with_no_stand_in_the_session_waits_for_a_known_reset_or_asks() {
    let mut sim = Sim::new(Setup::new(["a"]));
    sim.twist("a implement", [Twist::Quota(3600)]);
    sim.run_past("a review");
    assert_eq!((sim.clock, &*sim.agents("a")), (3603, "ash ash birch"));

    let mut sim = Sim::new(Setup::new(["a"]));
    sim.twist("a implement", [Twist::Fails(FailureKind::Quota { resets_at: None })]);
    assert_eq!((sim.run(), sim.causes()), (Status::Blocked, vec![Cause::Quota]));
}

#[test]
fn writers_that_start_together_still_leave_an_auditor() {
    // An automatic approval takes the planner's choice of agents unchecked.
    let mut setup = Setup::new(["a", "b"]).with(|it| {
        (it.session.audit, it.session.auto_approve_plan) = (true, true);
    });
    setup.plan.tasks[1].agent = Some("birch".to_owned());
    let mut sim = Sim::new(Setup { origin: Origin::Goal, ..setup });
    assert_eq!((sim.run(), &*sim.agents("b")), (Status::Done, "ash birch"));
}

#[test]
fn no_turn_starts_past_a_budget_until_it_is_raised() {
    for (dollars, tokens) in [(Some(0.75), None), (None, Some(3000))] {
        let mut sim = Sim::new(Setup::new(["a", "b: a"]).with(|it| {
            (it.session.max_cost_usd, it.session.max_tokens) = (dollars, tokens);
        }));
        assert_eq!((sim.run(), sim.causes()), (Status::Blocked, vec![Cause::Budget]));
        assert_eq!(sim.phases("b"), "implement");

        let (max_cost_usd, max_tokens) = (Some(1.0), Some(4000));
        sim.resume(Resumption { max_cost_usd, max_tokens, ..Resumption::default() }).unwrap();
        assert_eq!(sim.run(), Status::Done);
        assert_eq!(sim.record().spending.by_task["b"].cost_usd, Some(0.5));
    }
}

#[test]
fn a_crash_after_any_event_changes_no_job() {
    let start = || {
        let mut sim = Sim::new(Setup::new(["a", "b: a"]).with(|it| it.session.push = true));
        sim.twist("a review", [BLOCKS]);
        sim
    };
    let (mut steady, mut shaky) = (start(), start());
    steady.run();
    while shaky.step().is_none() {
        shaky.crash();
        shaky.resume(Resumption::default()).unwrap();
    }
    assert_eq!(shaky.jobs().collect::<Vec<_>>(), steady.jobs().collect::<Vec<_>>());
}

#[test]
fn without_integration_the_task_branches_are_all_there_is() {
    let mut sim = Sim::new(Setup::new(["a", "b"]).with(|it| {
        (it.session.integrate, it.session.push) = (false, true);
    }));
    assert_eq!(sim.run(), Status::Done);
    assert_eq!([sim.phases("(base)"), sim.phases("integration")], ["", "push"]);
    assert!(matches!(sim.comment("One more thing."), Err(Refusal::NotNow { .. })));
}
