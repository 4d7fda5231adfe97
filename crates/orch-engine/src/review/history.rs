//! Reviews that are in the store.

use orch_core::{
    id::RecordId,
    review::{Review, ReviewStatus},
};

use super::Event;
use crate::{
    Orch,
    store::{Filter, Kind, StoreError, Summary, Update},
};

impl Orch {
    /// The review that `record` stands for. If its process died, it has failed.
    pub fn stored_review(&self, record: &Summary) -> Result<Review, StoreError> {
        let mut review: Review = self.store().body(&record.id)?;
        if record.abandoned && review.status == ReviewStatus::Running {
            review.status = ReviewStatus::Failed;
            review.summary = "The process that ran this review died before it had a result.".into();
        }
        Ok(review)
    }

    /// The latest review under `key` that has something to build on.
    pub(super) fn last_result(&self, key: &str) -> Result<Option<Review>, StoreError> {
        let filter = Filter { kind: Some(Kind::Review), subject: Some(key), ..Filter::default() };
        for record in self.store().list(filter)? {
            let review = self.stored_review(&record)?;
            // A look at a clean checkout, such as between `git stash` and `pop`, forgets nothing.
            if has_result(&review) && !review.files.is_empty() {
                return Ok(Some(review));
            }
        }
        Ok(None)
    }

    /// Changes a stored review and journals why. If another process gets in first, `change` runs
    /// again on what that one left.
    pub(super) fn amend<E: From<StoreError>>(
        &self,
        id: &RecordId,
        mut change: impl FnMut(&mut Review) -> Result<Vec<Event>, E>,
    ) -> Result<Review, E> {
        let store = self.store();
        loop {
            let seq = store.next_seq(id)?;
            let mut review = store.body(id)?;
            let events = change(&mut review)?;
            let update = Update::status(review.status).outline(outline(&review)).body(&review);
            match store.append(id, seq, &events, update) {
                Err(StoreError::Raced(_)) => {}
                appended => return Ok(appended.map(|_| review)?),
            }
        }
    }
}

pub(super) fn has_result(review: &Review) -> bool {
    matches!(review.status, ReviewStatus::Completed | ReviewStatus::Incomplete)
}

fn outline(review: &Review) -> String {
    let verdict = review.recommendation.map(|verdict| verdict.as_str().replace('_', " "));
    let open = Some(review.open_findings().count()).filter(|open| *open > 0);
    let words = verdict.into_iter().chain(open.map(|open| format!("{open} open")));
    words.collect::<Vec<_>>().join(", ")
}
