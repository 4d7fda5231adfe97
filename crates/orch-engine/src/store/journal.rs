//! Each record's events, in order.

use jiff::Timestamp;
use orch_core::id::RecordId;
use rusqlite::{Connection, params};
use serde::{Serialize, de::DeserializeOwned};

use super::{Doorbell, Durability, Store, StoreError, lock::Departure};

/// How many events a reader of a whole journal holds in memory at once.
const PAGE: i64 = 256;

/// An event as it was journaled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry<E> {
    /// Its place in the record's journal, counted from zero with no gaps.
    pub seq: u64,
    /// When it was journaled. Clocks jump, so only `seq` gives the order.
    pub at: Timestamp,
    /// The event.
    pub event: E,
}

/// What changes in a record together with some events. The default changes nothing.
#[derive(Debug, Default)]
#[must_use]
pub struct Update {
    status: Option<String>,
    outline: Option<String>,
    body: Option<Result<String, StoreError>>,
}

impl Update {
    /// Sets the record's status.
    pub fn status(status: impl ToString) -> Self {
        Self { status: Some(status.to_string()), ..Self::default() }
    }

    /// Also sets the few words that sum the record up in a listing.
    pub fn outline(self, outline: impl Into<String>) -> Self {
        Self { outline: Some(outline.into()), ..self }
    }

    /// Also replaces the record's body.
    pub fn body(self, body: &impl Serialize) -> Self {
        Self { body: Some(encode(body)), ..self }
    }
}

impl Store {
    /// Journals `events` and applies `update`, all or nothing, and returns once it is on disk.
    ///
    /// `seq` is the number of events that the caller has seen. If there are more by now, this fails
    /// with [`StoreError::Raced`]. Otherwise it rings the record's doorbells and gives the new count.
    pub fn append<E: Serialize>(
        &self,
        id: &RecordId,
        seq: u64,
        events: &[E],
        update: Update,
    ) -> Result<u64, StoreError> {
        let (events, body) = (encode_all(events)?, update.body.transpose()?);
        let appended = self.write(Durability::PowerCut, |connection| {
            if next_seq(connection, id)? != seq {
                return Ok(None);
            }
            connection.execute(
                "UPDATE records
                 SET status = coalesce(?2, status), outline = coalesce(?3, outline), updated = ?4
                 WHERE id = ?1",
                params![id.as_str(), update.status, update.outline, now()],
            )?;
            if let Some(body) = &body {
                let replace = "UPDATE bodies SET json = ?2 WHERE record = ?1";
                connection.execute(replace, [id.as_str(), body])?;
            }
            insert(connection, id, seq, &events).map(Some)
        })?;
        let next = appended.ok_or_else(|| StoreError::Raced(id.clone()))?;
        self.ring(id);
        Ok(next)
    }

    /// Journals `events` after whatever is there, without waiting for the disk.
    ///
    /// A power cut may lose them, so this is for events that nothing is decided from.
    pub fn note<E: Serialize>(&self, id: &RecordId, events: &[E]) -> Result<(), StoreError> {
        let events = encode_all(events)?;
        self.write(Durability::ProcessCrash, |connection| {
            insert(connection, id, next_seq(connection, id)?, &events)
        })?;
        self.ring(id);
        Ok(())
    }

    /// How many events a record has.
    pub fn next_seq(&self, id: &RecordId) -> Result<u64, StoreError> {
        self.read(|connection| next_seq(connection, id))
    }

    /// A record's events, without the first `seq`.
    pub fn events<E: DeserializeOwned>(
        &self,
        id: &RecordId,
        seq: u64,
    ) -> Result<Vec<Entry<E>>, StoreError> {
        self.at_most(id, seq, i64::MAX)
    }

    /// Like [`Store::events`], but only the next few.
    pub(crate) fn page<E: DeserializeOwned>(
        &self,
        id: &RecordId,
        seq: u64,
    ) -> Result<Vec<Entry<E>>, StoreError> {
        self.at_most(id, seq, PAGE)
    }

    fn at_most<E: DeserializeOwned>(
        &self,
        id: &RecordId,
        seq: u64,
        limit: i64,
    ) -> Result<Vec<Entry<E>>, StoreError> {
        self.read(|connection| {
            let query =
                "SELECT seq, at, json FROM events WHERE record = ?1 AND seq >= ?2 ORDER BY seq LIMIT ?3";
            let mut statement = connection.prepare_cached(query)?;
            let rows = statement.query_map(params![id.as_str(), seq.cast_signed(), limit], |row| {
                let (seq, at) = (row.get::<_, i64>(0)?.cast_unsigned(), timestamp(row.get(1)?));
                Ok(decode(id, row.get_ref(2)?.as_str()?).map(|event| Entry { seq, at, event }))
            })?;
            rows.collect()
        })?
    }

    /// Reads a record's journal from the start, and on as it grows. This needs a tokio runtime.
    pub fn follow(&self, id: &RecordId) -> Result<Follower, StoreError> {
        Ok(Follower { news: Some((self.doorbell(id)?, self.departure(id)?)), ..self.reader(id) })
    }

    /// Reads what is in a record's journal so far. Unlike following it, this writes nothing.
    pub fn reader(&self, id: &RecordId) -> Follower {
        Follower { store: self.clone(), id: id.clone(), seq: 0, news: None }
    }
}

/// A reader of a journal that may still be growing.
#[derive(Debug)]
pub struct Follower {
    store: Store,
    id: RecordId,
    seq: u64,
    /// What to wait for, while more events may come.
    news: Option<(Doorbell, Departure)>,
}

impl Follower {
    /// The next events, or `None` once all are read and the driver has gone. This is cancel safe.
    pub async fn next<E: DeserializeOwned>(&mut self) -> Result<Option<Vec<Entry<E>>>, StoreError> {
        loop {
            let entries = self.store.page(&self.id, self.seq)?;
            if !entries.is_empty() {
                self.seq += entries.len() as u64;
                return Ok(Some(entries));
            }
            let Some((bell, departure)) = &mut self.news else { return Ok(None) };
            tokio::select! {
                () = bell.rung() => {}
                _ = departure => self.news = None,
            }
        }
    }
}

pub(super) fn insert(
    connection: &Connection,
    id: &RecordId,
    first: u64,
    events: &[String],
) -> rusqlite::Result<u64> {
    let mut statement = connection.prepare_cached("INSERT INTO events VALUES (?1, ?2, ?3, ?4)")?;
    let at = now();
    for (seq, json) in (first..).zip(events) {
        statement.execute(params![id.as_str(), seq.cast_signed(), at, json])?;
    }
    Ok(first + events.len() as u64)
}

fn next_seq(connection: &Connection, id: &RecordId) -> rusqlite::Result<u64> {
    let query = "SELECT coalesce(max(seq) + 1, 0) FROM events WHERE record = ?1";
    let mut statement = connection.prepare_cached(query)?;
    statement.query_row([id.as_str()], |row| row.get(0)).map(i64::cast_unsigned)
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(super) fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

pub(super) fn encode(value: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value).map_err(StoreError::Encode)
}

pub(super) fn encode_all<E: Serialize>(events: &[E]) -> Result<Vec<String>, StoreError> {
    events.iter().map(encode).collect()
}

pub(super) fn decode<T: DeserializeOwned>(id: &RecordId, json: &str) -> Result<T, StoreError> {
    serde_json::from_str(json).map_err(|source| StoreError::Unreadable { id: id.clone(), source })
}
