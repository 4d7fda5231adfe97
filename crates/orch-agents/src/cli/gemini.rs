//! Gemini CLI.

use std::{collections::BTreeMap, fs, io, ops::ControlFlow};

use orch_core::agent::{FailureKind, Usage};
use orch_process::Output;
use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::{Dialect, Ending, Invocation, Reader, Report, Turn, tool_event};
use crate::{
    AgentEvent, MAX_ANSWER,
    fault::{Fault, QUOTA, kind_of_status, one_line},
    relay::Relay,
};

pub(super) static DIALECT: Dialect = Dialect {
    program: "gemini",
    vendor: "google",
    tested_version: "0.72.0",
    install: "Install it with `npm install -g @google/gemini-cli`.",
    login: "Run `gemini` once and log in, or set GEMINI_API_KEY to a valid key.",
    login_probe: None,
    key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    max_prompt: 8 << 20,
    cumulative_usage: false,
    drops_piped_output: true,
    invocation,
    reader: |request| {
        Box::new(Stream { wants_json: request.schema.is_some(), ..Stream::default() })
    },
};

/// No approval mode is read-only without a person to ask, so a policy takes the other tools away.
const READ_ONLY_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950

[[rule]]
mcpName = "orch"
toolName = "*"
decision = "allow"
priority = 950
"#;

fn invocation(turn: &Turn<'_>) -> io::Result<Invocation> {
    let mut call = if turn.request.role.writes() { writer(turn) } else { reader(turn)? };
    call.option("--output-format", "stream-json");
    // Saves starting Node a second time.
    call.env.push(("GEMINI_CLI_NO_RELAUNCH", "true"));
    if let Some(model) = turn.model {
        call.option("-m", model);
    }
    if let Some(id) = turn.resume {
        call.option("--resume", id);
    }
    call.flags(turn.extra_args);
    Ok(call)
}

fn writer(turn: &Turn<'_>) -> Invocation {
    let mut call = Invocation::new(turn.folder);
    call.flags(["--skip-trust"]).option("--approval-mode", "yolo");
    call
}

/// Starts in a folder of orch's own, since the settings of the one that it starts in would run.
fn reader(turn: &Turn<'_>) -> io::Result<Invocation> {
    // Otherwise each `@word` in a diff attaches the first file with that word in its name.
    let mut settings = json!({"context": {"fileFiltering": {"enableRecursiveFileSearch": false}}});
    if let Some(server) = &turn.request.tools {
        settings["mcpServers"] = json!({"orch": server.launch()});
    }
    let (cwd, policy) = (turn.scratch.join("orch"), turn.scratch.join("read-only.toml"));
    fs::create_dir_all(cwd.join(".gemini"))?;
    fs::write(cwd.join(".gemini/settings.json"), settings.to_string())?;
    fs::write(&policy, READ_ONLY_POLICY)?;

    let mut call = Invocation::new(&cwd);
    call.env.push(("GEMINI_CLI_TRUST_WORKSPACE", "true"));
    call.option("--approval-mode", "default")
        .option("--policy", policy)
        .option("--include-directories", turn.folder)
        .option("--allowed-mcp-server-names", "orch")
        .option("-e", "none");
    Ok(call)
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Init { session_id: String },
    Message { role: String, content: String },
    ToolUse { tool_name: String, parameters: Value },
    ToolResult,
    Error(Problem),
    Result(Outcome),
}

#[derive(Deserialize)]
struct Problem {
    message: String,
}

#[derive(Deserialize)]
struct Outcome {
    status: String,
    error: Option<Problem>,
    #[serde(default)]
    stats: Stats,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stats {
    total_tokens: u64,
    input_tokens: u64,
    cached: u64,
    models: BTreeMap<String, Stats>,
}

#[derive(Default)]
struct Stream {
    wants_json: bool,
    conversation: Option<String>,
    /// The text since the last tool call: no event holds the whole answer.
    answer: String,
    /// Where in `answer` each piece of it starts.
    pieces: Vec<usize>,
    last_problem: Option<String>,
    outcome: Option<Outcome>,
}

impl Reader for Stream {
    fn read(&mut self, line: &str, events: &mut Relay) -> ControlFlow<()> {
        let Ok(event) = serde_json::from_str(line) else { return ControlFlow::Continue(()) };
        match event {
            Event::Init { session_id } => {
                self.conversation = Some(session_id);
                events.emit(AgentEvent::Started);
            }
            Event::Message { role, content } if role == "assistant" => {
                self.pieces.push(self.answer.len());
                self.answer += &content;
                events.emit(AgentEvent::Text { text: content });
                if self.answer.len() > MAX_ANSWER {
                    return ControlFlow::Break(());
                }
            }
            Event::Message { .. } => {}
            Event::ToolUse { tool_name, parameters } => {
                events.emit(tool_event(&tool_name, &parameters));
            }
            Event::ToolResult => {
                self.answer.clear();
                self.pieces.clear();
            }
            Event::Error(Problem { message }) => {
                events.emit(AgentEvent::Notice { message: one_line(&message, 200) });
                self.last_problem = Some(message);
            }
            Event::Result(outcome) => self.outcome = Some(outcome),
        }
        ControlFlow::Continue(())
    }

