//! Diffs that depend on nothing but the two commits.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use orch_core::diff::{Diff, path_bytes};
use orch_core::id::CommitId;

use crate::history::find;
use crate::run::{as_path, between_nuls, text_of};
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

/// The largest file that is looked at again when git calls it binary.
const MAX_TEXT_BYTES: usize = 8 << 20;

impl Repo {
    /// The patch from `base` to `head` in git's format, with renames detected.
    ///
    /// Content decides what is binary: no attribute or setting can hide a file's lines, and nor can
    /// a stray NUL in a script or in text.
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
        let command = || {
            scratch.sealed_git(self, base, "diff-tree").map(|git| {
                git.configs(&PINNED)
                    .args(["-p", "-M", "--full-index", "--ignore-submodules=none"])
                    .args([base.as_str(), head.as_str(), "--"])
                    .literal_paths(paths)
            })
        };
        let (first, second) = (command()?, command()?);
        let patch = first.run().await?;
        let texts = self.taken_for_binary(&patch, [base.clone(), head.clone()]).await?;
        if texts.is_empty() {
            return Ok(patch);
        }
        scratch.mark_as_text(&texts)?;
        second.run().await
    }

    /// The paths that `patch` withholds as binary, though they are text at both of its `ends`.
    async fn taken_for_binary(&self, patch: &[u8], ends: [CommitId; 2]) -> Result<Vec<String>> {
        let diff = patch.contains_str("\nBinary files ").then(|| Diff::parse(patch));
        let Some(Ok(diff)) = diff else { return Ok(Vec::new()) };
        self.read(move |repo| {
            let (old, new) = (find(repo, &ends[0])?.tree()?, find(repo, &ends[1])?.tree()?);
            let objects = repo.odb()?;
            let is_text_in = |tree: &git2::Tree<'_>, path: &str| {
                let path = path_bytes(path);
                // A file that was added or deleted has only its other end.
                let Ok(entry) = tree.get_path(Path::new(OsStr::from_bytes(&path))) else {
                    return true;
                };
                objects.read_header(entry.id()).is_ok_and(|(size, _)| size <= MAX_TEXT_BYTES)
                    && objects.read(entry.id()).is_ok_and(|object| is_text(object.data()))
            };
            let mut texts = Vec::new();
            for file in diff.files.into_iter().filter(|file| file.binary) {
                let old_path = file.old_path.as_ref().unwrap_or(&file.path);
                if is_text_in(&new, &file.path) && is_text_in(&old, old_path) {
                    texts.extend(file.old_path.into_iter().chain([file.path]));
                }
            }
            Ok(texts)
        })
        .await
    }

    /// The paths that differ between two commits. A rename counts as both of its paths.
    pub async fn changed_paths(&self, base: &CommitId, head: &CommitId) -> Result<Vec<String>> {
        Ok(self.changes(base, head).await?.iter().map(|change| text_of(&change.path)).collect())
    }

    /// How two commits, or two trees, differ. A rename is a deletion and an addition.
    pub(crate) async fn changes<T: AsRef<str>>(&self, base: &T, head: &T) -> Result<Vec<Change>> {
        let (base, head) = (base.as_ref(), head.as_ref());
        if base == head {
            return Ok(Vec::new());
        }
        let git =
            self.git("diff-tree").args(["-r", "-z", "--name-status", "--ignore-submodules=none"]);
        let list = git.args([base, head, "--"]).run().await?;
        let fields: Vec<_> = between_nuls(&list).collect();
        let change = |entry: &[&[u8]]| {
            let kind = match entry[0] {
                b"A" => ChangeKind::Added,
                b"D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Change { kind, path: as_path(entry[1]).to_owned() }
        };
        Ok(fields.chunks_exact(2).map(change).collect())
    }
}

/// A path that differs between two trees.
#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) kind: ChangeKind,
    pub(crate) path: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// Whether `content` is a script, or UTF-8 of which at most a tenth is control characters.
fn is_text(content: &[u8]) -> bool {
    let controls = content.iter().filter(|it| it.is_ascii_control() && !it.is_ascii_whitespace());
    content.starts_with(b"#!") || (content.is_utf8() && controls.count() * 10 <= content.len())
}
