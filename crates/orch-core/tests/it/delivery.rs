//! The push, the pull request, its checks, and what people do to it.

use orch_core::{
    agent::FailureKind,
    forge::PullState,
    policy::CiPolicy,
    review::Severity,
    session::{Cause, Event, Resumption, Status, WarningKind},
};

use crate::sim::{Ci, Origin, Setup, Sim, Twist, task};

const HOUR: i64 = 3600;

fn pull_request(change: impl FnOnce(&mut CiPolicy)) -> Sim {
    Sim::new(Setup::new(["a"]).with(|policy| {
        policy.session.pull_request = true;
        change(&mut policy.ci);
    }))
}

fn failing(change: impl FnOnce(&mut CiPolicy)) -> Sim {
    let mut sim = pull_request(change);
    sim.repo.plant_defect("ci", vec![task("a")]);
    sim
}

fn in_review(change: impl FnOnce(&mut CiPolicy)) -> Sim {
    let mut sim = pull_request(change);
    assert_eq!(sim.run(), Status::InReview);
    sim
}

/// The phases that follow the opening of the pull request, without its updates.
fn afterwards(sim: &Sim) -> String {
    let phases = sim.phases("integration");
    phases.strip_prefix("merge gates push").unwrap().replace(" publish", "").trim().to_owned()
}

#[track_caller]
fn blocks(sim: &mut Sim, cause: Cause) {
    assert_eq!((sim.watch(), sim.causes()), (Status::Blocked, vec![cause]));
}

#[test]
fn a_rejected_push_is_not_done() {
    let mut sim = Sim::new(Setup::new(["a"]).with(|it| it.session.push = true));
    sim.twist("integration push", [Twist::Fault]);
    blocks(&mut sim, Cause::Fault);
    sim.resume(Resumption::default()).unwrap();
    assert_eq!((sim.run(), &*afterwards(&sim)), (Status::Done, "push"));
}

#[test]
fn a_flake_runs_again_but_only_so_often() {
    for (flakes, phases) in
        [(1, "logs triage rerun"), (2, "logs triage rerun logs repair compare gates push review")]
    {
        let mut sim = pull_request(|_| {});
        sim.host.flakes = flakes;
        sim.twist("integration triage", [Twist::Flake; 2]);
        assert_eq!((sim.run(), &*afterwards(&sim)), (Status::InReview, phases));
        assert!(sim.warns(WarningKind::Flaky));
    }
}

#[test]
fn a_judgement_that_fails_counts_as_a_fault() {
    let mut sim = failing(|_| {});
    sim.twist("integration triage", [Twist::Fails(FailureKind::Unusable)]);
    assert_eq!(sim.run(), Status::InReview);
    assert_eq!(afterwards(&sim), "logs triage repair compare gates push review");
    assert_eq!(sim.agents("integration"), "ash ash birch", "it does not cost the writer its turn");
}

#[test]
fn a_repair_is_reviewed_once_its_checks_pass_and_so_is_each_fix() {
    let mut sim = failing(|ci| ci.reruns = 0);
    sim.twist("integration review", [Twist::Finds(Severity::Critical)]);
    assert_eq!(sim.run(), Status::InReview);
    assert_eq!(
        afterwards(&sim),
        "logs repair compare gates push review revise compare gates push review"
    );
}

#[test]
fn after_three_failing_commits_the_owner_is_told_once_and_no_agent_is_woken() {
    let mut sim = failing(|ci| ci.reruns = 0);
    sim.twist("integration repair", [Twist::Futile; 2]);
    blocks(&mut sim, Cause::GaveUp);
    sim.resume(Resumption::default()).unwrap();
    blocks(&mut sim, Cause::GaveUp);
    assert_eq!(
        afterwards(&sim),
        "logs repair compare gates push logs repair compare gates push comment"
    );
    assert_eq!(sim.host.notices_of_giving_up, 1);

    sim.host.comment("/orch the fixture is stale");
    assert_eq!(sim.watch(), Status::InReview);
}

#[test]
fn with_its_switch_off_an_event_waits_for_a_person() {
    let mut conflicting = in_review(|ci| ci.wake_on_conflict = false);
    conflicting.host.move_target(&mut conflicting.repo);
    let mut commented = in_review(|ci| ci.wake_on_review = false);
    commented.host.comment("Please rename this.");
    let red = failing(|ci| ci.wake_on_failure = false);
    let green = pull_request(|ci| ci.wake_on_success = false);

    for mut sim in [conflicting, commented, red, green] {
        blocks(&mut sim, Cause::Asleep);
        assert_eq!(afterwards(&sim), "");
        sim.host.comment("/orch");
        assert_eq!(sim.watch(), Status::InReview);
    }
}

#[test]
fn no_ci_is_a_question_unless_it_was_answered_up_front() {
    let mut sim = pull_request(|_| {});
    sim.host.ci = Ci::Absent;
    blocks(&mut sim, Cause::NoCi);
    sim.comment("yes").unwrap();
    assert_eq!((sim.run(), sim.warns(WarningKind::Unverified)), (Status::InReview, true));

    let mut sim = pull_request(|ci| ci.accept_without_ci = true);
    sim.host.ci = Ci::Absent;
    assert_eq!(sim.run(), Status::InReview);
}

