//! One thing that a reviewer found.

use serde::{Deserialize, Serialize};

use super::{Digest, Side};
use crate::id::FindingId;

/// One problem, on the lines that show it where those could be found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Derived from its content, so it survives a rebase.
    pub id: FindingId,
    /// The pull request that it belongs to, if the change is one.
    pub pr: Option<String>,
    /// The file. Off the diff this is whatever the reviewer wrote, and may not exist.
    pub path: String,
    /// The version of the file that the lines are in.
    pub side: Side,
    /// The first line, or `None` off the diff.
    pub line: Option<u32>,
    /// The last line, which is in the same hunk, or `None` off the diff.
    pub end_line: Option<u32>,
    /// Whether it is among the few that are shown on the diff.
    #[serde(default)]
    pub inline: bool,
    /// What sort of problem it is.
    pub kind: FindingKind,
    /// How much it matters.
    pub severity: Severity,
    /// One line.
    pub title: String,
    /// The problem, why it is one, and its impact.
    pub message: String,
    /// The code that it is about: the whole lines `line..=end_line`, or off the diff what the
    /// reviewer quoted.
    pub quote: Option<String>,
    /// Code to put in the place of `quote`.
    pub suggestion: Option<String>,
    /// Whether `suggestion` is known to replace exactly `line..=end_line` of the new side. If
    /// not, it may only be shown.
    #[serde(default)]
    pub applicable: bool,
    /// The quoted lines with a few on each side.
    pub context: Option<String>,
    /// The number of the first line of `context`.
    pub context_line: Option<u32>,
    /// A script that is said to fail because of the problem.
    pub repro: Option<Repro>,
    /// How well it is founded.
    pub evidence: Evidence,
    /// What the verifier said, or what the script did.
    pub evidence_note: Option<String>,
    /// The agent that tried to refute it, whatever came of that.
    pub verified_by: Option<String>,
    /// Whether it is still to be dealt with.
    pub state: FindingState,
    /// Why it was dismissed or resolved.
    pub reason: Option<String>,
    /// Whether it was resolved by writing its suggestion, which no reviewer has seen yet.
    #[serde(default)]
    pub applied: bool,
    /// The names of the reviewers that raised it.
    #[serde(default)]
    pub raised_by: Vec<String>,
}

impl Finding {
    /// An open, unverified bug that is off the diff. Its title is the start of `message`.
    pub fn new(path: impl Into<String>, severity: Severity, message: impl Into<String>) -> Self {
        let (path, message) = (path.into(), message.into());
        Self {
            id: Digest::of([&path, &message]).into(),
            pr: None,
            path,
            side: Side::New,
            line: None,
            end_line: None,
            inline: false,
            kind: FindingKind::Bug,
            severity,
            title: crate::text::clip(message.trim().lines().next().unwrap_or(""), 100).to_owned(),
            message,
            quote: None,
            suggestion: None,
            applicable: false,
            context: None,
            context_line: None,
            repro: None,
            evidence: Evidence::Unverified,
            evidence_note: None,
            verified_by: None,
            state: FindingState::Open,
            reason: None,
            applied: false,
            raised_by: Vec::new(),
        }
    }

    /// Whether it counts: it is neither resolved, dismissed nor refuted.
    pub fn is_open(&self) -> bool {
        self.state == FindingState::Open && self.evidence != Evidence::Refuted
    }

    /// Whether it counts against the code that was reviewed: it is open, or was resolved only by
    /// applying its suggestion, which changes a working copy and no commit.
    pub fn stands(&self) -> bool {
        self.is_open() || (self.applied && self.state == FindingState::Resolved)
    }

    /// Makes it open, as it was before anybody acted on it.
    pub fn reopen(&mut self) {
        (self.state, self.reason, self.applied) = (FindingState::Open, None, false);
    }

    /// Whether it asks for changes by itself.
    pub fn blocks(&self) -> bool {
        self.is_open() && self.severity == Severity::Critical
    }

    /// `path:line`, `path:line-end_line`, or the path alone.
    pub fn location(&self) -> String {
        match (self.line, self.end_line) {
            (Some(line), Some(end)) if end > line => format!("{}:{line}-{end}", self.path),
            (Some(line), _) => format!("{}:{line}", self.path),
            (None, _) => self.path.clone(),
        }
    }

    /// Stops it from counting, for `reason`.
    pub fn close(&mut self, state: FindingState, reason: impl Into<String>) {
        (self.state, self.reason, self.inline) = (state, Some(reason.into()), false);
    }
}

/// A shell script that shows a problem by failing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repro {
    /// The script, for `sh` in the root of a checkout.
    pub script: String,
    /// Text in its output when it fails for the right reason.
    pub expect: String,
}

words! {
    /// What sort of problem a finding is.
    FindingKind {
        /// The code does the wrong thing.
        Bug = "bug",
        /// It can be abused.
        Security = "security",
        /// It wastes time or memory.
        Performance = "performance",
        /// There is a better way.
        Suggestion = "suggestion",
        /// The reviewer could not tell.
        Question = "question",
        /// It breaks a convention.
        Style = "style",
    }
}

words! {
    /// How much a finding matters; greater is worse.
    Severity {
        /// Worth knowing.
        Info = "info",
        /// Should be fixed, but does not block.
        Warning = "warning",
        /// Blocks the change.
        Critical = "critical",
    }
}

words! {
    /// How well a finding is founded; greater is better.
    Evidence {
        /// Another model showed that it is wrong. It stays on the record, and does not count.
        Refuted = "refuted",
        /// Nobody has checked it.
        Unverified = "unverified",
        /// Another model tried to refute it, and agreed with it instead.
        Confirmed = "confirmed",
        /// Its script failed with the expected text.
        Reproduced = "reproduced",
    }
}

words! {
    /// Whether a finding is still to be dealt with.
    FindingState {
        /// It is.
        Open = "open",
        /// It was fixed, or its reviewer withdrew it.
        Resolved = "resolved",
        /// A person set it aside, until the quoted code changes.
        Dismissed = "dismissed",
    }
}
