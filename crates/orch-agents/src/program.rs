//! Runs an agent's program under a request's limits.

use std::{
    collections::BTreeMap,
    io,
    ops::ControlFlow,
    path::{self, Path, PathBuf},
    time::{Duration, SystemTime},
};

use orch_core::agent::FailureKind;
use orch_process::{Command, Ending, Launcher, Line, Output, Secrets};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use crate::{Request, activity::changed_since, fault::Fault};

/// An agent's command line, and the variables that its settings give it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Program {
    pub(crate) argv: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
}

impl Program {
    pub(crate) fn new(argv: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), env: BTreeMap::new() }
    }

    pub(crate) fn name(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }

    /// How a message names the agent that this program is.
    pub(crate) fn subject(&self, agent: &str) -> String {
        match Path::new(self.name()).file_name().filter(|&program| program != agent) {
            Some(program) => format!("agent {agent} (`{}`)", program.display()),
            None => format!("`{agent}`"),
        }
    }

    /// `launcher` with this program's variables set, and those that are secrets masked.
    pub(crate) fn launcher(&self, launcher: &Launcher) -> Launcher {
        launcher.clone().envs(&self.env).secrets(Secrets::from_vars(&self.env))
    }

    /// The executable, as an absolute path: a relative one would be looked for in the checkout.
    pub(crate) fn locate(&self, launcher: &Launcher) -> Result<PathBuf, Fault> {
        launcher.find(self.name()).and_then(|found| path::absolute(found).ok()).ok_or_else(|| {
            Fault::new(FailureKind::NotInstalled, format!("`{}` was not found", self.name()))
        })
    }

    pub(crate) fn command(&self, launcher: &Launcher) -> Result<Command, Fault> {
        let program = self.locate(launcher)?;
        let mut args: Vec<_> = self.argv[1..].iter().map(PathBuf::from).collect();
        // The checkout must not supply the script either.
        if let Some(at) = script_among(&self.argv[1..], Path::new("")) {
            args[at] = path::absolute(&args[at])?;
        }
        Ok(launcher.command(program).args(&args))
    }
}

const SCRIPT_EXTENSIONS: &[&str] =
    &["bash", "cjs", "jar", "js", "mjs", "php", "pl", "py", "rb", "sh", "ts", "zsh"];

/// Which of a program's arguments is the script that it runs: the first with a script's extension,
/// unless the very first is a path to a file from `folder`.
pub(crate) fn script_among(args: &[String], folder: &Path) -> Option<usize> {
    args.iter().enumerate().position(|(at, arg)| {
        let is_file = at == 0 && arg.contains('/') && folder.join(arg).is_file();
        let is_word = !arg.starts_with('-') && !arg.contains([' ', '\n', '=', ':', '$', '<', '>']);
        let extension = arg.rsplit_once('.').map_or("", |(_, extension)| extension);
        is_file || (is_word && SCRIPT_EXTENSIONS.contains(&extension))
    })
}

/// The folders of one turn.
pub(crate) struct Folders {
    /// The checkout with its links resolved, or an empty folder if there is none.
    pub(crate) work: PathBuf,
    /// A private folder, which is removed after the turn.
    pub(crate) scratch: TempDir,
}

impl Folders {
    pub(crate) fn new(request: &Request) -> io::Result<Self> {
        let scratch = tempfile::Builder::new().prefix("orch-turn-").tempdir()?;
        let empty = scratch.path().join("empty");
        std::fs::create_dir(&empty)?;
        Ok(Self { work: request.checkout.as_ref().unwrap_or(&empty).canonicalize()?, scratch })
    }
}

/// Runs `command` until it ends, a limit of `request` is reached, or `on_line` breaks.
pub(crate) async fn follow(
    mut command: Command,
    request: &Request,
    mut on_line: impl FnMut(Line<'_>) -> ControlFlow<()> + Send,
) -> Result<Output, Fault> {
    let stop = request.cancel.child_token();
    command = command
        .env("ORCH_ROLE", request.role.as_str())
        .deadline(request.timeout)
        .stall_timeout(request.stall_timeout)
        .cancel(stop.clone());
    command = match &request.task {
        Some(task) => command.env("ORCH_TASK", task.as_str()),
        None => command.env_remove("ORCH_TASK"),
    };
    if let Some(transcript) = &request.transcript {
        command = command.log(transcript);
    }
    if let Some(checkout) = request.checkout.clone().filter(|_| request.role.writes()) {
        let period = request.stall_timeout.unwrap_or_default();
        command = command.progress_probe(move || is_busy(checkout.clone(), period));
    }
    let output = command.lines(|line| {
        if on_line(line).is_break() {
            stop.cancel();
        }
    });
    output.await.map_err(|error| match error {
        orch_process::Error::NotFound { .. } => Fault::caused_by(FailureKind::NotInstalled, &error),
        _ => Fault::caused_by(FailureKind::Crashed, &error),
    })
}

async fn is_busy(checkout: PathBuf, period: Duration) -> bool {
    let since = SystemTime::now() - period;
    spawn_blocking(move || changed_since(&checkout, since)).await.unwrap_or(false)
}

/// The limit of `request` that ended the run, if one did.
pub(crate) fn interruption(output: &Output, request: &Request) -> Option<Fault> {
    match output.ending {
        Ending::TimedOut => Some(Fault::timed_out(request)),
        Ending::Stalled => Some(Fault::stalled(request)),
        Ending::Cancelled if request.cancel.is_cancelled() => Some(Fault::cancelled()),
        _ => None,
    }
}
