//! A review's journal: its progress, for those who attach later, and what people did to it.

use orch_core::{
    id::FindingId,
    review::{Recommendation, ReviewStatus},
};
use serde::{Deserialize, Serialize};

use crate::progress::Update;

/// One entry in a review's journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Someone asked the driver to stop.
    CancelRequested,
    /// The review ended.
    Ended {
        /// How.
        status: ReviewStatus,
        /// Its verdict at that moment.
        recommendation: Option<Recommendation>,
    },
    /// A finding's suggestion was written into the working copy.
    Applied {
        /// The finding.
        finding: FindingId,
    },
    /// A person set a finding aside.
    Dismissed {
        /// The finding.
        finding: FindingId,
        /// Why.
        reason: String,
    },
    /// The review moved on.
    #[serde(untagged)]
    Progress(Update),
}
