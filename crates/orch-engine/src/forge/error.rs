use orch_core::{
    forge::{ForgeError, InvalidName, MergeMethod, Objection, PullName},
    id::RecordId,
    review::UnknownFinding,
};
use orch_review::post::PostError;

use crate::{session::SessionError, store::StoreError};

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
    /// The review could not be posted, for a reason of its own.
    #[error(transparent)]
    Post(PostError),
    /// The review has no such finding.
    #[error(transparent)]
    UnknownFinding(#[from] UnknownFinding),
    /// The review or session has no pull request.
    #[error("{0} has no pull request")]
    NoPullRequest(RecordId),
    /// The review is of several pull requests, and a merge is of one.
    #[error("review {0} is of several pull requests")]
    SeveralPullRequests(RecordId),
    /// The repository does not allow the way of merging that was asked for.
    #[error("the repository does not allow that way of merging")]
    Method {
        /// The ways that it allows.
        allowed: Vec<MergeMethod>,
    },
    /// An agent or a gate asked for a merge.
    #[error("{}", Objection::NotAPerson)]
    NotAPerson,
    /// A session's journal could not be read or written.
    #[error(transparent)]
    Session(Box<SessionError>),
    /// Against its new target, a session's pull request may bring commits that nobody reviewed.
    #[error(
        "the pull request now targets `{now}`, not `{was}`; change that back, or `orch cancel` this \
         session and `orch watch` the pull request anew"
    )]
    Retargeted {
        /// The branch that the session was for.
        was: String,
        /// The branch that the pull request is for.
        now: String,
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
                | Self::Post(PostError::NotCompleted(_) | PostError::NoCommit)
                | Self::UnknownFinding(_)
                | Self::NoPullRequest(_)
                | Self::SeveralPullRequests(_)
                | Self::Method { .. }
                | Self::Host(ForgeError::NotFound { .. } | ForgeError::Client { .. })
        )
    }
}

impl From<PostError> for Error {
    fn from(cause: PostError) -> Self {
        match cause {
            PostError::Host(cause) => Self::Host(cause),
            cause => Self::Post(cause),
        }
    }
}

impl From<SessionError> for Error {
    fn from(cause: SessionError) -> Self {
        Self::Session(cause.into())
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
