//! Running a step of the `orch_python` package, which `loader.py` imports from its standard input.

use std::collections::BTreeMap;

use orch_process::quote;
use serde_json::{Value, json};

macro_rules! sources {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!($path))),*] };
}

const SOURCES: &[(&str, &str)] = sources![
    "loader.py",
    "orch_python/__init__.py",
    "orch_python/borrow.py",
    "orch_python/dependencies.py",
    "orch_python/distributions.py",
    "orch_python/files.py",
    "orch_python/install.py",
    "orch_python/markers.py",
    "orch_python/project.py",
    "orch_python/redirect.py",
    "orch_python/user_installs.py",
    "orch_python/workspace.py",
];

/// The shell command that starts the loader in `python`.
pub(super) fn command(python: &str) -> String {
    format!("{} -c {}", quote(python), quote(include_str!("loader.py")))
}

/// The input with which the loader passes `settings` to the `main` of the module `step`. If its Python
/// is older than 3.`minimum`, it first looks for a newer one.
pub(super) fn input(step: &str, minimum: Option<u32>, settings: &Value) -> String {
    let sources: BTreeMap<_, _> = SOURCES.iter().copied().collect();
    json!({ "sources": sources, "step": step, "minimum": minimum, "settings": settings })
        .to_string()
}
