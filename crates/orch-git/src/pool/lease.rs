//! What writers' and reviewers' leases have in common.

use std::path::{Path, PathBuf};

use orch_core::id::Revision;
use orch_process::Launcher;

use super::slot::{Kind, Slot, SlotId};
use super::submodules::CLONES;

/// The sole use of a workspace, until this is dropped.
#[derive(Debug)]
pub struct Lease {
    pub(super) slot: Slot,
    pub(super) start: Revision,
}

impl Lease {
    /// The top of the workspace.
    pub fn path(&self) -> &Path {
        &self.slot.workspace
    }

    /// The slot, to ask for again with [`Checkout::prefer`](super::Checkout::prefer).
    pub fn slot(&self) -> SlotId {
        self.slot.id
    }

    /// The commit that was checked out.
    pub fn start(&self) -> &Revision {
        &self.start
    }

    /// A folder for the caller's notes about the workspace. It is emptied whenever the workspace is.
    pub fn state_dir(&self) -> PathBuf {
        self.slot.state_dir()
    }

    /// `launcher`, for processes in this workspace. The pool waits for them even if orch is killed. A
    /// sandbox lets them write to a writer's workspace, and never to another or to the user's repository.
    pub fn launcher(&self, launcher: Launcher) -> Launcher {
        let (repo, pool) = (&self.slot.repo, self.slot.pool());
        let protected = [repo.root(), Some(repo.common_dir()), Some(pool)].into_iter().flatten();
        let launcher = protected.fold(launcher, Launcher::read_only).hold(self.hold_file());
        // If its repository is deleted, git must not find another further up.
        let launcher = launcher.env("GIT_CEILING_DIRECTORIES", pool);
        match self.slot.id.kind {
            Kind::Reviewer => launcher,
            Kind::Writer => launcher.writable(self.path()),
            Kind::Gates => self.alone(launcher).writable(self.slot.id.outermost_in(pool)),
        }
    }

    /// Hides what a clone on another machine would not find: the other workspaces, which a path in the
    /// code may name, and stray packages in the folders above, where Node looks.
    fn alone(&self, launcher: Launcher) -> Launcher {
        let (pool, path) = (self.slot.pool(), launcher.var("PATH").unwrap_or_default());
        let has_programs =
            |folder: &PathBuf| std::env::split_paths(&path).any(|it| it.starts_with(folder));
        let stray =
            pool.ancestors().map(|it| it.join("node_modules")).filter(|it| !has_programs(it));
        stray.fold(launcher, Launcher::hide).hide(pool).read_only(pool.join(CLONES))
    }

    /// The file for [`Launcher::hold`].
    pub fn hold_file(&self) -> PathBuf {
        self.slot.hold_file()
    }
}
