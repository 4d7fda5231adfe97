//! The one way in which git is started.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use bstr::ByteSlice;
use orch_core::diff::{path_bytes, path_text};
use orch_process::{Ending, Launcher, Secrets};

use crate::{Error, Result};

/// The most that one git command may print, and so the size of the largest diff.
pub const MAX_OUTPUT: usize = 512 * 1024 * 1024;

/// How long one git command may take. A first fetch or a `pre-push` hook can need much of it.
pub const TIMEOUT: Duration = Duration::from_secs(60 * 60);

const CONFIG: [(&str, &str); 8] = [
    // Many commands share the repository, so they wait for its locks and start no upkeep.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("core.packedRefsTimeout", "10000"),
    ("core.filesRefLockTimeout", "10000"),
    ("reftable.lockTimeout", "10000"),
    // These would leave a daemon, or files, beside the user's index.
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("submodule.recurse", "false"),
];

const ENV: [(&str, &str); 7] = [
    ("LC_ALL", "C"),
    // Keeps `status` from rewriting the user's index.
    ("GIT_OPTIONAL_LOCKS", "0"),
    // libgit2 ignores replacements, and so does whoever fetches the commits.
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    // ssh would ask on the terminal. This leaves the user's own ssh command as it is.
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("SSH_ASKPASS", "false"),
];

/// What a hook or a shell may have set, that would send git elsewhere or change its answers.
const DROPPED_ENV: [&str; 16] = [
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// One git command, not yet started.
#[must_use]
pub(crate) struct Git {
    launcher: Launcher,
    dir: PathBuf,
    needs: Option<PathBuf>,
    options: Vec<OsString>,
    command: &'static str,
    args: Vec<OsString>,
    stdin: Vec<u8>,
    supervised: bool,
    hooks: bool,
}

impl Git {
    pub(crate) fn new(launcher: &Launcher, dir: &Path, command: &'static str) -> Self {
        let git = Self {
            launcher: DROPPED_ENV.iter().fold(launcher.clone(), Launcher::env_remove).envs(ENV),
            dir: dir.to_owned(),
            needs: None,
            options: Vec::new(),
            command,
            args: Vec::new(),
            stdin: Vec::new(),
            supervised: false,
            hooks: false,
        };
        git.configs(&CONFIG)
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Adds paths in which `*` and `:` mean nothing special.
    pub(crate) fn literal_paths(self, paths: &[impl AsRef<str>]) -> Self {
        let literal = |path: &str| [b":(literal)", &*path_bytes(path)].concat();
        self.args(paths.iter().map(|path| OsString::from_vec(literal(path.as_ref()))))
    }

    pub(crate) fn config(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsString::from(format!("{key}="));
        setting.push(value);
        self.options.extend(["-c".into(), setting]);
        self
    }

    pub(crate) fn configs(self, settings: &[(&str, &str)]) -> Self {
        settings.iter().fold(self, |git, (key, value)| git.config(key, value))
    }

    /// Sets `key` without putting `value` on the command line.
    pub(crate) fn secret_config(mut self, key: &str, value: String) -> Self {
        const VARIABLE: &str = "ORCH_GIT_SECRET";
        self.options.push(format!("--config-env={key}={VARIABLE}").into());
        self.launcher = self.launcher.env(VARIABLE, &value).secrets(Secrets::new([value]));
        self
    }

    pub(crate) fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.launcher = self.launcher.env(name, value);
        self
    }

    pub(crate) fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Fails with [`Error::Gone`] unless `path` exists.
    pub(crate) fn needs(self, path: &Path) -> Self {
        Self { needs: Some(path.to_owned()), ..self }
    }

    /// Uses the launcher's keeper, which doubles the cost of starting. It is for commands that
    /// may run long, or that change files.
    pub(crate) fn supervised(self) -> Self {
        Self { supervised: true, ..self }
    }

    pub(crate) fn with_hooks(self) -> Self {
        Self { hooks: true, ..self }
    }

    /// Runs git, and returns the object id that it prints.
    pub(crate) async fn id<T: FromStr>(self) -> Result<T> {
        let command = self.command;
        let output = self.run().await?;
        let text = output.trim().to_str_lossy();
        text.parse().map_err(|_| Error::Failed { command, message: format!("it printed {text:?}") })
    }

    /// Runs git, and returns what it prints if it succeeds.
    pub(crate) async fn run(self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        if output.code == 0 { Ok(output.stdout) } else { Err(output.error()) }
    }

    /// Runs git until it exits by itself, with whatever status.
    pub(crate) async fn output(self) -> Result<Output> {
        let git = if self.hooks { self } else { self.config("core.hooksPath", "/dev/null") };
        if let Some(path) = git.needs.filter(|path| !path.exists()) {
            return Err(Error::Gone(path));
        }
        let command = git.command;
        let launcher = if git.supervised { git.launcher } else { git.launcher.plain() };
        let child = launcher.command("git").args(git.options).arg(command).args(git.args);
        let child = child.current_dir(git.dir).stdin(git.stdin);
        let output = child.deadline(TIMEOUT).max_stdout(MAX_OUTPUT).output().await;
        let output = output.map_err(|error| match error {
            orch_process::Error::NotFound { .. } => Error::NotInstalled,
            orch_process::Error::NoDirectory { path } => Error::Gone(path),
            error => Error::Run(error),
        })?;
        let message = match output.ending {
            Ending::Exited(code) => {
                return Ok(Output { command, code, stdout: output.stdout, stderr: output.stderr });
            }
            Ending::TooMuchOutput => format!("it printed over {} MiB, the limit", MAX_OUTPUT >> 20),
            ending => format!("it {ending}"),
        };
        Err(Error::Failed { command, message })
    }
}

/// What a git command left behind.
pub(crate) struct Output {
    command: &'static str,
    pub(crate) code: i32,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Output {
    pub(crate) fn error(&self) -> Error {
        let message = match self.stderr.trim_start_matches("fatal: ") {
            "" => format!("it exited with code {}", self.code),
            said => said.to_owned(),
        };
        Error::Failed { command: self.command, message }
    }
}

/// The fields of `-z` output, as text for people.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = String> {
    between_nuls(output).map(|field| field.to_str_lossy().into_owned())
}

/// The fields of `-z` output, as paths that can be given back to git whatever their encoding.
pub(crate) fn paths(output: &[u8]) -> impl Iterator<Item = String> {
    between_nuls(output).map(path_text)
}

pub(crate) fn between_nuls(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    let fields = output.split_inclusive(|byte| *byte == 0);
    fields.map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// A path as git prints it.
pub(crate) fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// A path as [`path_text`] writes it.
pub(crate) fn text_of(path: &Path) -> String {
    path_text(path.as_os_str().as_bytes())
}

/// Paths as input for `-z`.
pub(crate) fn path_list(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<u8> {
    with_nuls(paths.into_iter().map(|path| path.as_ref().as_os_str().as_bytes().to_owned()))
}

/// Input for `-z`.
pub(crate) fn with_nuls(fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| [field.as_ref(), b"\0"].concat()).collect()
}

/// Does work that may take a while, off the runtime's own threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
