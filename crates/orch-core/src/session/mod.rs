//! A session as a pure state machine: events in, due jobs out.
//!
//! [`Session::apply`] folds each [`Event`] into what is known, and [`Session::agenda`] says what
//! follows from that. The caller journals an event before acting on it, so resuming is the same
//! fold over the same journal.
//!
//! Work runs in [`Lane`]s. What a lane needs next is written as a ladder of checks, such as "merged,
//! then gated, then reviewed", each of which either holds for the lane's present commit or returns
//! the job that would make it hold. No stage is stored, so no evidence can outlive its commit.

mod admit;
mod agenda;
mod audit;
mod culprits;
mod delivery;
mod event;
mod fold;
mod gating;
mod halt;
mod host;
mod integration;
mod job;
mod ladder;
mod record;
mod staff;
mod track;
mod undoing;

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;

pub use self::{
    admit::Refusal,
    agenda::{Agenda, Status},
    audit::{Audit, Fulfilment, Requirement},
    event::{
        Charter, Correction, Destination, Entry, Event, PullRequestLink, RULES, Resumption, Source,
        Warning, WarningKind,
    },
    halt::{Cause, Halt},
    host::{CheckLog, Errand, Movement, Observation, Request, Watch},
    job::{
        Brief, Contribution, Edit, Job, JobId, Lane, LeftOut, Outcome, Planning, Reading, Report,
        Scope, Turn, Work, Written,
    },
    record::{
        Drift, Hint, ResultBranch, Round, SCHEMA, SessionRecord, Spending, Step, TaskRecord,
        TaskStatus,
    },
};
use self::{delivery::Delivery, staff::Staff, track::Track};
use crate::{
    agent::{Identity, Usage},
    gate::GateResult,
    id::{CommitId, Revision, TaskId, TreeId},
    plan::{Graph, Plan, PlanError},
    review::Review,
};

/// Everything that is known about one session.
#[derive(Debug, Clone)]
pub struct Session {
    charter: Arc<Charter>,
    opened_at: Timestamp,
    updated_at: Timestamp,
    /// Set while the session is interrupted or cancelled.
    stopped: Option<Status>,
    staff: Staff,
    jobs: Vec<JobRecord>,
    usage: Usage,
    /// What people have said: before approval to the planner, and afterwards to everyone.
    notes: Vec<String>,
    warnings: Vec<Warning>,

    plan: Option<Arc<Plan>>,
    /// How many of `notes` the planner had seen when it wrote `plan`.
    notes_planned: usize,
    /// Present once the plan is approved.
    graph: Option<Graph>,
    task_index: HashMap<TaskId, usize>,

    planning: Track,
    base: Track,
    tasks: Vec<Track>,
    integration: Track,
    /// Every model whose edits are anywhere in the session's work.
    authors: Vec<Identity>,

    gates: HashMap<(TreeId, Scope), Vec<GateResult>>,
    /// The merge of each set of task commits that was probed, or `None` if they conflict.
    probes: HashMap<Vec<CommitId>, Option<Revision>>,
    /// The gates that failed when the tasks were first put together.
    first_failures: Option<Vec<String>>,
    audit: Option<Audit>,
    delivery: Delivery,
}

#[derive(Debug, Clone)]
struct JobRecord {
    job: Job,
    started_at: Timestamp,
    finished: Option<(Timestamp, Report)>,
}

/// A job together with all that it refers to, ready to run.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Order {
    /// The job's id.
    pub id: JobId,
    /// The job.
    pub job: Job,
    /// The session's goal and rules.
    pub charter: Arc<Charter>,
    /// The session's plan.
    pub plan: Option<Arc<Plan>>,
    /// The round of review that its lane is in, counted from one.
    pub round: u32,
    /// For a review, the round before it.
    pub earlier: Option<Arc<Review>>,
    /// For a turn that is taken again after a [fault](Outcome::Fault), the job that first took it.
    /// The agent may have done its part then.
    pub retry_of: Option<JobId>,
    /// For a turn or a review, what the earlier turns on the same code could not commit.
    pub left_out: Vec<LeftOut>,
}

