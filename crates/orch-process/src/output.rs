//! How a child ended, or why we could not run it.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

/// How many bytes from the end of stderr are kept.
pub const STDERR_TAIL: usize = 16 * 1024;

/// What is left of a child once its tree is gone.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub ending: Ending,
    /// What it printed, unmasked. Only [`crate::Command::output`] fills this.
    pub stdout: Vec<u8>,
    /// The last [`STDERR_TAIL`] bytes of stderr, masked and trimmed.
    pub stderr: String,
    /// How long it ran.
    pub elapsed: Duration,
}

impl Output {
    /// Whether the child exited with zero.
    pub fn success(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// The exit code, if the child exited by itself.
    pub fn code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        }
    }
}

/// How a child ended. It displays as the rest of a sentence that starts with the child's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It exited with this code.
    Exited(i32),
    /// This signal, which we did not send, killed it.
    Signalled(i32),
    /// We stopped it at its deadline.
    TimedOut,
    /// We stopped it because it showed no sign of life for too long.
    Stalled,
    /// We stopped it because its token was cancelled.
    Cancelled,
    /// We stopped it because it printed more than [`crate::Command::max_stdout`].
    TooMuchOutput,
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Exited(code),
            None => Self::Signalled(status.signal().unwrap_or_default()),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("ran out of time"),
            Self::Stalled => f.write_str("stalled"),
            Self::Cancelled => f.write_str("was cancelled"),
            Self::TooMuchOutput => f.write_str("printed too much"),
        }
    }
}

/// Why a child could not be run or followed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no such program.
    #[error("`{program}` was not found")]
    NotFound {
        /// The name that was looked for.
        program: String,
    },
    /// The folder to start in does not exist.
    #[error("the folder {} does not exist", path.display())]
    NoDirectory {
        /// The folder.
        path: PathBuf,
    },
    /// Starting the child, or reading from it, failed.
    #[error("could not run `{program}`")]
    Io {
        /// The child.
        program: String,
        /// The cause.
        source: io::Error,
    },
    /// The keeper could not start, or ended without saying how the child did.
    #[error("the process keeper failed")]
    Keeper(#[source] io::Error),
    /// The log could not be written.
    #[error("could not write the log {}", path.display())]
    Log {
        /// The log.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}
