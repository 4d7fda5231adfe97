//! What an agent did with its throwaway repository.
//!
//! Its files are only read as data, by libgit2 or by the user's own git. It may be damaged or gone, and
//! then the workspace's files alone say what the work is.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use git2::{Oid, Repository, RepositoryOpenFlags};
use orch_core::id::CommitId;

use super::folder::Folder;
use super::throwaway::{ALTERNATES, shared_refs};
use crate::history::{commit_id, find};
use crate::repo::open;
use crate::run::{as_path, between_nuls, blocking, text_of};
use crate::{Error, Result};

/// What is in a git folder while an operation has more commits to apply.
const UNFINISHED: [(&str, &str); 3] =
    [("rebase-merge", "rebase"), ("rebase-apply", "rebase"), ("sequencer", "cherry-pick")];

/// The name of each stash in [`AgentGit::elsewhere`].
pub(super) const STASH: &str = "a stash";

/// The git setting with which an agent names a path that set-up wrote, to have it committed. Staging
/// cannot say that, since `git add -A` stages such files too.
pub const INCLUDE_KEY: &str = "orch.include";

#[derive(Debug, Default)]
pub(super) struct AgentGit {
    git_dir: PathBuf,
    objects: PathBuf,
    pub(super) head: Option<CommitId>,
    /// Whether a remote-tracking branch or one of the user's tags contains `head`.
    pub(super) is_published: bool,
    /// The stashes, and the lines of commits that `head` lacks, each with a name for people.
    pub(super) elsewhere: Vec<(String, CommitId)>,
    /// What is staged, if the agent has used the index.
    pub(super) staged: Option<Staged>,
    /// The values of [`INCLUDE_KEY`].
    included: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub(super) struct Staged {
    /// Each path, and whether it is a submodule.
    pub(super) paths: HashMap<PathBuf, bool>,
    /// Whether this began as orch's index, so that a missing path was taken out on purpose.
    pub(super) is_complete: bool,
    pub(super) unmerged: Vec<String>,
}

impl AgentGit {
    pub(super) async fn of(folder: &Folder) -> Self {
        let (path, source) = (folder.path.clone(), folder.repo.git_dir().to_owned());
        let start = folder.revision.commit.clone();
        let Ok(mut git) = blocking(move || Self::read(&path, &source, &start)).await else {
            return Self::default();
        };
        let modified = |index: &Path| fs::metadata(index).and_then(|it| it.modified()).ok();
        let index = git.git_dir.join("index");
        if modified(&index).is_some_and(|time| Some(time) != modified(&folder.index)) {
            git.staged = git.read_index(folder).await.ok();
        }
        git
    }

