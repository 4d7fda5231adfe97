//! Gitea's JSON, cut down to the fields that orch reads.

use std::cmp::Reverse;

use jiff::Timestamp;
use orch_core::{
    diff::Side,
    forge::{
        self, BranchRules, Check, CheckState, CommentId, CommentKind, Conflict, HostVerdict,
        MergeMethod, Place, PullRequest, PullState, RequiredCheck,
    },
    id::CommitId,
};
use serde::{Deserialize, de::IgnoredAny};

#[derive(Default, Deserialize)]
pub(crate) struct User {
    /// Negative for the built-in accounts: Actions, and the stand-in for a deleted user.
    id: i64,
    pub(crate) login: String,
}

#[derive(Deserialize)]
pub(crate) struct Permission {
    pub(crate) permission: String,
}

#[derive(Deserialize)]
pub(crate) struct Repository {
    clone_url: String,
    default_branch: String,
    private: bool,
    /// Its owner is hidden, and so it is too.
    internal: bool,
    allow_merge_commits: bool,
    allow_squash_merge: bool,
    allow_rebase: bool,
    default_merge_style: String,
}

impl From<Repository> for forge::Repository {
    fn from(repo: Repository) -> Self {
        let allows = |method: &MergeMethod| match method {
            MergeMethod::Merge => repo.allow_merge_commits,
            MergeMethod::Squash => repo.allow_squash_merge,
            MergeMethod::Rebase => repo.allow_rebase,
        };
        let mut merge_methods: Vec<_> = MergeMethod::ALL.into_iter().filter(allows).collect();
        merge_methods.sort_by_key(|method| Reverse(method.as_str() == repo.default_merge_style));
        Self {
            clone_url: repo.clone_url,
            default_branch: repo.default_branch,
            private: repo.private || repo.internal,
            merge_methods,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Branch {
    required_approvals: u32,
    enable_status_check: bool,
    status_check_contexts: Option<Vec<String>>,
}

impl From<Branch> for BranchRules {
    fn from(branch: Branch) -> Self {
        let names =
            branch.status_check_contexts.filter(|_| branch.enable_status_check).unwrap_or_default();
        Self {
            required_checks: names
                .into_iter()
                .map(|name| RequiredCheck { name, glob: true, app: None })
                .collect(),
            required_approvals: branch.required_approvals,
            merge_queue: false,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: String,
    user: Option<User>,
    state: String,
    merged: bool,
    draft: bool,
    head: End<CommitId>,
    /// Its `sha` is empty once the branch is deleted.
    base: End<IgnoredAny>,
    merge_base: CommitId,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct End<Sha> {
    /// The branch. `ref` changes to the pull ref once the branch is deleted.
    label: String,
    sha: Sha,
    repo: Option<Address>,
}

#[derive(PartialEq, Deserialize)]
struct Address {
    clone_url: String,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        Self {
            number: pull.number,
            url: pull.html_url,
            title: pull.title,
            body: pull.body,
            author: pull.user.unwrap_or_default().login,
            state: match (pull.merged, &*pull.state) {
                (true, _) => PullState::Merged,
                (false, "open") => PullState::Open,
                (false, _) => PullState::Closed,
            },
            draft: pull.draft,
            head: pull.head.sha,
            head_branch: pull.head.label,
            head_ref: format!("refs/pull/{}/head", pull.number),
            from_fork: pull.head.repo != pull.base.repo,
            head_clone_url: pull.head.repo.map(|repo| repo.clone_url),
            base_branch: pull.base.label,
            base: pull.merge_base,
            // After a push, `mergeable` is first a stale yes, then no while it is being checked.
            conflict: Conflict::Unknown,
            verdict: HostVerdict::AtMerge,
            updated_at: pull.updated_at,
        }
    }
}

/// A comment of any kind, or a review.
#[derive(Deserialize)]
pub(crate) struct Comment {
    pub(crate) id: u64,
    html_url: String,
    user: Option<User>,
    body: String,
    state: Option<String>,
    #[serde(default)]
    pub(crate) comments_count: u32,
    path: Option<String>,
    /// The line on the new side, or 0.
    #[serde(default)]
    position: u32,
    /// The line on the old side, or 0.
    #[serde(default)]
    original_position: u32,
    pub(crate) resolver: Option<User>,
}

impl Comment {
    /// A request for a review is listed as if it were one.
    pub(crate) fn is_published(&self) -> bool {
        !matches!(self.state.as_deref(), Some("PENDING" | "REQUEST_REVIEW"))
    }

    pub(crate) fn is_draft_by(&self, login: &str) -> bool {
        self.state.as_deref() == Some("PENDING")
            && self.user.as_ref().is_some_and(|user| user.login.eq_ignore_ascii_case(login))
    }

    pub(crate) fn of(self, kind: CommentKind) -> forge::Comment {
        let (id, user) = (CommentId { kind, number: self.id }, self.user.unwrap_or_default());
        let (side, line) = match self.original_position {
            0 => (Side::New, self.position),
            line => (Side::Old, line),
        };
        forge::Comment {
            id,
            url: self.html_url,
            author: user.login,
            by_bot: user.id < 0,
            body: self.body,
            approves: self.state.as_deref() == Some("APPROVED"),
            place: self.path.map(|path| Place {
                path,
                side,
                line: (line > 0).then_some(line),
                thread: id,
            }),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Issue {
    number: u64,
    html_url: String,
    title: String,
    body: String,
    user: Option<User>,
}

impl From<Issue> for forge::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            url: issue.html_url,
            title: issue.title,
            body: issue.body,
            author: issue.user.unwrap_or_default().login,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Status {
    context: String,
    status: String,
    description: String,
    target_url: String,
    created_at: Option<Timestamp>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        Self {
            name: status.context,
            state: match &*status.status {
                "success" | "skipped" | "warning" => CheckState::Passed,
                "pending" => CheckState::Pending,
                _ => CheckState::Failed,
            },
            summary: status.description,
            url: Some(status.target_url).filter(|url| !url.is_empty()),
            app: None,
            started_at: status.created_at,
            job: None,
            stands_for: Vec::new(),
        }
    }
}
