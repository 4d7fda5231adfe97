//! Faults and hooks, on the requests that a test chooses.

use std::sync::Arc;

use serde_json::Value;

use super::Shared;
use super::call::Refusal;
use crate::http::{Request, Response};

/// What goes wrong with a request.
#[derive(Debug, Clone)]
pub enum Fault {
    /// The request takes effect, and the client gets a 502.
    WriteThen502,
    /// The request takes effect, and the connection is closed unanswered.
    WriteThenDrop,
    /// The client gets a 502, and nothing has happened.
    BadGateway,
    /// The connection is closed unanswered, and nothing has happened.
    Drop,
    /// 403 with `x-ratelimit-remaining: 0`.
    PrimaryLimit {
        /// Seconds from now to `x-ratelimit-reset`.
        resets_in: i64,
    },
    /// 429 with `retry-after`, or else a 403 that only its message tells from any other.
    SecondaryLimit {
        /// Seconds.
        retry_after: Option<u64>,
    },
    /// An error of GitHub's usual shape, with this status and message.
    Refuse(u16, &'static str),
    /// Exactly this status and body.
    Reply(u16, Value),
}

/// A choice of requests: by default, the next one that matches.
#[must_use = "nothing happens until `fail`, `before` or `after` is called"]
pub struct When {
    shared: Shared,
    choice: Choice,
}

struct Choice {
    pattern: String,
    text: String,
    skip: usize,
    times: usize,
}

pub(super) struct Trigger {
    choice: Choice,
    action: Action,
}

#[derive(Clone)]
pub(super) enum Action {
    Fail(Fault),
    Before(Arc<dyn Fn() + Send + Sync>),
    After(Arc<dyn Fn() + Send + Sync>),
}

impl When {
    pub(super) fn new(shared: Shared, pattern: &str) -> Self {
        let choice = Choice { pattern: pattern.to_owned(), text: String::new(), skip: 0, times: 1 };
        Self { shared, choice }
    }

    /// Only requests with this text in their body, such as the name of a GraphQL mutation.
    pub fn containing(mut self, text: &str) -> Self {
        self.choice.text = text.to_owned();
        self
    }

    /// Lets this many matching requests pass first.
    pub fn skip(mut self, requests: usize) -> Self {
        self.choice.skip = requests;
        self
    }

    /// This many matching requests, instead of one.
    pub fn times(mut self, requests: usize) -> Self {
        self.choice.times = requests;
        self
    }

    /// Every matching request, until [`GitHub::heal`](super::GitHub::heal).
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Makes the requests fail. Faults on the same request take turns, in the order given.
    pub fn fail(self, fault: Fault) {
        self.arm(Action::Fail(fault));
    }

    /// Runs `hook` before the request takes effect. The hook may use the double.
    pub fn before(self, hook: impl Fn() + Send + Sync + 'static) {
        self.arm(Action::Before(Arc::new(hook)));
    }

    /// Runs `hook` after the request has taken effect, while the client still waits for the reply.
    pub fn after(self, hook: impl Fn() + Send + Sync + 'static) {
        self.arm(Action::After(Arc::new(hook)));
    }

    fn arm(self, action: Action) {
        self.shared.lock().triggers.push(Trigger { choice: self.choice, action });
    }
}

/// The hooks that are due on `request`, and one fault at most.
pub(super) fn due(triggers: &mut Vec<Trigger>, request: &Request) -> Vec<Action> {
    let body = String::from_utf8_lossy(&request.body);
    let mut actions = Vec::new();
    let mut failing = false;
    for Trigger { choice, action } in triggers.iter_mut() {
        let is_fault = matches!(action, Action::Fail(_));
        let chosen =
            matches(&choice.pattern, &request.method, &request.path) && body.contains(&choice.text);
        if !chosen || (is_fault && failing) {
            continue;
        }
        if choice.skip > 0 {
            choice.skip -= 1;
        } else if choice.times > 0 {
            choice.times -= 1;
            failing |= is_fault;
            actions.push(action.clone());
        }
    }
    triggers.retain(|trigger| trigger.choice.times > 0);
    actions
}

pub(super) fn matches(pattern: &str, method: &str, path: &str) -> bool {
    let (wanted_method, tail) = pattern.split_once(' ').unwrap_or((method, pattern));
    let mut segments = path.rsplit('/');
    let mut wanted = tail.trim_start_matches('/').rsplit('/');
    wanted_method == method
        && wanted.all(|want| segments.next().is_some_and(|have| want == "*" || want == have))
}

impl Fault {
    pub(super) fn lets_the_write_through(&self) -> bool {
        matches!(self, Self::WriteThen502 | Self::WriteThenDrop)
    }

    pub(super) fn response(&self) -> Option<Response> {
        const SECONDARY: &str = "You have exceeded a secondary rate limit.";
        Some(match self {
            Self::Drop | Self::WriteThenDrop => return None,
            Self::BadGateway | Self::WriteThen502 => {
                Response::new(502, "text/html", "<html><h1>502 Bad Gateway</h1></html>")
            }
            Self::PrimaryLimit { resets_in } => Refusal::out_of_quota()
                .response()
                .header("x-ratelimit-remaining", 0)
                .header("x-ratelimit-reset", jiff::Timestamp::now().as_second() + resets_in),
            Self::SecondaryLimit { retry_after: Some(seconds) } => {
                Refusal::new(429, SECONDARY).response().header("retry-after", seconds)
            }
            Self::SecondaryLimit { retry_after: None } => Refusal::new(403, SECONDARY).response(),
            Self::Refuse(status, message) => Refusal::new(*status, *message).response(),
            Self::Reply(status, body) => Response::json(*status, body),
        })
    }
}
