//! Listing and removing whatever a workspace holds beside its commit, ignored or not.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::disk::remove;
use super::folder::Folder;
use super::{caches, cargo};
use crate::Result;
use crate::error::At;

/// A file or folder that the commit does not have.
#[derive(Debug)]
pub(super) struct Untracked {
    /// From the top of the workspace.
    pub(super) path: PathBuf,
    pub(super) kind: Kind,
    pub(super) stamp: Stamp,
    /// Whether it is a package manager's folder, links to one or lies in one.
    pub(super) in_packages: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A file or a symlink.
    File,
    Folder,
    /// A cache whose tool checks it before use. What it holds is not listed.
    CheckedCache,
    /// A socket, a pipe or a device.
    Special,
}

/// Tells whether a file has been touched. Of a folder it holds only the first two parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    inode: u64,
    mode: u32,
    size: u64,
    mtime: (i64, i64),
    /// Not of a file with other names, since linking it into another place moves this.
    ctime: Option<(i64, i64)>,
}

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        let (inode, mode) = (file.ino(), file.mode());
        if file.is_dir() {
            return Self { inode, mode, size: 0, mtime: (0, 0), ctime: None };
        }
        let ctime = (file.nlink() == 1).then(|| (file.ctime(), file.ctime_nsec()));
        Self { inode, mode, size: file.size(), mtime: (file.mtime(), file.mtime_nsec()), ctime }
    }

    pub(super) fn is_file(self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    /// Whether the file was written between the two stamps. A change of its mode does not count.
    pub(super) fn is_rewrite_of(self, earlier: Self) -> bool {
        (self.inode, self.size, self.mtime) != (earlier.inode, earlier.size, earlier.mtime)
    }
}

/// Whether a listing goes into the submodules that are filled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Submodules {
    Enter,
    Skip,
}

/// Everything untracked in `folder` but its `.git`. A folder comes right before what it holds.
pub(super) fn list(folder: &Folder, submodules: Submodules) -> Result<Vec<Untracked>> {
    let mut found = Vec::new();
    match list_tracked_folder(folder, Path::new(""), submodules, &mut found) {
        Err(_) if folder.path.symlink_metadata().is_err() => Ok(Vec::new()),
        listed => listed.map(|()| found),
    }
}

/// Removes from the workspace at `top` all of `listed` but what `keep` holds for, and the folders that
/// lead to it. Returns what was kept.
pub(super) fn remove_except(
    top: &Path,
    listed: Vec<Untracked>,
    keep: impl Fn(&Untracked) -> bool,
) -> Result<Vec<Untracked>> {
    let mut needed = HashSet::new();
    for entry in listed.iter().filter(|entry| keep(entry)) {
        for path in entry.path.ancestors() {
            if !needed.insert(path.to_owned()) {
                break;
            }
        }
    }
    let (kept, others): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|it| needed.contains(&it.path));
    let mut removed: Option<&Path> = None;
    for entry in &others {
        if !removed.is_some_and(|folder| entry.path.starts_with(folder)) {
            remove(&top.join(&entry.path))?;
            removed = Some(&entry.path);
        }
    }
    Ok(kept)
}

fn list_tracked_folder(
    folder: &Folder,
    at: &Path,
    submodules: Submodules,
    found: &mut Vec<Untracked>,
) -> Result<()> {
    for entry in entries(&folder.path.join(at))? {
        let path = at.join(entry.file_name());
        let is_dir = entry.file_type().at(&entry.path())?.is_dir();
        if path == Path::new(".git") || (!is_dir && folder.files.contains(&path)) {
            continue;
        }
        if !is_dir || !folder.folders.contains(&path) {
            list_untracked(&entry, folder.prefix.join(path), false, found)?;
            continue;
        }
        match folder.submodules.get(&path).and_then(|submodule| submodule.folder.as_ref()) {
            Some(_) if submodules == Submodules::Skip => {}
            Some(inner) => list_tracked_folder(inner, Path::new(""), submodules, found)?,
            None => list_tracked_folder(folder, &path, submodules, found)?,
        }
    }
    Ok(())
}

fn list_untracked(
    entry: &fs::DirEntry,
    path: PathBuf,
    in_packages: bool,
    found: &mut Vec<Untracked>,
) -> Result<()> {
    let on_disk = entry.path();
    let file = match entry.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => file.at(&on_disk)?,
    };
    // Python checks bytecode against its source, and installed sources never change.
    let is_checked =
        if in_packages { path.ends_with("__pycache__") } else { cargo::is_checked(&on_disk) };
    let kind = match file.file_type() {
        _ if is_checked => Kind::CheckedCache,
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_file() || kind.is_symlink() => Kind::File,
        _ => Kind::Special,
    };
    let in_packages = in_packages || (!file.is_file() && caches::is_packages(&on_disk));
    found.push(Untracked { path: path.clone(), kind, stamp: Stamp::of(&file), in_packages });
    if kind == Kind::Folder {
        for inner in entries(&on_disk)? {
            list_untracked(&inner, path.join(inner.file_name()), in_packages, found)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<fs::DirEntry>> {
    fs::read_dir(folder).and_then(Iterator::collect).at(folder)
}
