//! Deciding when a workspace's set-up must run, and recording what it did.
//!
//! Its output is reused only while a run in a fresh clone would give the same: its key and the files
//! that it read are unchanged, and nothing has touched what it made.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use orch_core::id::TreeId;
use walkdir::WalkDir;

use super::folder::Folder;
use super::installed::{Installed, Output, digest};
use super::reads::{self, Changed, Reads};
use super::slot::Slot;
use super::staging::{self, Edits};
use super::untracked::{self, Kind, Submodules, Untracked};
use super::writer::WriterLease;
use super::{caches, cargo};
use crate::Result;
use crate::diff::ChangeKind;
use crate::error::At;
use crate::run::{blocking, text_of};

/// Names a set-up.
#[derive(Debug, Clone)]
pub struct SetupKey {
    /// Differs whenever its commands, manifests or variables do.
    pub fingerprint: String,
    /// Whether it must run at each use, because something undoes it after each.
    pub repeats: bool,
    /// Whether it is known to run scripts of the project's, so that any new file may matter to it.
    pub runs_scripts: bool,
}

/// A set-up that is due. Run it, and give this to [`WriterLease::end_setup`].
#[derive(Debug)]
#[must_use]
pub struct DueSetup {
    key: String,
    can_see_reads: bool,
    git_config: String,
    /// If the last run's packages were left in place: its record, and what it read that has changed.
    update: Option<(Arc<Installed>, Vec<String>)>,
}

impl DueSetup {
    /// Whether the packages of the same manifests are still in place, so that only what is built or
    /// generated from the code needs making.
    pub fn has_packages(&self) -> bool {
        self.update.is_some()
    }
}

/// Whether the result of a set-up can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum SetupEnd {
    /// It is what a fresh clone would give.
    Conclusive,
    /// It ran on top of earlier packages, and failed, wrote among them or did not read what had changed. Lease the slot
    /// again: it will start without them.
    Inconclusive,
}

/// How much of the last set-up's output is good for the commit that is checked out now.
enum Standing {
    Current,
    /// Only its packages. These files and folders that it read have changed, if any.
    Outdated(Vec<String>),
    Useless,
}

impl WriterLease {
    /// Keeps as much of the last set-up's output as is still good for the one that `key` names, and says
    /// if that must run. With no key there is no set-up. Call it after copying files in.
    pub async fn begin_setup(&mut self, key: Option<SetupKey>) -> Result<Option<DueSetup>> {
        self.note_copies().await?;
        let config_file = self.path().join(".git/config");
        let git_config = fs::read_to_string(&config_file).at(&config_file)?;
        let repeats = key.as_ref().is_some_and(|key| key.repeats);
        let runs_scripts = key.as_ref().is_some_and(|key| key.runs_scripts);
        let key = key.map(|key| format!("{} {repeats} {:?}", key.fingerprint, self.terms.copies));

        let mut update = None;
        if let Some(last) = self.installed.take() {
            let changed = match self.standing(&last, key.as_deref(), runs_scripts).await {
                Standing::Current if !repeats && last.git_config[0] == git_config => {
                    fs::write(&config_file, &last.git_config[1]).at(&config_file)?;
                    self.installed = Some(last);
                    return Ok(None);
                }
                Standing::Current => Some(Vec::new()),
                Standing::Outdated(inputs) => Some(inputs),
                Standing::Useless => None,
            };
            update = changed.map(|inputs| (Arc::new(last), inputs));
            self.remove_output(update.as_ref().map(|(last, _)| Arc::clone(last))).await?;
        }

        let Some(key) = key else { return Ok(None) };
        let (top, head) = (Arc::clone(&self.top), self.head_file.clone());
        let can_see_reads = self.slot.on_disk(move |_| reads::watch(&top, &head)).await?;
        Ok(Some(DueSetup { key, can_see_reads, git_config, update }))
    }

    /// Records what the set-up read and made. None of that will count as work.
    pub async fn end_setup(&mut self, setup: DueSetup, passed: bool) -> Result<SetupEnd> {
        let DueSetup { key, can_see_reads, git_config, update } = setup;
        self.slot.wait_until_quiet().await?;
        let (top, head, terms) =
            (Arc::clone(&self.top), self.head_file.clone(), self.terms.clone());
        let look = move || -> Result<_> {
            // First, since looking for the output reads folders too.
            let reads = Reads::collect(&top, &head, can_see_reads);
            let mut made = untracked::list(&top, Submodules::Enter)?;
            made.retain(|entry| entry.kind != Kind::CheckedCache && !terms.is_copied(&entry.path));
            let output =
                |entry: &Untracked| Ok((text_of(&entry.path), Output::of(&top.path, entry)?));
            let is_product =
                |it: &Untracked| !it.in_packages && cargo::is_product(&top.path.join(&it.path));
            Ok((
                reads,
                made.iter().map(output).collect::<Result<_>>()?,
                made.iter().any(is_product),
            ))
        };
        let (mut reads, outputs, used_cargo) = blocking(look).await?;

        let mut is_conclusive = true;
        if let Some((earlier, inputs)) = update {
            is_conclusive = passed
                && inputs.iter().all(|input| reads.has(input))
                && (earlier.commit == self.start().commit || !earlier.was_generated_into(&outputs));
            reads.extend(&earlier.reads);
        }
        let copies = self.terms.copies.clone();
        self.note_copies().await?;
        self.note_rewrites().await?;
        let config_after = fs::read_to_string(self.path().join(".git/config")).unwrap_or_default();
        let has_hooks = fs::read_dir(self.path().join(".git/hooks")).is_ok_and(|it| it.count() > 0);
        let installed = Installed {
            key: (passed && is_conclusive).then_some(key),
            commit: self.start().commit.clone(),
            reads,
            // The next lease starts with no hooks, nothing beside the workspace, and the tracked and
            // the copied files as they were. And cargo does not read a source that it has built before,
            // so any of them may be an input.
            is_whole: !used_cargo
                && !has_hooks
                && self.slot.beside_workspace().is_empty()
                && self.terms.rewritten.is_empty()
                && self.terms.copies == copies,
            git_config: [git_config, config_after],
            outputs,
        };
        let write = move |slot: &Slot| installed.write(&slot.folder).map(|()| installed);
        self.installed = Some(self.slot.on_disk(write).await?);
        Ok(if is_conclusive { SetupEnd::Conclusive } else { SetupEnd::Inconclusive })
    }