#[test]
fn checks_that_hang_or_hide_or_never_report_are_not_green() {
    for ci in [Ci::Hangs, Ci::Hidden, Ci::NeverReports] {
        let mut sim = pull_request(|ci| ci.accept_without_ci = true);
        sim.host.ci = ci;
        blocks(&mut sim, Cause::Checks);
    }
}

#[test]
fn checks_that_run_again_a_day_later_get_their_full_time() {
    let mut sim = in_review(|_| {});
    sim.clock += 24 * HOUR;
    sim.host.start_run(sim.clock);
    assert_eq!(sim.watch(), Status::InReview);

    let mut sim = pull_request(|ci| ci.wake_on_failure = false);
    sim.host.flakes = 1;
    sim.twist("integration triage", [Twist::Flake]);
    blocks(&mut sim, Cause::Asleep);
    sim.clock += 24 * HOUR;
    sim.host.comment("/orch");
    assert_eq!(sim.watch(), Status::InReview);
}

#[test]
fn a_conflict_with_the_target_is_resolved_gated_checked_and_reviewed() {
    let mut sim = in_review(|_| {});
    sim.host.move_target(&mut sim.repo);
    assert_eq!(sim.watch(), Status::InReview);
    assert_eq!(afterwards(&sim), "merge resolve compare gates push review");
}

#[test]
fn a_conflict_that_only_the_host_sees_is_not_merged_for_ever() {
    let mut sim = pull_request(|_| {});
    sim.host.cries_conflict = true;
    blocks(&mut sim, Cause::Checks);
    assert_eq!(afterwards(&sim), "merge");
}

#[test]
fn a_review_comment_becomes_work_and_its_reply_names_the_commit() {
    let mut sim = in_review(|_| {});
    sim.host.comment("Please rename this.");
    assert_eq!(sim.watch(), Status::InReview);
    assert_eq!(afterwards(&sim), "repair compare gates push comment review");
    assert_eq!(sim.host.replies[0].1, sim.record().head);
}

#[test]
fn a_persons_push_is_gated_and_reviewed_before_it_can_be_merged() {
    let mut sim = in_review(|_| {});
    sim.push(None, false);
    sim.poll();
    assert_eq!(sim.session.reviewed_head(), None);
    assert_eq!((sim.run(), &*afterwards(&sim)), (Status::InReview, "merge compare gates review"));
    assert_eq!(sim.session.reviewed_head(), sim.host.branch.as_ref());
}

#[test]
fn a_change_that_is_asked_for_starts_from_what_people_have_pushed() {
    let mut sim = in_review(|_| {});
    sim.push(None, false);
    sim.comment("Rename it too.").unwrap();
    assert_eq!(sim.run(), Status::InReview);
    assert_eq!(afterwards(&sim), "merge compare repair compare gates push review");
}

#[test]
fn a_rewritten_branch_blocks_and_a_closed_pull_request_fails() {
    let mut sim = in_review(|_| {});
    sim.host.is_rewritten = true;
    blocks(&mut sim, Cause::Rewritten);
    sim.host.state = Some(PullState::Closed);
    assert_eq!((sim.watch(), sim.causes()), (Status::Failed, vec![Cause::Closed]));
}

#[test]
fn a_watch_recovers_when_the_host_does() {
    let mut sim = in_review(|_| {});
    sim.host.is_down = true;
    blocks(&mut sim, Cause::Fault);
    sim.host.is_down = false;
    assert_eq!(sim.watch(), Status::InReview);
}

#[test]
fn a_pull_request_that_the_queue_throws_out_at_once_is_in_review_again() {
    let mut sim = in_review(|_| {});
    let commit = sim.record().head.unwrap();
    sim.ask(Event::Merged { commit, queued: true, forced: None }).unwrap();
    assert_eq!((sim.run(), sim.watch()), (Status::Queued, Status::InReview));
}

#[test]
fn resuming_a_queued_session_finds_out_that_it_is_merged() {
    let mut sim = in_review(|_| {});
    sim.host.is_queued = true;
    assert_eq!(sim.watch(), Status::Queued);
    sim.host.state = Some(PullState::Merged);
    sim.resume(Resumption::default()).unwrap();
    assert_eq!(sim.run(), Status::Merged);
}

#[test]
fn someone_elses_pull_request_is_reviewed_by_a_non_author_and_keeps_its_description() {
    let setup = Setup::new(["unused"]).with(|it| it.session.pull_request = true);
    let origin = Origin::PullRequest(Some(setup.agents[0].identity.clone()));
    let mut sim = Sim::new(Setup { origin, ..setup });
    assert_eq!(sim.run(), Status::InReview);
    assert_eq!([sim.phases("integration"), sim.agents("integration")], ["gates review", "birch"]);
}
