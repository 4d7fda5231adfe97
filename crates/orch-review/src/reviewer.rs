//! Who reviews, and how.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use orch_agents::{AgentAdapter, ToolServer};
use orch_core::review::{Review, ReviewStatus};
use orch_process::{CancellationToken, Launcher};

use crate::{
    Change, Event, Preview, ReviewError, assemble::assemble, calls::Calls, plan::Plan, read,
    reproduce::reproduce, tools, verify::verify,
};

pub(crate) type Agent = Arc<dyn AgentAdapter>;
pub(crate) type Listener = Arc<dyn Fn(Event) + Send + Sync>;

/// One agent or a panel, with the settings that they review under. Cheap to clone.
#[derive(Clone)]
pub struct Reviewer {
    pub(crate) panel: Vec<Agent>,
    pub(crate) verifiers: Option<Vec<Agent>>,
    pub(crate) reproduces: bool,
    pub(crate) settings: Settings,
    pub(crate) own_skill: Option<String>,
    pub(crate) skills: Vec<String>,
    pub(crate) tools: Option<tools::Offer>,
    pub(crate) launcher: Launcher,
    pub(crate) transcripts: Option<PathBuf>,
    pub(crate) kept_parts: Option<PathBuf>,
    pub(crate) task: Option<orch_core::id::TaskId>,
    pub(crate) listener: Listener,
    pub(crate) cancel: CancellationToken,
}

/// The limits of a review, and the project's additions to its rules.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    /// How many findings are marked inline. The default is 12.
    pub max_comments: usize,
    /// A change that needs more parts is refused before any call. The default is 50.
    pub max_parts: usize,
    /// The most diff that one call is sent. The default is 120,000 bytes.
    pub part_bytes: usize,
    /// How many calls may be under way at once. The default is 4.
    pub max_parallel: usize,
    /// Files to leave out, as patterns in the manner of `.gitignore`.
    pub exclude: Vec<String>,
    /// The paths of Markdown files to add to the skill, read from the change's base.
    pub skills: Vec<String>,
    /// How long one call may take. The default is an hour.
    pub timeout: Duration,
    /// How long an agent may show no sign of work. The default is 15 minutes.
    pub stall_timeout: Duration,
    /// How long a finding's script may run. The default is 10 minutes.
    pub script_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_comments: 12,
            max_parts: 50,
            part_bytes: 120_000,
            max_parallel: 4,
            exclude: Vec::new(),
            skills: Vec::new(),
            timeout: Duration::from_mins(60),
            stall_timeout: Duration::from_mins(15),
            script_timeout: Duration::from_mins(10),
        }
    }
}

impl Reviewer {
    /// Reviews with `agent`, whose children get no code-host credential.
    pub fn new(agent: impl AgentAdapter + 'static) -> Self {
        Self {
            panel: vec![Arc::new(agent)],
            verifiers: None,
            reproduces: false,
            settings: Settings::default(),
            own_skill: None,
            skills: Vec::new(),
            tools: None,
            launcher: Launcher::default().isolated(),
            transcripts: None,
            kept_parts: None,
            task: None,
            listener: Arc::new(drop),
            cancel: CancellationToken::new(),
        }
    }

    /// Reviews `change`.
    ///
    /// An error means that no agent was called. Otherwise the review's status says whether all of
    /// it was read, and its `failures` why not.
    pub async fn review(&self, change: Change) -> Result<Review, ReviewError> {
        self.plan(&change).await?.run().await
    }

    /// What [`Self::review`] would send, found out without a call.
    pub async fn dry_run(&self, change: &Change) -> Result<Preview, ReviewError> {
        Ok(Plan::new(self, change).await?.preview())
    }

    /// The first half of [`Self::review`]: it reads the rules and checks the limits, with no call.
    pub async fn plan<'a>(&'a self, change: &'a Change) -> Result<Planned<'a>, ReviewError> {
        Plan::new(self, change).await.map(Planned)
    }

    /// Adds `agent` to the panel. Each member reads everything, and their findings are united.
    pub fn also(mut self, agent: impl AgentAdapter + 'static) -> Self {
        self.panel.push(Arc::new(agent));
        self
    }

