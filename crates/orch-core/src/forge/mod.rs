//! Code hosts: the [`Forge`] trait, and the policy that is the same on all of them.
//!
//! An implementation only translates to one host's API. What a host lacks is said by its
//! [`Capabilities`], so nothing above the trait needs to know which host it is. The decisions are
//! made here:
//!
//! - [`assess`] says what the checks of a commit amount to.
//! - [`MergeRequest::clear`] is the merge gate, and the only source of a [`Cleared`].
//! - [`once`] wraps each write, so that neither a lost reply nor a crash sends anything twice.
//! - [`Inbox`] picks the comments that may instruct an agent.

mod checks;
mod comment;
mod error;
mod merge;
mod name;
pub mod once;
mod pull;

use std::collections::VecDeque;

use async_trait::async_trait;

pub use self::{
    checks::{Check, CheckState, Checks, CiReport, CiStatus, Job, RequiredCheck, assess},
    comment::{
        Comment, CommentId, CommentKind, Commentable, Inbox, InlineComment, Marker, NewReview,
        Place, Thread,
    },
    error::ForgeError,
    merge::{
        Caller, Cleared, MergeMethod, MergeOutcome, MergeRequest, Objection, Override, Refusal,
    },
    name::{InvalidName, PullName, PullRef, RepoName},
    pull::{
        BranchRules, Conflict, HostVerdict, Issue, NewPullRequest, PullRequest, PullSnapshot,
        PullState, Repository,
    },
};
use crate::id::CommitId;

/// The result of asking a code host.
pub type Result<T, E = ForgeError> = std::result::Result<T, E>;

/// The most that orch puts in one body: a comment, a review, an issue or a pull request.
pub const MAX_BODY_BYTES: usize = 60_000;

/// The most pages that are read of one list. A longer list is an error, never a shorter one.
pub const MAX_PAGES: usize = 500;

/// The most that [`Forge::log`] keeps of a log, counted from its end.
pub const MAX_LOG_BYTES: usize = 1 << 20;

/// Adds a chunk of a download to `log`, dropping from its start what exceeds [`MAX_LOG_BYTES`].
pub fn keep_log_tail(log: &mut VecDeque<u8>, chunk: &[u8]) {
    log.extend(chunk);
    log.drain(..log.len().saturating_sub(MAX_LOG_BYTES));
}

/// The address of the next page, from the value of a `Link` header.
///
/// ```
/// let link = r#"<https://h/x?page=1>; rel="prev", <https://h/x?page=3>; rel="next""#;
/// assert_eq!(orch_core::forge::next_page(link), Some("https://h/x?page=3"));
/// ```
pub fn next_page(link: &str) -> Option<&str> {
    let mut links = link.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.contains(r#"rel="next""#)).map(|(url, _)| url)
}

/// What a host can do beyond the methods that every [`Forge`] must have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// An inline comment can span several lines.
    pub ranges: bool,
    /// A `suggestion` fence in an inline comment can be applied with a click.
    pub suggestions: bool,
    /// [`Forge::reply`] works.
    pub replies: bool,
    /// [`Forge::resolve`] works.
    pub resolving: bool,
    /// [`Forge::rerun`] works, for checks that have a [`Job`].
    pub reruns: bool,
}

/// One repository on one code host.
///
/// An implementation reads every page of a list, and never repeats a write: where it cannot tell
/// whether one took effect, it answers [`ForgeError::OutcomeUnknown`]. Callers make their writes
/// through [`once`].
#[async_trait]
pub trait Forge: Send + Sync {
    /// The repository that this value speaks for.
    fn name(&self) -> &RepoName;

    /// What this host can do.
    fn capabilities(&self) -> Capabilities;

    /// The login that the token writes as. It is often a person's own.
    async fn account(&self) -> Result<String>;

    /// Where to clone the repository, and how it allows merging.
    async fn repository(&self) -> Result<Repository>;

    /// Whether `login` may push to the repository. False if the host will not say.
    async fn can_write(&self, login: &str) -> Result<bool>;

    /// What the host demands of a merge into `branch`.
    async fn rules(&self, branch: &str) -> Result<BranchRules>;

    /// A pull request as it is now.
    async fn pull_request(&self, number: u64) -> Result<PullRequest>;

    /// The open pull request from this repository's `branch`, if there is one.
    async fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>>;

    /// Opens a pull request.
    async fn create_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest>;

    /// Replaces a pull request's description. Repeating this is harmless.
    async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()>;

    /// The lines of a pull request that can carry a comment, by the host's own diff.
    async fn commentable(&self, number: u64) -> Result<Vec<Commentable>>;

    /// A pull request's published comments of one kind, oldest first.
    async fn comments(&self, number: u64, kind: CommentKind) -> Result<Vec<Comment>>;

    /// Adds a comment to a pull request's conversation.
    async fn create_comment(&self, number: u64, body: &str) -> Result<Comment>;

    /// Publishes a review that only comments: it neither approves nor blocks.
    async fn create_review(&self, number: u64, review: &NewReview) -> Result<Comment>;

    /// The threads of inline comments on a pull request.
    async fn threads(&self, number: u64) -> Result<Vec<Thread>>;

    /// Answers an inline comment in its thread. See [`Capabilities::replies`].
    async fn reply(&self, _number: u64, _to: &Comment, _body: &str) -> Result<Comment> {
        Err(ForgeError::Unsupported("reply in a thread"))
    }

    /// Marks a thread resolved. Repeating this is harmless. See [`Capabilities::resolving`].
    async fn resolve(&self, _thread: &Thread) -> Result<()> {
        Err(ForgeError::Unsupported("resolve a thread"))
    }

    /// An issue.
    async fn issue(&self, number: u64) -> Result<Issue>;

    /// The issues that `login` opened, closed ones too.
    async fn issues_by(&self, login: &str) -> Result<Vec<Issue>>;

    /// Opens an issue.
    async fn create_issue(&self, title: &str, body: &str) -> Result<Issue>;

    /// The current result of each check on `commit`. Superseded runs are left out.
    async fn checks(&self, commit: &CommitId) -> Result<Checks>;

    /// The last [`MAX_LOG_BYTES`] of a check's log, or `None` if the host has none (any more).
    async fn log(&self, _check: &Check) -> Result<Option<String>> {
        Ok(None)
    }

    /// Starts the failed jobs of `job`'s run again. See [`Capabilities::reruns`].
    async fn rerun(&self, _job: &Job) -> Result<()> {
        Err(ForgeError::Unsupported("run a check again"))
    }

    /// Merges or enqueues the cleared commit, and fails with [`ForgeError::HeadMoved`] if the
    /// pull request's head is any other.
    async fn merge(&self, cleared: &Cleared) -> Result<MergeOutcome>;

    /// Whether a pull request is waiting in a merge queue.
    async fn is_queued(&self, _number: u64) -> Result<bool> {
        Ok(false)
    }
}
