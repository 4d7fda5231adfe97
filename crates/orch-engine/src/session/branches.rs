//! The session's local branches, which follow its journal.

use std::collections::{BTreeMap, HashMap};

use orch_core::{
    id::CommitId,
    session::{Session, Warning, WarningKind},
};
use orch_git::{OwnRef, RefWrite, Repo};

use super::Result;

pub(super) struct Branches {
    repo: Repo,
    /// Where this driver has put each branch.
    written: HashMap<String, CommitId>,
    /// Why each branch that a person has made theirs is not at its lane's commit.
    left: BTreeMap<String, String>,
}

impl Branches {
    pub(super) fn new(repo: &Repo) -> Self {
        Self { repo: repo.clone(), written: HashMap::new(), left: BTreeMap::new() }
    }

    /// A warning for each branch that lacks some of the session's work.
    pub(super) fn left_behind(&self) -> impl Iterator<Item = Warning> {
        self.left.values().map(|why| Warning::new(WarningKind::Workspace, why))
    }

    /// Moves each branch to its lane's commit, unless a person has made it theirs.
    pub(super) async fn update(&mut self, session: &Session) -> Result<()> {
        let mut writes = Vec::new();
        for (name, commit) in session.lanes().filter_map(|lane| session.branch(&lane)) {
            if self.written.get(&name) == Some(commit) {
                continue;
            }
            let branch = OwnRef::branch(&name)?;
            self.left.remove(&name);
            match self.repo.read_ref(&branch).await?.map(|tip| tip.commit) {
                Some(tip) if tip == *commit => {}
                Some(tip) if !self.repo.is_ancestor(&tip, commit).await? => {
                    self.leave(&name, commit, "has commits that are not the session's");
                }
                _ => writes.push(RefWrite::Set(branch, commit.clone())),
            }
            self.written.insert(name, commit.clone());
        }
        if writes.is_empty() {
            return Ok(());
        }
        for in_use in self.repo.write_refs(&writes).await? {
            let name = in_use.branch.branch_name().unwrap_or_default();
            let why = format!("is checked out in {}", in_use.checkout.display());
            self.leave(name, &self.written[name].clone(), &why);
        }
        Ok(())
    }

    fn leave(&mut self, name: &str, commit: &CommitId, why: &str) {
        let message = format!(
            "`{name}` {why}, so it was left where it is; the session's work is commit {commit}"
        );
        self.left.insert(name.to_owned(), message);
    }
}
