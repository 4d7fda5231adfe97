//! Giving back the disk space that a repository's workspaces take.

use std::{fs, time::Duration};

use orch_git::Cleaned;

use crate::{Error, Orch, progress::Progress, session::workers, workspace};

/// How long the answers of an unfinished review are kept for another try.
const PARTS_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Removes this repository's idle workspaces, having saved their unfinished work to refs and run the
/// teardowns that they are owed.
///
/// A workspace that is in use stays. So do all records, branches and refs, from which a session can be
/// resumed without its workspaces. Where jobs run on workers, the
/// refs of those that are over are removed from `executor.remote`.
pub async fn clean(orch: &Orch, progress: &Progress) -> Result<Cleaned, Error> {
    let pool = orch.pool(orch.repo()?);
    // Before teardown, which may remove files.
    let rescued = pool.rescue().await?;
    workspace::settle_all(orch, &progress.row("clean")).await?;
    let mut cleaned = pool.clean().await?;
    cleaned.rescued.extend(rescued);
    remove_old_parts(orch, progress);
    workers::sweep(orch, progress).await?;
    Ok(cleaned)
}

fn remove_old_parts(orch: &Orch, progress: &Progress) {
    for entry in fs::read_dir(orch.parts_folder()).into_iter().flatten().flatten() {
        let changed = entry.metadata().and_then(|folder| folder.modified());
        if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > PARTS_LIFETIME))
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            progress.warn(format!("cannot remove {}: {error}", entry.path().display()));
        }
    }
}
