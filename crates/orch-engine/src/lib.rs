//! Runs orch's reviews and sessions: loads settings, wires the parts and keeps the journal.
//!
//! This crate never prints, prompts or exits, and never looks for the user's home directory or
//! settings: paths and variables arrive in a [`Setup`]. Everything else hangs from an [`Orch`].
//!
//! ```
//! use orch_engine::{Orch, Setup, store::Filter};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (home, checkout) = (folder.path().join("home"), folder.path());
//! let orch = Orch::open(Setup::new(home, checkout)).await?;
//! assert_eq!(orch.policy()?.session.max_review_rounds.get(), 3);
//! assert!(orch.store().list(Filter::default())?.is_empty());
//! # Ok(())
//! # }
//! ```

pub mod changes;
pub mod clean;
mod credits;
pub mod doctor;
mod error;
pub mod eval;
pub mod forge;
pub mod gates;
pub mod init;
mod orch;
pub mod progress;
pub mod review;
pub mod roster;
pub mod session;
pub mod settings;
pub mod store;
pub mod workspace;

pub use tokio_util::sync::CancellationToken;

pub use self::{
    error::Error,
    orch::{Orch, Setup},
};