    /// The tracked files that have been changed or removed since set-up, in submodules too.
    pub async fn changed_files(&self) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for folder in self.top.all() {
            let before = self.terms.rewritten_in(&folder.prefix).unwrap_or(&folder.revision);
            let now = tracked_tree(folder).await?;
            changed.extend(staging::differing(folder, &before.tree, &now).await?);
        }
        Ok(changed)
    }

    /// What `git status` shows because of set-up: the tracked files that it changed, and its new files
    /// that nothing ignores.
    pub async fn written_by_setup(&self) -> Result<Vec<String>> {
        let top = &*self.top;
        let set_up = self.terms.rewritten_in(&top.prefix).unwrap_or(&top.revision);
        let mut written = staging::differing(top, &top.revision.tree, &set_up.tree).await?;
        let is_plain = |path: &&Path| {
            !path.ancestors().any(|it| {
                caches::is_cache(it) || it.ends_with(".git") || top.submodules.contains_key(it)
            })
        };
        let made: Vec<_> =
            self.installed.iter().flat_map(Installed::files).filter(is_plain).collect();
        let ignored = staging::ignored(top, &made).await?;
        written.extend(made.into_iter().filter(|path| !ignored.contains(*path)).map(text_of));
        Ok(written)
    }

    async fn standing(&self, last: &Installed, key: Option<&str>, runs_scripts: bool) -> Standing {
        let commit = &self.start().commit;
        if key.is_none() || last.key.as_deref() != key {
            return Standing::Useless;
        }
        // git may have collected the commit that it ran on.
        let Ok(changes) = self.slot.repo.changes(&last.commit, commit).await else {
            return Standing::Useless;
        };
        let Changed::Inputs(inputs) = last.reads.affected_by(&changes) else {
            return Standing::Useless;
        };
        let sees_other_history = last.reads.has_head() && last.commit != *commit;
        let is_affected = !inputs.is_empty()
            || sees_other_history
            || (runs_scripts && changes.iter().any(|it| it.kind == ChangeKind::Added))
            || last.may_depend_on_paths(&changes, &self.top);
        if is_affected || !last.is_whole { Standing::Outdated(inputs) } else { Standing::Current }
    }

    /// Removes all that an earlier set-up made, but for the packages of `kept`.
    async fn remove_output(&self, kept: Option<Arc<Installed>>) -> Result<()> {
        let (top, terms) = (Arc::clone(&self.top), self.terms.clone());
        let keep = move |entry: &Untracked| match entry.kind {
            _ if terms.is_copied(&entry.path) => true,
            _ if caches::is_generated_among_packages(&entry.path) => false,
            Kind::CheckedCache => kept.is_some() || !entry.in_packages,
            _ => entry.in_packages && kept.as_ref().is_some_and(|kept| kept.is_intact(entry)),
        };
        self.slot
            .on_disk(move |slot| {
                Installed::forget(&slot.folder)?;
                let listed = untracked::list(&top, Submodules::Enter)?;
                untracked::remove_except(&top.path, listed, keep).map(drop)
            })
            .await
    }

    async fn note_copies(&mut self) -> Result<()> {
        let (top, copied) = (self.path().to_owned(), self.terms.copied.clone());
        let digests = move || {
            let found = copied.iter().flat_map(|path| WalkDir::new(top.join(path))).flatten();
            let name = |path: &Path| text_of(path.strip_prefix(&top).unwrap_or(path));
            let files = found.filter(|entry| entry.file_type().is_file());
            files.map(|file| Ok((name(file.path()), digest(file.path())?))).collect::<Result<_>>()
        };
        self.terms.copies = blocking(digests).await?;
        Ok(())
    }

    async fn note_rewrites(&mut self) -> Result<()> {
        for folder in self.top.all() {
            // Watching has moved each file's ctime. Reading them once now spares every later comparison.
            let refresh =
                folder.git("update-index").args(["-q", "--ignore-submodules", "--refresh"]);
            refresh.output().await?;
            let tree = tracked_tree(folder).await?;
            if tree != folder.revision.tree {
                let parent = [folder.revision.commit.clone()];
                let rewritten = folder.repo.internal_commit(&tree, &parent, "Set up").await?;
                self.terms.rewritten.insert(text_of(&folder.prefix), rewritten);
            }
        }
        match self.terms.rewritten_in(&self.top.prefix) {
            Some(rewritten) => self.slot.pin(&rewritten.commit).await,
            None => Ok(()),
        }
    }
}

async fn tracked_tree(folder: &Folder) -> Result<TreeId> {
    Edits::of_tracked(folder).await?.tree(folder).await
}