    /// Has each critical or warning finding challenged by whichever of `candidates` is furthest
    /// from those that raised it. A finding that all of them raised stays unverified.
    pub fn verify_with<A>(self, candidates: impl IntoIterator<Item = A>) -> Self
    where
        A: AgentAdapter + 'static,
    {
        let candidates = candidates.into_iter().map(|agent| Arc::new(agent) as Agent);
        Self { verifiers: Some(candidates.collect()), ..self }
    }

    /// Asks for scripts that show the findings, and runs them in a scratch copy from the change's
    /// [pool](Change::pool). **This runs the change's code, and the model's.**
    pub fn reproduce(self, reproduces: bool) -> Self {
        Self { reproduces, ..self }
    }

    /// Works under `settings`.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Reviews by this Markdown, in place of the built-in skill and the project's own.
    pub fn own_skill(self, text: impl Into<String>) -> Self {
        Self { own_skill: Some(text.into()), ..self }
    }

    /// Adds this Markdown to the review skill.
    pub fn skill(mut self, text: impl Into<String>) -> Self {
        self.skills.push(text.into());
        self
    }

    /// Offers the [tools] that `server` serves, to the agents that can use tools.
    ///
    /// They search the files of the change's base that match `knowledge`, patterns in the manner of
    /// `.gitignore`.
    pub fn tools(self, server: impl Into<Option<ToolServer>>, knowledge: &[String]) -> Self {
        let offer = |server| tools::Offer { server, knowledge: knowledge.to_vec() };
        Self { tools: server.into().map(offer), ..self }
    }

    /// Starts agents and scripts with `launcher`, and masks its secrets in the review.
    pub fn launcher(self, launcher: Launcher) -> Self {
        Self { launcher, ..self }
    }

    /// Tells agents that their calls belong to `task`.
    pub fn task(self, task: impl Into<Option<orch_core::id::TaskId>>) -> Self {
        Self { task: task.into(), ..self }
    }

    /// Writes each call's raw output to a file in `folder`.
    pub fn transcripts(self, folder: impl Into<PathBuf>) -> Self {
        Self { transcripts: Some(folder.into()), ..self }
    }

    /// Keeps each answer in `folder`, and takes it from there if the same agent would be asked the
    /// same again, as after an interruption. Removing the folder is up to you.
    pub fn keep_parts(self, folder: impl Into<PathBuf>) -> Self {
        Self { kept_parts: Some(folder.into()), ..self }
    }

    /// Calls `listener` with each step of progress. It must not block.
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), ..self }
    }

    /// Stops the agents when `cancel` is cancelled. The review then holds what had been read.
    pub fn cancel(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }
}

/// A review that is ready for its first call, from [`Reviewer::plan`].
#[must_use]
pub struct Planned<'a>(Plan<'a>);

impl Planned<'_> {
    /// The second half of [`Reviewer::review`].
    pub async fn run(self) -> Result<Review, ReviewError> {
        let plan = &self.0;
        let Reviewer { panel, settings, cancel, .. } = plan.reviewer;
        let calls = Calls::new(plan.reviewer, plan.change);
        if !plan.parts.is_empty() {
            for agent in panel {
                calls.checkout(&**agent).await?;
            }
        }
        let readings = read::all(plan, &calls).await;
        let mut review = assemble(plan, readings);
        reproduce(&mut review, &calls).await;
        verify(&mut review, plan, &calls).await;
        calls.settle(&mut review).await;

        review.status =
            if cancel.is_cancelled() { ReviewStatus::Cancelled } else { ReviewStatus::Completed };
        review.rank(settings.max_comments);
        review.conclude();
        Ok(review)
    }
}

impl fmt::Debug for Planned<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Planned").field("parts", &self.0.parts.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Reviewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let panel: Vec<_> = self.panel.iter().map(|agent| agent.identity()).collect();
        let mut fields = f.debug_struct("Reviewer");
        fields.field("panel", &panel).field("settings", &self.settings).finish_non_exhaustive()
    }
}
