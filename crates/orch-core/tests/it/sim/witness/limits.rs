//! Every loop is bounded: rounds, repairs, retries, time and spend.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use orch_core::{
    agent::{FailureKind, Usage},
    forge::CiStatus,
    id::CommitId,
    policy::Policy,
    session::{Brief, Errand, Event, Job, JobId, Lane, Outcome, Report, Work},
};

/// What a lane may do only so often before a person steps in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Loop {
    Review,
    Repair,
    /// A first turn on a task, or a turn on one conflict.
    Attempt,
    /// A merge in memory, which is free, but would keep a session running.
    Merge,
    Failure(String),
    Quota(String),
}

pub(super) struct Limits {
    policy: Policy,
    spent: Usage,
    laps: HashMap<(Lane, Loop), u32>,
    /// The tasks whose warnings have gone back to the author.
    polished: HashSet<Lane>,
    reruns: HashMap<CommitId, u32>,
    red_commits: HashSet<CommitId>,
    red_streak: u32,
    /// A comment is good for one repair, even where the settings allow none.
    has_comment: bool,
    /// When each agent has said that its quota resets.
    resets: HashMap<String, Timestamp>,
}

impl Limits {
    pub(super) fn new(policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            spent: Usage::default(),
            laps: HashMap::new(),
            polished: HashSet::new(),
            reruns: HashMap::new(),
            red_commits: HashSet::new(),
            red_streak: 0,
            has_comment: false,
            resets: HashMap::new(),
        }
    }

    pub(super) fn spent(&self) -> Usage {
        self.spent
    }

    pub(super) fn see(&mut self, event: &Event) {
        match event {
            Event::Commented(_) => self.start_afresh(),
            Event::Committed { .. } => self.forgive(&Lane::Integration, |_| true),
            Event::Resumed(resumption) => {
                if resumption.correction.is_some() {
                    self.laps.clear();
                }
                let settings = &mut self.policy.session;
                settings.max_cost_usd = resumption.max_cost_usd.or(settings.max_cost_usd);
                settings.max_tokens = resumption.max_tokens.or(settings.max_tokens);
                self.resets.clear();
                self.laps.retain(|(_, it), _| !matches!(it, Loop::Failure(_) | Loop::Quota(_)));
            }
            Event::Observed(seen) => {
                match seen.ci.status {
                    CiStatus::Failed if self.red_commits.insert(seen.ci.commit.clone()) => {
                        self.red_streak += 1;
                    }
                    CiStatus::Passed => self.red_streak = 0,
                    _ => {}
                }
                if seen.comments.iter().any(|comment| comment.body.starts_with("/orch")) {
                    self.start_afresh();
                } else if seen.movement.is_some() {
                    self.forgive(&Lane::Integration, |_| true);
                }
            }
            _ => {}
        }
    }

    pub(super) fn may_start(&self, at: Timestamp, job: &Job, running: &BTreeMap<JobId, Job>) {
        let Policy { session, ci, .. } = &self.policy;
        if job.lane.task().is_some() {
            let tasks = running.values().filter(|job| job.lane.task().is_some()).count();
            assert!(tasks < session.max_parallel.get() as usize, "too many tasks at once");
        }
        if let Some((agent, _)) = job.work.agent() {
            let cost = self.spent.cost_usd.unwrap_or(0.0);
            assert!(session.max_cost_usd.is_none_or(|most| cost < most), "over budget");
            assert!(session.max_tokens.is_none_or(|most| self.spent.tokens() < most));
            assert!(self.resets.get(&agent.name).is_none_or(|&reset| at >= reset), "no quota");
        }
        match &job.work {
            Work::Write(turn) if matches!(turn.brief, Brief::Checks(_)) => {
                assert!(self.red_streak < ci.max_failing_commits.max(1), "it does not give up");
            }
            Work::Write(turn) if matches!(turn.brief, Brief::Findings { blocking: false, .. }) => {
                assert!(!self.polished.contains(&job.lane), "warnings go back twice");
            }
            Work::Errand(Errand::Rerun { head, .. }) => {
                assert!(self.reruns.get(head).copied().unwrap_or(0) < ci.reruns, "another rerun");
            }
            _ => {}
        }
    }

    /// `counts` says whether a judgement is sound.
    pub(super) fn finished(&mut self, Job { lane, work }: &Job, report: &Report, counts: bool) {
        self.spent += report.usage;
        let rounds = self.policy.session.max_review_rounds.get();
        let repairs = self.policy.session.max_repair_rounds.max(self.has_comment.into());
        let agent = work.agent().map(|(agent, _)| agent.name.clone()).unwrap_or_default();
        if counts
            || !matches!(
                work,
                Work::Plan(_) | Work::Write(_) | Work::Review(_) | Work::Audit { .. }
            )
        {
            self.forgive(lane, |it| matches!(it, Loop::Failure(_) | Loop::Quota(_)));
        }
        // A commit to the target is a person's doing, and its resolution needs a review.
        if matches!(work, Work::Merge { target: Some(_), .. }) {
            self.forgive(lane, |it| *it == Loop::Review);
        }
        match (work, &report.outcome) {
            (_, Outcome::Fault(_)) => {}
            (_, Outcome::AgentFailed { failure, .. }) => match failure.kind {
                FailureKind::Quota { resets_at } => {
                    self.resets.insert(agent.clone(), resets_at.unwrap_or(Timestamp::MAX));
                    self.lap(lane, Loop::Quota(agent), 4);
                }
                _ => self.lap(lane, Loop::Failure(agent), 2),
            },
            (_, Outcome::TooLarge(_)) => {
                self.forgive(lane, |it| matches!(it, Loop::Failure(_) | Loop::Quota(_)));
                self.lap(lane, Loop::Review, rounds);
            }
            (Work::Review(_) | Work::Audit { .. }, _) if !counts => {
                self.lap(lane, Loop::Failure(agent), 2);
            }
            (Work::Review(_), Outcome::Reviewed(review)) => {
                self.lap(lane, Loop::Review, rounds);
                if *lane == Lane::Integration && review.blocking_findings().next().is_none() {
                    self.forgive(lane, |it| *it == Loop::Review);
                }
            }
            (Work::Write(turn), _) => match turn.brief {
                Brief::Task | Brief::Conflict => self.lap(lane, Loop::Attempt, rounds),
                Brief::Gates { .. } | Brief::Audit(_) | Brief::Restore(_) => {
                    self.lap(lane, Loop::Repair, repairs)
                }
                Brief::Findings { blocking: false, .. } => _ = self.polished.insert(lane.clone()),
                Brief::Requests(_) => self.forgive(lane, |_| true),
                Brief::Findings { .. } | Brief::Checks(_) | Brief::Shrink(_) => {}
            },
            (Work::Merge { .. }, Outcome::Merged { conflicts, .. }) if conflicts.is_empty() => {
                self.lap(lane, Loop::Merge, 3);
            }
            (Work::Merge { .. }, _) => self.forgive(lane, |it| *it == Loop::Attempt),
            (Work::Errand(Errand::Rerun { head, .. }), _) => {
                *self.reruns.entry(head.clone()).or_default() += 1;
            }
            (Work::Errand(Errand::Publish { ready: true, .. }), _) | (_, Outcome::Moved(_)) => {
                self.forgive(lane, |_| true);
            }
            (Work::Errand(Errand::Push { .. }), _) => self.forgive(lane, |it| *it == Loop::Merge),
            _ => {}
        }
    }

    fn lap(&mut self, lane: &Lane, what: Loop, most: u32) {
        let laps = self.laps.entry((lane.clone(), what.clone())).or_default();
        *laps += 1;
        assert!(*laps <= most, "{lane} goes past its limit of {most} for {what:?}");
    }

    fn forgive(&mut self, lane: &Lane, which: impl Fn(&Loop) -> bool) {
        self.laps.retain(|(other, it), _| other != lane || !which(it));
    }

    fn start_afresh(&mut self) {
        self.laps.clear();
        self.resets.clear();
        (self.red_streak, self.has_comment) = (0, true);
    }
}
