//! The refs on the remote through which orders and results travel.
//!
//! A job's are in `refs/orch/SESSION/queue/JOB/`, under the same names on every machine.

use orch_core::id::{CommitId, RecordId};
use orch_git::{OwnRef, Remote, Repo, Result};
use tokio::sync::Semaphore;

use super::{JobKey, WorkersError};
use crate::settings::Cluster;

/// The most connections to the remote at once. By default, sshd turns away those past ten.
const MAX_CONNECTIONS: usize = 8;

/// One of a job's refs.
#[derive(Debug, Clone, Copy)]
pub(super) enum Shelf {
    /// What to do. The driver writes it, once.
    Order,
    /// What the attempts that were stopped have left. Each adds to the last.
    Saved,
    /// How the job went. The first attempt to finish writes it.
    Result,
}

impl JobKey {
    pub(super) fn folder(&self) -> Result<OwnRef> {
        OwnRef::hidden(format_args!("{}/queue/{}", self.session, self.job))
    }

    pub(super) fn shelf(&self, shelf: Shelf) -> Result<OwnRef> {
        let name = match shelf {
            Shelf::Order => "order",
            Shelf::Saved => "saved",
            Shelf::Result => "result",
        };
        OwnRef::hidden(format_args!("{}/queue/{}/{name}", self.session, self.job))
    }
}

/// The folder of all that a session has on the remote.
pub(super) fn folder(session: &RecordId) -> Result<OwnRef> {
    OwnRef::hidden(format_args!("{session}/queue"))
}

pub(super) fn is_in(name: &OwnRef, folder: &OwnRef) -> bool {
    name.as_str().strip_prefix(folder.as_str()).is_some_and(|rest| rest.starts_with('/'))
}

/// The remote, as one repository sees it.
pub(super) struct Depot {
    pub(super) repo: Repo,
    remote: Remote,
    connections: Semaphore,
}

impl Depot {
    pub(super) fn new(repo: &Repo, cluster: &Cluster) -> Self {
        let connections = Semaphore::new(MAX_CONNECTIONS);
        Self { repo: repo.clone(), remote: Remote::new(&cluster.remote), connections }
    }

    pub(super) async fn check(&self) -> Result<(), WorkersError> {
        self.repo.check_push(&self.remote).await.map_err(WorkersError::Remote)
    }

    pub(super) async fn fetch(&self, folder: &OwnRef) -> Result<()> {
        let _turn = self.connections.acquire().await;
        self.repo.fetch_own(&self.remote, folder).await
    }

    /// What a job's shelf held when it was last fetched.
    pub(super) async fn read(&self, key: &JobKey, shelf: Shelf) -> Result<Option<CommitId>> {
        Ok(self.repo.read_ref(&key.shelf(shelf)?).await?.map(|tip| tip.commit))
    }

    /// Puts `parcel` on a job's shelf, unless somebody else's has got there first.
    pub(super) async fn put(&self, key: &JobKey, shelf: Shelf, parcel: &CommitId) -> Result<()> {
        let Err(error) = self.push(parcel, &key.shelf(shelf)?).await else { return Ok(()) };
        // Hosts refuse the loser of a race each in their own words, so only a look can tell.
        self.fetch(&key.folder()?).await?;
        match self.read(key, shelf).await? {
            Some(first) if !self.repo.is_ancestor(&first, parcel).await? || first == *parcel => {
                Ok(())
            }
            _ => Err(error),
        }
    }

    pub(super) async fn push(&self, commit: &CommitId, name: &OwnRef) -> Result<()> {
        let _turn = self.connections.acquire().await;
        self.repo.push_own(&self.remote, commit, name).await
    }

    /// The refs that any session has on the remote.
    pub(super) async fn list(&self) -> Result<Vec<OwnRef>> {
        let refs = self.repo.ls_remote(&self.remote, &["refs/orch/*"]).await?;
        refs.keys().filter_map(|name| name.strip_prefix("refs/orch/")).map(OwnRef::hidden).collect()
    }

    pub(super) async fn delete(&self, names: &[OwnRef]) -> Result<()> {
        self.repo.delete_own(&self.remote, names).await
    }
}
