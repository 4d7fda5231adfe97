//! Python in a workspace: a virtualenv of its own, which borrows the user's packages.
//!
//! The Python package in `orch_python` does the work, in the steps of [`borrow`] and [`install`].

mod borrow;
mod declared;
mod environment;
mod install;
mod project;
mod script;
mod test_runner;
mod version;

use std::collections::BTreeSet;

use orch_core::policy::Policy;
use orch_process::Launcher;

use self::project::{MARKS, Project};
pub(crate) use self::project::{Manifest, is_requirements};
pub(crate) use self::version::need_of;
use crate::files::{lineage, split};
use crate::{Files, installers, shell};

/// The folder of a workspace that holds its virtualenv. It ignores itself.
const FOLDER: &str = ".orch-python";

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
            minimum: version::minimum(files),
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

    /// Whether the test commands may run Python.
    pub(crate) fn is_tested(&self) -> bool {
        let is_other = self.words.first().is_none_or(|it| OTHER_RUNNERS.contains(&it.as_str()));
        self.is_used && (!is_other || self.words.iter().any(|word| is_python_word(word)))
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
}

fn project_dirs(files: &Files) -> BTreeSet<&str> {
    let top = files.under("requirements").any(is_requirements).then_some("");
    files.projects(MARKS).map(|path| split(path).0).chain(top).collect()
}

fn is_python_word(word: &str) -> bool {
    let name = split(word).1;
    PROGRAMS.contains(&name) || RUNNERS.contains(&name)
}
