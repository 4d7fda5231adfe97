//! What an untracked file is, judged by its name and its neighbours. Tracked files never come here.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

/// Files and folders that tools leave behind, and make again when they are missing.
const CACHES: &[&str] = &[
    "*.egg-info",
    "*.pyc",
    "*.tsbuildinfo",
    ".DS_Store",
    ".coverage",
    ".eslintcache",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".nox",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".turbo",
    "__pycache__",
];

const PACKAGE_FOLDERS: &[&str] =
    &["node_modules", "bower_components", "__pypackages__", ".orch-python"];

/// A folder that holds one of these is a virtualenv, a conda environment or Composer's.
const PACKAGE_MARKERS: &[&str] = &["pyvenv.cfg", "conda-meta", "composer/installed.json"];

/// What an installer rewrites among its packages at each run, even with nothing to install.
const INSTALLERS_NOTES: &[&str] = &[
    "*.dist-info",
    "*.pth",
    ".bin",
    ".cache",
    ".lock",
    ".modules.yaml",
    ".package-lock.json",
    ".pnpm-workspace-state*",
    ".tmp",
    ".yarn-*",
    "__editable__*",
    "_editable_*",
    "autoload*.php",
    "bin",
    "installed.*",
    "lock.yaml",
];

const FIXTURE_FOLDERS: &[&str] = &["*fixture", "*fixtures", "*fixtures__", "testdata"];

/// Where builds and test runs usually write, at the top of a project.
const OUTPUT_FOLDERS: &[&str] = &[
    ".cache",
    ".next",
    ".nuxt",
    ".nyc_output",
    ".orch-build",
    ".svelte-kit",
    "_build",
    "build",
    "cmake-build-*",
    "coverage",
    "dist",
    "htmlcov",
    "obj",
    "out",
    "playwright-report",
    "target",
    "test-results",
    "tmp",
];

const OUTPUT_FILES: &[&str] = &[
    "*.a",
    "*.bak",
    "*.class",
    "*.d",
    "*.dylib",
    "*.lock",
    "*.log",
    "*.map",
    "*.o",
    "*.orig",
    "*.out",
    "*.pid",
    "*.so",
    "*.gcda",
    "*.gcno",
    "*.tmp",
    "coverage.xml",
    "junit.xml",
    "lcov.info",
    "package-lock.json",
    "pnpm-lock.yaml",
];

/// A folder with one of these is the top of a project.
const MANIFESTS: &[&str] = &[
    "*.csproj",
    "CMakeLists.txt",
    "Cargo.toml",
    "Makefile",
    "build.gradle*",
    "go.mod",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "setup.py",
];

/// Whether the folder at `path` is where a package manager installs.
pub(super) fn is_packages(path: &Path) -> bool {
    is_named(path, PACKAGE_FOLDERS) || PACKAGE_MARKERS.iter().any(|it| path.join(it).exists())
}

/// Whether `path`, among installed packages, is the installer's own record or launcher.
pub(super) fn is_installers_note(path: &Path) -> bool {
    path.ancestors().any(|it| is_named(it, INSTALLERS_NOTES))
}

/// Whether `path` is in a folder such as `node_modules/.prisma`, which no installer made.
pub(super) fn is_generated_among_packages(path: &Path) -> bool {
    let outermost = path
        .ancestors()
        .skip(1)
        .filter(|it| it.parent().is_some_and(|it| it.ends_with("node_modules")))
        .last();
    outermost.is_some_and(|it| {
        is_named(it, &[".*"])
            && !is_named(it, INSTALLERS_NOTES)
            && !is_named(it, &[".bun", ".deno", ".pnpm", ".store"])
    })
}

/// Whether `path` is a cache by its name.
pub(super) fn is_cache(path: &Path) -> bool {
    is_named(path, CACHES)
}

/// Whether the folder at `path` declares itself a cache, as <https://bford.info/cachedir/> describes.
pub(super) fn is_tagged(path: &Path) -> bool {
    path.join("CACHEDIR.TAG").is_file()
}

/// Whether the ignored file or folder at `path`, in the workspace at `top`, is likely a build's.
pub(super) fn is_output(top: &Path, path: &Path) -> bool {
    is_named(path, OUTPUT_FILES)
        || is_program(&top.join(path))
        || (is_named(path, OUTPUT_FOLDERS) && is_atop_a_project(top, path))
}

/// Whether `path` only has the name of a package manager's folder, as a test's fixture may.
pub(super) fn only_looks_installed(top: &Path, path: &Path) -> bool {
    let is_fixture = path.ancestors().any(|above| is_named(above, FIXTURE_FOLDERS));
    is_named(path, PACKAGE_FOLDERS) && (is_fixture || !is_atop_a_project(top, path))
}

/// Whether `path` is, or links to, a compiled program or library: ELF, or 64-bit Mach-O.
fn is_program(path: &Path) -> bool {
    let mut magic = [0; 4];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut magic)).is_ok();
    is_read && matches!(&magic, b"\x7fELF" | b"\xcf\xfa\xed\xfe")
}

fn is_atop_a_project(top: &Path, path: &Path) -> bool {
    let folder = path.parent().unwrap_or(path);
    let mut entries = fs::read_dir(top.join(folder)).into_iter().flatten().flatten();
    folder.as_os_str().is_empty() || entries.any(|it| is_named(&it.path(), MANIFESTS))
}

/// Patterns, as in `.gitignore`, for the caches and packages that their names give away.
pub(super) fn patterns() -> impl Iterator<Item = String> {
    CACHES.iter().chain(PACKAGE_FOLDERS).chain(&[".venv"]).map(ToString::to_string)
}

/// Whether the last name of `path` fits one of `patterns`, each of which may hold one `*`.
fn is_named(path: &Path, patterns: &[&str]) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    patterns.iter().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == *pattern,
    })
}
