//! Clearing away the linked worktrees that orch 0.1 used as workspaces.

use std::fs;
use std::path::{Path, PathBuf};

use super::disk::remove;
use super::rescue::rescue;
use super::slot::Slot;
use crate::run::as_path;
use crate::{OwnRef, Result};

/// A slot's copy of its worktree's `.git` file.
const GITFILE: &str = "gitfile";

/// Whether the slot in `folder` has a linked worktree.
pub(super) fn is_linked(folder: &Path) -> bool {
    folder.join(GITFILE).exists()
}

/// Saves the slot's unfinished work, and then has the user's repository forget the worktree.
pub(super) async fn unlink(slot: &Slot) -> Result<Option<OwnRef>> {
    let rescued = rescue(slot).await?;
    slot.wait_until_quiet().await?;
    let gitfile = slot.workspace.join(".git");
    if let Some(admin) = path_in(&slot.folder.join(GITFILE), b"gitdir: ") {
        // git may have given the name to another worktree since.
        if path_in(&admin.join("gitdir"), b"").is_some_and(|owner| owner == gitfile) {
            remove(&admin)?;
            // As git does, once the last worktree is gone.
            _ = admin.parent().map(fs::remove_dir);
        }
    }
    [gitfile, slot.folder.join("admin"), slot.folder.join(GITFILE)]
        .iter()
        .try_for_each(|it| remove(it))?;
    Ok(rescued)
}

fn path_in(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    Some(as_path(fs::read(file).ok()?.strip_prefix(prefix)?.trim_ascii_end()).to_owned())
}
