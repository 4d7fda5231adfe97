//! Claude Code.

use std::{collections::HashMap, io, ops::ControlFlow};

use jiff::Timestamp;
use orch_core::agent::{FailureKind, Usage};
use orch_process::Output;
use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::{Dialect, Ending, Invocation, Reader, Report, Turn, tool_event};
use crate::{
    AgentEvent,
    fault::{QUOTA, kind_of_status},
    relay::Relay,
    schema,
};

pub(super) static DIALECT: Dialect = Dialect {
    program: "claude",
    vendor: "anthropic",
    tested_version: "2.1.358",
    install: "Install it with `npm install -g @anthropic-ai/claude-code`.",
    login: "Run `claude auth login`, or set ANTHROPIC_API_KEY to a valid key.",
    login_probe: Some(&["auth", "status"]),
    key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    max_prompt: 10_000_000,
    cumulative_usage: true,
    drops_piped_output: false,
    invocation,
    reader: |_| Box::<Stream>::default(),
};

fn invocation(turn: &Turn<'_>) -> io::Result<Invocation> {
    let mut call = Invocation::new(turn.folder);
    call.flags(["-p", "--verbose", "--include-partial-messages"])
        .option("--output-format", "stream-json");
    if turn.request.role.writes() {
        call.option("--permission-mode", "acceptEdits").option("--allowedTools", "Bash");
    } else {
        call.flags(["--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"])
            // A project's settings can name hooks and a key helper, which would run.
            .option("--setting-sources", "user")
            .option("--tools", "Read,Grep,Glob")
            .option("--permission-mode", "dontAsk");
        // Otherwise an `@path` in a diff sends that file, from anywhere, to the model.
        call.env.push(("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"));
    }
    if let Some(model) = turn.model {
        call.option("--model", model);
    }
    if let Some(schema) = &turn.request.schema {
        call.option("--json-schema", schema::plain(schema).to_string());
    }
    if let Some(server) = &turn.request.tools {
        let config = json!({"mcpServers": {"orch": server.launch()}});
        call.option("--mcp-config", config.to_string()).option("--allowedTools", "mcp__orch");
    }
    if let Some(id) = turn.resume {
        call.option("--resume", id);
    }
    call.flags(turn.extra_args);
    Ok(call)
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    System(System),
    #[serde(rename = "stream_event")]
    Partial {
        event: Value,
    },
    Assistant {
        message: Message,
        /// Set on a message that stands in for the model's, after the API failed.
        error: Option<String>,
        /// Set on a subagent's message.
        parent_tool_use_id: Option<String>,
    },
    #[serde(rename = "rate_limit_event")]
    RateLimit {
        rate_limit_info: RateLimit,
    },
    Result(Outcome),
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
enum System {
    Init { session_id: String },
    ApiRetry { attempt: u32, error: String },
}

#[derive(Deserialize)]
struct Message {
    model: String,
    content: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RateLimit {
    status: String,
    resets_at: Option<i64>,
}

#[derive(Deserialize)]
struct Outcome {
    /// The only sign of failure: `subtype` says `success` after an API error too.
    is_error: bool,
    result: Option<String>,
    structured_output: Option<Value>,
    #[serde(default)]
    errors: Vec<String>,
    terminal_reason: Option<String>,
    startup_failure_reason: Option<String>,
    api_error_status: Option<u64>,
    total_cost_usd: Option<f64>,
    #[serde(default, rename = "modelUsage")]
    models: HashMap<String, Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    input_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
struct Stream {
    conversation: Option<String>,
    model: Option<String>,
    /// The CLI's name for the last API error.
    api_error: Option<String>,
    key_refused: bool,
    limit: Option<FailureKind>,
    outcome: Option<Outcome>,
}

impl Reader for Stream {
    fn read(&mut self, line: &str, events: &mut Relay) -> ControlFlow<()> {
        let Ok(event) = serde_json::from_str(line) else { return ControlFlow::Continue(()) };
        match event {
            Event::System(System::Init { session_id }) => {
                self.conversation = Some(session_id);
                events.emit(AgentEvent::Started);
            }
            // One retry may follow the renewal of a token. The other nine take three minutes.
            Event::System(System::ApiRetry { attempt: 2.., error })
                if error == "authentication_failed" =>
            {
                self.key_refused = true;
                return ControlFlow::Break(());
            }
            Event::System(System::ApiRetry { attempt, error }) => {
                events.emit(AgentEvent::Notice { message: format!("retry {attempt}: {error}") });
            }
            Event::Partial { event } => {
                if let Some(text) = event["delta"]["text"].as_str() {
                    events.emit(AgentEvent::Text { text: text.to_owned() });
                }
            }
            Event::Assistant { error: Some(error), .. } => self.api_error = Some(error),
            Event::Assistant { message, parent_tool_use_id, .. } => {
                for call in message.content.iter().filter(|block| block["type"] == "tool_use") {
                    let name = call["name"].as_str().unwrap_or_default();
                    events.emit(tool_event(name, &call["input"]));
                }
                if parent_tool_use_id.is_none() && message.model != "<synthetic>" {
                    self.model = Some(message.model);
                }
            }
            Event::RateLimit { rate_limit_info: RateLimit { status, resets_at } } => {
                let resets_at = resets_at.and_then(|second| Timestamp::from_second(second).ok());
                self.limit = (status == "rejected").then_some(FailureKind::Quota { resets_at });
            }
            Event::Result(outcome) => self.outcome = Some(outcome),
        }
        ControlFlow::Continue(())
    }

    fn finish(mut self: Box<Self>, _: &Output) -> Report {
        let usage = self.outcome.as_ref().map(Outcome::usage).unwrap_or_default();
        let ending = match self.outcome.take() {
            _ if self.key_refused => {
                Ending::failed(FailureKind::NotLoggedIn, "the API refused its key or login")
            }
            None => Ending::cut_short(),
            Some(Outcome { is_error: false, result, structured_output, .. }) => {
                Ending::Answer { text: result.unwrap_or_default(), structured: structured_output }
            }
            Some(outcome) => self.failure(outcome),
        };
        Report { conversation: self.conversation, model: self.model, usage, ending }
    }
}

impl Stream {
    fn failure(&self, outcome: Outcome) -> Ending {
        if outcome.startup_failure_reason.as_deref() == Some("resume_target_not_found") {
            return Ending::UnknownConversation;
        }
        let kind = match (outcome.terminal_reason.as_deref(), self.api_error.as_deref()) {
            (Some("prompt_too_long"), _) => FailureKind::ContextOverflow,
            (Some("structured_output_retry_exhausted"), _) => FailureKind::Unusable,
            (_, Some("authentication_failed")) => FailureKind::NotLoggedIn,
            (_, Some("billing_error")) => QUOTA,
            (_, Some("rate_limit")) => self.limit.unwrap_or(FailureKind::Overloaded),
            (_, Some("server_error" | "overloaded")) => FailureKind::Overloaded,
            (_, Some("model_not_found")) => FailureKind::Misconfigured,
            _ => outcome.api_error_status.and_then(kind_of_status).unwrap_or(FailureKind::Crashed),
        };
        Ending::failed(kind, outcome.result.unwrap_or_else(|| outcome.errors.join("; ")))
    }
}

impl Outcome {
    /// Counted by model, because the result's own `usage` leaves some requests out.
    fn usage(&self) -> Usage {
        let each = self.models.values().map(|tokens| Usage {
            input_tokens: tokens
                .input_tokens
                .saturating_add(tokens.cache_read_input_tokens)
                .saturating_add(tokens.cache_creation_input_tokens),
            cached_tokens: tokens.cache_read_input_tokens,
            output_tokens: tokens.output_tokens,
            ..Usage::default()
        });
        Usage { cost_usd: self.total_cost_usd, ..each.sum() }
    }
}
