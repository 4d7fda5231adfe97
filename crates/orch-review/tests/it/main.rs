//! The review engine, on scripted agents and real git.

mod again;
mod anchoring;
mod answers;
mod apply;
mod control;
mod diffs;
mod evidence;
mod files;
mod linked;
mod sizes;
mod support;
