//! Diffs that depend on nothing but the two commits.

use orch_core::id::CommitId;

use crate::run::paths;
use crate::scratch::Scratch;
use crate::{Repo, Result};

/// The settings that even `diff-tree` obeys, at git's defaults.
const PINNED: [(&str, &str); 6] = [
    ("core.bigFileThreshold", "512m"),
    ("core.quotePath", "true"),
    ("diff.default.binary", "auto"),
    ("diff.indentHeuristic", "true"),
    ("diff.renameLimit", "1000"),
    ("diff.suppressBlankEmpty", "false"),
];

impl Repo {
    /// The patch from `base` to `head` in git's format, with renames detected.
    ///
    /// Content decides what is binary: no attribute or setting can hide a file's lines.
    pub async fn diff(&self, base: &CommitId, head: &CommitId) -> Result<Vec<u8>> {
        self.diff_paths(base, head, &[] as &[&str]).await
    }

    /// Like [`Repo::diff`], for these files and folders only; with none, for everything.
    pub async fn diff_paths(
        &self,
        base: &CommitId,
        head: &CommitId,
        paths: &[impl AsRef<str>],
    ) -> Result<Vec<u8>> {
        let scratch = Scratch::new()?;
        scratch
            .sealed_git(self, base, "diff-tree")?
            .configs(&PINNED)
            .args(["-p", "-M", "--full-index", "--ignore-submodules=none"])
            .args([base.as_str(), head.as_str(), "--"])
            .literal_paths(paths)
            .run()
            .await
    }

    /// The paths that differ between two commits. A rename counts as both of its paths.
    pub async fn changed_paths(&self, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
        let git =
            self.git("diff-tree").args(["-r", "-z", "--name-only", "--ignore-submodules=none"]);
        Ok(paths(&git.args([base.as_str(), head.as_str(), "--"]).run().await?).collect())
    }
}
