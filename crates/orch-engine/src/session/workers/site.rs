//! One session on one worker: its clone, its files, and each attempt at one of its jobs.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use orch_core::{
    id::CommitId,
    session::{Order, Outcome, Report, Work},
};
use orch_git::{OwnRef, RefWrite, Repo, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use super::{
    Ending, JobKey, PAUSE, Ticket,
    depot::{Depot, Shelf},
    explain,
    parcel::{self, Saved, at},
};
use crate::{
    Error, Orch,
    progress::Row,
    session::{
        job::{Runner, own_ref},
        narrate,
    },
    settings::Cluster,
};

pub(super) struct Site {
    runner: Runner,
    depot: Depot,
    /// For transcripts and logs, until they are pushed.
    folder: PathBuf,
    /// Where the files of `workspace.copy` are.
    copies: PathBuf,
    /// Two attempts at one job would share its files, so they take turns.
    turns: Mutex<HashMap<JobKey, Weak<Mutex<()>>>>,
}

impl Site {
    /// Opens the site of `ticket`'s session, under the worker's folder `home`.
    pub(super) async fn open(
        orch: &Orch,
        cluster: &Cluster,
        home: &Path,
        ticket: &Ticket,
    ) -> Result<Self, Error> {
        let project = Path::new(&ticket.project).file_name().unwrap_or("project".as_ref());
        let copies = home.join("files").join(project);
        let folder = home.join("sessions").join(ticket.key.session.as_str());
        for made in [&copies, &folder] {
            fs::create_dir_all(made).map_err(at(made))?;
        }
        let launcher = orch.launcher().clone().plain();
        let clone = Repo::cache(&home.join("clones"), &ticket.project, launcher).await?;

        let mut setup = orch.setup().clone();
        (setup.dir, setup.copy_from) = (clone.git_dir().to_owned(), Some(copies.clone()));
        let orch = Orch::with_store(setup, orch.store().clone()).await?;
        let (runner, depot) =
            (Runner::new(&orch, orch.repo()?, folder.clone()), Depot::new(orch.repo()?, cluster));
        Ok(Self { runner, depot, folder, copies, turns: Mutex::default() })
    }

    /// Runs a job, unless it has a result already, and pushes whatever comes of it.
    pub(super) async fn attempt(
        &self,
        key: &JobKey,
        worker: &str,
        row: &Row,
        cancel: &CancellationToken,
    ) -> Result<Ending> {
        let _turn = self.turn(key).await;
        let (repo, folder) = (&self.depot.repo, key.folder()?);
        let Some(fetched) = cancel.run_until_cancelled(self.depot.fetch(&folder)).await else {
            return Ok(Ending::Returned);
        };
        fetched?;
        if self.depot.read(key, Shelf::Result).await?.is_some() {
            return Ok(Ending::Delivered);
        }
        let Some(sent) = self.depot.read(key, Shelf::Order).await? else {
            let why =
                "the job is not on the remote; is `executor.remote` the same as the driver's?";
            return Ok(Ending::Failed(format!("on {worker}: {why}")));
        };
        let order = parcel::unpack_order(repo, &sent).await?;
        narrate::show(&order, row, None);
        let saved = self.depot.read(key, Shelf::Saved).await?;
        if let Some(saved) = &saved {
            self.restore(&order, saved).await?;
        }

        let report = match self.missing_copy(&order) {
            Some(why) => Some(Outcome::Fault(why).into()),
            None => self.runner.run(&order, row, cancel).await,
        };
        let (shelf, parcel, ending) = match report {
            Some(report) => {
                (Shelf::Result, self.pack_result(&order, report, worker).await?, Ending::Delivered)
            }
            None => (Shelf::Saved, self.pack_saved(&order, saved).await?, Ending::Returned),
        };
        // The work is paid for, so a remote that is down is waited for.
        while let Err(error) = self.depot.put(key, shelf, &parcel).await {
            if cancel.is_cancelled() || matches!(error, orch_git::Error::Rejected { .. }) {
                return Ok(Ending::Failed(format!("on {worker}: {}", explain(error))));
            }
            row.activity(format!("waiting for the remote: {}", explain(error)));
            tokio::time::sleep(PAUSE).await;
        }
        if ending == Ending::Delivered {
            self.forget(key, &order, sent).await?;
        }
        Ok(ending)
    }

    async fn turn(&self, key: &JobKey) -> OwnedMutexGuard<()> {
        let mut turns = self.turns.lock().await;
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(key).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(key.clone(), Arc::downgrade(&turn));
        drop(turns);
        turn.lock_owned().await
    }

    /// Puts what an earlier attempt left where the job looks for it after an interruption.
    async fn restore(&self, order: &Order, saved: &CommitId) -> Result<()> {
        let (Saved { draft }, files) = parcel::unpack(&self.depot.repo, saved).await?;
        if let Some(draft) = draft {
            self.depot.repo.set_ref(&own_ref(order, "rescue")?, &draft).await?;
        }
        parcel::spread(order, &files, &self.folder)
    }

    fn missing_copy(&self, order: &Order) -> Option<String> {
        let has_workspace = matches!(order.job.work, Work::Write(_) | Work::Gates { .. });
        let wanted = order.charter.policy.workspace.copy.iter().filter(|_| has_workspace);
        let missing = wanted.map(|path| self.copies.join(path)).find(|path| !path.exists())?;
        Some(format!("`workspace.copy` needs {}; put it there", missing.display()))
    }

    async fn pack_result(
        &self,
        order: &Order,
        mut report: Report,
        worker: &str,
    ) -> Result<CommitId> {
        if let Outcome::Fault(why) = &mut report.outcome {
            *why = format!("on {worker}: {why}");
        }
        for log in parcel::logs(&mut report) {
            if let Ok(relative) = Path::new(log).strip_prefix(&self.folder) {
                *log = relative.display().to_string();
            }
        }
        let made = Vec::from_iter(
            parcel::output(&report).into_iter().chain(parcel::kept(&report)).cloned(),
        );
        parcel::pack(&self.depot.repo, &report, parcel::gather(order, &self.folder)?, &made).await
    }

    async fn pack_saved(&self, order: &Order, earlier: Option<CommitId>) -> Result<CommitId> {
        let repo = &self.depot.repo;
        let draft = repo.read_ref(&own_ref(order, "rescue")?).await?.map(|tip| tip.commit);
        let commits: Vec<_> = earlier.into_iter().chain(draft.clone()).collect();
        parcel::pack(repo, &Saved { draft }, parcel::gather(order, &self.folder)?, &commits).await
    }

    /// Removes what the remote now has, so that a worker does not fill up. The order that was
    /// `sent` stays, so that the next fetch knows what it need not bring.
    async fn forget(&self, key: &JobKey, order: &Order, sent: CommitId) -> Result<()> {
        let mut writes = vec![
            RefWrite::Delete(own_ref(order, "jobs")?),
            RefWrite::Delete(own_ref(order, "kept")?),
            RefWrite::Delete(own_ref(order, "rescue")?),
        ];
        for shelf in [Shelf::Order, Shelf::Saved, Shelf::Result] {
            writes.push(RefWrite::Delete(key.shelf(shelf)?));
        }
        writes.push(RefWrite::Set(OwnRef::hidden("latest")?, sent));
        self.depot.repo.write_refs(&writes).await?;

        for entry in fs::read_dir(&self.folder).map_err(at(&self.folder))?.flatten() {
            if parcel::belongs(order, &entry.file_name().to_string_lossy()) {
                let path = entry.path();
                let removed =
                    if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
                removed.map_err(at(&path))?;
            }
        }
        Ok(())
    }
}
