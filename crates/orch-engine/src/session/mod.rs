//! Sessions: a goal in, a reviewed and tested branch or pull request out.
//!
//! [`orch_core::session`] decides what is due. This module journals each event, runs the jobs, and
//! talks to the code host. [`start`], [`steer`] and [`watch`] each drive the session until it comes
//! to rest, and give its record; a session that failed is a result, not an error.
//!
//! ```no_run
//! use orch_engine::{CancellationToken, Orch, Setup, progress::Progress, session};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let orch = Orch::open(Setup::new("/var/lib/orch", ".")).await?;
//! let (progress, cancel) = (Progress::default(), CancellationToken::new());
//!
//! let start = session::Start::new(session::Work::Goal("Add rate limiting".into()), orch.policy()?);
//! let planned = session::start(&orch, start, &progress, &cancel).await?;
//! let approval = session::Steer::Approve(None);
//! let ended = session::steer(&orch, &planned.id, approval, &progress, &cancel).await?;
//! println!("{} on {:?}", ended.status, ended.branch);
//! # Ok(())
//! # }
//! ```

mod branches;
mod correction;
mod driver;
mod error;
mod executor;
mod host;
mod job;
mod journal;
mod narrate;
mod notify;
mod open;
pub mod workers;

use std::path::PathBuf;

use jiff::Timestamp;
use orch_core::{
    id::{CommitId, RecordId, TaskId},
    plan::Plan,
    policy::Policy,
    session::{Charter, Entry, Event, Request, Resumption, Session, SessionRecord, Status},
};
use orch_git::Repo;
use tokio_util::sync::CancellationToken;

pub(crate) use self::open::session_of;
pub use self::{correction::GateOverrides, error::SessionError, narrate::describe};
use self::{
    driver::{Mode, drive},
    journal::Journal,
};
use crate::{
    Orch,
    progress::Progress,
    store::{Filter, Summary},
};

type Result<T, E = SessionError> = std::result::Result<T, E>;

/// What a new session is to do, and by which rules.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Start {
    /// The work.
    pub work: Work,
    /// The rules. Only [`Steer::Resume`] can change any of them later.
    pub policy: Policy,
    /// The revision to start from. The default is HEAD, or for a fix the reviewed commit.
    pub base: Option<String>,
    /// A file to audit the result against, in place of the project's `session.spec`. Unlike that
    /// one, it may lie outside the repository.
    pub spec: Option<PathBuf>,
}

impl Start {
    /// `work`, from the default base.
    pub fn new(work: Work, policy: Policy) -> Self {
        Self { work, policy, base: None, spec: None }
    }
}

/// Where a session's work comes from.
#[derive(Debug, Clone)]
pub enum Work {
    /// A goal in words, which an agent plans.
    Goal(String),
    /// A plan, which needs no further approval.
    Plan(Plan),
    /// An issue on the code host, as the goal. The pull request closes it.
    Issue(u64),
    /// The open findings of a stored review.
    Fix(RecordId),
}

/// What a person tells a session.
#[derive(Debug, Clone)]
pub enum Steer {
    /// Approves the plan, or their own version of it.
    Approve(Option<Plan>),
    /// Answers a question, asks for a change, or wakes the session.
    Comment(String),
    /// Goes on after an interruption or a block, with the agents and budgets of today's settings.
    ///
    /// If set-up or the gates could not test the work, it also takes the edits to their settings.
    Resume {
        /// Tasks to go on without, along with those that depend on them.
        skip: Vec<TaskId>,
        /// Go on although the repository has no CI.
        accept_without_ci: bool,
        /// Corrections to the gates. A session that has stopped for another reason refuses them.
        gates: GateOverrides,
    },
    /// Stops its agents, and ends it for good.
    Cancel,
}

/// The pull request that [`watch`] looks after.
#[derive(Debug, Clone)]
pub enum WatchTarget {
    /// That of a session.
    Session(RecordId),
    /// Any pull request. One that has no session yet gets one.
    PullRequest {
        /// A URL, `owner/repo#7` or a number.
        pr: String,
        /// Consent to run the code of somebody else's pull request.
        trust: bool,
    },
}

