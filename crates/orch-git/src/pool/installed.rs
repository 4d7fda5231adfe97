//! What a set-up made in a workspace, and how much of that is still good at another commit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orch_core::id::CommitId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::caches;
use super::disk::{remove, replace};
use super::folder::Folder;
use super::reads::Reads;
use super::untracked::{Kind, Stamp, Untracked};
use crate::Result;
use crate::diff::{Change, ChangeKind};
use crate::error::At;
use crate::run::text_of;

/// The record of the last set-up in a workspace.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Installed {
    /// Names its commands, manifests and variables. It is `None` if its packages must not be reused.
    pub(super) key: Option<String>,
    /// The commit that it ran on.
    pub(super) commit: CommitId,
    pub(super) reads: Reads,
    /// Whether all that it did is still in place.
    pub(super) is_whole: bool,
    /// The throwaway repository's config, before and after it.
    pub(super) git_config: [String; 2],
    pub(super) outputs: BTreeMap<String, Output>,
}

/// A file or folder that set-up made.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Output {
    stamp: Stamp,
    in_packages: bool,
    /// Tells a file that was only put back, as by `git stash -u`, from one that was edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
}

impl Output {
    pub(super) fn of(top: &Path, entry: &Untracked) -> Result<Self> {
        let may_be_work = entry.kind == Kind::File && !entry.in_packages;
        let digest = may_be_work.then(|| digest(&top.join(&entry.path))).transpose()?;
        Ok(Self { stamp: entry.stamp, in_packages: entry.in_packages, digest })
    }
}

impl Installed {
    /// The slot's record. Without a readable one, nothing counts as installed.
    pub(super) fn read(slot: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file_in(slot)).ok()?).ok()
    }

    pub(super) fn write(&self, slot: &Path) -> Result<()> {
        let path = file_in(slot);
        replace(&path, &serde_json::to_vec(self).at(&path)?)
    }

    pub(super) fn forget(slot: &Path) -> Result<()> {
        remove(&file_in(slot))
    }

    /// The files that set-up made, apart from packages.
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.outputs.iter().filter(|(_, it)| it.digest.is_some()).map(|(path, _)| Path::new(path))
    }

    pub(super) fn made(&self, path: &Path) -> bool {
        self.outputs.contains_key(&text_of(path))
    }

    /// Whether `entry` is as set-up left it, and untouched since.
    pub(super) fn is_intact(&self, entry: &Untracked) -> bool {
        self.outputs.get(&text_of(&entry.path)).is_some_and(|output| output.stamp == entry.stamp)
    }

    /// Whether the file `entry`, in the workspace at `top`, has the content that set-up gave it.
    pub(super) fn has_content(&self, top: &Path, entry: &Untracked) -> bool {
        self.outputs.get(&text_of(&entry.path)).is_some_and(|output| {
            output.stamp == entry.stamp
                || (output.digest.is_some() && output.digest == digest(&top.join(&entry.path)).ok())
        })
    }

    /// Whether `changes`, which lead to `top`, add or remove a path that set-up may have looked for
    /// without reading it. No access time shows that. A set-up that reads nothing of the commit can only
    /// miss a folder that it wrote to, and a new file is taken to matter only to one that makes more
    /// than packages.
    pub(super) fn may_depend_on_paths(&self, changes: &[Change], top: &Folder) -> bool {
        let looks = self.reads.has_any();
        let holds_output = |folder: &Path| {
            let inside = text_of(folder) + "/";
            self.outputs
                .range(inside.clone()..)
                .next()
                .is_some_and(|(it, _)| it.starts_with(&inside))
        };
        changes.iter().any(|Change { kind, path }| match kind {
            ChangeKind::Modified => false,
            ChangeKind::Added => looks && self.files().next().is_some(),
            ChangeKind::Deleted => {
                looks || path.ancestors().any(|it| !top.folders.contains(it) && holds_output(it))
            }
        })
    }

    /// Whether a run on top of these packages, which left `outputs`, generated files among them. Then the
    /// others may hold what an earlier run generated from code that is gone.
    pub(super) fn was_generated_into(&self, outputs: &BTreeMap<String, Output>) -> bool {
        let packages = outputs.iter().filter(|(_, it)| it.in_packages && it.stamp.is_file());
        let (old, new): (Vec<_>, Vec<_>) = packages.partition(|(path, it)| {
            self.outputs.get(*path).is_some_and(|old| !it.stamp.is_rewrite_of(old.stamp))
        });
        !old.is_empty() && new.iter().any(|(path, _)| !caches::is_installers_note(Path::new(path)))
    }

    /// Notes what has been changed or removed since, given all that is `present`.
    pub(super) fn check(&mut self, present: &[Untracked]) {
        let intact: Vec<_> = present.iter().filter(|entry| self.is_intact(entry)).collect();
        self.is_whole &= intact.len() == self.outputs.len();
        let packages = self.outputs.values().filter(|output| output.in_packages).count();
        if intact.iter().filter(|entry| entry.in_packages).count() != packages {
            self.key = None;
        }
    }
}

/// A digest of a file's content, or of a symlink's target.
pub(super) fn digest(path: &Path) -> Result<String> {
    let mut hasher = Sha256::new();
    match fs::read_link(path) {
        Ok(target) => hasher.update(target.as_os_str().as_bytes()),
        Err(_) => {
            _ = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher)).at(path)?
        }
    }
    Ok(format!("{:x}", hasher.finalize()))
}

fn file_in(slot: &Path) -> PathBuf {
    slot.join("installed.json")
}
