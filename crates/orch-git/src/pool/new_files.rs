//! Sorting the untracked files that an agent wrote: work, caches, and what git cannot take.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use orch_core::words::count;

use super::agent_git::AgentGit;
use super::folder::Folder;
use super::installed::{Installed, digest};
use super::left_out::Omission;
use super::terms::Terms;
use super::untracked::{Kind, Untracked};
use super::{caches, staging};
use crate::Result;
use crate::run::text_of;

/// An ignored folder with more files than this is named as a whole.
const MAX_NAMED: usize = 8;

/// The largest ignored file or folder that is kept, since it goes into the user's repository.
const MAX_KEPT: u64 = 32 << 20;

const IN_SUBMODULE: &str = "inside a submodule";

/// What is known of a workspace from before the agent began.
#[derive(Clone, Copy)]
pub(super) struct Before<'a> {
    pub(super) top: &'a Path,
    pub(super) terms: &'a Terms,
    pub(super) installed: Option<&'a Installed>,
}

/// The untracked files of one folder, sorted.
#[derive(Default)]
pub(super) struct NewFiles {
    /// To commit. These paths start at the folder.
    pub(super) work: Vec<PathBuf>,
    pub(super) omitted: Vec<Omission>,
    /// The omitted files to keep. These paths start at the top of the workspace.
    pub(super) kept: Vec<PathBuf>,
}

/// The part of a listing that an agent wrote, without caches.
#[derive(Default)]
struct Written<'a> {
    files: Vec<&'a PathBuf>,
    /// Folders of packages that set-up did not make.
    installs: Vec<&'a PathBuf>,
    /// Folders made by `git worktree add`. These paths start at the folder.
    worktrees: Vec<&'a Path>,
    edited_copies: Vec<Omission>,
}

/// Which files of a cache, or of a folder like one, count as written.
#[derive(Clone, Copy, PartialEq)]
enum Counted {
    Staged,
    Nothing,
}

impl<'a> Written<'a> {
    fn find(folder: &Folder, listed: &'a [Untracked], git: &AgentGit, before: Before<'_>) -> Self {
        let mut written = Self::default();
        let mut cache: Option<(&Path, Counted)> = None;
        for entry @ Untracked { path, kind, .. } in listed {
            if before.terms.is_copied(path) {
                written.edited_copies.extend(before.edited_copy(entry));
                continue;
            }
            if !cache.is_some_and(|(top, _)| path.starts_with(top)) {
                cache = written.as_cache(folder, entry, before).map(|it| (path.as_path(), it));
            }
            let relative = folder.relative(path);
            if *kind == Kind::File
                && cache.is_none_or(|(_, it)| it == Counted::Staged && git.is_staged(relative))
                && (!before.has_content(entry) || git.includes(relative))
            {
                written.files.push(path);
            }
        }
        written.installs.retain(|top| !written.files.iter().any(|path| path.starts_with(top)));
        written
    }

    /// What counts inside `entry` if it is a cache, packages or a git folder. Notes the last two.
    fn as_cache(
        &mut self,
        folder: &Folder,
        entry: &'a Untracked,
        before: Before<'_>,
    ) -> Option<Counted> {
        let path = &entry.path;
        if path.ends_with(".git") {
            let checkout = folder.relative(path).parent();
            self.worktrees.extend(checkout.filter(|it| is_worktree(folder, it)));
            Some(Counted::Nothing)
        } else if caches::is_cache(path) {
            Some(Counted::Staged)
        } else if entry.in_packages && before.was_made(path) {
            Some(Counted::Nothing)
        } else if entry.in_packages && before.is_installed(path) {
            self.installs.push(path);
            Some(Counted::Staged)
        } else {
            (entry.kind == Kind::Folder && caches::is_tagged(&before.top.join(path)))
                .then_some(Counted::Nothing)
        }
    }
}

