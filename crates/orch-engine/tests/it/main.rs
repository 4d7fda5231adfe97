//! The engine against real SQLite, real git and real child processes.

mod settings;
mod store;
mod workers;
mod workspace;
