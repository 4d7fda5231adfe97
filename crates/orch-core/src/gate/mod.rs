//! The results of gates: the commands that decide whether a tree works.

mod errors;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::id::TreeId;

/// What one gate said about one tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    /// The gate's name, which is unique within a run.
    pub name: String,
    /// The shell command.
    pub command: String,
    /// How much a pass proves.
    pub kind: GateKind,
    /// The tree that it ran on.
    pub tree: TreeId,
    /// How it ended.
    pub outcome: GateOutcome,
    /// Why it did not pass: the exit code, the timeout or the missing program.
    pub reason: Option<String>,
    /// What kept it from testing the code, where its output or its exit code shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<GateProblem>,
    /// Whether it passed only on a retry.
    pub flaky: bool,
    /// How long it ran, retries included.
    pub duration_ms: u64,
    /// The useful part of a failure's output.
    pub excerpt: Option<String>,
    /// The path of the whole output.
    pub log: Option<String>,
}

/// Why a gate's command ran without testing the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateProblem {
    /// The test runner did not start. The gate has failed, and the base shows whose fault that is.
    NotStarted,
    /// The test runner found no test to run. The gate is unverified.
    NoTests,
}

/// How much a gate's pass proves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateKind {
    /// The user's own test command.
    Test,
    /// The code compiles, which is not testing it.
    Compile,
    /// The files parse, which is not testing them.
    Syntax,
    /// The workspace's set-up. It appears only when it did not pass, so the gates could not run.
    Setup,
}

/// How a gate ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    /// The command exited with zero.
    Passed,
    /// The command failed or ran out of time: the code is at fault.
    Failed,
    /// A toolchain is missing, so nothing is known about the code.
    Unverified,
    /// The gate was left out on purpose.
    Skipped,
}

impl GateOutcome {
    /// What several results say together. With nothing passed, nothing is verified.
    pub fn of(results: &[GateResult]) -> Self {
        [Self::Failed, Self::Unverified, Self::Passed]
            .into_iter()
            .find(|&outcome| results.iter().any(|result| result.outcome == outcome))
            .unwrap_or(Self::Unverified)
    }
}

impl fmt::Display for GateOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unverified => "unverified",
            Self::Skipped => "skipped",
        })
    }
}

/// An edit that may make the gates easier to pass, shown to the reviewer and to people.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weakening {
    /// The file.
    pub path: String,
    /// What the edit does, such as "removes 3 assertions".
    pub what: String,
}

impl fmt::Display for Weakening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.what)
    }
}
