//! Finding out which of a commit's files a command reads, from their access times.
//!
//! A set-up may compile or copy any source file, so its lock files alone do not say when it is due.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use crate::Result;
use crate::diff::{Change, ChangeKind};
use crate::error::At;
use crate::run::text_of;

/// What a command has read of a commit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Reads {
    /// Whether the file system records access times. If not, anything may have been read.
    is_known: bool,
    files: BTreeSet<String>,
    /// Each folder of the commit, and whether its names were listed.
    folders: BTreeMap<String, bool>,
    /// Whether git was asked about the commit, as by `git describe` or `git ls-files`.
    head: bool,
}

/// What a command would find changed if it ran again.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Changed {
    /// These files and folders that it read, which may be none.
    Inputs(Vec<String>),
    /// Something whose effect a second run might not undo, such as a file that is gone.
    Unknown,
}

/// Starts watching the tracked files of `top`, and `head`, the file that names its commit. Returns
/// whether reads can be seen.
pub(super) fn watch(top: &Folder, head: &Path) -> Result<bool> {
    for folder in top.all() {
        for path in folder.files.iter().chain(&folder.folders) {
            mark_unread(&folder.path.join(path))?;
        }
    }
    mark_unread(&index_of(top))?;
    mark_unread(head)?;
    fs::read(head).at(head)?;
    let can_be_seen = was_read(head);
    mark_unread(head)?;
    Ok(can_be_seen)
}

impl Reads {
    /// What has been read since [`watch`], which returned `is_known`.
    pub(super) fn collect(top: &Folder, head: &Path, is_known: bool) -> Self {
        let mut reads =
            Self { is_known, head: was_read(head) || was_read(&index_of(top)), ..Self::default() };
        for folder in top.all() {
            let name = |path: &PathBuf| {
                text_of(&folder.prefix.join(path).components().collect::<PathBuf>())
            };
            let is_read = |path: &&PathBuf| was_read(&folder.path.join(path));
            // A program that copies a folder need not read an empty file.
            let is_copied = |path: &&PathBuf| {
                let on_disk = folder.path.join(path);
                on_disk.parent().is_some_and(was_read)
                    && on_disk.metadata().is_ok_and(|it| it.len() == 0)
            };
            reads
                .files
                .extend(folder.files.iter().filter(|it| is_read(it) || is_copied(it)).map(name));
            reads.folders.extend(folder.folders.iter().map(|path| (name(path), is_read(&path))));
        }
        reads
    }

    /// Adds what an `earlier` run read, whose output is still in use.
    pub(super) fn extend(&mut self, earlier: &Self) {
        self.head |= earlier.head;
        self.files.extend(earlier.files.iter().cloned());
        for (name, is_listed) in &mut self.folders {
            *is_listed |= earlier.has(name);
        }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.files.contains(path) || self.folders.get(path) == Some(&true)
    }

    pub(super) fn has_any(&self) -> bool {
        !self.files.is_empty() || self.folders.values().any(|is_listed| *is_listed)
    }

    pub(super) fn has_head(&self) -> bool {
        self.head
    }

    /// Which of `changes`, from the commit that was read to another, matter.
    pub(super) fn affected_by(&self, changes: &[Change]) -> Changed {
        if !self.is_known && !changes.is_empty() {
            return Changed::Unknown;
        }
        let mut inputs = Vec::new();
        for Change { kind, path } in changes {
            let (name, inside) = (text_of(path), text_of(path) + "/");
            let is_read_submodule = self.folders.get(&name).is_some_and(|is_listed| {
                *is_listed
                    || self
                        .files
                        .range(inside.clone()..)
                        .next()
                        .is_some_and(|it| it.starts_with(&inside))
            });
            match (kind, self.files.contains(&name)) {
                _ if is_read_submodule => return Changed::Unknown,
                (ChangeKind::Deleted, true) => return Changed::Unknown,
                (_, true) => inputs.push(name),
                (ChangeKind::Modified, false) => {}
                (ChangeKind::Added | ChangeKind::Deleted, false) => {
                    let mut above = path.ancestors().skip(1).map(text_of);
                    let nearest = above.find(|folder| self.folders.contains_key(folder));
                    inputs.extend(nearest.filter(|folder| self.has(folder)));
                }
            }
        }
        Changed::Inputs(inputs)
    }
}

/// The throwaway repository's index.
fn index_of(top: &Folder) -> PathBuf {
    top.path.join(".git/index")
}

/// Even under `relatime`, reading a file updates an access time that is this old.
fn mark_unread(path: &Path) -> Result<()> {
    let (never, unchanged) = (TimeSpec::new(0, 0), TimeSpec::UTIME_OMIT);
    utimensat(AT_FDCWD, path, &never, &unchanged, UtimensatFlags::NoFollowSymlink).at(path)
}

/// A file that is gone, or has been linked elsewhere, was used too.
fn was_read(path: &Path) -> bool {
    let is_untouched = |it: fs::Metadata| it.atime() == 0 && (it.is_dir() || it.nlink() == 1);
    !path.symlink_metadata().is_ok_and(is_untouched)
}
