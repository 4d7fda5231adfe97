//! The oldest Python that a tree's projects allow.

use super::Manifest;
use crate::Files;
use crate::files::split;
use crate::toolchain::Need;

/// A `python3` that is new enough for the projects of `files`.
pub(crate) fn need_of(files: &Files) -> Need {
    need(minimum(files))
}

/// A `python3` whose minor version is at least `minimum`.
pub(super) fn need(minimum: Option<u32>) -> Need {
    let Some(minor) = minimum else { return Need::program("python3") };
    let probe = format!("python3 -I -c 'import sys; sys.exit(sys.version_info < (3, {minor}))'");
    let reason = format!("`python3` is not Python 3.{minor} or later, as the project asks");
    Need::probed("python3", &probe, &reason)
}

/// The minor version of the oldest Python 3 that suits every project of `files`.
pub(super) fn minimum(files: &Files) -> Option<u32> {
    let minor = |version: &str| {
        let rest = version.trim_start_matches(|c: char| !c.is_ascii_digit()).strip_prefix("3.")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
    };
    let declared = files.projects(&["pyproject.toml"]).filter_map(|path| {
        Manifest::new(files, split(path).0).oldest_python().filter_map(minor).max()
    });
    let pinned = files.projects(&[".python-version"]).filter_map(|path| {
        files.text(path).lines().filter(|line| !line.starts_with('#')).filter_map(minor).min()
    });
    declared.chain(pinned).max()
}
