//! The right to drive a record.
//!
//! A driver holds two file locks, which the system drops if it dies. Would-be drivers compete for
//! the *claim*. Onlookers only ever touch the *presence*, so they can delay a starting driver for
//! an instant, but can never make it believe that it has a rival.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    thread,
};

use orch_core::id::RecordId;
use tokio::sync::oneshot;

use super::{Store, StoreError, create_private};

const CLAIM: &str = "claim.lock";
const PRESENCE: &str = "presence.lock";

/// Proof that this process, and no other, drives a record. Dropping it lets go.
#[derive(Debug)]
pub struct Driver {
    id: RecordId,
    // Fields drop in order: whoever sees the presence end finds the claim free.
    _claim: Lock,
    _presence: Lock,
}

impl Driver {
    /// The record.
    pub fn id(&self) -> &RecordId {
        &self.id
    }
}

/// Resolves once a record has no driver.
pub(super) type Departure = oneshot::Receiver<()>;

impl Store {
    /// Becomes the record's driver, or gives `None` if it has one.
    pub fn drive(&self, id: &RecordId) -> Result<Option<Driver>, StoreError> {
        let Some(claim) = self.lock_file(id, CLAIM)?.attempt(File::try_lock)? else {
            return Ok(None);
        };
        let presence = self.lock_file(id, PRESENCE)?;
        presence.file.lock().map_err(StoreError::io(&presence.path))?;
        Ok(Some(Driver { id: id.clone(), _claim: claim, _presence: presence }))
    }

    /// Whether some process drives the record right now.
    pub fn is_driven(&self, id: &RecordId) -> Result<bool, StoreError> {
        Ok(self.vacancy(id)?.is_none())
    }

    /// Waits until the record has no driver.
    pub async fn driver_gone(&self, id: &RecordId) -> Result<(), StoreError> {
        self.departure(id)?.await.ok();
        Ok(())
    }

    /// If the record has no driver, a lock that keeps one from starting while it is held.
    pub(super) fn vacancy(&self, id: &RecordId) -> Result<Option<Lock>, StoreError> {
        self.lock_file(id, PRESENCE)?.attempt(File::try_lock_shared)
    }

    pub(super) fn departure(&self, id: &RecordId) -> Result<Departure, StoreError> {
        let presence = self.lock_file(id, PRESENCE)?;
        let (sender, receiver) = oneshot::channel();
        // Not tokio's blocking pool, whose threads a runtime waits for when it shuts down.
        thread::spawn(move || {
            presence.file.lock_shared().ok();
            drop(presence);
            sender.send(()).ok();
        });
        Ok(receiver)
    }

    fn lock_file(&self, id: &RecordId, name: &str) -> Result<Lock, StoreError> {
        let folder = self.folder_of(id);
        let path = folder.join(name);
        if !path.exists() {
            create_private(&folder)?;
            File::create(&path).map_err(StoreError::io(&path))?;
        }
        let file = File::open(&path).map_err(StoreError::io(&path))?;
        Ok(Lock { file, path })
    }
}

#[derive(Debug)]
pub(super) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    fn attempt(
        self,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<Self>, StoreError> {
        match lock(&self.file) {
            Ok(()) => Ok(Some(self)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(StoreError::io(&self.path)(error)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting shares the descriptor.
        self.file.unlock().ok();
    }
}
