//! A workspace to change, build or test in.

use std::ops::Deref;

use orch_core::id::{CommitId, Revision, TreeId};

use super::capture::{self, Terms};
use super::lease::Lease;
use super::slot::{Reset, Slot, SlotId};
use super::submodules;
use crate::{OwnRef, Result};

/// What to put in a writer's workspace.
#[derive(Debug, Clone)]
#[must_use]
pub struct Checkout {
    pub(super) commit: CommitId,
    pub(super) preferred: Option<SlotId>,
    rescue: Option<OwnRef>,
    pristine: bool,
}

impl Checkout {
    /// For work that must not be lost. Unless the lease is [released](WriterLease::release), its
    /// files are saved to `rescue`, as a commit on `commit`, before the workspace is used again.
    pub fn for_work(commit: CommitId, rescue: OwnRef) -> Self {
        Self { rescue: Some(rescue), ..Self::disposable(commit) }
    }

    /// For a job whose edits do not matter, such as running gates.
    pub fn disposable(commit: CommitId) -> Self {
        Self { commit, preferred: None, rescue: None, pristine: false }
    }

    /// Asks for this slot if it is free, so that an agent can resume a conversation in its folder.
    pub fn prefer(self, slot: impl Into<Option<SlotId>>) -> Self {
        Self { preferred: slot.into(), ..self }
    }

    /// Removes ignored files too, which could otherwise stand in for one that the commit lacks.
    pub fn pristine(self) -> Self {
        Self { pristine: true, ..self }
    }
}

/// A lease on a checkout for writing, from [`Pool::writer`](super::Pool::writer).
///
/// Dropping it counts as an interruption: the work is saved to the rescue ref later.
#[derive(Debug)]
pub struct WriterLease {
    lease: Lease,
    terms: Terms,
}

impl WriterLease {
    pub(super) async fn open(slot: Slot, start: Revision, checkout: Checkout) -> Result<Self> {
        let stale = Terms::read(&slot.folder)?.map(|terms| terms.copied).unwrap_or_default();
        let pristine = checkout.pristine;
        let reset = Reset { commit: &start.commit, pristine, stale: &stale, inert: None };
        let admin = slot.reset(&reset).await?;

        if slot.worktree.join(".gitmodules").is_file() {
            submodules::borrow(&slot, &admin).await?;
            let submodule = || slot.git(&admin, "submodule").supervised().args(["--quiet"]);
            // `--init` would write to the config, which is the user's too.
            let update = submodule().config("submodule.active", ".");
            update.args(["update", "--checkout", "--force", "--recursive"]).run().await?;
            let clean = if pristine { "git clean -ffdxq" } else { "git clean -ffdq" };
            submodule().args(["foreach", "--recursive", clean]).run().await?;
        }

        let terms = Terms { start: start.clone(), rescue: checkout.rescue, copied: Vec::new() };
        terms.write(&slot.folder)?;
        Ok(Self { lease: Lease { slot, admin, start }, terms })
    }

    /// Keeps files or folders, such as a copied `.env`, out of every snapshot and rescue, whether
    /// or not they are ignored. Call it before copying. The next lease starts without them.
    pub fn never_commit(&mut self, paths: impl IntoIterator<Item: Into<String>>) -> Result<()> {
        self.terms.copied.extend(paths.into_iter().map(Into::into));
        self.terms.write(&self.slot.folder)
    }

    /// The files as they are now, as `git add -A` would take them, whatever has been committed or
    /// switched to meanwhile. A repository made inside the workspace becomes a plain folder.
    ///
    /// It fails rather than return part of the work: on unresolved conflicts, on a rebase that is
    /// half done, and on edits inside a submodule.
    pub async fn snapshot(&self) -> Result<TreeId> {
        capture::snapshot(&self.slot, &self.admin, &self.terms).await
    }

    /// Ends the lease, declaring that its work is safe elsewhere or is not wanted.
    pub fn release(mut self) -> Result<()> {
        self.terms.rescue = None;
        self.terms.write(&self.slot.folder)
    }

    /// Ends the lease, saving its work now. Returns the rescue ref, if there was work to save.
    pub async fn rescue(mut self) -> Result<Option<OwnRef>> {
        self.save().await
    }

    /// Like [`WriterLease::rescue`], but keeps the lease. Later edits are not saved.
    pub async fn save(&mut self) -> Result<Option<OwnRef>> {
        let saved = capture::rescue(&self.slot).await?;
        self.terms.rescue = None;
        Ok(saved)
    }

    /// Changes the ref that the files are saved to, and gives the earlier one. With none, they are
    /// not work.
    pub fn rescue_to(&mut self, rescue: Option<OwnRef>) -> Result<Option<OwnRef>> {
        let earlier = std::mem::replace(&mut self.terms.rescue, rescue);
        if earlier != self.terms.rescue {
            self.terms.write(&self.slot.folder)?;
        }
        Ok(earlier)
    }
}

impl Deref for WriterLease {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        &self.lease
    }
}
