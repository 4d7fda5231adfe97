//! The refs that orch owns, and notes kept under them.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use git2::ErrorCode;
use orch_core::id::{CommitId, Revision};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::history::{commit_id, points_to, revision};
use crate::repo::open;
use crate::run::blocking;
use crate::{Error, Repo, Result};

/// A ref under `refs/orch/` or `refs/heads/orch/`: the only kind that this crate writes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct OwnRef(String);

impl OwnRef {
    /// `refs/orch/<name>`, which no list of branches shows.
    pub fn hidden(name: impl fmt::Display) -> Result<Self> {
        format!("refs/orch/{name}").try_into()
    }

    /// A branch, by its whole name, which must start with `orch/`.
    pub fn branch(name: impl fmt::Display) -> Result<Self> {
        format!("refs/heads/{name}").try_into()
    }

    /// The full name, starting with `refs/`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The branch's name, if this is a branch.
    pub fn branch_name(&self) -> Option<&str> {
        self.0.strip_prefix("refs/heads/")
    }
}

impl TryFrom<String> for OwnRef {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let is_own = name.starts_with("refs/orch/") || name.starts_with("refs/heads/orch/");
        if is_own && is_valid(&name) { Ok(Self(name)) } else { Err(Error::InvalidRef(name)) }
    }
}

impl fmt::Display for OwnRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

pub(crate) fn is_valid(name: &str) -> bool {
    !name.contains('\0') && git2::Reference::is_valid_name(name)
}

/// One change in a [`Repo::write_refs`] transaction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RefWrite {
    /// Creates the ref. If it exists, the whole transaction fails.
    Create(OwnRef, CommitId),
    /// Creates or moves the ref.
    Set(OwnRef, CommitId),
    /// Deletes the ref, if it exists.
    Delete(OwnRef),
}

impl RefWrite {
    fn name(&self) -> &OwnRef {
        let (Self::Create(name, _) | Self::Set(name, _) | Self::Delete(name)) = self;
        name
    }
}

/// A branch that was left alone, because moving it would change somebody's checkout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckedOut {
    /// The branch.
    pub branch: OwnRef,
    /// The checkout that is on it.
    pub checkout: PathBuf,
}

/// A result and the note that was stored with it by [`Repo::record`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recorded<T> {
    /// The result.
    pub revision: Revision,
    /// The note.
    pub note: T,
}

impl Repo {
    /// The commit that `name` points to, if the ref exists.
    pub async fn read_ref(&self, name: &OwnRef) -> Result<Option<Revision>> {
        self.read_commit(name, |commit| Ok(revision(&commit))).await
    }

    /// The commits that `branch` has pointed to, the latest first, as far as its reflog shows.
    pub async fn earlier_tips(&self, branch: &OwnRef) -> Result<Vec<CommitId>> {
        let name = branch.clone();
        self.read(move |repo| {
            Ok(repo.reflog(name.as_str())?.iter().map(|entry| commit_id(entry.id_new())).collect())
        })
        .await
    }

    /// Every ref below `prefix`, which is taken as a folder: `a/b` covers `a/b/c` but not `a/bc`.
    pub async fn list_refs(&self, prefix: &OwnRef) -> Result<Vec<(OwnRef, CommitId)>> {
        let pattern = format!("{prefix}/*");
        self.read(move |repo| {
            let mut found = Vec::new();
            for reference in repo.references_glob(&pattern)? {
                let reference = reference?;
                let name = OwnRef(reference.name()?.to_owned());
                found.extend(reference.target().map(|id| (name, commit_id(id))));
            }
            found.sort();
            Ok(found)
        })
        .await
    }

    /// Makes all of `writes` or none, leaving out and returning the branches that are checked out.
    pub async fn write_refs(&self, writes: &[RefWrite]) -> Result<Vec<CheckedOut>> {
        let mut in_use = HashMap::new();
        if writes.iter().any(|write| write.name().branch_name().is_some()) {
            let common_dir = self.common_dir().to_owned();
            in_use = blocking(move || branches_in_use(&common_dir)).await;
        }
        let mut skipped = Vec::new();
        let mut script = String::new();
        for write in writes {
            if let Some(checkout) = in_use.remove(write.name().as_str()) {
                skipped.push(CheckedOut { branch: write.name().clone(), checkout });
                continue;
            }
            // Writing to a string cannot fail.
            let _ = match write {
                RefWrite::Create(name, commit) => writeln!(script, "create {name} {commit}"),
                RefWrite::Set(name, commit) => writeln!(script, "update {name} {commit}"),
                RefWrite::Delete(name) => writeln!(script, "delete {name}"),
            };
        }
        if !script.is_empty() {
            self.git("update-ref").args(["--no-deref", "--stdin"]).stdin(script).run().await?;
        }
        Ok(skipped)
    }

