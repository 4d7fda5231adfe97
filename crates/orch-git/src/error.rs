//! What can go wrong, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use orch_core::id::CommitId;

use crate::{MAX_WORKSPACES, MIN_GIT_VERSION, Rejection};

/// The result of a git operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A git operation that could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no `git` on `PATH`.
    #[error("git was not found on PATH: install it")]
    NotInstalled,
    /// git could not be started.
    #[error(transparent)]
    Run(orch_process::Error),
    /// git ran, and failed.
    #[error("`git {command}` failed: {message}")]
    Failed {
        /// The subcommand.
        command: &'static str,
        /// What git said.
        message: String,
    },
    /// The installed git is older than [`MIN_GIT_VERSION`].
    #[error("orch needs git {}.{} or newer, and found {:?}: upgrade git", MIN_GIT_VERSION.0, MIN_GIT_VERSION.1, .0)]
    TooOld(String),
    /// The folder is not inside a repository.
    #[error("{} is not in a git repository: change to one, or run `git init`", .0.display())]
    NotARepository(PathBuf),
    /// The repository or workspace was deleted while in use.
    #[error("{} no longer exists: it was moved or deleted", .0.display())]
    Gone(PathBuf),
    /// The current branch has no commit yet.
    #[error("the current branch has no commits yet: make a first commit")]
    NoCommits,
    /// The operation needs a checkout.
    #[error("{} has no checkout: name commits instead, or use a clone", .0.display())]
    Bare(PathBuf),
    /// No commit goes by this name.
    #[error("{0:?} names no commit in this repository: check the spelling, or fetch it")]
    UnknownRevision(String),
    /// Two commits have no common ancestor.
    #[error("{} and {} share no history{}", .commits.0.short(), .commits.1.short(),
        if *.shallow { " in this shallow clone: run `git fetch --unshallow`" } else { "" })]
    NoMergeBase {
        /// The commits.
        commits: (CommitId, CommitId),
        /// Whether the repository's history is cut off.
        shallow: bool,
    },
    /// A merge was given no commits.
    #[error("there are no commits to merge")]
    NothingToMerge,
    /// git does not allow this name for a ref, or the ref is not orch's.
    #[error("{0:?} is not a ref that orch may write")]
    InvalidRef(String),
    /// The index holds conflicts.
    #[error("conflicts are unresolved in {}: resolve them and `git add` the files, or abort", quoted(.0))]
    Unmerged(Vec<String>),
    /// A workspace was left in the middle of a rebase or a like operation.
    #[error("a `git {0}` was left half done, so the files hold only part of the work")]
    Unfinished(&'static str),
    /// A repository inside the checkout has no commit, so git cannot record it.
    #[error("cannot record the nested repository {}: commit in it, ignore it or move it", quoted(.0))]
    NestedRepository(Vec<String>),
    /// Neither the user's copy of a submodule nor its URL has the commit.
    #[error("cannot get the submodule {}: run `git submodule update --init --recursive`, or do without it by `git config submodule.NAME.update none`", .path.display())]
    NoSubmodule {
        /// The submodule.
        path: PathBuf,
        /// Why its URL did not serve.
        source: Box<Error>,
    },
    /// A push was refused.
    #[error("the push to {target} was refused: {reason}")]
    Rejected {
        /// The ref on the remote.
        target: String,
        /// Who refused, and why.
        reason: Rejection,
    },
    /// All of the pool's [`MAX_WORKSPACES`] are taken.
    #[error("all {MAX_WORKSPACES} workspaces are in use: run fewer jobs at once")]
    PoolFull,
    /// Processes of an earlier user are still running in a workspace.
    #[error("processes are still running in {}: stop them and try again", .0.display())]
    StillInUse(PathBuf),
    /// A record that orch keeps in a ref or a workspace cannot be written or understood.
    #[error("the record in {place} is not usable")]
    Record {
        /// The ref or file.
        place: String,
        /// Why.
        source: serde_json::Error,
    },
    /// libgit2 could not read the repository.
    #[error("could not read the repository")]
    Read(#[from] git2::Error),
    /// A file operation failed.
    #[error("could not use {}", .path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
}

pub(crate) fn quoted(paths: &[String]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| format!("{path:?}")).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Names the path in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}
