//! Saving and restoring a worktree's admin folder: `.git/worktrees/<name>`.
//!
//! A forced checkout does not end a rebase, a sparse checkout, a skip-worktree bit or a stale lock.
//! Putting the folder back as it was when last clean ends them all.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::disk::{remove, replace};
use crate::Result;
use crate::error::At;

/// Holds the submodules' repositories, which are large, and are reset by git itself.
pub(super) const MODULES: &str = "modules";

/// The files that tell git which config to obey, and so which programs to run.
pub(super) const POINTERS: [&str; 3] = ["commondir", "gitdir", "config.worktree"];

/// A worktree's admin folder, and the copy that its slot keeps.
#[derive(Debug, Clone)]
pub(super) struct Admin {
    live: PathBuf,
    worktree: PathBuf,
    slot: PathBuf,
}

impl Admin {
    /// The folder of a worktree that git has just added.
    pub(super) fn of_new(worktree: &Path, slot: &Path) -> Result<Self> {
        let gitfile = worktree.join(".git");
        let content = fs::read(&gitfile).at(&gitfile)?;
        let admin = Self::from_gitfile(&content, worktree, slot);
        admin.save()?;
        // Written last, so that it proves that the copy is whole.
        replace(&slot.join("gitfile"), &content, None)?;
        Ok(admin)
    }

    /// The folder that a slot knows of, unless git has since given its name to another worktree.
    pub(super) fn of_existing(worktree: &Path, slot: &Path) -> Option<Self> {
        let admin = Self::from_gitfile(&fs::read(slot.join("gitfile")).ok()?, worktree, slot);
        let owner = fs::read(admin.live.join("gitdir")).unwrap_or_default();
        let owner = admin.live.join(OsStr::from_bytes(owner.trim_end()));
        (owner == worktree.join(".git") || !owner.is_file()).then_some(admin)
    }

    fn from_gitfile(content: &[u8], worktree: &Path, slot: &Path) -> Self {
        let target = content.strip_prefix(b"gitdir: ").unwrap_or(content).trim_end();
        let live = worktree.join(OsStr::from_bytes(target));
        Self { live, worktree: worktree.to_owned(), slot: slot.to_owned() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.live
    }

    pub(super) fn save(&self) -> Result<()> {
        mirror(&self.live, &self.saved())
    }

    pub(super) fn restore(&self) -> Result<()> {
        mirror(&self.saved(), &self.live)?;
        copy(&self.slot.join("gitfile"), &self.worktree.join(".git"))
    }

    /// Makes the folder safe to run git with, while keeping the user's HEAD and index.
    pub(super) fn restore_pointers(&self) -> Result<()> {
        if !self.live.join("HEAD").is_file() {
            return self.restore();
        }
        for name in POINTERS {
            let (saved, live) = (self.saved().join(name), self.live.join(name));
            if saved.exists() { copy(&saved, &live)? } else { remove(&live)? }
        }
        Ok(())
    }

    /// Whether any git command has written the index since it was saved.
    pub(super) fn index_changed(&self) -> bool {
        let mtime = |folder: &Path| fs::metadata(folder.join("index")).and_then(|m| m.modified());
        !matches!((mtime(&self.live), mtime(&self.saved())), (Ok(live), Ok(saved)) if live == saved)
    }

    fn saved(&self) -> PathBuf {
        self.slot.join("admin")
    }
}

/// Makes `to` like `from`, a file at a time: other git commands read every worktree's files, and
/// fail if one is missing. Sorting puts a reftable's tables before the list that names them.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    if !to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove(to)?;
        fs::create_dir_all(to).at(to)?;
    }
    let wanted = names_in(from)?;
    for name in &wanted {
        let (from, to) = (from.join(name), to.join(name));
        if from.is_dir() { mirror(&from, &to)? } else { copy(&from, &to)? }
    }
    let mut extra = names_in(to)?.into_iter().filter(|name| !wanted.contains(name));
    extra.try_for_each(|name| remove(&to.join(name)))
}

fn names_in(folder: &Path) -> Result<Vec<std::ffi::OsString>> {
    let names = fs::read_dir(folder).at(folder)?.map(|entry| Ok(entry.at(folder)?.file_name()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.retain(|name| name != MODULES);
    names.sort();
    Ok(names)
}

/// Keeps the mtime, by which git judges whether an index can be trusted.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let mtime = fs::metadata(from).and_then(|file| file.modified()).at(from)?;
    replace(to, &fs::read(from).at(from)?, Some(mtime))
}
