//! The hidden block at the end of a posted review: `<!-- orch:state v1 DATA -->`.
//!
//! `DATA` is JSON, compressed with zlib, in base64. Posted blocks outlive releases, so a field may
//! be added only with a default, and any other change needs a new version beside this one.

use std::collections::{BTreeSet, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::{deflate::compress_to_vec_zlib, inflate::decompress_to_vec_zlib_with_limit};
use orch_core::{
    id::{CommitId, FindingId},
    review::{Digest, Finding, Memory, Recommendation, Review},
};
use serde::{Deserialize, Serialize};

use super::History;

const START: &str = "<!-- orch:state ";
const VERSION: &str = "v1 ";
const END: &str = " -->";

/// The most that a block takes of a body. The rest is for people.
const MAX_BLOCK_BYTES: usize = 30_000;
/// The most that a block may unpack to.
const MAX_JSON_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// Stands for the commit, the verdict and which findings are open.
    pub(super) outcome: Digest,
    base: Option<CommitId>,
    /// As it was posted. It cannot be computed again, since `memory` may be only a part.
    recommendation: Option<Recommendation>,
    /// The findings that people have been told of, in this review or before, and not seen closed.
    pub(super) shown: BTreeSet<FindingId>,
    /// The findings that this review closed.
    pub(super) closed: BTreeSet<FindingId>,
    pub(super) memory: Memory,
}

impl State {
    pub(super) fn new(review: &Review, history: &History) -> Self {
        let mut shown = history.state.as_ref().map(|it| it.shown.clone()).unwrap_or_default();
        let (open, closed): (Vec<_>, Vec<_>) =
            review.findings.iter().partition(|finding| finding.stands());
        let vanished = history.state.iter().flat_map(|last| last.vanished_from(review));
        let closed: BTreeSet<_> = (closed.into_iter().chain(vanished))
            .filter(|finding| history.has_shown(&finding.id))
            .map(|finding| finding.id.clone())
            .collect();
        shown.retain(|id| !closed.contains(id));
        shown.extend(open.iter().filter(|it| it.is_open()).map(|finding| finding.id.clone()));
        Self {
            outcome: outcome(review),
            base: review.base.clone(),
            recommendation: review.recommendation,
            shown,
            closed,
            memory: review.memory(),
        }
    }

    pub(super) fn says_the_same_as(&self, review: &Review) -> bool {
        self.outcome == outcome(review)
    }

    /// Whether the file at `path` was reviewed with this very patch.
    pub(super) fn has_seen(&self, path: &str, patch: &Digest) -> bool {
        self.memory.files.iter().any(|(_, known, digest)| known == path && digest == patch)
    }

    /// The findings that a review in between, which was not posted, must have closed: `review` does
    /// not list them, and their files have changed.
    fn vanished_from(&self, review: &Review) -> impl Iterator<Item = &Finding> {
        self.memory.findings.iter().filter(move |finding| {
            let file = review.files.iter().find(|file| file.path == finding.path);
            review.finding(&finding.id).is_none()
                && !file.is_some_and(|file| self.has_seen(&file.path, &file.patch))
        })
    }

    /// Whether `body` ends in a block, of any version.
    pub(super) fn is_in(body: &str) -> bool {
        content(body).is_some()
    }