    /// The checkout that is on `branch`, or is rebasing it.
    pub async fn checkout_of(&self, branch: &OwnRef) -> Option<PathBuf> {
        let common_dir = self.common_dir().to_owned();
        blocking(move || branches_in_use(&common_dir)).await.remove(branch.as_str())
    }

    /// Creates or moves one ref, unless it is a branch that is checked out.
    pub async fn set_ref(&self, name: &OwnRef, commit: &CommitId) -> Result<Option<CheckedOut>> {
        Ok(self.write_refs(&[RefWrite::Set(name.clone(), commit.clone())]).await?.pop())
    }

    /// Deletes every ref below `prefix`, except for the checked-out branches that it returns.
    pub async fn delete_refs(&self, prefix: &OwnRef) -> Result<Vec<CheckedOut>> {
        let refs = self.list_refs(prefix).await?;
        let writes: Vec<_> = refs.into_iter().map(|(name, _)| RefWrite::Delete(name)).collect();
        self.write_refs(&writes).await
    }

    /// Stores a job's result and a small note under `name`, once. Returns what the ref then holds,
    /// which is an earlier attempt's record if there was one.
    ///
    /// The ref points to a commit whose parent is the result and whose message is the note, so a
    /// push or a fetch carries both.
    pub async fn record<T: Serialize + DeserializeOwned>(
        &self,
        name: &OwnRef,
        result: &Revision,
        note: T,
    ) -> Result<Recorded<T>> {
        let json = serde_json::to_string(&note).map_err(|source| unusable(name, source))?;
        let parents = [result.commit.clone()];
        let commit = self.internal_commit(&result.tree, &parents, &json).await?.commit;
        match self.write_refs(&[RefWrite::Create(name.clone(), commit)]).await {
            Ok(_) => Ok(Recorded { revision: result.clone(), note }),
            Err(error) => self.recorded(name).await?.ok_or(error),
        }
    }

    /// What [`Repo::record`] stored under `name`, if anything.
    pub async fn recorded<T: DeserializeOwned>(
        &self,
        name: &OwnRef,
    ) -> Result<Option<Recorded<T>>> {
        let read = |commit: git2::Commit<'_>| {
            Ok((revision(&commit.parent(0)?), commit.message_bytes().to_vec()))
        };
        let Some((revision, json)) = self.read_commit(name, read).await? else { return Ok(None) };
        let note = serde_json::from_slice(&json).map_err(|source| unusable(name, source))?;
        Ok(Some(Recorded { revision, note }))
    }

    async fn read_commit<T: Send + 'static>(
        &self,
        name: &OwnRef,
        read: fn(git2::Commit<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let name = name.clone();
        self.read(move |repo| match repo.find_reference(name.as_str()) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            reference => read(reference?.peel_to_commit()?).map(Some),
        })
        .await
    }
}

fn unusable(name: &OwnRef, source: serde_json::Error) -> Error {
    Error::Record { place: name.to_string(), source }
}

/// Each branch that a checkout is on or is rebasing, with that checkout.
/// `update-ref` would move such a branch without a word.
fn branches_in_use(common_dir: &Path) -> HashMap<String, PathBuf> {
    let read = |path: PathBuf| Some(fs::read(path).ok()?.trim_end().to_str_lossy().into_owned());
    let linked = fs::read_dir(common_dir.join("worktrees")).into_iter().flatten().flatten();
    let mut in_use = HashMap::new();
    for git_dir in linked.map(|entry| entry.path()).chain([common_dir.to_owned()]) {
        let head = open(&git_dir).ok().and_then(|repo| points_to(&repo, "HEAD", ""));
        let rebasing = ["rebase-merge/head-name", "rebase-apply/head-name"]
            .map(|file| read(git_dir.join(file)));
        let mut checkout = git_dir.join(read(git_dir.join("gitdir")).unwrap_or_default());
        if checkout.ends_with(".git") {
            checkout.pop();
        }
        // A worktree that was deleted without telling git is nobody's checkout any more.
        if !checkout.exists() && !git_dir.join("locked").exists() {
            continue;
        }
        for branch in rebasing.into_iter().chain([head]).flatten() {
            in_use.insert(branch, checkout.clone());
        }
    }
    in_use
}
