//! Runs orch's reviews and sessions: loads settings, wires the parts and keeps the journal.
//!
//! This crate never prints, prompts or exits, and never looks for the user's home directory or
//! settings: paths and variables arrive as arguments.

pub mod progress;
pub mod store;