    /// `None` if `body` does not end in a block, or the block is damaged or of a later version.
    pub(super) fn read(body: &str) -> Option<Self> {
        let packed = BASE64_STANDARD.decode(content(body)?.strip_prefix(VERSION)?).ok()?;
        let json = decompress_to_vec_zlib_with_limit(&packed, MAX_JSON_BYTES).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// The block, less whatever it takes to make it fit.
    pub(super) fn block(&self) -> String {
        let mut state = self.clone();
        loop {
            let json = serde_json::to_vec(&state).expect("the state is plain data");
            let data = BASE64_STANDARD.encode(compress_to_vec_zlib(&json, 6));
            if data.len() <= MAX_BLOCK_BYTES || !state.forget_some() {
                return format!("{START}{VERSION}{data}{END}");
            }
        }
    }

    /// Files go first, since a forgotten file is only reviewed again. No finding goes before all
    /// files have, or it would be lost for good. False if there is nothing left to forget.
    fn forget_some(&mut self) -> bool {
        let Memory { files, ratings, findings, .. } = &mut self.memory;
        if !files.is_empty() {
            let mut gone = HashSet::new();
            gone.extend(files.drain(files.len() * 3 / 4..).map(|(_, _, patch)| patch));
            // As if they were reviewed again, which ends the ratings of their parts.
            let (ended, kept) = (std::mem::take(ratings).into_iter())
                .partition::<Vec<_>, _>(|rating| rating.patches.iter().any(|it| gone.contains(it)));
            *ratings = kept;
            // The rest of a part that was rated down must not pass for having lost its rating.
            gone.extend(ended.into_iter().filter(|it| it.value < 7).flat_map(|it| it.patches));
            files.retain(|(_, _, patch)| !gone.contains(patch));
        } else if !findings.is_empty() {
            ratings.clear();
            findings.truncate(findings.len() * 3 / 4);
        } else if !self.shown.is_empty() || !self.closed.is_empty() {
            for ids in [&mut self.shown, &mut self.closed] {
                *ids = ids.iter().take(ids.len() / 2).cloned().collect();
            }
        } else {
            return false;
        }
        true
    }
}

impl From<State> for Review {
    fn from(state: State) -> Self {
        Self { base: state.base, recommendation: state.recommendation, ..state.memory.into() }
    }
}

/// Only the last line counts: no quoted or model-written text can come after orch's own.
fn content(body: &str) -> Option<&str> {
    body.trim_end().lines().next_back()?.strip_prefix(START)?.strip_suffix(END)
}

fn outcome(review: &Review) -> Digest {
    let commits = [&review.base, &review.head].into_iter().flatten().map(CommitId::as_str);
    let open: BTreeSet<_> = review.open_findings().map(|finding| finding.id.as_str()).collect();
    Digest::of(commits.chain(review.recommendation.map(Recommendation::as_str)).chain(open))
}

#[cfg(test)]
mod tests {
    use orch_core::review::{FileRecord, FindingState, Rating, ReviewStatus, Severity};

    use super::*;

    /// Written by the first release. Never regenerate it: such blocks are on pull requests for good.
    const V1: &str = include_str!("../../tests/fixtures/posted-v1.md");

    fn review(files: usize, findings: usize) -> Review {
        let file = |n| FileRecord::new(format!("src/{n}.rs"), Digest::of([format!("{n}")]));
        let files: Vec<_> = (0..files).map(file).collect();
        let rating = |part: &[FileRecord]| Rating {
            value: 8,
            patches: part.iter().map(|file| file.patch.clone()).collect(),
            findings: Vec::new(),
        };
        let noise = |n| Digest::of([format!("{n}")]).to_string();
        let finding = |n| Finding::new("src/0.rs", Severity::Critical, noise(n));
        let mut review = Review {
            status: ReviewStatus::Completed,
            ratings: files.chunks(50).map(rating).collect(),
            findings: (0..findings).map(finding).collect(),
            files,
            ..Review::default()
        };
        review.conclude();
        review
    }

    fn round_trip(review: &Review) -> Review {
        let block = State::new(review, &History::default()).block();
        assert!(block.len() < MAX_BLOCK_BYTES + 100, "{} bytes", block.len());
        State::read(&format!("text\r\n{block}\r\n")).unwrap().into()
    }

    #[test]
    fn the_first_version_still_opens() {
        let state = State::read(V1).unwrap();
        assert_eq!((state.shown.len(), state.closed.len()), (3, 0));
        let review = Review::from(state);
        assert_eq!(review.pr.as_deref(), Some("acme/shop#1"));
        assert_eq!(review.recommendation, Some(Recommendation::RequestChanges));
        assert!(review.base.is_some() && review.head.is_some() && review.rules.is_some());
        assert_eq!((review.files.len(), review.rating), (2, Some(4)));
        let finding = &review.findings[0];
        assert_eq!((finding.location(), finding.state), ("pay.py:3-4".into(), FindingState::Open));
    }

    #[test]
    fn a_block_counts_only_at_the_very_end_and_whole() {
        assert!(State::read(&format!("{V1}\nmore")).is_none());
        assert!(State::read(&V1.replace(START, "> <!-- orch:state ")).is_none());
        for unusable in [V1.replace("state v1 ", "state v2 "), V1.replace("v1 eJ", "v1 AA")] {
            assert!(State::is_in(&unusable) && State::read(&unusable).is_none());
        }
    }

    #[test]
    fn hundreds_of_files_are_remembered_whole() {
        assert_eq!(round_trip(&review(500, 20)).memory(), review(500, 20).memory());
    }

    #[test]
    fn files_are_forgotten_before_findings_and_the_verdict_never() {
        let kept = round_trip(&review(5_000, 20));
        assert!((1..5_000).contains(&kept.files.len()));
        assert_eq!(kept.findings.len(), 20);

        let kept = round_trip(&review(10, 3_000));
        assert!(kept.files.is_empty() && (1..3_000).contains(&kept.findings.len()));
        assert_eq!(kept.recommendation, Some(Recommendation::RequestChanges));
    }
}
