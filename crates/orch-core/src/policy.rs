//! The settings that a project may choose, one type for each table of `orch.toml`.
//!
//! A session freezes them when it opens. Only a person's `orch resume` can correct them.

use std::{collections::BTreeMap, num::NonZero, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count * 60)
}

const fn non_zero(count: u32) -> NonZero<u32> {
    NonZero::new(count).expect("defaults are not zero")
}

/// Every table that a project may set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Policy {
    /// How a session runs.
    pub session: SessionPolicy,
    /// What decides whether the code works.
    pub gates: GatePolicy,
    /// How a workspace is made ready.
    pub workspace: WorkspacePolicy,
    /// How changes are reviewed.
    pub review: ReviewPolicy,
    /// How a pull request is seen through CI.
    pub ci: CiPolicy,
}

/// The `[session]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SessionPolicy {
    /// The agent that writes code, unless a task names its own.
    pub implementer: Option<String>,
    /// The agent that reviews, wherever it is not an author.
    pub reviewer: Option<String>,
    /// How many tasks are worked on at once.
    pub max_parallel: NonZero<u32>,
    /// How many times a piece of work is judged before it fails.
    pub max_review_rounds: NonZero<u32>,
    /// How many repairs the integrated change gets for failed gates and audits.
    pub max_repair_rounds: u32,
    /// Start on the planner's plan without waiting for a person.
    pub auto_approve_plan: bool,
    /// Merge the approved tasks into one branch, and run the gates on it.
    pub integrate: bool,
    /// Have an independent model hold the integrated change against `spec`.
    pub audit: bool,
    /// The specification for the audit, as a path inside the repository.
    pub spec: Option<String>,
    /// Push the result.
    pub push: bool,
    /// Open a pull request and see it through CI. This implies `push`.
    pub pull_request: bool,
    /// How long one turn of an agent may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub turn_timeout: Duration,
    /// How long an agent may go without printing anything or changing a file.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub stall_timeout: Duration,
    /// No turn starts once this many dollars are spent.
    pub max_cost_usd: Option<f64>,
    /// No turn starts once this many tokens are spent.
    pub max_tokens: Option<u64>,
}

impl Default for SessionPolicy {
    fn default() -> Self {
        Self {
            implementer: None,
            reviewer: None,
            max_parallel: non_zero(4),
            max_review_rounds: non_zero(3),
            max_repair_rounds: 3,
            auto_approve_plan: false,
            integrate: true,
            audit: false,
            spec: None,
            push: false,
            pull_request: false,
            turn_timeout: minutes(60),
            stall_timeout: minutes(15),
            max_cost_usd: None,
            max_tokens: None,
        }
    }
}

/// The `[gates]` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GatePolicy {
    /// The command that tests the integrated change. It replaces every detected gate.
    pub integration_test_command: Option<String>,
    /// A command that each task must pass before its review.
    pub task_test_command: Option<String>,
    /// What a missing toolchain means.
    pub integration_gate_policy: Strictness,
    /// Programs that the commands need. A missing one follows `integration_gate_policy`.
    pub requires: Vec<String>,
    /// The detected gates to run, by name. Empty means all.
    pub allow: Vec<String>,
    /// The detected gates to leave out, by name.
    pub deny: Vec<String>,
    /// How often a failed gate runs again. A pass on a retry is reported as flaky.
    pub retries: u32,
    /// How long one gate may run.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub timeout: Duration,
}

impl Default for GatePolicy {
    fn default() -> Self {
        Self {
            integration_test_command: None,
            task_test_command: None,
            integration_gate_policy: Strictness::Strict,
            requires: Vec::new(),
            allow: Vec::new(),
            deny: Vec::new(),
            retries: 0,
            timeout: minutes(30),
        }
    }
}

/// What a missing toolchain means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strictness {
    /// The session stops.
    Strict,
    /// The work is delivered, marked unverified.
    Advisory,
}

/// The `[workspace]` table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkspacePolicy {
    /// The command that makes a workspace ready. By default it is detected from lock files.
    pub setup: Option<String>,
    /// A command to run in a workspace after each use.
    pub teardown: Option<String>,
    /// Ignored files to copy in, such as `.env`. They are never committed or shown to a reviewer.
    pub copy: Vec<String>,
    /// Variables for agents and gates. Values may use `$ORCH_WORKSPACE` and `$ORCH_PORT`.
    pub env: BTreeMap<String, String>,
}

/// The `[review]` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewPolicy {
    /// How many findings are shown inline. The rest stay in the record, and still count.
    pub max_comments: usize,
    /// A change that needs more parts than this is refused before any call.
    pub max_parts: usize,
    /// Have another model try to refute each critical or warning finding.
    pub verify: bool,
    /// Globs of files that are listed but not reviewed.
    pub exclude: Vec<String>,
    /// Markdown files to add to the built-in review skill.
    pub skills: Vec<String>,
    /// Globs of the files that the reviewer's search tool looks in.
    pub knowledge: Vec<String>,
}

impl Default for ReviewPolicy {
    fn default() -> Self {
        Self {
            max_comments: 12,
            max_parts: 50,
            verify: false,
            exclude: Vec::new(),
            skills: Vec::new(),
            knowledge: vec!["docs/**/*.md".to_owned()],
        }
    }
}

/// The `[ci]` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CiPolicy {
    /// Checks that are only shown as notes. Every other check is required.
    pub reference_checks: Vec<String>,
    /// Wake an agent when a required check fails.
    pub wake_on_failure: bool,
    /// Go on to the review when the checks pass.
    pub wake_on_success: bool,
    /// Wake an agent when the branch conflicts with its target.
    pub wake_on_conflict: bool,
    /// Wake an agent for review comments by people with write access.
    pub wake_on_review: bool,
    /// How often a failure that is judged to be a flake runs again, for each commit.
    pub reruns: u32,
    /// After this many failing commits in a row, no agent is woken again.
    pub max_failing_commits: u32,
    /// How long checks may take to appear, where the host does not name the required ones.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub settle: Duration,
    /// How often the host is asked.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub poll: Duration,
    /// Go on without asking when the repository has no CI at all.
    pub accept_without_ci: bool,
}

impl Default for CiPolicy {
    fn default() -> Self {
        Self {
            reference_checks: Vec::new(),
            wake_on_failure: true,
            wake_on_success: true,
            wake_on_conflict: true,
            wake_on_review: true,
            reruns: 1,
            max_failing_commits: 3,
            settle: Duration::from_secs(90),
            poll: Duration::from_secs(15),
            accept_without_ci: false,
        }
    }
}
