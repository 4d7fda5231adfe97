//! A review's journal: its progress, for those who attach later, and what people did to it.

use orch_core::{
    id::{CommitId, FindingId, RecordId},
    review::{Recommendation, ReviewStatus},
};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use crate::{
    progress::Update,
    store::{Doorbell, Store, StoreError},
};

/// The most updates that one transaction takes.
const BATCH: usize = 1024;

/// How much of the models' text one review journals. Its transcripts hold all of it.
const MAX_TEXT: usize = 8 << 20;

/// One entry in a review's journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Someone asked the driver to stop.
    CancelRequested,
    /// The review ended.
    Ended {
        /// How.
        status: ReviewStatus,
        /// Its verdict at that moment.
        recommendation: Option<Recommendation>,
    },
    /// A finding's suggestion was written into the working copy.
    Applied {
        /// The finding.
        finding: FindingId,
    },
    /// A person set a finding aside.
    Dismissed {
        /// The finding.
        finding: FindingId,
        /// Why.
        reason: String,
    },
    /// A person had `orch merge` merge the pull request, or put it in the merge queue.
    Merged {
        /// The head that was merged.
        commit: CommitId,
        /// Whether it only entered the queue.
        queued: bool,
        /// The reason that they gave for overriding the merge gate.
        forced: Option<String>,
    },
    /// The review moved on.
    #[serde(untagged)]
    Progress(Update),
}

/// Journals `updates` until the work is `over`, and cancels when another process asks for it.
pub(super) async fn keep(
    store: &Store,
    id: &RecordId,
    mut bell: Doorbell,
    mut updates: UnboundedReceiver<Update>,
    cancel: &CancellationToken,
    over: &CancellationToken,
) -> Result<(), StoreError> {
    let (mut seen, mut text_room, mut batch) = (0, MAX_TEXT, Vec::new());
    loop {
        let news = store.events::<Event>(id, seen)?;
        seen += news.len() as u64;
        if news.iter().any(|entry| entry.event == Event::CancelRequested) {
            cancel.cancel();
        }
        tokio::select! {
            biased;
            1.. = updates.recv_many(&mut batch, BATCH) => {
                store.note(id, &condense(batch.drain(..), &mut text_room))?;
            }
            () = over.cancelled() => return Ok(()),
            () = bell.rung() => {}
        }
    }
}

/// Joins a row's consecutive pieces of text, and drops those for which there is no room left.
fn condense(updates: impl Iterator<Item = Update>, text_room: &mut usize) -> Vec<Update> {
    let mut condensed = Vec::new();
    for update in updates {
        if let Update::Text { row, text } = &update {
            *text_room = text_room.saturating_sub(text.len());
            match condensed.last_mut() {
                _ if *text_room == 0 => continue,
                Some(Update::Text { row: last, text: so_far }) if last == row => {
                    so_far.push_str(text);
                    continue;
                }
                _ => {}
            }
        }
        condensed.push(update);
    }
    condensed
}
