//! A workspace to change, build or test in.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use orch_core::id::{CommitId, Revision};

use super::disk::remove;
use super::folder::Folder;
use super::installed::Installed;
use super::lease::Lease;
use super::left_out::{self, Work};
use super::slot::{Kind, Slot, SlotId};
use super::terms::Terms;
use super::untracked::{self, Submodules, Untracked};
use super::{caches, capture, cargo, rescue, throwaway};
use crate::error::At;
use crate::{OwnRef, Result};

/// What to put in a workspace that may be written to.
#[derive(Debug, Clone)]
#[must_use]
pub struct Checkout {
    pub(super) commit: CommitId,
    pub(super) kind: Kind,
    pub(super) preferred: Option<SlotId>,
    pristine: bool,
}

impl Checkout {
    /// For an agent, or for a script that one wrote.
    pub fn for_agent(commit: CommitId) -> Self {
        Self { commit, kind: Kind::Writer, preferred: None, pristine: false }
    }

    /// For gates, in a workspace where no agent ever works.
    pub fn for_gates(commit: CommitId) -> Self {
        Self { kind: Kind::Gates, ..Self::for_agent(commit) }
    }

    /// Asks for this slot if it is free, so that an agent can resume a conversation in its folder.
    pub fn prefer(self, slot: impl Into<Option<SlotId>>) -> Self {
        Self { preferred: slot.into(), ..self }
    }

    /// Starts without installed packages and caches too.
    pub fn pristine(self) -> Self {
        Self { pristine: true, ..self }
    }
}

/// A lease on a checkout for writing, from [`Pool::writer`](super::Pool::writer).
///
/// Once [work has begun](WriterLease::begin_work), dropping it counts as an interruption: the work is
/// saved to the rescue ref before the workspace is used again.
#[derive(Debug)]
pub struct WriterLease {
    lease: Lease,
    pub(super) top: Arc<Folder>,
    pub(super) terms: Terms,
    pub(super) installed: Option<Installed>,
    /// The throwaway repository's file that names the commit.
    pub(super) head_file: PathBuf,
}

impl WriterLease {
    pub(super) async fn open(slot: Slot, start: Revision, checkout: Checkout) -> Result<Self> {
        slot.wait_until_quiet().await?;
        let (top, ()) = tokio::try_join!(
            Folder::with_submodules(&slot, start.clone()),
            slot.pin(&start.commit)
        )?;
        let top = Arc::new(top);
        let reused = if checkout.pristine { None } else { reset(&slot, &top).await.ok() };
        let (installed, head_file) = match reused {
            Some(reused) => reused,
            None => {
                slot.empty().await?;
                reset(&slot, &top).await?
            }
        };
        fs::create_dir_all(slot.state_dir()).at(&slot.folder)?;
        if slot.id.kind == Kind::Writer {
            top.all().into_iter().try_for_each(|it| throwaway::ignore(it, caches::patterns()))?;
        }
        let terms = Terms::new(start.clone());
        terms.write(&slot.folder)?;
        Ok(Self { lease: Lease { slot, start }, top, terms, installed, head_file })
    }

    /// Keeps untracked files or folders, such as a copied `.env`, out of every commit, whether or not they
    /// are ignored. The next lease starts without them.
    pub fn never_commit(&mut self, paths: &[String]) -> Result<()> {
        self.terms.copied.extend_from_slice(paths);
        if self.slot.id.kind == Kind::Writer {
            throwaway::ignore(&self.top, paths.iter().map(|path| throwaway::pattern_for(path)))?;
        }
        Ok(())
    }

    /// From now on, changes are work that must not be lost. Unless the lease is
    /// [released](WriterLease::release), they are saved to `rescue`, as a commit on the one that was
    /// checked out. If that is itself rescued work, the files that it had to leave out come back.
    pub async fn begin_work(&mut self, rescue: OwnRef) -> Result<()> {
        left_out::restore(&self.top).await?;
        self.terms.rescue = Some(rescue);
        self.terms.write(&self.slot.folder)
    }

    /// What has changed in the files since set-up, whatever has been committed, stashed or switched to
    /// meanwhile. A repository made inside the workspace is taken as a plain folder.
    pub async fn snapshot(&self) -> Result<Work> {
        self.slot.wait_until_quiet().await?;
        Box::pin(capture::work(&self.slot, &self.top, &self.terms, self.installed.as_ref())).await
    }

    /// Ends the lease, declaring that its work is safe elsewhere or is not wanted.
    pub async fn release(mut self) -> Result<()> {
        if self.terms.rescue.take().is_some() {
            self.terms.write(&self.slot.folder)?;
        }
        self.slot.unpin().await
    }

    /// Saves the work now, and returns the rescue ref if there was any. Later edits are not saved.
    pub async fn save(&mut self) -> Result<Option<OwnRef>> {
        let saved = rescue::rescue(&self.slot).await?;
        self.terms.rescue = None;
        Ok(saved)
    }
}

impl Deref for WriterLease {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        &self.lease
    }
}

/// Brings the workspace to its commit, and removes all else but the last set-up's intact output and the
/// caches that check themselves. Returns the record of that set-up, and the file that names the commit.
async fn reset(slot: &Slot, top: &Arc<Folder>) -> Result<(Option<Installed>, PathBuf)> {
    let last = Terms::read(&slot.folder)?.map(|terms| terms.start.commit);
    let folder = Arc::clone(top);
    let sweep = move |slot: &Slot| {
        slot.beside_workspace().iter().try_for_each(|path| remove(path))?;
        let listed = untracked::list(&folder, Submodules::Enter)?;
        let mut installed = Installed::read(&slot.folder);
        installed.iter_mut().for_each(|installed| installed.check(&listed));
        let keep = |entry: &Untracked| match (entry.kind, &installed) {
            (untracked::Kind::CheckedCache, _) if !entry.in_packages => true,
            (untracked::Kind::CheckedCache, Some(it)) => {
                entry.path.parent().is_some_and(|above| it.made(above))
            }
            (_, Some(installed)) => installed.is_intact(entry),
            (_, None) => false,
        };
        let mut kept = untracked::remove_except(&folder.path, listed, keep)?;
        kept.retain(|entry| entry.kind == untracked::Kind::CheckedCache && !entry.in_packages);
        // Before git can come upon a submodule's, which it would ask for its commit.
        folder.all().iter().try_for_each(|it| remove(&it.path.join(".git")))?;
        Ok((installed, kept))
    };
    let (installed, built) = slot.on_disk(sweep).await?;

    for folder in top.all() {
        folder.check_out(|git| git).await?;
    }
    let changes = match last.filter(|_| !built.is_empty()) {
        Some(last) => slot.repo.changes(&last, &top.revision.commit).await.ok(),
        None => None,
    };
    let top = Arc::clone(top);
    let finish = move |_: &Slot| {
        let built: Vec<_> = built.into_iter().map(|entry| entry.path).collect();
        cargo::forget_doubtful(&top, &built, changes.as_deref())?;
        top.all().into_iter().skip(1).try_for_each(|it| throwaway::create(it).map(drop))?;
        throwaway::create(&top)
    };
    Ok((installed, slot.on_disk(finish).await?))
}
