//! Doubles and builders for orch's own tests.
//!
//! This crate depends on no other orch crate, so that a double never shares a mistake with the
//! code that it tests.

mod bare;
pub mod cli;
pub mod gitea;
pub mod github;
pub mod http;
pub mod model;
pub mod repo;
