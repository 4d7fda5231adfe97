//! The types that orch's crates share, and the session as a pure state machine.
//!
//! This crate does no I/O and never reads a clock: time arrives as an argument.

pub mod agent;
pub mod diff;
pub mod forge;
pub mod gate;
pub mod id;
pub mod plan;
pub mod policy;
pub mod review;
pub mod session;
pub mod text;
pub mod words;
