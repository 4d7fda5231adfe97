use std::error::Error;

use jiff::Timestamp;

/// Why a code host gave no answer, or refused a write.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// The repository can be read, and has no such thing.
    #[error("{what} does not exist")]
    NotFound {
        /// What was asked for.
        what: String,
    },
    /// Hosts give the same answer for a repository that does not exist and one that is hidden.
    #[error("{repository} does not exist, or is private and {}", if *with_token { "the token has no access to it" } else { "no token was given" })]
    NoRepository {
        /// The repository's name.
        repository: String,
        /// Whether the request carried a token.
        with_token: bool,
    },
    /// The token is missing, wrong or expired.
    #[error("{host} needs a valid token: {message}")]
    Unauthenticated {
        /// The host's name.
        host: String,
        /// The host's own words.
        message: String,
    },
    /// The token is valid, but may not do this.
    #[error("the token has no access to {what}: {message}")]
    NoAccess {
        /// What was asked for.
        what: String,
        /// The host's own words.
        message: String,
    },
    /// The request had no effect, and none will before `until`.
    #[error("the host's rate limit is reached until {until:.0}")]
    RateLimited {
        /// When to ask again.
        until: Timestamp,
    },
    /// The host is down or out of reach. Nothing was changed, so trying again is safe.
    #[error("could not reach {host}")]
    Unreachable {
        /// The host's name.
        host: String,
        /// What went wrong.
        source: Box<dyn Error + Send + Sync>,
    },
    /// A write was sent, and may or may not have taken effect. Read back before repeating it.
    #[error("{host} did not say whether it accepted a change")]
    OutcomeUnknown {
        /// The host's name.
        host: String,
        /// What came instead of an answer.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The host understood the request and said no.
    #[error("the host refused: {message}")]
    Refused {
        /// The host's own words.
        message: String,
    },
    /// The pull request's head or target is no longer the one that the request was made for.
    #[error("the pull request has changed meanwhile")]
    HeadMoved,
    /// The answer was not what the host's API promises.
    #[error("could not read the host's answer about {what}")]
    Unreadable {
        /// What was asked for.
        what: String,
        /// What is wrong with the answer.
        source: Box<dyn Error + Send + Sync>,
    },
    /// No request could be made: the address or the token is malformed, or there are no TLS roots.
    #[error("could not set up a client for {host}")]
    Client {
        /// The host's name.
        host: String,
        /// What is wrong.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The host's [`Capabilities`](super::Capabilities) do not include this.
    #[error("this host cannot {0}")]
    Unsupported(&'static str),
}

impl ForgeError {
    /// Whether the same call may work later, with nobody doing anything about it.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::RateLimited { .. } | Self::Unreachable { .. } | Self::OutcomeUnknown { .. }
        )
    }
}
