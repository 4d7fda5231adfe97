//! One place in the pool: its lock, and the making, resetting and removing of its worktree.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use bstr::ByteSlice;
use orch_core::id::CommitId;
use serde::{Deserialize, Serialize};

use super::admin::Admin;
use super::disk::{FileLock, remove};
use crate::error::At;
use crate::run::{Git, blocking};
use crate::{Error, Repo, Result};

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
    Reviewer,
}

impl SlotId {
    /// A small number that no other lease of the same kind and pool has at the same time.
    pub fn index(self) -> u16 {
        self.index
    }

    pub(super) fn worktree_in(self, pool: &Path) -> PathBuf {
        pool.join(self.to_string())
    }

    pub(super) fn folder_in(self, pool: &Path) -> PathBuf {
        pool.join(format!("{self}.slot"))
    }

    pub(super) fn all_in(pool: &Path) -> Result<Vec<Self>> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let index = name.strip_suffix(".slot")?.split_once('-')?.1.parse().ok()?;
            let ids = [Kind::Writer, Kind::Reviewer].map(|kind| Self { kind, index });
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
            Kind::Reviewer => write!(f, "reviewer-{}", self.index),
        }
    }
}

/// How to bring a worktree to a commit.
pub(super) struct Reset<'a> {
    pub(super) commit: &'a CommitId,
    /// Also remove ignored files.
    pub(super) pristine: bool,
    /// Remove these paths even if they are ignored.
    pub(super) stale: &'a [String],
    /// Check out for a reviewer, by these sparse-checkout patterns.
    pub(super) inert: Option<&'a str>,
}

/// A slot that this process has locked.
#[derive(Debug, Clone)]
pub(super) struct Slot {
    pub(super) repo: Repo,
    pub(super) id: SlotId,
    pub(super) worktree: PathBuf,
    pub(super) folder: PathBuf,
    _lock: Arc<FileLock>,
}

impl Slot {
    pub(super) fn try_lock(repo: &Repo, pool: &Path, id: SlotId) -> Result<Option<Self>> {
        let folder = id.folder_in(pool);
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(FileLock::try_take(&folder.join("lock"))?.map(|lock| Self {
            repo: repo.clone(),
            id,
            worktree: id.worktree_in(pool),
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

    pub(super) fn admin(&self) -> Option<Admin> {
        Admin::of_existing(&self.worktree, &self.folder)
    }

    /// Waits until no process of an earlier user is left in the worktree.
    pub(super) async fn wait_until_quiet(&self) -> Result<()> {
        let hold = self.hold_file();
        let released = tokio::time::timeout(HOLD_TIMEOUT, orch_process::wait_for_release(&hold));
        released.await.map_err(|_| Error::StillInUse(self.worktree.clone()))?.at(&hold)
    }

    /// A git command in the worktree. It names both folders, so that whatever has become of the
    /// `.git` file, git cannot wander up into another repository.
    pub(super) fn git(&self, admin: &Admin, command: &'static str) -> Git {
        Git::new(&self.repo.launcher.clone().hold(self.hold_file()), &self.worktree, command)
            .needs(self.repo.common_dir())
            .env("GIT_DIR", admin.path())
            .env("GIT_WORK_TREE", &self.worktree)
            .config("core.logAllRefUpdates", "false")
            .config("core.ignoreStat", "false")
    }

    /// Brings the worktree to a commit: by recycling it, or failing that by making it anew.
    pub(super) async fn reset(&self, reset: &Reset<'_>) -> Result<Admin> {
        self.wait_until_quiet().await?;
        let recycled = match self.admin().filter(|_| self.worktree.is_dir()) {
            Some(admin) => self.recycle(&admin, reset).await.map(|()| admin).ok(),
            None => None,
        };
        let admin = match recycled {
            Some(admin) => admin,
            None => self.create(reset).await?,
        };
        let saved = admin.clone();
        self.on_disk(move |slot| {
            saved.save()?;
            fs::create_dir_all(slot.state_dir()).at(&slot.folder)
        })
        .await?;
        Ok(admin)
    }

    /// Removes the worktree and the slot. The caller holds the pool's lock.
    pub(super) async fn remove(&self) -> Result<()> {
        self.wait_until_quiet().await?;
        self.on_disk(|slot| {
            remove(&slot.worktree)?;
            slot.unregister()?;
            remove(&slot.folder)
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

    async fn recycle(&self, admin: &Admin, reset: &Reset<'_>) -> Result<()> {
        if !self.repo.common_dir().exists() {
            return Err(Error::Gone(self.repo.common_dir().to_owned()));
        }
        let saved = admin.clone();
        self.on_disk(move |_| saved.restore()).await?;
        let clean = |flags| self.git(admin, "clean").supervised().args([flags, "--"]);
        if !reset.stale.is_empty() {
            clean("-ffdxq").literal_paths(reset.stale).run().await?;
        }
        self.check_out(admin, reset).await?;
        if reset.pristine {
            remove(&self.state_dir())?;
            clean("-ffdxq").run().await?;
        } else {
            // Files that only a removed `.gitignore` covered would join the next user's commit.
            while clean("-ffd").run().await?.contains_str(".gitignore") {}
        }
        Ok(())
    }

    async fn create(&self, reset: &Reset<'_>) -> Result<Admin> {
        self.on_disk(|slot| remove(&slot.worktree).and(remove(&slot.state_dir()))).await?;
        // Adding reads the other worktrees' admin folders, and fails on one that is half made.
        let lock = FileLock::wait(self.folder.with_file_name("lock")).await?;
        self.unregister()?;
        self.repo
            .git("worktree")
            .config("core.sparseCheckout", "false")
            .config("core.logAllRefUpdates", "false")
            // Older versions of git refuse a repository that has one relative worktree.
            .config("worktree.useRelativePaths", "false")
            // Forced twice, to take over from an earlier add that was killed.
            .args(["add", "--quiet", "--force", "--force", "--detach", "--no-checkout"])
            .args([self.worktree.as_os_str(), reset.commit.as_str().as_ref()])
            .run()
            .await?;
        drop(lock);
        let admin = Admin::of_new(&self.worktree, &self.folder)?;
        self.check_out(&admin, reset).await?;
        Ok(admin)
    }

    async fn check_out(&self, admin: &Admin, reset: &Reset<'_>) -> Result<()> {
        // A workspace is whole even if the user's checkout is sparse, or gates would test a part.
        let mut git = self.git(admin, "checkout").config("core.sparseCheckout", "false");
        if let Some(patterns) = reset.inert {
            let info = admin.path().join("info");
            fs::create_dir_all(&info).at(&info)?;
            fs::write(info.join("sparse-checkout"), patterns).at(&info)?;
            git = git.env("GIT_LFS_SKIP_SMUDGE", "1").configs(&[
                ("core.sparseCheckout", "true"),
                ("core.sparseCheckoutCone", "false"),
                ("core.symlinks", "false"),
            ]);
        }
        let git = git.supervised().args(["--quiet", "--force", "--detach", reset.commit.as_str()]);
        git.run().await.map(drop)
    }

    /// What `git worktree prune` would do, for this worktree alone.
    fn unregister(&self) -> Result<()> {
        let admin = self.admin();
        remove(&self.folder.join("gitfile"))?;
        admin.map_or(Ok(()), |admin| remove(admin.path()))
    }
}
