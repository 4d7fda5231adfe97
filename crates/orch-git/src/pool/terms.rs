//! What another process must know to finish a writer's lease.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use orch_core::id::Revision;
use serde::{Deserialize, Serialize};

use super::disk::replace;
use crate::error::At;
use crate::run::text_of;
use crate::{OwnRef, Result};

const FILE: &str = "lease.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) start: Revision,
    /// Set for as long as the files may hold work that is nowhere else.
    pub(super) rescue: Option<OwnRef>,
    /// The files and folders that came from the user's checkout.
    pub(super) copied: Vec<String>,
    /// The digest of each file among them, when the work began.
    #[serde(default)]
    pub(super) copies: BTreeMap<String, String>,
    /// The tracked files after set-up, for the top and for each submodule in which it changed any.
    #[serde(default)]
    pub(super) rewritten: BTreeMap<String, Revision>,
}

impl Terms {
    pub(super) fn new(start: Revision) -> Self {
        let (copies, rewritten) = Default::default();
        Self { start, rescue: None, copied: Vec::new(), copies, rewritten }
    }

    pub(super) fn read(slot: &Path) -> Result<Option<Self>> {
        let path = slot.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => serde_json::from_slice(&json.at(&path)?).at(&path),
        }
    }

    pub(super) fn write(&self, slot: &Path) -> Result<()> {
        let path = slot.join(FILE);
        replace(&path, &serde_json::to_vec(self).at(&path)?)
    }

    /// Whether the files of the slot may hold work that is nowhere else.
    pub(super) fn is_unsaved(slot: &Path) -> bool {
        !Self::read(slot).is_ok_and(|terms| terms.is_none_or(|terms| terms.rescue.is_none()))
    }

    pub(super) fn is_copied(&self, path: &Path) -> bool {
        self.copied.iter().any(|copied| path.starts_with(copied))
    }

    /// What set-up made of the tracked files of the folder at `prefix`, if it changed any.
    pub(super) fn rewritten_in(&self, prefix: &Path) -> Option<&Revision> {
        self.rewritten.get(&text_of(prefix))
    }
}
