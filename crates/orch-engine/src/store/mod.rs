//! The records of reviews and sessions: one SQLite file, and a folder for each record's logs.
//!
//! Any number of processes may share a store. One of them at a time *drives* a record, under a
//! [`Driver`] lock; the others may read it, append to its journal and [`follow`](Store::follow) it.
//! Calls block for as long as one small transaction takes.
//!
//! ```
//! use orch_engine::store::{Kind, NewRecord, Store, Update};
//!
//! # let home = tempfile::tempdir()?;
//! let store = Store::open(home.path())?;
//! let driver = store.create(&NewRecord::new(Kind::Session, "Add rate limiting"), &["opened"], &())?;
//! store.append(driver.id(), 1, &["planned"], Update::status("awaiting_approval"))?;
//!
//! let journal = store.events::<String>(driver.id(), 0)?;
//! assert_eq!((journal[1].seq, journal[1].event.as_str()), (1, "planned"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bell;
mod error;
mod journal;
mod lock;
mod records;

use std::{
    fs::{self, DirBuilder, Permissions},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use orch_core::id::RecordId;
use rusqlite::{Connection, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

pub use self::{
    bell::Doorbell,
    error::StoreError,
    journal::{Entry, Follower, Update},
    lock::Driver,
    records::{Filter, Kind, NewRecord, RUNNING, Summary},
};

/// Each step from an empty file to today's format. Steps are added, and never edited.
const MIGRATIONS: &[M<'static>] = &[M::up(include_str!("v1.sql"))];

/// How long to wait for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// The store in one home folder. Clones share a connection.
#[derive(Debug, Clone)]
pub struct Store {
    folder: Arc<Path>,
    connection: Arc<Mutex<Connection>>,
    access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Access {
    Shared,
    /// There was no room for the index that lets processes share the file, so this one has it to
    /// itself. It only reads, which is enough to look and to clean up, and keeps its stay short.
    DiskFull,
}

impl Store {
    /// Opens the store in `home`, first making it or bringing it up to date if need be.
    ///
    /// A store that is opened on a full disk can be read. To write to it, open it again.
    pub fn open(home: &Path) -> Result<Self, StoreError> {
        let folder = home.join("store");
        let file = folder.join("orch.db");
        if !file.exists() {
            // Transcripts hold the user's code. An empty home may have been made by hand.
            let is_empty = fs::read_dir(home).is_ok_and(|mut entries| entries.next().is_none());
            create_private(&folder)?;
            if is_empty {
                fs::set_permissions(home, Permissions::from_mode(0o700))
                    .map_err(StoreError::io(home))?;
            }
        }
        let (store, version) = match Self::connect(&folder, Access::Shared) {
            Err(StoreError::Full { .. }) => Self::connect(&folder, Access::DiskFull),
            opened => opened,
        }?;
        match version as usize {
            version if version > MIGRATIONS.len() => Err(StoreError::Newer { path: file }),
            version if version < MIGRATIONS.len() => store.migrate().map(|()| store),
            _ => Ok(store),
        }
    }

    /// The folder with the database and every record's files. No child process may write to it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder for a record's transcripts and logs. It exists as long as the record does.
    pub fn folder_of(&self, id: &RecordId) -> PathBuf {
        self.folder.join(id.as_str())
    }

    /// A connection, and the version of the format that it found.
    fn connect(folder: &Path, access: Access) -> Result<(Self, u32), StoreError> {
        let file = folder.join("orch.db");
        let connection = Connection::open(&file).map_err(|error| StoreError::sql(&file, error))?;
        let connection = Arc::new(Mutex::new(connection));
        let store = Self { folder: folder.into(), connection, access };
        let version = store.read(|connection| {
            connection.busy_timeout(BUSY_TIMEOUT)?;
            if access == Access::DiskFull {
                connection.pragma_update(None, "locking_mode", "exclusive")?;
            }
            connection.pragma_query_value(None, "user_version", |row| row.get(0))
        })?;
        Ok((store, version))
    }

    fn migrate(&self) -> Result<(), StoreError> {
        // Neither a change of journal mode nor a migration waits for a rival, so rivals queue here.
        let queue = fs::File::open(&self.folder).map_err(StoreError::io(&self.folder))?;
        queue.lock().map_err(StoreError::io(&self.folder))?;
        self.read(|connection| connection.pragma_update(None, "journal_mode", "wal"))?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut self.connection()).map_err(|error| {
            match error {
                rusqlite_migration::Error::RusqliteError { err, .. } => self.failure(err),
                _ => StoreError::Newer { path: self.file() },
            }
        })
    }

    fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        query(&self.connection()).map_err(|error| self.failure(error))
    }

    /// Runs `change` as one transaction.
    fn write<T>(
        &self,
        durability: Durability,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        if self.access == Access::DiskFull {
            return Err(StoreError::Full { path: self.file() });
        }
        let transact = |connection: &mut Connection| {
            connection.pragma_update(None, "synchronous", durability.pragma())?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        };
        transact(&mut self.connection()).map_err(|error| self.failure(error))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, which leaves the connection sound.
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn file(&self) -> PathBuf {
        self.folder.join("orch.db")
    }

    fn failure(&self, error: rusqlite::Error) -> StoreError {
        StoreError::sql(&self.file(), error)
    }
}

/// What a transaction must survive.
#[derive(Clone, Copy)]
enum Durability {
    PowerCut,
    ProcessCrash,
}

impl Durability {
    fn pragma(self) -> &'static str {
        match self {
            Self::PowerCut => "full",
            Self::ProcessCrash => "normal",
        }
    }
}

fn create_private(folder: &Path) -> Result<(), StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(StoreError::io(folder))
}
