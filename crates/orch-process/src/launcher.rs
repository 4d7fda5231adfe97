//! How children start.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::environment::Environment;
use crate::isolation::GitCredentials;
use crate::{Command, Sandbox, Secrets};

/// What a family of children has in common: keeper, environment, sandbox and secrets.
///
/// The default is the cheap path, meant for short children such as git: one spawn into a new process
/// group, with our own environment.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Launcher {
    pub(crate) keeper: Vec<OsString>,
    pub(crate) hold: Option<PathBuf>,
    pub(crate) environment: Environment,
    pub(crate) git_credentials: GitCredentials,
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) secrets: Secrets,
    pub(crate) checkout: Option<PathBuf>,
    pub(crate) virtualenv: Option<PathBuf>,
}

impl Launcher {
    /// Describes a run of `program`, which is looked up on the child's `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(self.clone(), program.as_ref().into())
    }

    /// Describes a run of `text` under `sh -c`. See [`quote`] for putting a value into it.
    pub fn shell(&self, text: impl AsRef<OsStr>) -> Command {
        self.command("/bin/sh").arg("-c").arg(text)
    }

    /// Starts each child under a keeper: a command line that ends up in [`crate::keeper_main`].
    pub fn keeper(mut self, command_line: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.keeper = command_line.into_iter().map(|word| word.as_ref().into()).collect();
        self
    }

    /// The same environment and secrets with no keeper and no sandbox, for short trusted children.
    pub fn plain(self) -> Self {
        Self { keeper: Vec::new(), hold: None, sandbox: None, ..self }
    }

    /// Has the keeper hold a shared lock on `file` until the child's whole tree is gone.
    ///
    /// If we are killed, the next user of a workspace can [wait](crate::wait_for_release) for our
    /// children that way. Without a keeper it has no effect.
    pub fn hold(mut self, file: impl Into<PathBuf>) -> Self {
        self.hold = Some(file.into());
        self
    }

    /// Sets a variable for every child.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.set(name, value);
        self
    }

    /// Sets several variables for every child.
    pub fn envs(
        self,
        vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        vars.into_iter().fold(self, |launcher, (name, value)| launcher.env(name, value))
    }

    /// Keeps a variable from every child.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.environment.remove(name);
        self
    }

    /// Starts children from an empty environment, forgetting the edits so far.
    pub fn env_clear(mut self) -> Self {
        self.environment = Environment::cleared();
        self
    }

    /// Runs children in `sandbox`, in place of any earlier one.
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.sandbox = Some(sandbox);
        self
    }

    /// Lets children write to `path` even where the sandbox, if there is one, would forbid it.
    pub fn writable(mut self, path: impl Into<PathBuf>) -> Self {
        self.sandbox = self.sandbox.map(|sandbox| sandbox.writable(path));
        self
    }

    /// Forbids children to write to `path`, if there is a sandbox.
    pub fn read_only(mut self, path: impl Into<PathBuf>) -> Self {
        self.sandbox = self.sandbox.map(|sandbox| sandbox.read_only(path));
        self
    }

    /// Makes `path` look empty to children, if there is a sandbox.
    pub fn hide(mut self, path: impl Into<PathBuf>) -> Self {
        self.sandbox = self.sandbox.map(|sandbox| sandbox.hide(path));
        self
    }

    /// Adds values to mask in logs and in [`crate::Output::stderr`].
    pub fn secrets(mut self, secrets: Secrets) -> Self {
        self.secrets = self.secrets.and(&secrets);
        self
    }

    /// Everything that this launcher masks.
    pub fn known_secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The value of a variable as a child would see it.
    pub fn var(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        self.environment.get(name)
    }

    /// The executable that a child named `program` would be.
    pub fn find(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        self.find_from(Path::new(""), program.as_ref())
    }

    pub(crate) fn find_from(&self, dir: &Path, program: &OsStr) -> Option<PathBuf> {
        if program.as_bytes().contains(&b'/') {
            // One that is there but cannot be executed deserves the system's own complaint.
            return Some(dir.join(program)).filter(|path| path.is_file());
        }
        std::env::split_paths(&self.var("PATH")?)
            .map(|folder| dir.join(folder).join(program))
            .find(|path| path.is_file() && access(path, AccessFlags::X_OK).is_ok())
    }
}

/// Makes `word` a single literal word of a shell command.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:@+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}
