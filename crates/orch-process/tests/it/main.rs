//! Real children, with and without the keeper.

mod isolation;
mod output;
mod stopping;

use orch_process::Launcher;

const KEEPER: &str = env!("CARGO_BIN_EXE_orch-keeper");

fn kept() -> Launcher {
    Launcher::default().keeper([KEEPER])
}

/// Both ways to start a child, which must behave alike.
fn launchers() -> [Launcher; 2] {
    [Launcher::default(), kept()]
}
