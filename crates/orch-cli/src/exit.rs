//! Exit codes, and which result gets which.

use std::process::ExitCode;

use orch_core::{
    review::{Review, ReviewStatus},
    session::{SessionRecord, Status},
};
use orch_engine::review::Threshold;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Done = 0,
    /// The answer is no.
    No = 1,
    /// The command, the settings or the plan are wrong, and nothing was started.
    Usage = 2,
    /// A person is needed.
    Waiting = 3,
    /// We could not find out.
    Unknown = 4,
    Cancelled = 130,
}

impl Exit {
    pub(crate) fn of_review(review: &Review, threshold: Threshold) -> Self {
        match review.status {
            ReviewStatus::Completed if threshold.is_reached_by(review) => Self::No,
            ReviewStatus::Completed => Self::Done,
            ReviewStatus::Cancelled => Self::Cancelled,
            ReviewStatus::Running | ReviewStatus::Incomplete | ReviewStatus::Failed => {
                Self::Unknown
            }
        }
    }

    pub(crate) fn of_session(session: &SessionRecord) -> Self {
        match session.status {
            // Another process drives it, and has taken what this one had to say.
            Status::Running => Self::Done,
            Status::Done | Status::InReview | Status::Queued | Status::Merged => Self::Done,
            Status::Failed => Self::No,
            Status::Blocked if session.halts.iter().any(|h| h.cause.is_unknown()) => Self::Unknown,
            Status::AwaitingApproval | Status::Blocked => Self::Waiting,
            Status::Interrupted | Status::Cancelled => Self::Cancelled,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
