//! What went wrong in a turn, before it is put into words for people.

use std::{error::Error, io, iter};

use orch_core::{
    agent::{AgentFailure, FailureKind},
    text,
};
use orch_process::{Ending, Output, Secrets};

use crate::{MAX_ANSWER, Request};

/// A quota whose reset time is not known.
pub(crate) const QUOTA: FailureKind = FailureKind::Quota { resets_at: None };

/// How much of an agent's own account of a failure is repeated, in bytes.
const MAX_REASON: usize = 600;

/// A failure's kind, and the reason in the agent's own words.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Fault {
    pub(crate) kind: FailureKind,
    pub(crate) reason: String,
}

impl Fault {
    pub(crate) fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(FailureKind::Cancelled, "it was cancelled")
    }

    pub(crate) fn too_long() -> Self {
        Self::new(FailureKind::Unusable, format!("its answer is over {} MiB", MAX_ANSWER >> 20))
    }

    pub(crate) fn timed_out(request: &Request) -> Self {
        let limit = request.timeout.unwrap_or_default();
        Self::new(FailureKind::Stalled, format!("it was still at work after {limit:.0?}"))
    }

    pub(crate) fn stalled(request: &Request) -> Self {
        let limit = request.stall_timeout.unwrap_or_default();
        Self::new(FailureKind::Stalled, format!("it showed no sign of work for {limit:.0?}"))
    }

    /// An error of orch's own, with its causes.
    pub(crate) fn caused_by(kind: FailureKind, error: &dyn Error) -> Self {
        let chain = iter::successors(Some(error), |&error| error.source());
        Self::new(kind, chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    /// Types `reason` by the first of `signs` that it contains, in any letter case.
    pub(crate) fn recognise(reason: &str, signs: &[(&str, FailureKind)]) -> Option<Self> {
        let lower = reason.to_lowercase();
        let (_, kind) = signs.iter().find(|(sign, _)| lower.contains(sign))?;
        Some(Self::new(*kind, reason))
    }

    /// Words the fault: who failed and why, what it last complained of, and what to do next.
    pub(crate) fn explain(&self, context: &Context<'_>, output: Option<&Output>) -> AgentFailure {
        let ending = match output.map(|output| output.ending) {
            Some(ending @ (Ending::Exited(_) | Ending::Signalled(_))) => ending.to_string(),
            _ => "failed".to_owned(),
        };
        // Masking comes before cutting, which could leave half of a secret unrecognised.
        let reason = one_line(&context.secrets.mask(&self.reason), MAX_REASON);
        let mut message = format!("{} {ending}: {reason}", context.subject);
        if let Some(Output { stderr, .. }) = output.filter(|output| !output.stderr.is_empty()) {
            message += &format!("\nIts stderr ends:{}", last_lines(stderr));
        }
        if let Some(step) = self.next_step(context) {
            message += &format!("\n{step}");
        }
        AgentFailure::new(self.kind, message)
    }

    fn next_step(&self, context: &Context<'_>) -> Option<String> {
        let step = match self.kind {
            FailureKind::NotInstalled => context.install,
            FailureKind::NotLoggedIn => context.login,
            FailureKind::Misconfigured => "Check this agent's settings, and run `orch doctor`.",
            FailureKind::Quota { resets_at: Some(time) } => {
                return Some(format!("The limit lifts at {time:.0}: wait, or use another agent."));
            }
            FailureKind::Quota { resets_at: None } => {
                "Check the account's limits and credit, or use another agent."
            }
            FailureKind::Overloaded => "Try again later, or use another agent.",
            FailureKind::ContextOverflow => "Send less, or use a model with a larger context.",
            FailureKind::Stalled => {
                "If the work needs longer, raise `turn_timeout` or `stall_timeout`."
            }
            FailureKind::Unusable => "Try again, or use a stronger model.",
            FailureKind::Crashed => "Try again; if it fails the same way, run `orch doctor`.",
            FailureKind::Cancelled => return None,
        };
        Some(step.to_owned())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::new(FailureKind::Crashed, format!("its files could not be set up: {error}"))
    }
}

/// What a failure's message needs besides the fault.
pub(crate) struct Context<'a> {
    /// The agent, as a message names it.
    pub(crate) subject: String,
    /// What to do when the agent is not installed.
    pub(crate) install: &'a str,
    /// What to do when the agent is not logged in.
    pub(crate) login: &'a str,
    pub(crate) secrets: &'a Secrets,
}

/// The last lines that say something, each on an indented line of its own.
fn last_lines(stderr: &str) -> String {
    let is_stack_frame = |line: &str| line.starts_with("    at ");
    let lines = stderr.lines().filter(|line| !line.trim().is_empty() && !is_stack_frame(line));
    let last: Vec<_> = lines.rev().take(10).collect();
    last.iter().rev().map(|line| format!("\n  {}", one_line(line, 300))).collect()
}

/// The first `limit` bytes of `words`, on one line that is safe to print.
pub(crate) fn one_line(words: &str, limit: usize) -> String {
    let ellipsis = if words.len() > limit { "…" } else { "" };
    text::terminal_line(text::clip(words, limit)) + ellipsis
}

/// What an HTTP status from a model's API means, if the status alone can tell.
pub(crate) fn kind_of_status(status: u64) -> Option<FailureKind> {
    match status {
        401 | 403 => Some(FailureKind::NotLoggedIn),
        402 => Some(QUOTA),
        300..=399 | 404 => Some(FailureKind::Misconfigured),
        413 => Some(FailureKind::ContextOverflow),
        408 | 429 | 500..=599 => Some(FailureKind::Overloaded),
        _ => None,
    }
}
