//! A scripted model on loopback, for the real agent CLIs and the `openai` adapter to talk to.
//!
//! ```
//! use orch_testkit::model::{ModelServer, Step};
//!
//! let model = ModelServer::scripted([Step::Shell("make".into()), Step::Say("Built.".into())]);
//! assert!(model.url().starts_with("http://127.0.0.1:"));
//! assert!(model.calls().is_empty());
//! ```

mod call;
mod step;
mod wire;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub use self::{
    call::{Api, Call},
    step::Step,
};
use crate::http::{Request, Response, Server};

/// The tokens that each response says it read, cached ones included.
pub const INPUT_TOKENS: u64 = 100;
/// The part of [`INPUT_TOKENS`] that is said to come from a cache.
pub const CACHED_TOKENS: u64 = 40;
/// The tokens that each response says it wrote.
pub const OUTPUT_TOKENS: u64 = 20;

/// Speaks every [`Api`], answers from a script, and keeps what it was sent.
pub struct ModelServer {
    server: Server,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl ModelServer {
    /// A model that does whatever `script` says to each call.
    pub fn start(script: impl Fn(&Call) -> Step + Send + Sync + 'static) -> Self {
        let calls = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&calls);
        let server = Server::start(move |request| {
            let call = match read(&request) {
                Ok(call) => call,
                Err(response) => return Some(response),
            };
            let serial = {
                let mut seen = seen.lock().unwrap();
                seen.push(call.clone());
                seen.len()
            };
            Some(match wire::encode(&call, serial, script(&call).output(&call)) {
                (200, events) => Response::new(200, "text/event-stream", events),
                (status, error) => Response::new(status, "application/json", error),
            })
        });
        Self { server, calls }
    }

    /// A model that takes the same `steps` in every turn.
    pub fn scripted(steps: impl Into<Vec<Step>>) -> Self {
        let steps = steps.into();
        Self::start(move |call| Step::due(&steps, call))
    }

    /// The server's origin. OpenAI's two APIs are under `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address())
    }

    /// The calls so far, in order.
    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    /// Every string in every call so far.
    pub fn text(&self) -> String {
        self.calls.lock().unwrap().iter().map(Call::text).collect()
    }
}

/// The call in `request`, or the response to a request that is not for the script.
fn read(request: &Request) -> Result<Call, Response> {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let gemini = request.path.strip_prefix("/v1beta/models/").and_then(|rest| rest.split_once(':'));
    let model = gemini.map(|(model, _)| model).or(body["model"].as_str()).unwrap_or_default();
    let api = match (request.method.as_str(), request.path.as_str(), gemini) {
        ("POST", "/v1/messages", _) => Api::Anthropic,
        ("POST", "/v1/responses", _) => Api::Responses,
        ("POST", "/v1/chat/completions", _) => Api::Chat,
        ("POST", _, Some((_, "streamGenerateContent"))) => Api::Gemini,
        ("POST", _, Some((_, "generateContent"))) => return Err(housekeeping(&body)),
        // Codex tries a WebSocket first.
        ("GET", "/v1/responses", _) => return Err(Response::empty(426)),
        _ => return Err(Response::empty(404)),
    };
    let bearer = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let key = bearer.or(request.header("x-api-key")).or(request.header("x-goog-api-key"));
    Ok(Call::new(api, model.to_owned(), key.map(str::to_owned), body))
}

/// Gemini CLI asks a small model questions of its own, such as which model to use.
fn housekeeping(body: &Value) -> Response {
    let text = example(&body["generationConfig"]["responseJsonSchema"]).to_string();
    let content = json!({"role": "model", "parts": [{"text": text}]});
    Response::json(200, &json!({"candidates": [{"content": content, "finishReason": "STOP"}]}))
}

/// A value that fits a simple schema.
fn example(schema: &Value) -> Value {
    if let Some(properties) = schema["properties"].as_object() {
        return properties.iter().map(|(name, schema)| (name, example(schema))).collect();
    }
    match (&schema["enum"][0], schema["type"].as_str().map(str::to_lowercase).as_deref()) {
        (Value::Null, Some("integer" | "number")) => json!(1),
        (Value::Null, _) => json!("scripted"),
        (first, _) => first.clone(),
    }
}
