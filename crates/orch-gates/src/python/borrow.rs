//! The step that makes a workspace's virtualenv from the user's Python.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use orch_core::gate::GateKind;
use orch_process::quote;
use serde_json::json;

use super::declared::Declared;
use super::{FOLDER, Python, RUNNERS, script};
use crate::files::{join, on_disk};
use crate::gate::Action;
use crate::{Gate, Runner};

/// Where people keep a project's virtualenv. Package managers use the first.
const USUAL_PLACES: &[&str] = &[".venv", "venv"];

impl Python {
    /// The step that makes the virtualenv. There is none without a Python to make it from.
    pub(crate) fn borrow(&self, runner: &Runner) -> Option<Gate> {
        let launcher = &runner.launcher;
        let python = self.interpreter(runner)?;
        // A test command may name the user's virtualenv by its place in the checkout.
        let theirs = launcher.user_virtualenv().zip(launcher.user_checkout());
        let theirs = theirs.and_then(|(venv, checkout)| venv.strip_prefix(checkout).ok()?.to_str());
        let is_named = |place: &&str| {
            let bin = format!("{place}/bin/");
            self.words.iter().any(|word| word.trim_start_matches("./").starts_with(&bin))
        };
        let places = USUAL_PLACES.iter().copied().chain(theirs).filter(is_named);
        let is_ours = self.managed.is_empty() && !self.has_own_setup;
        let declared = |top: &Path| -> BTreeMap<_, _> {
            let dirs = self.projects.iter().map(|project| project.dir.as_str()).chain([""]);
            dirs.map(|dir| (dir, Declared::read(top, dir))).collect()
        };
        let builders = self.projects.iter().flat_map(|project| &project.build_requires);
        let tools = builders.map(String::as_str).chain(RUNNERS.iter().copied()).chain(["pip"]);
        let settings = json!({
            "folder": FOLDER,
            "checkout": launcher.user_checkout().map(Path::to_string_lossy),
            "projects": self.projects,
            "in_checkout": launcher.user_checkout().map(declared).unwrap_or_default(),
            "in_workspace": declared(&runner.dir),
            "tools": tools.collect::<Vec<_>>(),
            "aliases": places.filter(|_| is_ours).collect::<Vec<_>>(),
        });
        let script = format!(
            "unset PYTHONPATH VIRTUAL_ENV; PATH={} exec {}",
            quote(&user_path(runner).to_string_lossy()),
            script::command(&python.to_string_lossy())
        );
        Some(Gate {
            name: "setup-python".into(),
            command: format!("make a virtualenv that borrows the packages of {}", python.display()),
            kind: GateKind::Setup,
            needs: Vec::new(),
            action: Action::Script {
                script,
                stdin: script::input("borrow", self.minimum, &settings),
            },
        })
    }

    /// Hashes which environment is borrowed, and the names and versions of its packages.
    pub(crate) fn hash_borrowed(&self, runner: &Runner, hasher: &mut impl Hasher) {
        let Some(python) = self.interpreter(runner) else { return };
        let list = |dir: PathBuf| {
            let entries = fs::read_dir(dir).into_iter().flatten().flatten();
            let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
            paths.retain(|path| !path.ends_with("__pycache__"));
            paths.sort();
            paths
        };
        let prefix = python.ancestors().nth(2).unwrap_or(&python);
        let user = runner.launcher.var("HOME").map(|home| Path::new(&home).join(".local"));
        // A shim of pyenv stands for one of its versions.
        let prefixes = list(prefix.join("versions")).into_iter().chain([prefix.into()]).chain(user);
        for version in prefixes.flat_map(|prefix| list(prefix.join("lib"))) {
            if version.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"python3")) {
                (list(version.join("site-packages")), list(version.join("dist-packages")))
                    .hash(hasher);
            }
        }
        (python.canonicalize().ok(), fs::read(prefix.join("version")).ok()).hash(hasher);
        runner.launcher.var("PYENV_VERSION").hash(hasher);
    }

    /// The user's Python: that of the active environment, of the checkout's virtualenv, or on `PATH`.
    fn interpreter(&self, runner: &Runner) -> Option<PathBuf> {
        let launcher = &runner.launcher;
        if !self.applies(launcher) {
            return None;
        }
        let dirs = std::iter::once("").chain(self.tested().map(|project| project.dir.as_str()));
        let places = dirs.flat_map(|dir| USUAL_PLACES.iter().map(move |place| join(dir, place)));
        let kept = places.filter_map(|place| Some(on_disk(launcher.user_checkout()?, &place)));
        let environments = launcher.user_virtualenv().map(Path::to_owned).into_iter().chain(kept);
        let mut pythons = environments.map(|environment| environment.join("bin/python3"));
        (pythons.find(|python| python.is_file()))
            .or_else(|| launcher.clone().env("PATH", user_path(runner)).find("python3"))
    }
}

/// The runner's `PATH` without the folders of its workspace.
fn user_path(runner: &Runner) -> std::ffi::OsString {
    let path = runner.launcher.var("PATH").unwrap_or_default();
    let outside = std::env::split_paths(&path).filter(|dir| !dir.starts_with(&runner.dir));
    std::env::join_paths(outside).unwrap_or_default()
}
