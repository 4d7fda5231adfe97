//! Python in a workspace: a virtualenv of its own, which borrows the user's packages.
//!
//! The scripts beside this file do the work. `borrow.py` makes the virtualenv, `install.py` adds what
//! the project declares, and `redirect.py` keeps imports away from the user's checkout.

mod project;

use std::collections::BTreeSet;
use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use orch_core::{gate::GateKind, policy::Policy};
use orch_process::{Launcher, quote};
use serde_json::json;

use self::project::{MARKS, Project};
pub(crate) use self::project::{Manifest, is_requirements};
use crate::files::{join, lineage, on_disk, split};
use crate::gate::{Action, name_in};
use crate::toolchain::Need;
use crate::{Files, Gate, Runner, installers, shell};

/// The folder of a workspace that holds its virtualenv. It ignores itself.
const FOLDER: &str = ".orch-python";
/// Where people keep a project's virtualenv. Package managers use the first.
const USUAL_PLACES: &[&str] = &[".venv", "venv"];

const PIP_STEP: &str = "setup-pip";

const BORROW: &str = concat!(include_str!("common.py"), include_str!("borrow.py"));
const INSTALL: &str = concat!(include_str!("common.py"), include_str!("install.py"));
const REDIRECT: &str = include_str!("redirect.py");

/// Test runners that are looked for before a session starts.
const RUNNERS: &[&str] = &["coverage", "nose2", "nox", "pytest", "tox"];
const PROGRAMS: &[&str] = &["pip", "pip3", "python", "python3"];
/// Programs that test another language.
const OTHER_RUNNERS: &[&str] = &[
    "./gradlew",
    "./mvnw",
    "bun",
    "cargo",
    "dotnet",
    "go",
    "gradle",
    "mvn",
    "npm",
    "pnpm",
    "yarn",
];

/// Keeps the environment of each package manager inside the workspace.
const MANAGER_SETTINGS: &[(&str, &str)] = &[
    ("PDM_IGNORE_ACTIVE_VENV", "true"),
    ("PDM_INSTALL_CACHE", "false"),
    ("PDM_USE_VENV", "true"),
    ("PDM_VENV_IN_PROJECT", "true"),
    ("PIPENV_VENV_IN_PROJECT", "1"),
    ("POETRY_VIRTUALENVS_CREATE", "true"),
    ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
];

/// Variables with which an installer would write to the user's environment.
const USER_DESTINATIONS: &[&str] = &[
    "CONDA_DEFAULT_ENV",
    "CONDA_PREFIX",
    "PIP_PREFIX",
    "PIP_TARGET",
    "PIP_USER",
    "PIPENV_ACTIVE",
    "POETRY_ACTIVE",
    "UV_SYSTEM_PYTHON",
];

/// The Python side of a tree's set-up.
#[derive(Debug, Clone)]
pub(crate) struct Python {
    projects: Vec<Project>,
    /// The folders whose packages a package manager installs, and its command.
    managed: Vec<(String, String)>,
    /// The words of the test commands.
    words: Vec<String>,
    minimum: Option<u32>,
    is_used: bool,
    has_own_setup: bool,
}

impl Python {
    pub(crate) fn new(policy: &Policy, files: &Files) -> Self {
        let tests = [&policy.gates.integration_test_command, &policy.gates.task_test_command];
        let words = tests.into_iter().flatten().flat_map(|it| shell::commands(it).concat());
        let words: Vec<_> = words.map(str::to_owned).collect();
        let setup = policy.workspace.setup.as_deref().unwrap_or_default();
        let managed = installers::of(files).into_iter().filter(|(_, it)| it.is_python());
        let managed = managed.filter(|_| policy.workspace.setup.is_none());
        Self {
            projects: project_dirs(files).into_iter().map(|dir| Project::new(files, dir)).collect(),
            managed: managed.map(|(dir, it)| (dir.into(), it.command(files, dir))).collect(),
            minimum: minimum(files),
            is_used: files.matching(&["*.py"]).next().is_some()
                || words.iter().any(|word| is_python_word(word))
                || setup.split_whitespace().any(is_python_word),
            words,
            has_own_setup: !setup.trim().is_empty(),
        }
    }

