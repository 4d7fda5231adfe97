//! The part of cargo's build folder that may stay from one commit to the next.
//!
//! Cargo checks its intermediate files against their inputs. It never removes a finished program such
//! as `target/debug/app`, so that would outlive its source, and does not stay.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use super::disk::remove;
use super::folder::Folder;
use crate::Result;
use crate::diff::{Change, ChangeKind};

const FINGERPRINTS: &str = ".fingerprint";
const BUILD_SCRIPTS: &str = "build";

/// Whether the untracked `path` is cargo's, and checked by cargo before it is used.
pub(super) fn is_checked(path: &Path) -> bool {
    let has_sibling = |name| path.with_file_name(name).exists();
    match path.file_name().and_then(|name| name.to_str()) {
        Some(FINGERPRINTS | BUILD_SCRIPTS | "deps" | "incremental" | ".cargo-lock") => {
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

/// Whether cargo is sure to notice `change`. It misses a file that a macro or a build script reads
/// without saying so, and leaves in place what an earlier build script generated.
pub(super) fn notices(change: &Change) -> bool {
    let Change { kind, path } = change;
    *kind == ChangeKind::Modified
        && path.extension() == Some("rs".as_ref())
        && !path.ends_with("build.rs")
}

/// Has cargo build the workspace's own packages again. `kept` is all that [`is_checked`] held for.
/// Dependencies stay built.
pub(super) fn forget_own_packages<'a>(
    top: &Folder,
    kept: impl Iterator<Item = &'a Path>,
) -> Result<()> {
    let own = own_packages(top);
    for folder in kept.filter(|it| it.ends_with(FINGERPRINTS) || it.ends_with(BUILD_SCRIPTS)) {
        for entry in fs::read_dir(top.path.join(folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let package = name.to_str().and_then(|name| name.rsplit_once('-'));
            if package.is_some_and(|(package, _hash)| own.contains(package)) {
                remove(&entry.path())?;
            }
        }
    }
    Ok(())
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
