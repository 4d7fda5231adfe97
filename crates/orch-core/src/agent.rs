//! Who an agent is, what it is asked to do, what that cost, and how it can fail.

use std::{fmt, iter::Sum, ops::AddAssign};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An agent's name, and the model behind it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The name that the settings give it.
    pub name: String,
    /// Who makes the model, such as `anthropic`.
    pub vendor: String,
    /// The model, where it is known.
    pub model: Option<String>,
}

impl Identity {
    /// An agent whose model is not known.
    pub fn new(name: impl Into<String>, vendor: impl Into<String>) -> Self {
        Self { name: name.into(), vendor: vendor.into(), model: None }
    }

    /// The same agent, on `model`.
    pub fn with_model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// How far this agent's judgement is from `author`'s.
    ///
    /// One model is never independent of itself, whatever its vendors are called. An unknown model
    /// counts as every model of its vendor. An alias counts as each model that it may stand for, so
    /// `opus` is not independent of `claude-opus-4-1`.
    ///
    /// ```
    /// use orch_core::agent::{Identity, Independence};
    ///
    /// let author = Identity::new("claude", "anthropic").with_model("claude-opus-4-1");
    /// let reviewer = |model| Identity::new("reviewer", "anthropic").with_model(model);
    /// assert_eq!(reviewer("sonnet").independence_from(&author), Independence::Model);
    /// assert_eq!(reviewer("opus").independence_from(&author), Independence::None);
    /// ```
    pub fn independence_from(&self, author: &Identity) -> Independence {
        match (&self.model, &author.model) {
            (Some(ours), Some(theirs)) if may_be_one_model(ours, theirs) => Independence::None,
            _ if !self.vendor.eq_ignore_ascii_case(&author.vendor) => Independence::Vendor,
            (Some(_), Some(_)) => Independence::Model,
            _ => Independence::None,
        }
    }

    /// The least independence that this agent has from any of `authors`.
    pub fn independence_from_all<'a>(
        &self,
        authors: impl IntoIterator<Item = &'a Identity>,
    ) -> Independence {
        let each = authors.into_iter().map(|author| self.independence_from(author));
        each.min().unwrap_or(Independence::Vendor)
    }
}

/// Whether two names are equal, or one is the other's one-word alias or dated release. A
/// router's prefix, as in `openai/gpt-5`, does not count.
fn may_be_one_model(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|name| name.rsplit('/').next().unwrap_or(name).trim().to_lowercase());
    let (short, long) = if a.len() <= b.len() { (&a, &b) } else { (&b, &a) };
    let is_release = |rest: &str| {
        let digits = rest.replace(['-', '@'], "");
        rest == "-latest" || (digits.len() == 8 && digits.bytes().all(|b| b.is_ascii_digit()))
    };
    short == long
        || long.split(['-', '.', '[']).any(|word| word == short)
        || long.strip_prefix(short.as_str()).is_some_and(is_release)
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{} ({}, {model})", self.name, self.vendor),
            None if self.name == self.vendor => f.write_str(&self.name),
            None => write!(f, "{} ({})", self.name, self.vendor),
        }
    }
}

/// How far a reviewer is from an author; greater is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Independence {
    /// The same model, or one that cannot be told from it.
    None,
    /// Another model of the same vendor.
    Model,
    /// Another vendor.
    Vendor,
}

/// What one call asks of an agent. A command adapter reads it from `ORCH_ROLE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Split a goal into tasks.
    Plan,
    /// Write or revise a task's code.
    Implement,
    /// Mend failed gates, CI, an audit or a conflict.
    Repair,
    /// Review a change.
    Review,
    /// Try to refute another reviewer's findings.
    Verify,
    /// Hold a change against a specification.
    Audit,
    /// Tell a flaky check from a fault.
    Triage,
    /// Say whether a finding and a known defect are the same fault.
    Judge,
}

impl Role {
    /// The role's name, as in `ORCH_ROLE`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Implement => "implement",
            Self::Repair => "repair",
            Self::Review => "review",
            Self::Verify => "verify",
            Self::Audit => "audit",
            Self::Triage => "triage",
            Self::Judge => "judge",
        }
    }

    /// The duty that an agent needs to be given this role.
    pub fn duty(self) -> Duty {
        match self {
            Self::Plan => Duty::Plan,
            Self::Implement | Self::Repair => Duty::Implement,
            Self::Review | Self::Verify | Self::Triage | Self::Judge => Duty::Review,
            Self::Audit => Duty::Audit,
        }
    }

    /// Whether the agent may change its checkout. Every other role is read-only.
    pub fn writes(self) -> bool {
        self.duty() == Duty::Implement
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A kind of work that an agent may be given: an entry of `roles` in its settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    /// Planning.
    Plan,
    /// Writing and repairing code.
    Implement,
    /// Reviewing, verifying, triage and judging.
    Review,
    /// Auditing.
    Audit,
}

impl Duty {
    /// Every duty.
    pub const ALL: [Self; 4] = [Self::Plan, Self::Implement, Self::Review, Self::Audit];
}

/// An agent that is on offer, and what it may be asked to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Who it is.
    pub identity: Identity,
    /// The work that it may be given.
    pub duties: Vec<Duty>,
    /// Whether its replies carry a cost in dollars, which a budget in dollars needs.
    pub reports_cost: bool,
}

/// What some calls to agents cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Calls made, failed ones included.
    pub calls: u64,
    /// Bytes of prompt that orch sent.
    pub prompt_bytes: u64,
    /// Tokens that the model read, cached ones included.
    pub input_tokens: u64,
    /// The part of `input_tokens` that came from the vendor's cache.
    pub cached_tokens: u64,
    /// Tokens that the model wrote, reasoning included.
    pub output_tokens: u64,
    /// The sum of the costs that agents reported, or `None` if none did.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Tokens read and written.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.prompt_bytes = self.prompt_bytes.saturating_add(other.prompt_bytes);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

/// Why an agent gave no answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct AgentFailure {
    /// What went wrong, for code to act on.
    pub kind: FailureKind,
    /// What went wrong and what to do about it, for people.
    pub message: String,
    /// What the failed call cost all the same.
    pub usage: Usage,
}

impl AgentFailure {
    /// A failure that cost nothing.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), usage: Usage::default() }
    }
}

/// The ways in which a call to an agent fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The agent's program was not found.
    NotInstalled,
    /// The agent has no login, or its key was refused.
    NotLoggedIn,
    /// The agent's settings are wrong: an unknown model, for one.
    Misconfigured,
    /// A usage limit or the account's credit ran out.
    Quota {
        /// When the limit lifts, if the agent said.
        resets_at: Option<Timestamp>,
    },
    /// The vendor is busy, failing or out of reach.
    Overloaded,
    /// The prompt is too large for the model.
    ContextOverflow,
    /// The agent showed no sign of work for too long, or ran past its deadline.
    Stalled,
    /// The agent answered, but not in a form that could be used.
    Unusable,
    /// The call was cancelled.
    Cancelled,
    /// The agent ended without an answer, for any other reason.
    Crashed,
}

impl FailureKind {
    /// Whether the same agent may well succeed if it is asked again at once.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Overloaded | Self::Stalled | Self::Unusable | Self::Crashed)
    }
}
