//! A session as people and scripts read it: the JSON of `orch show`, and the input of reports.

mod build;
mod next;
mod step;
mod warnings;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::next::{Drift, Hint, ResultBranch};
use super::{Audit, Halt, JobId, Lane, PullRequestLink, Status, Warning};
use crate::{
    agent::{Identity, Role, Usage},
    forge::CiReport,
    gate::GateResult,
    id::{CommitId, RecordId, TaskId},
    plan::Plan,
    review::{Finding, Recommendation},
};

/// The version of a session's JSON. Keys may be added without changing it.
pub const SCHEMA: u32 = 1;

/// Everything about a session that is worth showing. Its text is untrusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionRecord {
    /// Always [`SCHEMA`].
    pub schema: u32,
    /// The session's id.
    pub id: RecordId,
    /// Where it stands.
    pub status: Status,
    /// What it needs a person for.
    pub halts: Vec<Halt>,
    /// What to do next, the likeliest first.
    #[serde(default)]
    pub next: Vec<Hint>,
    /// What it is for.
    pub goal: String,
    /// When it opened.
    pub opened_at: Timestamp,
    /// When something last happened.
    pub updated_at: Timestamp,
    /// The commit that it started from.
    pub base: CommitId,
    /// The integration branch, while it exists.
    pub branch: Option<String>,
    /// The integrated commit.
    pub head: Option<CommitId>,
    /// What it has cost.
    pub usage: Usage,
    /// The same, broken down.
    pub spending: Spending,
    /// The plan, approved or not.
    pub plan: Option<Plan>,
    /// The plan's tasks, and what became of each.
    pub tasks: Vec<TaskRecord>,
    /// The results on `head`. Where there is no gate, one entry says so.
    pub gates: Vec<GateResult>,
    /// The sets of tasks that made a gate fail together.
    pub culprits: Vec<Vec<TaskId>>,
    /// The reviews of what came after the tasks: repairs, resolutions and people's pushes.
    pub reviews: Vec<Round>,
    /// The audit of `head`.
    pub audit: Option<Audit>,
    /// The pull request.
    pub pull_request: Option<PullRequestLink>,
    /// The code host's checks on `head`.
    pub checks: Option<CiReport>,
    /// What to know before trusting the result, the most pressing first.
    pub warnings: Vec<Warning>,
    /// How agents and gates were kept from the user's files and credentials.
    pub isolation: String,
    /// Every job, in the order of starting.
    pub steps: Vec<Step>,
}

/// What a session has cost, by lane, by agent and by role.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    /// By task id, with `(plan)` and `integration` for the rest.
    pub by_task: BTreeMap<String, Usage>,
    /// By the agent's name.
    pub by_agent: BTreeMap<String, Usage>,
    /// By role.
    pub by_role: BTreeMap<Role, Usage>,
}

/// One task, and what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskRecord {
    /// Its id.
    pub id: TaskId,
    /// Its title, or the first line of its prompt.
    pub title: String,
    /// Where it stands.
    pub status: TaskStatus,
    /// The tasks that it starts from.
    pub after: Vec<TaskId>,
    /// Its branch, once it has a commit.
    pub branch: Option<String>,
    /// Its latest commit, which is final once it is approved.
    pub commit: Option<CommitId>,
    /// How many times it was reviewed.
    pub rounds: u32,
    /// The name of the agent that last worked on it.
    pub author: Option<String>,
    /// The name of the agent that last reviewed it.
    pub reviewer: Option<String>,
    /// The paths that its latest review covered.
    pub files: Vec<String>,
    /// The results of `task_test_command` on its latest commit.
    #[serde(default)]
    pub gates: Vec<GateResult>,
    /// Each round of review.
    pub reviews: Vec<Round>,
}

/// Where a task stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// It has not started.
    Pending,
    /// It is being written or reviewed.
    Running,
    /// An independent model passed its commit.
    Approved,
    /// It did not pass within its limits.
    Failed,
    /// It needs a person, or depends on a task that does.
    Blocked,
    /// A person chose to go on without it, or had its work undone.
    Skipped,
}

impl std::fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Approved => "approved",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Skipped => "skipped",
        })
    }
}

/// One round of review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// The commit that was reviewed.
    pub commit: CommitId,
    /// The models that wrote it.
    pub authors: Vec<Identity>,
    /// What the edits were for, where that is not the task itself.
    pub purposes: Vec<String>,
    /// The reviewer, with the model that really answered.
    pub reviewer: Identity,
    /// The verdict, unless there was nothing to review.
    pub recommendation: Option<Recommendation>,
    /// The lowest rating that stood.
    pub rating: Option<u8>,
    /// The reviewer's summary.
    pub summary: String,
    /// The findings, with those of earlier rounds and what became of them.
    pub findings: Vec<Finding>,
}

/// One job on a session's timeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The job's id, which also starts the names of its transcripts and logs.
    pub id: JobId,
    /// Its lane.
    pub lane: Lane,
    /// What it did, in a word.
    pub phase: String,
    /// Its agent, if it had one.
    pub agent: Option<Identity>,
    /// When it started.
    pub started_at: Timestamp,
    /// When it ended, if it has.
    pub finished_at: Option<Timestamp>,
    /// Whether it went well, once it has ended.
    pub ok: Option<bool>,
    /// How it ended, in a line.
    pub result: Option<String>,
    /// What it cost.
    pub usage: Usage,
}
