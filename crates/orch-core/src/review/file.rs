//! What a review records about each changed file.

use serde::{Deserialize, Serialize};

use super::{Digest, FileStatus};

/// One changed file, and whether it was read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRecord {
    /// The pull request that it belongs to, if the change is one.
    pub pr: Option<String>,
    /// Its path after the change, or the last path of a deleted file.
    pub path: String,
    /// The path that it was renamed or copied from.
    pub old_path: Option<String>,
    /// What happened to it.
    pub status: FileStatus,
    /// Lines added.
    pub additions: u32,
    /// Lines removed.
    pub deletions: u32,
    /// The nature of its change, in the reviewer's view.
    pub kind: Option<ChangeKind>,
    /// Its row of the walkthrough.
    pub summary: Option<String>,
    /// Whether a reviewer read it.
    pub coverage: Coverage,
    /// Why it was not read, or not read whole.
    pub reason: Option<String>,
    /// Its patch, line numbers aside.
    pub patch: Digest,
}

impl FileRecord {
    /// A modified file that was reviewed, with nothing else known about it.
    pub fn new(path: impl Into<String>, patch: Digest) -> Self {
        Self {
            pr: None,
            path: path.into(),
            old_path: None,
            status: FileStatus::Modified,
            additions: 0,
            deletions: 0,
            kind: None,
            summary: None,
            coverage: Coverage::Reviewed,
            reason: None,
            patch,
        }
    }
}

words! {
    /// Whether a file was read.
    Coverage {
        /// Every reviewer read it, now or in an earlier review of the same patch.
        Reviewed = "reviewed",
        /// It was left out on purpose.
        Excluded = "excluded",
        /// A part that holds it got no usable answer.
        Failed = "failed",
    }
}

words! {
    /// The nature of the change to a file.
    ChangeKind {
        /// New behaviour.
        Feature = "feature",
        /// A repair.
        Fix = "fix",
        /// The same behaviour in another shape.
        Refactor = "refactor",
        /// Documentation.
        Docs = "docs",
        /// Tests.
        Test = "test",
        /// Builds, dependencies and the like.
        Chore = "chore",
        /// Formatting.
        Style = "style",
    }
}
