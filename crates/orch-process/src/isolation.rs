//! What agents and gates lose from the environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::{Launcher, Secrets};

/// The variable that every [isolated](Launcher::isolated) child finds set.
pub const CHILD_MARKER: &str = "ORCH_ISOLATED";

/// Whether this process descends from an agent or a gate.
///
/// It stops an agent that calls orch by mistake. It is no boundary: a child can unset a variable.
pub fn is_isolated_child() -> bool {
    std::env::var_os(CHILD_MARKER).is_some()
}

const HOST_TOKENS: &[&str] = &[
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "CI_JOB_TOKEN",
    "FORGEJO_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_SERVER_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_API_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_PAT",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "HOMEBREW_GITHUB_API_TOKEN",
];

/// Variables that lead back to the user's checkout, or to a build folder that workspaces would share.
const LOCATIONS: &[&str] = &[
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_TARGET_DIR",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
    "GOWORK",
    "OLDPWD",
    "PWD",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
];

const GIT_LOGINS: &[&str] = &[
    "GIT_CONFIG_PARAMETERS",
    "GIT_SSH",
    "GIT_SSH_COMMAND",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "VSCODE_GIT_IPC_HANDLE",
];

/// A child's git must not leave a garbage collection running in the background.
const NO_BACKGROUND_GC: &[(&str, &str)] = &[("gc.auto", "0"), ("maintenance.auto", "false")];

/// An empty value resets each of these lists.
const NO_GIT_LOGINS: &[(&str, &str)] = &[("credential.helper", ""), ("http.extraHeader", "")];

/// Whether a child may log in to git remotes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum GitCredentials {
    #[default]
    Kept,
    Dropped,
}

impl Launcher {
    /// For agents and gates: drops code-host tokens, git's ways to log in, Temporal's settings and
    /// whatever points at the user's checkout, and sets [`CHILD_MARKER`].
    ///
    /// Keys that stay, such as a model's, are masked in logs. Variables set afterwards are kept.
    pub fn isolated(self) -> Self {
        let mut launcher = self.isolated_with_git_credentials();
        launcher.git_credentials = GitCredentials::Dropped;
        if let Some(socket) = launcher.var("SSH_AUTH_SOCK") {
            launcher.sandbox = launcher.sandbox.map(|sandbox| sandbox.hide(socket));
        }
        launcher.forget_git_logins_in_config();
        GIT_LOGINS
            .iter()
            .fold(launcher, Self::env_remove)
            .git_config(NO_GIT_LOGINS)
            // Set but empty, it also overrides `core.askPass`.
            .env("GIT_ASKPASS", "")
            // A folder that can never exist, so `gh` finds no login and cannot store one.
            .env("GH_CONFIG_DIR", "/var/empty/orch-gh")
    }

    /// Like [`Self::isolated`], but git can still log in, to fetch private dependencies.
    ///
    /// It is only for set-up on a commit that no agent has touched.
    pub fn isolated_with_git_credentials(mut self) -> Self {
        let vars = self.environment.vars();
        for (name, _) in &vars {
            if name.as_encoded_bytes().starts_with(b"TEMPORAL_") {
                self.environment.remove(name);
            }
        }
        let launcher = self.secrets(Secrets::from_vars(vars)).without_tokens(HOST_TOKENS);
        LOCATIONS
            .iter()
            .fold(launcher.leave_virtualenv(), Self::env_remove)
            .git_config(NO_BACKGROUND_GC)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env(CHILD_MARKER, "1")
    }

    /// Removes variables that hold tokens, such as a code host's `token_env`, and masks their values.
    pub fn without_tokens(self, names: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let names: Vec<_> = names.into_iter().collect();
        let values = names.iter().filter_map(|name| self.var(name)?.into_string().ok());
        let tokens = Secrets::new(values);
        names.iter().fold(self.secrets(tokens), Self::env_remove)
    }

    /// The virtualenv or the named conda environment that was active before this launcher was isolated.
    pub fn user_virtualenv(&self) -> Option<&Path> {
        self.virtualenv.as_deref()
    }

    /// An active virtualenv is also on `PATH`, and its editable installs import the user's checkout.
    /// A conda environment stays there, since it holds all kinds of programs.
    fn leave_virtualenv(mut self) -> Self {
        let is_named = self.var("CONDA_DEFAULT_ENV").is_none_or(|name| name != "base");
        let conda = self.var("CONDA_PREFIX").filter(|_| is_named);
        let active = self.var("VIRTUAL_ENV").or(conda).filter(|path| !path.is_empty());
        self.virtualenv = self.virtualenv.take().or(active.map(PathBuf::from));
        let (Some(venv), Some(path)) = (self.var("VIRTUAL_ENV"), self.var("PATH")) else {
            return self;
        };
        let bin = Path::new(&venv).join("bin");
        let rest: Vec<PathBuf> = std::env::split_paths(&path).filter(|dir| *dir != bin).collect();
        self.env("PATH", std::env::join_paths(rest).unwrap_or(path))
    }

    /// Adds git settings after those that the environment already carries.
    fn git_config(mut self, settings: &[(&str, &str)]) -> Self {
        let count = self.git_config_count();
        for (index, (key, value)) in (count..).zip(settings) {
            self.environment.set(format!("GIT_CONFIG_KEY_{index}"), key);
            self.environment.set(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        self.env("GIT_CONFIG_COUNT", (count + settings.len()).to_string())
    }

    /// CI systems pass logins as git settings: a header, a helper or a rewritten URL.
    fn forget_git_logins_in_config(&mut self) {
        for index in 0..self.git_config_count() {
            let name = format!("GIT_CONFIG_KEY_{index}");
            let Some(key) = self.var(&name) else { break };
            let key = key.to_string_lossy().to_lowercase();
            if key.starts_with("credential.") || key.ends_with(".extraheader") || key.contains('@')
            {
                self.environment.set(name, "credential.helper");
                self.environment.set(format!("GIT_CONFIG_VALUE_{index}"), "");
            }
        }
    }

    fn git_config_count(&self) -> usize {
        let count = self.var("GIT_CONFIG_COUNT").and_then(|n| n.to_str()?.parse::<u16>().ok());
        count.map_or(0, usize::from)
    }
}
