//! What is due: the lanes' needs, gathered and put in order.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Cause, Halt, Job, Lane, Session,
    ladder::{Ladder, Need},
    track::add_new,
};
use crate::{agent::Identity, id::CommitId, plan::Graph};

/// What a session needs now.
#[derive(Debug, Clone, PartialEq)]
pub struct Agenda {
    /// Where it stands. Anything but [`Status::Running`] means that it has come to rest.
    pub status: Status,
    /// The jobs to start, the most urgent first.
    pub jobs: Vec<Job>,
    /// When to ask again even if nothing happens, because a quota resets then.
    pub wake_at: Option<Timestamp>,
    /// Whether it is waiting for news from the code host; see [`Session::watch`].
    pub wants_host: bool,
    /// The lanes that need a person.
    pub halts: Vec<Halt>,
}

/// Where a session stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has work to do, or is waiting for something that will come by itself.
    Running,
    /// A person has yet to approve the plan.
    AwaitingApproval,
    /// It needs a person.
    Blocked,
    /// It was stopped, and can be resumed.
    Interrupted,
    /// All that was asked for is done, and no pull request was.
    Done,
    /// The pull request's head has passed its checks and its review. A person merges it.
    InReview,
    /// The pull request is in the merge queue.
    Queued,
    /// The pull request is merged.
    Merged,
    /// The work did not pass within its limits.
    Failed,
    /// A person ended it.
    Cancelled,
}

impl Status {
    /// The status as it is written in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::AwaitingApproval => "awaiting_approval",
            Self::Blocked => "blocked",
            Self::Interrupted => "interrupted",
            Self::Done => "done",
            Self::InReview => "in_review",
            Self::Queued => "queued",
            Self::Merged => "merged",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Agenda {
    fn new(status: Status) -> Self {
        Self { status, jobs: Vec::new(), wake_at: None, wants_host: false, halts: Vec::new() }
    }

    /// Notes a lane's need, and says whether the lane will go on by itself.
    fn add(&mut self, lane: Lane, need: Need) -> bool {
        match need {
            Need::Job(work) => self.jobs.push(Job { lane, work: *work }),
            Need::Busy => {}
            Need::Until(time) => self.wake_at = Some(self.wake_at.map_or(time, |t| t.min(time))),
            Need::Host => self.wants_host = true,
            Need::Person(cause, message) => {
                self.halts.push(Halt { lane, cause, message });
                return false;
            }
        }
        true
    }

    /// With nothing left that goes on by itself, a block outranks a failure: lifting it may still
    /// change the result.
    fn come_to_rest(&mut self) {
        let statuses = self.halts.iter().map(|halt| halt.cause.status());
        self.status =
            statuses.min_by_key(|&status| status == Status::Failed).unwrap_or(self.status);
    }
}

impl Session {
    /// What is due at `now`.
    pub fn agenda(&self, now: Timestamp) -> Agenda {
        if let Some(status) = self.delivery.merged.then_some(Status::Merged).or(self.stopped) {
            return Agenda::new(status);
        }
        let mut agenda = Agenda::new(Status::Running);
        let is_active = match &self.graph {
            None => {
                let approval = Need::Person(Cause::Approval, "the plan needs approval".to_owned());
                let need = self.ladder(Lane::Plan, now).planned().err().unwrap_or(approval);
                agenda.add(Lane::Plan, need)
            }
            Some(graph) if !self.tasks_are_settled() => self.schedule(graph, now, &mut agenda),
            Some(_) => match self.ladder(Lane::Integration, now).finished() {
                Ok(status) => return Agenda::new(status),
                Err(need) => agenda.add(Lane::Integration, need),
            },
        };
        if !is_active {
            agenda.come_to_rest();
        } else if let Err(need @ Need::Job(_)) = self.base_gated(now) {
            // Nothing waits for these unless a gate fails, so they never keep a session running.
            agenda.add(Lane::Base, need);
        }
        agenda
    }

    /// Starts the most urgent tasks that are ready, and says whether any is still under way.
    fn schedule(&self, graph: &Graph, now: Timestamp, agenda: &mut Agenda) -> bool {
        let limit = self.charter.policy.session.max_parallel.get() as usize;
        let running = self.tasks.iter().filter(|track| track.running.is_some()).count();
        let (mut is_active, mut writing) = (running > 0, self.writing());
        for &task in &graph.by_urgency {
            let is_full = running + agenda.jobs.len() >= limit;
            // A task that has never run has nothing to report, so a full house need not ask it.
            let track = &self.tasks[task];
            let is_new = track.last_turn.is_none() && track.failures.is_empty();
            if is_full && is_new && track.fault.is_none() {
                continue;
            }
            let Some(need) = self.task_need(graph, task, now, &writing) else { continue };
            match &need {
                Need::Job(_) if is_full => continue,
                Need::Job(work) => add_new(&mut writing, work.writer()),
                _ => {}
            }
            is_active |= agenda.add(self.lane_of(task), need);
        }
        is_active
    }

    /// What a task needs, unless it is settled or its dependencies are not yet approved.
    pub(super) fn task_need(
        &self,
        graph: &Graph,
        task: usize,
        now: Timestamp,
        colleagues: &[Identity],
    ) -> Option<Need> {
        let track = &self.tasks[task];
        if track.approved || track.skipped {
            return None;
        }
        let parents = self.commits_of(&graph.after[task])?;
        Ladder { colleagues, ..self.ladder(self.lane_of(task), now) }.task_approved(parents).err()
    }

    /// The commits of `tasks` if all are approved, or the base for no tasks.
    pub(super) fn commits_of(&self, tasks: &[usize]) -> Option<Vec<CommitId>> {
        if tasks.is_empty() {
            return Some(vec![self.charter.base.commit.clone()]);
        }
        let commit = |&task: &usize| {
            let track = &self.tasks[task];
            Some(track.head.as_ref().filter(|_| track.approved)?.commit.clone())
        };
        tasks.iter().map(commit).collect()
    }

    pub(super) fn tasks_are_settled(&self) -> bool {
        self.tasks.iter().all(|track| track.approved || track.skipped)
    }
}
