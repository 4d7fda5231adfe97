//! The variables with which a workspace's programs use its virtualenvs, and not the user's.

use std::path::Path;

use orch_process::Launcher;

use super::{FOLDER, Python};
use crate::files::{join, on_disk};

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

impl Python {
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
}
