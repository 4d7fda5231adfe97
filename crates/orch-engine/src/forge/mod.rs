//! Code hosts, wired to the user's settings: which client and which token serve a repository, and
//! the commands that act on a pull request.
//!
//! A token goes only to the host that it was configured for. A host with no entry in the settings,
//! github.com aside, is not contacted at all.

mod error;
mod fetch;
mod host;
mod patience;

pub use self::{
    error::Error,
    fetch::{FetchedPull, HostedRemote},
    patience::patiently,
};
