//! Jobs: the work that a session asks for, as plain data, and what comes back.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Audit, CheckLog, Errand, Movement, PullRequestLink, Request, Requirement, Warning};
use crate::{
    agent::{AgentFailure, Identity, Role, Usage},
    gate::GateResult,
    id::{CommitId, Revision, TaskId},
    plan::Plan,
    review::{Finding, Review},
};

/// A job's number within its session. It stays the same when the job runs again after a crash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub(super) usize);

impl JobId {
    /// The id of the job that starts after this one.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04}", self.0)
    }
}

/// A line of work. Lanes run side by side, and each runs one job at a time.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Planning.
    Plan,
    /// The gates on the base, which warm the build and tell an old failure from a new one.
    Base,
    /// One task.
    Task(TaskId),
    /// Everything from the merge of the tasks to the pull request.
    Integration,
}

impl Lane {
    /// The lane's task, if it has one.
    pub fn task(&self) -> Option<&TaskId> {
        match self {
            Self::Task(task) => Some(task),
            Self::Plan | Self::Base | Self::Integration => None,
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Plan => "(plan)",
            Self::Base => "(base)",
            Self::Task(task) => task.as_str(),
            Self::Integration => "integration",
        })
    }
}

/// One unit of work. It names code by commit, so any machine that has the commits can run it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The line of work that it belongs to.
    pub lane: Lane,
    /// What to do.
    pub work: Work,
}

/// What a job does. Nothing here merges a pull request: only people do that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Split the goal into tasks.
    Plan(Planning),
    /// Have an agent change the code.
    Write(Turn),
    /// Review whatever no independent model has seen.
    Review(Reading),
    /// Merge commits in memory, for the lane to go on from.
    Merge {
        /// The commits, in the order of merging.
        commits: Vec<CommitId>,
        /// The one among them that is the tip of the pull request's target, if any is.
        target: Option<CommitId>,
    },
    /// Merge some tasks' commits in memory, only to find out whether they fail together.
    Probe(Vec<CommitId>),
    /// Find the tasks whose work later edits have undone.
    Compare {
        /// The work before those edits is the merge of these commits.
        before: Vec<CommitId>,
        /// The work after them.
        head: CommitId,
        /// The tasks to look for.
        tasks: Vec<Contribution>,
    },
    /// Run gates.
    Gates {
        /// On what.
        revision: Revision,
        /// Which ones.
        scope: Scope,
    },
    /// Hold a change against the specification.
    Audit {
        /// The auditor.
        agent: Identity,
        /// Where the change starts.
        base: CommitId,
        /// Where it ends.
        head: CommitId,
    },
    /// Judge whether failed checks are a flake or a fault.
    Triage {
        /// The judge.
        agent: Identity,
        /// The commit that failed.
        head: CommitId,
        /// What the checks printed.
        logs: Vec<CheckLog>,
    },
    /// Talk to the remote or the code host, which only the driver may do.
    Errand(Errand),
}

impl Work {
    /// The agent that does it and in which role, if it takes one.
    pub fn agent(&self) -> Option<(&Identity, Role)> {
        match self {
            Self::Plan(planning) => Some((&planning.agent, Role::Plan)),
            Self::Write(turn) => Some((&turn.agent, turn.role)),
            Self::Review(reading) => Some((&reading.agent, Role::Review)),
            Self::Audit { agent, .. } => Some((agent, Role::Audit)),
            Self::Triage { agent, .. } => Some((agent, Role::Triage)),
            Self::Merge { .. }
            | Self::Probe(_)
            | Self::Compare { .. }
            | Self::Gates { .. }
            | Self::Errand(_) => None,
        }
    }

    pub(super) fn writer(&self) -> Option<&Identity> {
        self.agent().filter(|(_, role)| role.writes()).map(|(agent, _)| agent)
    }

    /// One word for what it does.
    pub fn phase(&self) -> &'static str {
        match self {
            Self::Plan(_) => "plan",
            Self::Write(Turn { brief: Brief::Findings { .. } | Brief::Shrink(_), .. }) => "revise",
            Self::Write(Turn { brief: Brief::Conflict, .. }) => "resolve",
            Self::Write(turn) => turn.role.as_str(),
            Self::Review(_) => "review",
            Self::Merge { .. } => "merge",
            Self::Probe(_) | Self::Gates { scope: Scope::Only(_), .. } => "bisect",
            Self::Compare { .. } => "compare",
            Self::Gates { .. } => "gates",
            Self::Audit { .. } => "audit",
            Self::Triage { .. } => "triage",
            Self::Errand(errand) => errand.phase(),
        }
    }
}

/// A request for a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Planning {
    /// The planner.
    pub agent: Identity,
    /// The plan that a person asked to have changed.
    pub previous: Option<Plan>,
    /// What people have said.
    pub notes: Vec<String>,
}

/// One turn of an agent that writes code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The author.
    pub agent: Identity,
    /// [`Role::Implement`] or [`Role::Repair`].
    pub role: Role,
    /// The agent starts on the merge of these commits, conflict markers and all.
    pub parents: Vec<CommitId>,
    /// Files that this agent left unfinished on the same parents, to go on from.
    pub draft: Option<CommitId>,
    /// What it is asked for.
    pub brief: Brief,
    /// What people have said.
    pub notes: Vec<String>,
    /// How many turns in a row have come back with nothing to commit.
    pub idle_turns: u32,
    /// The agent's earlier conversation on this lane, in its adapter's own form.
    pub conversation: Option<serde_json::Value>,
}

