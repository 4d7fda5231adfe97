//! The description of one child.

use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use tokio_util::sync::CancellationToken;

use crate::lines::Splitter;
use crate::log::open_log;
use crate::supervise::{Limits, supervise};
use crate::{Ending, Error, Launcher, Line, Output};

/// The default for [`Command::max_stdout`].
pub const MAX_STDOUT: usize = 256 * 1024 * 1024;

/// The default for [`Command::max_line`].
pub const MAX_LINE: usize = 16 * 1024 * 1024;

/// One child, not yet started. Made by [`Launcher::command`] or [`Launcher::shell`].
#[must_use]
pub struct Command {
    pub(crate) launcher: Launcher,
    program: OsString,
    args: Vec<OsString>,
    dir: Option<PathBuf>,
    pub(crate) stdin: Vec<u8>,
    pub(crate) limits: Limits,
    pub(crate) log: Option<PathBuf>,
    pub(crate) stdout_via_file: bool,
    pub(crate) merge_stderr: bool,
    max_stdout: usize,
    max_line: usize,
}

impl Command {
    /// Runs the child and keeps its stdout, up to [`Self::max_stdout`].
    pub async fn output(self) -> Result<Output, Error> {
        let limit = self.max_stdout;
        let mut stdout = Vec::new();
        let output = supervise(self, &mut |chunk| {
            let room = limit - stdout.len();
            stdout.extend_from_slice(&chunk[..chunk.len().min(room)]);
            if chunk.len() > room { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .await?;
        Ok(Output { stdout, ..output })
    }

    /// Runs the child and hands over each line of its stdout as it arrives.
    pub async fn lines(self, on_line: impl FnMut(Line<'_>) + Send) -> Result<Output, Error> {
        let mut splitter = Splitter::new(self.max_line, on_line);
        let output = supervise(self, &mut |chunk| {
            splitter.push(chunk);
            ControlFlow::Continue(())
        })
        .await?;
        splitter.finish();
        Ok(output)
    }

    /// Runs the child and keeps none of its stdout, except in the [log](Self::log).
    pub async fn run(self) -> Result<Output, Error> {
        supervise(self, &mut |_| ControlFlow::Continue(())).await
    }

    /// Runs a program that the user works in, such as an editor, on our own terminal.
    ///
    /// It is the user's to stop, so no keeper, limit or log applies.
    pub async fn interactive(self) -> Result<Ending, Error> {
        let status = self.process(&self.command_line()?).status().await;
        status.map(Ending::from).map_err(|source| self.start_error(source))
    }

    /// Starts a program that outlives us, and returns its process id.
    ///
    /// No keeper or limit applies, and its output goes to the [log](Self::log) unmasked.
    pub fn detach(self) -> Result<u32, Error> {
        let output = || match &self.log {
            Some(path) => open_log(path).map(Stdio::from),
            None => Ok(Stdio::null()),
        };
        let mut process = self.process(&self.command_line()?).into_std();
        process.stdin(Stdio::null()).stdout(output()?).stderr(output()?);
        std::os::unix::process::CommandExt::process_group(&mut process, 0);
        process.spawn().map(|child| child.id()).map_err(|source| self.start_error(source))
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    /// Adds several arguments.
    pub fn args(self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Sets the folder to start in.
    pub fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.launcher = self.launcher.env(name, value);
        self
    }

    /// Sets several variables.
    pub fn envs(
        mut self,
        vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.launcher = self.launcher.envs(vars);
        self
    }

    /// Removes a variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.launcher = self.launcher.env_remove(name);
        self
    }

    /// Gives the child these bytes, then end of file. It need not read them all.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Stops the child once it has run this long. Time that the machine sleeps does not count.
    pub fn deadline(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.limits.deadline = limit.into();
        self
    }

    /// Stops the child once it has printed nothing for this long, sleep aside.
    pub fn stall_timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.limits.stall = limit.into();
        self
    }

    /// Asks `probe` before a silent child is declared stalled; `true` grants it another period.
    pub fn progress_probe<F>(mut self, mut probe: impl FnMut() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.limits.probe = Some(Box::new(move || Box::pin(probe())));
        self
    }

    /// Stops the child when `token` is cancelled. If it already is, the child never starts.
    pub fn cancel(mut self, token: CancellationToken) -> Self {
        self.limits.cancel = token;
        self
    }

    /// Sets how much stdout [`Self::output`] accepts before it stops the child.
    pub fn max_stdout(mut self, bytes: usize) -> Self {
        self.max_stdout = bytes;
        self
    }

    /// Sets how much of one line [`Self::lines`] keeps.
    pub fn max_line(mut self, bytes: usize) -> Self {
        self.max_line = bytes;
        self
    }

    /// Appends stdout to a file as it arrives, with secrets masked. Creates the file's folder.
    ///
    /// Past [`MAX_LOG`](crate::MAX_LOG) bytes, only the last MiB is added, when the child ends.
    pub fn log(mut self, path: impl Into<PathBuf>) -> Self {
        self.log = Some(path.into());
        self
    }

    /// Sends stderr wherever stdout goes, in the order written, like `2>&1`.
    pub fn merge_stderr(mut self) -> Self {
        self.merge_stderr = true;
        self
    }

    /// Makes stdout a temporary file that we follow, for a child that exits without flushing a pipe.
    pub fn stdout_via_file(mut self) -> Self {
        self.stdout_via_file = true;
        self
    }

    pub(crate) fn new(launcher: Launcher, program: OsString) -> Self {
        Self {
            launcher,
            program,
            args: Vec::new(),
            dir: None,
            stdin: Vec::new(),
            limits: Limits::default(),
            log: None,
            stdout_via_file: false,
            merge_stderr: false,
            max_stdout: MAX_STDOUT,
            max_line: MAX_LINE,
        }
    }

    /// The sandbox's words, if any, then the program and its arguments.
    pub(crate) fn command_line(&self) -> Result<Vec<OsString>, Error> {
        let Launcher { sandbox, git_credentials, .. } = &self.launcher;
        let mut words = sandbox.as_ref().map(|s| s.wrapper(*git_credentials)).unwrap_or_default();
        // Bubblewrap reports a missing program as exit code 1, which the program might also use.
        let dir = self.dir.as_deref().unwrap_or(Path::new(""));
        if !words.is_empty() && self.launcher.find_from(dir, &self.program).is_none() {
            return Err(self.start_error(io::ErrorKind::NotFound.into()));
        }
        words.push(self.program.clone());
        words.extend(self.args.iter().cloned());
        Ok(words)
    }

    /// `words` as a process in this command's folder and environment.
    pub(crate) fn process(&self, words: &[OsString]) -> tokio::process::Command {
        // Given a bare name and an edited `PATH`, std falls back from posix_spawn to a slow fork.
        let found = self.launcher.find(&words[0]).filter(|path| path.is_absolute());
        let mut process = tokio::process::Command::new(found.unwrap_or_else(|| (&words[0]).into()));
        process.args(&words[1..]);
        self.launcher.environment.apply(&mut process);
        if let Some(dir) = &self.dir {
            process.current_dir(dir);
        }
        process
    }

    /// The system says "not found" for a missing folder as well as for a missing program.
    pub(crate) fn start_error(&self, source: io::Error) -> Error {
        match &self.dir {
            Some(dir) if !dir.is_dir() => Error::NoDirectory { path: dir.clone() },
            _ if source.kind() == io::ErrorKind::NotFound => {
                Error::NotFound { program: self.program.to_string_lossy().into() }
            }
            _ => self.io_error(source),
        }
    }

    pub(crate) fn io_error(&self, source: io::Error) -> Error {
        Error::Io { program: self.program.to_string_lossy().into(), source }
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("program", &self.program)
            .field("dir", &self.dir)
            .finish_non_exhaustive()
    }
}