    /// Whether the workspace gets a virtualenv. An active one may hold tools for any language.
    pub(crate) fn applies(&self, launcher: &Launcher) -> bool {
        self.is_used || launcher.user_virtualenv().is_some()
    }

    /// `launcher` with the workspace's virtualenvs in place of the user's.
    pub(crate) fn environment(&self, mut launcher: Launcher, workspace: &Path) -> Launcher {
        launcher = launcher.envs(MANAGER_SETTINGS.iter().copied());
        if !self.has_own_setup {
            launcher = launcher.env("PIP_REQUIRE_VIRTUALENV", "true");
        }
        if !self.applies(&launcher) {
            return launcher;
        }
        let venv = workspace.join(FOLDER).join("venv");
        launcher = USER_DESTINATIONS.iter().fold(launcher, Launcher::env_remove);
        if let Some(theirs) = launcher.user_virtualenv().map(Path::to_owned) {
            launcher = launcher.read_only(theirs);
        }
        launcher = launcher.prepend("PYTHONPATH", workspace.join(FOLDER).join("startup"));
        launcher = launcher.prepend("PATH", venv.join("bin"));
        match self.main_managed().map(|(dir, _)| dir.as_str()).or(self.has_own_setup.then_some(""))
        {
            Some(dir) => launcher.prepend("PATH", on_disk(workspace, &join(dir, ".venv/bin"))),
            None if self.managed.is_empty() => launcher.env("VIRTUAL_ENV", venv),
            None => launcher,
        }
    }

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
        let settings = json!({
            "folder": FOLDER,
            "checkout": launcher.user_checkout().map(Path::to_string_lossy),
            "projects": self.projects,
            "minimum": [3, self.minimum.unwrap_or(0)],
            "aliases": places.filter(|_| is_ours).collect::<Vec<_>>(),
            "script": BORROW,
            "redirect": REDIRECT,
        });
        let script = format!(
            "unset PYTHONPATH VIRTUAL_ENV; PATH={} exec {} -c {}",
            quote(&user_path(runner).to_string_lossy()),
            quote(&python.to_string_lossy()),
            quote(BORROW)
        );
        Some(Gate {
            name: "setup-python".into(),
            command: format!("make a virtualenv that borrows the packages of {}", python.display()),
            kind: GateKind::Setup,
            needs: Vec::new(),
            action: Action::Script { script, stdin: settings.to_string() },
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

    /// A step for each tested project that no package manager looks after, and its folder.
    pub(crate) fn installs(&self) -> impl Iterator<Item = (&str, Gate)> {
        self.tested().filter(|project| project.declares_anything()).map(|project| {
            let settings = json!({ "folder": FOLDER, "project": project });
            let gate = Gate {
                name: name_in(PIP_STEP, &project.dir),
                command: "pip install what the project declares and your environment lacks".into(),
                kind: GateKind::Setup,
                needs: vec![need(self.minimum)],
                action: Action::Script {
                    script: format!("exec {FOLDER}/venv/bin/python -c {}", quote(INSTALL)),
                    stdin: settings.to_string(),
                },
            };
            (project.dir.as_str(), gate)
        })
    }

    /// The names that those steps could have in `files`.
    pub(crate) fn install_names(files: &Files) -> impl Iterator<Item = String> {
        project_dirs(files).into_iter().map(|dir| name_in(PIP_STEP, dir))
    }

    /// Whether the test commands may run Python.
    pub(crate) fn is_tested(&self) -> bool {
        let is_other = self.words.first().is_none_or(|it| OTHER_RUNNERS.contains(&it.as_str()));
        self.is_used && (!is_other || self.words.iter().any(|word| is_python_word(word)))
    }

    /// The test runner that `command` names, as something to look for once set-up has run.
    pub(crate) fn runner_of(&self, command: &str) -> Option<Need> {
        let commands = shell::commands(command);
        // An earlier command may install it, or activate an environment that has it.
        let words = commands.iter().find(|words| words[0] != "cd")?;
        let (runner, probe) = match words[..] {
            [python, "-m", runner, ..] if PROGRAMS.contains(&python) => {
                (runner, format!("{python} -c 'import {runner}'"))
            }
            ["uv" | "poetry" | "pdm" | "pipenv", "run", runner, ..]
                if self.main_managed().is_some() =>
            {
                (runner, format!("python -c 'import {runner}'"))
            }
            [runner, ..] => (runner, format!("command -v {runner}")),
            [] => return None,
        };
        let need = Need::installed(runner, &probe).with_setup(self.setup_with(runner));
        RUNNERS.contains(&runner).then_some(need)
    }

    /// A `workspace.setup` that installs the project and `package`.
    fn setup_with(&self, package: &str) -> String {
        let within = |dir: &str, command: String| match dir {
            "" => command,
            _ => format!("cd {} && {command}", quote(dir)),
        };
        if let Some((dir, command)) = self.main_managed() {
            let pip = match command.starts_with("uv ") {
                true => "uv pip".to_owned(),
                false => format!("\"$ORCH_WORKSPACE\"/{FOLDER}/venv/bin/pip --python .venv"),
            };
            return within(dir, format!("{command} && {pip} install {package}"));
        }
        let project = self.tested().next();
        let files = project.iter().flat_map(|it| &it.requirements).flat_map(|it| &it.files);
        let mut arguments: String = files.map(|file| format!("-r {} ", quote(file))).collect();
        if project.is_some_and(|it| !it.build_requires.is_empty()) {
            arguments += "-e . ";
        }
        let dir = project.map_or("", |it| &it.dir);
        within(dir, format!("python3 -m pip install {arguments}{package}"))
    }

    /// The projects without a package manager that the tests are of: the one at the top, those whose
    /// folder a test command names, or else the only one.
    fn tested(&self) -> impl Iterator<Item = &Project> {
        let is_managed = |dir| lineage(dir).any(|it| self.managed.iter().any(|(m, _)| m == it));
        let is_chosen = |dir: &str| dir.is_empty() || self.names(dir) || self.projects.len() == 1;
        let projects = self.projects.iter().filter(|_| self.is_tested());
        projects.filter(move |project| is_chosen(&project.dir) && !is_managed(&project.dir))
    }

    /// The managed project whose programs go on `PATH`, chosen as [`Self::tested`] chooses.
    fn main_managed(&self) -> Option<&(String, String)> {
        let find = |is_it: &dyn Fn(&str) -> bool| self.managed.iter().find(|(dir, _)| is_it(dir));
        find(&|dir| dir.is_empty())
            .or_else(|| find(&|dir| self.names(dir)))
            .or_else(|| find(&|_| self.managed.len() == 1 && self.projects.len() <= 1))
    }

    fn names(&self, dir: &str) -> bool {
        let paths = self.words.iter().map(|word| word.trim_start_matches("./"));
        paths.flat_map(lineage).any(|folder| folder == dir)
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

/// A `python3` that is new enough for the projects of `files`.
pub(crate) fn need_of(files: &Files) -> Need {
    need(minimum(files))
}

fn need(minimum: Option<u32>) -> Need {
    let Some(minor) = minimum else { return Need::program("python3") };
    let probe = format!("python3 -I -c 'import sys; sys.exit(sys.version_info < (3, {minor}))'");
    let reason = format!("`python3` is not Python 3.{minor} or later, as the project asks");
    Need::probed("python3", &probe, &reason)
}

/// The minor version of the oldest Python 3 that suits every project of `files`.
fn minimum(files: &Files) -> Option<u32> {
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

fn project_dirs(files: &Files) -> BTreeSet<&str> {
    let top = files.under("requirements").any(is_requirements).then_some("");
    files.projects(MARKS).map(|path| split(path).0).chain(top).collect()
}

fn is_python_word(word: &str) -> bool {
    let name = split(word).1;
    PROGRAMS.contains(&name) || RUNNERS.contains(&name)
}

/// The runner's `PATH` without the folders of its workspace.
fn user_path(runner: &Runner) -> std::ffi::OsString {
    let path = runner.launcher.var("PATH").unwrap_or_default();
    let outside = std::env::split_paths(&path).filter(|dir| !dir.starts_with(&runner.dir));
    std::env::join_paths(outside).unwrap_or_default()
}
