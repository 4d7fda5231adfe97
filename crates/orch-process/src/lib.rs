//! The one door for child processes.
//!
//! This crate never prints, never looks for the home directory, and never changes the process that
//! hosts it: it installs no subreaper there and reaps only its own children.
//!
//! A [`Launcher`] says how children start, a [`Command`] describes one, and an [`Output`] says how
//! it ended. A child that fails is data; an [`Error`] means that we could not find out.
//!
//! ```
//! use std::time::Duration;
//!
//! use orch_process::{Ending, Launcher};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), orch_process::Error> {
//! let command = Launcher::default().shell("tr a-z A-Z").stdin("quiet");
//! let output = command.deadline(Duration::from_secs(60)).output().await?;
//!
//! assert_eq!(output.ending, Ending::Exited(0));
//! assert_eq!(output.stdout, b"QUIET");
//! # Ok(())
//! # }
//! ```
//!
//! When a command returns, whatever it started has been stopped too. Dropping its future stops the
//! tree in the background. Only a [keeper](Launcher::keeper) also covers descendants that detach
//! themselves, and the death of the host.

#![allow(clippy::disallowed_methods, reason = "this crate is the door")]

mod checkout;
mod child;
mod command;
mod environment;
mod isolation;
mod keeper;
mod launcher;
mod lines;
mod log;
mod output;
mod sandbox;
mod secrets;
mod stream;
mod supervise;
mod tree;

pub use command::{Command, MAX_LINE, MAX_STDOUT};
pub use isolation::{CHILD_MARKER, is_isolated_child};
pub use keeper::{keeper_main, wait_for_release};
pub use launcher::{Launcher, quote};
pub use lines::Line;
pub use log::MAX_LOG;
pub use output::{Ending, Error, Output, STDERR_TAIL};
pub use sandbox::{IsolationLevel, Sandbox, SandboxMode, SandboxUnavailable};
pub use secrets::{MASK, Secrets};
pub use tokio_util::sync::CancellationToken;
pub use tree::GRACE;
