//! The session's local branches. They follow its journal, and people may move them too.

use std::collections::HashMap;

use orch_core::{
    id::CommitId,
    session::{Drift, Event, ResultBranch, Session, SessionRecord, Status},
};
use orch_git::{Error, OwnRef, RefWrite, Repo, Result};

use crate::credits;

pub(super) struct Branches {
    repo: Repo,
    /// The commit that this driver last tried to move each branch to.
    written: HashMap<String, CommitId>,
}

impl Branches {
    pub(super) fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone(), written: HashMap::new() }
    }

    /// Moves each branch to its lane's commit, unless it is checked out or would lose a person's work.
    pub(super) async fn update(&mut self, session: &Session) -> Result<()> {
        let mut writes = Vec::new();
        for (name, commit) in session.lanes().filter_map(|lane| session.branch(&lane)) {
            if self.written.get(&name) == Some(commit) {
                continue;
            }
            let branch = OwnRef::branch(&name)?;
            let may_move = match self.repo.read_ref(&branch).await?.map(|tip| tip.commit) {
                None => true,
                Some(tip) if tip == *commit => false,
                Some(tip) => {
                    self.repo.is_ancestor(&tip, commit).await? || session.has_written(&tip)
                }
            };
            writes.extend(may_move.then(|| RefWrite::Set(branch, commit.clone())));
            self.written.insert(name, commit.clone());
        }
        self.repo.write_refs(&writes).await.map(drop)
    }

    /// The commits that a person has made on the integration branch, if the session lacks any.
    pub(super) async fn news(&self, session: &Session) -> Result<Option<Event>> {
        let (repo, charter) = (&self.repo, session.charter());
        let Some(known) = session.integrated() else { return Ok(None) };
        let branch = OwnRef::branch(charter.integration_branch())?;
        let Some(tip) = repo.read_ref(&branch).await?.map(|tip| tip.commit) else {
            return Ok(None);
        };
        for commit in &known {
            if repo.is_ancestor(&tip, commit).await? || !are_related(repo, &tip, commit).await? {
                return Ok(None);
            }
        }
        let authors = credits::authors(&repo.commits(&known[0], &tip).await?, &charter.agents);
        let tip = self.as_a_change(&branch, tip, &known[0], session).await?;
        Ok(Some(Event::Committed { tip, authors }))
    }

    /// `tip` or, if the person rewrote commits of the session's `head` to get there, a commit with the same
    /// files that comes after those. A merge would otherwise bring back whatever they took out.
    async fn as_a_change(
        &self,
        branch: &OwnRef,
        tip: CommitId,
        head: &CommitId,
        session: &Session,
    ) -> Result<CommitId> {
        let repo = &self.repo;
        for earlier in repo.earlier_tips(branch).await? {
            let is_rewritten = repo.contains(&earlier).await?
                && repo.is_ancestor(&earlier, head).await?
                && !repo.is_ancestor(&earlier, &tip).await?;
            if is_rewritten {
                let files = repo.resolve(tip.as_str()).await?.tree;
                let commit =
                    repo.commit(&files, &[tip, earlier], "Take the rewritten branch").await?.commit;
                let name = OwnRef::hidden(format_args!(
                    "{}/merges/{}",
                    session.charter().id,
                    commit.short()
                ))?;
                return repo.set_ref(&name, &commit).await.map(|_| commit);
            }
        }
        Ok(tip)
    }
}

/// The record's branches that are not where they should be, for [`SessionRecord::reconcile`].
pub(super) async fn drifts(
    repo: &Repo,
    record: &SessionRecord,
) -> Result<Vec<(ResultBranch, Drift)>> {
    let mut drifts = Vec::new();
    if matches!(record.status, Status::Running | Status::Merged | Status::Cancelled) {
        return Ok(drifts);
    }
    for branch in record.result_branches() {
        drifts.extend(drift(repo, &branch).await?.map(|drift| (branch, drift)));
    }
    Ok(drifts)
}

async fn drift(
    repo: &Repo,
    ResultBranch { name, commit, .. }: &ResultBranch,
) -> Result<Option<Drift>> {
    // Nothing can be advised about a commit that the repository no longer has.
    repo.resolve(commit.as_str()).await?;
    let branch = OwnRef::branch(name)?;
    let tip = repo.read_ref(&branch).await?.map(|tip| tip.commit);
    Ok(Some(match tip {
        Some(tip) if tip == *commit => return Ok(None),
        Some(tip) if repo.is_ancestor(commit, &tip).await? => Drift::Ahead,
        _ if is_merged(repo, commit).await? => Drift::Superseded,
        None => Drift::Deleted,
        Some(tip) if repo.is_ancestor(&tip, commit).await? => {
            let checkout = repo.checkout_of(&branch).await;
            Drift::Behind { checkout: checkout.map(|path| path.display().to_string()) }
        }
        Some(tip) if are_related(repo, &tip, commit).await? => Drift::Diverged,
        Some(_) => Drift::Unrelated,
    }))
}

/// Whether the person's own HEAD contains `commit`.
async fn is_merged(repo: &Repo, commit: &CommitId) -> Result<bool> {
    match repo.head().await {
        Ok(head) => repo.is_ancestor(commit, &head.commit).await,
        // An unborn branch has merged nothing.
        Err(_) => Ok(false),
    }
}

async fn are_related(repo: &Repo, one: &CommitId, other: &CommitId) -> Result<bool> {
    match repo.merge_base(one, other).await {
        Err(Error::NoMergeBase { .. }) => Ok(false),
        base => base.map(|_| true),
    }
}
