//! What is said on a pull request, and who may instruct an agent by saying it.

use std::{collections::HashSet, ops::Range};

use serde::{Deserialize, Serialize};

use super::{Forge, Result};
use crate::{
    diff::{Hunk, Side},
    id::CommitId,
    review::Digest,
};

/// Something that was said on a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    /// Its id.
    pub id: CommentId,
    /// Its address.
    pub url: String,
    /// Its author's login.
    pub author: String,
    /// Whether the host says that the author is a program.
    pub by_bot: bool,
    /// Its Markdown. Untrusted.
    pub body: String,
    /// Whether it is the text of an approving review.
    pub approves: bool,
    /// Where an inline comment sits.
    pub place: Option<Place>,
}

impl Comment {
    /// Whether `login` wrote it. Hosts ignore letter case.
    pub fn is_by(&self, login: &str) -> bool {
        self.author.eq_ignore_ascii_case(login)
    }

    /// The text after `/orch`, if the comment starts with that word.
    pub fn command(&self) -> Option<&str> {
        let text = self.body.trim();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        word.eq_ignore_ascii_case("/orch").then(|| rest.trim_start())
    }
}

/// The id of a comment. Hosts number each kind separately.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommentId {
    /// The kind of comment.
    pub kind: CommentKind,
    /// The host's number for it.
    pub number: u64,
}

/// Where on a pull request something is said.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommentKind {
    /// In the conversation.
    Conversation,
    /// As the body of a review.
    Review,
    /// On lines of the diff.
    Inline,
}

/// Where an inline comment sits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file.
    pub path: String,
    /// The side of the diff.
    pub side: Side,
    /// The last line that it is about. `None` if it is about the file, or the line is gone.
    pub line: Option<u32>,
    /// The comment that opened its thread, which may be this one.
    pub thread: CommentId,
}

/// An inline comment and the replies to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    /// The host's id for it.
    pub id: String,
    /// The comment that opened it.
    pub first: CommentId,
    /// Whether somebody has marked it resolved.
    pub resolved: bool,
}

/// A review to publish.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewReview {
    /// The commit that was reviewed.
    pub commit: CommitId,
    /// Its Markdown.
    pub body: String,
    /// Its comments, each on lines that are [`Commentable`].
    pub comments: Vec<InlineComment>,
}

/// A comment of a [`NewReview`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineComment {
    /// The file, by its new name.
    pub path: String,
    /// The side of the diff that the lines are counted on.
    pub side: Side,
    /// The first line. Hosts without ranges ignore it.
    pub line: u32,
    /// The last line.
    pub end_line: u32,
    /// Its Markdown.
    pub body: String,
}

/// The lines of one file that can carry a comment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commentable {
    /// The file, by its new name.
    pub path: String,
    /// The lines of each hunk, on the old side.
    pub old: Vec<Range<u32>>,
    /// The lines of each hunk, on the new side.
    pub new: Vec<Range<u32>>,
}

impl Commentable {
    /// Every row of `hunks`, context included.
    pub fn new(path: String, hunks: &[Hunk]) -> Self {
        let lines = |hunk: &Hunk, side| {
            let mut lines = hunk.rows().filter_map(|row| row.line(side));
            let first = lines.next()?;
            Some(first..lines.last().unwrap_or(first).saturating_add(1))
        };
        let on = |side| hunks.iter().filter_map(|hunk| lines(hunk, side)).collect();
        Self { path, old: on(Side::Old), new: on(Side::New) }
    }

    /// The lines of the hunk that holds `line`.
    pub fn hunk_at(&self, side: Side, line: u32) -> Option<&Range<u32>> {
        let hunks = match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        };
        hunks.iter().find(|hunk| hunk.contains(&line))
    }
}

/// A hidden first line that names one of orch's writes, so that it can be found again.
///
/// The first line is the one place that quoted or model-written text can never take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker(String);

impl Marker {
    const START: &str = "<!-- orch:id ";

    /// The marker for `key`: any text that is the same each time this write is attempted.
    pub fn new(key: &str) -> Self {
        Self(format!("{}{} -->", Self::START, Digest::of([key])))
    }

    /// `body` with this marker on it.
    pub fn put_on(&self, body: &str) -> String {
        format!("{}\n{body}", self.0)
    }

    /// Whether `body` carries this marker.
    pub fn is_on(&self, body: &str) -> bool {
        body.starts_with(&self.0)
    }

    /// Whether `body` carries any marker.
    pub fn any_on(body: &str) -> bool {
        body.starts_with(Self::START)
    }
}

/// Picks the comments on one pull request that may wake or instruct an agent.
///
/// Keep it for as long as you poll: it asks the host only once about a comment that it passes over.
#[derive(Debug, Default)]
pub struct Inbox {
    passed_over: HashSet<CommentId>,
}

impl Inbox {
    /// The requests for work, leaving out those already `seen`.
    ///
    /// These are `/orch` commands, reviews that do not approve, and inline comments in unresolved
    /// threads, by people with write access. orch's own are told by their [`Marker`], because its
    /// account is often the person's own.
    pub async fn requests(
        &mut self,
        forge: &dyn Forge,
        number: u64,
        seen: impl Fn(CommentId) -> bool + Send,
    ) -> Result<Vec<Comment>> {
        let mut asking = Vec::new();
        for kind in [CommentKind::Conversation, CommentKind::Review, CommentKind::Inline] {
            asking.extend(forge.comments(number, kind).await?);
        }
        asking.retain(|it| asks_for_work(it) && !seen(it.id) && !self.passed_over.contains(&it.id));

        let mut resolved = HashSet::new();
        if asking.iter().any(|comment| comment.place.is_some()) {
            let threads = forge.threads(number).await?;
            resolved.extend(threads.iter().filter(|it| it.resolved).map(|it| it.first));
        }
        let mut writers = HashSet::new();
        for author in asking.iter().map(|comment| &comment.author).collect::<HashSet<_>>() {
            if forge.can_write(author).await? {
                writers.insert(author.clone());
            }
        }
        let (requests, others): (Vec<_>, Vec<_>) = asking.into_iter().partition(|comment| {
            writers.contains(&comment.author)
                && comment.place.as_ref().is_none_or(|place| !resolved.contains(&place.thread))
        });
        self.passed_over.extend(others.iter().map(|comment| comment.id));
        Ok(requests)
    }
}

fn asks_for_work(comment: &Comment) -> bool {
    let is_review = comment.id.kind != CommentKind::Conversation && !comment.approves;
    !comment.by_bot
        && !Marker::any_on(&comment.body)
        && (comment.command().is_some() || (is_review && !comment.body.trim().is_empty()))
}
