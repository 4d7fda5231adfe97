//! A request to the model, read the same way whichever API it came by.

use serde_json::Value;

/// The APIs that the server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// Anthropic's Messages, which Claude Code uses.
    Anthropic,
    /// OpenAI's Responses, which Codex uses.
    Responses,
    /// Google's `streamGenerateContent`, which Gemini CLI uses.
    Gemini,
    /// OpenAI's Chat Completions.
    Chat,
}

/// One request that the server got.
#[derive(Debug, Clone)]
pub struct Call {
    /// The API that it came by.
    pub api: Api,
    /// The model that it asked for.
    pub model: String,
    /// The key that came with it.
    pub key: Option<String>,
    /// The request, whole.
    pub body: Value,
    /// What the user has said since the model last answered in words.
    pub prompt: String,
    /// What the tools have returned since then, in order.
    pub results: Vec<String>,
    /// What the model answered in earlier turns of the same conversation.
    pub earlier_answers: Vec<String>,
}

impl Call {
    pub(super) fn new(api: Api, model: String, key: Option<String>, body: Value) -> Self {
        let (mut prompt, mut results, mut earlier_answers) = (String::new(), vec![], vec![]);
        for piece in pieces(api, &body) {
            match piece {
                Piece::Prompt(text) => prompt += &format!("{text}\n"),
                Piece::Result(text) => results.push(text),
                Piece::Answer(text) => {
                    earlier_answers.push(text);
                    prompt.clear();
                    results.clear();
                }
            }
        }
        Self { api, model, key, body, prompt, results, earlier_answers }
    }

    /// Every string in the request: all that would have left the machine.
    pub fn text(&self) -> String {
        text_of(&self.body)
    }
}

enum Piece {
    Prompt(String),
    Result(String),
    Answer(String),
}

fn pieces(api: Api, body: &Value) -> Vec<Piece> {
    let (messages, parts) = match api {
        Api::Anthropic | Api::Chat => ("messages", "content"),
        Api::Responses => ("input", "content"),
        Api::Gemini => ("contents", "parts"),
    };
    let mut pieces = Vec::new();
    for message in items(&body[messages]) {
        if message["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")) {
            pieces.push(Piece::Result(text_of(&message["output"])));
        }
        for part in items(&message[parts]) {
            let text = part.as_str().or(part["text"].as_str()).map(str::to_owned);
            pieces.extend(match (message["role"].as_str(), text) {
                (Some("user"), Some(text)) => Some(Piece::Prompt(text)),
                (Some("assistant" | "model"), Some(text)) => Some(Piece::Answer(text)),
                _ if part["type"] == "tool_result" => {
                    Some(Piece::Result(text_of(&part["content"])))
                }
                _ => part.get("functionResponse").map(|it| Piece::Result(text_of(&it["response"]))),
            });
        }
    }
    pieces
}

/// An array's items, or a lone value as the only one.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(text_of).collect(),
        Value::Object(fields) => fields.values().map(text_of).collect(),
        _ => String::new(),
    }
}
