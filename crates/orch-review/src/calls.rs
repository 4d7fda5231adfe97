//! The calls of one review: their checkout, their turns, their cost, and the answers that are kept.

use std::{
    collections::HashMap,
    io::{self, Write},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use orch_agents::{AGENT_CONFIG_NAMES, AgentAdapter, AgentEvent, Request, ToolServer};
use orch_core::{
    agent::{AgentFailure, FailureKind, Identity, Role, Usage},
    id::CommitId,
    review::{Digest, Review, Warning, WarningKind},
};
use orch_git::{Pool, ReviewerLease};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

use crate::{Answer, Change, Event, Phase, Reviewer, Step, ask_checked, reviewer::Listener};

/// A checkout of `commit` for an agent that only reads, without the files through which it could
/// instruct the agent or make it run a program.
pub async fn inert_checkout(pool: &Pool, commit: &CommitId) -> orch_git::Result<ReviewerLease> {
    // Some file systems ignore letter case.
    let either_case = |c: char| format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase());
    let pattern = |name: &&str| name.chars().map(either_case).collect::<String>();
    pool.reviewer(commit, &AGENT_CONFIG_NAMES.iter().map(pattern).collect::<Vec<_>>()).await
}

pub(crate) struct Calls<'a> {
    pub reviewer: &'a Reviewer,
    pub change: &'a Change,
    lease: OnceCell<ReviewerLease>,
    turns: Semaphore,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    usage: Usage,
    warnings: Vec<Warning>,
    /// The agents that it is no use calling again, and why.
    down: HashMap<String, AgentFailure>,
}

/// One thing to ask.
pub(crate) struct Call<'a> {
    pub agent: &'a dyn AgentAdapter,
    pub role: Role,
    pub prompt: String,
    /// The same for calls to this agent that one answer would do for.
    pub key: Digest,
    pub row: &'a Row,
    pub tools: Option<ToolServer>,
}

/// Reports on one strand of the work.
#[derive(Clone)]
pub(crate) struct Row {
    name: String,
    agent: Option<String>,
    listener: Listener,
}

impl Row {
    pub(crate) fn send(&self, step: Step) {
        (self.listener)(Event { row: self.name.clone(), agent: self.agent.clone(), step });
    }
}

impl<'a> Calls<'a> {
    pub(crate) fn new(reviewer: &'a Reviewer, change: &'a Change) -> Self {
        let turns = Semaphore::new(reviewer.settings.max_parallel.clamp(1, Semaphore::MAX_PERMITS));
        Self { reviewer, change, lease: OnceCell::new(), turns, ledger: Mutex::default() }
    }

    /// The checkout from the pool, which is made for the first agent that can read it.
    pub(crate) async fn checkout(
        &self,
        agent: &dyn AgentAdapter,
    ) -> orch_git::Result<Option<&ReviewerLease>> {
        let pooled = self.change.pooled_head().filter(|_| agent.reads_files());
        let Some((pool, head)) = pooled else { return Ok(None) };
        self.lease.get_or_try_init(|| inert_checkout(pool, head)).await.map(Some)
    }

