//! Turning a writer's files into a tree: at the end of a turn, or after an interruption.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use bstr::ByteSlice;
use orch_core::id::{CommitId, Revision, TreeId};
use serde::{Deserialize, Serialize};

use super::admin::Admin;
use super::disk::{remove, replace};
use super::slot::{Slot, SlotId};
use crate::error::At;
use crate::run::{Git, fields};
use crate::snapshot::IndexCopy;
use crate::{Error, OwnRef, Result};

/// What is in an admin folder while an operation has more commits to apply.
const UNFINISHED: [(&str, &str); 3] =
    [("rebase-merge", "rebase"), ("rebase-apply", "rebase"), ("sequencer", "cherry-pick")];

/// What another process must know to finish a lease.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) start: Revision,
    /// Set for as long as the files may hold work that is nowhere else.
    pub(super) rescue: Option<OwnRef>,
    pub(super) copied: Vec<String>,
}

impl Terms {
    const FILE: &str = "lease.json";

    pub(super) fn read(slot: &Path) -> Result<Option<Self>> {
        let path = slot.join(Self::FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => serde_json::from_slice(&json.at(&path)?).at(&path),
        }
    }

    pub(super) fn write(&self, slot: &Path) -> Result<()> {
        let path = slot.join(Self::FILE);
        replace(&path, &serde_json::to_vec(self).at(&path)?, None)
    }
}

/// Whether a slot's files may hold work that is nowhere else.
pub(super) fn is_unsaved(pool: &Path, id: SlotId) -> bool {
    let terms = Terms::read(&id.folder_in(pool));
    !terms.is_ok_and(|terms| terms.is_none_or(|terms| terms.rescue.is_none()))
}

/// The whole of the work, or an error.
pub(super) async fn snapshot(slot: &Slot, admin: &Admin, terms: &Terms) -> Result<TreeId> {
    let index = open_index(slot, admin).await?;
    if let Some((_, operation)) = UNFINISHED.iter().find(|(dir, _)| admin.path().join(dir).exists())
    {
        return Err(Error::Unfinished(operation));
    }
    if admin.index_changed() {
        index.refuse_conflicts().await?;
    }
    let tree = add_everything(slot, admin, &index, terms).await?;
    if slot.worktree.join(".gitmodules").is_file() {
        let edited =
            index.git("diff-files").args(["-z", "--name-only", "--ignore-submodules=none"]);
        let mut edited: Vec<_> = fields(&edited.run().await?).collect();
        edited.retain(|path| slot.worktree.join(path).is_dir());
        if !edited.is_empty() {
            return Err(Error::EditedSubmodule(edited));
        }
    }
    Ok(tree)
}

/// Saves whatever a lease that was never released has left, and returns the ref if it wrote one.
pub(super) async fn rescue(slot: &Slot) -> Result<Option<OwnRef>> {
    let Some(mut terms) = Terms::read(&slot.folder)? else { return Ok(None) };
    let Some(name) = terms.rescue.take() else { return Ok(None) };
    let saved = slot.worktree.is_dir() && save(slot, &terms, &name).await?;
    terms.write(&slot.folder)?;
    Ok(saved.then_some(name))
}

async fn save(slot: &Slot, terms: &Terms, name: &OwnRef) -> Result<bool> {
    let admin = slot.admin().ok_or_else(|| Error::Gone(slot.worktree.join(".git")))?;
    let index = open_index(slot, &admin).await?;
    let tree = add_everything(slot, &admin, &index, terms).await?;

    // The commits that a rebase had yet to apply are in no file, so they are kept as a parent.
    let rebasing: Option<CommitId> = UNFINISHED.iter().find_map(|(dir, _)| {
        fs::read_to_string(admin.path().join(dir).join("orig-head")).ok()?.trim().parse().ok()
    });
    if tree == terms.start.tree && rebasing.is_none() {
        return Ok(false);
    }
    let earlier = slot.repo.read_ref(name).await?.map(|earlier| earlier.commit);
    let others = rebasing.into_iter().chain(earlier).filter(|other| *other != terms.start.commit);
    let parents: Vec<_> = [terms.start.commit.clone()].into_iter().chain(others).collect();
    let rescued = slot.repo.internal_commit(&tree, &parents, "Interrupted work").await?;
    match slot.repo.set_ref(name, &rescued.commit).await? {
        Some(in_use) => Err(Error::InvalidRef(in_use.branch.to_string())),
        None => Ok(true),
    }
}

async fn open_index<'a>(
    slot: &'a Slot,
    admin: &'a Admin,
) -> Result<IndexCopy<impl Fn(&'static str) -> Git + use<'a>>> {
    for needed in [slot.repo.common_dir(), &slot.worktree] {
        if !needed.exists() {
            return Err(Error::Gone(needed.to_owned()));
        }
    }
    slot.wait_until_quiet().await?;
    admin.restore_pointers()?;
    IndexCopy::new(&admin.path().join("index"), move |command| slot.git(admin, command))
}

async fn add_everything(
    slot: &Slot,
    admin: &Admin,
    index: &IndexCopy<impl Fn(&'static str) -> Git>,
    terms: &Terms,
) -> Result<TreeId> {
    let start = terms.start.commit.as_str();
    // git records a nested repository as a link to a commit that nobody else has, and warns.
    let mut added = index.add_all().output().await?;
    if !added.stderr.is_empty() || admin.index_changed() {
        while flatten_nested(slot, index, start).await? {
            added = index.add_all().output().await?;
        }
    }
    if added.code != 0 {
        return Err(added.error());
    }
    if !terms.copied.is_empty() {
        let reset = index.git("reset").args(["--quiet", "--no-refresh", start, "--"]);
        reset.literal_paths(&terms.copied).run().await?;
    }
    index.write_tree().await
}

/// Makes plain folders of the new repositories that are not submodules. Says if there were any.
async fn flatten_nested(
    slot: &Slot,
    index: &IndexCopy<impl Fn(&'static str) -> Git>,
    start: &str,
) -> Result<bool> {
    let added = index.git("diff-index").args(["-z", "--cached", "--diff-filter=A", start, "--"]);
    let entries: Vec<_> = fields(&added.run().await?).collect();
    let declared = fs::read(slot.worktree.join(".gitmodules")).unwrap_or_default();
    let mut nested: Vec<_> = entries
        .chunks_exact(2)
        .filter(|entry| entry[0].starts_with(":000000 160000 "))
        .map(|entry| entry[1].clone())
        .filter(|path| !declared.lines().any(|line| line.ends_with_str(format!("= {path}"))))
        .collect();
    if !nested.is_empty() {
        index.git("update-index").args(["--force-remove", "--"]).args(&nested).run().await?;
    }
    nested.extend(index.nested_repositories().await?);

    let mut flattened = false;
    for git_dir in nested.iter().map(|path| slot.worktree.join(path).join(".git")) {
        // A link in the index can name any path, even one behind a symlink.
        if git_dir.canonicalize().is_ok_and(|real| real == git_dir) {
            remove(&git_dir)?;
            flattened = true;
        }
    }
    Ok(flattened)
}
