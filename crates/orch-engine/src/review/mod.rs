//! Standalone reviews: one change in, one stored verdict out.
//!
//! A [`Target`] says what to review in the user's words, and [`Orch::subject`](crate::Orch::subject) turns it into a
//! [`Subject`]: exact commits or a patch.

mod history;
mod journal;
mod subject;

use orch_core::{
    diff::DiffError,
    id::RecordId,
    review::{Recommendation, Review, ReviewStatus, Severity, UnknownFinding},
};

pub use self::{
    journal::Event,
    subject::{Commits, Source, Subject, Target, Work},
};
use crate::{roster::RosterError, store::StoreError};

/// Who reviews, and how deeply. The default follows the settings.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The agents that review, by name. With none, one is chosen.
    pub reviewers: Vec<String>,
    /// Have another model try to refute each critical or warning finding.
    pub verify: bool,
    /// Run the scripts that reviewers attach to their findings. This runs the change's code.
    pub reproduce: bool,
    /// Keep nothing from earlier reviews but the dismissals.
    pub full: bool,
}

/// What makes a completed review count as a "no".
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Threshold {
    /// Changes are requested.
    #[default]
    Changes,
    /// Changes are requested, or a warning is open.
    Warning,
    /// Nothing does.
    Never,
}

impl Threshold {
    /// Whether `review` is at or past this threshold.
    pub fn is_reached_by(self, review: &Review) -> bool {
        let asks_for_changes = review.recommendation == Some(Recommendation::RequestChanges);
        match self {
            Self::Changes => asks_for_changes,
            Self::Warning => {
                asks_for_changes || review.open_findings().any(|f| f.severity >= Severity::Warning)
            }
            Self::Never => false,
        }
    }
}

/// Why a review could not be made or acted on. A review that went badly is not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings, the agents, the store or git.
    #[error(transparent)]
    Engine(#[from] crate::Error),
    /// The patch cannot be read.
    #[error(transparent)]
    Diff(#[from] DiffError),
    /// Nothing says what the branch is to be compared with.
    #[error("cannot tell which branch this one is to be merged into")]
    NoDefaultBranch,
    /// The text is not two revisions with `..` or `...` between them.
    #[error("`{0}` is not a range of commits")]
    NotARange(String),
    /// The review has no such finding.
    #[error(transparent)]
    UnknownFinding(#[from] UnknownFinding),
    /// The review is still running, or ended with no result.
    #[error("review {id} is {status}, so it has no findings to act on")]
    NoResult {
        /// The review.
        id: RecordId,
        /// Its status.
        status: ReviewStatus,
    },
    /// The review is of another repository than the one in which its suggestions would be written.
    #[error("review {0} was not made in this repository")]
    Elsewhere(RecordId),
}

macro_rules! by_way_of_the_engine {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::Engine(cause.into())
            }
        }
    )*};
}

by_way_of_the_engine!(StoreError, RosterError, orch_git::Error);
