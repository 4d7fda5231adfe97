//! The driver's side: sending a job out, following it, and bringing its result home.

use std::{collections::HashSet, convert::Infallible, path::PathBuf, sync::Arc, time::Duration};

use orch_core::{
    id::{CommitId, RecordId},
    session::{Order, Outcome, Report},
};
use orch_git::{OwnRef, Repo};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Ending, JobKey, PAUSE, Pulse, Queue, STOP_PATIENCE, Ticket, WorkersError,
    depot::{Depot, Shelf},
    explain, link,
    parcel::{self, Files, Saved, Terms},
    queue, stop_one,
};
use crate::{
    Error, Orch,
    progress::Row,
    session::{
        job::{Fault, own_ref},
        narrate,
    },
    settings::Cluster,
};

/// How often the queue is asked who has a job, and the least often for one that has long been waiting.
const GLANCE: Duration = Duration::from_secs(1);
const RARE_GLANCE: Duration = Duration::from_secs(8);

/// Has workers run the jobs of one session.
pub(in crate::session) struct Dispatcher {
    cluster: Cluster,
    queue: Arc<dyn Queue>,
    depot: Depot,
    project: String,
    /// Where transcripts and logs are brought to.
    folder: PathBuf,
    /// The terms that were last pushed, and their parcel.
    terms: Mutex<Option<(Terms, CommitId)>>,
    /// The warnings that have been given, since many jobs have the same trouble at once.
    warned: Mutex<HashSet<String>>,
}

impl Dispatcher {
    /// `None` if the settings keep jobs on this machine.
    pub(in crate::session) fn new(orch: &Orch, session: &RecordId) -> Result<Option<Self>, Error> {
        let Some((cluster, queue)) = link(orch)? else { return Ok(None) };
        Ok(Some(Self {
            queue,
            depot: Depot::new(orch.repo()?, &cluster),
            project: project_of(orch.repo()?),
            folder: orch.store().folder_of(session),
            terms: Mutex::default(),
            warned: Mutex::default(),
            cluster,
        }))
    }

    /// How the job went, or `None` if it was stopped first.
    pub(in crate::session) async fn run(
        &self,
        order: &Order,
        row: &Row,
        cancel: &CancellationToken,
    ) -> Option<Report> {
        let key = JobKey { session: order.charter.id.clone(), job: order.id };
        let agent = order.job.work.agent().map(|(agent, _)| agent);
        let job = Outing {
            by: self,
            order,
            row,
            queue: queue::name_for(&self.cluster, agent),
            ticket: Ticket { key, project: self.project.clone() },
        };
        match cancel.run_until_cancelled(job.see_through()).await {
            Some(result) => Some(result.unwrap_or_else(Report::from)),
            None => job.recall().await,
        }
    }

    /// The parcel with the order's terms. Other jobs wait for it, so the base is pushed only once.
    async fn share_terms(&self, order: &Order) -> orch_git::Result<CommitId> {
        let (charter, repo) = (&order.charter, &self.depot.repo);
        let terms = Terms { charter: Arc::clone(charter), plan: order.plan.clone() };
        let mut last = self.terms.lock().await;
        if let Some((_, parcel)) = last.as_ref().filter(|(pushed, _)| *pushed == terms) {
            return Ok(parcel.clone());
        }
        let base = [charter.base.commit.clone()];
        let parcel = parcel::pack(repo, &terms, Files::new(), &base).await?;
        let name = OwnRef::hidden(format_args!("{}/queue/terms/{parcel}", charter.id))?;
        self.depot.push(&parcel, &name).await?;
        *last = Some((terms, parcel.clone()));
        Ok(parcel)
    }
}

/// One job, from its sending to its return.
struct Outing<'a> {
    by: &'a Dispatcher,
    order: &'a Order,
    row: &'a Row,
    /// The name of the queue that it waits in.
    queue: String,
    ticket: Ticket,
}

