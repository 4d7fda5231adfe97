//! The commits that a session makes: merges, and what agents wrote.

use orch_core::{
    agent::Identity,
    id::{CommitId, Revision, TreeId},
    session::{Brief, Edit, Outcome, Report, Turn},
    text::{clip, terminal_line},
};
use orch_git::Merged;

use super::{Context, Stop};
use crate::credits;

impl Context<'_> {
    /// Merges `commits` for the lane to go on from.
    pub(super) async fn merge(&self, commits: &[CommitId]) -> Result<Report, Stop> {
        let mut merged = self.repo.merge(commits).await?;
        if merged.conflicts.is_empty() && merged.parents.len() > 1 {
            merged.revision = self.publishable(&merged).await?;
        }
        self.keep(merged).await
    }

    /// Merges `commits` only for the gates to run on.
    pub(super) async fn probe(&self, commits: &[CommitId]) -> Result<Report, Stop> {
        self.keep(self.repo.merge(commits).await?).await
    }

    /// What a turn that began on `start` and left `tree` amounts to, and the commit that holds it.
    pub(super) async fn edit(
        &self,
        turn: &Turn,
        start: &Merged,
        tree: &TreeId,
        author: &Identity,
    ) -> orch_git::Result<(Edit, Revision)> {
        if !self
            .repo
            .with_conflict_markers(tree, &start.conflicts, &start.parents)
            .await?
            .is_empty()
        {
            let parent = [start.revision.commit.clone()];
            let draft = self.repo.commit(tree, &parent, "Unresolved conflicts").await?;
            return Ok((Edit::Unresolved(draft.commit.clone()), draft));
        }
        // Where a clash leaves no markers, keeping the files as they are resolves it.
        if *tree == start.revision.tree && turn.brief != Brief::Conflict {
            return Ok((Edit::Nothing, start.revision.clone()));
        }
        // The turn's own edits stand apart from a clean merge, so that `git show` shows them.
        let parents = match start.parents.len() > 1 && start.conflicts.is_empty() {
            true => vec![self.publishable(start).await?.commit],
            false => start.parents.clone(),
        };
        let head = self.repo.commit(tree, &parents, &self.message(&turn.brief, author)).await?;
        Ok((Edit::Committed(head.clone()), head))
    }

    fn message(&self, brief: &Brief, author: &Identity) -> String {
        let subject = match (self.task(), brief) {
            (Some(task), Brief::Task | Brief::Shrink(_)) => task.headline().to_owned(),
            (Some(task), _) => format!("{} in {}", brief.purpose(), task.id),
            (None, _) => brief.purpose(),
        };
        let trailers = credits::trailers(&self.order.charter.id, &self.order.job.lane, author);
        format!("{}\n\n{trailers}", terminal_line(clip(&subject, 100)))
    }

    /// The same merge, under the user's name and signature.
    async fn publishable(&self, merged: &Merged) -> orch_git::Result<Revision> {
        let message = format!("Merge the work of session {}", self.order.charter.id);
        self.repo.commit(&merged.revision.tree, &merged.parents, &message).await
    }

    /// Keeps git from collecting a merge that the journal is about to name.
    async fn keep(&self, Merged { revision, conflicts, .. }: Merged) -> Result<Report, Stop> {
        self.repo.set_ref(&self.own_ref("merges")?, &revision.commit).await?;
        Ok(Outcome::Merged { revision, conflicts }.into())
    }
}