    /// Waits until fewer strands than allowed are at work. They start in the order of asking.
    pub(crate) async fn turn(&self) -> SemaphorePermit<'_> {
        self.turns.acquire().await.expect("the semaphore is never closed")
    }

    pub(crate) fn row(&self, name: String, agent: Option<&dyn AgentAdapter>) -> Row {
        let agent = agent.map(|agent| agent.identity().name);
        Row { name, agent, listener: self.reviewer.listener.clone() }
    }

    /// The kept answer if there is one, or else the agent's.
    pub(crate) async fn ask<T: Serialize + DeserializeOwned + JsonSchema>(
        &self,
        call: Call<'_>,
        check: impl Fn(T) -> Result<T, String>,
    ) -> Result<Answer<T>, AgentFailure> {
        let Identity { name, vendor, model } = call.agent.identity();
        let key = Digest::of([&name, &vendor, &model.unwrap_or_default(), call.key.as_str()]);
        let file = self.reviewer.kept_parts.as_ref().map(|at| at.join(format!("{key}.json")));
        if let Some((value, author)) = file.as_deref().and_then(recall) {
            return Ok(Answer { value, author, usage: Usage::default() });
        }
        if let Some(failure) = self.ledger().down.get(&name) {
            return Err(failure.clone());
        }

        let request = self.request(&call, &key).await?;
        let result = ask_checked(call.agent, request, check).await;
        let usage = result.as_ref().map_or_else(|failure| failure.usage, |answer| answer.usage);
        self.ledger().usage += usage;
        call.row.send(Step::Spent(usage));
        match (&result, file) {
            (Ok(answer), Some(file)) => {
                if let Err(error) = keep(&file, &(&answer.value, &answer.author)) {
                    self.warn(WarningKind::History, format!("answers could not be kept: {error}"));
                }
            }
            (Err(failure), _) if is_lasting(failure.kind) => self.give_up_on(call.agent, failure),
            _ => {}
        }
        result
    }

    async fn request(&self, call: &Call<'_>, key: &Digest) -> Result<Request, AgentFailure> {
        let Reviewer { settings, launcher, cancel, transcripts, task, .. } = self.reviewer;
        let lease = self.checkout(call.agent).await.map_err(|error| {
            AgentFailure::new(FailureKind::Crashed, format!("there is no checkout: {error}"))
        })?;
        let (row, is_review) = (call.row.clone(), call.role == Role::Review);
        let mut request = Request::new(call.role, call.prompt.clone())
            .launcher(lease.map_or_else(|| launcher.clone(), |at| at.launcher(launcher.clone())))
            .timeout(settings.timeout)
            .stall_timeout(settings.stall_timeout)
            .cancel(cancel.clone())
            .on_event(move |event| match event {
                AgentEvent::Started if is_review => row.send(Step::Phase(Phase::Analyzing)),
                AgentEvent::Started => {}
                event => row.send(Step::Agent(event)),
            });
        request.checkout = lease.map(|at| at.path().to_owned()).or(self.change.checkout.clone());
        request.task = task.clone();
        request.tools = call.tools.clone();
        let name = format!("{}-{key:.8}.log", call.role.as_str());
        request.transcript = transcripts.as_ref().map(|folder| folder.join(name));
        Ok(request)
    }

    /// Fails each further call to `agent` in the same way, without making it.
    pub(crate) fn give_up_on(&self, agent: &dyn AgentAdapter, failure: &AgentFailure) {
        let failure = AgentFailure { usage: Usage::default(), ..failure.clone() };
        self.ledger().down.insert(agent.identity().name, failure);
    }

    pub(crate) fn warn(&self, kind: WarningKind, message: String) {
        let (warning, mut ledger) = (Warning { kind, message }, self.ledger());
        if !ledger.warnings.contains(&warning) {
            ledger.warnings.push(warning);
        }
    }

    /// Enters the cost and the warnings in `review`.
    pub(crate) async fn settle(self, review: &mut Review) {
        if let Some(lease) = self.lease.get() {
            let changes = lease.changes().await.unwrap_or_else(|error| vec![error.to_string()]);
            if let Some(first) = changes.first() {
                let message = format!("an agent changed the checkout that it was to read: {first}");
                self.warn(WarningKind::Checkout, message);
            }
        }
        let Ledger { usage, warnings, .. } = std::mem::take(&mut *self.ledger());
        review.usage = usage;
        review.warnings.extend(warnings);
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_lasting(kind: FailureKind) -> bool {
    use FailureKind::*;
    matches!(kind, NotInstalled | NotLoggedIn | Misconfigured | Quota { .. })
}

fn recall<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

fn keep(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(value)?)?;
    draft.persist(file)?;
    Ok(())
}
