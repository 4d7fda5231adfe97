//! Reviews, and the rules for where their comments may sit.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::compare::{self, Comparison};
use super::{PullRequest, Repository, check_comment, check_length, now};
use crate::bare::Bare;
use crate::github::call::Refusal;

/// A review of a pull request.
#[derive(Debug, Clone)]
pub struct Review {
    /// Its id in the REST API.
    pub id: u64,
    /// Who wrote it.
    pub author: String,
    /// `COMMENTED`, `APPROVED`, `CHANGES_REQUESTED` or `PENDING`.
    pub state: &'static str,
    /// Its text. A reply in a thread makes a review that has none.
    pub body: String,
    /// The commit that it was made on.
    pub commit: String,
    pub(crate) submitted_at: Timestamp,
}

/// A comment on lines of a pull request's diff, or a reply to one.
#[derive(Debug, Clone)]
pub struct ReviewComment {
    /// Its id in the REST API.
    pub id: u64,
    /// The review that it belongs to.
    pub review: u64,
    /// The first comment of its thread, if it is a reply.
    pub in_reply_to: Option<u64>,
    /// Who wrote it.
    pub author: String,
    /// Its text.
    pub body: String,
    /// The file.
    pub path: String,
    /// Whether its lines are numbered in the old file or the new.
    pub side: Side,
    /// Its last line at the present head, or `None` once it is outdated.
    pub line: Option<u64>,
    /// Its last line when it was made.
    pub original_line: u64,
    /// The first line of its range when it was made, if it has a range.
    pub original_start_line: Option<u64>,
    /// Whether its thread is resolved.
    pub resolved: bool,
    pub(crate) commit: String,
    pub(crate) original_commit: String,
    pub(crate) diff_hunk: String,
    pub(crate) original_position: usize,
    pub(crate) created_at: Timestamp,
}

