//! What an agent is asked.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use orch_core::{agent::Role, id::TaskId};
use orch_process::Launcher;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::Conversation;

/// One turn of an agent. Only the role and the prompt are needed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// What the agent is asked to do, which decides whether it may write.
    pub role: Role,
    /// The whole prompt, enough for an agent that remembers nothing.
    pub prompt: String,
    /// The folder that the agent works in. Without one it sees only the prompt.
    pub checkout: Option<PathBuf>,
    /// The task that the turn belongs to.
    pub task: Option<TaskId>,
    /// The JSON Schema that the answer should fit. The caller must still check the answer.
    pub schema: Option<Value>,
    /// The conversation to go on with, where the agent can.
    pub resume: Option<Resume>,
    /// Tools to offer the model.
    pub tools: Option<ToolServer>,
    /// How child processes start, and the secrets to mask.
    pub launcher: Launcher,
    /// How long the whole turn may take.
    pub timeout: Option<Duration>,
    /// How long the agent may go without printing anything or changing a file.
    pub stall_timeout: Option<Duration>,
    /// The file that the agent's raw output is written to, with secrets masked.
    pub transcript: Option<PathBuf>,
    /// Stops the turn.
    pub cancel: CancellationToken,
    /// Hears what the agent does, as it happens.
    pub events: EventSink,
}

impl Request {
    /// A turn with no checkout and no time limit.
    pub fn new(role: Role, prompt: impl Into<String>) -> Self {
        Self {
            role,
            prompt: prompt.into(),
            checkout: None,
            task: None,
            schema: None,
            resume: None,
            tools: None,
            launcher: Launcher::default(),
            timeout: None,
            stall_timeout: None,
            transcript: None,
            cancel: CancellationToken::new(),
            events: EventSink::default(),
        }
    }

    /// Works in the folder `checkout`.
    pub fn checkout(self, checkout: impl Into<PathBuf>) -> Self {
        Self { checkout: Some(checkout.into()), ..self }
    }

    /// Belongs to `task`.
    pub fn task(self, task: TaskId) -> Self {
        Self { task: Some(task), ..self }
    }

    /// Asks for an answer that fits `schema`. Each adapter puts it in the dialect that it needs.
    pub fn schema(self, schema: impl Into<Value>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }

    /// Sends only `follow_up`, if `conversation` can be resumed; otherwise the whole prompt.
    pub fn resume(self, conversation: Conversation, follow_up: impl Into<String>) -> Self {
        Self { resume: Some(Resume { conversation, follow_up: follow_up.into() }), ..self }
    }

    /// Offers the tools of `server`.
    pub fn tools(self, server: ToolServer) -> Self {
        Self { tools: Some(server), ..self }
    }

    /// Starts child processes with `launcher`.
    pub fn launcher(self, launcher: Launcher) -> Self {
        Self { launcher, ..self }
    }

    /// Gives up after `timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Gives up when the agent shows no sign of work for `timeout`.
    pub fn stall_timeout(self, timeout: Duration) -> Self {
        Self { stall_timeout: Some(timeout), ..self }
    }

    /// Writes the agent's raw output to the file `path`.
    pub fn transcript(self, path: impl Into<PathBuf>) -> Self {
        Self { transcript: Some(path.into()), ..self }
    }

    /// Stops when `cancel` is cancelled.
    pub fn cancel(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Calls `listener` with each event. It must not block.
    pub fn on_event(self, listener: impl Fn(AgentEvent) + Send + Sync + 'static) -> Self {
        Self { events: EventSink(Some(Arc::new(listener))), ..self }
    }
}

/// An earlier conversation, and what to say next in it.
#[derive(Debug, Clone)]
pub struct Resume {
    /// The conversation, from an earlier [`Reply`](crate::Reply).
    pub conversation: Conversation,
    /// What an agent that remembers the conversation needs to be told.
    pub follow_up: String,
}

/// An MCP server on standard input and output, which the agent starts and knows as `orch`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolServer {
    /// The server's executable.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
}

impl ToolServer {
    /// The server's entry in an agent's MCP settings.
    pub(crate) fn launch(&self) -> Value {
        json!({"command": self.program.to_string_lossy(), "args": self.args})
    }
}

/// Something that an agent did during a turn. The text is the model's: treat it as untrusted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentEvent {
    /// The agent is up, and the model is being asked.
    Started,
    /// The next piece of the model's text: a few tokens, or a whole message.
    Text {
        /// The piece.
        text: String,
    },
    /// The model called a tool.
    Tool {
        /// The tool, in the agent's own word for it.
        name: String,
        /// One short line on the call, such as a command or a path. It may be empty.
        detail: String,
    },
    /// Something that a person may want to know, such as that a request is being retried.
    Notice {
        /// What happened.
        message: String,
    },
}

/// Where an adapter sends its [`AgentEvent`]s.
#[derive(Clone, Default)]
pub struct EventSink(Option<Arc<dyn Fn(AgentEvent) + Send + Sync>>);

impl EventSink {
    /// Passes `event` to the listener, if there is one.
    pub fn emit(&self, event: AgentEvent) {
        if let Some(listener) = &self.0 {
            listener(event);
        }
    }
}

impl fmt::Debug for EventSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventSink").finish_non_exhaustive()
    }
}
