//! The `orch` program: arguments in, text and an exit code out.
//!
//! It decides nothing about a review or a session; that is `orch-engine`'s work. It is the only
//! crate that prints, prompts, exits or looks in the user's home folder.

mod args;
mod commands;
mod context;
mod detach;
mod exit;
mod failure;
#[cfg(test)]
mod generated;
mod render;
mod steering;
mod ui;

use std::{env, process::ExitCode};

use clap::Parser;

use crate::{args::Cli, context::Context, detach::Word, failure::Failure};

/// The first argument with which orch starts itself as the keeper of a child.
const KEEPER: &str = "__keeper";

/// The command with which an agent starts orch as the server of its tools.
const TOOL_SERVER: &str = "serve-tools";

fn main() -> ExitCode {
    // The keeper reaps every child of the process, so it must come before any runtime.
    if env::args_os().nth(1).is_some_and(|first| first == KEEPER) {
        return orch_process::keeper_main();
    }
    let Cli { global, command } = Cli::parse();
    let context = Context::new(global);
    let ending = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Failure::unknown(&error))
        .and_then(|runtime| {
            let ending = runtime.block_on(command.run(&context));
            // A thread that waits for a line of input, or for a lock, cannot be asked to stop.
            runtime.shutdown_background();
            ending
        });
    let exit = ending.unwrap_or_else(|failure| context.fail(&failure));
    context.hand_back(&Word::Ended(exit));
    exit.into()
}
