//! A machine that runs the jobs of other machines' sessions.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    num::NonZero,
    path::PathBuf,
    sync::Arc,
};

use futures_util::future::join_all;
use orch_agents::AgentSettings;
use orch_core::{id::RecordId, text::clip};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::{
    Ending, Pulse, Ticket, WorkersError, explain, parcel::at, queue, queue_of, reach, site::Site,
};
use crate::{
    Error, Orch,
    progress::{Outcome, Progress, Update},
    roster::{self, RosterError},
    settings::Cluster,
};

/// Past this many sessions, a worker forgets those of which it has no job.
const MAX_SITES: usize = 64;

/// The most of an activity or of an error that goes through the queue, in bytes.
const MAX_TEXT: usize = 1000;

/// Runs the jobs that a [`Queue`](super::Queue) gives it, a limited number at a time.
pub struct Worker {
    orch: Orch,
    cluster: Cluster,
    name: String,
    queues: Vec<String>,
    /// For clones, copied files, and transcripts that have yet to be pushed.
    home: PathBuf,
    progress: Progress,
    slots: Arc<Semaphore>,
    sites: Mutex<HashMap<RecordId, Arc<Site>>>,
    _lock: File,
}

impl Worker {
    /// Checks the remote, the queue and this machine's agents. `name` defaults to the host's.
    pub async fn open(
        orch: &Orch,
        name: Option<String>,
        jobs: NonZero<u16>,
        progress: &Progress,
    ) -> Result<Self, Error> {
        // The first thing to hear of is a build that can never be a worker.
        queue_of(orch)?;
        let cluster = orch.settings().cluster()?.ok_or_else(|| {
            let error = orch.settings().refuse_executor("kind", "jobs are set to run locally");
            error.help("set `kind = \"temporal\"` and `remote` under [executor], as on the driver")
        })?;
        let home = orch.home().join("worker");
        let lock = fs::create_dir_all(&home).and_then(|()| File::open(&home)).map_err(at(&home))?;
        lock.try_lock().map_err(|_| WorkersError::Occupied(orch.home().to_owned()))?;

        reach(orch, None).await?;
        let (isolation, queues) =
            (orch.sandbox().await?.level(), queues(orch, &cluster, progress).await?);
        let name = match name {
            Some(name) => name,
            None => host_name(orch).await,
        };
        progress.note(format!(
            "worker {name} takes {jobs} at a time from the queues {}; isolation: {isolation}",
            queues.join(", ")
        ));
        Ok(Self {
            orch: orch.clone(),
            cluster,
            name,
            queues,
            home,
            progress: progress.clone(),
            slots: Arc::new(Semaphore::new(jobs.get().into())),
            sites: Mutex::default(),
            _lock: lock,
        })
    }

    /// Takes jobs until `stop` is cancelled, and then finishes those that it has.
    pub async fn serve(self, stop: &CancellationToken) -> Result<(), Error> {
        Ok(queue_of(&self.orch)?.serve(Arc::new(self), stop).await?)
    }

    /// What drivers call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The queues that it takes jobs from: one for gates, and one for each agent that works here.
    pub fn queues(&self) -> &[String] {
        &self.queues
    }

    /// Where it says what it does.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Waits until it has room for a job. The room may be gone again by [`Worker::claim`].
    pub async fn vacancy(&self) {
        drop(self.slots.acquire().await);
    }

    /// Room for one job, if there is any.
    pub fn claim(self: &Arc<Self>) -> Option<Slot> {
        let permit = Arc::clone(&self.slots).try_acquire_owned().ok()?;
        Some(Slot { worker: Arc::clone(self), activity: watch::Sender::default(), _permit: permit })
    }

    async fn site(&self, ticket: &Ticket) -> Result<Arc<Site>, Error> {
        let mut sites = self.sites.lock().await;
        if let Some(site) = sites.get(&ticket.key.session) {
            return Ok(Arc::clone(site));
        }
        if sites.len() >= MAX_SITES {
            sites.retain(|_, site| Arc::strong_count(site) > 1);
        }
        let site = Arc::new(Site::open(&self.orch, &self.cluster, &self.home, ticket).await?);
        sites.insert(ticket.key.session.clone(), Arc::clone(&site));
        Ok(site)
    }
}

/// A worker's room for one job, until this is dropped.
pub struct Slot {
    worker: Arc<Worker>,
    activity: watch::Sender<String>,
    _permit: OwnedSemaphorePermit,
}

impl Slot {
    /// What to tell the driver.
    pub fn pulse(&self) -> Pulse {
        Pulse { worker: self.worker.name.clone(), activity: self.activity.borrow().clone() }
    }

    /// Runs a job. Cancelling the token stops it, and pushes what there is of it for the next attempt.
    ///
    /// An error says what went wrong on this machine; the job may be tried on another.
    pub async fn run(&self, ticket: &Ticket, cancel: &CancellationToken) -> Result<Ending, String> {
        let Worker { name, progress, .. } = &*self.worker;
        let (shown, activity) = (progress.clone(), self.activity.clone());
        let progress = Progress::new(move |update| {
            match &update {
                Update::Phase { phase, .. } => drop(activity.send_replace(phase.to_string())),
                Update::Activity { text, .. } => {
                    activity.send_replace(clip(text, MAX_TEXT).to_owned());
                }
                _ => {}
            }
            shown.send(update);
        });
        let row = progress.row(ticket.key.to_string());
        let attempt = async {
            let site = self.worker.site(ticket).await?;
            Ok::<_, Error>(site.attempt(&ticket.key, name, &row, cancel).await?)
        };
        let ending = attempt.await;
        let ending =
            ending.map_err(|error| format!("on {name}: {}", clip(&explain(error), MAX_TEXT)));
        match &ending {
            Ok(Ending::Delivered) => row.finish(Outcome::Done, "delivered"),
            Ok(Ending::Returned) => row.finish(Outcome::Undecided, "stopped"),
            Ok(Ending::Failed(why)) | Err(why) => row.finish(Outcome::Failed, why),
        }
        ending
    }
}

/// The queue for gates, and that of each agent that is installed and logged in.
async fn queues(orch: &Orch, cluster: &Cluster, progress: &Progress) -> Result<Vec<String>, Error> {
    let members = match orch.roster() {
        Ok(roster) => roster.members(),
        Err(Error::Roster(RosterError::Empty)) => Vec::new(),
        Err(error) => return Err(error),
    };
    let launcher = orch.launcher().clone().isolated();
    let look = async |(name, settings): (String, AgentSettings)| {
        let problem = settings.health(&launcher).await.problem?;
        progress.warn(format!("this worker takes no jobs for `{name}`: {problem}"));
        Some(name)
    };
    let broken = join_all(roster::described(orch.setup()).into_iter().map(look)).await;
    let broken: HashSet<_> = broken.into_iter().flatten().collect();
    let agents = members.iter().map(|it| &it.identity).filter(|it| !broken.contains(&it.name));
    Ok([None].into_iter().chain(agents.map(Some)).map(|it| queue::name_for(cluster, it)).collect())
}

async fn host_name(orch: &Orch) -> String {
    let output = orch.launcher().clone().plain().command("uname").arg("-n").output().await;
    output.map_or("a worker".to_owned(), |it| String::from_utf8_lossy(&it.stdout).trim().to_owned())
}
