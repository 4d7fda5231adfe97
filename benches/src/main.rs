//! orch's own cost, beside its peers and beside git. Start it with `benches/run`.
//!
//! Agents and models are scripts that answer at once, or sleep a known time. Each run must end as it
//! should, so a tool cannot look fast by failing.

#![allow(clippy::print_stdout, reason = "the tables are this program's answer")]

mod commands;
mod growth;
mod inputs;
mod library;
mod measure;
mod peers;
mod reviews;
mod sessions;
mod stage;
mod table;

use std::{env, fs};

const SUITES: [(&str, fn()); 5] = [
    ("reviews", reviews::run),
    ("sessions", sessions::run),
    ("commands", commands::run),
    ("growth", growth::run),
    ("library", library::run),
];

fn main() -> Result<(), String> {
    let wanted: Vec<_> = env::args().skip(1).collect();
    let names = SUITES.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("there is no suite {unknown}: choose from {}", names.join(", ")));
    }
    for (name, run) in SUITES {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
            println!("## {name} (load {})", load.split(' ').next().unwrap_or_default());
            run();
            println!();
        }
    }
    Ok(())
}
