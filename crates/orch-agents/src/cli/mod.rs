//! The vendors' own agent CLIs, run headless.

mod claude;
mod codex;
mod dialect;
#[cfg(fuzzing)]
mod fuzzing;
mod gemini;

use std::ops::ControlFlow;

use async_trait::async_trait;
use orch_core::agent::{AgentFailure, FailureKind, Identity, Usage};
use orch_process::{Launcher, Output, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::dialect::{Dialect, Ending, Report, Turn};
use crate::{
    AgentAdapter, AgentEvent, Reply, Request, Resume,
    fault::{Context, Fault},
    program::{Folders, Program, follow, interruption},
    relay::Relay,
    reply::one_call,
};

/// An agent CLI that orch knows how to drive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cli {
    /// Anthropic's Claude Code.
    Claude,
    /// OpenAI's Codex.
    Codex,
    /// Google's Gemini CLI.
    Gemini,
}

impl Cli {
    /// Every one of them.
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The name of its executable.
    pub fn program(self) -> &'static str {
        self.dialect().program
    }

    /// The version that orch's tests run.
    pub fn tested_version(self) -> &'static str {
        self.dialect().tested_version
    }

    /// A sentence on how to install it.
    pub fn install_hint(self) -> &'static str {
        self.dialect().install
    }

    pub(crate) fn dialect(self) -> &'static Dialect {
        match self {
            Self::Claude => &claude::DIALECT,
            Self::Codex => &codex::DIALECT,
            Self::Gemini => &gemini::DIALECT,
        }
    }
}

/// An agent that is one of the [`Cli`]s, under the login that the user already has.
///
/// A role that does not write runs in the CLI's read-only mode, deaf to the checkout's own agent
/// settings, and leaves no conversation to resume.
#[derive(Debug, Clone)]
pub struct CliAgent {
    pub(crate) cli: Cli,
    pub(crate) identity: Identity,
    pub(crate) program: Program,
    pub(crate) args: Vec<String>,
}

/// What a [`Conversation`](crate::Conversation) with a CLI holds.
#[derive(Serialize, Deserialize)]
struct Thread {
    agent: String,
    id: String,
    /// The usage that the CLI reported last.
    reported: Usage,
}

/// A run that failed.
struct Setback {
    failure: AgentFailure,
    /// Whether the CLI did not know the conversation that it was to resume.
    is_forgotten: bool,
}

impl CliAgent {
    /// The CLI on `PATH`, with its default model.
    pub fn new(cli: Cli) -> Self {
        let Dialect { program, vendor, .. } = *cli.dialect();
        let (identity, program) = (Identity::new(program, vendor), Program::new([program]));
        Self { cli, identity, program, args: Vec::new() }
    }

