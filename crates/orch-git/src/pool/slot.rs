//! One place in the pool: its lock, its workspace and its notes.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use orch_core::id::CommitId;
use serde::{Deserialize, Serialize};

use super::disk::{FileLock, remove};
use super::installed::Installed;
use crate::error::At;
use crate::repo::key;
use crate::run::blocking;
use crate::{Error, OwnRef, RefWrite, Repo, Result};

/// The slot's folder for orch's own indexes: one for the workspace, and one for each submodule.
const INDEXES: &str = "indexes";

/// How long to wait for the processes of a killed orch. Their keeper needs about two seconds.
const HOLD_TIMEOUT: Duration = Duration::from_secs(30);

/// Names a workspace within its pool, so that a later lease can ask for the same folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SlotId {
    pub(super) kind: Kind,
    pub(super) index: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Writer,
    Gates,
    Reviewer,
}

impl SlotId {
    /// A small number that no other lease of the same kind and pool has at the same time.
    pub fn index(self) -> u16 {
        self.index
    }

    /// Gates get a parent folder of their own, so that what they build in `..` can be removed.
    pub(super) fn workspace_in(self, pool: &Path) -> PathBuf {
        let outermost = self.outermost_in(pool);
        if self.kind == Kind::Gates { outermost.join(self.to_string()) } else { outermost }
    }

    /// The workspace, or its own parent folder.
    pub(super) fn outermost_in(self, pool: &Path) -> PathBuf {
        pool.join(self.to_string())
    }

    pub(super) fn folder_in(self, pool: &Path) -> PathBuf {
        pool.join(format!("{self}.slot"))
    }

    pub(super) fn all_in(pool: &Path) -> Result<Vec<Self>> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let index = name.strip_suffix(".slot")?.split_once('-')?.1.parse().ok()?;
            let ids = [Kind::Writer, Kind::Gates, Kind::Reviewer].map(|kind| Self { kind, index });
            ids.into_iter().find(|id| id.folder_in(pool) == entry.path())
        };
        let mut ids: Vec<_> = fs::read_dir(pool).at(pool)?.flatten().filter_map(parse).collect();
        ids.sort();
        Ok(ids)
    }
}

impl fmt::Display for SlotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Writer => write!(f, "writer-{}", self.index),
            Kind::Gates => write!(f, "gates-{}", self.index),
            Kind::Reviewer => write!(f, "reviewer-{}", self.index),
        }
    }
}

/// A slot that this process has locked.
#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub(super) repo: Repo,
    pub(super) id: SlotId,
    pub(super) workspace: PathBuf,
    pub(super) folder: PathBuf,
    _lock: Arc<FileLock>,
}

impl Slot {
    pub(super) fn try_lock(repo: &Repo, pool: &Path, id: SlotId) -> Result<Option<Self>> {
        let folder = id.folder_in(pool);
        fs::create_dir_all(folder.join(INDEXES)).at(&folder)?;
        Ok(FileLock::try_take(&folder.join("lock"))?.map(|lock| Self {
            repo: repo.clone(),
            id,
            workspace: id.workspace_in(pool),
            folder,
            _lock: Arc::new(lock),
        }))
    }

    pub(super) fn hold_file(&self) -> PathBuf {
        self.folder.join("hold")
    }

    pub(super) fn state_dir(&self) -> PathBuf {
        self.folder.join("state")
    }

    pub(super) fn pool(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// What lies beside the workspace, if it has a parent folder of its own.
    pub(super) fn beside_workspace(&self) -> Vec<PathBuf> {
        let parent = (self.id.kind == Kind::Gates).then(|| self.id.outermost_in(self.pool()));
        let entries = parent.into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| *path != self.workspace).collect()
    }

    /// Orch's index for the folder at `prefix` in the workspace.
    pub(super) fn index_of(&self, prefix: &Path) -> PathBuf {
        self.folder.join(INDEXES).join(format!("of{}", key(prefix, prefix.as_os_str().as_bytes())))
    }

    /// Waits until no process of an earlier user is left in the workspace.
    pub(super) async fn wait_until_quiet(&self) -> Result<()> {
        let hold = self.hold_file();
        let released = tokio::time::timeout(HOLD_TIMEOUT, orch_process::wait_for_release(&hold));
        released.await.map_err(|_| Error::StillInUse(self.workspace.clone()))?.at(&hold)
    }

    /// Keeps the user's git from collecting `commit` while the workspace borrows it.
    pub(super) async fn pin(&self, commit: &CommitId) -> Result<()> {
        self.repo.set_ref(&self.pin_name()?, commit).await.map(drop)
    }

    pub(super) async fn unpin(&self) -> Result<()> {
        let name = self.pin_name()?;
        if self.repo.read_ref(&name).await?.is_some() {
            self.repo.write_refs(&[RefWrite::Delete(name)]).await?;
        }
        Ok(())
    }

    /// Removes the workspace, and all that is noted about it.
    pub(super) async fn empty(&self) -> Result<()> {
        self.on_disk(|slot| {
            Installed::forget(&slot.folder)?;
            let indexes = slot.folder.join(INDEXES);
            [&slot.workspace, &slot.state_dir(), &indexes]
                .into_iter()
                .try_for_each(|it| remove(it))?;
            fs::create_dir(&indexes).at(&indexes)
        })
        .await
    }

    /// Removes the workspace and the slot. The caller holds the pool's lock.
    pub(super) async fn remove(&self) -> Result<()> {
        self.wait_until_quiet().await?;
        self.unpin().await?;
        self.on_disk(|slot| {
            remove(&slot.id.outermost_in(slot.pool())).and_then(|()| remove(&slot.folder))
        })
        .await
    }

    /// Runs file operations off the runtime, keeping the slot locked even if the caller gives up.
    pub(super) async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = self.clone();
        blocking(move || work(&slot)).await
    }

    /// Several pools may serve one repository, each with slots of the same names.
    fn pin_name(&self) -> Result<OwnRef> {
        let name = key(Path::new(&self.id.to_string()), self.folder.as_os_str().as_bytes());
        OwnRef::hidden(format_args!("workspaces/{name}"))
    }
}
