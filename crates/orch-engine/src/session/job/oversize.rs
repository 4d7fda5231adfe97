//! Saying where the bulk of a change is, when it is too large to review.

use std::{cmp::Reverse, collections::BTreeMap, fmt::Write};

use orch_core::{
    diff::Diff,
    words::{amount, count},
};

/// How many files or folders are named.
const MAX_NAMED: usize = 8;

/// A folder with more changed files than this is named in their place.
const CROWD: usize = 20;

/// The largest files and folders of `diff`, one to a line.
pub(super) fn largest_paths(diff: &Diff) -> String {
    let mut files_below = BTreeMap::<&str, usize>::new();
    for folder in diff.files.iter().flat_map(|file| folders(&file.path)) {
        *files_below.entry(folder).or_default() += 1;
    }
    let mut sizes = BTreeMap::<&str, (usize, usize)>::new();
    for file in &diff.files {
        let crowded = folders(&file.path).filter(|folder| files_below[folder] > CROWD).last();
        let (bytes, files) = sizes.entry(crowded.unwrap_or(&file.path)).or_default();
        (*bytes, *files) = (*bytes + file.patch.len(), *files + 1);
    }
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|&(_, size)| Reverse(size));
    let mut text = String::new();
    for (path, (bytes, files)) in sizes.into_iter().take(MAX_NAMED) {
        let _ =
            write!(text, "\n- {path}: {} bytes in {}", amount(bytes as u64), count(files, "file"));
    }
    text
}

/// The folders that `path` is in, the outermost first, each with its final slash.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}
