//! What sets one CLI apart from another: how it is started, and how its output is read.

use std::{
    ffi::OsString,
    io,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use orch_core::agent::{FailureKind, Usage};
use orch_process::Output;
use serde_json::Value;

use crate::{
    AgentEvent, Request,
    fault::{Fault, one_line},
    relay::Relay,
};

/// Everything that orch knows about one CLI.
pub(crate) struct Dialect {
    /// The name of its executable.
    pub(crate) program: &'static str,
    pub(crate) vendor: &'static str,
    /// The version that orch's tests run.
    pub(crate) tested_version: &'static str,
    /// The next step when it is missing.
    pub(crate) install: &'static str,
    /// The next step when it is logged out.
    pub(crate) login: &'static str,
    /// Arguments that make it exit 0 only if it is logged in, without asking a model.
    pub(crate) login_probe: Option<&'static [&'static str]>,
    /// Variables that stand in for a login.
    pub(crate) key_variables: &'static [&'static str],
    /// The longest prompt that it takes whole, in bytes.
    pub(super) max_prompt: usize,
    /// Whether a resumed turn reports the usage of the whole conversation.
    pub(super) cumulative_usage: bool,
    /// Whether it can exit with output still unwritten, if that output goes to a pipe.
    pub(super) drops_piped_output: bool,
    pub(super) invocation: fn(&Turn<'_>) -> io::Result<Invocation>,
    pub(super) reader: fn(&Request) -> Box<dyn Reader>,
}

/// What a dialect needs to start one turn.
pub(super) struct Turn<'a> {
    pub(super) request: &'a Request,
    pub(super) model: Option<&'a str>,
    /// The id of the conversation to resume.
    pub(super) resume: Option<&'a str>,
    /// The checkout with its links resolved, or an empty folder if there is none.
    pub(super) folder: &'a Path,
    /// A private folder for files that last as long as the turn.
    pub(super) scratch: &'a Path,
    /// The arguments from the agent's settings.
    pub(super) extra_args: &'a [String],
}

/// How to start a CLI for one turn.
pub(super) struct Invocation {
    pub(super) args: Vec<OsString>,
    pub(super) env: Vec<(&'static str, &'static str)>,
    pub(super) cwd: PathBuf,
}

impl Invocation {
    pub(super) fn new(cwd: &Path) -> Self {
        Self { args: Vec::new(), env: Vec::new(), cwd: cwd.to_owned() }
    }

    pub(super) fn flags(&mut self, flags: impl IntoIterator<Item: Into<OsString>>) -> &mut Self {
        self.args.extend(flags.into_iter().map(Into::into));
        self
    }

    pub(super) fn option(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.flags([name.into(), value.into()])
    }
}

/// Follows one run's output.
pub(super) trait Reader: Send {
    /// Takes the next line. Breaks if the run is bound to fail, and should be stopped now.
    fn read(&mut self, line: &str, events: &mut Relay) -> ControlFlow<()>;

    /// Says what the run came to. An exit code of 0 alone is never success.
    fn finish(self: Box<Self>, exit: &Output) -> Report;
}

/// What a run came to.
pub(super) struct Report {
    pub(super) conversation: Option<String>,
    pub(super) model: Option<String>,
    pub(super) usage: Usage,
    pub(super) ending: Ending,
}

/// How a run ended.
pub(super) enum Ending {
    Answer {
        text: String,
        structured: Option<Value>,
    },
    /// The conversation to resume was not found, and no model was asked.
    UnknownConversation,
    Failed(Fault),
}

impl Ending {
    pub(super) fn failed(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self::Failed(Fault::new(kind, reason))
    }

    /// The output ended before its last event.
    pub(super) fn cut_short() -> Self {
        Self::failed(FailureKind::Crashed, "it ended without an answer")
    }
}

/// A tool call, described by the argument that says most about it.
pub(super) fn tool_event(name: &str, arguments: &Value) -> AgentEvent {
    let keys = ["command", "file_path", "pattern", "query", "title", "path", "dir_path", "url"];
    let detail = keys.iter().find_map(|key| arguments[key].as_str()).unwrap_or_default();
    AgentEvent::Tool { name: one_line(name, 80), detail: one_line(detail, 200) }
}
