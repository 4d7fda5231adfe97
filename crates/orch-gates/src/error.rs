//! Why gates could not be chosen or run. A gate that fails is a result, not an error.

use std::io;
use std::path::{Path, PathBuf};

/// The result of choosing or running gates.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that kept us from finding out.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `allow` or `deny` names a gate that does not exist.
    #[error("`gates.{key}` names `{name}`, which is not a gate; {hint}")]
    UnknownGate {
        /// `allow` or `deny`.
        key: &'static str,
        /// The name as it was written.
        name: String,
        /// The nearest name, or all of them.
        hint: String,
    },
    /// A test command is blank, so it would pass without testing anything.
    #[error("`gates.{0}` is empty; give it a command, or remove it")]
    EmptyCommand(&'static str),
    /// An entry of `workspace.copy` cannot be copied.
    #[error("`workspace.copy` names `{path}`, which {problem}")]
    Copy {
        /// The path, from the top of the repository.
        path: String,
        /// What is wrong, and what to do.
        problem: &'static str,
    },
    /// Every port that workspaces use is taken.
    #[error("no port is free for `ORCH_PORT`")]
    NoPort,
    /// The run was cancelled.
    #[error("cancelled")]
    Cancelled,
    /// A command could not be started or followed.
    #[error(transparent)]
    Run(#[from] orch_process::Error),
    /// A file operation failed.
    #[error("cannot use {}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
}

impl Error {
    /// Whether the settings are at fault, rather than the machine.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::UnknownGate { .. } | Self::EmptyCommand(_) | Self::Copy { .. })
    }
}

/// For `map_err`: blames an I/O error on `path`.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::Io { path: path.to_owned(), source }
}

/// Removes a file that may not be there.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(at(path)(error)),
        _ => Ok(()),
    }
}
