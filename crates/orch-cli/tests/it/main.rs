//! The `orch` program, run as a user runs it, on real repositories and with scripted agents.

mod looking;

use orch_testkit::cli::World;

const ORCH: &str = env!("CARGO_BIN_EXE_orch");

fn world() -> World {
    World::new(ORCH)
}
