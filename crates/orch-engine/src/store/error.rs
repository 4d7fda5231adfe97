use std::{
    io,
    path::{Path, PathBuf},
};

use orch_core::id::RecordId;
use rusqlite::{ErrorCode, ffi::SQLITE_IOERR_SHMSIZE};

use super::Kind;

/// Why the store could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// No record fits.
    #[error("{}", not_found(*kind, prefix.as_deref()))]
    NotFound {
        /// The kind that was needed, if only one would do.
        kind: Option<Kind>,
        /// The start of the id, or `None` for the repository's latest.
        prefix: Option<String>,
    },
    /// Several ids start the same way.
    #[error("`{prefix}` is the start of several ids: {}", ids.join(", "))]
    Ambiguous {
        /// The start of the id.
        prefix: String,
        /// Some of the ids.
        ids: Vec<String>,
    },
    /// Another process appended first. Read its events, and try again.
    #[error("another process wrote to {0} at the same time")]
    Raced(RecordId),
    /// The store may not be written.
    #[error("cannot write to {}: it is read-only, or belongs to another user", path.display())]
    ReadOnly {
        /// The file or folder.
        path: PathBuf,
    },
    /// The disk is full.
    #[error("cannot write to {}: the disk is full", path.display())]
    Full {
        /// The file or folder.
        path: PathBuf,
    },
    /// The file is not a sound database.
    #[error("the store at {} is damaged: {cause}", path.display())]
    Damaged {
        /// The database.
        path: PathBuf,
        /// What SQLite said. As a source, it would say it twice.
        cause: rusqlite::Error,
    },
    /// A later version of orch wrote the store. It is left as it is.
    #[error("the store at {} was written by a newer version of orch", path.display())]
    Newer {
        /// The database.
        path: PathBuf,
    },
    /// A record or event is not in the form that this version expects.
    #[error("the record {id} is damaged, or was written by a newer version of orch")]
    Unreadable {
        /// The record.
        id: RecordId,
        /// What is wrong with it.
        source: serde_json::Error,
    },
    /// A value cannot be written as JSON.
    #[error("cannot encode a record")]
    Encode(#[source] serde_json::Error),
    /// Any other failure of the database.
    #[error("cannot use the store at {}: {cause}", path.display())]
    Database {
        /// The database.
        path: PathBuf,
        /// What SQLite said. As a source, it would say it twice.
        cause: rusqlite::Error,
    },
    /// Any other failure of a file.
    #[error("cannot use {}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

impl StoreError {
    pub(super) fn sql(path: &Path, cause: rusqlite::Error) -> Self {
        let path = path.to_owned();
        match cause.sqlite_error_code() {
            // The index that processes share is the first thing that needs room.
            _ if cause
                .sqlite_error()
                .is_some_and(|it| it.extended_code == SQLITE_IOERR_SHMSIZE) =>
            {
                Self::Full { path }
            }
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
                Self::ReadOnly { path }
            }
            Some(ErrorCode::DiskFull) => Self::Full { path },
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged { path, cause }
            }
            _ => Self::Database { path, cause },
        }
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        move |source| {
            let path = path.to_owned();
            match source.kind() {
                PermissionDenied | ReadOnlyFilesystem => Self::ReadOnly { path },
                StorageFull | QuotaExceeded => Self::Full { path },
                _ => Self::Io { path, source },
            }
        }
    }
}

fn not_found(kind: Option<Kind>, prefix: Option<&str>) -> String {
    let kind = kind.map_or("review or session", Kind::as_str);
    match prefix {
        Some(prefix) => format!("no {kind} has an id that starts with `{prefix}`"),
        None => format!("there is no {kind} here yet"),
    }
}
