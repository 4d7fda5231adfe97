//! Putting a review on its pull request, and finding it there again.
//!
//! [`post`] sends one review that only comments. It ends in a hidden block, from which [`recall`]
//! gives a machine with no history what it needs to review only what has changed.

mod body;
mod comment;
mod issue;
mod state;

use std::collections::BTreeSet;

use orch_core::{
    forge::{Comment, CommentKind, Forge, ForgeError, Marker, NewReview, once},
    id::{CommitId, FindingId},
    review::{Finding, Review, ReviewStatus},
};
use orch_process::Secrets;

pub use self::issue::{open_draft, open_finding};
use self::{body::Body, state::State};

/// What [`post`] did.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Posted {
    /// The address of the review on the host.
    pub url: String,
    /// False if the host already had all that the review says, so that none was sent.
    pub new: bool,
    /// How many inline comments were sent.
    pub comments: usize,
    /// How many threads were resolved.
    pub resolved: usize,
    /// What fell short, without keeping the review from being posted.
    pub warnings: Vec<String>,
}

/// Why a review was not posted.
#[derive(Debug, thiserror::Error)]
pub enum PostError {
    /// Only a completed review is posted.
    #[error("the review is {0}, and only a completed review is posted")]
    NotCompleted(ReviewStatus),
    /// The review is of a patch, so nothing says which commit it speaks for.
    #[error("the review is not of a commit")]
    NoCommit,
    /// The pull request has moved on since the review.
    #[error("the head has moved from {} to {}, so nothing was posted", reviewed.short(), head.short())]
    HeadMoved {
        /// The commit that was reviewed.
        reviewed: CommitId,
        /// The head now.
        head: CommitId,
    },
    /// The host gave no answer, or refused.
    #[error(transparent)]
    Host(#[from] ForgeError),
}

/// The review that the token's account last posted on a pull request, without its prose.
///
/// It serves as the earlier review of the next one. Its verdict is the one that was posted.
pub async fn recall(forge: &dyn Forge, number: u64) -> Result<Option<Review>, ForgeError> {
    let last = last_review(forge, number).await?;
    Ok(last.and_then(|last| State::read(&last.body)).map(Review::from))
}

/// Posts what is new in `review`, and resolves the threads of the findings that it has closed.
///
/// Calling this again, after a crash or on another machine, sends nothing twice. The values in
/// `secrets` are masked. For linked pull requests, post each its [`Review::portion`].
pub async fn post(
    forge: &dyn Forge,
    number: u64,
    review: &Review,
    secrets: &Secrets,
) -> Result<Posted, PostError> {
    if review.status != ReviewStatus::Completed {
        return Err(PostError::NotCompleted(review.status));
    }
    let review = &masked(review, secrets);
    let commit = check_head(forge, number, review).await?;

    let last = last_review(forge, number).await?;
    let history = History {
        state: last.as_ref().and_then(|last| State::read(&last.body)),
        comments: own(forge, number, CommentKind::Inline).await?,
    };
    let (mut posted, closed) = match (last, &history.state) {
        (Some(last), Some(state)) if state.says_the_same_as(review) => {
            (Posted::at(last.url), state.closed.clone())
        }
        (last, _) => {
            let state = State::new(review, &history);
            // With the last review in it, the key lets a verdict return to what it once was.
            let key = format!("review {} after {:?}", state.outcome, last.map(|it| it.id.number));
            match send(forge, number, &key, commit, review, &history, &state).await {
                Ok(posted) => (posted, state.closed),
                Err(error) => {
                    check_head(forge, number, review).await?;
                    return Err(error.into());
                }
            }
        }
    };
    match resolve(forge, number, &history, &closed).await {
        Ok(resolved) => posted.resolved = resolved,
        Err(error) if error.is_transient() => return Err(error.into()),
        Err(error) => posted.warnings.push(format!("threads were left unresolved: {error}")),
    }
    Ok(posted)
}

/// The fuzzer's way in: the review in the block that ends `body`, and that block written anew.
#[cfg(fuzzing)]
pub fn reread(body: &str) -> Option<(Review, String)> {
    State::read(body).map(|state| (state.clone().into(), state.block()))
}

impl Posted {
    fn at(url: String) -> Self {
        Self { url, new: false, comments: 0, resolved: 0, warnings: Vec::new() }
    }
}

/// What orch's account has already said on a pull request.
#[derive(Default)]
struct History {
    state: Option<State>,
    comments: Vec<Comment>,
}

impl History {
    fn has_shown(&self, id: &FindingId) -> bool {
        match &self.state {
            Some(state) => state.shown.contains(id),
            None => self.comment_on(id).is_some(),
        }
    }

