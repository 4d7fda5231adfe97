use orch_core::forge::{ForgeError, InvalidName, PullName};

use crate::store::StoreError;

/// Why a code host could not be asked, or a command on a pull request could not be carried out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings, the store or git.
    #[error(transparent)]
    Engine(#[from] crate::Error),
    /// The host gave no answer, or refused.
    #[error(transparent)]
    Host(#[from] ForgeError),
    /// The text does not name a pull request.
    #[error(transparent)]
    Name(#[from] InvalidName),
    /// The command needs a repository on a code host, and no remote points at one.
    #[error("there is no git remote here that points at a code host")]
    NoRemote,
    /// The settings have no entry for this host, so nothing was sent to it.
    #[error("{0} is not a code host that orch has been told about")]
    UnknownHost(String),
    /// Writing to the host needs a token.
    #[error("there is no token for {host}: {remedy}")]
    NoToken {
        /// The host's name.
        host: String,
        /// How to give one.
        remedy: String,
    },
    /// The host knows the pull request, but git could not get its commits.
    #[error("could not fetch the commits of {pull}")]
    Fetch {
        /// The pull request.
        pull: Box<PullName>,
        /// What git said.
        source: Box<orch_git::Error>,
    },
    /// A wait was cancelled.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Whether the command or the settings are wrong, so that nothing was started.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Name(_)
                | Self::NoRemote
                | Self::UnknownHost(_)
                | Self::NoToken { .. }
                | Self::Host(ForgeError::NotFound { .. } | ForgeError::Client { .. })
        )
    }
}

impl From<StoreError> for Error {
    fn from(cause: StoreError) -> Self {
        Self::Engine(cause.into())
    }
}

impl From<orch_git::Error> for Error {
    fn from(cause: orch_git::Error) -> Self {
        Self::Engine(cause.into())
    }
}
