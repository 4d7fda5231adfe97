//! What the scripted model does next, in terms that fit every CLI.

use serde_json::{Value, json};

use super::{Api, Call};

/// One response of the model.
#[derive(Debug, Clone)]
pub enum Step {
    /// Answers in words.
    Say(String),
    /// Answers with JSON, through the CLI's tool for that if it offers one.
    Json(Value),
    /// Starts to answer in words, and then the stream breaks.
    Cut(String),
    /// Refuses the request with an HTTP status and a message.
    Refuse(u16, String),
    /// Calls the CLI's tool for reading a file.
    Read(String),
    /// Calls the CLI's tool for creating a file: its path, and its content.
    Write(String, String),
    /// Calls the CLI's tool for running a shell command.
    Shell(String),
    /// Calls a tool of the MCP server `orch`: its name, and its arguments.
    Mcp(String, Value),
}

/// A step in the terms of one API.
pub(super) enum Output {
    Text(String),
    Cut(String),
    Refusal(u16, String),
    Tool { name: String, arguments: Value },
}

impl Step {
    /// The one of `steps` that `call` is due: the first, then one more for each tool's result.
    pub fn due(steps: &[Step], call: &Call) -> Step {
        let past_the_end = || Step::Refuse(400, "the script has no further step".into());
        steps.get(call.results.len()).cloned().unwrap_or_else(past_the_end)
    }

    pub(super) fn output(self, call: &Call) -> Output {
        let tool = |name: &str, arguments| Output::Tool { name: name.to_owned(), arguments };
        match (self, call.api) {
            (Self::Say(text), _) => Output::Text(text),
            (Self::Cut(text), _) => Output::Cut(text),
            (Self::Refuse(status, message), _) => Output::Refusal(status, message),
            (Self::Json(value), _) if offers(call, "StructuredOutput") => {
                tool("StructuredOutput", value)
            }
            (Self::Json(value), _) => Output::Text(value.to_string()),
            (_, Api::Chat) => {
                Output::Refusal(400, "the script calls a tool, but none is offered".into())
            }

            (Self::Read(path), Api::Anthropic) => tool("Read", json!({"file_path": path})),
            (Self::Read(path), Api::Responses) => {
                tool("exec_command", json!({"cmd": format!("cat '{path}'")}))
            }
            (Self::Read(path), Api::Gemini) => tool("read_file", json!({"file_path": path})),

            (Self::Write(path, content), Api::Anthropic) => {
                tool("Write", json!({"file_path": path, "content": content}))
            }
            (Self::Write(path, content), Api::Responses) => {
                let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
                let patch =
                    format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
                tool("apply_patch", patch.into())
            }
            (Self::Write(path, content), Api::Gemini) => {
                tool("write_file", json!({"file_path": path, "content": content}))
            }

            (Self::Shell(command), Api::Anthropic) => tool("Bash", json!({"command": command})),
            (Self::Shell(command), Api::Responses) => tool("exec_command", json!({"cmd": command})),
            (Self::Shell(command), Api::Gemini) => {
                tool("run_shell_command", json!({"command": command}))
            }

            (Self::Mcp(name, arguments), Api::Anthropic | Api::Responses) => {
                tool(&format!("mcp__orch__{name}"), arguments)
            }
            (Self::Mcp(name, arguments), Api::Gemini) => {
                tool(&format!("mcp_orch_{name}"), arguments)
            }
        }
    }
}

fn offers(call: &Call, name: &str) -> bool {
    call.body["tools"].as_array().is_some_and(|tools| tools.iter().any(|tool| tool["name"] == name))
}
