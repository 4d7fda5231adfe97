//! Numbers as people say them.

use jiff::Timestamp;
pub(crate) use orch_core::words::*;

/// `now`, `5m ago`, `3d ago`.
pub(crate) fn age(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_mins() {
        ..1 => "now".to_owned(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes @ 60..1440 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}
