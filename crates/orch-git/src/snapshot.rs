//! Recording uncommitted work as a commit, through a copy of the index.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use orch_core::id::{CommitId, Revision, TreeId};
use tempfile::TempDir;

use crate::error::At;
use crate::history::find;
use crate::run::{Git, fields};
use crate::{Error, Repo, Result};

const MESSAGE: &str = "Uncommitted work";

/// Which uncommitted work a [`Repo::snapshot`] holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Uncommitted {
    /// What `git add -A` would stage: every edit, and untracked files that are not ignored.
    All,
    /// What is staged.
    Staged,
    /// What is staged in another index, such as the `GIT_INDEX_FILE` that a commit hook is given.
    StagedIn(PathBuf),
}

impl Repo {
    /// What uncommitted work builds on: HEAD, or before the first commit one that holds nothing.
    pub async fn head_or_empty(&self) -> Result<Revision> {
        match self.head().await {
            Err(Error::NoCommits) => {
                let tree: TreeId = self.git("mktree").id().await?;
                self.internal_commit(&tree, &[], "Before the first commit").await
            }
            head => head,
        }
    }

    /// A commit on HEAD with the user's uncommitted work; HEAD itself if there is none.
    ///
    /// The same work gives the same commit. No ref points to it, so git will in time collect it.
    pub async fn snapshot(&self, work: Uncommitted) -> Result<Revision> {
        let root = self.require_root()?;
        let head = self.head_or_empty().await?;
        let source = match &work {
            Uncommitted::StagedIn(index) => root.join(index).canonicalize().at(index)?,
            Uncommitted::All | Uncommitted::Staged => self.git_dir().join("index"),
        };
        let index = IndexCopy::new(&source, |command| self.git(command))?;
        index.refuse_conflicts().await?;
        if work == Uncommitted::All {
            let added = index.add_all().output().await?;
            if added.code != 0 {
                let nested = index.nested_repositories().await?;
                let is_nested = added.stderr.contains("does not have a commit checked out");
                return Err(if is_nested {
                    Error::NestedRepository(nested)
                } else {
                    added.error()
                });
            }
        }
        let tree = index.write_tree().await?;
        if tree == head.tree {
            return Ok(head);
        }
        self.internal_commit(&tree, &[head.commit], MESSAGE).await
    }

    /// Whether `commit` was made by [`Repo::snapshot`], so that it holds work which nobody committed.
    pub async fn is_snapshot(&self, commit: &CommitId) -> Result<bool> {
        let commit = commit.clone();
        self.walk(move |repo| {
            Ok(find(repo, &commit)?.message_bytes().trim_ascii() == MESSAGE.as_bytes())
        })
        .await
    }

    /// Whether the checkout has edits, staged or not, or untracked files.
    pub async fn is_dirty(&self) -> Result<bool> {
        if self.root().is_none() {
            return Ok(false);
        }
        let status = self.git("status").args(["--porcelain", "--untracked-files=normal"]);
        Ok(!status.args(["--no-renames"]).run().await?.is_empty())
    }
}

/// A throwaway copy of a checkout's index. Unlike a new index it knows which files are unchanged,
/// and unlike the real one it can be written without a lock or a trace.
pub(crate) struct IndexCopy<F> {
    folder: TempDir,
    git: F,
}

impl<F: Fn(&'static str) -> Git> IndexCopy<F> {
    /// `git` makes a command in the checkout that `index` belongs to.
    pub(crate) fn new(index: &Path, git: F) -> Result<Self> {
        let copy = Self::empty(git)?;
        match copy_with_mtime(index, &copy.folder.path().join("index")) {
            // To git, no index is an empty one.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            copied => copied.at(index)?,
        }
        Ok(copy)
    }

    pub(crate) fn empty(git: F) -> Result<Self> {
        Ok(Self { folder: TempDir::with_prefix("orch-").at(&std::env::temp_dir())?, git })
    }

    pub(crate) fn git(&self, command: &'static str) -> Git {
        (self.git)(command).env("GIT_INDEX_FILE", self.folder.path().join("index"))
    }

    /// `add` would take the markers of an unresolved conflict for its resolution.
    async fn refuse_conflicts(&self) -> Result<()> {
        let entries = self.git("ls-files").args(["-z", "--unmerged"]).run().await?;
        let mut unmerged: Vec<_> = fields(&entries)
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect();
        unmerged.dedup();
        if unmerged.is_empty() { Ok(()) } else { Err(Error::Unmerged(unmerged)) }
    }

    fn add_all(&self) -> Git {
        self.git("add").config("core.safecrlf", "false").args(["-A", "--sparse"])
    }

    /// The untracked folders that are repositories of their own.
    async fn nested_repositories(&self) -> Result<Vec<String>> {
        let list = self.git("ls-files").args(["-z", "--others", "--exclude-standard"]);
        Ok(fields(&list.run().await?).filter(|path| path.ends_with('/')).collect())
    }

    pub(crate) async fn write_tree(&self) -> Result<TreeId> {
        self.git("write-tree").id().await
    }
}

/// git trusts an index's entry only for a file that is older than the index itself. A copy with a
/// fresh mtime would hide an edit of the same size, made in the instant of the checkout.
pub(crate) fn copy_with_mtime(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let mut copy = fs::OpenOptions::new().write(true).create_new(true).open(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}
