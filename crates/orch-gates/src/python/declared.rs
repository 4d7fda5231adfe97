//! The packages that a folder's manifests name, to compare a workspace with the user's checkout.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::Serialize;

use super::project::{Manifest, Project, is_requirements};
use crate::Files;
use crate::files::{join, on_disk, resolve, split};

/// Manifests whose requirements only a build can tell from the rest of their text.
const BUILD_SCRIPTS: &[&str] = &["setup.cfg", "setup.py"];

/// What the manifests of one folder say.
#[derive(Debug, Serialize)]
pub(super) struct Declared {
    /// The project's name, which may be empty.
    name: String,
    /// Every requirement, for any purpose.
    requirements: BTreeSet<String>,
    /// The words of the build scripts, any of which may be a requirement.
    words: BTreeSet<String>,
}

impl Declared {
    /// Reads `dir` in the checkout at `top`.
    pub(super) fn read(top: &Path, dir: &str) -> Self {
        let paths = BUILD_SCRIPTS.iter().chain(&["pyproject.toml"]).map(|name| join(dir, name));
        let texts: Vec<_> = paths.map(|path| (text(top, &path), path)).collect();
        let files: Files = texts.iter().map(|(text, path)| (&**path, &**text)).collect();

        let scripts = BUILD_SCRIPTS.iter().map(|name| files.text(&join(dir, name)));
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        let words = scripts.flat_map(without_comments).flat_map(|line| line.split(is_separator));
        let listed = requirements_files(top, dir);
        let lines = listed.values().flat_map(|text| without_comments(text)).map(str::to_owned);
        Self {
            name: Project::new(&files, dir).name,
            requirements: lines.chain(Manifest::new(&files, dir).all_requirements()).collect(),
            words: words.map(str::to_owned).collect(),
        }
    }
}

/// The text of each requirements file of `dir`, and of those that they include.
fn requirements_files(top: &Path, dir: &str) -> BTreeMap<String, String> {
    let mut pending = Vec::new();
    for folder in [dir.to_owned(), join(dir, "requirements")] {
        let entries = fs::read_dir(on_disk(top, &folder)).into_iter().flatten().flatten();
        let paths = entries.map(|entry| join(&folder, &entry.file_name().to_string_lossy()));
        pending.extend(paths.filter(|path| is_requirements(path)));
    }
    let mut texts = BTreeMap::new();
    while let Some(path) = pending.pop() {
        if let Entry::Vacant(entry) = texts.entry(path.clone()) {
            let text = text(top, &path);
            let included = without_comments(&text).filter_map(|line| {
                let other = line.strip_prefix("--requirement").or(line.strip_prefix("-r"))?;
                resolve(split(&path).0, other.trim_start_matches([' ', '=']))
            });
            pending.extend(included);
            entry.insert(text);
        }
    }
    texts
}

/// The text of a regular file, or else nothing.
fn text(top: &Path, path: &str) -> String {
    let file = on_disk(top, path);
    let bytes = if file.is_file() { fs::read(file).unwrap_or_default() } else { Vec::new() };
    orch_core::text::normalize(&String::from_utf8_lossy(&bytes)).into_owned()
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split('#').next()).map(str::trim)
}
