//! The session's local branches, which follow its journal.

use std::collections::HashMap;

use orch_core::{id::CommitId, session::Session};
use orch_git::{OwnRef, RefWrite, Repo};

use super::Result;
use crate::progress::Progress;

pub(super) struct Branches {
    repo: Repo,
    /// Where this driver has put each branch.
    written: HashMap<String, CommitId>,
}

impl Branches {
    pub(super) fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone(), written: HashMap::new() }
    }

    /// Moves each branch to its lane's commit, unless a person has made it theirs.
    pub(super) async fn update(&mut self, session: &Session, progress: &Progress) -> Result<()> {
        let mut writes = Vec::new();
        for (name, commit) in session.lanes().filter_map(|lane| session.branch(&lane)) {
            if self.written.get(&name) == Some(commit) {
                continue;
            }
            let branch = OwnRef::branch(&name)?;
            match self.repo.read_ref(&branch).await?.map(|tip| tip.commit) {
                Some(tip) if tip == *commit => {}
                Some(tip) if !self.repo.is_ancestor(&tip, commit).await? => progress.warn(format!(
                    "`{name}` has commits that are not the session's, so it was left where it is; \
                     the session's work is at {commit}"
                )),
                _ => writes.push(RefWrite::Set(branch, commit.clone())),
            }
            self.written.insert(name, commit.clone());
        }
        if writes.is_empty() {
            return Ok(());
        }
        for in_use in self.repo.write_refs(&writes).await? {
            let (name, checkout) = (in_use.branch.branch_name(), in_use.checkout.display());
            let name = name.unwrap_or_default();
            progress.warn(format!(
                "`{name}` is checked out in {checkout}, so it was left where it is; to catch up, \
                 run `git merge --ff-only {}` there",
                self.written[name]
            ));
        }
        Ok(())
    }
}
