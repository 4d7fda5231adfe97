use crate::{roster::RosterError, settings::SettingsError, store::StoreError};

/// Why the engine could not be opened, or one of its parts could not be had.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings are wrong.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// An agent is missing or wrongly set up.
    #[error(transparent)]
    Roster(#[from] RosterError),
    /// The store failed, or has no such record.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Git failed.
    #[error(transparent)]
    Git(#[from] orch_git::Error),
    /// Gates or a workspace's set-up could not be chosen or run.
    #[error(transparent)]
    Gates(#[from] orch_gates::Error),
    /// A diff cannot be read.
    #[error(transparent)]
    Diff(#[from] orch_core::diff::DiffError),
    /// The workers cannot be reached, or this machine cannot be one.
    #[error(transparent)]
    Workers(#[from] crate::session::workers::WorkersError),
    /// The workspaces lie below this folder of the user's packages, which Node would find from there.
    #[error("workspaces inside the checkout would use the packages in {}", .0.display())]
    HomeInCheckout(std::path::PathBuf),
    /// The settings require a sandbox, and there is none.
    #[error("the settings require a sandbox")]
    Sandbox(#[from] orch_process::SandboxUnavailable),
}
