//! The little that a later review needs to know about an earlier one.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Coverage, FileRecord, Finding, FindingState, Link, Rating, Review, ReviewStatus};
use crate::{
    id::{CommitId, FindingId},
    text::clip,
};

/// How much of a finding's message is remembered. The whole is in the comment that was posted.
const MESSAGE_BYTES: usize = 600;

/// A review without its prose, small enough to travel inside a posted review.
///
/// [`Review::memory`] makes one, and `Review::from` turns it back into an earlier review.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// As in [`Review::pr`].
    pub pr: Option<String>,
    /// As in [`Review::head`].
    pub head: Option<CommitId>,
    /// As in [`Review::links`].
    pub links: Vec<Link>,
    /// As in [`Review::rules`].
    pub rules: Option<Digest>,
    /// The pull request, path and patch of each reviewed file. To save room, drop these: a file
    /// that is forgotten is only reviewed again.
    pub files: Vec<(Option<String>, String, Digest)>,
    /// As in [`Review::ratings`].
    pub ratings: Vec<Rating>,
    /// The findings that are not resolved, shortened.
    pub findings: Vec<Finding>,
}

impl Review {
    /// What reviewing again needs from this review.
    pub fn memory(&self) -> Memory {
        let reviewed = self.files.iter().filter(|file| file.coverage == Coverage::Reviewed);
        let unresolved =
            |finding: &&Finding| finding.state != FindingState::Resolved || finding.applied;
        let shortened = |finding: &Finding| Finding {
            message: clip(&finding.message, MESSAGE_BYTES).to_owned(),
            suggestion: finding.suggestion.clone().filter(|_| finding.applied),
            applicable: false,
            context: None,
            context_line: None,
            evidence_note: None,
            ..finding.clone()
        };
        Memory {
            pr: self.pr.clone(),
            head: self.head.clone(),
            links: self.links.clone(),
            rules: self.rules.clone(),
            files: reviewed.map(|f| (f.pr.clone(), f.path.clone(), f.patch.clone())).collect(),
            ratings: self.ratings.clone(),
            findings: self.findings.iter().filter(unresolved).map(shortened).collect(),
        }
    }
}

impl From<Memory> for Review {
    fn from(memory: Memory) -> Self {
        let file = |(pr, path, patch)| FileRecord { pr, ..FileRecord::new(path, patch) };
        let mut review = Self {
            status: ReviewStatus::Completed,
            pr: memory.pr,
            head: memory.head,
            links: memory.links,
            rules: memory.rules,
            files: memory.files.into_iter().map(file).collect(),
            ratings: memory.ratings,
            findings: memory.findings,
            ..Self::default()
        };
        review.conclude();
        review
    }
}

/// A fingerprint of some content: 128 bits of its SHA-256, too many for an author to forge a
/// second patch that passes as one already reviewed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(String);

impl Digest {
    /// The fingerprint of `pieces`. Where one ends and the next begins is part of it.
    pub fn of(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for piece in pieces {
            hasher.update((piece.as_ref().len() as u64).to_le_bytes());
            hasher.update(piece);
        }
        Self(hasher.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The fingerprint in hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl From<Digest> for FindingId {
    fn from(digest: Digest) -> Self {
        // Hashing again makes this hold for a digest that was read from damaged JSON too.
        format!("f-{:.8}", Digest::of([digest.0])).parse().expect("a digest is hex digits")
    }
}
