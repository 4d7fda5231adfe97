//! Running a session's jobs on other machines.
//!
//! The state machine and the journal stay with the driver. It pushes a job's order, with the commits
//! that it names, to a git remote, and puts a small [`Ticket`] in a [`Queue`]. A [`Worker`] fetches
//! the order, runs it with the code that runs a local job, and pushes the result before it answers.
//!
//! A queue may hand out a job twice, and may lose an answer, so the remote is the authority: every
//! attempt looks there for a result first, and of two results the first to be pushed wins.

mod depot;
mod dispatch;
mod parcel;
mod queue;
mod site;
mod worker;

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use orch_core::{
    id::RecordId,
    session::{Charter, JobId, Status},
};
use orch_git::Repo;

use self::depot::Depot;
pub(super) use self::dispatch::Dispatcher;
pub use self::{
    queue::{Ending, JobKey, Pulse, Queue, Ticket},
    worker::{Slot, Worker},
};
use super::job::Fault;
use crate::{
    Error, Orch,
    progress::Progress,
    settings::Cluster,
    store::{Filter, Kind},
    workspace,
};

/// How long a worker has to stop a job and push what there is of it.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

/// The wait before the queue or the remote is tried again.
const PAUSE: Duration = Duration::from_secs(2);

/// Why the workers cannot be reached, or this machine cannot be one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkersError {
    /// The queue does not answer. The same call may work later.
    #[error("{0}")]
    Unavailable(String),
    /// The queue says no.
    #[error("{0}")]
    Refused(String),
    /// The remote cannot be pushed to.
    #[error("cannot push to `executor.remote`; check its URL, and that git can log in to it")]
    Remote(#[source] orch_git::Error),
    /// A job was asked to stop, and did not say that it had.
    #[error("a worker has not confirmed that it stopped its job; it may be down")]
    Unconfirmed,
    /// Another worker has this home folder.
    #[error("a worker is running in {} already; raise its `--jobs` instead", .0.display())]
    Occupied(PathBuf),
}

/// Where a session's agents and gates run.
pub(super) enum Venue {
    Here,
    Workers,
}

/// If jobs go to workers, checks all that the driver can know of them before anything is spent.
pub(super) async fn check(orch: &Orch, charter: &Charter) -> Result<Venue, Error> {
    if orch.settings().cluster()?.is_none() {
        return Ok(Venue::Here);
    }
    let (repo, base) = (orch.repo()?, &charter.base.commit);
    workspace::commands_of(&charter.policy, &workspace::files_of(repo, base).await?)?;

    let mut rules = repo.list_paths(base).await?;
    rules.retain(|path| path.rsplit('/').next() == Some(".gitattributes"));
    let rules = repo.read_files(base, &rules).await?.into_values().collect::<Vec<_>>().join(&b'\n');
    let is_lfs = |line: &str| !line.trim_start().starts_with('#') && line.contains("filter=lfs");
    if String::from_utf8_lossy(&rules).lines().any(is_lfs) {
        let problem = "this repository uses Git LFS, whose files do not travel to workers";
        let error = orch.settings().refuse_executor("kind", problem);
        return Err(error
            .help("set `kind = \"local\"` for it, in a file passed with --config")
            .into());
    }

    reach(orch, Some(repo)).await.map(|()| Venue::Workers)
}

/// Fails unless this machine can use the queue, and can push to the remote from `repo`.
pub(crate) async fn reach(orch: &Orch, repo: Option<&Repo>) -> Result<(), Error> {
    let Some((cluster, queue)) = link(orch)? else { return Ok(()) };
    let repo = match repo {
        Some(repo) => repo.clone(),
        // git pushes only from a repository, though an empty one will do.
        None => Repo::cache(&orch.home().join("worker"), "empty", orch.launcher().clone()).await?,
    };
    let depot = Depot::new(&repo, &cluster);
    tokio::try_join!(depot.check(), queue.check())?;
    Ok(())
}

/// How agents and gates are confined, in the words of a session's record.
pub(super) async fn isolation(orch: &Orch) -> Result<String, Error> {
    Ok(match orch.settings().cluster()? {
        Some(_) => "as each worker sets it".to_owned(),
        None => orch.sandbox().await?.level().to_string(),
    })
}

/// Stops those of `jobs` that workers still have.
pub(super) async fn stop(orch: &Orch, session: &RecordId, jobs: &[JobId]) -> Result<(), Error> {
    let Some(queue) = orch.setup().queue.as_deref() else { return Ok(()) };
    if orch.settings().cluster()?.is_some() {
        let keys: Vec<_> =
            jobs.iter().map(|&job| JobKey { session: session.clone(), job }).collect();
        try_join_all(keys.iter().map(|key| stop_one(queue, key))).await?;
    }
    Ok(())
}

async fn stop_one(queue: &dyn Queue, key: &JobKey) -> Result<(), WorkersError> {
    let stopped = tokio::time::timeout(STOP_PATIENCE, queue.stop(key)).await;
    stopped.unwrap_or(Err(WorkersError::Unconfirmed))
}

/// Removes from the remote the refs of this repository's jobs that are over, having fetched them.
pub(crate) async fn sweep(orch: &Orch, progress: &Progress) -> Result<(), Error> {
    let Some(cluster) = orch.settings().cluster()? else { return Ok(()) };
    let depot = Depot::new(orch.repo()?, &cluster);
    // Before any journal is read, so that each of these refs is of a job that its journal knows.
    let listed = depot.list().await?;
    let filter =
        Filter { kind: Some(Kind::Session), repo: Some(orch.repo_key()), ..Filter::default() };
    let mut spent = Vec::new();
    for record in orch.store().list(filter)? {
        let folder = depot::folder(&record.id)?;
        let mut refs: Vec<_> = listed.iter().filter(|name| depot::is_in(name, &folder)).collect();
        if refs.is_empty() || orch.store().is_driven(&record.id)? {
            continue;
        }
        let Ok(session) = super::load(orch, &record.id) else { continue };
        let is_cancelled = record.status == Status::Cancelled.to_string();
        for job in session.running().filter(|_| !is_cancelled) {
            let running = JobKey { session: record.id.clone(), job }.folder()?;
            refs.retain(|name| !depot::is_in(name, &running));
        }
        depot.fetch(&folder).await?;
        spent.extend(refs.into_iter().cloned());
    }
    if !spent.is_empty() {
        depot.delete(&spent).await?;
        progress.note(format!("removed {} refs of finished jobs from the remote", spent.len()));
    }
    Ok(())
}

type Link = (Cluster, Arc<dyn Queue>);

/// The way to the workers, if the settings send jobs to them.
fn link(orch: &Orch) -> Result<Option<Link>, Error> {
    orch.settings().cluster()?.map(|cluster| Ok((cluster, queue_of(orch)?))).transpose()
}

fn queue_of(orch: &Orch) -> Result<Arc<dyn Queue>, Error> {
    orch.setup().queue.clone().ok_or_else(|| {
        let error = orch.settings().refuse_executor("kind", "this orch was built without Temporal");
        let help = "install it again, from its source folder, with \
                    `cargo install --locked --path crates/orch-cli --features temporal`";
        error.help(help).into()
    })
}

/// An error with its causes, in one line.
pub(crate) fn explain(error: impl std::error::Error) -> String {
    Fault::from(error).into()
}
