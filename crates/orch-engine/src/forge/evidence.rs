//! What orch's own records say about a pull request that is to be merged.

use jiff::Timestamp;
use orch_core::{
    forge::{Forge, MergeOutcome, PullName, PullRequest},
    id::CommitId,
    policy::CiPolicy,
    review::{Review, ReviewStatus},
    session::Session,
};

use super::{Error, FetchedPull, reviews::recall};
use crate::{
    Orch,
    review::Event,
    session,
    settings::review_layer,
    store::{Kind, Summary, Update},
};

pub(super) struct Evidence<'a> {
    name: &'a PullName,
    pull: &'a PullRequest,
    session: Option<Session>,
    /// Newest first.
    reviews: Vec<(Summary, Review)>,
    /// The review that the person named, if it is of another commit than the head.
    outdated: Option<Review>,
}

impl<'a> Evidence<'a> {
    pub(super) fn gather(
        orch: &Orch,
        name: &'a PullName,
        pull: &'a PullRequest,
        named: Option<&Summary>,
    ) -> Result<Self, Error> {
        let named = |kind| named.filter(|record| record.kind == kind);
        let session = match named(Kind::Session) {
            Some(record) => Some(record.id.clone()),
            None => session::session_of(orch, name, pull)?,
        };
        let review = named(Kind::Review).map(|record| orch.stored_review(record)).transpose()?;
        Ok(Self {
            name,
            pull,
            session: session.map(|id| session::load(orch, &id)).transpose()?,
            reviews: orch.reviews_of(name)?.collect::<Result<_, _>>()?,
            outdated: review.filter(|review| review.head.as_ref() != Some(&pull.head)),
        })
    }

    /// The head if it has a passing review, or else an earlier commit that has one.
    ///
    /// The last word on the head counts: a stored review's, a session's, or one that was posted.
    pub(super) async fn reviewed(
        &self,
        forge: &dyn Forge,
        fetched: &FetchedPull,
    ) -> Result<Option<CommitId>, Error> {
        let head = &self.pull.head;
        let passed = |review: &Review| review.head.clone().filter(|_| review.passes());
        if let Some(review) = &self.outdated {
            return Ok(passed(review));
        }
        let by_session =
            self.session.as_ref().and_then(|it| Some((it.upstream(), it.reviewed_head()?)));
        let is_of_head = |review: &Review| review.head.as_ref() == Some(head);
        let review = match (self.of_head().next(), by_session) {
            (Some((_, review)), _) => Some(review.clone()),
            (None, Some((base, commit))) if commit == head => {
                return Ok(covers(base, fetched).await?.then(|| head.clone()));
            }
            (None, _) => recall(forge, self.pull.number).await?.filter(is_of_head),
        };
        let Some(review) = review else {
            let by_review = self.reviews.iter().find_map(|(_, review)| passed(review));
            return Ok(by_review.or(by_session.map(|(_, commit)| commit.clone())));
        };
        Ok(match &review.base {
            Some(base) if covers(base, fetched).await? => passed(&review),
            _ => None,
        })
    }

    /// When the head was first known to be on the host.
    pub(super) fn first_seen(&self) -> Option<Timestamp> {
        self.of_head().map(|(record, _)| record.created).min()
    }

    /// The session's, or else the target branch's: a change does not say which of its checks count.
    pub(super) async fn ci_policy(
        &self,
        orch: &Orch,
        fetched: &FetchedPull,
    ) -> Result<CiPolicy, Error> {
        if let Some(session) = &self.session {
            return Ok(session.charter().policy.ci.clone());
        }
        let checkout = orch.root().filter(|_| orch.repo_key() == Some(fetched.repo.common_dir()));
        let layer = review_layer(&fetched.repo, checkout, &fetched.target, &fetched.head).await?;
        Ok(orch.settings().policy(layer.as_ref()).ci)
    }

    /// Journals the merge, once: in the session, in the latest review, or in a record of its own.
    pub(super) fn journal(
        &self,
        orch: &Orch,
        outcome: MergeOutcome,
        forced: Option<String>,
    ) -> Result<(), Error> {
        let (commit, queued) = (self.pull.head.clone(), outcome == MergeOutcome::Queued);
        if let Some(session) = &self.session {
            return Ok(session::merged(orch, &session.charter().id, commit, queued, forced)?);
        }
        let (store, was_forced) = (orch.store(), forced.is_some());
        let event = Event::Merged { commit: commit.clone(), queued, forced };
        if let Some((record, _)) = self.reviews.first() {
            let journal = store.events::<Event>(&record.id, 0)?;
            if journal.iter().all(|entry| entry.event != event) {
                store.append(&record.id, journal.len() as u64, &[event], Update::default())?;
            }
        } else if was_forced {
            let title = format!("{} at {}", self.name, commit.short());
            let mut record = orch.new_record(Kind::Review, &title);
            record.subject =
                Some(format!("forced {}#{} {commit}", self.name.repo, self.name.number));
            let filter =
                crate::store::Filter { subject: record.subject.as_deref(), ..Default::default() };
            if store.list(filter)?.is_empty() {
                let review = Review {
                    id: Some(record.id.clone()),
                    status: ReviewStatus::Failed,
                    pr: Some(self.name.to_string()),
                    head: Some(commit),
                    summary: "Merged by force, without a review.".into(),
                    ..Review::default()
                };
                let _driver = store.create(&record, &[event], &review)?;
                let ending = Update::status(review.status).outline("merged without a review");
                store.append::<Event>(&record.id, 1, &[], ending)?;
            }
        }
        Ok(())
    }

    fn of_head(&self) -> impl Iterator<Item = &(Summary, Review)> {
        self.reviews.iter().filter(|(_, review)| review.head.as_ref() == Some(&self.pull.head))
    }
}

/// Whether a review that began at `base` saw all that the merge would bring. It did not if the
/// pull request has since been pointed at a branch that lacks `base`.
async fn covers(base: &CommitId, fetched: &FetchedPull) -> Result<bool, Error> {
    let FetchedPull { repo, target, .. } = fetched;
    Ok(repo.contains(base).await? && repo.is_ancestor(base, target).await?)
}
