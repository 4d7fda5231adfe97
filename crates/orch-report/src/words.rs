//! Numbers as people read them.

use jiff::SignedDuration;
use orch_core::agent::Usage;

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The one or two largest units of `span`.
pub(crate) fn duration(span: SignedDuration) -> String {
    match span.as_secs() {
        ..1 => format!("{} ms", span.as_millis().max(0)),
        seconds @ 1..60 => format!("{seconds} s"),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

pub(crate) fn milliseconds(span: u64) -> String {
    duration(SignedDuration::from_millis(span.try_into().unwrap_or(i64::MAX)))
}

pub(crate) fn tokens(tokens: u64) -> String {
    match tokens {
        0..1_000 => tokens.to_string(),
        1_000..999_950 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.2}M", tokens as f64 / 1e6),
    }
}

pub(crate) fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

/// What the agents reported, and no zero for what they did not.
pub(crate) fn cost(usage: &Usage) -> String {
    let mut parts = vec![count(usage.calls as usize, "call")];
    parts.extend((usage.tokens() > 0).then(|| format!("{} tokens", tokens(usage.tokens()))));
    parts.extend(usage.cost_usd.map(dollars));
    parts.join(", ")
}

pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