    pub(super) fn is_staged(&self, path: &Path) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.paths.contains_key(path))
    }

    /// Whether the agent has asked for `path` to be committed, although set-up wrote it.
    pub(super) fn includes(&self, path: &Path) -> bool {
        self.included.iter().any(|included| path.starts_with(included))
    }

    /// Why the files hold only part of the work, if git was left in the middle of something.
    pub(super) fn unfinished(&self) -> Option<Error> {
        let is_in =
            |(folder, _): &&(&str, &str)| self.head.is_some() && self.git_dir.join(folder).exists();
        let operation = UNFINISHED.iter().find(is_in).map(|(_, name)| Error::Unfinished(name));
        let unmerged = self.staged.as_ref().map(|it| &it.unmerged).filter(|it| !it.is_empty());
        operation.or_else(|| unmerged.cloned().map(Error::Unmerged))
    }

    /// Copies `commit` and its history into the folder's own repository, which outlives this one.
    pub(super) async fn import(&self, folder: &Folder, commit: &CommitId) -> Result<()> {
        if folder.repo.contains(commit).await? {
            return Ok(());
        }
        let objects = self.objects.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        let pack = folder
            .git("pack-objects")
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{objects}\""));
        pack.args(["--revs", "--quiet"])
            .args([folder.repo.common_dir().join("objects/pack/pack")])
            .stdin(format!("{commit}\n^{}\n", folder.revision.commit))
            .run()
            .await
            .map(drop)
    }

    fn read(path: &Path, source: &Path, start: &CommitId) -> Result<Self> {
        let repo = open_checkout(path)?;
        let head = repo.head().ok().and_then(|head| head.target());
        let mut published = remote_tips(&repo);
        published.extend(shared_refs(&open(source)?)?.iter().filter_map(|it| it.target()));
        let start = find(&repo, start).ok().map(|start| start.id());
        let has_moved = head.is_some() && head != start;
        let is_published = head.is_some_and(|head| has_moved && is_within(&repo, head, &published));

        let mut elsewhere = Vec::new();
        // A linked worktree's branches and stash are those of another repository.
        if !repo.is_worktree() {
            let mut known = [published, head.into_iter().chain(start).collect()].concat();
            for branch in repo.references_glob("refs/heads/*")?.flatten() {
                let is_new = |tip: &Oid| !known.contains(tip) && !is_within(&repo, *tip, &known);
                let name = format!("the branch {}", branch.shorthand_bytes().as_bstr());
                elsewhere.extend(branch.target().filter(is_new).map(|tip| (name, commit_id(tip))));
            }
            known.extend(elsewhere.iter().filter_map(|(_, tip)| Some(find(&repo, tip).ok()?.id())));
            for tip in left_detached(&repo) {
                if !is_within(&repo, tip, &known) {
                    elsewhere.push(("a detached HEAD".to_owned(), commit_id(tip)));
                    known.push(tip);
                }
            }
            if repo.find_reference("refs/stash").is_ok() {
                let stashes = repo.reflog("refs/stash")?;
                elsewhere
                    .extend(stashes.iter().map(|it| (STASH.to_owned(), commit_id(it.id_new()))));
            }
        }
        let mut included = Vec::new();
        repo.config()?.multivar(INCLUDE_KEY, None)?.for_each(|entry| {
            let parts = entry.has_value().then(|| as_path(entry.value_bytes()).components());
            included.extend(
                parts.map(|parts| parts.filter(|it| *it != Component::CurDir).collect::<PathBuf>()),
            );
        })?;
        Ok(Self {
            included,
            git_dir: repo.path().to_owned(),
            objects: repo.commondir().join("objects"),
            head: head.map(commit_id),
            is_published,
            elsewhere,
            staged: None,
        })
    }

    async fn read_index(&self, folder: &Folder) -> Result<Staged> {
        let list = folder.git("ls-files").env("GIT_INDEX_FILE", self.git_dir.join("index"));
        let list = list.args(["-z", "--stage"]).run().await?;
        let mut staged =
            Staged { is_complete: self.git_dir.join(ALTERNATES).exists(), ..Staged::default() };
        for (about, name) in between_nuls(&list).filter_map(|entry| entry.split_once_str("\t")) {
            staged.paths.insert(as_path(name).to_owned(), about.starts_with(b"160000"));
            if !about.ends_with(b" 0") {
                staged.unmerged.push(text_of(&folder.prefix.join(as_path(name))));
            }
        }
        staged.unmerged.dedup();
        Ok(staged)
    }
}

/// The commit that the repository at `path` is on, if it has no edits and its remote has that commit.
pub(super) fn published_head(path: &Path) -> Option<CommitId> {
    let repo = open_checkout(path).ok()?;
    let head = repo.head().ok()?.target()?;
    let statuses = repo.statuses(Some(git2::StatusOptions::new().include_untracked(true))).ok()?;
    (statuses.is_empty() && is_within(&repo, head, &remote_tips(&repo))).then(|| commit_id(head))
}

/// The commit that the repository at `path` is on.
pub(super) fn head(path: &Path) -> Option<CommitId> {
    open_checkout(path).ok()?.head().ok()?.target().map(commit_id)
}

fn open_checkout(path: &Path) -> Result<Repository> {
    Ok(Repository::open_ext(path, RepositoryOpenFlags::NO_SEARCH, [] as [&Path; 0])?)
}

/// The commits that HEAD was on, and no branch was, when something else was checked out.
fn left_detached(repo: &Repository) -> Vec<Oid> {
    let Ok(log) = repo.reflog("HEAD") else { return Vec::new() };
    let leaves_it = |entry: &git2::ReflogEntry<'_>| {
        let start = format!("checkout: moving from {} ", entry.id_old());
        entry.message_bytes().is_some_and(|message| message.starts_with(start.as_bytes()))
    };
    log.iter().filter(leaves_it).map(|entry| entry.id_old()).collect()
}

fn remote_tips(repo: &Repository) -> Vec<Oid> {
    let refs = repo.references_glob("refs/remotes/*").into_iter().flatten().flatten();
    refs.filter_map(|reference| reference.target()).collect()
}

/// Whether one of `tips` contains `commit`.
fn is_within(repo: &Repository, commit: Oid, tips: &[Oid]) -> bool {
    let Ok(mut walk) = repo.revwalk() else { return false };
    // A tip that this repository lacks contains none of its commits.
    tips.iter().for_each(|tip| _ = walk.hide(*tip));
    walk.push(commit).is_ok() && walk.next().is_none()
}
