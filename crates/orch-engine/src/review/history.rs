//! Reviews that are in the store.

use orch_core::review::{Review, ReviewStatus};

use crate::{
    Orch,
    store::{StoreError, Summary},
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
}
