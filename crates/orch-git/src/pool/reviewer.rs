//! A workspace that is only to be read.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs;
use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orch_core::id::Revision;

use super::lease::Lease;
use super::slot::{Reset, Slot};
use crate::Result;
use crate::error::At;
use crate::history::commit_id;
use crate::repo::open;

/// A lease on a checkout for reading, from [`Pool::reviewer`](super::Pool::reviewer).
#[derive(Debug)]
pub struct ReviewerLease {
    lease: Lease,
    files: HashSet<Stamp>,
}

/// A file as it was at one moment. Any change to it moves its ctime, which cannot be set back.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Stamp {
    path: OsString,
    inode: u64,
    size: u64,
    ctime: (i64, i64),
}

impl ReviewerLease {
    pub(super) async fn open(
        slot: Slot,
        start: Revision,
        leave_out: &[impl AsRef<str>],
    ) -> Result<Self> {
        let leave_out = leave_out.iter().map(|pattern| format!("!{}\n", pattern.as_ref()));
        let patterns = format!("/*\n{}", leave_out.collect::<String>());
        let reset =
            Reset { commit: &start.commit, pristine: true, stale: &[], inert: Some(&patterns) };
        let admin = slot.reset(&reset).await?;
        let files = slot.on_disk(|slot| stamps(&slot.worktree)).await?;
        Ok(Self { lease: Lease { slot, admin, start }, files })
    }

    /// The files that were made, changed or removed since the checkout, ignored ones included, and
    /// `HEAD` if it moved. Empty means that the reviewer saw the commit and nothing else.
    ///
    /// It starts no process. It detects changes, and is no defence against them.
    pub async fn changes(&self) -> Result<Vec<String>> {
        let admin = self.admin.clone();
        let look = move |slot: &Slot| {
            let head = open(admin.path()).and_then(|repo| Ok(repo.refname_to_id("HEAD")?));
            Ok((stamps(&slot.worktree)?, head.ok().map(commit_id)))
        };
        let (files, head) = self.slot.on_disk(look).await?;
        let changed = files.symmetric_difference(&self.files);
        let mut changed: BTreeSet<_> =
            changed.map(|file| file.path.display().to_string()).collect();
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

/// Looks at each file through its open folder, which spares the system a walk down the whole path.
fn stamps(worktree: &Path) -> Result<HashSet<Stamp>> {
    let (mut stamps, mut folders) = (HashSet::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let on_disk = worktree.join(&folder);
        for entry in fs::read_dir(&on_disk).at(&on_disk)? {
            let entry = entry.at(&on_disk)?;
            let path = folder.join(entry.file_name());
            if entry.file_type().at(&on_disk)?.is_dir() {
                folders.push(path);
                continue;
            }
            let file = entry.metadata().at(&on_disk)?;
            let ctime = (file.ctime(), file.ctime_nsec());
            stamps.insert(Stamp { path: path.into(), inode: file.ino(), size: file.size(), ctime });
        }
    }
    Ok(stamps)
}