/// Why an agent is asked to write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Brief {
    /// To do the lane's task.
    Task,
    /// To answer a review.
    Findings {
        /// Whether the review asked for changes, rather than passing with warnings.
        blocking: bool,
        /// The review's summary and concerns.
        remarks: Vec<String>,
        /// Its open findings.
        findings: Vec<Finding>,
    },
    /// To resolve the conflicts between the turn's parents.
    Conflict,
    /// To make gates pass.
    Gates {
        /// The failures.
        failed: Vec<GateResult>,
        /// The names of those that fail on the base too.
        old: Vec<String>,
        /// The tasks that were found to fail together.
        culprits: Vec<Contribution>,
    },
    /// To bring back the work of these tasks, which an earlier turn undid.
    Restore(Vec<Contribution>),
    /// To make the change small enough to review. This says how large it is, and where.
    Shrink(String),
    /// To meet requirements that the audit found unmet.
    Audit(Vec<Requirement>),
    /// To make the code host's checks pass.
    Checks(Vec<CheckLog>),
    /// To do what people asked.
    Requests(Vec<Request>),
}

impl Brief {
    /// One line that says what the edit is for.
    pub fn purpose(&self) -> String {
        fn names<'a>(names: impl Iterator<Item = &'a String>) -> String {
            names.map(String::as_str).collect::<Vec<_>>().join(", ")
        }
        match self {
            Self::Task => "Implement the task".to_owned(),
            Self::Findings { .. } => "Address review findings".to_owned(),
            Self::Conflict => "Resolve merge conflicts".to_owned(),
            Self::Gates { failed, .. } => {
                format!("Repair failing gates: {}", names(failed.iter().map(|gate| &gate.name)))
            }
            Self::Restore(_) => "Restore work that was undone".to_owned(),
            Self::Shrink(_) => "Make the change small enough to review".to_owned(),
            Self::Audit(_) => "Meet the requirements that the audit found unmet".to_owned(),
            Self::Checks(logs) => {
                format!("Repair failing checks: {}", names(logs.iter().map(|log| &log.name)))
            }
            Self::Requests(_) => "Make the changes that were asked for".to_owned(),
        }
    }
}

/// One task's change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contribution {
    /// The task.
    pub task: TaskId,
    /// Its own change starts at the merge of these commits.
    pub parents: Vec<CommitId>,
    /// It ends at this commit.
    pub commit: CommitId,
}

/// One round of review.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The reviewer, who is none of `authors`.
    pub agent: Identity,
    /// Commits that need no review. The change under review starts at their merge.
    pub trusted: Vec<CommitId>,
    /// The commit to review.
    pub head: CommitId,
    /// Every model whose edits are in the change.
    pub authors: Vec<Identity>,
    /// What the edits were for, beyond the lane's task.
    pub purposes: Vec<String>,
    /// What people have said.
    pub notes: Vec<String>,
    /// The round before this one.
    pub earlier: Option<JobId>,
    /// What the author said to that round's findings.
    pub reply: Option<String>,
}

/// Which gates to run.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// `task_test_command`.
    Task,
    /// Every integration gate.
    Integration,
    /// The integration gates with these names.
    Only(Vec<String>),
}

/// How a job went.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Its result.
    pub outcome: Outcome,
    /// What it cost.
    pub usage: Usage,
    /// What it noticed.
    pub warnings: Vec<Warning>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, usage: Usage::default(), warnings: Vec::new() }
    }
}

/// The result of a job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// A valid plan.
    Planned(Plan),
    /// An agent finished its turn.
    Written(Written),
    /// A review in which every part was read.
    Reviewed(Arc<Review>),
    /// No review was held, because the change is too large. This names its largest paths.
    TooLarge(String),
    /// The tasks whose work is gone.
    Undone(Vec<TaskId>),
    /// A merge in memory.
    Merged {
        /// The result, with markers where there are conflicts.
        revision: Revision,
        /// The paths in conflict.
        conflicts: Vec<String>,
    },
    /// The gates ran, or were found unable to.
    Gated(Vec<GateResult>),
    /// The auditor answered for each requirement.
    Audited(Audit),
    /// Failed checks were judged.
    Triaged {
        /// Whether running them again is likely to be enough.
        flake: bool,
        /// Why.
        reason: String,
    },
    /// The errand was done.
    Done,
    /// The pull request exists, with the given description.
    Published(PullRequestLink),
    /// The logs of failed checks.
    Logs(Vec<CheckLog>),
    /// Nothing was pushed, because someone else has moved the branch.
    Moved(Movement),
    /// The agent gave no usable answer.
    AgentFailed {
        /// Why.
        failure: AgentFailure,
        /// The files that it left, if it changed any.
        draft: Option<CommitId>,
    },
    /// git, the disk, the remote or the code host failed; this says how.
    Fault(String),
}

/// A finished turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Written {
    /// What became of the files.
    pub edit: Edit,
    /// The agent, with the model that really answered.
    pub author: Identity,
    /// What the agent said.
    pub reply: String,
    /// How to go on with the conversation, if its adapter can.
    pub conversation: Option<serde_json::Value>,
    /// What the agent wrote that is not in the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
}

/// The part of a turn that git could not commit, such as files that `.gitignore` covers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Each file, folder or stash, with the reason.
    pub items: Vec<String>,
    /// A commit that holds them, and is on no branch.
    pub kept: CommitId,
}

/// What a turn did to the files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// It changed them, and orch committed the result.
    Committed(Revision),
    /// It changed nothing.
    Nothing,
    /// It left conflict markers, so its files are only kept as a draft.
    Unresolved(CommitId),
}