    /// Asks for `model`, by any name or alias that the CLI knows.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { identity: self.identity.with_model(model), ..self }
    }

    /// Starts the CLI with `command_line` in place of its usual name.
    pub fn command(mut self, command_line: impl IntoIterator<Item: Into<String>>) -> Self {
        self.program.argv = Program::new(command_line).argv;
        self
    }

    /// One run of the CLI, in a new conversation or in `thread`.
    async fn attempt(
        &self,
        request: &Request,
        prompt: &str,
        thread: Option<&Thread>,
    ) -> Result<Reply, Setback> {
        let dialect = self.cli.dialect();
        let launcher = self.program.launcher(&request.launcher);
        let keys = dialect.key_variables.iter().filter_map(|name| launcher.var(name));
        let keys = Secrets::new(keys.filter_map(|key| key.into_string().ok()));
        let launcher = launcher.secrets(keys);
        let context = Context {
            subject: self.program.subject(&self.identity.name),
            install: dialect.install,
            login: dialect.login,
            secrets: launcher.known_secrets(),
        };
        let executed = self.execute(request, &launcher, prompt, thread).await;
        let (output, report) = executed.map_err(|fault| Setback {
            failure: fault.explain(&context, None),
            is_forgotten: false,
        })?;

        let mut usage = match thread.filter(|_| dialect.cumulative_usage) {
            Some(thread) => since(thread.reported, report.usage),
            None => report.usage,
        };
        usage += one_call(prompt);
        let is_forgotten = matches!(report.ending, Ending::UnknownConversation);
        let fault = match (report.ending, interruption(&output, request)) {
            // An answer that has been paid for stands, even if the CLI then failed to exit.
            (Ending::Answer { text, structured }, _) => {
                let conversation =
                    report.conversation.filter(|_| request.role.writes()).map(|id| {
                        let agent = self.identity.name.clone();
                        json!(Thread { agent, id, reported: report.usage }).into()
                    });
                let reply = Reply { text, structured, usage, model: report.model, conversation };
                return Ok(reply.masked(context.secrets));
            }
            (_, Some(fault)) | (Ending::Failed(fault), None) => fault,
            (Ending::UnknownConversation, None) => {
                Fault::new(FailureKind::Crashed, "it does not know the conversation")
            }
        };
        let failure = AgentFailure { usage, ..fault.explain(&context, Some(&output)) };
        Err(Setback { failure, is_forgotten })
    }

    async fn execute(
        &self,
        request: &Request,
        launcher: &Launcher,
        prompt: &str,
        thread: Option<&Thread>,
    ) -> Result<(Output, Report), Fault> {
        let dialect = self.cli.dialect();
        if prompt.len() > dialect.max_prompt {
            let reason = format!("the prompt is over its limit of {} bytes", dialect.max_prompt);
            return Err(Fault::new(FailureKind::ContextOverflow, reason));
        }
        let folders = Folders::new(request)?;
        let invocation = (dialect.invocation)(&Turn {
            request,
            model: self.identity.model.as_deref(),
            resume: thread.map(|thread| thread.id.as_str()),
            folder: &folders.work,
            scratch: folders.scratch.path(),
            extra_args: &self.args,
        })?;
        // A prompt that starts with a slash would be run as one of the CLI's own commands.
        let opening = if prompt.trim_start().starts_with('/') { "Your task:\n\n" } else { "" };
        let mut command = (self.program.command(launcher)?)
            .args(invocation.args)
            .envs(invocation.env)
            .current_dir(invocation.cwd)
            .stdin([opening, prompt].concat());
        if dialect.drops_piped_output {
            command = command.stdout_via_file();
        }

        let secrets = launcher.known_secrets();
        let mut events = Relay::new(&request.events, secrets);
        let mut reader = (dialect.reader)(request);
        let output = follow(command, request, |line| {
            if line.cut {
                return ControlFlow::Continue(());
            }
            reader.read(&secrets.mask(&String::from_utf8_lossy(line.bytes)), &mut events)
        })
        .await?;
        let report = reader.finish(&output);
        Ok((output, report))
    }
}

#[async_trait]
impl AgentAdapter for CliAgent {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        let mut spent = Usage::default();
        if let Some(Resume { conversation, follow_up }) = &request.resume
            && let Some(thread) = conversation.state::<Thread>()
            && thread.agent == self.identity.name
        {
            match self.attempt(&request, follow_up, Some(&thread)).await {
                Ok(reply) => return Ok(reply),
                Err(Setback { is_forgotten: true, .. }) => {}
                // The history is what overflowed, and a new conversation has none.
                Err(Setback { failure, .. }) if failure.kind == FailureKind::ContextOverflow => {
                    spent = failure.usage;
                }
                Err(Setback { failure, .. }) => return Err(failure),
            }
            let message = "the conversation cannot be resumed; starting a new one".to_owned();
            request.events.emit(AgentEvent::Notice { message });
        }
        let mut result =
            self.attempt(&request, &request.prompt, None).await.map_err(|it| it.failure);
        match &mut result {
            Ok(Reply { usage, .. }) | Err(AgentFailure { usage, .. }) => *usage += spent,
        }
        result
    }

    fn reports_cost(&self) -> bool {
        self.cli == Cli::Claude
    }

    fn uses_tools(&self) -> bool {
        true
    }
}

/// What was used between two running totals. A total that fell was started again from zero.
fn since(before: Usage, now: Usage) -> Usage {
    if now.input_tokens < before.input_tokens {
        return now;
    }
    Usage {
        input_tokens: now.input_tokens - before.input_tokens,
        cached_tokens: now.cached_tokens.saturating_sub(before.cached_tokens),
        output_tokens: now.output_tokens.saturating_sub(before.output_tokens),
        cost_usd: now.cost_usd.map(|cost| (cost - before.cost_usd.unwrap_or(0.0)).max(0.0)),
        ..now
    }
}
