//! What an agent answers.

use orch_core::agent::{Identity, Usage};
use orch_process::Secrets;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// The result of a turn that ended well.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The model's last message.
    pub text: String,
    /// The answer as JSON, where the agent gave it apart from the text. Without it, read `text`.
    pub structured: Option<Value>,
    /// What this turn cost, without the turns before it.
    pub usage: Usage,
    /// The model that really answered, where the agent says.
    pub model: Option<String>,
    /// What a later turn needs to go on from this one.
    pub conversation: Option<Conversation>,
}

impl Reply {
    /// An answer that took one call, of which nothing else is known.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            structured: None,
            usage: Usage { calls: 1, ..Usage::default() },
            model: None,
            conversation: None,
        }
    }

    /// `agent`, with the model that really answered in place of the one that was asked for.
    pub fn author(&self, agent: Identity) -> Identity {
        Identity { model: self.model.clone().or(agent.model), ..agent }
    }

    pub(crate) fn masked(self, secrets: &Secrets) -> Self {
        let mask = |value: Value| serde_json::from_str(&secrets.mask(&value.to_string())).ok();
        let text = secrets.mask(&self.text).into_owned();
        Self { text, structured: self.structured.and_then(mask), ..self }
    }
}

/// What is known of one call that sent `prompt`, before the agent says more.
pub(crate) fn one_call(prompt: &str) -> Usage {
    Usage { calls: 1, prompt_bytes: prompt.len() as u64, ..Usage::default() }
}

/// A conversation that may be resumed. Only the adapter that made it knows what is inside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Conversation(Value);

impl Conversation {
    /// The adapter's own state, or `None` if it is not a `T`: then another adapter made it.
    pub fn state<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.0).ok()
    }
}

impl From<Value> for Conversation {
    fn from(state: Value) -> Self {
        Self(state)
    }
}

impl From<Conversation> for Value {
    fn from(conversation: Conversation) -> Self {
        conversation.0
    }
}
