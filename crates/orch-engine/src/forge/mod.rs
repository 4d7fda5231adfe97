//! Code hosts, wired to the user's settings: which client and which token serve a repository, and
//! the commands that act on a pull request.
//!
//! A token goes only to the host that it was configured for. A host with no entry in the settings,
//! github.com aside, is not contacted at all.

mod error;
mod evidence;
mod fetch;
mod host;
mod merge;
mod patience;
mod reviews;

pub use orch_review::post::{PostError, Posted};

pub use self::{
    error::Error,
    fetch::{FetchedPull, HostedRemote},
    merge::{Merge, MergeReport},
    patience::patiently,
    reviews::{IssueSource, Posting},
};