/// A journal that no session could have written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    /// It does not start with [`Event::Opened`].
    #[error("the journal does not start with the opening of a session")]
    NotOpened,
    /// It holds a plan that cannot be run.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// It starts a job out of turn, or finishes one that is not running.
    #[error("job {0} is out of place in the journal")]
    Misplaced(JobId),
}

impl Session {
    /// The session that a journal describes.
    pub fn replay(journal: impl IntoIterator<Item = Entry>) -> Result<Self, JournalError> {
        let mut journal = journal.into_iter();
        let Some(Entry { at, event: Event::Opened(charter) }) = journal.next() else {
            return Err(JournalError::NotOpened);
        };
        let mut session = Self::open(at, *charter)?;
        journal.try_for_each(|entry| session.apply(entry))?;
        Ok(session)
    }

    /// The session after its first event.
    pub fn open(at: Timestamp, charter: Charter) -> Result<Self, PlanError> {
        let charter = Arc::new(charter);
        let mut session = Self {
            opened_at: at,
            updated_at: at,
            stopped: None,
            staff: Staff::new(&charter),
            jobs: Vec::new(),
            usage: Usage::default(),
            notes: Vec::new(),
            warnings: charter.warnings.clone(),
            plan: None,
            notes_planned: 0,
            graph: None,
            task_index: HashMap::new(),
            planning: Track::default(),
            base: Track::default(),
            tasks: Vec::new(),
            integration: Track::default(),
            authors: Vec::new(),
            gates: HashMap::new(),
            probes: HashMap::new(),
            first_failures: None,
            audit: None,
            delivery: Delivery::new(at, &charter),
            charter: Arc::clone(&charter),
        };
        match &charter.source {
            Source::Goal => {}
            Source::Plan(plan) => session.adopt(Arc::new(plan.clone()))?,
            Source::PullRequest { head, authors, .. } => {
                session.graph = Some(Graph::default());
                session.integration = Track::of_others(&charter.base.commit, head, authors);
                session.authors.clone_from(authors);
            }
        }
        Ok(session)
    }

    /// The session's goal and rules.
    pub fn charter(&self) -> &Charter {
        &self.charter
    }

