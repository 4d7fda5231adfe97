//! The session's state machine, driven by a simulator: in stories, at random and at scale.

mod delivery;
mod integration;
mod old_failures;
mod random;
mod scale;
mod sim;
mod tasks;
