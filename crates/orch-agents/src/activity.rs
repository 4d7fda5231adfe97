//! Tells a quiet agent that is changing files from one that has stalled.

use std::{fs, path::Path, time::SystemTime};

/// Whether anything in `folder`, build output included, was written after `time`.
///
/// This walks the whole tree if nothing was, so it is asked only when the agent has already
/// been silent for its whole stall timeout.
pub(crate) fn changed_since(folder: &Path, time: SystemTime) -> bool {
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
        // A time in the future is a file unpacked from elsewhere, and would count for ever.
        if metadata.modified().is_ok_and(|at| time < at && at <= SystemTime::now()) {
            return true;
        }
        if metadata.is_dir() {
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(entries.map(|entry| entry.path()));
        }
    }
    false
}
