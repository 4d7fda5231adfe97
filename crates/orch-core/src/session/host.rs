//! What passes between a session and the remote or the code host.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    agent::Identity,
    forge::{Check, CiReport, Comment, CommentId, PullState},
    id::CommitId,
};

/// A job that only the driver may run, because it needs the user's credentials.
///
/// Each is safe to repeat after a crash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    /// Fetch the integration branch, then push it unless someone else has moved it.
    Push {
        /// The commit to push.
        head: CommitId,
        /// Where the branch is thought to be on the remote.
        pushed: Option<CommitId>,
    },
    /// Push these task branches, in a session that does not integrate.
    PushTasks(Vec<(String, CommitId)>),
    /// Open the pull request, or bring its description up to date.
    Publish {
        /// The commit that is described.
        head: CommitId,
        /// Whether it has passed its checks and its review.
        ready: bool,
    },
    /// Read the logs of these failed checks.
    ReadLogs(Vec<Check>),
    /// Run failed checks again.
    Rerun {
        /// The commit that they failed on.
        head: CommitId,
        /// The checks.
        checks: Vec<Check>,
    },
    /// Answer a person's comment.
    Reply {
        /// The comment.
        to: Comment,
        /// The pushed commit that holds the change, unless nothing was changed.
        commit: Option<CommitId>,
        /// What the agent said.
        text: String,
    },
    /// Say on the pull request that no agent will be woken again.
    GiveUp {
        /// The last commit that failed.
        head: CommitId,
        /// How many attempts in a row have failed.
        attempts: u32,
    },
}

impl Errand {
    pub(super) fn phase(&self) -> &'static str {
        match self {
            Self::Push { .. } | Self::PushTasks(_) => "push",
            Self::Publish { .. } => "publish",
            Self::ReadLogs(_) => "logs",
            Self::Rerun { .. } => "rerun",
            Self::Reply { .. } | Self::GiveUp { .. } => "comment",
        }
    }
}

/// What the driver needs in order to observe a session's pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Watch {
    /// The pull request's number.
    pub number: u64,
    /// Where its branch is thought to be.
    pub pushed: CommitId,
    /// Since when checks have had the chance to start on that commit.
    pub since: Timestamp,
    /// The comments that the session has taken in already.
    pub heard: BTreeSet<CommentId>,
    /// The last observation. An equal one is not news, and need not be journaled.
    pub last: Option<Observation>,
}

/// A pull request at one moment, as far as it concerns its session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// Whether it is open.
    pub state: PullState,
    /// Whether it is in a merge queue.
    pub queued: bool,
    /// How its branch differs from [`Watch::pushed`].
    pub movement: Option<Movement>,
    /// The tip of its target, if the two conflict. The commit has been fetched.
    pub conflict: Option<CommitId>,
    /// The checks on [`Watch::pushed`].
    pub ci: CiReport,
    /// Whether the host can run its own checks again.
    pub can_rerun: bool,
    /// New comments that may instruct an agent, from people with write access.
    pub comments: Vec<Comment>,
}

/// What someone else did to the branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Movement {
    /// They added commits, which have been fetched.
    Advanced {
        /// The branch's tip.
        tip: CommitId,
        /// The latest commit of the target branch that `tip` contains, if there is a target.
        upstream: Option<CommitId>,
        /// The models that the new commits name as their authors.
        authors: Vec<Identity>,
    },
    /// They rewrote its history, or deleted it.
    Rewritten,
}

/// Something that a person said to a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Their words.
    pub text: String,
    /// The comment on the pull request, if that is where they said it.
    pub comment: Option<Comment>,
}

/// The useful part of what a failed check printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckLog {
    /// The check's name.
    pub name: String,
    /// The excerpt. Untrusted.
    pub text: String,
}
