//! What would make a turn's tree wrong for anyone who clones it, although it works in the workspace.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use orch_core::id::TreeId;

use super::folder::Folder;
use super::slot::Slot;
use super::submodules;
use crate::Result;
use crate::diff::{Change, ChangeKind};
use crate::run::{as_path, between_nuls, path_list, text_of};

/// What the name of a filter that encrypts has in it.
const ENCRYPTING: [&str; 5] = ["crypt", "gpg", "secret", "sops", "vault"];

/// The defects that `tree`, which is what `top` holds now, has gained since `origin`.
pub(super) async fn find(
    slot: &Slot,
    top: &Folder,
    origin: &TreeId,
    tree: &TreeId,
) -> Result<Vec<String>> {
    let changes = top.repo.changes(origin, tree).await?;
    let local: Vec<_> = [Some(slot.pool()), top.repo.root()].into_iter().flatten().collect();
    let mut defects: Vec<_> =
        changes.iter().filter_map(|it| local_link(top, &it.path, &local)).collect();
    defects.extend(moved_out_of_filters(top, origin, &changes).await?);
    if changes
        .iter()
        .any(|it| it.path == Path::new(".gitmodules") && it.kind != ChangeKind::Deleted)
    {
        defects.extend(submodules::unreachable(slot, top, origin, tree).await?);
    }
    Ok(defects)
}

/// What is wrong with `path`, if it is a symlink that leads into one of the `local` folders.
fn local_link(top: &Folder, path: &Path, local: &[&Path]) -> Option<String> {
    let target = top.path.join(path).read_link().ok()?;
    local.iter().any(|it| target.starts_with(it)).then(|| {
        let (path, target) = (text_of(path), text_of(&target));
        format!("the symlink {path} leads to {target}, which no clone has; make it relative")
    })
}

/// The files that were moved to where their encrypting filter no longer applies, and so would be
/// committed in the clear.
async fn moved_out_of_filters(
    top: &Folder,
    origin: &TreeId,
    changes: &[Change],
) -> Result<Vec<String>> {
    let of_kind = |kind| changes.iter().filter(move |it| it.kind == kind).map(|it| &it.path);
    let has_filter = top
        .settings
        .iter()
        .any(|(key, _)| key.starts_with("filter.") && !key.starts_with("filter.lfs."));
    if !has_filter || of_kind(ChangeKind::Deleted).next().is_none() {
        return Ok(Vec::new());
    }
    let query = top.git("check-attr").args(["-z", "--stdin", "filter"]);
    let answers = query.stdin(path_list(changes.iter().map(|it| &it.path))).run().await?;
    let fields: Vec<_> = between_nuls(&answers).collect();
    let filters: HashMap<PathBuf, _> = fields
        .chunks_exact(3)
        .filter(|answer| !matches!(answer[2], b"unspecified" | b"unset"))
        .map(|answer| (as_path(answer[0]).to_owned(), String::from_utf8_lossy(answer[2])))
        .collect();

    let mut defects = Vec::new();
    for old in of_kind(ChangeKind::Deleted) {
        let Some(filter) =
            filters.get(old).filter(|it| ENCRYPTING.iter().any(|word| it.contains(word)))
        else {
            continue;
        };
        let blob = format!("{origin}:{}", old.display());
        let content = top.git("cat-file").args(["--filters", &blob]).run().await?;
        let is_it = |new: &&PathBuf| {
            new.file_name() == old.file_name()
                || fs::read(top.path.join(new)).is_ok_and(|it| it == content)
        };
        for new in
            of_kind(ChangeKind::Added).filter(|new| !filters.contains_key(*new)).filter(is_it)
        {
            let (old, new) = (text_of(old), text_of(new));
            defects.push(format!(
                "{old} was stored through the filter {filter}, and {new} would not be; cover it in .gitattributes"
            ));
        }
    }
    Ok(defects)
}
