//! What an agent wrote that its commit does not hold, and the commit that keeps it instead.

use std::path::PathBuf;

use orch_core::id::{CommitId, Revision, TreeId};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::staging;
use crate::history::{commit_id, find, revision};
use crate::snapshot::IndexCopy;
use crate::{Repo, Result};

/// How the message of a commit that keeps such files starts. A [`Note`] follows.
const SUBJECT: &str = "Left out of a turn\n\n";

/// The message of a commit of rescued work.
pub(super) const RESCUE_MESSAGE: &str = "Interrupted work";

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
    unsettled: Unsettled,
}

/// What the next attempt at the same turn cannot see in its own repository, and must not forget.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Unsettled {
    /// Stashes and branches, with their names.
    pub(super) commits: Vec<(String, CommitId)>,
    /// The files with unresolved conflicts.
    pub(super) conflicts: Vec<String>,
    /// What was done inside submodules, and where it is kept.
    pub(super) submodules: Vec<String>,
}

/// What came before a workspace's commit, if that is rescued work.
pub(super) struct Earlier {
    /// The files that the first attempt started from.
    pub(super) origin: TreeId,
    pub(super) unsettled: Unsettled,
}

/// What is being left out of a snapshot.
#[derive(Default)]
pub(super) struct LeftOut {
    pub(super) omitted: Vec<Omission>,
    pub(super) defects: Vec<String>,
    pub(super) files: Vec<PathBuf>,
    pub(super) unsettled: Unsettled,
}

impl LeftOut {
    /// Stores it in the repository, beside `tree`.
    pub(super) async fn keep(self, top: &Folder, tree: TreeId) -> Result<Work> {
        let Self { omitted, defects, files, unsettled } = self;
        let commits: Vec<_> = unsettled.commits.iter().map(|(_, commit)| commit.clone()).collect();
        let note = Note { omitted, defects, unsettled };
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
            let (kept, note) = note_of(&find(repo, &commit)?).unzip();
            let Note { omitted, defects, .. } = note.unwrap_or_default();
            Ok(Work { tree, omitted, defects, kept })
        })
        .await
    }
}

pub(super) async fn earlier(top: &Folder) -> Result<Earlier> {
    let start = top.revision.commit.clone();
    top.repo
        .walk(move |repo| {
            let mut commit = find(repo, &start)?;
            let unsettled = note_of(&commit).map(|(_, note)| note.unsettled).unwrap_or_default();
            while commit.message_bytes().trim_ascii() == RESCUE_MESSAGE.as_bytes()
                && let Ok(parent) = commit.parent(0)
            {
                commit = parent;
            }
            Ok(Earlier { origin: revision(&commit).tree, unsettled })
        })
        .await
}

/// The commit that keeps what `rescued` left out, and its note.
fn note_of(rescued: &git2::Commit<'_>) -> Option<(CommitId, Note)> {
    let kept = rescued.parent(1).ok()?;
    let json = kept.message_bytes().strip_prefix(SUBJECT.as_bytes())?;
    Some((commit_id(kept.id()), serde_json::from_slice(json).ok()?))
}

/// Puts the omitted files back, untracked, if the workspace holds rescued work.
pub(super) async fn restore(top: &Folder) -> Result<()> {
    let Some(kept) = top.repo.rescued_work(&top.revision).await?.kept else { return Ok(()) };
    let index = IndexCopy::empty(|command| top.git(command))?;
    index.git("read-tree").args([kept.as_str()]).run().await?;
    index.git("checkout-index").args(["--all", "--force"]).run().await.map(drop)
}
