//! What is reviewed, and what is known about it.

use std::path::PathBuf;

use orch_core::{
    diff::{Diff, DiffError},
    id::CommitId,
    review::{FindingState, Review},
    text::normalize,
};
use orch_git::{Pool, Repo};

use crate::ReviewError;

/// A diff to review. Everything else about it is optional.
#[derive(Debug, Clone, Default)]
pub struct Change {
    pub(crate) diff: Diff,
    pub(crate) commits: Option<Commits>,
    pub(crate) rules: Option<(Repo, CommitId)>,
    pub(crate) pool: Option<Pool>,
    pub(crate) checkout: Option<PathBuf>,
    pub(crate) pr: Option<String>,
    pub(crate) description: String,
    pub(crate) notes: Vec<String>,
    pub(crate) earlier: Option<Review>,
    pub(crate) reply: String,
    pub(crate) links: Vec<Change>,
}

#[derive(Debug, Clone)]
pub(crate) struct Commits {
    pub repo: Repo,
    pub base: CommitId,
    pub head: CommitId,
}

impl Change {
    /// The change in the output of `git diff`, `git show`, `git format-patch` or `diff -u`.
    pub fn from_unified_diff(text: impl Into<Vec<u8>>) -> Result<Self, DiffError> {
        Ok(Self { diff: Diff::parse(text)?, ..Self::default() })
    }

    /// The change from `base`, which should be the merge base, to `head`, under `base`'s rules.
    pub async fn from_commits(
        repo: &Repo,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<Self, ReviewError> {
        let change = Self::from_unified_diff(repo.diff(base, head).await?)?;
        let commits = Commits { repo: repo.clone(), base: base.clone(), head: head.clone() };
        Ok(Self { commits: Some(commits), ..change.rules_from(repo, base) })
    }

    /// The parsed diff.
    pub fn diff(&self) -> &Diff {
        &self.diff
    }

    /// Reads conventions, skills and `.gitattributes` from `commit`, which the change's author
    /// should not have written.
    pub fn rules_from(self, repo: &Repo, commit: &CommitId) -> Self {
        Self { rules: Some((repo.clone(), commit.clone())), ..self }
    }

    /// Gives agents an [inert checkout](crate::inert_checkout) of the head, and scripts a scratch
    /// copy, from `pool`. It has no effect on a change that is not [of commits](Self::from_commits).
    pub fn pool(self, pool: Pool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// Lets agents read `folder`, which holds the code after the change, as it is.
    ///
    /// Agents may obey instruction files in it. For code that you do not trust, use [`Self::pool`].
    pub fn checkout(self, folder: impl Into<PathBuf>) -> Self {
        Self { checkout: Some(folder.into()), ..self }
    }

    /// Names the pull request that this change is, such as `owner/repo#7`.
    pub fn pr(self, name: impl Into<String>) -> Self {
        Self { pr: Some(name.into()), ..self }
    }

    /// What the change is meant to do: its task, or its pull request's text. It is sent as data.
    pub fn description(self, text: impl AsRef<str>) -> Self {
        Self { description: normalize(text.as_ref()).trim().to_owned(), ..self }
    }

    /// Adds something for the reviewer to take into account, such as that a test was deleted.
    ///
    /// The reviewer takes a note as your word. Put any text of others in it through [`crate::data`].
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Builds on the last review of the same work: only what has changed since is sent.
    pub fn after(self, earlier: impl Into<Option<Review>>) -> Self {
        Self { earlier: earlier.into(), ..self }
    }

    /// Reviews everything anew, and keeps only the dismissals of the [earlier](Self::after) review.
    pub fn afresh(mut self) -> Self {
        self.earlier = self.earlier.map(|Review { mut findings, .. }| {
            findings.retain(|finding| finding.state == FindingState::Dismissed);
            Review { findings, ..Review::default() }
        });
        self
    }

    /// The author's answer to the [earlier](Self::after) review's findings. The reviewer weighs it
    /// even if no code has changed.
    pub fn reply(self, text: impl AsRef<str>) -> Self {
        Self { reply: text.as_ref().trim().to_owned(), ..self }
    }

    /// Reviews `other` together with this change. Both need a [name](Self::pr).
    pub fn link(mut self, mut other: Change) -> Self {
        let further = std::mem::take(&mut other.links);
        self.links.push(other);
        self.links.extend(further);
        self
    }

    /// This change, and then those that are linked to it.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Change> {
        std::iter::once(self).chain(&self.links)
    }

    /// Where to get a checkout, and of which commit.
    pub(crate) fn pooled_head(&self) -> Option<(&Pool, &CommitId)> {
        Some((self.pool.as_ref()?, &self.commits.as_ref()?.head))
    }
}
