//! Reading commits and history. Nothing here starts a process.

use bstr::ByteSlice;
use git2::{BranchType, ErrorCode, ObjectFormat, Oid, Repository, Sort};
use orch_core::id::{CommitId, Revision};

use crate::{Error, Repo, Result};

/// What a commit says about itself.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// The commit.
    pub id: CommitId,
    /// Its parents, in order.
    pub parents: Vec<CommitId>,
    /// The author, as `Name <address>`.
    pub author: String,
    /// The whole message.
    pub message: String,
    /// The message's trailers, such as `("Co-authored-by", "...")`, in order.
    pub trailers: Vec<(String, String)>,
}

/// The branch that changes are meant to be merged into.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DefaultBranch {
    /// Its name, such as `main`.
    pub name: String,
    /// The remote whose copy of the branch was used, if it was not the local one.
    pub remote: Option<String>,
    /// Its tip.
    pub commit: CommitId,
}

impl Repo {
    /// The commit that is checked out.
    pub async fn head(&self) -> Result<Revision> {
        self.read(|repo| match repo.head() {
            Err(error) if error.code() == ErrorCode::UnbornBranch => Err(Error::NoCommits),
            head => Ok(revision(&head?.peel_to_commit()?)),
        })
        .await
    }

    /// The branch that is checked out, unless HEAD is detached.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        self.read(|repo| Ok(points_to(repo, "HEAD", "refs/heads/"))).await
    }

    /// The commit that `name` stands for, in git's revision syntax.
    pub async fn resolve(&self, name: &str) -> Result<Revision> {
        let name = name.to_owned();
        if name.contains('\0') {
            return Err(Error::UnknownRevision(name));
        }
        self.read(move |repo| match repo.revparse_single(&name).and_then(|o| o.peel_to_commit()) {
            Ok(commit) => Ok(revision(&commit)),
            Err(error) if error.code() == ErrorCode::GenericError => Err(error.into()),
            Err(_) if name == "HEAD" => Err(Error::NoCommits),
            Err(_) => Err(Error::UnknownRevision(name)),
        })
        .await
    }

    /// The two ends of `A..B` or `A...B`, or `None` if `range` is neither. An end left out is HEAD.
    ///
    /// For the change that B brings, compare it with the [`Repo::merge_base`] of the two.
    pub async fn range(&self, range: &str) -> Result<Option<(Revision, Revision)>> {
        let Some((from, to)) = range.split_once("...").or_else(|| range.split_once("..")) else {
            return Ok(None);
        };
        let [from, to] = [from, to].map(|end| if end.is_empty() { "HEAD" } else { end });
        Ok(Some((self.resolve(from).await?, self.resolve(to).await?)))
    }

    /// Whether this repository has `commit`.
    pub async fn contains(&self, commit: &CommitId) -> Result<bool> {
        let commit = commit.clone();
        self.read(move |repo| Ok(find(repo, &commit).is_ok())).await
    }

    /// The best common ancestor of two commits.
    pub async fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<CommitId> {
        let commits = (one.clone(), other.clone());
        self.walk(move |repo| {
            match repo.merge_base(find(repo, &commits.0)?.id(), find(repo, &commits.1)?.id()) {
                Err(error) if error.code() == ErrorCode::NotFound => {
                    Err(Error::NoMergeBase { commits, shallow: repo.is_shallow() })
                }
                base => Ok(commit_id(base?)),
            }
        })
        .await
    }

    /// Whether `ancestor` is `commit`, or is in its history.
    pub async fn is_ancestor(&self, ancestor: &CommitId, commit: &CommitId) -> Result<bool> {
        let (ancestor, commit) = (ancestor.clone(), commit.clone());
        self.walk(move |repo| {
            let (ancestor, commit) = (find(repo, &ancestor)?.id(), find(repo, &commit)?.id());
            Ok(ancestor == commit || repo.graph_descendant_of(commit, ancestor)?)
        })
        .await
    }

    /// The commits of `base..head`, oldest first.
    pub async fn commits(&self, base: &CommitId, head: &CommitId) -> Result<Vec<Commit>> {
        let (base, head) = (base.clone(), head.clone());
        self.walk(move |repo| {
            let mut walk = repo.revwalk()?;
            walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
            walk.push(find(repo, &head)?.id())?;
            walk.hide(find(repo, &base)?.id())?;
            walk.map(|id| describe(&repo.find_commit(id?)?)).collect()
        })
        .await
    }

    /// The branch that a remote's HEAD names; else one with a customary name; else the only one.
    pub async fn default_branch(&self) -> Result<Option<DefaultBranch>> {
        self.read(|repo| {
            let mut candidates = Vec::new();
            for remote in ["upstream", "origin"] {
                let prefix = format!("refs/remotes/{remote}/");
                let name = points_to(repo, &format!("{prefix}HEAD"), &prefix);
                candidates.extend(name.map(|name| (Some(remote), name)));
            }
            for remote in [Some("upstream"), Some("origin"), None] {
                candidates.extend(["main", "master", "trunk"].map(|name| (remote, name.into())));
            }
            let found =
                candidates.into_iter().find_map(|(remote, name)| branch(repo, remote, name));
            match found {
                None => Ok(only_branch(repo)?.and_then(|name| branch(repo, None, name))),
                found => Ok(found),
            }
        })
        .await
    }
}

