use std::{io, path::PathBuf};

use orch_core::{
    forge::{ForgeError, PullName},
    gate::GateResult,
    id::{CommitId, RecordId},
    session::{JournalError, Refusal},
};
use orch_gates::Missing;

use crate::{forge, roster::RosterError, store::StoreError};

/// Why a session could not be started, read or driven. One that went badly is not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The settings, the agents, the store or git.
    #[error(transparent)]
    Engine(#[from] crate::Error),
    /// The code host.
    #[error(transparent)]
    Forge(#[from] forge::Error),
    /// The plan, the agents or the session's state do not allow it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Programs that the gates need are not installed, and the policy is strict.
    #[error("{}", .0.iter().map(Missing::to_string).collect::<Vec<_>>().join("; "))]
    Toolchain(Vec<Missing>),
    /// The detected set-up of a Python project fails on the base.
    #[error("`{}` fails before any work is done:\n{}", .0.name, .0.excerpt.as_deref().unwrap_or_default())]
    Setup(Box<GateResult>),
    /// The goal is blank.
    #[error("the goal is empty; say what is to be done")]
    NoGoal,
    /// The specification for the audit cannot be read.
    #[error("cannot read the specification {}", path.display())]
    Spec {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The project's settings name a specification that is not a file of the repository.
    #[error("`session.spec` names {0}, which is not a file inside the repository")]
    SpecOutside(String),
    /// The review to fix has no open finding.
    #[error("review {0} has no open finding, so there is nothing to fix")]
    NothingToFix(RecordId),
    /// The review to fix is of code that this repository does not have.
    #[error("this repository lacks the commit of review {0}; name one to start from with `--base`")]
    NotHere(RecordId),
    /// The review to fix was of uncommitted work, which a push would publish.
    #[error(
        "the review was of uncommitted work, which a push would publish; commit what you mean to share, and review that"
    )]
    UncommittedBase,
    /// A branch is called `orch`, so git cannot make any below that name.
    #[error(
        "your branch `orch` is in the way of the session's branches, which start with `orch/`; rename it with `git branch -m orch NAME`"
    )]
    BranchInTheWay,
    /// There is nowhere to push to.
    #[error("there is no remote to push to; add one with `git remote add origin URL`")]
    NoRemote,
    /// A pull request from this base would bring commits that the session did not review.
    #[error("no branch of `{remote}` to open a pull request against has the base {}; push it first, or choose another with `--base`", base.short())]
    BaseNotPushed {
        /// The base.
        base: CommitId,
        /// The remote.
        remote: String,
    },
    /// The pull request is somebody else's.
    #[error(
        "{pull} is by {author}, and watching it runs its code on this machine; pass `--trust` to allow that"
    )]
    Untrusted {
        /// The pull request.
        pull: Box<PullName>,
        /// Its author's login.
        author: String,
    },
    /// The pull request cannot be looked after.
    #[error("cannot watch {pull}: {why}")]
    Unwatchable {
        /// The pull request.
        pull: Box<PullName>,
        /// Why.
        why: &'static str,
    },
    /// The session was started without a pull request.
    #[error("session {0} has no pull request to watch; start one with `orch run --pr`")]
    NoPullRequest(RecordId),
    /// Another process is driving the session.
    #[error("another process is driving session {0}; follow it with `orch log {0} --follow`")]
    Driven(RecordId),
    /// The stored journal makes no sense.
    #[error("the journal of session {id} is damaged")]
    Journal {
        /// The session.
        id: RecordId,
        /// What is wrong with it.
        source: JournalError,
    },
}

impl SessionError {
    pub(super) fn journal(id: &RecordId, source: JournalError) -> Self {
        Self::Journal { id: id.clone(), source }
    }

    /// Whether the request was wrong, so that nothing was started. An [`Engine`](Self::Engine)
    /// error may be either, and is not counted.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Forge(error) => error.is_refusal(),
            Self::Engine(_) | Self::Toolchain(_) | Self::Setup(_) | Self::Journal { .. } => false,
            _ => true,
        }
    }
}

impl From<StoreError> for SessionError {
    fn from(cause: StoreError) -> Self {
        Self::Engine(cause.into())
    }
}

impl From<RosterError> for SessionError {
    fn from(cause: RosterError) -> Self {
        Self::Engine(cause.into())
    }
}

impl From<orch_git::Error> for SessionError {
    fn from(cause: orch_git::Error) -> Self {
        Self::Engine(cause.into())
    }
}

impl From<ForgeError> for SessionError {
    fn from(cause: ForgeError) -> Self {
        Self::Forge(cause.into())
    }
}
