//! What is reviewed.

use std::path::PathBuf;

use orch_core::{
    diff::{DiffError, MAX_DIFF_BYTES},
    id::CommitId,
    review::Review,
};
use orch_git::{Repo, Uncommitted};

use super::{Error, ReviewError};
use crate::Orch;

/// What to review, in the user's words.
#[derive(Debug, Clone)]
pub enum Target {
    /// The branch that is checked out.
    Branch {
        /// What it is compared with, by their merge base. The default is the default branch, or
        /// HEAD for staged work.
        base: Option<String>,
        /// How much uncommitted work is included.
        work: Work,
    },
    /// What `B` brings in `A..B`.
    Range(String),
    /// A unified diff, which need not be of any repository.
    Patch {
        /// Where it came from, for people.
        name: String,
        /// The diff.
        bytes: Vec<u8>,
    },
}

/// How much of the user's uncommitted work is part of a review.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Work {
    /// Every edit, and untracked files too.
    #[default]
    All,
    /// What is staged: in this index file if one is given, as git does to a hook.
    Staged(Option<PathBuf>),
    /// None.
    Committed,
}

/// One exact change, and what is known about it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Subject {
    /// One line for a listing.
    pub title: String,
    /// The change.
    pub source: Source,
    /// Names the branch or pull request. The last stored review with this key is built upon.
    pub key: Option<String>,
    /// The pull request's name, such as `owner/repo#7`.
    pub pr: Option<String>,
    /// What its author says about it.
    pub text: Option<String>,
    /// The review to build upon if the store has none, such as one that was posted.
    pub earlier: Option<Review>,
    /// Changes that ship together with this one.
    pub links: Vec<Subject>,
}

/// Where a change is to be had.
#[derive(Debug, Clone)]
pub enum Source {
    /// Between two commits.
    Commits(Box<Commits>),
    /// In a unified diff.
    Patch(Vec<u8>),
}

/// A change in a repository.
#[derive(Debug, Clone)]
pub struct Commits {
    /// A repository that has them.
    pub repo: Repo,
    /// The merge base, whose rules apply.
    pub base: CommitId,
    /// The last commit that someone made.
    pub head: CommitId,
    /// `head`, or a snapshot on top of it with the user's uncommitted work.
    pub work: CommitId,
}

impl Subject {
    /// The commits `base..head` of `repo`. `base` must be their merge base.
    pub fn commits(title: impl Into<String>, repo: Repo, base: CommitId, head: CommitId) -> Self {
        Self::new(
            title.into(),
            Source::Commits(Box::new(Commits { repo, base, work: head.clone(), head })),
        )
    }

    fn new(title: String, source: Source) -> Self {
        Self { title, source, key: None, pr: None, text: None, earlier: None, links: Vec::new() }
    }
}

impl Orch {
    /// Finds the change that `target` means right now. The user's checkout is only read.
    pub async fn subject(&self, target: Target) -> Result<Subject, Error> {
        match target {
            Target::Branch { base, work } => branch(self.repo()?, base, work).await,
            Target::Range(text) => range(self.repo()?, text).await,
            // Before any copy of it is made.
            Target::Patch { bytes, .. } if bytes.len() > MAX_DIFF_BYTES => {
                Err(ReviewError::from(DiffError::TooLarge).into())
            }
            Target::Patch { name, bytes } => Ok(Subject::new(name, Source::Patch(bytes))),
        }
    }
}

async fn branch(repo: &Repo, base: Option<String>, work: Work) -> Result<Subject, Error> {
    let head = match work {
        Work::Staged(_) => repo.head_or_empty().await?.commit,
        Work::All | Work::Committed => repo.head().await?.commit,
    };
    let (from, tip) = match (base, &work) {
        (Some(name), _) => (End::named(repo, &name).await?, repo.resolve(&name).await?.commit),
        (None, Work::Staged(_)) => (End::Commit, head.clone()),
        (None, _) => {
            let default = repo.default_branch().await?.ok_or(Error::NoDefaultBranch)?;
            (End::Branch(default.name), default.commit)
        }
    };
    let base = repo.merge_base(&tip, &head).await?;
    let is_staged = matches!(work, Work::Staged(_));
    let (snapshot, extra) = match work {
        Work::All => (repo.snapshot(Uncommitted::All).await?.commit, "uncommitted"),
        Work::Staged(index) => {
            let staged = index.map_or(Uncommitted::Staged, Uncommitted::StagedIn);
            (repo.snapshot(staged).await?.commit, "staged")
        }
        Work::Committed => (head.clone(), ""),
    };

    let to = End::named(repo, "HEAD").await?;
    let name = to.label(&head);
    let title = match (base == head, snapshot == head) {
        (true, false) => format!("{extra} work on {name}"),
        (false, false) => format!("{name} against {}, with {extra} work", from.label(&base)),
        (_, true) => format!("{name} against {}", from.label(&base)),
    };
    // To a review of what is staged, the rest of the work would look withdrawn.
    let key = key(repo, &from, &base, &to).map(|key| if is_staged { key + " staged" } else { key });
    let source =
        Source::Commits(Box::new(Commits { repo: repo.clone(), base, head, work: snapshot }));
    Ok(Subject { key, ..Subject::new(title, source) })
}

async fn range(repo: &Repo, text: String) -> Result<Subject, Error> {
    let ends = text.split_once("...").or(text.split_once(".."));
    let (Some((from, to)), Some((tip, head))) = (ends, repo.range(&text).await?) else {
        return Err(Error::NotARange(text));
    };
    let base = repo.merge_base(&tip.commit, &head.commit).await?;
    let key = key(repo, &End::named(repo, from).await?, &base, &End::named(repo, to).await?);
    Ok(Subject { key, ..Subject::commits(text, repo.clone(), base, head.commit) })
}

/// One end of a change, as it was named.
#[derive(PartialEq)]
enum End {
    Branch(String),
    Commit,
}

impl End {
    async fn named(repo: &Repo, name: &str) -> Result<Self, Error> {
        if matches!(name, "" | "HEAD" | "@") {
            return Ok(repo.current_branch().await?.map_or(Self::Commit, Self::Branch));
        }
        if name.contains(['~', '^', ':']) || name.contains("@{") {
            return Ok(Self::Commit);
        }
        let exists = async |folder| repo.resolve(&format!("refs/{folder}/{name}")).await.is_ok();
        Ok(match name.split_once('/') {
            _ if exists("heads").await => Self::Branch(name.to_owned()),
            Some((_remote, branch)) if exists("remotes").await => Self::Branch(branch.to_owned()),
            _ => Self::Commit,
        })
    }

    fn label<'a>(&'a self, commit: &'a CommitId) -> &'a str {
        match self {
            Self::Branch(name) => name,
            Self::Commit => commit.short(),
        }
    }
}

/// Two reviews share a key only if they are of the same work, or old findings would haunt new work.
///
/// One branch against another stays the same work through new commits and rebases. `HEAD~1..HEAD`,
/// or `main` against itself, is other work as soon as its base moves.
fn key(repo: &Repo, from: &End, base: &CommitId, to: &End) -> Option<String> {
    let End::Branch(branch) = to else { return None };
    let from = if from == to { base.short() } else { from.label(base) };
    Some(format!("{}:{from}..{branch}", repo.key()))
}