    fn finish(self: Box<Self>, exit: &Output) -> Report {
        let ending = self.ending(exit);
        let stats = self.outcome.map(|outcome| outcome.stats).unwrap_or_default();
        let usage = Usage {
            input_tokens: stats.input_tokens,
            cached_tokens: stats.cached,
            // Only the total counts the model's thoughts.
            output_tokens: stats.total_tokens.saturating_sub(stats.input_tokens),
            ..Usage::default()
        };
        // A small model may have been asked which model to use. The one that read most answered.
        let busiest = stats.models.into_iter().max_by_key(|(_, stats)| stats.total_tokens);
        let model = busiest.map(|(model, _)| model);
        Report { conversation: self.conversation, model, usage, ending }
    }
}

impl Stream {
    fn ending(&self, exit: &Output) -> Ending {
        if self.answer.len() > MAX_ANSWER {
            return Ending::Failed(Fault::too_long());
        }
        let Some(Outcome { status, error, stats }) = &self.outcome else {
            return match exit.code() {
                Some(41) => Ending::failed(FailureKind::NotLoggedIn, "it is not logged in"),
                Some(42) if exit.stderr.contains("resuming") => Ending::UnknownConversation,
                Some(52 | 55) => Ending::failed(FailureKind::Misconfigured, "it cannot start"),
                _ => Ending::cut_short(),
            };
        };
        match (error, &self.last_problem) {
            (Some(error), _) => Ending::Failed(diagnose(&error.message, exit)),
            (None, problem) if status != "success" => Ending::failed(
                FailureKind::Unusable,
                problem.as_deref().unwrap_or("it reported an error"),
            ),
            _ if stats.models.is_empty() && self.answer.is_empty() => Ending::failed(
                FailureKind::ContextOverflow,
                "it asked no model, which it does when the prompt is too large",
            ),
            _ if self.answer.trim().is_empty() => {
                Ending::failed(FailureKind::Unusable, "its answer is empty")
            }
            _ => Ending::Answer { text: self.answer.clone(), structured: self.retried_json() },
        }
    }

    /// After a broken stream the CLI asks again, and leaves the abandoned pieces in its output
    /// unmarked. A JSON answer can still be found: it starts a piece, in the same way as the
    /// abandoned one did, and runs to the end.
    fn retried_json(&self) -> Option<Value> {
        let (opening, _) = self.answer.split_once(':').filter(|_| self.wants_json)?;
        let attempts = self.pieces.iter().map(|&start| &self.answer[start..]);
        attempts.filter(|attempt| attempt.starts_with(opening)).take(4).find_map(|attempt| {
            let json = attempt.trim().trim_start_matches("```json").trim_end_matches("```");
            serde_json::from_str(json).ok()
        })
    }
}

fn diagnose(message: &str, exit: &Output) -> Fault {
    let signs = [
        ("daily quota", QUOTA),
        ("quota will reset", QUOTA),
        ("api key", FailureKind::NotLoggedIn),
        ("input token count", FailureKind::ContextOverflow),
        ("is not found", FailureKind::Misconfigured),
        ("fetch failed", FailureKind::Overloaded),
    ];
    Fault::recognise(message, &signs).unwrap_or_else(|| {
        // The CLI exits with the HTTP status, of which only the low byte survives.
        let status = exit.code().and_then(|code| u64::try_from(code + 256).ok());
        let kind = status.filter(|&status| status > 400).and_then(kind_of_status);
        Fault::new(kind.unwrap_or(FailureKind::Crashed), message)
    })
}
