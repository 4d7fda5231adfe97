//! What a queue does, and the little that goes through it.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use orch_core::{agent::Identity, id::RecordId, session::JobId};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Worker, WorkersError};
use crate::settings::Cluster;

/// Hands jobs to workers, notices a worker that is lost, and gives its job to another.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Fails unless the queue can be reached, and takes jobs.
    async fn check(&self) -> Result<(), WorkersError>;

    /// Puts a job in the queue called `name`, unless it is under way already, and waits for its end.
    /// Dropping the future leaves the job running.
    async fn run(
        &self,
        name: &str,
        ticket: &Ticket,
        heartbeat_timeout: Duration,
    ) -> Result<Ending, WorkersError>;

    /// The latest word from the worker that has a job. There is none while the job waits.
    async fn pulse(&self, key: &JobKey) -> Result<Option<Pulse>, WorkersError>;

    /// Stops a job if it is under way, and waits for its end.
    async fn stop(&self, key: &JobKey) -> Result<(), WorkersError>;

    /// Gives `worker` the jobs in its [queues](Worker::queues) until `stop` is cancelled, and then
    /// waits for those that it has.
    async fn serve(
        &self,
        worker: Arc<Worker>,
        stop: &CancellationToken,
    ) -> Result<(), WorkersError>;
}

/// Names one job among those of all sessions.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct JobKey {
    /// The session.
    pub session: RecordId,
    /// The job within it.
    pub job: JobId,
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.session, self.job)
    }
}

/// All that a worker is told of a job. The rest is on the remote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    /// The job.
    pub key: JobKey,
    /// The name of the driver's repository. A worker has a clone and workspaces for each name.
    pub project: String,
}

/// A sign of life from the worker that has a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pulse {
    /// The worker's name.
    pub worker: String,
    /// The latest thing that happened, in one short line.
    pub activity: String,
}

/// How a job left the queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Its result is on the remote.
    Delivered,
    /// It was stopped, or its worker had no room for it. It may be put in the queue again.
    Returned,
    /// It cannot be done, for this reason.
    Failed(String),
}

/// The queue of the workers that have `agent`, with that very vendor and model; or of all workers.
pub(super) fn name_for(cluster: &Cluster, agent: Option<&Identity>) -> String {
    let agent =
        agent.into_iter().flat_map(|it| [&it.name, &it.vendor].into_iter().chain(&it.model));
    let parts: Vec<_> = [&cluster.queue].into_iter().chain(agent).map(String::as_str).collect();
    parts.join("/")
}
