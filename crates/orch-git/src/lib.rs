//! Git for orch: snapshots, diffs, in-memory merges, pooled workspaces, fetch and push.
//!
//! This crate never changes the user's files, index, HEAD, stash or config, never moves a ref that
//! is not an [`OwnRef`], never forces a push and never prompts.
//!
//! libgit2 reads refs, commits and history, which saves a process each time. All else goes through
//! the `git` executable, because libgit2 is silently wrong about sparse checkouts, LFS, filters and
//! merge drivers. Paths are text as [`orch_core::diff::path_text`] writes it.
//!
//! ```
//! use orch_git::{Repo, Uncommitted};
//!
//! # #[tokio::main] async fn main() -> Result<(), orch_git::Error> {
//! # let checkout = orch_testkit::repo::TestRepo::with_files([("notes.txt", "one\n")]);
//! # checkout.write("notes.txt", "one\ntwo\n");
//! # let folder = checkout.path();
//! let repo = Repo::discover(folder).await?;
//! let base = repo.head().await?;
//! let work = repo.snapshot(Uncommitted::All).await?;
//! let patch = repo.diff(&base.commit, &work.commit).await?;
//! assert!(patch.ends_with(b" one\n+two\n"));
//! # Ok(()) }
//! ```

mod attributes;
mod commit;
mod diff;
mod error;
mod files;
mod history;
mod merge;
mod parcel;
mod pool;
mod refs;
mod remote;
mod repo;
mod run;
mod scratch;
mod snapshot;

pub use attributes::Attributes;
pub use error::{Error, Result};
pub use history::{Commit, DefaultBranch};
pub use merge::Merged;
pub use pool::{
    Checkout, Cleaned, DueSetup, INCLUDE_KEY, Lease, MAX_WORKSPACES, Omission, Pool, ReviewerLease,
    SetupEnd, SetupKey, SlotId, Work, WriterLease,
};
pub use refs::{CheckedOut, OwnRef, Recorded, RefWrite};
pub use remote::{Auth, ConfiguredRemote, Rejection, Remote};
pub use repo::{MIN_GIT_VERSION, Repo};
pub use run::{MAX_OUTPUT, TIMEOUT};
pub use snapshot::Uncommitted;