impl Outing<'_> {
    async fn see_through(&self) -> Result<Report, Fault> {
        let (depot, key) = (&self.by.depot, &self.ticket.key);
        if depot.read(key, Shelf::Order).await?.is_none() {
            let terms = self.by.share_terms(self.order).await?;
            let parcel = parcel::pack_order(&depot.repo, self.order, terms).await?;
            depot.put(key, Shelf::Order, &parcel).await?;
            depot.repo.set_ref(&key.shelf(Shelf::Order)?, &parcel).await?;
        } else if let Some(report) = self.collect().await? {
            return Ok(report);
        }
        tokio::select! {
            result = self.await_result() => result,
            never = self.follow() => match never {},
        }
    }

    async fn await_result(&self) -> Result<Report, Fault> {
        let Dispatcher { queue, cluster, .. } = self.by;
        loop {
            let failure = match queue.run(&self.queue, &self.ticket, cluster.heartbeat_timeout).await {
                Ok(Ending::Returned) => continue,
                Ok(Ending::Delivered) => Some("the job's result is not on the remote; is `executor.remote` the same on the workers?".to_owned()),
                Ok(Ending::Failed(why)) => Some(why),
                Err(WorkersError::Unavailable(why)) => {
                    self.warn_once("queue", format!("waiting for the queue: {why}")).await;
                    sleep(PAUSE).await;
                    None
                }
                Err(error) => Some(explain(error)),
            };
            // Whatever the queue says, a worker may have got as far as its push.
            if let Some(report) = self.collect().await? {
                return Ok(report);
            }
            if let Some(why) = failure {
                return Ok(Outcome::Fault(why).into());
            }
        }
    }

    /// Shows which worker has the job and what it does, or warns that none has.
    async fn follow(&self) -> Infallible {
        let patience = self.by.cluster.heartbeat_timeout;
        let (mut shown, mut seen_at) = (None::<Pulse>, Instant::now());
        loop {
            sleep(seen_at.elapsed().clamp(GLANCE, RARE_GLANCE)).await;
            match self.by.queue.pulse(&self.ticket.key).await {
                Ok(Some(pulse)) => {
                    if shown.as_ref().is_none_or(|shown| shown.worker != pulse.worker) {
                        narrate::show(self.order, self.row, Some(&pulse.worker));
                    }
                    if shown.as_ref() != Some(&pulse) {
                        self.row.activity(&pulse.activity);
                    }
                    (shown, seen_at) = (Some(pulse), Instant::now());
                }
                Ok(None) if seen_at.elapsed() > patience => {
                    let warning = format!(
                        "no worker has taken a job from the queue `{}` for {} s: all are busy, or \
                         none serves it; `orch worker` lists its queues when it starts",
                        self.queue,
                        patience.as_secs()
                    );
                    self.warn_once(&self.queue, warning).await;
                }
                Ok(None) => {}
                Err(_) => seen_at = Instant::now(),
            }
        }
    }

    /// The job's result, if it has one. Giving up on the remote would have it paid for again, so
    /// this waits for as long as that is down.
    async fn collect(&self) -> orch_git::Result<Option<Report>> {
        let folder = self.ticket.key.folder()?;
        while let Err(error) = self.by.depot.fetch(&folder).await {
            self.warn_once("remote", format!("waiting for the remote: {}", explain(error))).await;
            sleep(PAUSE).await;
        }
        self.bring_home().await
    }

    /// Stops the job. It may turn out to have finished first.
    async fn recall(&self) -> Option<Report> {
        let (depot, key) = (&self.by.depot, &self.ticket.key);
        if let Err(error) = stop_one(&*self.by.queue, key).await {
            self.warn_once("stop", format!("a job may still be running: {error}")).await;
        }
        // What cannot be had now stays on the remote, for `resume` or `clean`.
        timeout(STOP_PATIENCE, depot.fetch(&key.folder().ok()?)).await.ok()?.ok()?;
        self.bring_home().await.ok()?
    }

    /// Writes out the files that have been fetched, and gives the result among them.
    async fn bring_home(&self) -> orch_git::Result<Option<Report>> {
        let (Dispatcher { depot, folder, .. }, key) = (self.by, &self.ticket.key);
        if let Some(result) = depot.read(key, Shelf::Result).await? {
            let (mut report, files) = parcel::unpack(&depot.repo, &result).await?;
            parcel::spread(self.order, &files, folder)?;
            parcel::logs(&mut report)
                .for_each(|log| *log = folder.join(&log).display().to_string());
            if let Some(kept) = parcel::kept(&report) {
                depot.repo.set_ref(&own_ref(self.order, "kept")?, kept).await?;
            }
            return Ok(Some(report));
        }
        if let Some(saved) = depot.read(key, Shelf::Saved).await? {
            let (Saved { .. }, files) = parcel::unpack(&depot.repo, &saved).await?;
            parcel::spread(self.order, &files, folder)?;
        }
        Ok(None)
    }

    async fn warn_once(&self, subject: &str, warning: String) {
        if self.by.warned.lock().await.insert(subject.to_owned()) {
            self.row.warn(warning);
        }
    }
}

/// The name of the repository's folder, which is the same from each of its worktrees.
fn project_of(repo: &Repo) -> String {
    let common = repo.common_dir();
    let named = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common);
    named.file_name().map_or("project".into(), |name| name.to_string_lossy().into_owned())
}
