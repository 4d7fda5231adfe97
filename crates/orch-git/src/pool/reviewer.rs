//! A workspace that is only to be read.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orch_core::id::Revision;

use super::disk::remove;
use super::folder::Folder;
use super::lease::Lease;
use super::slot::Slot;
use super::untracked::{self, Stamp, Submodules};
use super::{agent_git, throwaway};
use crate::Result;
use crate::error::At;
use crate::run::{as_path, between_nuls};

/// A lease on a checkout for reading, from [`Pool::reviewer`](super::Pool::reviewer).
#[derive(Debug)]
pub struct ReviewerLease {
    lease: Lease,
    files: HashSet<(PathBuf, Stamp)>,
}

impl ReviewerLease {
    pub(super) async fn open(
        slot: Slot,
        start: Revision,
        leave_out: &[impl AsRef<str>],
    ) -> Result<Self> {
        slot.wait_until_quiet().await?;
        let mut top = Folder::top(&slot, start.clone()).await?;
        top.settings.push(("core.symlinks".to_owned(), "false".to_owned()));
        let top = Arc::new(top);
        let patterns: Vec<_> =
            leave_out.iter().map(|it| format!("--exclude={}", it.as_ref())).collect();
        if reset(&slot, &top, &patterns).await.is_err() {
            slot.empty().await?;
            reset(&slot, &top, &patterns).await?;
        }
        let files = slot.on_disk(|slot| stamps(&slot.workspace)).await?;
        Ok(Self { lease: Lease { slot, start }, files })
    }

    /// The files that were made, changed or removed since the checkout, ignored ones included, and
    /// `HEAD` if it moved. Empty means that the reviewer saw the commit and nothing else.
    ///
    /// It starts no process. It detects changes, and is no defence against them.
    pub async fn changes(&self) -> Result<Vec<String>> {
        let look = |slot: &Slot| Ok((stamps(&slot.workspace)?, agent_git::head(&slot.workspace)));
        let (files, head) = self.slot.on_disk(look).await?;
        let changed = files.symmetric_difference(&self.files);
        let mut changed: BTreeSet<_> =
            changed.map(|(path, _)| path.display().to_string()).collect();
        if head.as_ref() != Some(&self.start.commit) {
            changed.insert("HEAD".to_owned());
        }
        Ok(changed.into_iter().collect())
    }
}

impl Deref for ReviewerLease {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        &self.lease
    }
}

/// Leaves only the commit's files, without those that match `patterns`.
async fn reset(slot: &Slot, top: &Arc<Folder>, patterns: &[String]) -> Result<()> {
    let folder = Arc::clone(top);
    let sweep = move |_: &Slot| {
        let listed = untracked::list(&folder, Submodules::Skip)?;
        untracked::remove_except(&folder.path, listed, |_| false).map(drop)
    };
    slot.on_disk(sweep).await?;
    top.check_out(|git| git.env("GIT_LFS_SKIP_SMUDGE", "1").config("core.symlinks", "false"))
        .await?;
    let folder = Arc::clone(top);
    slot.on_disk(move |_| throwaway::create(&folder)).await?;
    if patterns.is_empty() {
        return Ok(());
    }

    let list =
        top.git("ls-files").args(["-z", "--cached", "--ignored"]).args(patterns).run().await?;
    for path in between_nuls(&list).map(as_path) {
        remove(&top.path.join(path))?;
        // A folder goes with its last file.
        let mut above = path.ancestors().skip(1).filter(|it| !it.as_os_str().is_empty());
        _ = above.try_for_each(|folder| fs::remove_dir(top.path.join(folder)));
    }
    if !list.is_empty() {
        // Otherwise the reviewer's `git status` would show them as deleted.
        let hide = top.git("update-index").env("GIT_INDEX_FILE", top.path.join(".git/index"));
        hide.args(["--skip-worktree", "-z", "--stdin"]).stdin(list).run().await?;
    }
    Ok(())
}

/// Looks at each file through its open folder, which spares the system a walk down the whole path.
fn stamps(workspace: &Path) -> Result<HashSet<(PathBuf, Stamp)>> {
    let (mut stamps, mut folders) = (HashSet::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let on_disk = workspace.join(&folder);
        for entry in fs::read_dir(&on_disk).at(&on_disk)? {
            let entry = entry.at(&on_disk)?;
            let path = folder.join(entry.file_name());
            if !entry.file_type().at(&on_disk)?.is_dir() {
                stamps.insert((path, Stamp::of(&entry.metadata().at(&on_disk)?)));
            } else if path != Path::new(".git") {
                folders.push(path);
            }
        }
    }
    Ok(stamps)
}