/// Opens a session, once all that costs nothing to check is in order, and drives it.
///
/// Cancelling the token interrupts the session, which can then be resumed.
pub async fn start(
    orch: &Orch,
    start: Start,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<SessionRecord> {
    launch(orch, open::charter(orch, start).await?, Mode::ToRest, progress, cancel).await
}

/// Journals what a person said, and drives the session on.
///
/// If another process is driving it, that one acts on the news, and this returns at once; a
/// cancellation waits until that driver has stopped its children.
pub async fn steer(
    orch: &Orch,
    id: &RecordId,
    steer: Steer,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<SessionRecord> {
    let store = orch.store();
    let mut journal = Journal::open(store, id)?;
    let (orch, event) = match steer {
        // Cancelling needs no repository, so it works after that is gone.
        Steer::Cancel => {
            // With no driver to stop them, jobs may still be running on workers.
            let orphans: Vec<_> = journal.session().running().collect();
            journal.tell(&Event::Cancelled)?;
            store.driver_gone(id).await?;
            journal.settle()?;
            workers::stop(orch, id, &orphans).await?;
            return record(orch, id).await;
        }
        Steer::Approve(plan) => (at_home(orch, id).await?, Event::PlanApproved { plan }),
        Steer::Comment(text) => {
            (at_home(orch, id).await?, Event::Commented(Request { text, comment: None }))
        }
        Steer::Resume { skip, accept_without_ci, gates } => {
            let orch = at_home(orch, id).await?;
            let correction = correction::find(&orch, journal.session(), gates, progress).await?;
            let correction = correction.map(Box::new);
            let resumption =
                Resumption { skip, accept_without_ci, correction, ..resumption(&orch)? };
            (orch, Event::Resumed(resumption))
        }
    };
    let lock = store.drive(id)?;
    journal.tell(&event)?;
    // A driver that was about to leave has either seen the event or let go by now.
    match lock.map_or_else(|| store.drive(id), |lock| Ok(Some(lock)))? {
        Some(lock) => drive(&orch, journal, lock, Mode::ToRest, progress, cancel).await,
        None => {
            progress.note(format!("another process is driving session {id}, and has been told"));
            record(&orch, id).await
        }
    }
}

/// Looks after a pull request until it is merged or closed: its checks, conflicts and comments.
///
/// With `once`, it does what is due now, and returns rather than wait for checks or for news.
pub async fn watch(
    orch: &Orch,
    target: WatchTarget,
    once: bool,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<SessionRecord> {
    let mode = if once { Mode::WatchOnce } else { Mode::Watch };
    let id = match target {
        WatchTarget::Session(id) => id,
        WatchTarget::PullRequest { pr, trust } => match open::adopt(orch, &pr, trust).await? {
            open::Adopted::Known(id) => id,
            open::Adopted::New(charter) => {
                return launch(orch, *charter, mode, progress, cancel).await;
            }
        },
    };
    let orch = at_home(orch, &id).await?;
    let lock = orch.store().drive(&id)?.ok_or_else(|| SessionError::Driven(id.clone()))?;
    let mut journal = Journal::open(orch.store(), &id)?;
    if !journal.session().charter().policy.session.pull_request {
        return Err(SessionError::NoPullRequest(id));
    }
    let agenda = journal.session().agenda(Timestamp::now());
    if agenda.status == Status::Interrupted || agenda.halts.iter().any(|it| it.cause.is_unknown()) {
        journal.tell(&Event::Resumed(resumption(&orch)?))?;
    }
    drive(&orch, journal, lock, mode, progress, cancel).await
}

/// Journals that a person has merged the session's pull request, or put it in the merge queue.
pub fn merged(
    orch: &Orch,
    id: &RecordId,
    commit: CommitId,
    queued: bool,
    forced: Option<String>,
) -> Result<()> {
    let (mut journal, event) =
        (Journal::open(orch.store(), id)?, Event::Merged { commit, queued, forced });
    // The command is run again after a crash.
    if orch.store().events::<Event>(id, 0)?.iter().all(|entry| entry.event != event) {
        journal.state(&[event])?;
    }
    journal.settle()
}

/// All that a session's journal says.
pub fn load(orch: &Orch, id: &RecordId) -> Result<Session> {
    Journal::open(orch.store(), id).map(Journal::into_session)
}

/// A session as it stands, and as its branches do. One that has work to do and no driver is
/// interrupted.
pub async fn record(orch: &Orch, id: &RecordId) -> Result<SessionRecord> {
    let is_driven = orch.store().is_driven(id)?;
    let mut session = load(orch, id)?;
    let mut record = session.record(Timestamp::now());
    if !is_driven && record.status == Status::Running {
        let interruption = Entry { at: record.updated_at, event: Event::Interrupted };
        session.apply(interruption).map_err(|source| SessionError::journal(id, source))?;
        record = session.record(Timestamp::now());
    }
    // A record still opens once its repository is gone or unreadable. It then offers no merge.
    let dir = orch.store().summary(id)?.dir;
    let launcher = orch.launcher().clone().plain();
    if let Some(repo) = dir.and_then(|dir| Repo::locate(&dir, launcher))
        && let Ok(drifts) = branches::drifts(&repo, &record).await
    {
        if is_driven && record.status == Status::Done && !drifts.is_empty() {
            // Its driver has yet to move the branch.
            return Ok(SessionRecord { status: Status::Running, next: Vec::new(), ..record });
        }
        record.reconcile(&drifts);
    }
    Ok(record)
}

/// Lists records like [`Store::list`](crate::store::Store::list), but holds each session that is
/// stored as done against its branches.
pub async fn list(orch: &Orch, filter: Filter<'_>) -> Result<Vec<Summary>> {
    let mut items = orch.store().list(filter)?;
    for item in items.iter_mut().filter(|item| item.status == Status::Done.as_str()) {
        // One damaged journal must not hide the other records.
        if let Ok(record) = record(orch, &item.id).await {
            item.status = record.status.to_string();
        }
    }
    Ok(items)
}

async fn launch(
    orch: &Orch,
    charter: Charter,
    mode: Mode,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<SessionRecord> {
    open::check(orch, &charter, progress, cancel).await?;
    let (journal, lock) = Journal::create(orch, charter)?;
    drive(orch, journal, lock, mode, progress, cancel).await
}

/// The engine in the checkout where the session was started, which must still be there.
async fn at_home(orch: &Orch, id: &RecordId) -> Result<Orch> {
    let orch = orch.at(&orch.store().summary(id)?).await?;
    orch.repo()?;
    Ok(orch)
}

/// The agents and budgets that the settings give today.
fn resumption(orch: &Orch) -> Result<Resumption> {
    let limits = orch.policy()?.session;
    Ok(Resumption {
        agents: Some(orch.roster()?.members()),
        max_cost_usd: limits.max_cost_usd,
        max_tokens: limits.max_tokens,
        ..Resumption::default()
    })
}
