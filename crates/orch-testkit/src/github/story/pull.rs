//! A pull request, as people and tests handle it.

use super::Repo;
use crate::github::host::{NewComment, NewReview, PullRequest, Verdict};
use crate::github::{Comment, Commit, Issue, Merge, MergeMethod, Review, ReviewComment, User};

/// A pull request on the double. Its methods panic on what GitHub would refuse.
#[derive(Clone)]
pub struct Pull {
    pub(super) repo: Repo,
    pub(super) number: u64,
}

impl Pull {
    fn with<T>(&self, action: impl FnOnce(&mut PullRequest) -> T) -> T {
        self.repo.with(|repo| action(repo.pull_mut(self.number)))
    }

    fn issue(&self) -> Issue {
        self.repo.with(|repo| repo.issues[&self.number].clone())
    }

    /// Its number.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Its page.
    pub fn url(&self) -> String {
        format!("{}/pull/{}", self.repo.url(), self.number)
    }

    /// Its title.
    pub fn title(&self) -> String {
        self.issue().title
    }

    /// Its description.
    pub fn body(&self) -> String {
        self.issue().body
    }

    /// The commit that it proposes.
    pub fn head(&self) -> String {
        self.with(|pull| pull.head.clone())
    }

    /// The branch that it comes from.
    pub fn branch(&self) -> String {
        self.with(|pull| pull.branch.clone())
    }

    /// The branch that it goes into.
    pub fn base(&self) -> String {
        self.with(|pull| pull.base.clone())
    }

    /// False once it is closed or merged.
    pub fn is_open(&self) -> bool {
        self.issue().open
    }

    /// Whether it waits in the merge queue.
    pub fn is_queued(&self) -> bool {
        self.with(|pull| pull.queued)
    }

    /// How it was merged, if it was.
    pub fn merged(&self) -> Option<Merge> {
        self.with(|pull| pull.merge.clone())
    }

    /// Its conversation, oldest first.
    pub fn comments(&self) -> Vec<Comment> {
        self.issue().comments
    }

    /// Its reviews, pending ones included, oldest first.
    pub fn reviews(&self) -> Vec<Review> {
        self.with(|pull| pull.reviews.clone())
    }

    /// The comments on its diff and the replies to them, oldest first.
    pub fn review_comments(&self) -> Vec<ReviewComment> {
        self.with(|pull| pull.comments.clone())
    }

    /// Commits on its branch, which must not be a fork's.
    pub fn push(&self, user: &User, commit: impl Into<Commit>) -> String {
        assert!(self.with(|pull| pull.fork.is_none()), "push to the fork instead");
        self.repo.push(user, &self.branch(), commit)
    }

    /// Replaces its description.
    pub fn set_body(&self, body: &str) {
        self.repo.with(|repo| body.clone_into(&mut repo.touch(self.number).body));
    }

    /// Makes it a draft, or ready for review.
    pub fn set_draft(&self, draft: bool) {
        self.with(|pull| pull.draft = draft);
    }

    /// Points it at another base branch.
    pub fn retarget(&self, base: &str) {
        self.with(|pull| base.clone_into(&mut pull.base));
        self.repo.with(|repo| repo.sync_pull(self.number));
    }

    /// Makes `head.repo` null, as it is after the fork is deleted.
    pub fn delete_fork(&self) {
        self.with(|pull| pull.fork.as_mut().expect("it comes from a fork").deleted = true);
    }

    /// Closes it unmerged.
    pub fn close(&self) {
        self.repo.with(|repo| repo.touch(self.number).open = false);
    }

    /// Merges it whatever the rules say, as a person or the merge queue might.
    pub fn merge(&self, user: &User) -> String {
        let merged =
            self.repo.with(|repo| repo.land(self.number, user.login(), MergeMethod::Merge));
        merged.expect("it does not conflict")
    }

    /// Adds to its conversation.
    pub fn comment(&self, user: &User, body: &str) -> Comment {
        self.repo
            .with(|repo| repo.comment(self.number, user.login(), body))
            .expect("a valid comment")
    }

    /// Starts a thread on a line of a new file.
    pub fn comment_on(&self, user: &User, path: &str, line: u64, body: &str) -> ReviewComment {
        let (path, body) = (path.to_owned(), body.to_owned());
        let comment = NewComment { path, body, line, ..NewComment::default() };
        self.submit(user, Some(Verdict::Comment), "", vec![comment]);
        self.review_comments().pop().expect("it was just made")
    }

    /// Replies in the thread that the comment `to` started.
    pub fn reply(&self, user: &User, to: u64, body: &str) -> ReviewComment {
        self.repo
            .with(|repo| repo.reply(self.number, user.login(), to, body))
            .expect("a valid reply")
    }

    /// Resolves the thread that the comment `first` started.
    pub fn resolve(&self, first: u64) {
        self.with(|pull| pull.set_resolved(first, true));
    }

    /// Submits a review that only comments.
    pub fn review(&self, user: &User, body: &str) -> Review {
        self.submit(user, Some(Verdict::Comment), body, Vec::new())
    }

    /// Approves it.
    pub fn approve(&self, user: &User, body: &str) -> Review {
        self.submit(user, Some(Verdict::Approve), body, Vec::new())
    }

    /// Asks for changes.
    pub fn request_changes(&self, user: &User, body: &str) -> Review {
        self.submit(user, Some(Verdict::RequestChanges), body, Vec::new())
    }

    /// Starts a review and leaves it unsubmitted, which blocks every other by the same account.
    pub fn start_review(&self, user: &User, body: &str) -> Review {
        self.submit(user, None, body, Vec::new())
    }

    fn submit(
        &self,
        user: &User,
        event: Option<Verdict>,
        body: &str,
        comments: Vec<NewComment>,
    ) -> Review {
        let new = NewReview { commit_id: None, event, body: body.to_owned(), comments };
        self.repo.with(|repo| repo.review(self.number, user.login(), new)).expect("a valid review")
    }
}
