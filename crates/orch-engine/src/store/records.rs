//! Making, finding and listing records.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use orch_core::id::RecordId;
use rusqlite::{OptionalExtension, Row, ToSql, params, types::Type};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Driver, Durability, Store, StoreError, create_private, journal};

/// The status of a record that needs a live driver. Every record starts with it.
pub const RUNNING: &str = "running";

/// Consonants alone, so that an id is never a word, a commit id or the number of a pull request.
const ID_LETTERS: &[u8] = b"ghjkmnpqrstvwxz";
const ID_LENGTH: usize = 8;

/// What a record is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One change in, one verdict out.
    Review,
    /// A goal in, a reviewed and tested branch out.
    Session,
}

impl Kind {
    /// The kind's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Session => "session",
        }
    }

    /// The status of a running record whose driver has died.
    fn abandoned(self) -> &'static str {
        match self {
            Self::Review => "failed",
            Self::Session => "interrupted",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What is known about a record when it is made.
#[derive(Debug, Clone)]
pub struct NewRecord {
    /// Its id, which is random unless it is replaced.
    pub id: RecordId,
    /// What it is of.
    pub kind: Kind,
    /// What it is about, in one line.
    pub title: String,
    /// The repository's git folder, which its worktrees share.
    pub repo: Option<PathBuf>,
    /// The root of the checkout that it was started in.
    pub dir: Option<PathBuf>,
    /// A key that later records of the same branch or pull request share.
    pub subject: Option<String>,
}

impl NewRecord {
    /// A record with a fresh id, in no repository.
    pub fn new(kind: Kind, title: impl Into<String>) -> Self {
        let letter = || char::from(ID_LETTERS[fastrand::usize(..ID_LETTERS.len())]);
        let id: String = std::iter::repeat_with(letter).take(ID_LENGTH).collect();
        let id = id.parse().expect("letters make a valid id");
        Self { id, kind, title: title.into(), repo: None, dir: None, subject: None }
    }
}

/// A record's row in a listing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// Its id.
    pub id: RecordId,
    /// What it is of.
    pub kind: Kind,
    /// Its status. With its driver dead, a running review is `failed` and a session `interrupted`.
    pub status: String,
    /// What it is about, in one line.
    pub title: String,
    /// Its result in a few words, or nothing.
    pub outline: String,
    /// The repository's git folder.
    #[serde(skip)]
    pub repo: Option<PathBuf>,
    /// The root of the checkout that it was started in.
    pub dir: Option<PathBuf>,
    /// The key that it shares with other records of the same branch or pull request.
    #[serde(skip)]
    pub subject: Option<String>,
    /// When it was made.
    pub created: Timestamp,
    /// When it last changed.
    pub updated: Timestamp,
    /// Whether its driver died. Its body then still says that it is running.
    #[serde(skip)]
    pub abandoned: bool,
}

/// Which records to list. The default is all of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Only those of this kind.
    pub kind: Option<Kind>,
    /// Only those of this repository, or with `Some(None)` only those made outside any.
    pub repo: Option<Option<&'a Path>>,
    /// Only those with this subject.
    pub subject: Option<&'a str>,
    /// Only those whose id starts with this.
    pub prefix: Option<&'a str>,
    /// No more than this many.
    pub limit: Option<u32>,
}

impl Store {
    /// Stores a running record with its first `events` and its `body`, and drives it.
    ///
    /// The lock is taken first, so that nobody sees the record without a driver.
    pub fn create<E: Serialize>(
        &self,
        record: &NewRecord,
        events: &[E],
        body: &impl Serialize,
    ) -> Result<Driver, StoreError> {
        let NewRecord { id, kind, title, repo, dir, subject } = record;
        let (events, body) = (journal::encode_all(events)?, journal::encode(body)?);
        create_private(&self.folder_of(id))?;
        let driver = self.drive(id)?.ok_or_else(|| StoreError::Raced(id.clone()))?;
        let [repo, dir] = [repo, dir].map(|path| path.as_deref().map(Path::to_string_lossy));
        let now = Timestamp::now().as_millisecond();
        self.write(Durability::PowerCut, |connection| {
            connection.execute(
                "INSERT INTO records (id, kind, repo, dir, subject, title, status, created, updated)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8)",
                params![id.as_str(), kind.as_str(), repo, dir, subject, title, RUNNING, now],
            )?;
            connection.execute("INSERT INTO bodies VALUES (?1, ?2)", [id.as_str(), &body])?;
            journal::insert(connection, id, 0, &events)
        })?;
        Ok(driver)
    }

    /// The records that pass `filter`, newest first.
    pub fn list(&self, filter: Filter<'_>) -> Result<Vec<Summary>, StoreError> {
        self.select(filter)?.into_iter().map(|summary| self.check_driver(summary)).collect()
    }

