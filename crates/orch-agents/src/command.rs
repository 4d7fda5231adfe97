//! Any program as an agent.

use std::ops::ControlFlow;

use async_trait::async_trait;
use orch_core::agent::{AgentFailure, FailureKind, Identity};
use orch_process::{Launcher, Output};

use crate::{
    AgentAdapter, AgentEvent, Reply, Request,
    fault::{Context, Fault},
    program::{Folders, Program, follow, interruption},
    relay::Relay,
    reply::one_call,
};

/// The longest answer that is kept, in bytes. The transcript has the rest.
///
/// A longer answer is a failure, unless the agent's work is the files that it wrote.
pub const MAX_ANSWER: usize = 8 << 20;

/// A program that starts in the checkout, reads the prompt from stdin and prints its answer.
///
/// It finds its role in `ORCH_ROLE` and its task in `ORCH_TASK`. Any exit code but 0 is a failure.
#[derive(Debug, Clone)]
pub struct CommandAgent {
    pub(crate) identity: Identity,
    pub(crate) program: Program,
}

impl CommandAgent {
    /// An agent that runs `command_line`. It counts as a vendor of its own, by its name.
    pub fn new(name: &str, command_line: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { identity: Identity::new(name, name), program: Program::new(command_line) }
    }

    /// An agent that runs `script` under `sh -c`.
    pub fn shell(name: &str, script: &str) -> Self {
        Self::new(name, ["/bin/sh", "-c", script])
    }

    /// Says which vendor and model are behind the program.
    pub fn with_identity(self, identity: Identity) -> Self {
        Self { identity, ..self }
    }

    /// The program's output, and its answer unless that was too long.
    async fn execute(
        &self,
        request: &Request,
        launcher: &Launcher,
    ) -> Result<(Output, Option<String>), Fault> {
        let folders = Folders::new(request)?;
        let command = self.program.command(launcher)?.current_dir(&folders.work);
        let command = command.stdin(request.prompt.as_bytes()).max_line(MAX_ANSWER);
        let mut events = Relay::new(&request.events, launcher.known_secrets());
        events.emit(AgentEvent::Started);

        let (mut answer, mut is_too_long) = (String::new(), false);
        let output = follow(command, request, |line| {
            is_too_long |= answer.len() + line.bytes.len() >= MAX_ANSWER;
            if !is_too_long {
                let text = format!("{}\n", String::from_utf8_lossy(line.bytes));
                answer += &text;
                events.emit(AgentEvent::Text { text });
            } else if !request.role.writes() {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })
        .await?;
        answer.pop();
        Ok((output, (!is_too_long || request.role.writes()).then_some(answer)))
    }
}

#[async_trait]
impl AgentAdapter for CommandAgent {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        let launcher = self.program.launcher(&request.launcher);
        let context = Context {
            subject: self.program.subject(&self.identity.name),
            install: "Install it, or correct this agent's `command`.",
            login: "",
            secrets: launcher.known_secrets(),
        };
        let executed = self.execute(&request, &launcher).await;
        let (output, answer) = executed.map_err(|fault| fault.explain(&context, None))?;
        let usage = one_call(&request.prompt);
        let fault = match (interruption(&output, &request), answer) {
            (Some(fault), _) => fault,
            (None, None) => Fault::too_long(),
            (None, Some(text)) if output.success() => {
                return Ok(Reply { usage, ..Reply::new(text) }.masked(context.secrets));
            }
            (None, Some(text)) => {
                let last_words = text.lines().rfind(|line| !line.trim().is_empty());
                Fault::new(FailureKind::Crashed, last_words.unwrap_or("it gave no answer"))
            }
        };
        Err(AgentFailure { usage, ..fault.explain(&context, Some(&output)) })
    }
}