    /// The latest inline comment on a finding. One that was fixed and came back has several.
    fn comment_on(&self, id: &FindingId) -> Option<&Comment> {
        let marker = comment::marker(id);
        self.comments.iter().rfind(|comment| marker.is_on(&comment.body))
    }
}

async fn send(
    forge: &dyn Forge,
    number: u64,
    key: &str,
    commit: &CommitId,
    review: &Review,
    history: &History,
    state: &State,
) -> Result<Posted, ForgeError> {
    let new: Vec<&Finding> =
        review.open_findings().filter(|it| !history.has_shown(&it.id)).collect();
    let mut commentable = Vec::new();
    if new.iter().any(|finding| finding.inline) {
        commentable = forge.commentable(number).await?;
    }
    let mut warnings = Vec::new();
    loop {
        let (mut comments, mut in_body) = (Vec::new(), Vec::new());
        for &finding in &new {
            match comment::inline(finding, &commentable, forge.capabilities()) {
                Some(comment) => comments.push(comment),
                None => in_body.push(finding),
            }
        }
        let body = Body { review, history, state, in_body: &in_body }.write();
        let new_review = NewReview { commit: commit.clone(), body, comments };
        match once::review(forge, number, key, &new_review).await {
            // One comment that the host cannot place loses the whole review, and it does not say which.
            Err(ForgeError::Refused { message }) if !new_review.comments.is_empty() => {
                warnings.push(format!("the inline comments went into the body: {message}"));
                commentable.clear();
            }
            sent => {
                let once::Sent { item, new } = sent?;
                let comments = if new { new_review.comments.len() } else { 0 };
                return Ok(Posted { new, comments, warnings, ..Posted::at(item.url) });
            }
        }
    }
}

async fn resolve(
    forge: &dyn Forge,
    number: u64,
    history: &History,
    closed: &BTreeSet<FindingId>,
) -> Result<usize, ForgeError> {
    let firsts: BTreeSet<_> =
        closed.iter().filter_map(|id| history.comment_on(id)).map(|comment| comment.id).collect();
    if firsts.is_empty() || !forge.capabilities().resolving {
        return Ok(0);
    }
    let mut threads = forge.threads(number).await?;
    threads.retain(|thread| !thread.resolved && firsts.contains(&thread.first));
    for thread in &threads {
        once::resolve(forge, number, thread).await?;
    }
    Ok(threads.len())
}

/// The commit that `review` is of, if that is still the pull request's head.
pub async fn check_head<'a>(
    forge: &dyn Forge,
    number: u64,
    review: &'a Review,
) -> Result<&'a CommitId, PostError> {
    let reviewed = review.head.as_ref().ok_or(PostError::NoCommit)?;
    let head = forge.pull_request(number).await?.head;
    if head == *reviewed {
        Ok(reviewed)
    } else {
        Err(PostError::HeadMoved { reviewed: reviewed.clone(), head })
    }
}

async fn last_review(forge: &dyn Forge, number: u64) -> Result<Option<Comment>, ForgeError> {
    let reviews = own(forge, number, CommentKind::Review).await?;
    Ok(reviews.into_iter().rfind(|review| State::is_in(&review.body)))
}

/// Anybody can copy a marker or a state block, so they count only on the token's own account.
async fn own(
    forge: &dyn Forge,
    number: u64,
    kind: CommentKind,
) -> Result<Vec<Comment>, ForgeError> {
    let account = forge.account().await?;
    let mut comments = forge.comments(number, kind).await?;
    comments.retain(|comment| comment.is_by(&account) && Marker::any_on(&comment.body));
    Ok(comments)
}

/// The review as the host is to see it. An applied suggestion is only in somebody's working copy, so
/// its finding is open there.
///
/// Masks before anything is cut, escaped or packed, after which a secret could not be found.
fn masked(review: &Review, secrets: &Secrets) -> Review {
    let mut review = review.clone();
    for finding in review.findings.iter_mut().filter(|it| it.applied && it.stands()) {
        finding.reopen();
        finding.inline = finding.line.is_some();
    }
    let Review { summary, highlights, concerns, tests, files, findings, .. } = &mut review;
    let mut texts: Vec<_> = [summary].into_iter().chain(highlights).chain(concerns).collect();
    texts.extend(files.iter_mut().flat_map(|file| &mut file.summary).chain(tests));
    for finding in findings {
        let Finding {
            path, title, message, quote, suggestion, evidence_note, reason, repro, ..
        } = finding;
        texts.extend([path, title, message]);
        texts.extend([quote, suggestion, evidence_note, reason].into_iter().flatten());
        texts.extend(repro.iter_mut().flat_map(|repro| [&mut repro.script, &mut repro.expect]));
    }
    for text in texts {
        *text = secrets.mask(text).into_owned();
    }
    review
}
