//! The audit: an integrated change held against its specification.

use serde::{Deserialize, Serialize};

use crate::{agent::Identity, id::CommitId};

/// An auditor's answers about one commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    /// The commit that was audited.
    pub commit: CommitId,
    /// The auditor, with the model that really answered.
    pub auditor: Identity,
    /// Each requirement that the auditor found in the specification. There is at least one.
    pub requirements: Vec<Requirement>,
}

impl Audit {
    /// The requirements that got this answer.
    pub fn with(&self, status: Fulfilment) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().filter(move |requirement| requirement.status == status)
    }
}

/// One requirement of a specification, and whether the code meets it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    /// What the specification asks for.
    pub requirement: String,
    /// The auditor's answer.
    pub status: Fulfilment,
    /// What the answer rests on.
    pub evidence: String,
}

/// Whether a requirement is met.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fulfilment {
    /// It is.
    Met,
    /// It is not, so it goes to repair.
    NotMet,
    /// The code does not show it. This is reported as unverified.
    CannotTell,
}

impl std::fmt::Display for Fulfilment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Met => "met",
            Self::NotMet => "not met",
            Self::CannotTell => "cannot tell",
        })
    }
}
