//! The part of cargo's build folder that may stay from one commit to the next.
//!
//! Cargo checks its intermediate files against their inputs. It never removes a finished program such
//! as `target/debug/app`, so that would outlive its source, and does not stay.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::disk::remove;
use super::folder::Folder;
use crate::Result;
use crate::diff::{Change, ChangeKind};

const FINGERPRINTS: &str = ".fingerprint";
const COMPILED: &str = "deps";
const BUILD_SCRIPTS: &str = "build";

/// Whether the untracked `path` is cargo's, and checked by cargo before it is used.
pub(super) fn is_checked(path: &Path) -> bool {
    let has_sibling = |name| path.with_file_name(name).exists();
    match path.file_name().and_then(|name| name.to_str()) {
        Some(FINGERPRINTS | BUILD_SCRIPTS | COMPILED | "incremental" | ".cargo-lock") => {
            has_sibling(FINGERPRINTS) && has_sibling(".cargo-lock")
        }
        Some(".rustc_info.json" | "CACHEDIR.TAG") => has_sibling(".rustc_info.json"),
        _ => false,
    }
}

/// Whether `path` is a finished program or library, beside the files that cargo checks.
pub(super) fn is_product(path: &Path) -> bool {
    path.with_file_name(FINGERPRINTS).exists()
}

/// Has cargo build again whichever of the workspace's own packages it might wrongly take as up to date.
/// Dependencies stay built. `kept` is all that [`is_checked`] held for, and `changes` are those since
/// it was built, if they are known.
///
/// Cargo is sure to notice only an edit to a module that it has compiled. It misses what a macro or a
/// build script reads without saying so, and leaves in place what a build script generated before.
pub(super) fn forget_doubtful(
    top: &Folder,
    kept: &[PathBuf],
    changes: Option<&[Change]>,
) -> Result<()> {
    if kept.is_empty() || changes.is_some_and(<[_]>::is_empty) {
        return Ok(());
    }
    let inside = |name: &'static str| {
        let folders = kept.iter().filter(move |it| it.ends_with(name));
        folders
            .flat_map(|it| fs::read_dir(top.path.join(it)))
            .flatten()
            .flatten()
            .map(|it| it.path())
    };
    let lists = inside(COMPILED).filter(|it| it.extension() == Some("d".as_ref()));
    let lists: Vec<_> = lists.filter_map(|list| fs::read_to_string(list).ok()).collect();
    // Each list ends with a line for each source. Those of dependencies have absolute paths.
    let sources: HashSet<_> =
        lists.iter().flat_map(|it| it.lines()).filter_map(|it| it.strip_suffix(':')).collect();
    let is_noticed = |Change { kind, path }: &Change| {
        *kind == ChangeKind::Modified
            && path.extension() == Some("rs".as_ref())
            && sources.iter().any(|it| path.ends_with(it))
    };

    let mut doubtful = own_packages(top);
    if changes.is_some_and(|changes| changes.iter().all(is_noticed)) {
        let scripted: HashSet<_> = inside(BUILD_SCRIPTS).filter_map(|it| package_of(&it)).collect();
        doubtful.retain(|package| scripted.contains(package));
    }
    let built = inside(FINGERPRINTS).chain(inside(BUILD_SCRIPTS));
    built
        .filter(|it| package_of(it).is_some_and(|it| doubtful.contains(&it)))
        .try_for_each(|it| remove(&it))
}

/// The package that a folder such as `serde-json-1a2b` is for.
fn package_of(folder: &Path) -> Option<String> {
    Some(folder.file_name()?.to_str()?.rsplit_once('-')?.0.to_owned())
}

fn own_packages(top: &Folder) -> HashSet<String> {
    let name = |manifest: &Path| {
        let manifest: toml::Table = fs::read_to_string(manifest).ok()?.parse().ok()?;
        Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
    };
    let manifests = top.all().into_iter().flat_map(|folder| {
        folder.files.iter().filter(|it| it.ends_with("Cargo.toml")).map(|it| folder.path.join(it))
    });
    manifests.filter_map(|manifest| name(&manifest)).collect()
}
