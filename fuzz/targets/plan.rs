//! A plan that is accepted can be run to its end, and survives being edited as TOML or sent as
//! JSON. An error points inside the file.

#![no_main]

use std::collections::HashSet;

use orch_core::plan::Plan;

use self::settings::{SettingsError, parse_plan, plan_to_toml};

/// The engine's own files. Depending on the engine would build SQLite and TLS for nothing.
#[allow(dead_code)]
#[path = "../../crates/orch-engine/src/settings"]
mod settings {
    mod error;
    mod file;
    mod keys;
    mod plan;

    pub use self::{
        error::{Place, SettingsError},
        plan::{parse_plan, plan_to_toml},
    };
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match parse_plan("plan", text) {
        Ok(plan) => check(&plan),
        Err(SettingsError::Invalid { place, problem, .. }) => {
            assert!(!problem.is_empty());
            assert!(place.span.is_none_or(|span| place.text.get(span).is_some()));
        }
        Err(error) => panic!("{error}"),
    }
});

fn check(plan: &Plan) {
    for text in [plan_to_toml(plan), serde_json::to_string(plan).unwrap()] {
        assert_eq!(&parse_plan("again", &text).unwrap(), plan);
    }
    plan.overlaps().unwrap();

    let mut done = HashSet::new();
    for _ in &plan.tasks {
        let mut waiting = plan.tasks.iter().filter(|task| !done.contains(&task.id));
        let next = waiting.find(|task| task.after.iter().all(|id| done.contains(id)));
        done.insert(&next.expect("some task can start").id);
    }
}