impl NewFiles {
    pub(super) async fn sort(
        folder: &Folder,
        listed: &[Untracked],
        git: &AgentGit,
        before: Before<'_>,
    ) -> Result<Self> {
        let Written { files: written, installs, worktrees, edited_copies } =
            Written::find(folder, listed, git, before);
        let mut sorted = Self { omitted: edited_copies, ..Self::default() };
        let asked =
            written.iter().chain(&installs).flat_map(|path| folder.relative(path).ancestors());
        let asked: HashSet<_> = asked.filter(|path| !path.as_os_str().is_empty()).collect();
        let ignored = staging::ignored(folder, &Vec::from_iter(asked)).await?;
        // Why a file or a whole folder cannot be committed, unless the agent has staged it.
        let obstacle = |path: &Path| match path {
            _ if ignored.contains(path) => Some("git ignores it"),
            _ if worktrees.contains(&path) => Some("a git worktree"),
            _ if folder.submodules.contains_key(path) => Some(IN_SUBMODULE),
            _ => None,
        };
        let mut groups = BTreeMap::<(PathBuf, &str), Vec<&Path>>::new();
        for path in written {
            let relative = folder.relative(path);
            let outermost = relative
                .ancestors()
                .filter_map(|it| Some((folder.prefix.join(it), obstacle(it)?)))
                .last();
            let in_submodule = || (relative != path).then(|| (path.clone(), IN_SUBMODULE));
            match outermost.or_else(in_submodule).filter(|_| !git.is_staged(relative)) {
                Some(group) => groups.entry(group).or_default().push(path),
                None => sorted.work.push(relative.to_owned()),
            }
        }
        for ((group, why), files) in groups {
            sorted.omit(&group, &files, why, before);
        }
        for packages in installs.into_iter().filter(|it| !ignored.contains(folder.relative(it))) {
            let text =
                format!("{}/ (installed packages, which nothing ignores)", text_of(packages));
            sorted.omitted.push(Omission { text, may_be_work: true });
        }
        Ok(sorted)
    }

    /// Leaves out the `files` of `group`, which is an ignored file or folder.
    fn omit(&mut self, group: &Path, files: &[&Path], why: &str, before: Before<'_>) {
        let size = |path: &&Path| before.top.join(path).symlink_metadata().map_or(0, |it| it.len());
        let why = if files.iter().map(size).sum::<u64>() <= MAX_KEPT {
            self.kept.extend(files.iter().map(|&path| path.to_owned()));
            why.to_owned()
        } else {
            format!("{why}; over {} MiB, so it is not kept", MAX_KEPT >> 20)
        };
        let is_output = caches::is_output(before.top, group);
        let may_be_work = |path: &&Path| {
            !is_output && !before.was_made(path) && !caches::is_output(before.top, path)
        };
        if files.len() > MAX_NAMED {
            let text = format!("{}/ ({}; {why})", text_of(group), count(files.len(), "file"));
            self.omitted.push(Omission { text, may_be_work: files.iter().any(may_be_work) });
        } else {
            let omit = |path: &&Path| Omission {
                text: format!("{} ({why})", text_of(path)),
                may_be_work: may_be_work(path),
            };
            self.omitted.extend(files.iter().map(omit));
        }
    }
}

/// Whether the agent made the folder at `path` with `git worktree add`.
fn is_worktree(folder: &Folder, path: &Path) -> bool {
    fs::read(folder.path.join(path).join(".git"))
        .is_ok_and(|it| it.contains_str("/.git/worktrees/"))
}

impl Before<'_> {
    /// Whether `path`, which is or lies in a package manager's folder by its name, was put there by one.
    fn is_installed(&self, path: &Path) -> bool {
        let is_packages = |it: &&Path| caches::is_packages(&self.top.join(it));
        let outermost = path.ancestors().filter(is_packages).last().unwrap_or(path);
        !caches::only_looks_installed(self.top, outermost)
    }

    fn was_made(&self, path: &Path) -> bool {
        self.installed.is_some_and(|installed| installed.made(path))
    }

    fn has_content(&self, entry: &Untracked) -> bool {
        self.installed.is_some_and(|installed| installed.has_content(self.top, entry))
    }

    /// A copied file may hold secrets, so an edit to it is named and not kept.
    fn edited_copy(&self, entry: &Untracked) -> Option<Omission> {
        let name = text_of(&entry.path);
        let is_edited = entry.kind == Kind::File
            && !entry.in_packages
            && self.terms.copies.get(&name) != digest(&self.top.join(&entry.path)).ok().as_ref();
        let text = format!("{name} (`workspace.copy` covers it, so the edit is not kept)");
        is_edited.then_some(Omission { text, may_be_work: false })
    }
}