fn branch(repo: &Repository, remote: Option<&str>, name: String) -> Option<DefaultBranch> {
    let full_name = match remote {
        Some(remote) => format!("refs/remotes/{remote}/{name}"),
        None => format!("refs/heads/{name}"),
    };
    let commit = commit_id(repo.refname_to_id(&full_name).ok()?);
    Some(DefaultBranch { name, remote: remote.map(str::to_owned), commit })
}

fn only_branch(repo: &Repository) -> Result<Option<String>> {
    let mut names = Vec::new();
    for branch in repo.branches(Some(BranchType::Local))? {
        names.push(branch?.0.name_bytes()?.to_str_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with("orch/"));
    Ok(names.pop().filter(|_| names.is_empty()))
}

/// The target of the symbolic ref `name`, less `prefix`.
pub(crate) fn points_to(repo: &Repository, name: &str, prefix: &str) -> Option<String> {
    let reference = repo.find_reference(name).ok()?;
    Some(reference.symbolic_target_bytes()?.to_str_lossy().strip_prefix(prefix)?.to_owned())
}

fn describe(commit: &git2::Commit<'_>) -> Result<Commit> {
    let message = commit.message_bytes().to_str_lossy().into_owned();
    let trailers = git2::message_trailers_strs(&message)?;
    let author = commit.author();
    Ok(Commit {
        id: commit_id(commit.id()),
        parents: commit.parent_ids().map(commit_id).collect(),
        author: format!("{} <{}>", author.name_bytes().as_bstr(), author.email_bytes().as_bstr()),
        trailers: trailers.iter().map(|(key, value)| (key.into(), value.into())).collect(),
        message,
    })
}

pub(crate) fn find<'r>(repo: &'r Repository, id: &CommitId) -> Result<git2::Commit<'r>> {
    let commit = Oid::from_str_ext(id.as_str(), format_of(id)).and_then(|id| repo.find_commit(id));
    commit.map_err(|error| match error.code() {
        ErrorCode::NotFound => Error::UnknownRevision(id.to_string()),
        _ => error.into(),
    })
}

pub(crate) fn format_of(id: &CommitId) -> ObjectFormat {
    if id.as_str().len() == 40 { ObjectFormat::Sha1 } else { ObjectFormat::Sha256 }
}

pub(crate) fn commit_id(id: Oid) -> CommitId {
    id.to_string().parse().expect("libgit2 prints ids in full")
}

pub(crate) fn revision(commit: &git2::Commit<'_>) -> Revision {
    let tree = commit.tree_id().to_string().parse().expect("libgit2 prints ids in full");
    Revision { commit: commit_id(commit.id()), tree }
}
