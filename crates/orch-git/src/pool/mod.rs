//! Pooled workspaces: plain folders that share nothing writable with the user's repository.
//!
//! orch fills and reads a workspace through the user's git folder, with an index of its own. Agents and
//! gates find a throwaway repository there instead. Filling a folder costs several times as much as
//! moving one to another commit, and loses its packages. So a workspace lives in a *slot*, and is
//! leased again and again:
//!
//! ```text
//! <folder>/<repository's key>/
//!     lock                held while slots are chosen, rescued or removed
//!     submodules/         clones of the submodules that the user lacks
//!     writer-0/           the workspace; likewise gates-0 and reviewer-0
//!     writer-0.slot/
//!         lock            held for the length of a lease
//!         hold            held by the keeper of each process in the workspace
//!         indexes/        orch's own
//!         lease.json      the last lease's starting commit, rescue ref and copied files
//!         installed.json  what the last set-up read and made
//!         state/          for the caller's notes about the workspace
//! ```

mod agent_git;
mod caches;
mod capture;
mod cargo;
mod defects;
mod disk;
mod folder;
mod installed;
mod lease;
mod left_out;
mod migrate;
mod new_files;
mod reads;
mod rescue;
mod reviewer;
mod setup;
mod slot;
mod staging;
mod submodules;
mod terms;
mod throwaway;
mod untracked;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use orch_core::id::CommitId;

pub use self::agent_git::INCLUDE_KEY;
use self::disk::FileLock;
pub use self::lease::Lease;
pub use self::left_out::{Omission, Work};
pub use self::reviewer::ReviewerLease;
pub use self::setup::{DueSetup, SetupEnd, SetupKey};
pub use self::slot::SlotId;
use self::slot::{Kind, Slot};
use self::terms::Terms;
pub use self::writer::{Checkout, WriterLease};
use crate::error::At;
use crate::{Error, OwnRef, Repo, Result};

/// The most workspaces of one kind that a repository can have.
pub const MAX_WORKSPACES: u16 = 256;

/// A repository's workspaces. Any number of threads and processes may share them.
///
/// Agents, gates and reviewers never share a workspace, so nothing that an author leaves behind can
/// reach what judges its work.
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

    /// Leases a workspace to change, build or test in. Beside the commit's files it holds
    /// only caches that check themselves, and set-up's output for [`WriterLease::begin_setup`] to judge.
    pub async fn writer(&self, checkout: Checkout) -> Result<WriterLease> {
        let start = self.repo.resolve(checkout.commit.as_str()).await?;
        let slot = self.claim(checkout.kind, checkout.preferred).await?;
        Box::pin(WriterLease::open(slot, start, checkout)).await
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
        let slot = self.claim(Kind::Reviewer, None).await?;
        Box::pin(ReviewerLease::open(slot, start, leave_out)).await
    }

    /// Saves the work of every lease that was never released to its rescue ref, and returns the
    /// refs that this call wrote. After it, a rescue ref that does not exist means no work.
    ///
    /// A workspace that cannot be saved is left as it is, and [`Pool::clean`] says why.
    pub async fn rescue(&self) -> Result<Vec<OwnRef>> {
        let (folder, _lock) = self.lock().await?;
        self.rescue_all(&folder).await
    }

    /// Removes the idle workspaces, having saved any unfinished work.
    pub async fn clean(&self) -> Result<Cleaned> {
        let mut cleaned = Cleaned::default();
        if !self.folder.exists() {
            return Ok(cleaned);
        }
        let (folder, _lock) = self.lock().await?;
        for id in SlotId::all_in(&folder)? {
            let path = id.workspace_in(&folder);
            let Some(slot) = Slot::try_lock(&self.repo, &folder, id)? else {
                cleaned.busy.push(path);
                continue;
            };
            let removal = async {
                cleaned.rescued.extend(finish_last_use(&slot).await?);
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
        self.rescue_all(&folder).await?;
        let in_order = (0..MAX_WORKSPACES).map(|index| SlotId { kind, index });
        for id in preferred.filter(|id| id.kind == kind).into_iter().chain(in_order) {
            let slot = Slot::try_lock(&self.repo, &folder, id)?;
            if let Some(slot) = slot.filter(|_| !is_unfinished(&id.folder_in(&folder))) {
                return Ok(slot);
            }
        }
        Err(Error::PoolFull)
    }

    async fn rescue_all(&self, folder: &Path) -> Result<Vec<OwnRef>> {
        let mut rescued = Vec::new();
        for id in SlotId::all_in(folder)? {
            if is_unfinished(&id.folder_in(folder))
                && let Some(slot) = Slot::try_lock(&self.repo, folder, id)?
            {
                // One that fails stays unsaved, so it is not leased, and holds up no other.
                rescued.extend(finish_last_use(&slot).await.unwrap_or_default());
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

/// Whether the slot in `folder` needs [`finish_last_use`] before it can be leased.
fn is_unfinished(folder: &Path) -> bool {
    Terms::is_unsaved(folder) || migrate::is_linked(folder)
}

/// Saves the work that the slot's last use left, and returns the ref if it wrote one.
async fn finish_last_use(slot: &Slot) -> Result<Option<OwnRef>> {
    if migrate::is_linked(&slot.folder) {
        migrate::unlink(slot).await
    } else {
        rescue::rescue(slot).await
    }
}
