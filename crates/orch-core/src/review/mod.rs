//! The record of a review, and the verdict that code computes from it.
//!
//! Its text comes from models and repositories: pass it through [`crate::text`] before showing it.

/// An enum of plain words, which read the same in JSON and on the screen.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every value, from the least to the greatest.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word, as it is written in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        // By hand, to keep the doc comments out of the schema that every model call carries.
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "enum": [$($word),*]})
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

mod file;
mod finding;
mod memory;
mod verdict;

use serde::{Deserialize, Serialize};

pub use self::{
    file::{ChangeKind, Coverage, FileRecord},
    finding::{Evidence, Finding, FindingKind, FindingState, Repro, Severity},
    memory::{Digest, Memory},
    verdict::{Rating, Recommendation, UnknownFinding},
};
pub use crate::diff::{FileStatus, Side};
use crate::{
    agent::{AgentFailure, Identity, Usage},
    id::{CommitId, FindingId, RecordId},
};

/// The version of a review's JSON. Keys may be added without changing it.
pub const SCHEMA: u32 = 1;

/// One review of one change, or of several that ship together.
///
/// The default is a review that is still running. After changing its findings, ratings, files or
/// status by hand, call [`Review::conclude`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Always [`SCHEMA`].
    pub schema: u32,
    /// The id under which it is stored, if it is.
    pub id: Option<RecordId>,
    /// How far it got.
    pub status: ReviewStatus,
    /// The name of the pull request, such as `owner/repo#7`, if the change is one.
    pub pr: Option<String>,
    /// The commit that the change starts from, if it came from git.
    pub base: Option<CommitId>,
    /// The commit that was reviewed, if the change came from git.
    pub head: Option<CommitId>,
    /// The other pull requests that were reviewed together with this one.
    pub links: Vec<Link>,
    /// Who reviewed, each with the model that really answered.
    pub reviewers: Vec<Identity>,
    /// The verdict. There is none for an empty change, or when a part is unread and the rest does
    /// not already ask for changes.
    pub recommendation: Option<Recommendation>,
    /// The lowest rating that stands, from 1 to 10.
    pub rating: Option<u8>,
    /// How much could go wrong if the change is merged.
    pub risk: Option<Risk>,
    /// How much work it is for a person to review.
    pub effort: Option<Effort>,
    /// What the change does and how it fares.
    pub summary: String,
    /// What is done well.
    pub highlights: Vec<String>,
    /// Worries that belong to no line.
    pub concerns: Vec<String>,
    /// What the tests cover, and which critical cases they do not.
    pub tests: Option<String>,
    /// What this review cost, without what earlier ones did.
    pub usage: Usage,
    /// Every changed file.
    pub files: Vec<FileRecord>,
    /// Every finding, open ones first and the most important first.
    pub findings: Vec<Finding>,
    /// Problems outside the change, ready to be opened as issues.
    pub issues: Vec<DraftIssue>,
    /// What fell short without making the review incomplete.
    pub warnings: Vec<Warning>,
    /// The parts that were not read.
    pub failures: Vec<PartFailure>,
    /// The rating of each part whose files have not been reviewed again since.
    pub ratings: Vec<Rating>,
    /// The reviewers and the rules. Results are kept for a later review only if these match.
    pub rules: Option<Digest>,
}

impl Default for Review {
    fn default() -> Self {
        Self {
            schema: SCHEMA,
            id: None,
            status: ReviewStatus::Running,
            pr: None,
            base: None,
            head: None,
            links: Vec::new(),
            reviewers: Vec::new(),
            recommendation: None,
            rating: None,
            risk: None,
            effort: None,
            summary: String::new(),
            highlights: Vec::new(),
            concerns: Vec::new(),
            tests: None,
            usage: Usage::default(),
            files: Vec::new(),
            findings: Vec::new(),
            issues: Vec::new(),
            warnings: Vec::new(),
            failures: Vec::new(),
            ratings: Vec::new(),
            rules: None,
        }
    }
}

impl Review {
    /// The finding with this id.
    pub fn finding(&self, id: &FindingId) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == *id)
    }

    /// The findings that count: neither resolved, dismissed nor refuted.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_open())
    }

    /// The open findings that ask for changes by themselves.
    pub fn blocking_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.blocks())
    }

    /// This review as the linked pull request `pr` sees it: its commits, its files and its
    /// findings, under the verdict of the whole. `None` if `pr` was not part of the review.
    pub fn portion(&self, pr: &str) -> Option<Self> {
        let mut portion = self.clone();
        if self.pr.as_deref() != Some(pr) {
            let link = portion.links.iter_mut().find(|link| link.pr == pr)?;
            portion.pr = Some(std::mem::replace(&mut link.pr, self.pr.clone().unwrap_or_default()));
            std::mem::swap(&mut link.base, &mut portion.base);
            std::mem::swap(&mut link.head, &mut portion.head);
        }
        portion.files.retain(|file| file.pr == portion.pr);
        portion.findings.retain(|finding| finding.pr == portion.pr);
        Some(portion)
    }
}

words! {
    /// How far a review got.
    ReviewStatus {
        /// It has not ended.
        Running = "running",
        /// Every file was reviewed, or excluded with a reason.
        Completed = "completed",
        /// Some part was not read; see [`Review::failures`].
        Incomplete = "incomplete",
        /// It ended without a result.
        Failed = "failed",
        /// Someone stopped it.
        Cancelled = "cancelled",
    }
}

words! {
    /// How much could go wrong.
    Risk {
        /// Little, and it is easily undone.
        Low = "low",
        /// Something that users would notice.
        Medium = "medium",
        /// Data, money, security or availability.
        High = "high",
    }
}

words! {
    /// How much work a change is to review.
    Effort {
        /// Minutes.
        Small = "small",
        /// Up to an hour.
        Medium = "medium",
        /// More.
        Large = "large",
    }
}

/// A pull request that ships together with the one under review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Its name, as in [`Finding::pr`].
    pub pr: String,
    /// The commit that it starts from.
    pub base: Option<CommitId>,
    /// The commit that was reviewed.
    pub head: Option<CommitId>,
}

/// A problem outside the change, written up as an issue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DraftIssue {
    /// One line.
    pub title: String,
    /// Markdown.
    #[serde(default)]
    pub body: String,
}

/// Something that the reader of a review should know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// What happened.
    pub message: String,
}

words! {
    /// What a [`Warning`] is about.
    WarningKind {
        /// The reviewer may have written the change.
        Independence = "independence",
        /// A skill or a convention could not be used whole.
        Rules = "rules",
        /// The reviewer had no tools.
        Tools = "tools",
        /// A reviewer changed its checkout, so it may have judged other code than the change's.
        Checkout = "checkout",
        /// Findings could not be verified.
        Verify = "verify",
        /// A reproduction could not be run.
        Reproduce = "reproduce",
        /// An earlier review or a finished part could not be used or kept.
        History = "history",
    }
}

/// A part of the change that a reviewer did not read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PartFailure {
    /// The reviewer's name.
    pub reviewer: String,
    /// The files in the part.
    pub paths: Vec<String>,
    /// Why there was no usable answer.
    pub failure: AgentFailure,
}
