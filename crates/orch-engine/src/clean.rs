//! Giving back the disk space that a repository's workspaces take.

use orch_git::Cleaned;

use crate::{Error, Orch, progress::Progress, workspace};

/// Removes this repository's idle workspaces, having saved their unfinished work to refs and run the
/// teardowns that they are owed.
///
/// A workspace that is in use stays. So do all records, branches and refs, from which a session can be
/// resumed without its workspaces, and every worktree that is not orch's.
pub async fn clean(orch: &Orch, progress: &Progress) -> Result<Cleaned, Error> {
    let pool = orch.pool(orch.repo()?);
    // Before teardown, which may remove files.
    let rescued = pool.rescue().await?;
    workspace::settle_all(orch, &progress.row("clean")).await?;
    let mut cleaned = pool.clean().await?;
    cleaned.rescued.extend(rescued);
    Ok(cleaned)
}
