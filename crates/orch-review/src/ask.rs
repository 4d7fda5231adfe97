//! Asking an agent for a typed answer.

use std::time::Duration;

use orch_agents::{AgentAdapter, Reply, Request};
use orch_core::{
    agent::{AgentFailure, FailureKind, Identity, Usage},
    text::clip,
};
use orch_process::Secrets;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json;

/// How long an adapter has to stop its children after a cancellation, before it is dropped.
const PATIENCE: Duration = orch_process::GRACE.saturating_mul(2);

/// An agent's answer, read and checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer<T> {
    /// What it said.
    pub value: T,
    /// What it cost, a second try included.
    pub usage: Usage,
    /// The agent, with the model that really answered.
    pub author: Identity,
}

/// Asks `agent` for a JSON object of type `T`, and once more with the error if it gives none.
///
/// The request gets `T`'s schema, but not every agent can use one, so describe the object in the
/// prompt too. The launcher's secrets are masked in the answer.
///
/// Prose or fences around the object, comments, trailing commas, curly quotes, other letter case,
/// numbers in strings and unknown keys are all accepted. A truncated object never is. Two unusable
/// answers are a [`FailureKind::Unusable`].
pub async fn ask<T: DeserializeOwned + JsonSchema>(
    agent: &dyn AgentAdapter,
    request: Request,
) -> Result<Answer<T>, AgentFailure> {
    ask_checked(agent, request, Ok).await
}

/// Like [`ask`], where `check` may also find the answer unusable, and say why.
pub async fn ask_checked<T: DeserializeOwned + JsonSchema, U>(
    agent: &dyn AgentAdapter,
    request: Request,
    check: impl Fn(T) -> Result<U, String>,
) -> Result<Answer<U>, AgentFailure> {
    let schema = json::schema_for::<T>();
    let mut request = request.schema(json::slim(schema.clone()));
    let secrets = request.launcher.known_secrets().clone();
    let mut usage = Usage::default();
    let mut is_last_try = false;
    loop {
        let reply = call(agent, request.clone(), &mut usage).await.map_err(|failure| {
            AgentFailure { usage, message: secrets.mask(&failure.message).into(), ..failure }
        })?;
        let problem = match read(&reply, schema.as_value(), &secrets).and_then(&check) {
            Ok(value) => {
                return Ok(Answer { value, usage, author: reply.author(agent.identity()) });
            }
            Err(problem) => problem,
        };
        let problem = clip(&problem, 2000);
        if is_last_try {
            let message = format!(
                "{} gave no usable answer in two tries: {problem}. The last began {:?}. Try again, \
                 or choose another agent",
                agent.identity().name,
                clip(secrets.mask(&reply.text).trim(), 200),
            );
            return Err(AgentFailure { kind: FailureKind::Unusable, message, usage });
        }
        is_last_try = true;
        request.resume = None;
        request.prompt += &format!(
            "\nYour last answer could not be used: {problem}. Answer again, with one complete JSON \
             object and nothing else.\n"
        );
    }
}

/// One call, counted in `usage` even if the adapter keeps no count.
async fn call(
    agent: &dyn AgentAdapter,
    request: Request,
    usage: &mut Usage,
) -> Result<Reply, AgentFailure> {
    let (cancel, prompt_bytes) = (request.cancel.clone(), request.prompt.len() as u64);
    if cancel.is_cancelled() {
        return Err(cancelled());
    }
    let result = tokio::select! {
        result = agent.run(request) => result,
        () = async { cancel.cancelled().await; tokio::time::sleep(PATIENCE).await } => Err(cancelled()),
    };
    let mut spent = result.as_ref().map_or_else(|failure| failure.usage, |reply| reply.usage);
    if spent.calls > 0 && spent.prompt_bytes == 0 {
        spent.prompt_bytes = prompt_bytes;
    }
    *usage += spent;
    result
}

pub(crate) fn cancelled() -> AgentFailure {
    AgentFailure::new(FailureKind::Cancelled, "cancelled before it was answered")
}

fn read<T: DeserializeOwned>(
    reply: &Reply,
    schema: &Value,
    secrets: &Secrets,
) -> Result<T, String> {
    let mut value = match &reply.structured {
        Some(value @ Value::Object(_)) => value.clone(),
        _ => json::extract(&reply.text, schema).map_err(|error| error.to_string())?,
    };
    mask(&mut value, secrets);
    serde_json::from_value(json::coerce(value, schema)).map_err(|error| error.to_string())
}

fn mask(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.mask(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask(field, secrets)),
        _ => {}
    }
}
