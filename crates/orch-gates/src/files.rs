//! What detection knows about a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orch_core::{diff::path_bytes, text::normalize};

use crate::classes::is_ci;

/// The files whose text detection looks into.
const MANIFESTS: &[&str] = &[
    ".python-version",
    "CMakeLists.txt",
    "Cargo.toml",
    "GNUmakefile",
    "Justfile",
    "Makefile",
    "justfile",
    "makefile",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "tsconfig.json",
];

/// Folders of other people's code, of templates, and of inputs that may be broken on purpose.
const FOREIGN: &[&str] = &[
    "__fixtures__",
    "__testfixtures__",
    "archetype-resources",
    "fixture",
    "fixtures",
    "node_modules",
    "test-data",
    "test-fixtures",
    "test_data",
    "testdata",
    "third-party",
    "third_party",
    "vendor",
    "vendored",
];

/// Folders whose projects are not the product, and often need a toolchain that it does not.
const ASIDE: &[&str] = &[
    "doc",
    "docs",
    "example",
    "examples",
    "fuzz",
    "playground",
    "samples",
    "template",
    "template-*",
    "templates",
    "test",
    "tests",
];

/// The paths of a tree, and the text of its manifests.
#[derive(Debug, Clone, Default)]
pub struct Files {
    paths: BTreeSet<String>,
    texts: BTreeMap<String, String>,
}

impl Files {
    /// A tree of `paths`, given the `contents` of those that are [wanted](Self::wants).
    pub fn new(paths: Vec<String>, contents: BTreeMap<String, Vec<u8>>) -> Self {
        let text = |bytes: Vec<u8>| normalize(&String::from_utf8_lossy(&bytes)).into_owned();
        let texts = contents.into_iter().map(|(path, bytes)| (path, text(bytes))).collect();
        Self { paths: paths.into_iter().collect(), texts }
    }

    /// Whether [`Self::new`] needs the contents of `path`.
    pub fn wants(path: &str) -> bool {
        (MANIFESTS.contains(&split(path).1) || is_ci(path)) && !is_foreign(path)
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// The text of a manifest, which is empty if there is none.
    pub(crate) fn text(&self, path: &str) -> &str {
        self.texts.get(path).map_or("", String::as_str)
    }

    /// Every path inside `dir`, at any depth.
    pub(crate) fn under(&self, dir: &str) -> impl Iterator<Item = &str> {
        let prefix = join(dir, "");
        let from = self.paths.range(prefix.clone()..).map(String::as_str);
        from.take_while(move |path| path.starts_with(&prefix))
    }

    /// The repository's own files that match one of `patterns`.
    pub(crate) fn matching(&self, patterns: &[&str]) -> impl Iterator<Item = &str> {
        self.under("").filter(|path| matches(patterns, path) && !is_foreign(path))
    }

    /// Like [`Self::matching`], without the examples and the like: the files that mark a project.
    pub(crate) fn projects(&self, patterns: &[&str]) -> impl Iterator<Item = &str> {
        self.matching(patterns).filter(|path| !in_folder(ASIDE, path))
    }

    /// The files called `name` in `dir` and in the folders above it, nearest first.
    pub(crate) fn upwards(&self, dir: &str, name: &str) -> impl Iterator<Item = String> {
        lineage(dir).map(move |dir| join(dir, name)).filter(|path| self.has(path))
    }

    /// Like [`Self::upwards`], leaving out `dir` itself.
    pub(crate) fn above(&self, dir: &str, name: &str) -> impl Iterator<Item = String> {
        self.upwards(dir, name).filter(move |path| split(path).0 != dir)
    }
}

/// A tree from pairs of a path and its text.
impl<'a> FromIterator<(&'a str, &'a str)> for Files {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(files: I) -> Self {
        let contents: BTreeMap<String, Vec<u8>> =
            files.into_iter().map(|(path, text)| (path.into(), text.into())).collect();
        Self::new(contents.keys().cloned().collect(), contents)
    }
}

/// A path's folder, which is empty at the top, and its last name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(crate) fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() { name.to_owned() } else { format!("{dir}/{name}") }
}

/// Where the relative `path` leads from `dir`, unless that is outside the tree.
pub(crate) fn resolve(dir: &str, path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in dir.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            name => names.push(name),
        }
    }
    (!path.starts_with('/')).then(|| names.join("/"))
}

/// `dir` and each folder above it, up to the top.
pub(crate) fn lineage(dir: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(dir), |dir| (!dir.is_empty()).then(|| split(dir).0))
}

/// Whether the last name of `path` fits one of `patterns`, each of which may hold one `*`.
pub(crate) fn matches(patterns: &[&str], path: &str) -> bool {
    let name = split(path).1;
    patterns.iter().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == *pattern,
    })
}

/// Whether a folder on the way to `path` fits one of `patterns`, in any letter case.
pub(crate) fn in_folder(patterns: &[&str], path: &str) -> bool {
    split(path).0.to_ascii_lowercase().split('/').any(|folder| matches(patterns, folder))
}

/// Where a tree's `path` is in a checkout.
pub(crate) fn on_disk(root: &Path, path: &str) -> PathBuf {
    root.join(OsStr::from_bytes(&path_bytes(path)))
}

fn is_foreign(path: &str) -> bool {
    // Project generators keep their templates in folders such as `{{name}}`.
    in_folder(FOREIGN, path) || path.contains("{{")
}
