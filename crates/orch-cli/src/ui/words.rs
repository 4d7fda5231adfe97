//! Numbers as people say them.

use std::time::Duration;

use jiff::Timestamp;
use orch_core::agent::Usage;

/// `1 file`, `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0.4s`, `12s`, `3m 05s`, `1h 20m`.
pub(crate) fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `now`, `5m ago`, `3d ago`.
pub(crate) fn age(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_mins() {
        ..1 => "now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// `950`, `12.3k`, `1.2M`.
pub(crate) fn amount(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Dollars where agents report them, or else tokens, or else nothing.
pub(crate) fn cost(usage: &Usage) -> String {
    match (usage.cost_usd, usage.tokens()) {
        (Some(dollars), _) => format!("${dollars:.2}"),
        (None, 0) => String::new(),
        (None, tokens) => format!("{} tokens", amount(tokens)),
    }
}

/// All that is known of what some calls cost.
pub(crate) fn usage(usage: &Usage) -> String {
    let tokens = cost(&Usage { cost_usd: None, ..*usage });
    let dollars = usage.cost_usd.map(|_| cost(usage)).unwrap_or_default();
    list([count(usage.calls as usize, "call"), tokens, dollars])
}

/// Those of `items` that are not empty, with commas between them.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().filter(|item| !item.is_empty()).collect::<Vec<_>>().join(", ")
}
