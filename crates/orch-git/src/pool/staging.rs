//! Building a tree from a folder's files, in a copy of its index.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use git2::{ObjectType, Oid};
use orch_core::id::{CommitId, Revision, TreeId};

use super::folder::Folder;
use crate::history::format_of;
use crate::run::{Git, as_path, between_nuls, blocking, path_list, text_of};
use crate::snapshot::IndexCopy;
use crate::{Merged, Result};

/// The edits that turn a folder's commit into its files.
#[derive(Debug, Default)]
pub(super) struct Edits {
    /// Files to take from the disk.
    pub(super) written: Vec<PathBuf>,
    pub(super) removed: Vec<PathBuf>,
    /// Submodules to point at another commit.
    pub(super) linked: Vec<(PathBuf, CommitId)>,
}

impl Edits {
    /// What has become of the tracked files. Submodules are not looked at.
    pub(super) async fn of_tracked(folder: &Folder) -> Result<Self> {
        let list = folder.git("diff-files").args([
            "-z",
            "--raw",
            "--no-renames",
            "--ignore-submodules=all",
        ]);
        let list = list.run().await?;
        let (top, format) = (folder.path.clone(), format_of(&folder.revision.commit));
        Ok(blocking(move || {
            let (mut edits, mut fields) = (Self::default(), between_nuls(&list));
            while let Some((about, name)) = fields.next().zip(fields.next()) {
                let (path, on_disk) = (as_path(name).to_owned(), top.join(as_path(name)));
                let about: Vec<_> = about[1..].fields().collect();
                let [old_mode, new_mode, blob, _, status] = about[..] else { continue };
                // A file that was committed against its attributes, as with CRLF, would come out
                // changed if it were staged again. With the very bytes of its blob, nobody edited it.
                let is_as_committed = || {
                    let id = Oid::hash_file_ext(ObjectType::Blob, &on_disk, format);
                    id.is_ok_and(|id| id.to_string().as_bytes() == blob)
                };
                if status == b"D" || new_mode == b"160000" {
                    edits.removed.push(path);
                } else if old_mode != new_mode || new_mode == b"120000" || !is_as_committed() {
                    edits.written.push(path);
                }
            }
            edits
        })
        .await)
    }

    /// The folder's commit with these edits.
    pub(super) async fn tree(&self, folder: &Folder) -> Result<TreeId> {
        let Self { written, removed, linked } = self;
        if written.is_empty() && removed.is_empty() && linked.is_empty() {
            return Ok(folder.revision.tree.clone());
        }
        let index = IndexCopy::new(&folder.index, |command| folder.git(command))?;
        update(index.git("update-index").args(["--force-remove"]), removed).await?;
        add(index.git("update-index"), written).await?;
        for (path, commit) in linked {
            let link =
                index.git("update-index").args(["--add", "--replace", "--cacheinfo", "160000"]);
            link.args([commit.as_str()]).args([path]).run().await?;
        }
        index.write_tree().await
    }
}

/// A tree of only these files of `folder`.
pub(super) async fn tree_of(folder: &Folder, files: &[PathBuf]) -> Result<TreeId> {
    let index = IndexCopy::empty(|command| folder.git(command))?;
    add(index.git("update-index"), files).await?;
    index.write_tree().await
}

/// `edited`, less the changes that set-up made when it turned the folder's commit into `set_up`. A file
/// is taken as it is in `edited` if `is_included` holds for it, or if the two changed the same lines.
pub(super) async fn without_set_up(
    folder: &Folder,
    set_up: &Revision,
    edited: &TreeId,
    is_included: impl Fn(&Path) -> bool,
) -> Result<TreeId> {
    let (repo, base) = (&folder.repo, std::slice::from_ref(&set_up.commit));
    let undone = repo.internal_commit(&folder.revision.tree, base, "Undo the set-up").await?.commit;
    let edited = repo.internal_commit(edited, base, "Edit").await?.commit;
    let Merged { revision, conflicts: mut whole, .. } =
        repo.merge(&[undone, edited.clone()]).await?;
    let rewritten = repo.changes(&folder.revision.tree, &set_up.tree).await?;
    whole.extend(rewritten.iter().filter(|it| is_included(&it.path)).map(|it| text_of(&it.path)));
    if whole.is_empty() {
        return Ok(revision.tree);
    }
    let index = IndexCopy::empty(|command| folder.git(command))?;
    index.git("read-tree").args([revision.tree.as_str()]).run().await?;
    let take = index.git("reset").args(["--quiet", "--no-refresh", edited.as_str(), "--"]);
    take.literal_paths(&whole).run().await?;
    index.write_tree().await
}

/// Those of `paths` that the folder's ignore rules cover.
pub(super) async fn ignored(folder: &Folder, paths: &[&Path]) -> Result<HashSet<PathBuf>> {
    if paths.is_empty() {
        return Ok(HashSet::new());
    }
    // `./` keeps a name that starts with a colon from being read as a pathspec.
    let names = path_list(paths.iter().map(|path| Path::new(".").join(path)));
    let check = folder.git("check-ignore").args(["-z", "--stdin", "--no-index"]);
    let output = check.stdin(names).output().await?;
    // 1 means that none is ignored.
    if output.code > 1 {
        return Err(output.error());
    }
    Ok(between_nuls(&output.stdout).map(|name| as_path(&name[2..]).to_owned()).collect())
}

/// The paths, from the top of the workspace, in which two trees of `folder` differ.
pub(super) async fn differing(
    folder: &Folder,
    one: &TreeId,
    other: &TreeId,
) -> Result<Vec<String>> {
    let changes = folder.repo.changes(one, other).await?;
    Ok(changes.iter().map(|change| text_of(&folder.prefix.join(&change.path))).collect())
}

async fn add(update_index: Git, files: &[PathBuf]) -> Result<()> {
    update(update_index.args(["--add", "--replace"]), files).await
}

async fn update(update_index: Git, paths: &[PathBuf]) -> Result<()> {
    if !paths.is_empty() {
        update_index.args(["-z", "--stdin"]).stdin(path_list(paths)).run().await?;
    }
    Ok(())
}
