//! Running one job. A job needs only its order and a repository with the commits that it names.

mod commit;
mod compare;
mod gates;
mod judge;
mod oversize;
pub(super) mod prompt;
mod review;
mod write;

use std::{
    collections::HashMap,
    error::Error,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use orch_agents::{AgentAdapter, Request};
use orch_core::{
    agent::{AgentFailure, FailureKind, Role, Usage},
    id::CommitId,
    plan::Task,
    session::{Lane, Order, Outcome, Reading, Report, Work},
    text::{clip, fenced},
};
use orch_git::{OwnRef, Pool, Repo, SlotId};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::{Orch, progress::Row};

/// Runs the jobs of one session on this machine.
pub(super) struct Runner {
    orch: Orch,
    pool: Pool,
    /// For transcripts, logs and receipts.
    folder: PathBuf,
    /// Where each lane last wrote. Some agents can only resume a conversation in its own folder.
    slots: Mutex<HashMap<Lane, SlotId>>,
    rescued: OnceCell<()>,
}

impl Runner {
    pub(super) fn new(orch: &Orch, repo: &Repo, folder: PathBuf) -> Self {
        let (orch, pool) = (orch.clone(), orch.pool(repo));
        Self { orch, pool, folder, slots: Mutex::default(), rescued: OnceCell::new() }
    }

    /// Saves the files of the turns that a crash cut short, before any turn looks for its own.
    async fn save_earlier_work(&self) -> orch_git::Result<()> {
        self.rescued.get_or_try_init(async || self.pool.rescue().await.map(drop)).await.copied()
    }

    /// How the job went, or `None` if it was stopped first. Running it again then loses nothing.
    pub(super) async fn run(
        &self,
        order: &Order,
        row: &Row,
        cancel: &CancellationToken,
    ) -> Option<Report> {
        let repo = &self.pool.repo().merging_by(&order.charter.base.commit);
        let job = Context { runner: self, repo, order, row, cancel };
        let result = match &order.job.work {
            Work::Plan(planning) => job.plan(planning).await,
            Work::Write(turn) => Box::pin(job.write(turn)).await,
            Work::Review(reading) => Box::pin(job.review(reading)).await,
            Work::Merge { commits, .. } => job.merge(commits).await,
            Work::Probe(commits) => job.probe(commits).await,
            Work::Compare { before, head, tasks } => job.compare(before, head, tasks).await,
            Work::Gates { revision, scope } => Box::pin(job.gates(revision, scope)).await,
            Work::Audit { base, head, .. } => job.audit(base, head).await,
            Work::Triage { head, logs, .. } => job.triage(head, logs).await,
            Work::Errand(_) => Err(Stop::Fault(Fault("only the driver runs errands".to_owned()))),
        };
        match result {
            Ok(report) => Some(report),
            Err(_) if cancel.is_cancelled() => None,
            Err(Stop::Agent(failure)) => Some(failed(failure, None)),
            Err(Stop::Fault(fault)) => Some(fault.into()),
        }
    }
}

/// One job, and all that it runs with.
struct Context<'a> {
    runner: &'a Runner,
    repo: &'a Repo,
    order: &'a Order,
    row: &'a Row,
    cancel: &'a CancellationToken,
}

impl Context<'_> {
    fn orch(&self) -> &Orch {
        &self.runner.orch
    }

    fn task(&self) -> Option<&Task> {
        let mut tasks = self.order.plan.iter().flat_map(|plan| &plan.tasks);
        tasks.find(|task| Some(&task.id) == self.order.job.lane.task())
    }

    /// The adapter of the job's agent, if it is still the model that was chosen for the job.
    fn agent(&self) -> Result<&Arc<dyn AgentAdapter>, Stop> {
        let (expected, _) = self.order.job.work.agent().expect("the job is one for an agent");
        let adapter = self.orch().roster()?.adapter(&expected.name).ok();
        adapter.filter(|adapter| adapter.identity() == *expected).ok_or_else(|| {
            let message = format!("the settings no longer have {expected}; run `orch resume`");
            AgentFailure::new(FailureKind::Misconfigured, message).into()
        })
    }

    /// A request under the session's limits, whose activity shows in the job's row.
    fn request(&self, role: Role, prompt: String) -> Request {
        let (limits, row) = (&self.order.charter.policy.session, self.row.clone());
        let mut request = Request::new(role, prompt)
            .timeout(limits.turn_timeout)
            .stall_timeout(limits.stall_timeout)
            .transcript(self.file("transcript"))
            .cancel(self.cancel.clone())
            .on_event(move |event| row.relay(event));
        request.task = self.order.job.lane.task().cloned();
        request
    }

    /// A file or folder of this job, beside the journal.
    fn file(&self, kind: &str) -> PathBuf {
        self.runner.folder.join(file_prefix(self.order) + kind)
    }

    /// A ref of this job, in the session's `folder` of refs.
    fn own_ref(&self, folder: &str) -> orch_git::Result<OwnRef> {
        own_ref(self.order, folder)
    }

    /// The diff for a prompt or, past `limit` bytes, the files that it is in.
    async fn show_change(
        &self,
        base: &CommitId,
        head: &CommitId,
        limit: usize,
    ) -> orch_git::Result<String> {
        let diff = self.repo.diff(base, head).await?;
        if diff.len() <= limit {
            return Ok(fenced("diff", &String::from_utf8_lossy(&diff)));
        }
        let paths = self.repo.changed_paths(base, head).await?.join("\n");
        Ok(format!(
            "The diff is too large to send. Read the files, or `git diff {base} {head}`. It starts \
             with:\n\n{}",
            fenced("", clip(&paths, limit))
        ))
    }
}

/// A ref of a job, in its session's `folder` of refs.
pub(super) fn own_ref(order: &Order, folder: &str) -> orch_git::Result<OwnRef> {
    OwnRef::hidden(format_args!("{}/{folder}/{}", order.charter.id, order.id))
}

/// What the names of a job's files and folders start with.
pub(super) fn file_prefix(order: &Order) -> String {
    format!("{}-{}.", order.id, order.job.work.phase())
}

/// The folder, within the session's, for the finished parts of a round of review.
pub(super) fn parts_folder(lane: &Lane, reading: &Reading) -> String {
    let round = reading.earlier.map(|job| format!("-after-{job}")).unwrap_or_default();
    format!("parts/{lane}{round}")
}

fn unusable(message: &str, usage: Usage) -> AgentFailure {
    AgentFailure { usage, ..AgentFailure::new(FailureKind::Unusable, message) }
}

fn failed(failure: AgentFailure, draft: Option<CommitId>) -> Report {
    Report { usage: failure.usage, ..Outcome::AgentFailed { failure, draft }.into() }
}

/// Why a job has no result.
enum Stop {
    Agent(AgentFailure),
    Fault(Fault),
}

impl<E: Error + 'static> From<E> for Stop {
    fn from(error: E) -> Self {
        match (&error as &dyn Error).downcast_ref::<AgentFailure>() {
            Some(failure) => Self::Agent(failure.clone()),
            None => Self::Fault(error.into()),
        }
    }
}

/// A failure of git, the disk or the code host, with its causes, as the journal keeps it.
#[derive(Debug)]
pub(super) struct Fault(String);

impl<E: Error> From<E> for Fault {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Self(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    }
}

impl From<Fault> for String {
    fn from(Fault(message): Fault) -> Self {
        message
    }
}

impl From<Fault> for Report {
    fn from(Fault(message): Fault) -> Self {
        Outcome::Fault(message).into()
    }
}
