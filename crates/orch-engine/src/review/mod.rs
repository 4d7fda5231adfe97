//! Standalone reviews: one change in, one stored verdict out.
//!
//! A [`Target`] says what to review in the user's words, and [`Orch::subject`](crate::Orch::subject) turns it into a
//! [`Subject`]: exact commits or a patch. [`Orch::review`](crate::Orch::review) reviews that, and stores the result.
//!
//! ```no_run
//! use orch_engine::{CancellationToken, Orch, Setup, progress::Progress, review::Target};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let orch = Orch::open(Setup::new("/var/lib/orch", ".")).await?;
//! let subject = orch.subject(Target::Range("main..feature".into())).await?;
//! let (options, progress, cancel) = (Default::default(), Progress::default(), CancellationToken::new());
//! let review = orch.review(subject, &options, &progress, &cancel).await?;
//! println!("{:?}", review.recommendation);
//! # Ok(())
//! # }
//! ```

mod actions;
mod history;
mod journal;
mod panel;
mod prepare;
mod run;
mod subject;

use orch_core::{
    id::{FindingId, RecordId},
    review::{Recommendation, Review, ReviewStatus, Severity, UnknownFinding},
};

pub use orch_review::{ApplyError, PartPreview, Preview, ReviewError};

pub(crate) use self::prepare::messages;
pub use self::{
    actions::{Applied, Selection},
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
                asks_for_changes
                    || review.standing_findings().any(|f| f.severity >= Severity::Warning)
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
    /// The change cannot be read, or is past a limit.
    #[error(transparent)]
    Review(#[from] ReviewError),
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
    #[error("review {0} is not of this repository")]
    Elsewhere(RecordId),
    /// The finding is in one of the review's pull requests that is of another repository.
    #[error("finding {0} is in a linked pull request, not in this checkout")]
    Linked(FindingId),
    /// The review has ended, so it cannot be cancelled.
    #[error("review {id} is not running: it is {status}")]
    NotRunning {
        /// The review.
        id: RecordId,
        /// Its status.
        status: ReviewStatus,
    },
    /// It was cancelled before anything was stored or spent.
    #[error("cancelled before the review started")]
    Cancelled,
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