/// A side of a diff.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    /// The old file.
    Left,
    /// The new file.
    #[default]
    Right,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NewReview {
    pub(crate) commit_id: Option<String>,
    pub(crate) event: Option<Verdict>,
    pub(crate) body: String,
    pub(crate) comments: Vec<NewComment>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Verdict {
    Approve,
    RequestChanges,
    Comment,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewComment {
    pub(crate) path: String,
    pub(crate) body: String,
    pub(crate) line: u64,
    #[serde(default)]
    pub(crate) side: Side,
    pub(crate) start_line: Option<u64>,
    pub(crate) start_side: Option<Side>,
}

impl Repository {
    /// Stores the review whole, or refuses it whole.
    pub(crate) fn review(
        &mut self,
        number: u64,
        author: &str,
        new: NewReview,
    ) -> Result<Review, Refusal> {
        let pull = &self.pulls[&number];
        let refuse = |message: &str| Err(Refusal::unprocessable(message));
        if pull.reviews.iter().any(|review| review.author == author && review.state == "PENDING") {
            return refuse("User can only have one pending review per pull request");
        }
        if check_length("Review", &new.body).is_err() {
            return refuse("Body is too long (maximum is 65536 characters)");
        }
        let own = self.issues[&number].author == author;
        let empty = new.body.is_empty() && new.comments.is_empty();
        let state = match new.event {
            None => "PENDING",
            Some(Verdict::Approve) if own => {
                return refuse("Review Can not approve your own pull request");
            }
            Some(Verdict::RequestChanges) if own => {
                return refuse("Review Can not request changes on your own pull request");
            }
            Some(Verdict::Approve) => "APPROVED",
            Some(_) if empty => return refuse(""),
            Some(Verdict::RequestChanges) => "CHANGES_REQUESTED",
            Some(Verdict::Comment) => "COMMENTED",
        };

        // `commit_id` is no guard: any commit will do, and its own diff decides about the lines.
        let commit = new.commit_id.unwrap_or_else(|| pull.head.clone());
        let earlier;
        let comparison = if commit == pull.head {
            &pull.comparison
        } else {
            let known = self.bare.resolve(&commit).filter(|sha| *sha == commit);
            earlier = known.and_then(|sha| Comparison::new(&self.bare, &pull.base_tip, &sha));
            let Some(earlier) = &earlier else {
                return refuse("The commitOID is not part of the pull request");
            };
            earlier
        };

        let author = author.to_owned();
        let review = Review {
            id: self.ids.next(),
            author,
            state,
            body: new.body,
            commit,
            submitted_at: now(),
        };
        let comments = new.comments.into_iter();
        let comments = comments.map(|new| place(self.ids.next(), new, &review, comparison));
        let comments = comments.collect::<Result<Vec<_>, _>>().map_err(Refusal::unprocessable)?;

        let bare = self.bare.clone();
        self.touch(number);
        let pull = self.pull_mut(number);
        pull.reviews.push(review.clone());
        pull.comments.extend(comments);
        pull.renumber_comments(&bare);
        Ok(review)
    }

    pub(crate) fn reply(
        &mut self,
        number: u64,
        author: &str,
        to: u64,
        body: &str,
    ) -> Result<ReviewComment, Refusal> {
        const RESOURCE: &str = "PullRequestReviewComment";
        check_comment(RESOURCE, body)?;
        let first = self.pulls[&number].comments.iter().find(|comment| comment.id == to);
        let first = first.cloned().ok_or_else(Refusal::not_found)?;
        if first.in_reply_to.is_some() {
            return Err(Refusal::invalid(RESOURCE, "Replies to replies are not supported"));
        }
        let new = NewReview {
            event: Some(Verdict::Comment),
            body: body.to_owned(),
            ..NewReview::default()
        };
        let review = self.review(number, author, new).map_err(|refusal| refusal.about(RESOURCE))?;
        let reply = ReviewComment {
            id: self.ids.next(),
            review: review.id,
            in_reply_to: Some(to),
            author: review.author,
            body: review.body,
            created_at: review.submitted_at,
            ..first
        };
        let pull = self.pull_mut(number);
        pull.reviews.last_mut().expect("the review was just made").body.clear();
        pull.comments.push(reply.clone());
        Ok(reply)
    }
}

fn place(
    id: u64,
    new: NewComment,
    review: &Review,
    comparison: &Comparison,
) -> Result<ReviewComment, &'static str> {
    check_comment("", &new.body).map_err(|_| "Body is blank or too long")?;
    let file = comparison.file(&new.path).ok_or("Path could not be resolved")?;
    if file.is_too_large() {
        return Err("Pull request review thread path diff too large");
    }
    let (diff_hunk, position) =
        file.excerpt(new.side, new.line).ok_or("Line could not be resolved")?;
    if let Some(start_line) = new.start_line {
        // A missing `start_side` means the right side, whatever `side` says.
        let start_side = new.start_side.unwrap_or_default();
        let start = file.excerpt(start_side, start_line).filter(|(_, start)| *start < position);
        start.ok_or("Start position could not be resolved")?;
        if file.hunk_of(start_side, start_line) != file.hunk_of(new.side, new.line) {
            return Err(
                "Pull request review thread start line must be part of the same hunk as the line.",
            );
        }
    }
    Ok(ReviewComment {
        id,
        review: review.id,
        in_reply_to: None,
        author: review.author.clone(),
        body: new.body,
        path: new.path,
        side: new.side,
        line: Some(new.line),
        original_line: new.line,
        original_start_line: new.start_line,
        resolved: false,
        commit: review.commit.clone(),
        original_commit: review.commit.clone(),
        diff_hunk,
        original_position: position,
        created_at: review.submitted_at,
    })
}

impl PullRequest {
    /// Moves each comment to its line at the head, or marks it outdated.
    pub(super) fn renumber_comments(&mut self, bare: &Bare) {
        for comment in self.comments.iter_mut().filter(|comment| comment.commit != self.head) {
            let Some(last) = comment.line else { continue };
            let first = comment.start_line().unwrap_or(last);
            let moved = match comment.side {
                Side::Left => Some(first),
                Side::Right => compare::follow(
                    bare,
                    &comment.commit,
                    &self.head,
                    &comment.path,
                    first..last + 1,
                ),
            };
            let file = self.comparison.file(&comment.path);
            let shown =
                |line: &u64| file.and_then(|file| file.hunk_of(comment.side, *line)).is_some();
            comment.line = moved.map(|start| start + last - first).filter(shown);
            if comment.line.is_some() {
                comment.commit = self.head.clone();
            }
        }
    }

    /// The reviews that `login` can see: a pending one is its author's alone.
    pub(crate) fn reviews_for(&self, login: Option<&str>) -> impl Iterator<Item = &Review> {
        let visible =
            move |review: &&Review| review.state != "PENDING" || Some(&*review.author) == login;
        self.reviews.iter().filter(visible)
    }

    /// The comments of submitted reviews.
    pub(crate) fn published_comments(&self) -> impl Iterator<Item = &ReviewComment> {
        let published =
            |comment: &&ReviewComment| self.reviews_for(None).any(|it| it.id == comment.review);
        self.comments.iter().filter(published)
    }

    pub(crate) fn set_resolved(&mut self, thread: u64, resolved: bool) {
        for comment in self.comments.iter_mut().filter(|comment| comment.thread() == thread) {
            comment.resolved = resolved;
        }
    }
}

impl ReviewComment {
    /// The first line of its range at the present head, if it has a range and is not outdated.
    pub fn start_line(&self) -> Option<u64> {
        (self.line? + self.original_start_line?).checked_sub(self.original_line)
    }

    pub(crate) fn thread(&self) -> u64 {
        self.in_reply_to.unwrap_or(self.id)
    }
}
