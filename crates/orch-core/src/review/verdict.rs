//! The verdict. Models supply findings and ratings; what follows from them is decided here.

use std::{cmp::Reverse, collections::HashSet};

use serde::{Deserialize, Serialize};

use super::{Coverage, Digest, Finding, FindingState, Review, ReviewStatus, Severity};
use crate::id::FindingId;

words! {
    /// What a review advises.
    Recommendation {
        /// A critical finding, or a rating of 5 or less, stands.
        RequestChanges = "request_changes",
        /// Nothing blocks, but it is not an approval.
        Comment = "comment",
        /// Nothing is critical, and no rating under 7 stands.
        Approve = "approve",
    }
}

/// What one reviewer made of one part of a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rating {
    /// From 1 to 10.
    pub value: u8,
    /// The patches in the part. The rating is dropped when one of them is reviewed again.
    pub patches: Vec<Digest>,
    /// The findings that came with it. If there are some and none stands, neither does it.
    pub findings: Vec<FindingId>,
}

/// A review has no finding with this id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the review has no finding {0}")]
pub struct UnknownFinding(pub FindingId);

impl Review {
    /// Whether every file was accounted for, and nothing asks for changes.
    pub fn passes(&self) -> bool {
        self.status == ReviewStatus::Completed
            && matches!(
                self.recommendation,
                Some(Recommendation::Approve | Recommendation::Comment)
            )
    }

    /// The findings that [count against](Finding::stands) the code that was reviewed.
    pub fn standing_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.stands())
    }

    /// Computes `rating` and `recommendation` from the findings, ratings, files and status.
    pub fn conclude(&mut self) {
        let is_unread = !self.failures.is_empty()
            || self.files.iter().any(|file| file.coverage == Coverage::Failed);
        if is_unread && self.status == ReviewStatus::Completed {
            self.status = ReviewStatus::Incomplete;
        }

        let standing: HashSet<_> = self.standing_findings().map(|finding| &finding.id).collect();
        let stands = |rating: &&Rating| {
            rating.findings.is_empty() || rating.findings.iter().any(|id| standing.contains(id))
        };
        let rating = self.ratings.iter().filter(stands).map(|rating| rating.value).min();
        let worst = self.standing_findings().map(|finding| finding.severity).max();
        let read_any = self.files.iter().any(|file| file.coverage == Coverage::Reviewed);

        self.rating = rating;
        self.recommendation = match (worst, rating) {
            (Some(Severity::Critical), _) | (_, Some(..=5)) => Some(Recommendation::RequestChanges),
            _ if self.status != ReviewStatus::Completed => None,
            (_, Some(7..)) => Some(Recommendation::Approve),
            (_, Some(6)) | (Some(Severity::Warning), None) => Some(Recommendation::Comment),
            (_, None) if read_any => Some(Recommendation::Approve),
            (_, None) => (!self.files.is_empty()).then_some(Recommendation::Comment),
        };
    }

    /// Sorts the findings by importance, and marks the first `max_inline` open ones on the diff
    /// as inline.
    pub fn rank(&mut self, max_inline: usize) {
        self.findings.sort_by_key(|f| {
            (Reverse((f.is_open(), f.severity, f.evidence, f.raised_by.len())), f.kind)
        });
        let mut room = max_inline;
        for finding in &mut self.findings {
            finding.inline = room > 0 && finding.is_open() && finding.line.is_some();
            room -= usize::from(finding.inline);
        }
    }

    /// Sets a finding aside, here and in later reviews, until the code that it quotes changes.
    pub fn dismiss(&mut self, id: &FindingId, reason: &str) -> Result<(), UnknownFinding> {
        self.amend(id, |finding| finding.close(FindingState::Dismissed, reason))
    }

    /// Resolves a finding whose suggestion was written into the working copy. The verdict stays,
    /// since it is of the code without the fix. A later review opens the finding again if the code
    /// is still as it was.
    pub fn mark_applied(&mut self, id: &FindingId) -> Result<(), UnknownFinding> {
        self.amend(id, |finding| {
            let reason = "its suggestion was applied; review again for a verdict on the fix";
            finding.close(FindingState::Resolved, reason);
            finding.applied = true;
        })
    }

    fn amend(
        &mut self,
        id: &FindingId,
        edit: impl FnOnce(&mut Finding),
    ) -> Result<(), UnknownFinding> {
        let finding = self.findings.iter_mut().find(|finding| finding.id == *id);
        edit(finding.ok_or_else(|| UnknownFinding(id.clone()))?);
        self.conclude();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::{Recommendation::*, Severity::*, *};
    use crate::review::{Evidence, FileRecord};

    /// A completed review of one file, in one part.
    fn review(rating: u8, severities: &[Severity]) -> Review {
        let finding = |&severity: &Severity| Finding::new("a.rs", severity, severity.as_str());
        let findings: Vec<_> = severities.iter().map(finding).collect();
        let ids = findings.iter().map(|finding| finding.id.clone()).collect();
        let patch = Digest::of(["patch"]);
        let mut review = Review {
            status: ReviewStatus::Completed,
            files: vec![FileRecord::new("a.rs", patch.clone())],
            ratings: vec![Rating { value: rating, patches: vec![patch], findings: ids }],
            findings,
            ..Review::default()
        };
        review.conclude();
        review
    }

    #[test]
    fn findings_and_the_rating_decide_together() {
        assert_eq!(review(10, &[Critical]).recommendation, Some(RequestChanges));
        assert_eq!(review(5, &[]).recommendation, Some(RequestChanges));
        assert_eq!(review(6, &[]).recommendation, Some(Comment));
        assert_eq!(review(7, &[Warning]).recommendation, Some(Approve));
    }

    #[test]
    fn a_rating_falls_with_the_last_of_its_findings() {
        let mut review = review(3, &[Critical, Info]);
        review.dismiss(&review.findings[0].id.clone(), "intended").unwrap();
        assert_eq!((review.rating, review.recommendation), (Some(3), Some(RequestChanges)));
        review.findings[1].evidence = Evidence::Refuted;
        review.conclude();
        assert_eq!((review.rating, review.recommendation), (None, Some(Approve)));
    }

    #[test]
    fn an_unread_file_never_passes() {
        for (rating, expected) in [(9, None), (6, None), (2, Some(RequestChanges))] {
            let mut review = review(rating, &[]);
            review.files[0].coverage = Coverage::Failed;
            review.conclude();
            assert_eq!(
                (review.status, review.recommendation),
                (ReviewStatus::Incomplete, expected)
            );
            assert!(!review.passes());
        }
    }

    #[test]
    fn what_nobody_read_is_not_approved() {
        let mut review = Review { ratings: Vec::new(), ..review(9, &[]) };
        review.files[0].coverage = Coverage::Excluded;
        review.conclude();
        assert_eq!(review.recommendation, Some(Comment));
    }

    #[test]
    fn the_memory_of_a_review_gives_the_same_verdict() {
        let json = serde_json::to_string(&review(6, &[Warning]).memory()).unwrap();
        let recalled = Review::from(serde_json::from_str::<crate::review::Memory>(&json).unwrap());
        assert_eq!((recalled.rating, recalled.recommendation), (Some(6), Some(Comment)));
    }
}
