//! Repositories, pull requests and issues, as far as orch needs to know them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Checks, Forge, MergeMethod, RequiredCheck, Result};
use crate::id::CommitId;

/// A repository's settings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// Its address for git over HTTP.
    pub clone_url: String,
    /// The branch that pull requests usually target.
    pub default_branch: String,
    /// Whether it is hidden from the public.
    pub private: bool,
    /// The ways of merging that it allows, the preferred one first.
    pub merge_methods: Vec<MergeMethod>,
}

/// What the host demands of a merge into one branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchRules {
    /// Checks that must report, and pass.
    pub required_checks: Vec<RequiredCheck>,
    /// How many people must approve, where the token may know.
    pub required_approvals: u32,
    /// Changes go in through a merge queue.
    pub merge_queue: bool,
}

/// A pull request at one moment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    /// Its number.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Its title. Untrusted.
    pub title: String,
    /// Its description. Untrusted.
    pub body: String,
    /// The login of whoever opened it.
    pub author: String,
    /// Whether it is still open.
    pub state: PullState,
    /// Whether it is marked as not ready.
    pub draft: bool,
    /// The commit that it proposes.
    pub head: CommitId,
    /// The branch that it comes from.
    pub head_branch: String,
    /// The ref in the target repository that follows `head`, for forks too. It can lag behind.
    pub head_ref: String,
    /// Whether `head_branch` is in another repository.
    pub from_fork: bool,
    /// Where to push to `head_branch`, unless the fork is gone.
    pub head_clone_url: Option<String>,
    /// The branch that it targets.
    pub base_branch: String,
    /// Some commit of `base_branch` from before the merge. It is neither the tip nor the merge base.
    pub base: CommitId,
    /// Whether it conflicts with its target.
    pub conflict: Conflict,
    /// Whether the host's rules let it be merged.
    pub verdict: HostVerdict,
    /// When it last changed in any way. `head` is at least this old.
    pub updated_at: Timestamp,
}

/// Whether a pull request is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    /// It is open.
    Open,
    /// It was closed without merging.
    Closed,
    /// It was merged.
    Merged,
}

/// Whether a pull request conflicts with its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conflict {
    /// It merges cleanly.
    No,
    /// It conflicts.
    Yes,
    /// The host has not worked it out, or its answer can be stale. Ask local git.
    Unknown,
}

/// What the host's own rules make of a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostVerdict {
    /// The rules are met.
    Allowed,
    /// The rules are met, though some check is not passing.
    Unstable,
    /// Some rule is not met.
    Blocked,
    /// The branch must first take in its target's latest commits.
    Behind,
    /// The host has not worked it out yet. Ask again.
    Unknown,
    /// The host only tells when asked to merge, and then holds administrators to its rules too.
    AtMerge,
}

/// A pull request together with what decides whether it can be merged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullSnapshot {
    /// The pull request.
    pub pull: PullRequest,
    /// The rules of its target branch.
    pub rules: BranchRules,
    /// The checks on its head.
    pub checks: Checks,
}

impl PullSnapshot {
    /// Asks the host.
    pub async fn take(forge: &dyn Forge, number: u64) -> Result<Self> {
        let pull = forge.pull_request(number).await?;
        let rules = forge.rules(&pull.base_branch).await?;
        let checks = forge.checks(&pull.head).await?;
        Ok(Self { pull, rules, checks })
    }
}

/// A pull request to open, between two branches of one repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewPullRequest {
    /// Its title.
    pub title: String,
    /// Its description.
    pub body: String,
    /// The branch that it comes from.
    pub head_branch: String,
    /// The branch that it targets.
    pub base_branch: String,
}

/// An issue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Issue {
    /// Its number.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Its title. Untrusted.
    pub title: String,
    /// Its text. Untrusted.
    pub body: String,
    /// The login of whoever opened it.
    pub author: String,
}
