//! The reports of whole records.

mod html;
mod markdown;
mod sample;
mod sarif;

use orch_core::text::terminal;

#[track_caller]
fn assert_in_order(report: &str, pieces: &[&str]) {
    pieces.iter().fold(report, |rest, piece| match rest.split_once(piece) {
        Some((_, rest)) => rest,
        None => panic!("{piece:?} is missing or out of order in:\n{report}"),
    });
}

#[track_caller]
fn assert_safe_to_print(report: &str) {
    assert_eq!(terminal(report), report);
}
