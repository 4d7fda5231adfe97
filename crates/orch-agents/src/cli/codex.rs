//! Codex.

use std::{fs, io, ops::ControlFlow};

use jiff::{
    Timestamp, ToSpan, Zoned,
    civil::{DateTime, Time},
};
use orch_core::agent::{FailureKind, Usage};
use orch_process::Output;
use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::{Dialect, Ending, Invocation, Reader, Report, Turn, tool_event};
use crate::{
    AgentEvent,
    fault::{Fault, QUOTA, kind_of_status, one_line},
    relay::Relay,
    schema,
};

pub(super) static DIALECT: Dialect = Dialect {
    program: "codex",
    vendor: "openai",
    tested_version: "0.177.4",
    install: "Install it with `npm install -g @openai/codex`.",
    login: "Run `codex login`, or set CODEX_API_KEY to a valid key.",
    login_probe: Some(&["login", "status"]),
    key_variables: &["CODEX_API_KEY"],
    max_prompt: 1 << 20,
    cumulative_usage: true,
    drops_piped_output: false,
    invocation,
    reader: |request| {
        Box::new(Stream { wants_json: request.schema.is_some(), ..Stream::default() })
    },
};

fn invocation(turn: &Turn<'_>) -> io::Result<Invocation> {
    // A JSON string or array is a TOML one too, and `-c` takes TOML.
    let folder = json!(turn.folder.to_string_lossy());
    let mut call = Invocation::new(turn.folder);
    call.flags(["exec", "--json", "--skip-git-repo-check"])
        // Without it, a resumed conversation runs in the folder where it began.
        .option("-C", turn.folder)
        .option("-c", r#"approval_policy="never""#)
        .option("--disable", "unbounded_connection_retries");
    if turn.request.role.writes() {
        call.option("-s", "workspace-write")
            .option("-c", "sandbox_workspace_write.network_access=true");
    } else {
        call.flags(["--ephemeral", "--ignore-rules"])
            .option("-s", "read-only")
            // A folder may have the user's trust, and a trusted folder's MCP servers would run.
            .option("-c", format!(r#"projects={{{folder}={{trust_level="untrusted"}}}}"#))
            .option("-c", "project_doc_max_bytes=0")
            .option("-c", "skills.include_instructions=false")
            .option("-c", r#"web_search="disabled""#)
            .option("-c", "shell_environment_policy.ignore_default_excludes=false");
    }
    if let Some(model) = turn.model {
        call.option("-m", model);
    }
    if let Some(schema) = &turn.request.schema {
        let file = turn.scratch.join("schema.json");
        fs::write(&file, schema::strict(schema).to_string())?;
        call.option("--output-schema", file);
    }
    if let Some(server) = &turn.request.tools {
        let launch = server.launch();
        let (command, args) = (&launch["command"], &launch["args"]);
        call.option("-c", format!("mcp_servers.orch={{command={command},args={args}}}"))
            .option("-c", r#"mcp_servers.orch.default_tools_approval_mode="approve""#);
    }
    call.flags(turn.extra_args);
    if let Some(id) = turn.resume {
        call.option("resume", id);
    }
    call.flags(["-"]);
    Ok(call)
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "thread.started")]
    ThreadStarted { thread_id: String },
    #[serde(rename = "item.started")]
    ItemStarted { item: Item },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Item },
    /// A warning or a retry: these come in good runs too.
    #[serde(rename = "error")]
    Error(Problem),
    #[serde(rename = "turn.completed")]
    TurnCompleted {
        #[serde(default)]
        usage: Tokens,
    },
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Problem },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    AgentMessage { text: String },
    CommandExecution { command: String, aggregated_output: String, exit_code: Option<i32> },
    FileChange { changes: Vec<Value> },
    McpToolCall { tool: String, arguments: Value },
}

#[derive(Deserialize)]
struct Problem {
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
struct Stream {
    wants_json: bool,
    conversation: Option<String>,
    answer: String,
    sandbox_works: bool,
    completed: Option<Tokens>,
    fault: Option<Fault>,
    last_problem: Option<String>,
}

impl Reader for Stream {
    fn read(&mut self, line: &str, events: &mut Relay) -> ControlFlow<()> {
        let Ok(event) = serde_json::from_str(line) else { return ControlFlow::Continue(()) };
        match event {
            Event::ThreadStarted { thread_id } => {
                self.conversation = Some(thread_id);
                events.emit(AgentEvent::Started);
            }
            Event::ItemStarted { item } => announce(item, events),
            Event::ItemCompleted { item: Item::AgentMessage { text } } => {
                events.emit(AgentEvent::Text { text: text.clone() });
                self.answer = text;
            }
            Event::ItemCompleted {
                item: Item::CommandExecution { aggregated_output: output, exit_code, .. },
            } => {
                // Codex would go on with every tool failing, and then report success.
                if !self.sandbox_works && exit_code != Some(0) && output.starts_with("bwrap: ") {
                    let reason = format!("its sandbox cannot start: {output}");
                    self.fault = Some(Fault::new(FailureKind::Misconfigured, reason));
                    return ControlFlow::Break(());
                }
                self.sandbox_works = true;
            }
            Event::ItemCompleted { .. } => {}
            Event::Error(Problem { message }) => {
                events.emit(AgentEvent::Notice { message: one_line(&message, 200) });
                self.last_problem = Some(message);
            }
            Event::TurnCompleted { usage } => self.completed = Some(usage),
            Event::TurnFailed { error } => self.fault = Some(diagnose(&error.message)),
        }
        ControlFlow::Continue(())
    }

    fn finish(self: Box<Self>, exit: &Output) -> Report {
        let ending = match (self.fault, &self.completed, self.last_problem) {
            (Some(fault), ..) => Ending::Failed(fault),
            (None, Some(_), _) => {
                let json = self.wants_json.then(|| serde_json::from_str(&self.answer).ok());
                Ending::Answer { structured: json.flatten(), text: self.answer }
            }
            _ if exit.stderr.contains("no rollout found") => Ending::UnknownConversation,
            (None, None, Some(problem)) => Ending::Failed(diagnose(&problem)),
            (None, None, None) => Ending::cut_short(),
        };
        let tokens = self.completed.unwrap_or_default();
        let usage = Usage {
            input_tokens: tokens.input_tokens,
            cached_tokens: tokens.cached_input_tokens,
            output_tokens: tokens.output_tokens,
            ..Usage::default()
        };
        Report { conversation: self.conversation, model: None, usage, ending }
    }
}

fn announce(item: Item, events: &mut Relay) {
    match item {
        Item::CommandExecution { command, .. } => {
            events.emit(tool_event("shell", &json!({"command": command})));
        }
        Item::FileChange { changes } => {
            changes.iter().for_each(|change| events.emit(tool_event("apply_patch", change)));
        }
        Item::McpToolCall { tool, arguments } => events.emit(tool_event(&tool, &arguments)),
        Item::AgentMessage { .. } => {}
    }
}

/// Codex gives a failure only as text.
fn diagnose(message: &str) -> Fault {
    let signs = [
        ("usage limit", FailureKind::Quota { resets_at: reset_time(message, &Zoned::now()) }),
        ("quota exceeded", QUOTA),
        ("ran out of room", FailureKind::ContextOverflow),
        ("context_length_exceeded", FailureKind::ContextOverflow),
        ("access token", FailureKind::NotLoggedIn),
        ("does not exist", FailureKind::Misconfigured),
        ("is not supported", FailureKind::Misconfigured),
        ("missing environment variable", FailureKind::NotLoggedIn),
        ("exceeded retry limit", FailureKind::Overloaded),
        ("high demand", FailureKind::Overloaded),
        ("at capacity", FailureKind::Overloaded),
        ("stream disconnected", FailureKind::Overloaded),
        ("connection", FailureKind::Overloaded),
        ("waiting for network", FailureKind::Overloaded),
    ];
    Fault::recognise(message, &signs).unwrap_or_else(|| {
        let status = message.split_once("unexpected status ").and_then(|(_, rest)| rest.get(..3));
        let kind = status.and_then(|status| kind_of_status(status.parse().ok()?));
        Fault::new(kind.unwrap_or(FailureKind::Crashed), message)
    })
}

/// Reads "try again at 7:34 PM" or "try again at Jan 3rd, 2027 7:34 PM", which are local times.
fn reset_time(message: &str, now: &Zoned) -> Option<Timestamp> {
    let (_, when) = message.split_once("again at ")?;
    let when = when.trim_end_matches('.');
    let local = match when.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // The seconds were cut off, so only the next minute is sure to be late enough.
    local.to_zoned(now.time_zone().clone()).ok()?.timestamp().checked_add(1.minute()).ok()
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    #[test]
    fn a_reset_time_is_read_in_the_local_zone() {
        let now: Timestamp = "2027-01-02T16:00Z".parse().unwrap();
        let now = now.to_zoned(TimeZone::fixed(offset(2)));
        let read = |text| reset_time(text, &now).map(|time| time.to_string());
        assert_eq!(read("or try again at 7:34 PM.").unwrap(), "2027-01-02T17:35:00Z");
        assert_eq!(read("Try again at Jan 3rd, 2027 9:05 AM.").unwrap(), "2027-01-03T07:06:00Z");
        assert_eq!(read("or try again later."), None);
    }
}
