//! Writes that take effect once, however often they are called.
//!
//! No host has idempotency keys, and a write can succeed although its reply is lost. So each
//! function here first looks for its own effect, and looks again before it repeats anything. After
//! a crash, call it again with the same arguments.

use super::{
    Check, Cleared, Comment, CommentKind, Forge, ForgeError, Issue, Marker, MergeOutcome,
    NewPullRequest, NewReview, PullRequest, PullState, Result, Thread,
};
use crate::id::CommitId;

/// How often one write is sent, each time after reading back that the last had no effect.
const ATTEMPTS: u32 = 3;

/// Something that is now on the host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sent<T> {
    /// The thing.
    pub item: T,
    /// False if it was there before this call.
    pub new: bool,
}

/// Comments in a pull request's conversation. `key` names this comment among all others there.
pub async fn comment(
    forge: &dyn Forge,
    number: u64,
    key: &str,
    body: &str,
) -> Result<Sent<Comment>> {
    let marker = Marker::new(key);
    let body = marker.put_on(body);
    send(
        || find(forge, number, CommentKind::Conversation, &marker),
        || forge.create_comment(number, &body),
    )
    .await
}

/// Answers a comment: in its thread where that is possible, else in the conversation with a link.
pub async fn reply(
    forge: &dyn Forge,
    number: u64,
    to: &Comment,
    key: &str,
    body: &str,
) -> Result<Sent<Comment>> {
    if to.place.is_none() || !forge.capabilities().replies {
        return comment(
            forge,
            number,
            key,
            &format!("In reply to [this comment]({}):\n\n{body}", to.url),
        )
        .await;
    }
    let marker = Marker::new(key);
    let body = marker.put_on(body);
    send(|| find(forge, number, CommentKind::Inline, &marker), || forge.reply(number, to, &body))
        .await
}

/// Publishes a review, unless the pull request's head is no longer the commit that was reviewed.
pub async fn review(
    forge: &dyn Forge,
    number: u64,
    key: &str,
    review: &NewReview,
) -> Result<Sent<Comment>> {
    let marker = Marker::new(key);
    let review = &NewReview { body: marker.put_on(&review.body), ..review.clone() };
    // Hosts accept a review of any commit, so the guard has to be ours.
    let write = || async {
        if forge.pull_request(number).await?.head != review.commit {
            return Err(ForgeError::HeadMoved);
        }
        forge.create_review(number, review).await
    };
    send(|| find(forge, number, CommentKind::Review, &marker), write).await
}

/// Marks a thread resolved.
pub async fn resolve(forge: &dyn Forge, number: u64, thread: &Thread) -> Result<()> {
    let read = || async {
        let threads = forge.threads(number).await?;
        Ok(threads.iter().any(|now| now.id == thread.id && now.resolved).then_some(()))
    };
    send(read, || forge.resolve(thread)).await.map(drop)
}

/// Opens an issue. `key` names it among all others in the repository.
pub async fn issue(forge: &dyn Forge, key: &str, title: &str, body: &str) -> Result<Sent<Issue>> {
    let (marker, account) = (Marker::new(key), forge.account().await?);
    let body = marker.put_on(body);
    let read = || async {
        Ok(forge.issues_by(&account).await?.into_iter().find(|issue| marker.is_on(&issue.body)))
    };
    send(read, || forge.create_issue(title, &body)).await
}

/// Opens a pull request, or brings the description of the branch's open one up to date.
pub async fn pull_request(forge: &dyn Forge, new: &NewPullRequest) -> Result<Sent<PullRequest>> {
    let mut sent =
        send(|| forge.pull_request_from(&new.head_branch), || forge.create_pull_request(new))
            .await?;
    if !sent.new {
        description(forge, sent.item.number, &new.body).await?;
        sent.item.body.clone_from(&new.body);
    }
    Ok(sent)
}

/// Replaces a pull request's description.
pub async fn description(forge: &dyn Forge, number: u64, body: &str) -> Result<()> {
    let read = || async {
        Ok((forge.pull_request(number).await?.body.trim() == body.trim()).then_some(()))
    };
    send(read, || forge.describe_pull_request(number, body)).await.map(drop)
}

/// Runs a failed check again, unless a newer attempt has already replaced it.
pub async fn rerun(forge: &dyn Forge, commit: &CommitId, failed: &Check) -> Result<()> {
    let job = failed.job.ok_or(ForgeError::Unsupported("run another CI system's check again"))?;
    let read = || async {
        let checks = forge.checks(commit).await?.list;
        Ok((!checks.iter().any(|check| check.job == failed.job && check.state == failed.state))
            .then_some(()))
    };
    match send(read, || forge.rerun(&job)).await {
        // The new attempt may have shown up just after the last look, and have passed.
        Err(error) if !error.is_transient() => read().await?.ok_or(error),
        result => result.map(drop),
    }
}

/// Merges, or enqueues, what the gate has cleared.
pub async fn merge(forge: &dyn Forge, cleared: &Cleared) -> Result<MergeOutcome> {
    let read = || async {
        let pull = forge.pull_request(cleared.number()).await?;
        // A host's own guard covers the head only, not the branch that it goes into.
        if &pull.head != cleared.head() || pull.base_branch != cleared.base_branch() {
            Err(ForgeError::HeadMoved)
        } else if pull.state == PullState::Merged {
            Ok(Some(MergeOutcome::Merged))
        } else if cleared.needs_queue() && forge.is_queued(pull.number).await? {
            Ok(Some(MergeOutcome::Queued))
        } else {
            Ok(None)
        }
    };
    Ok(send(read, || forge.merge(cleared)).await?.item)
}

/// The comment that carries `marker`. Anybody can copy one, so only orch's own account counts.
pub async fn find(
    forge: &dyn Forge,
    number: u64,
    kind: CommentKind,
    marker: &Marker,
) -> Result<Option<Comment>> {
    let account = forge.account().await?;
    let comments = forge.comments(number, kind).await?;
    Ok(comments.into_iter().find(|comment| comment.is_by(&account) && marker.is_on(&comment.body)))
}

async fn send<T, Read, Write>(read: impl Fn() -> Read, write: impl Fn() -> Write) -> Result<Sent<T>>
where
    Read: Future<Output = Result<Option<T>>>,
    Write: Future<Output = Result<T>>,
{
    if let Some(item) = read().await? {
        return Ok(Sent { item, new: false });
    }
    let mut attempts = 0;
    loop {
        attempts += 1;
        let unknown = match write().await {
            Err(unknown @ ForgeError::OutcomeUnknown { .. }) => unknown,
            result => return result.map(|item| Sent { item, new: true }),
        };
        match read().await {
            Ok(Some(item)) => return Ok(Sent { item, new: true }),
            Ok(None) if attempts < ATTEMPTS => {}
            Err(error) if !error.is_transient() => return Err(error),
            _ => return Err(unknown),
        }
    }
}
