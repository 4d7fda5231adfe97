//! Merging without a checkout.

use std::collections::{BTreeSet, HashSet};

use git2::Repository;
use orch_core::id::{CommitId, Revision, TreeId};

use crate::history::{find, revision};
use crate::run::paths;
use crate::scratch::Scratch;
use crate::{Error, Repo, Result};

/// The result of [`Repo::merge`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merged {
    /// An unsigned commit of the merged tree on `parents`; with one parent, that commit itself.
    ///
    /// To deliver a merge, give its tree and `parents` to [`Repo::commit`].
    pub revision: Revision,
    /// The inputs that no other input contains, in the order given.
    pub parents: Vec<CommitId>,
    /// The paths that did not merge cleanly, sorted. Where lines clash the tree holds conflict
    /// markers; a clash over a deletion, a rename or a binary file leaves none.
    pub conflicts: Vec<String>,
}

impl Repo {
    /// Merges `commits` in order, and goes on past conflicts.
    ///
    /// The same commits give the same result. Merge attributes are those of the first parent, as
    /// if `git merge` were run in a checkout of it, unless [`Repo::merging_by`] names others.
    pub async fn merge(&self, commits: &[CommitId]) -> Result<Merged> {
        let commits = commits.to_vec();
        let tips = self.walk(move |repo| independent(repo, &commits)).await?;
        let parents: Vec<_> = tips.iter().map(|tip| tip.commit.clone()).collect();
        let mut revision = tips.into_iter().next().ok_or(Error::NothingToMerge)?;
        let mut conflicts = BTreeSet::new();
        if parents.len() > 1 {
            let rules = self.merge_rules.as_ref().unwrap_or(&revision.commit);
            let scratch = self.merge_attributes(rules).await?;
            for (index, next) in parents.iter().enumerate().skip(1) {
                let (tree, clashes) = self.merge_two(&scratch, &revision.commit, next).await?;
                conflicts.extend(clashes);
                revision = self.internal_commit(&tree, &parents[..=index], "Merge").await?;
            }
        }
        Ok(Merged { revision, parents, conflicts: conflicts.into_iter().collect() })
    }

    /// The same repository, merging by the attributes of `rules`. No side of a merge can then have a
    /// conflict settled in its favour by editing `.gitattributes`.
    #[must_use]
    pub fn merging_by(&self, rules: &CommitId) -> Self {
        let mut repo = self.clone();
        repo.merge_rules = Some(rules.clone());
        repo
    }

    /// `merge-tree` reads attributes from the checkout that it runs in, not from the commits.
    async fn merge_attributes(&self, commit: &CommitId) -> Result<Scratch> {
        let mut rules = self.list_paths(commit).await?;
        rules.retain(|path| path.rsplit('/').next() == Some(".gitattributes"));
        Scratch::with_attributes(self, commit, &rules).await?.map_or_else(Scratch::new, Ok)
    }

    async fn merge_two(
        &self,
        scratch: &Scratch,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<(TreeId, Vec<String>)> {
        let output = scratch
            .git(self, "merge-tree")
            .config("merge.conflictStyle", "merge")
            .config("merge.renames", "true")
            .config("merge.directoryRenames", "conflict")
            .args(["--write-tree", "-z", "--name-only", "--no-messages"])
            .args([ours.as_str(), theirs.as_str()])
            .output()
            .await?;
        // Status 1 is both a conflict and a failure. Only the first prints a tree.
        let mut fields = paths(&output.stdout);
        let Some(tree) = fields.next().and_then(|id| id.parse().ok()) else {
            self.merge_base(ours, theirs).await?;
            return Err(output.error());
        };
        let mut conflicts: Vec<_> = fields.filter(|path| !path.is_empty()).collect();
        // A folder that was split in two conflicts with a file added to it, yet git names no path.
        if output.code != 0 && conflicts.is_empty() {
            conflicts = self.changed_paths(&self.merge_base(ours, theirs).await?, theirs).await?;
        }
        Ok((tree, conflicts))
    }
}

/// Those of `commits` that are not in the history of another, once each. One walk finds them all.
fn independent(repo: &Repository, commits: &[CommitId]) -> Result<Vec<Revision>> {
    let commits = commits.iter().map(|id| find(repo, id)).collect::<Result<Vec<_>>>()?;
    let mut walk = repo.revwalk()?;
    for commit in &commits {
        walk.push(commit.id())?;
    }
    for parent in commits.iter().flat_map(git2::Commit::parent_ids) {
        walk.hide(parent)?;
    }
    let mut tips = walk.collect::<Result<HashSet<_>, _>>()?;
    Ok(commits.iter().filter(|commit| tips.remove(&commit.id())).map(revision).collect())
}
