//! A session and its stored journal, kept in step.
//!
//! An event reaches the session only by being read back from the store, so what a driver acts on is
//! exactly what a later resume will see.

use jiff::Timestamp;
use orch_core::{
    id::RecordId,
    session::{Charter, Entry, Event, Job, Session, Status},
};

use super::{Result, SessionError, narrate, open};
use crate::{
    Orch,
    progress::Progress,
    store::{Driver, Kind, NewRecord, Store, StoreError, Update},
};

pub(super) struct Journal {
    store: Store,
    session: Session,
    /// How many events `session` has taken in.
    seq: u64,
    /// Hears of each event as it is taken in.
    progress: Progress,
}

impl Journal {
    /// Stores a new session, which the caller then drives.
    pub(super) fn create(orch: &Orch, charter: Charter) -> Result<(Self, Driver)> {
        let record = orch.new_record(Kind::Session, &charter.goal);
        let record =
            NewRecord { id: charter.id.clone(), subject: open::subject(&charter), ..record };
        let lock = orch.store().create(&record, &[Event::Opened(Box::new(charter))], &())?;
        Ok((Self::open(orch.store(), &record.id)?, lock))
    }

    pub(super) fn open(store: &Store, id: &RecordId) -> Result<Self> {
        let unsound = |source| SessionError::journal(id, source);
        let mut page = store.page::<Event>(id, 0)?;
        let mut seq = page.len() as u64;
        let mut session = Session::replay(page.into_iter().map(Entry::from)).map_err(unsound)?;
        loop {
            page = store.page(id, seq)?;
            if page.is_empty() {
                return Ok(Self {
                    store: store.clone(),
                    session,
                    seq,
                    progress: Progress::default(),
                });
            }
            seq += page.len() as u64;
            page.into_iter().try_for_each(|entry| session.apply(entry.into())).map_err(unsound)?;
        }
    }

    /// Reports each further event to `progress`.
    pub(super) fn narrate_to(&mut self, progress: &Progress) {
        self.progress = progress.clone();
    }

    pub(super) fn id(&self) -> &RecordId {
        &self.session.charter().id
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    pub(super) fn into_session(self) -> Session {
        self.session
    }

    /// Takes in whatever has been journaled since the last look.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        let entries = self.store.events::<Event>(self.id(), self.seq)?;
        for entry in entries {
            let entry = Entry::from(entry);
            let news = narrate::News::of(&entry.event);
            self.session.apply(entry).map_err(|source| SessionError::journal(self.id(), source))?;
            self.seq += 1;
            news.report(&self.session, &self.progress);
        }
        Ok(())
    }

    /// Journals facts, which hold whatever others have journaled meanwhile.
    pub(super) fn state(&mut self, events: &[Event]) -> Result<()> {
        while !self.append(events, Update::default())? {}
        Ok(())
    }

    /// Journals what a person said, if the session can take it.
    pub(super) fn tell(&mut self, event: &Event) -> Result<()> {
        loop {
            self.session.admit(Timestamp::now(), event)?;
            if self.append(std::slice::from_ref(event), Update::status(Status::Running))? {
                return Ok(());
            }
        }
    }

    /// Journals the start of `jobs`, unless news came first: then they may no longer be due.
    pub(super) fn start(&mut self, jobs: Vec<Job>) -> Result<()> {
        let ids = std::iter::successors(Some(self.session.next_job_id()), |id| Some(id.next()));
        let start = |(id, job)| Event::JobStarted { id, job: Box::new(job) };
        let events: Vec<_> = ids.zip(jobs).map(start).collect();
        self.append(&events, Update::status(Status::Running)).map(drop)
    }

    /// Writes where the session stands into its row of the listing.
    pub(super) fn settle(&mut self) -> Result<()> {
        loop {
            let record = self.session.record(Timestamp::now());
            let update = Update::status(record.status).outline(narrate::outline(&record));
            if self.append(&[], update)? {
                return Ok(());
            }
        }
    }

    /// Appends `events` unless another process has got in first, and catches up either way.
    fn append(&mut self, events: &[Event], update: Update) -> Result<bool> {
        let is_appended = match self.store.append(self.id(), self.seq, events, update) {
            Ok(_) => true,
            Err(StoreError::Raced(_)) => false,
            Err(error) => return Err(error.into()),
        };
        self.catch_up()?;
        Ok(is_appended)
    }
}

impl From<crate::store::Entry<Event>> for Entry {
    fn from(stored: crate::store::Entry<Event>) -> Self {
        Self { at: stored.at, event: stored.event }
    }
}
