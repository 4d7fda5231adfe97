//! The colours, named by what they mean.

use std::fmt::Display;

use clap::builder::styling::AnsiColor;
pub(crate) use clap::builder::styling::Style;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const UNSURE: Style = AnsiColor::Yellow.on_default().bold();
/// Something to type, such as a command or an id.
pub(crate) const LITERAL: Style = AnsiColor::Cyan.on_default();
pub(crate) const ADDED: Style = AnsiColor::Green.on_default();
pub(crate) const REMOVED: Style = AnsiColor::Red.on_default();

/// `text`, which must be safe for a terminal, in `style`.
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    let text = text.to_string();
    if text.is_empty() { text } else { format!("{style}{text}{style:#}") }
}

/// A status, verdict or outcome as JSON spells it, in words and in the colour of its meaning.
pub(crate) fn status(word: impl Display) -> String {
    let word = word.to_string().replace('_', " ");
    let style = match word.as_str() {
        "approve" | "approved" | "passed" | "met" | "done" | "in review" | "queued" | "merged" => {
            GOOD
        }
        "request changes" | "failed" | "not met" => BAD,
        "running" | "completed" | "comment" => STRONG,
        "pending" | "skipped" | "cancelled" => FAINT,
        _ => UNSURE,
    };
    paint(style, word)
}