    /// The plan, approved or not.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_deref()
    }

    /// What its agents have cost so far.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The id for the next [`Event::JobStarted`].
    pub fn next_job_id(&self) -> JobId {
        JobId(self.jobs.len() + 1)
    }

    /// The jobs that have started and not finished. After a crash these run again, unchanged.
    pub fn running(&self) -> impl Iterator<Item = JobId> {
        self.tracks().filter_map(|track| track.running)
    }

    /// What it takes to run a job that has started.
    pub fn order(&self, id: JobId) -> Option<Order> {
        let job = self.job(id)?.job.clone();
        let earlier = match &job.work {
            Work::Review(Reading { earlier: Some(earlier), .. }) => self.review(*earlier).cloned(),
            _ => None,
        };
        let (charter, plan) = (Arc::clone(&self.charter), self.plan.clone());
        let retry_of = job.work.writer().and_then(|_| self.first_attempt(id, &job));
        let (round, left_out) = (self.round(&job.lane), self.left_out_before(id, &job));
        Some(Order { id, round, job, charter, plan, earlier, retry_of, left_out })
    }

    /// What the turns of `job`'s lane have left out. A repair of the integration hears of every lane's.
    fn left_out_before(&self, id: JobId, job: &Job) -> Vec<LeftOut> {
        let is_relevant = |earlier: &&JobRecord| match job.work {
            Work::Write(_) if job.lane == Lane::Integration => true,
            Work::Write(_) | Work::Review(_) => earlier.job.lane == job.lane,
            _ => false,
        };
        let earlier = self.jobs[..id.0 - 1].iter().filter(is_relevant);
        let left_out = earlier.filter_map(|it| match &it.finished.as_ref()?.1.outcome {
            Outcome::Written(written) => written.left_out.clone(),
            _ => None,
        });
        left_out.collect()
    }

    /// The first of the jobs just before `id` in its lane that were this same `job`, and hit a fault.
    fn first_attempt(&self, id: JobId, job: &Job) -> Option<JobId> {
        let before = self.jobs[..id.0 - 1].iter().enumerate().rev();
        let attempts = before.filter(|(_, it)| it.job.lane == job.lane).take_while(|(_, it)| {
            let outcome = it.finished.as_ref().map(|(_, report)| &report.outcome);
            it.job == *job && matches!(outcome, Some(Outcome::Fault(_)))
        });
        attempts.last().map(|(index, _)| JobId(index + 1))
    }

    /// The round of review that a lane is in, counted from one.
    pub fn round(&self, lane: &Lane) -> u32 {
        self.track(lane).map_or(0, |track| track.rounds) + 1
    }

    /// The local branch of a lane, and where it should point, once the lane has a commit.
    pub fn branch(&self, lane: &Lane) -> Option<(String, &CommitId)> {
        let head = self.track(lane)?.head.as_ref()?;
        let name = match lane {
            Lane::Task(task) => self.charter.task_branch(task),
            _ => self.charter.integration_branch(),
        };
        Some((name, &head.commit))
    }

    /// Every lane that can have a branch: the tasks in plan order, then the integration.
    pub fn lanes(&self) -> impl Iterator<Item = Lane> {
        (0..self.tasks.len()).map(|task| self.lane_of(task)).chain([Lane::Integration])
    }

    /// The integrated commit, if an independent model has reviewed and passed all that is in it.
    pub fn reviewed_head(&self) -> Option<&CommitId> {
        let head = self.integration.head.as_ref()?;
        (!self.integration.unreviewed).then_some(&head.commit)
    }

    /// Whether it still follows the rules of an earlier release, until [`Event::Upgraded`].
    pub fn has_old_rules(&self) -> bool {
        self.charter.rules < RULES
    }

    /// The commits that the integration holds or is about to merge, unless a job is changing them.
    /// A commit on its branch that none of them contains is news for [`Event::Committed`].
    pub fn integrated(&self) -> Option<Vec<CommitId>> {
        let Track { head, running, .. } = &self.integration;
        let is_open = self.stopped.is_none() && !self.delivery.merged;
        (is_open && head.is_some() && running.is_none()).then(|| self.integration.parents())
    }

    /// Whether one of the session's turns made `commit`.
    pub fn has_written(&self, commit: &CommitId) -> bool {
        let mut outcomes = self.jobs.iter().filter_map(|it| Some(&it.finished.as_ref()?.1.outcome));
        outcomes.any(|outcome| {
            matches!(outcome, Outcome::Written(Written { edit: Edit::Committed(head), .. })
                if head.commit == *commit)
        })
    }

    /// The latest commit of the target branch that the work contains. Its change starts here.
    pub fn upstream(&self) -> &CommitId {
        &self.delivery.upstream
    }

    fn job(&self, id: JobId) -> Option<&JobRecord> {
        self.jobs.get(id.0.checked_sub(1)?)
    }

    fn review(&self, id: JobId) -> Option<&Arc<Review>> {
        match &self.job(id)?.finished.as_ref()?.1.outcome {
            Outcome::Reviewed(review) => Some(review),
            _ => None,
        }
    }

    fn lane_of(&self, task: usize) -> Lane {
        Lane::Task(self.planned(task).id.clone())
    }

    fn planned(&self, task: usize) -> &crate::plan::Task {
        &self.plan.as_ref().expect("tasks come from a plan").tasks[task]
    }

    fn tracks(&self) -> impl Iterator<Item = &Track> {
        [&self.planning, &self.base, &self.integration].into_iter().chain(&self.tasks)
    }

    fn track(&self, lane: &Lane) -> Option<&Track> {
        match lane {
            Lane::Plan => Some(&self.planning),
            Lane::Base => Some(&self.base),
            Lane::Task(task) => self.tasks.get(*self.task_index.get(task)?),
            Lane::Integration => Some(&self.integration),
        }
    }

    fn track_mut(&mut self, lane: &Lane) -> Option<&mut Track> {
        match lane {
            Lane::Plan => Some(&mut self.planning),
            Lane::Base => Some(&mut self.base),
            Lane::Task(task) => self.tasks.get_mut(*self.task_index.get(task)?),
            Lane::Integration => Some(&mut self.integration),
        }
    }
}
