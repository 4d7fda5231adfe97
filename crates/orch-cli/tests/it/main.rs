//! The `orch` program, run as a user runs it, on real repositories and with scripted agents.

mod acting;
mod control;
mod delivery;
mod eval;
mod gates;
mod hosted;
mod limits;
mod looking;
mod review;
mod review_again;
mod review_inputs;
mod review_trust;
mod session;
mod setup;
mod steering;
mod stored;

use orch_testkit::cli::World;
use serde_json::{Value, json};

const ORCH: &str = env!("CARGO_BIN_EXE_orch");

fn world() -> World {
    World::new(ORCH)
}

/// A world on the branch `topic`, whose reviewer `critic` always gives `answer`.
fn reviewed_by(answer: &Value) -> World {
    let world = world();
    world.reviewer("critic", answer).repo.branch("topic");
    world
}

/// A reviewer's answer with these findings.
fn objection(findings: impl IntoIterator<Item = Value>) -> Value {
    json!({ "summary": "Not yet.", "rating": 4, "findings": Vec::from_iter(findings) })
}

/// A critical finding on `quote`, with `more` keys.
fn fault(path: &str, quote: &str, more: Value) -> Value {
    let mut finding = json!({
        "path": path, "quote": quote, "severity": "critical",
        "title": format!("Wrong in {path}"), "message": format!("`{quote}` is wrong."),
    });
    finding.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    finding
}

/// The value of `key` in each item of a JSON list.
fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
