//! GitHub's JSON, cut down to the fields that orch reads.
//!
//! octocrab's own models fail on values that GitHub really sends, such as a new `mergeable_state`.

use jiff::Timestamp;
use orch_core::{
    diff::{Diff, Side},
    forge::{
        self, BranchRules, CommentId, CommentKind, Commentable, Conflict, HostVerdict, MergeMethod,
        Place, PullRequest, PullState, RequiredCheck,
    },
    id::CommitId,
};
use serde::{Deserialize, de::IgnoredAny};

#[derive(Default, Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Permission {
    pub(crate) permission: String,
}

#[derive(Deserialize)]
pub(crate) struct Merged {
    pub(crate) merged: bool,
    #[serde(default)]
    pub(crate) message: String,
}

#[derive(Deserialize)]
pub(crate) struct Repository {
    clone_url: String,
    default_branch: String,
    private: bool,
    allow_merge_commit: Option<bool>,
    allow_squash_merge: Option<bool>,
    allow_rebase_merge: Option<bool>,
}

impl From<Repository> for forge::Repository {
    fn from(repo: Repository) -> Self {
        // These are left out for a token that may not push.
        let allows = |method: &MergeMethod| match method {
            MergeMethod::Merge => repo.allow_merge_commit != Some(false),
            MergeMethod::Squash => repo.allow_squash_merge != Some(false),
            MergeMethod::Rebase => repo.allow_rebase_merge != Some(false),
        };
        let merge_methods = MergeMethod::ALL.into_iter().filter(allows).collect();
        Self {
            clone_url: repo.clone_url,
            default_branch: repo.default_branch,
            private: repo.private,
            merge_methods,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Pull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    merged_at: Option<Timestamp>,
    #[serde(default)]
    draft: bool,
    head: End,
    base: End,
    mergeable: Option<bool>,
    mergeable_state: Option<String>,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    sha: CommitId,
    /// Null once a fork is deleted.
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
            body: pull.body.unwrap_or_default(),
            author: pull.user.unwrap_or_default().login,
            state: match (pull.merged_at, &*pull.state) {
                (Some(_), _) => PullState::Merged,
                (None, "open") => PullState::Open,
                (None, _) => PullState::Closed,
            },
            draft: pull.draft,
            head: pull.head.sha,
            head_branch: pull.head.branch,
            head_ref: format!("refs/pull/{}/head", pull.number),
            from_fork: pull.head.repo != pull.base.repo,
            head_clone_url: pull.head.repo.map(|repo| repo.clone_url),
            base_branch: pull.base.branch,
            base: pull.base.sha,
            conflict: match pull.mergeable {
                Some(true) => Conflict::No,
                Some(false) => Conflict::Yes,
                None => Conflict::Unknown,
            },
            verdict: match pull.mergeable_state.as_deref() {
                Some("clean" | "has_hooks") => HostVerdict::Allowed,
                Some("unstable") => HostVerdict::Unstable,
                Some("blocked") => HostVerdict::Blocked,
                Some("behind") => HostVerdict::Behind,
                _ => HostVerdict::Unknown,
            },
            updated_at: pull.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct File {
    filename: String,
    /// Hunks without a header. Binary files, pure renames and very large files have none.
    patch: Option<String>,
}

impl File {
    pub(crate) fn commentable(self) -> Option<Commentable> {
        let diff = Diff::parse(format!("--- a/file\n+++ b/file\n{}\n", self.patch?)).ok()?;
        Some(Commentable::new(self.filename, &diff.files.first()?.hunks))
    }
}

/// A comment of any kind, or a review.
#[derive(Deserialize)]
pub(crate) struct Comment {
    id: u64,
    html_url: String,
    user: Option<User>,
    body: Option<String>,
    state: Option<String>,
    path: Option<String>,
    side: Option<String>,
    line: Option<u32>,
    in_reply_to_id: Option<u64>,
}

impl Comment {
    pub(crate) fn is_published(&self) -> bool {
        self.state.as_deref() != Some("PENDING")
    }

    pub(crate) fn of(self, kind: CommentKind) -> forge::Comment {
        let user = self.user.unwrap_or_default();
        forge::Comment {
            id: CommentId { kind, number: self.id },
            url: self.html_url,
            by_bot: user.kind.as_deref() == Some("Bot"),
            author: user.login,
            body: self.body.unwrap_or_default(),
            approves: self.state.as_deref() == Some("APPROVED"),
            place: self.path.map(|path| Place {
                path,
                side: if self.side.as_deref() == Some("LEFT") { Side::Old } else { Side::New },
                line: self.line,
                thread: CommentId { kind, number: self.in_reply_to_id.unwrap_or(self.id) },
            }),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Issue {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    /// GitHub lists pull requests among the issues.
    pub(crate) pull_request: Option<IgnoredAny>,
}

impl From<Issue> for forge::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: issue.number,
            url: issue.html_url,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
            author: issue.user.unwrap_or_default().login,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Branch {
    pub(crate) protection: Option<Protection>,
}

#[derive(Deserialize)]
pub(crate) struct Protection {
    required_status_checks: Option<StatusChecks>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusChecks {
    contexts: Vec<String>,
    checks: Vec<Context>,
}

#[derive(Deserialize)]
struct Context {
    context: String,
    /// -1 stands for any app.
    #[serde(alias = "integration_id")]
    app_id: Option<i64>,
}

#[derive(Deserialize)]
pub(crate) struct Rule {
    #[serde(rename = "type")]
    kind: String,
    parameters: Option<Parameters>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    required_status_checks: Vec<Context>,
    required_approving_review_count: u32,
}

/// Classic protection and rulesets both apply.
pub(crate) fn rules(classic: Option<Protection>, rulesets: Vec<Rule>) -> BranchRules {
    let classic =
        classic.and_then(|protection| protection.required_status_checks).unwrap_or_default();
    let mut contexts = classic.checks;
    contexts.extend(classic.contexts.into_iter().map(|context| Context { context, app_id: None }));

    let mut rules = BranchRules::default();
    for rule in rulesets {
        let parameters = rule.parameters.unwrap_or_default();
        rules.merge_queue |= rule.kind == "merge_queue";
        rules.required_approvals =
            rules.required_approvals.max(parameters.required_approving_review_count);
        contexts.extend(parameters.required_status_checks);
    }
    for Context { context: name, app_id } in contexts {
        let app = app_id.and_then(|id| u64::try_from(id).ok());
        if !rules
            .required_checks
            .iter()
            .any(|known| known.name == name && (app.is_none() || known.app == app))
        {
            rules.required_checks.push(RequiredCheck { name, glob: false, app });
        }
    }
    rules
}
