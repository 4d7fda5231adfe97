//! The live stream of what a review or a session is doing.
//!
//! Progress is for people to watch. Nothing is decided from it, so nobody has to listen.

use std::{fmt, sync::Arc};

use orch_agents::AgentEvent;
use orch_core::{agent::Usage, id::RecordId};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::store::Kind;

/// Where updates go. The default drops them.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Fn(Update) + Send + Sync>>);

impl Progress {
    /// Calls `listener` with each update, on the thread that does the work: it should not block.
    pub fn new(listener: impl Fn(Update) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// Queues the updates. The receiver ends when the last clone of the `Progress` is dropped.
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Update>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self::new(move |update| drop(sender.send(update))), receiver)
    }

    /// Reports `update`.
    pub fn send(&self, update: Update) {
        if let Some(listener) = &self.0 {
            listener(update);
        }
    }

    /// Reports something worth knowing that belongs to no row.
    pub fn note(&self, text: impl Into<String>) {
        self.send(Update::Note { text: text.into() });
    }

    /// Reports something that may make the result less than it seems.
    pub fn warn(&self, text: impl Into<String>) {
        self.send(Update::Warning { text: text.into() });
    }

    /// A handle that reports on the row called `name`: a task, a part of a review, or the gates.
    pub fn row(&self, name: impl Into<String>) -> Row {
        Row { progress: self.clone(), name: name.into() }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

/// Reports on one row. A row appears with its first phase, and may start again after it finishes.
#[derive(Debug, Clone)]
pub struct Row {
    progress: Progress,
    name: String,
}

impl Row {
    /// The row moves on to work that needs no agent.
    pub fn phase(&self, phase: Phase) {
        self.progress.send(Update::Phase {
            row: self.name.clone(),
            phase,
            agent: None,
            round: None,
        });
    }

    /// The row moves on to work that `agent` does.
    pub fn turn(&self, phase: Phase, agent: impl Into<String>, round: Option<u32>) {
        let agent = Some(agent.into());
        self.progress.send(Update::Phase { row: self.name.clone(), phase, agent, round });
    }

    /// The latest thing that happened, such as a tool call.
    pub fn activity(&self, text: impl Into<String>) {
        self.progress.send(Update::Activity { row: self.name.clone(), text: text.into() });
    }

    /// The next piece of the model's text.
    pub fn text(&self, text: impl Into<String>) {
        self.progress.send(Update::Text { row: self.name.clone(), text: text.into() });
    }

    /// What the row's agent has just done.
    pub(crate) fn relay(&self, event: AgentEvent) {
        match event {
            AgentEvent::Text { text } => self.text(text),
            AgentEvent::Tool { name, detail } => self.activity(format!("{name} {detail}")),
            AgentEvent::Notice { message } => self.activity(message),
            _ => {}
        }
    }

    /// Adds `usage` to what the row has cost.
    pub fn spent(&self, usage: Usage) {
        self.progress.send(Update::Spent { row: self.name.clone(), usage });
    }

    /// Reports something that may make the result less than it seems.
    pub fn warn(&self, text: impl Into<String>) {
        self.progress.warn(text);
    }

    /// The row is over. `detail` says how in a few words, such as "approved in round 2".
    pub fn finish(&self, outcome: Outcome, detail: impl Into<String>) {
        let detail = detail.into();
        self.progress.send(Update::Finished { row: self.name.clone(), outcome, detail });
    }
}

/// One thing that happened. Its text may come from a model or a repository, and is not trusted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Update {
    /// The checks that cost nothing have passed, and this process now drives the record.
    Started {
        /// The record.
        id: RecordId,
        /// Whether it is a review or a session.
        kind: Kind,
        /// What it is about, in one line.
        title: String,
    },
    /// A row moved on.
    Phase {
        /// The row's name.
        row: String,
        /// What it does now.
        phase: Phase,
        /// The agent at work, if one is.
        agent: Option<String>,
        /// The round, counted from one, where there are rounds.
        round: Option<u32>,
    },
    /// The latest thing that happened in a row.
    Activity {
        /// The row's name.
        row: String,
        /// One line, such as a tool call.
        text: String,
    },
    /// A model wrote more.
    Text {
        /// The row's name.
        row: String,
        /// The new text alone.
        text: String,
    },
    /// A call was paid for.
    Spent {
        /// The row's name.
        row: String,
        /// What to add to the row's total.
        usage: Usage,
    },
    /// A row is over.
    Finished {
        /// The row's name.
        row: String,
        /// How it ended.
        outcome: Outcome,
        /// The same in a few words.
        detail: String,
    },
    /// Something worth knowing.
    Note {
        /// The note.
        text: String,
    },
    /// Something that may make the result less than it seems.
    Warning {
        /// The warning.
        text: String,
    },
}

/// What a row is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Waiting for other work, or for a quota to reset.
    Waiting,
    /// Getting the change.
    Fetch,
    /// Writing the prompt.
    Prompt,
    /// Starting the agent.
    Spawn,
    /// The reviewer is reading.
    Analyzing,
    /// Reading the reviewer's answer.
    Parse,
    /// Another model is trying to refute the findings.
    Verify,
    /// Running a finding's script.
    Reproduce,
    /// Splitting the goal into tasks.
    Plan,
    /// Making a workspace ready.
    Setup,
    /// Writing a task's code.
    Implement,
    /// Reviewing a task or a repair.
    Review,
    /// Merging approved work.
    Merge,
    /// Running gates.
    Gates,
    /// Looking for the tasks that make the gates fail.
    Bisect,
    /// Mending failed gates, CI, an audit or a conflict.
    Repair,
    /// Holding the change against the specification.
    Audit,
    /// Pushing, or writing to the code host.
    Push,
    /// Writing to the pull request.
    Publish,
    /// Waiting for the code host's checks.
    Ci,
    /// Telling a flaky check from a fault.
    Triage,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How a row ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Its work is done.
    Done,
    /// It failed.
    Failed,
    /// Neither: it was skipped, blocked, stopped or could not be verified.
    Undecided,
}
