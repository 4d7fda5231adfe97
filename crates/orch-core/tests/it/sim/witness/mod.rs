//! The promises, checked from outside. The witness keeps its own books, from the journal and the
//! world alone, and takes from the session only the claims that it is checking.

mod evidence;
mod limits;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use orch_core::{
    agent::Identity,
    forge::PullState,
    id::{CommitId, TaskId},
    plan::Plan,
    session::{
        Charter, Edit, Entry, Errand, Event, Job, JobId, Lane, Observation, Outcome, Session,
        SessionRecord, Source, Status, Turn, Work,
    },
};

use self::{evidence::Evidence, limits::Limits};
use super::{Host, Repo};

pub(super) struct Witness {
    evidence: Evidence,
    limits: Limits,
    proposal: Option<Plan>,
    /// The approved plan's tasks, each with its dependencies.
    tasks: Option<HashMap<TaskId, Vec<TaskId>>>,
    approves_itself: bool,
    skipped: BTreeSet<TaskId>,
    running: BTreeMap<JobId, Job>,
    /// The work of each lane that has a result worth keeping.
    paid: HashMap<Lane, Vec<Work>>,
    /// The turn that last left unfinished files in each lane, and those files.
    drafts: HashMap<Lane, (Turn, CommitId)>,
    /// What the host showed, unless a job or a person has come between.
    seen: Option<Observation>,
    is_integrating: bool,
    is_cancelled: bool,
}

impl Witness {
    pub(super) fn new(charter: &Charter) -> Self {
        Self {
            evidence: Evidence::new(charter),
            limits: Limits::new(&charter.policy),
            proposal: None,
            tasks: match &charter.source {
                Source::Goal => None,
                Source::Plan(plan) => Some(tasks_of(plan)),
                Source::PullRequest { .. } => Some(HashMap::new()),
            },
            approves_itself: charter.policy.session.auto_approve_plan,
            skipped: BTreeSet::new(),
            running: BTreeMap::new(),
            paid: HashMap::new(),
            drafts: HashMap::new(),
            seen: None,
            is_integrating: false,
            is_cancelled: false,
        }
    }

    pub(super) fn see(&mut self, entry: &Entry, repo: &Repo, host: &Host) {
        self.limits.see(&entry.event);
        self.evidence.see(&entry.event);
        match &entry.event {
            Event::JobStarted { id, job } => {
                self.may_start(job, repo, host);
                self.limits.may_start(entry.at, job, &self.running);
                self.evidence.may_start(job, repo, host);
                self.is_integrating |= job.lane == Lane::Integration;
                self.running.insert(*id, (**job).clone());
            }
            Event::JobFinished { id, report } => {
                let job = self.running.remove(id).expect("a job ends once");
                let counts = self.evidence.finished(&job, &report.outcome, repo);
                self.limits.finished(&job, report, counts);
                self.finished(job, &report.outcome, counts);
            }
            Event::PlanApproved { plan } => {
                self.tasks = plan.as_ref().or(self.proposal.as_ref()).map(tasks_of);
            }
            Event::Resumed(resumption) => {
                self.seen = None;
                // Once the tasks are merged, a skip only accepts that one of them is undone.
                if !self.is_integrating {
                    resumption.skip.iter().for_each(|task| self.skip(task));
                }
                if resumption.correction.is_some() {
                    self.forget_gates();
                }
            }
            Event::Upgraded { .. } => self.forget_gates(),
            Event::Commented(_) | Event::Merged { .. } => self.seen = None,
            Event::Cancelled => self.is_cancelled = true,
            _ => {}
        }
    }

    pub(super) fn polled(&mut self, seen: &Observation) {
        self.seen = Some(seen.clone());
    }

    /// Whether a failed gate gives the session a reason to wait for the base's.
    pub(super) fn needs_the_base(&self) -> bool {
        self.evidence.any_gate_failed()
    }

    /// Checks the commit that `orch merge` would be told is reviewed.
    pub(super) fn offered(&self, head: Option<&CommitId>, repo: &Repo) {
        head.into_iter().for_each(|head| self.evidence.is_reviewed(head, repo));
    }

    /// Checks that exactly the unfinished jobs will run again, unchanged.
    pub(super) fn crashed(&self, session: &Session) {
        let again = session.running().map(|id| (id, session.order(id).unwrap().job));
        assert_eq!(again.collect::<BTreeMap<_, _>>(), self.running, "other jobs would run again");
    }

