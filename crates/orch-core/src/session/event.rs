//! The facts that make up a session's journal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Job, JobId, Observation, Report, Request};
use crate::{
    agent::{Identity, Member},
    forge::RepoName,
    id::{CommitId, RecordId, Revision, TaskId},
    plan::Plan,
    policy::Policy,
};

/// The version of the rules by which new sessions are judged.
///
/// Replaying a journal runs the rules again. Raise this with any change that would give an old
/// journal another meaning, and make that change only where [`Charter::rules`] has reached it.
pub const RULES: u32 = 1;

/// One line of the journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened to a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The session began. This is its first event.
    Opened(Box<Charter>),
    /// A job is about to run.
    JobStarted {
        /// Its id, from [`Session::next_job_id`](super::Session::next_job_id).
        id: JobId,
        /// The job.
        job: Box<Job>,
    },
    /// A job ended.
    JobFinished {
        /// Its id.
        id: JobId,
        /// How it went.
        report: Box<Report>,
    },
    /// A person approved the plan.
    PlanApproved {
        /// Their own version of it, if they changed it.
        plan: Option<Plan>,
    },
    /// A person answered a question, asked for a change, or woke the session.
    Commented(Request),
    /// A driver took the session up again.
    Resumed(Resumption),
    /// A person committed to the local integration branch.
    Committed {
        /// The branch's tip.
        tip: CommitId,
        /// The models that the new commits name as their authors.
        authors: Vec<Identity>,
    },
    /// From here on the session follows a later version of the [rules](RULES), and its gates run again.
    Upgraded {
        /// That version.
        rules: u32,
    },
    /// The code host showed something new.
    Observed(Box<Observation>),
    /// The code host could not be asked, and waiting did not help.
    HostFailed {
        /// What went wrong.
        message: String,
    },
    /// A person had `orch merge` merge the pull request, or put it in the merge queue.
    Merged {
        /// The head that was merged.
        commit: CommitId,
        /// Whether it only entered the queue.
        queued: bool,
        /// The reason that they gave for overriding the merge gate.
        forced: Option<String>,
    },
    /// The driver was told to stop. Jobs that were running will run again.
    Interrupted,
    /// A person ended the session for good.
    Cancelled,
}

/// What a session is for and the rules that it follows, frozen when it opens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Charter {
    /// The session's id.
    pub id: RecordId,
    /// What the person asked for.
    pub goal: String,
    /// Where the work comes from.
    pub source: Source,
    /// The commit that the work starts from, and whose rules apply to every review.
    pub base: Revision,
    /// Whether the base is somebody else's code, whose set-up must get no credentials.
    #[serde(default)]
    pub base_is_foreign: bool,
    /// The settings.
    pub policy: Policy,
    /// What the settings files said when `policy` was made. The rest of it came from flags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub configured: Option<Policy>,
    /// The version of the [rules](RULES) that it follows.
    #[serde(default)]
    pub rules: u32,
    /// The agents on offer, the preferred first.
    pub agents: Vec<Member>,
    /// The text of the specification, if there is to be an audit.
    pub spec: Option<String>,
    /// Where the result is pushed, if it is.
    pub destination: Option<Destination>,
    /// The issue that the pull request closes.
    pub issue: Option<u64>,
    /// How agents and gates are kept from the user's files and credentials.
    pub isolation: String,
    /// What was noticed before starting.
    pub warnings: Vec<Warning>,
}

impl Charter {
    /// The branch that holds a task's work.
    pub fn task_branch(&self, task: &TaskId) -> String {
        format!("orch/{}/{task}", self.id)
    }

    /// The local branch that holds the integrated work.
    pub fn integration_branch(&self) -> String {
        format!("orch/{}/integration", self.id)
    }

    /// The branch that the integrated work is pushed to.
    pub fn remote_branch(&self) -> String {
        match &self.source {
            Source::PullRequest { branch, .. } => branch.clone(),
            Source::Goal | Source::Plan(_) => self.integration_branch(),
        }
    }
}

/// Where a session's work comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// An agent plans the goal.
    Goal,
    /// A person gave the plan, so it is approved already.
    Plan(Plan),
    /// The session looks after a pull request that it did not write.
    PullRequest {
        /// Which one.
        pull_request: PullRequestLink,
        /// Its branch.
        branch: String,
        /// Its head when the session opened.
        head: Revision,
        /// The models that its commits name as their authors.
        authors: Vec<Identity>,
    },
}

/// Where a session's result goes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    /// The git remote, by name or URL.
    pub remote: String,
    /// The repository and branch that the pull request is for, if there is to be one.
    pub target: Option<(RepoName, String)>,
}

/// A session's pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequestLink {
    /// Its number.
    pub number: u64,
    /// Its page.
    pub url: String,
}

/// What changes when a session is taken up again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resumption {
    /// Tasks to go on without, along with those that depend on them.
    pub skip: Vec<TaskId>,
    /// Go on although the repository has no CI.
    pub accept_without_ci: bool,
    /// The agents that are on offer now, if they have changed.
    pub agents: Option<Vec<Member>>,
    /// A new limit in dollars.
    pub max_cost_usd: Option<f64>,
    /// A new limit in tokens.
    pub max_tokens: Option<u64>,
    /// Corrected settings, for a session that they [may have stopped](super::Cause::takes_a_correction).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<Box<Correction>>,
}

/// Settings that take the place of a session's own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// The new [`Charter::policy`].
    pub policy: Policy,
    /// The new [`Charter::configured`].
    pub configured: Option<Policy>,
}

/// Something that a person should know before trusting the result.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// What happened.
    pub message: String,
}

impl Warning {
    /// A warning of this kind.
    pub fn new(kind: WarningKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// What a [`Warning`] is about, the most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    /// A gate, the CI or a requirement could not be checked, or there was none.
    Unverified,
    /// The gates only compiled or parsed the code.
    Untested,
    /// A task or the integration was left out.
    Skipped,
    /// An edit may make the gates easier to pass.
    WeakenedTests,
    /// A person merged past the merge gate.
    ForcedMerge,
    /// A passing review left findings open.
    OpenFindings,
    /// A gate or check passed only when it ran again.
    Flaky,
    /// A gate failed before any work was done.
    RedBase,
    /// A task edited files outside its paths.
    OutsidePaths,
    /// Tasks share paths and have no order.
    Overlap,
    /// A call to an agent failed.
    AgentFailed,
    /// A review fell short of what was asked of it.
    Review,
    /// A workspace could not be set up or torn down.
    Workspace,
    /// The user's uncommitted edits are not part of the base.
    Uncommitted,
    /// A budget cannot count everything.
    Budget,
}
