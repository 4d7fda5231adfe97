//! Saving the work of a lease that was never released.

use super::capture;
use super::folder::Folder;
use super::installed::Installed;
use super::left_out::RESCUE_MESSAGE;
use super::slot::Slot;
use super::terms::Terms;
use crate::{Error, OwnRef, Result};

/// Saves whatever the slot's last lease left, and returns the ref if it wrote one.
pub(super) async fn rescue(slot: &Slot) -> Result<Option<OwnRef>> {
    let Some(mut terms) = Terms::read(&slot.folder)? else { return Ok(None) };
    let Some(name) = terms.rescue.take() else { return Ok(None) };
    let saved = slot.workspace.is_dir() && Box::pin(save(slot, &terms, &name)).await?;
    terms.write(&slot.folder)?;
    slot.unpin().await?;
    Ok(saved.then_some(name))
}

/// The commit's parents are the lease's start, what was left out, and what the ref held before.
async fn save(slot: &Slot, terms: &Terms, name: &OwnRef) -> Result<bool> {
    slot.wait_until_quiet().await?;
    let top = Folder::with_submodules(slot, terms.start.clone()).await?;
    let work = capture::work(slot, &top, terms, Installed::read(&slot.folder).as_ref()).await?;
    if work.tree == terms.start.tree && work.kept.is_none() {
        return Ok(false);
    }
    let earlier = slot.repo.read_ref(name).await?.map(|earlier| earlier.commit);
    let earlier = earlier.filter(|earlier| *earlier != terms.start.commit);
    let parents: Vec<_> =
        [terms.start.commit.clone()].into_iter().chain(work.kept).chain(earlier).collect();
    let rescued = slot.repo.internal_commit(&work.tree, &parents, RESCUE_MESSAGE).await?;
    match slot.repo.set_ref(name, &rescued.commit).await? {
        Some(in_use) => Err(Error::InvalidRef(in_use.branch.to_string())),
        None => Ok(true),
    }
}