    pub(super) fn at_rest(
        &self,
        session: &Session,
        record: &SessionRecord,
        repo: &Repo,
        host: &Host,
    ) {
        assert_eq!(record.usage, self.limits.spent());
        self.evidence.culprits_failed(record, repo);
        if !matches!(record.status, Status::Interrupted | Status::Cancelled | Status::Merged) {
            assert!(self.running.values().all(|job| job.lane == Lane::Base), "a job is dropped");
        }
        match record.status {
            Status::Running => unreachable!("the record disagrees with the agenda"),
            Status::AwaitingApproval | Status::Blocked | Status::Failed => {
                assert!(!record.halts.is_empty(), "nothing says why the session stopped");
            }
            Status::Interrupted => {}
            Status::Cancelled => assert!(self.is_cancelled),
            Status::Merged => assert_eq!(host.state, Some(PullState::Merged), "nobody merged it"),
            Status::Queued => {
                assert!(self.seen.as_ref().is_none_or(|seen| seen.queued), "it has left the queue");
            }
            Status::Done | Status::InReview => {
                let planned = self.tasks.as_ref().expect("no plan was approved").keys();
                let wanted = planned.filter(|task| !self.skipped.contains(task)).cloned().collect();
                self.evidence.delivered(record, &wanted, repo, host);
                if session.charter().policy.session.pull_request {
                    let seen = self.seen.as_ref().expect("the host was not asked");
                    self.evidence.in_review(record, seen, host);
                }
            }
        }
    }

    fn may_start(&self, job: &Job, repo: &Repo, host: &Host) {
        assert!(!self.is_cancelled, "a job starts after the session was cancelled");
        assert!(self.running.values().all(|other| other.lane != job.lane), "the lane is busy");
        assert!(self.tasks.is_some() || job.lane == Lane::Plan, "the plan is not approved");
        assert!(job.lane.task().is_none_or(|task| !self.skipped.contains(task)), "it is skipped");
        let mut paid = self.paid.get(&job.lane).into_iter().flatten();
        assert!(paid.all(|work| *work != job.work), "finished work is paid for again");

        if host.state.is_some()
            && matches!(job.work, Work::Write(_) | Work::Errand(Errand::Push { .. }))
        {
            let seen = self.seen.as_ref().expect("the host was not asked first");
            assert_eq!(seen.state, PullState::Open);
        }
        let Work::Write(turn) = &job.work else { return };
        if let Some((earlier, draft)) = self.drafts.get(&job.lane)
            && (&earlier.agent, &earlier.parents) == (&turn.agent, &turn.parents)
        {
            assert_eq!(turn.draft.as_ref(), Some(draft), "unfinished files are dropped");
        }
        if let (Some(task), Some(tasks)) = (job.lane.task(), &self.tasks) {
            self.evidence.starts_from(turn, &tasks[task], repo);
        }
    }

    fn finished(&mut self, job: Job, outcome: &Outcome, counts: bool) {
        if job.lane == Lane::Integration {
            self.seen = None;
        }
        let is_kept = match (&job.work, outcome) {
            (Work::Write(turn), Outcome::AgentFailed { draft: Some(draft), .. }) => {
                self.drafts.insert(job.lane.clone(), (turn.clone(), draft.clone()));
                false
            }
            (Work::Write(turn), Outcome::Written(written)) => {
                if let Edit::Unresolved(draft) = &written.edit {
                    self.drafts.insert(job.lane.clone(), (turn.clone(), draft.clone()));
                }
                let is_committed = matches!(written.edit, Edit::Committed(_));
                if is_committed {
                    self.drafts.remove(&job.lane);
                }
                is_committed
            }
            (_, Outcome::Planned(plan)) => {
                self.proposal = Some(plan.clone());
                self.tasks = self.approves_itself.then(|| tasks_of(plan));
                true
            }
            (Work::Review(_) | Work::Audit { .. } | Work::Gates { .. }, _) => counts,
            _ => false,
        };
        if is_kept {
            self.paid.entry(job.lane).or_default().push(job.work);
        }
    }

    fn forget_gates(&mut self) {
        let is_kept = |work: &Work| !matches!(work, Work::Gates { .. });
        self.running.retain(|_, job| is_kept(&job.work));
        self.paid.values_mut().for_each(|paid| paid.retain(is_kept));
        self.evidence.forget_gates();
    }

    fn skip(&mut self, task: &TaskId) {
        if self.skipped.insert(task.clone()) {
            self.running.retain(|_, job| job.lane.task() != Some(task));
            let tasks = self.tasks.iter().flatten();
            let dependents = tasks.filter(|(_, after)| after.contains(task)).map(|(id, _)| id);
            dependents.cloned().collect::<Vec<_>>().iter().for_each(|task| self.skip(task));
        }
    }
}

fn tasks_of(plan: &Plan) -> HashMap<TaskId, Vec<TaskId>> {
    plan.tasks.iter().map(|task| (task.id.clone(), task.after.clone())).collect()
}

/// Whether `judge` is known to be none of `authors`.
fn is_independent(judge: &Identity, authors: &[Identity]) -> bool {
    authors.iter().all(|author| {
        let models = judge.model.as_ref().zip(author.model.as_ref());
        judge.vendor != author.vendor || models.is_some_and(|(ours, theirs)| ours != theirs)
    })
}
