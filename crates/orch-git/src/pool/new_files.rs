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

impl NewFiles {
    pub(super) async fn sort(
        folder: &Folder,
        listed: &[Untracked],
        git: &AgentGit,
        before: Before<'_>,
    ) -> Result<Self> {
        let mut sorted = Self::default();
        let (mut written, mut installs, mut worktrees) = (Vec::new(), Vec::new(), Vec::new());
        let is_staged = |path: &Path| {
            git.staged.as_ref().is_some_and(|it| it.paths.contains_key(folder.relative(path)))
        };
        // The folder that the listing is in, of which only staged files count, or none at all.
        let mut passing: Option<(&Path, bool)> = None;
        for entry @ Untracked { path, kind, .. } in listed {
            passing = passing.filter(|(above, _)| path.starts_with(above));
            if passing.is_none() {
                let is_folder = *kind == Kind::Folder;
                if before.terms.is_copied(path) {
                    sorted.omitted.extend(before.edited_copy(entry));
                    continue;
                } else if path.ends_with(".git") {
                    if *kind == Kind::File {
                        worktrees.extend(
                            folder.relative(path).parent().filter(|it| is_worktree(folder, it)),
                        );
                    }
                    passing = Some((path, false));
                } else if entry.in_packages && before.is_installed(path) {
                    installs.extend(
                        (!before.was_made(path) && !caches::is_cache(path)).then_some(path),
                    );
                    passing = Some((path, !before.was_made(path)));
                } else if is_folder && caches::is_tagged(&before.top.join(path)) {
                    passing = Some((path, false));
                } else if caches::is_cache(path) {
                    passing = Some((path, true));
                }
            }
            let counts = passing.is_none_or(|(_, if_staged)| if_staged && is_staged(path));
            let is_new = || !before.has_content(entry) || git.includes(folder.relative(path));
            if counts && *kind == Kind::File && is_new() {
                written.push(path);
            }
        }
        installs.retain(|packages| !written.iter().any(|path| path.starts_with(packages)));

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
            match outermost.or_else(in_submodule).filter(|_| !is_staged(path)) {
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
        self.was_made(outermost) || !caches::only_looks_installed(self.top, outermost)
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
