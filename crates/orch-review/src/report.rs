//! What a reviewer answers about one part, before anything in it is trusted.
//!
//! The types have no doc comments, because those would be sent with the schema in every call.

use orch_core::review::{ChangeKind, Effort, FindingKind, Risk, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most findings that one answer may hold.
pub const MAX_FINDINGS: usize = 1000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Report {
    pub summary: String,
    pub rating: u32,
    pub risk: Option<Risk>,
    pub effort: Option<Effort>,
    #[serde(default)]
    pub highlights: Vec<String>,
    #[serde(default)]
    pub concerns: Vec<String>,
    pub tests: Option<String>,
    #[serde(default)]
    pub walkthrough: Vec<Stop>,
    pub findings: Vec<Claim>,
    #[serde(default)]
    pub issues: Vec<Issue>,
    #[serde(default)]
    pub resolved: Vec<String>,
}

impl Report {
    pub(crate) fn checked(self) -> Result<Self, String> {
        if self.rating > 10 {
            return Err(format!("`rating` is {}, and must be from 1 to 10", self.rating));
        }
        if self.findings.len() > MAX_FINDINGS {
            return Err(format!("it has more than {MAX_FINDINGS} findings"));
        }
        Ok(self)
    }
}

// One row of the walkthrough.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Stop {
    pub pr: Option<String>,
    pub path: String,
    pub summary: String,
    pub kind: Option<ChangeKind>,
}

// A finding in the reviewer's words.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Claim {
    pub pr: Option<String>,
    pub path: String,
    pub side: Option<Side>,
    pub line: Option<u32>,
    pub end_line: Option<u32>,
    pub quote: Option<String>,
    pub kind: Option<FindingKind>,
    pub severity: Severity,
    pub title: Option<String>,
    pub message: String,
    pub suggestion: Option<String>,
    pub repro: Option<Repro>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    New,
    Old,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Repro {
    pub script: String,
    pub expect: String,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Issue {
    pub title: String,
    pub body: String,
}
