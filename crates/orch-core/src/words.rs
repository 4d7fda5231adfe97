//! Numbers as people say them, the same on the terminal and in a report.

use std::time::Duration;

use crate::agent::Usage;

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0.4s`, `12s`, `3m 05s`, `1h 20m`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `950`, `12.3k`, `1.2M`.
pub fn amount(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..1_000_000 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Dollars where agents report them, or else tokens, or else nothing.
pub fn cost(usage: &Usage) -> String {
    match (usage.cost_usd, usage.tokens()) {
        (Some(dollars), _) => format!("${dollars:.2}"),
        (None, 0) => String::new(),
        (None, tokens) => format!("{} tokens", amount(tokens)),
    }
}

/// All that is known of what some calls cost.
pub fn usage(usage: &Usage) -> String {
    let tokens = cost(&Usage { cost_usd: None, ..*usage });
    let dollars = usage.cost_usd.map(|_| cost(usage)).unwrap_or_default();
    list([count(usage.calls as usize, "call"), tokens, dollars])
}

/// Those of `items` that are not empty, with commas between them.
pub fn list(items: impl IntoIterator<Item: ToString>) -> String {
    let items = items.into_iter().map(|item| item.to_string());
    items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(", ")
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
