//! Why a review could not start.

use orch_core::diff::DiffError;

/// Why a review could not start. No agent was called.
///
/// An agent that fails is not an error: the [`Review`](crate::Review) says what was left unread.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// The change needs more parts than [`Settings::max_parts`](crate::Settings::max_parts).
    #[error(
        "the change needs {parts} parts, and the limit is {limit}; review it in pieces, exclude \
         files (the largest is {largest}), or raise `review.max_parts`"
    )]
    TooLarge {
        /// How many parts it needs.
        parts: usize,
        /// How many are allowed.
        limit: usize,
        /// The path of the file with the longest patch.
        largest: String,
    },
    /// One of [`Settings::exclude`](crate::Settings::exclude) is not a glob.
    #[error("`review.exclude` cannot be used: {0}")]
    Exclude(#[from] globset::Error),
    /// Linked changes cannot be told apart.
    #[error("each of the linked changes needs a name of its own; name every pull request once")]
    LinkName,
    /// The diff cannot be read.
    #[error(transparent)]
    Diff(#[from] DiffError),
    /// The change, its rules or its checkout could not be had from git.
    #[error(transparent)]
    Git(#[from] orch_git::Error),
}

impl ReviewError {
    /// Whether the request itself is wrong or past a limit, so that trying again cannot help.
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::Git(_))
    }
}
