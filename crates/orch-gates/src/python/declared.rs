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
    /// The requirements that set-up installs: those of the code and of its tests.
    installed: BTreeSet<String>,
    /// The words of the build scripts, any of which may be a requirement.
    words: BTreeSet<String>,
}

impl Declared {
    /// Reads `dir` in the checkout at `top`.
    pub(super) fn read(top: &Path, dir: &str) -> Self {
        let paths = BUILD_SCRIPTS.iter().chain(&["pyproject.toml"]).map(|name| join(dir, name));
        let texts: Vec<_> = paths.map(|path| (text(top, &path), path)).collect();
        let listed = with_included(top, requirements_files(top, dir));
        let all = texts.iter().map(|(text, path)| (path, text)).chain(&listed);
        let files: Files = all.map(|(path, text)| (&**path, &**text)).collect();
        let project = Project::new(&files, dir);

        let scripts = BUILD_SCRIPTS.iter().map(|name| files.text(&join(dir, name)));
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        let words = scripts.flat_map(without_comments).flat_map(|line| line.split(is_separator));
        let groups = || project.requirements.iter();
        let chosen = groups().flat_map(|group| &group.files).map(|path| join(dir, path));
        let chosen = with_included(top, chosen.collect());
        let packages = groups().flat_map(|group| group.packages.clone());
        Self {
            installed: lines(&chosen).chain(packages).collect(),
            name: project.name,
            requirements: lines(&listed)
                .chain(Manifest::new(&files, dir).all_requirements())
                .collect(),
            words: words.map(str::to_owned).collect(),
        }
    }
}

fn requirements_files(top: &Path, dir: &str) -> Vec<String> {
    let mut found = Vec::new();
    for folder in [dir.to_owned(), join(dir, "requirements")] {
        let entries = fs::read_dir(on_disk(top, &folder)).into_iter().flatten().flatten();
        let paths = entries.map(|entry| join(&folder, &entry.file_name().to_string_lossy()));
        found.extend(paths.filter(|path| is_requirements(path)));
    }
    found
}

/// The text of each of these requirements files, and of those that they include.
fn with_included(top: &Path, mut pending: Vec<String>) -> BTreeMap<String, String> {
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

fn lines(texts: &BTreeMap<String, String>) -> impl Iterator<Item = String> {
    texts.values().flat_map(|text| without_comments(text)).map(str::to_owned)
}

fn without_comments(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.split('#').next()).map(str::trim)
}