    /// The one record whose id starts with `prefix`, in any letter case and any repository.
    pub fn find(&self, prefix: &str, kind: Option<Kind>) -> Result<Summary, StoreError> {
        let prefix = prefix.trim().to_lowercase();
        let filter = Filter { kind, prefix: Some(&prefix), limit: Some(5), ..Filter::default() };
        let mut found = self.list(filter)?;
        if found.len() > 1 {
            let ids = found.iter().map(|summary| summary.id.to_string()).collect();
            return Err(StoreError::Ambiguous { prefix, ids });
        }
        // An empty id is a script's unset variable, and must not pick a record.
        let only = found.pop().filter(|_| !prefix.is_empty());
        only.ok_or(StoreError::NotFound { kind, prefix: Some(prefix) })
    }

    /// The newest record of `repo`.
    pub fn latest(&self, repo: Option<&Path>, kind: Option<Kind>) -> Result<Summary, StoreError> {
        let filter = Filter { kind, repo: Some(repo), limit: Some(1), ..Filter::default() };
        self.list(filter)?.pop().ok_or(StoreError::NotFound { kind, prefix: None })
    }

    /// A record's row as it is now.
    pub fn summary(&self, id: &RecordId) -> Result<Summary, StoreError> {
        self.find(id.as_str(), None)
    }

    /// The latest body that was stored for a record.
    pub fn body<T: DeserializeOwned>(&self, id: &RecordId) -> Result<T, StoreError> {
        let json: Option<String> = self.read(|connection| {
            let query = "SELECT json FROM bodies WHERE record = ?1";
            connection.query_row(query, [id.as_str()], |row| row.get(0)).optional()
        })?;
        let missing = || StoreError::NotFound { kind: None, prefix: Some(id.to_string()) };
        journal::decode(id, &json.ok_or_else(missing)?)
    }

    /// Deletes the record that `driver` drives, with its journal and its files.
    pub fn remove(&self, driver: Driver) -> Result<(), StoreError> {
        self.write(Durability::PowerCut, |connection| {
            connection.execute("DELETE FROM records WHERE id = ?1", [driver.id().as_str()])
        })?;
        let folder = self.folder_of(driver.id());
        fs::remove_dir_all(&folder).map_err(StoreError::io(&folder))
    }

    fn select(&self, filter: Filter<'_>) -> Result<Vec<Summary>, StoreError> {
        let kind = filter.kind.map(Kind::as_str);
        let repo = filter.repo.map(|repo| repo.map(Path::to_string_lossy));
        // A range, unlike LIKE, uses the index and gives no character a meaning.
        let past_prefix = filter.prefix.map(|prefix| format!("{prefix}\x7f"));
        let conditions: [(bool, &str, &dyn ToSql); 5] = [
            (kind.is_some(), " AND kind = ?", &kind),
            (repo.is_some(), " AND repo IS ?", &repo),
            (filter.subject.is_some(), " AND subject = ?", &filter.subject),
            (filter.prefix.is_some(), " AND id >= ?", &filter.prefix),
            (filter.prefix.is_some(), " AND id < ?", &past_prefix),
        ];
        let (clauses, values): (String, Vec<_>) =
            conditions.iter().filter(|(wanted, ..)| *wanted).map(|&(_, sql, v)| (sql, v)).unzip();
        let query = format!(
            "SELECT id, kind, status, title, outline, repo, dir, created, updated, subject
             FROM records WHERE true{clauses} ORDER BY number DESC LIMIT {}",
            filter.limit.map_or(-1, i64::from)
        );
        self.read(|connection| connection.prepare(&query)?.query_map(&*values, summary)?.collect())
    }

    fn check_driver(&self, summary: Summary) -> Result<Summary, StoreError> {
        if summary.status != RUNNING {
            return Ok(summary);
        }
        let Some(_vacancy) = self.vacancy(&summary.id)? else { return Ok(summary) };
        // The driver may have finished, and left, since the row was read.
        let again = Filter { prefix: Some(summary.id.as_str()), ..Filter::default() };
        let summary = self.select(again)?.pop().unwrap_or(summary);
        if summary.status != RUNNING {
            return Ok(summary);
        }
        Ok(Summary { status: summary.kind.abandoned().to_owned(), abandoned: true, ..summary })
    }
}

fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    let id = row.get_ref(0)?.as_str()?.parse();
    Ok(Summary {
        id: id
            .map_err(|e| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(e)))?,
        kind: if row.get_ref(1)?.as_str()? == "review" { Kind::Review } else { Kind::Session },
        status: row.get(2)?,
        title: row.get(3)?,
        outline: row.get(4)?,
        repo: row.get::<_, Option<String>>(5)?.map(PathBuf::from),
        dir: row.get::<_, Option<String>>(6)?.map(PathBuf::from),
        created: journal::timestamp(row.get(7)?),
        updated: journal::timestamp(row.get(8)?),
        subject: row.get(9)?,
        abandoned: false,
    })
}
