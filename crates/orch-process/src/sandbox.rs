//! Hiding and protecting paths with bubblewrap.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;
use crate::isolation::GitCredentials;

/// What git and ssh log in with, relative to the home folder. `gh` can be git's credential helper.
const GIT_CREDENTIAL_FILES: &[&str] = &[
    ".cache/git/credential",
    ".config/gh",
    ".config/git/credentials",
    ".git-credential-cache",
    ".git-credentials",
    ".netrc",
    ".ssh",
];

/// Other logins that neither a build nor a model needs.
const OTHER_CREDENTIAL_FILES: &[&str] = &[
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/glab-cli",
    ".config/hub",
    ".config/tea",
    ".config/temporalio",
    ".gem/credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".password-store",
    ".pypirc",
];

/// Settings in the home folder that choose programs for git, orch or a shell to run later.
const SETTINGS_FILES: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".config/fish",
    ".config/git",
    ".config/orch",
    ".gitconfig",
    ".profile",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Everything stays as it is, the network and process ids included, but for the mounts that follow.
///
/// The user namespace keeps the child out of our `/proc` entries. Root would keep its capabilities
/// there, and could undo the mounts.
const BASE: &[&str] = &["--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"];

/// Root needs this one capability to map itself into a nested sandbox, as Codex does.
const NESTING_AS_ROOT: &[&str] = &["--cap-add", "CAP_SETFCAP"];

const PROBE_DEADLINE: Duration = Duration::from_secs(30);

/// Whether agents and gates run under bubblewrap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    /// Use it where it works.
    #[default]
    Auto,
    /// Refuse to run without it.
    Required,
    /// Never use it.
    Off,
}

/// How far children are kept from what is the user's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IsolationLevel {
    /// Credentials are dropped from the environment, but stored logins can still be read.
    #[default]
    Environment,
    /// Bubblewrap also hides credential files and protects paths.
    Sandbox,
}

impl fmt::Display for IsolationLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Environment => "environment",
            Self::Sandbox => "sandbox",
        })
    }
}

/// Why bubblewrap cannot be used here.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SandboxUnavailable {
    /// It is not on `PATH`.
    #[error("bubblewrap (`bwrap`) is not installed")]
    NotInstalled,
    /// It could not make a sandbox, most often because user namespaces are restricted.
    #[error("bubblewrap does not work here: {0}")]
    Broken(String),
}

/// Paths to hide or protect, and the means to do so if this machine has them.
///
/// The rule for the deepest path wins, and for one path the last. A path that does not exist when a
/// child starts is left alone, so protect a folder rather than a file that comes and goes. The
/// default enforces nothing.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Sandbox {
    bwrap: Option<PathBuf>,
    unavailable: Option<SandboxUnavailable>,
    rules: Vec<(PathBuf, Access)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Access {
    Writable,
    ReadOnly,
    Hidden,
    /// Hidden unless the child keeps git's credentials.
    GitCredential,
}

impl Sandbox {
    /// Tries bubblewrap from `launcher`'s `PATH`. Fails only if `mode` requires it.
    pub async fn probe(mode: SandboxMode, launcher: &Launcher) -> Result<Self, SandboxUnavailable> {
        if mode == SandboxMode::Off {
            return Ok(Self::default());
        }
        match Self::try_bubblewrap(launcher).await {
            Err(why) if mode == SandboxMode::Auto => {
                Ok(Self { unavailable: Some(why), ..Self::default() })
            }
            tried => tried,
        }
    }

    /// The level that applies to isolated children in this sandbox.
    pub fn level(&self) -> IsolationLevel {
        if self.bwrap.is_some() { IsolationLevel::Sandbox } else { IsolationLevel::Environment }
    }

    /// Why [`SandboxMode::Auto`] went without bubblewrap, if it did.
    pub fn unavailable(&self) -> Option<&SandboxUnavailable> {
        self.unavailable.as_ref()
    }

    /// Hides the usual credential files under `home`, and makes its git, orch and shell settings
    /// read-only. Agents' own logins stay, since they need them.
    pub fn protect_home(mut self, home: &Path) -> Self {
        for (files, access) in [
            (SETTINGS_FILES, Access::ReadOnly),
            (GIT_CREDENTIAL_FILES, Access::GitCredential),
            (OTHER_CREDENTIAL_FILES, Access::Hidden),
        ] {
            self.rules.extend(files.iter().map(|file| (home.join(file), access)));
        }
        self
    }

    /// Makes a file or folder look empty.
    pub fn hide(self, path: impl Into<PathBuf>) -> Self {
        self.rule(path.into(), Access::Hidden)
    }

    /// Forbids changes to a file or folder.
    pub fn read_only(self, path: impl Into<PathBuf>) -> Self {
        self.rule(path.into(), Access::ReadOnly)
    }

    /// Makes an exception inside a hidden or read-only folder.
    pub fn writable(self, path: impl Into<PathBuf>) -> Self {
        self.rule(path.into(), Access::Writable)
    }

    fn rule(mut self, path: PathBuf, access: Access) -> Self {
        self.rules.push((path, access));
        self
    }

    async fn try_bubblewrap(launcher: &Launcher) -> Result<Self, SandboxUnavailable> {
        let bwrap = launcher.find("bwrap").ok_or(SandboxUnavailable::NotInstalled)?;
        let sandbox = Self { bwrap: Some(bwrap), ..Self::default() };
        let trial = launcher.clone().plain().sandbox(sandbox.clone()).shell(":");
        match trial.deadline(PROBE_DEADLINE).run().await {
            Ok(output) if output.success() => Ok(sandbox),
            Ok(output) if output.stderr.is_empty() => {
                Err(SandboxUnavailable::Broken(format!("it {}", output.ending)))
            }
            Ok(output) => Err(SandboxUnavailable::Broken(output.stderr)),
            Err(error) => Err(SandboxUnavailable::Broken(error.to_string())),
        }
    }

    /// The words that go before a command, which are none without bubblewrap.
    pub(crate) fn wrapper(&self, git_credentials: GitCredentials) -> Vec<OsString> {
        let Some(bwrap) = &self.bwrap else { return Vec::new() };
        let mut words = vec![bwrap.into()];
        words.extend(BASE.iter().map(Into::into));
        if nix::unistd::geteuid().is_root() {
            words.extend(NESTING_AS_ROOT.iter().map(Into::into));
        }
        // Sorted by real path, a folder is mounted before what lies inside it.
        let mounts: BTreeMap<PathBuf, Access> = self
            .rules
            .iter()
            .filter(|(_, access)| {
                *access != Access::GitCredential || git_credentials == GitCredentials::Dropped
            })
            .filter_map(|(path, access)| Some((path.canonicalize().ok()?, *access)))
            .collect();
        for (path, access) in mounts {
            match access {
                Access::Writable => words.extend(["--bind".into(), (&path).into()]),
                Access::ReadOnly => words.extend(["--ro-bind".into(), (&path).into()]),
                _ if path.is_dir() => words.push("--tmpfs".into()),
                _ => words.extend(["--dev-bind".into(), "/dev/null".into()]),
            }
            words.push(path.into());
        }
        words.push("--".into());
        words
    }
}
