//! What an agent wrote that its commit does not hold, and the commit that keeps it instead.

use std::path::PathBuf;

use orch_core::id::{CommitId, Revision, TreeId};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::staging;
use crate::history::{commit_id, find};
use crate::snapshot::IndexCopy;
use crate::{Repo, Result};

/// How the message of a commit that keeps such files starts. A [`Note`] follows.
const SUBJECT: &str = "Left out of a turn\n\n";

/// The work in a writer's workspace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Work {
    /// The commit that was checked out, with the agent's changes and no others.
    pub tree: TreeId,
    /// What else the agent wrote, apart from caches.
    pub omitted: Vec<Omission>,
    /// Why `tree` must not be taken for the work, such as a rebase that is half done.
    pub defects: Vec<String>,
    /// With anything omitted or defective: a commit that holds the omitted files, and whose parents are
    /// the omitted stashes and branches. No ref points to it yet.
    pub kept: Option<CommitId>,
}

/// Something that an agent wrote and git could not commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omission {
    /// What it is, and why it is left out.
    pub text: String,
    /// Whether the agent may have meant to deliver it. A build's output, for one, is not work.
    pub may_be_work: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Note {
    omitted: Vec<Omission>,
    defects: Vec<String>,
}

/// What is being left out of a snapshot.
#[derive(Default)]
pub(super) struct LeftOut {
    pub(super) omitted: Vec<Omission>,
    pub(super) defects: Vec<String>,
    pub(super) files: Vec<PathBuf>,
    pub(super) commits: Vec<CommitId>,
}

impl LeftOut {
    /// Stores it in the repository, beside `tree`.
    pub(super) async fn keep(self, top: &Folder, tree: TreeId) -> Result<Work> {
        let Self { omitted, defects, files, commits } = self;
        let note = Note { omitted, defects };
        let mut kept = None;
        if !note.omitted.is_empty() || !note.defects.is_empty() {
            let message = SUBJECT.to_owned() + &serde_json::to_string(&note).expect("plain text");
            let files = staging::tree_of(top, &files).await?;
            kept = Some(top.repo.internal_commit(&files, &commits, &message).await?.commit);
        }
        Ok(Work { tree, omitted: note.omitted, defects: note.defects, kept })
    }
}

impl Repo {
    /// The work that a rescue ref saved as `revision`. Any other commit has nothing omitted.
    pub async fn rescued_work(&self, revision: &Revision) -> Result<Work> {
        let Revision { commit, tree } = revision.clone();
        self.walk(move |repo| {
            let noted = find(repo, &commit)?.parent(1).ok().and_then(|kept| {
                let json = kept.message_bytes().strip_prefix(SUBJECT.as_bytes())?;
                Some((commit_id(kept.id()), serde_json::from_slice::<Note>(json).ok()?))
            });
            let (kept, note) = noted.unzip();
            let Note { omitted, defects } = note.unwrap_or_default();
            Ok(Work { tree, omitted, defects, kept })
        })
        .await
    }
}

/// Puts the omitted files back, untracked, if the workspace holds rescued work.
pub(super) async fn restore(top: &Folder) -> Result<()> {
    let Some(kept) = top.repo.rescued_work(&top.revision).await?.kept else { return Ok(()) };
    let index = IndexCopy::empty(|command| top.git(command))?;
    index.git("read-tree").args([kept.as_str()]).run().await?;
    index.git("checkout-index").args(["--all", "--force"]).run().await.map(drop)
}
