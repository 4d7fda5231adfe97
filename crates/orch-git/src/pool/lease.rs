//! What writers' and reviewers' leases have in common.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use orch_core::id::Revision;
use orch_process::Launcher;
use walkdir::WalkDir;

use super::admin::{Admin, POINTERS};
use super::slot::{Kind, Slot, SlotId};
use crate::run::blocking;

/// The sole use of a workspace, until this is dropped.
#[derive(Debug)]
pub struct Lease {
    pub(super) slot: Slot,
    pub(super) admin: Admin,
    pub(super) start: Revision,
}

impl Lease {
    /// The top of the worktree.
    pub fn path(&self) -> &Path {
        &self.slot.worktree
    }

    /// The slot, to ask for again with [`Checkout::prefer`](super::Checkout::prefer).
    pub fn slot(&self) -> SlotId {
        self.slot.id
    }

    /// The commit that was checked out.
    pub fn start(&self) -> &Revision {
        &self.start
    }

    /// A folder for notes about the worktree's ignored files, such as which set-up has run.
    /// It is emptied whenever they are.
    pub fn state_dir(&self) -> PathBuf {
        self.slot.state_dir()
    }

    /// `launcher`, for processes in this workspace. The pool waits for them even if orch is killed,
    /// and a sandbox gets the [writable](Lease::writable_paths) and
    /// [read-only](Lease::read_only_paths) paths.
    pub fn launcher(&self, launcher: Launcher) -> Launcher {
        let launcher = self.read_only_paths().into_iter().fold(launcher, Launcher::read_only);
        self.writable_paths().into_iter().fold(launcher, Launcher::writable).hold(self.hold_file())
    }

    /// The file for [`Launcher::hold`].
    pub fn hold_file(&self) -> PathBuf {
        self.slot.hold_file()
    }

    /// What a process must be able to write, to edit, stage and commit here. For a reviewer, nothing.
    pub fn writable_paths(&self) -> Vec<PathBuf> {
        let common = self.slot.repo.common_dir();
        let paths = [self.path(), self.admin.path(), &common.join("objects"), &common.join("lfs")];
        let is_writer = self.slot.id.kind == Kind::Writer;
        paths.into_iter().filter(|path| is_writer && path.exists()).map(Path::to_owned).collect()
    }

    /// What a process must not write: the user's checkout, refs, config and hooks, and the other
    /// workspaces. Where these and the writable paths nest, the innermost counts.
    pub fn read_only_paths(&self) -> Vec<PathBuf> {
        let repo = &self.slot.repo;
        let outer = [repo.root(), Some(repo.common_dir()), self.path().parent()];
        let outer = outer.into_iter().flatten().map(Path::to_owned);
        let inner = POINTERS.map(|name| self.admin.path().join(name));
        outer.chain(inner).chain([self.path().join(".git")]).filter(|path| path.exists()).collect()
    }

    /// A probe for whether a silent process is still working here.
    pub fn activity(&self) -> Activity {
        Activity { worktree: self.path().into() }
    }
}

/// Tells whether files are changing in a workspace. It may outlive the lease.
#[derive(Debug, Clone)]
pub struct Activity {
    worktree: Arc<Path>,
}

impl Activity {
    /// Whether any file, ignored or not, was made, changed or removed in the last `period`.
    /// It starts no process, and stops at the first that it finds.
    pub async fn within(self, period: Duration) -> bool {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let since = now.saturating_sub(period);
        let since = (since.as_secs().cast_signed(), i64::from(since.subsec_nanos()));
        blocking(move || {
            // Not the mtime, which unpacking an archive sets to any time at all.
            let entries = WalkDir::new(&self.worktree).into_iter().flatten();
            let mut files = entries.filter_map(|entry| entry.metadata().ok());
            files.any(|file| (file.ctime(), file.ctime_nsec()) >= since)
        })
        .await
    }
}
