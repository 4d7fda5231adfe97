//! orch's part of a pull request's description. What people write around it is theirs, and stays.

use orch_core::forge::MAX_BODY_BYTES;

const START: &str = "<!-- orch rewrites everything from here -->";
const END: &str = "<!-- orch rewrites everything up to here -->";

/// `body`, with what `describe` gives in the frame. It is told how many bytes there is room for.
pub(super) fn refill(body: &str, describe: impl Fn(usize) -> String) -> String {
    let framed =
        body.split_once(START).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) = match framed {
        Some((before, after)) => (before.to_owned(), after),
        None if body.trim().is_empty() => (String::new(), ""),
        // Without its end, there is no telling where orch's text stops.
        None => (format!("{}\n\n", body.replace(START, "").trim_end()), ""),
    };
    let around = |text: &str| format!("{before}{START}\n\n{text}\n{END}{after}");
    around(&describe(MAX_BODY_BYTES.saturating_sub(around("").len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(body: &str, text: &str) -> String {
        refill(body, |_| text.to_owned())
    }

    #[test]
    fn only_the_framed_text_is_replaced() {
        let edited = format!("Above\n{}\nBelow", fill("", "old"));
        assert_eq!(fill(&edited, "new"), format!("Above\n{}\nBelow", fill("", "new")));
    }

    #[test]
    fn a_broken_frame_loses_no_text() {
        let broken = fill("", "old").replace(END, "Mine");
        let twice = fill(&fill(&broken, "first"), "second");
        assert!(twice.contains("Mine") && twice.contains("second") && !twice.contains("first"));
    }

    #[test]
    fn the_whole_stays_within_the_limit() {
        assert_eq!(refill("Mine", |room| "x".repeat(room)).len(), MAX_BODY_BYTES);
    }
}
