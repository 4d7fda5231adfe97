//! Pooled, detached worktrees.
//!
//! Adding and removing a worktree costs several times as much as moving one to another commit, and
//! loses its build folder. So a worktree lives in a *slot*, and is leased again and again:
//!
//! ```text
//! <folder>/<repository's key>/
//!     lock              held while slots are chosen, added, rescued or removed
//!     writer-0/         the worktree
//!     writer-0.slot/
//!         lock          held for the length of a lease
//!         hold          held by the keeper of each process in the worktree
//!         lease.json    the last writer's starting commit, rescue ref and copied files
//!         gitfile       the worktree's `.git` file, and
//!         admin/        the folder that it points to, both as they were when last clean
//!         state/        for the caller's notes about the worktree
//! ```

mod admin;
mod capture;
mod disk;
mod lease;
mod reviewer;
mod slot;
mod submodules;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use orch_core::id::CommitId;

use self::disk::FileLock;
pub use self::lease::{Activity, Lease};
pub use self::reviewer::ReviewerLease;
pub use self::slot::SlotId;
use self::slot::{Kind, Slot};
pub use self::writer::{Checkout, WriterLease};
use crate::error::At;
use crate::{Error, OwnRef, Repo, Result};

/// The most workspaces of one kind that a repository can have.
pub const MAX_WORKSPACES: u16 = 256;

/// A repository's workspaces. Any number of threads and processes may share them.
///
/// Writers and reviewers never share a worktree, so nothing that an author leaves behind can reach
/// the model that judges its work.
#[derive(Debug, Clone)]
pub struct Pool {
    repo: Repo,
    folder: PathBuf,
}

/// What [`Pool::clean`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Cleaned {
    /// The workspaces that were removed.
    pub removed: Vec<PathBuf>,
    /// The refs that unfinished work was saved to first.
    pub rescued: Vec<OwnRef>,
    /// The workspaces that are leased, and were left alone.
    pub busy: Vec<PathBuf>,
    /// The workspaces that could not be saved or removed, and why.
    pub kept: Vec<(PathBuf, Error)>,
}

impl Pool {
    /// The pool of `repo` under `folder`, which other repositories may share. Creates nothing yet.
    pub fn new(repo: Repo, folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().join(repo.key()), repo }
    }

    /// The repository that the workspaces belong to.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Leases a workspace to change, build or test in. Ignored files, such as a build folder, are
    /// still there from its last use.
    pub async fn writer(&self, checkout: Checkout) -> Result<WriterLease> {
        let start = self.repo.resolve(checkout.commit.as_str()).await?;
        let slot = self.claim(Kind::Writer, checkout.preferred).await?;
        WriterLease::open(slot, start, checkout).await
    }

    /// Leases a workspace to read `commit` in, without the paths that match `leave_out`, which are
    /// patterns as in `.gitignore`.
    ///
    /// Nothing that the commit names is followed: a symlink is a plain file that holds its target,
    /// submodules are empty, and LFS files are their pointers.
    pub async fn reviewer(
        &self,
        commit: &CommitId,
        leave_out: &[impl AsRef<str>],
    ) -> Result<ReviewerLease> {
        let start = self.repo.resolve(commit.as_str()).await?;
        ReviewerLease::open(self.claim(Kind::Reviewer, None).await?, start, leave_out).await
    }

    /// Saves the work of every lease that was never released to its rescue ref, and returns the
    /// refs that this call wrote. After it, a rescue ref that does not exist means no work.
    ///
    /// A workspace that cannot be saved is left as it is, and [`Pool::clean`] says why.
    pub async fn rescue(&self) -> Result<Vec<OwnRef>> {
        let (folder, _lock) = self.lock().await?;
        self.rescue_all(&folder).await
    }

    /// Removes the idle workspaces, having saved any unfinished work. No other worktree is touched.
    pub async fn clean(&self) -> Result<Cleaned> {
        let mut cleaned = Cleaned::default();
        if !self.folder.exists() {
            return Ok(cleaned);
        }
        let (folder, _lock) = self.lock().await?;
        for id in SlotId::all_in(&folder)? {
            let path = id.worktree_in(&folder);
            let Some(slot) = Slot::try_lock(&self.repo, &folder, id)? else {
                cleaned.busy.push(path);
                continue;
            };
            let removal = async {
                cleaned.rescued.extend(capture::rescue(&slot).await?);
                slot.remove().await
            };
            match removal.await {
                Ok(()) => cleaned.removed.push(path),
                Err(error) => cleaned.kept.push((path, error)),
            }
        }
        Ok(cleaned)
    }

    /// Takes the preferred slot, or else the first that is free, which is the likeliest to be warm.
    async fn claim(&self, kind: Kind, preferred: Option<SlotId>) -> Result<Slot> {
        let (folder, _lock) = self.lock().await?;
        if kind == Kind::Writer {
            self.rescue_all(&folder).await?;
        }
        let in_order = (0..MAX_WORKSPACES).map(|index| SlotId { kind, index });
        for id in preferred.filter(|id| id.kind == kind).into_iter().chain(in_order) {
            let slot = Slot::try_lock(&self.repo, &folder, id)?;
            if let Some(slot) = slot.filter(|_| !capture::is_unsaved(&folder, id)) {
                return Ok(slot);
            }
        }
        Err(Error::PoolFull)
    }

    async fn rescue_all(&self, folder: &Path) -> Result<Vec<OwnRef>> {
        let mut rescued = Vec::new();
        for id in SlotId::all_in(folder)? {
            if capture::is_unsaved(folder, id)
                && let Some(slot) = Slot::try_lock(&self.repo, folder, id)?
            {
                // One that fails stays unsaved, so it is not leased, and holds up no other.
                rescued.extend(capture::rescue(&slot).await.unwrap_or_default());
            }
        }
        Ok(rescued)
    }

    /// The pool's folder, as git will spell it, and its lock.
    async fn lock(&self) -> Result<(PathBuf, FileLock)> {
        fs::create_dir_all(&self.folder).at(&self.folder)?;
        let folder = self.folder.canonicalize().at(&self.folder)?;
        let lock = FileLock::wait(folder.join("lock")).await?;
        Ok((folder, lock))
    }
}
