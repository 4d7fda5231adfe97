//! What a person does to a stored review: apply, dismiss and cancel.

use orch_core::{
    id::FindingId,
    review::{Finding, Review, ReviewStatus, UnknownFinding},
};
use orch_review::ApplyError;

use super::{Error, Event, history::has_result};
use crate::{Orch, store::Summary};

/// Which suggestions to write.
#[derive(Debug, Clone)]
pub enum Selection {
    /// That of each open finding that has one.
    All,
    /// Those of these findings.
    Only(Vec<FindingId>),
}

/// What [`Orch::apply`] did.
#[derive(Debug)]
pub struct Applied {
    /// The review afterwards.
    pub review: Review,
    /// Each finding that was selected, and whether its suggestion was written.
    pub outcomes: Vec<(Finding, Result<(), ApplyError>)>,
}

impl Orch {
    /// Writes suggestions into the user's checkout, and marks their findings resolved.
    pub async fn apply(&self, record: &Summary, selection: &Selection) -> Result<Applied, Error> {
        let review = self.result_of(record)?;
        // A pull request can be reviewed from anywhere, so its remote says where it belongs.
        let pr = self.pull_here(record).await?;
        let is_elsewhere = match review.pr {
            Some(_) => pr.is_none(),
            None => record.repo.is_some() && record.repo.as_deref() != self.repo_key(),
        };
        if is_elsewhere {
            return Err(Error::Elsewhere(record.id.clone()));
        }
        // A linked pull request's files are in another checkout.
        let is_here = |finding: &&Finding| finding.pr == pr;
        let findings: Vec<_> = match selection {
            Selection::All => review
                .open_findings()
                .filter(is_here)
                .filter(|it| it.suggestion.is_some())
                .collect(),
            Selection::Only(ids) => {
                ids.iter().try_for_each(|id| {
                    let finding = review.finding(id).ok_or_else(|| UnknownFinding(id.clone()))?;
                    is_here(&finding).then_some(()).ok_or_else(|| Error::Linked(id.clone()))
                })?;
                review.findings.iter().filter(|finding| ids.contains(&finding.id)).collect()
            }
        };
        let root = self.root().unwrap_or(&self.setup().dir);
        let results = orch_review::apply(root, findings.iter().copied());
        let outcomes: Vec<_> = findings.into_iter().cloned().zip(results).collect();

        let review = self.amend::<Error>(&record.id, |review| {
            let written = outcomes.iter().filter(|(_, result)| result.is_ok());
            let mark = |(Finding { id, .. }, _): &(Finding, _)| {
                review.mark_applied(id)?;
                Ok(Event::Applied { finding: id.clone() })
            };
            written.map(mark).collect()
        })?;
        Ok(Applied { review, outcomes })
    }

    /// Sets findings aside, in this review and in later ones, until the code that they quote changes.
    pub fn dismiss(
        &self,
        record: &Summary,
        ids: &[FindingId],
        reason: &str,
    ) -> Result<Review, Error> {
        self.result_of(record)?;
        let dismiss = |review: &mut Review, id: &FindingId| {
            review.dismiss(id, reason)?;
            Ok::<_, Error>(Event::Dismissed { finding: id.clone(), reason: reason.to_owned() })
        };
        let review =
            self.amend(&record.id, |review| ids.iter().map(|id| dismiss(review, id)).collect())?;

        // The next review builds on the latest, which may be a later one than this.
        let latest = record.subject.as_deref().map(|key| self.last_result(key)).transpose()?;
        if let Some(latest) = latest.flatten().and_then(|it| it.id).filter(|id| *id != record.id) {
            self.amend::<Error>(&latest, |review| {
                Ok(ids.iter().filter_map(|id| dismiss(review, id).ok()).collect())
            })?;
        }
        Ok(review)
    }

    /// Has the process that runs a review stop its agents, and waits until it has.
    pub async fn cancel_review(&self, record: &Summary) -> Result<Review, Error> {
        let (id, status) = (&record.id, self.stored_review(record)?.status);
        if status != ReviewStatus::Running {
            return Err(Error::NotRunning { id: id.clone(), status });
        }
        self.store().note(id, &[Event::CancelRequested])?;
        self.store().driver_gone(id).await?;
        Ok(self.stored_review(&self.store().summary(id)?)?)
    }

    fn result_of(&self, record: &Summary) -> Result<Review, Error> {
        let review = self.stored_review(record)?;
        let no_result = Error::NoResult { id: record.id.clone(), status: review.status };
        Some(review).filter(has_result).ok_or(no_result)
    }
}
