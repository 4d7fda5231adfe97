//! Runs the jobs of orch's sessions on many machines, with Temporal as the queue.
//!
//! Each job is one standalone activity, whose id is the job's. Temporal keeps the queue and the
//! leases, tries a lost worker's job again, and carries cancellations. This crate never sees code, a
//! prompt or a result, which travel through git, and decides nothing about a session: see
//! [`orch_engine::session::workers`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use orch_engine::Setup;
//! use orch_temporal::Temporal;
//!
//! // Nothing connects until `[executor]` sends a job this way.
//! let mut setup = Setup::new("/var/lib/orch", ".");
//! setup.queue = Some(Arc::new(Temporal::default()));
//! ```

mod serve;

use std::{error::Error, sync::Arc, time::Duration};

use async_trait::async_trait;
use orch_engine::session::workers::{Ending, JobKey, Pulse, Queue, Ticket, Worker, WorkersError};
use temporalio_client::{
    ActivityCancelOptions, ActivityDescribeOptions, ActivityHandle, ActivityIdConflictPolicy,
    ActivityIdReusePolicy, ActivityStartOptions, Client, ClientOptions, Connection,
    PendingActivityState, RetryPolicy,
    errors::{ActivityInteractionError, ActivityResultError},
    tonic::{Code, Status},
};
use temporalio_common::ActivityDefinition;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

/// How many workers a job may lose. One that is frozen can use up two of these.
const MAX_ATTEMPTS: u32 = 5;

/// Temporal wants a limit on an attempt. Agents and gates have their own, which come far sooner.
const MAX_ATTEMPT: Duration = Duration::from_secs(24 * 60 * 60);

/// How long a server has to answer at all.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The Temporal server that `TEMPORAL_ADDRESS`, `temporal.toml` and the like name.
#[derive(Debug, Default)]
pub struct Temporal {
    client: OnceCell<Client>,
}

/// The one kind of activity.
struct Job;

impl ActivityDefinition for Job {
    type Input = Ticket;
    type Output = Ending;

    fn name(&self) -> &str {
        "orch.job.v1"
    }
}

impl Temporal {
    async fn client(&self) -> Result<&Client, WorkersError> {
        let connect = async || {
            let (mut connection, client) = ClientOptions::load_from_config(Default::default())
                .map_err(|error| WorkersError::Refused(explain("Temporal's settings", &error)))?;
            connection.connect_timeout = Some(CONNECT_TIMEOUT);
            let subject = format!(
                "cannot reach Temporal at {} (TEMPORAL_ADDRESS names another)",
                connection.target
            );
            let connection = Connection::connect(connection).await;
            let connection =
                connection.map_err(|error| WorkersError::Unavailable(explain(&subject, &error)))?;
            Client::new(connection, client).map_err(|error| classify(&error))
        };
        self.client.get_or_try_init(connect).await
    }

    /// The latest run of the activity `id`, which need not exist.
    async fn handle(&self, id: String) -> Result<ActivityHandle<Client, Job>, WorkersError> {
        Ok(self.client().await?.get_activity_handle(Job, id, None))
    }
}

#[async_trait]
impl Queue for Temporal {
    async fn check(&self) -> Result<(), WorkersError> {
        // Only a server that has the namespace and standalone activities looks for one.
        let handle = self.handle("orch/none".to_owned()).await?;
        match handle.describe(ActivityDescribeOptions::default()).await {
            Err(ActivityInteractionError::NotFound(status))
                if !status.message().to_lowercase().starts_with("namespace") =>
            {
                Ok(())
            }
            described => described.map(drop).map_err(|error| classify(&error)),
        }
    }

    async fn run(
        &self,
        name: &str,
        ticket: &Ticket,
        heartbeat_timeout: Duration,
    ) -> Result<Ending, WorkersError> {
        // The pause lets a worker that was only cut off push its unfinished files first.
        let retries = RetryPolicy::builder()
            .maximum_attempts(MAX_ATTEMPTS)
            .initial_interval(heartbeat_timeout / 4)
            .backoff_coefficient(1.0);
        let options =
            ActivityStartOptions::with_start_to_close_timeout(name, id(&ticket.key), MAX_ATTEMPT)
                .heartbeat_timeout(heartbeat_timeout)
                .retry_policy(retries.build())
                .id_conflict_policy(ActivityIdConflictPolicy::UseExisting)
                // A job that was returned starts again. For one that was done, a worker finds the result.
                .id_reuse_policy(ActivityIdReusePolicy::AllowDuplicate);
        let started =
            self.client().await?.start_activity(Job, ticket.clone(), options.build()).await;
        let handle = started.map_err(|error| classify(&error))?;
        match handle.result().await {
            Ok(ending) => Ok(ending),
            // The second is a server that has come back without its database.
            Err(ActivityResultError::Cancelled { .. } | ActivityResultError::NotFound(_)) => {
                Ok(Ending::Returned)
            }
            Err(error @ ActivityResultError::Rpc(_)) => Err(classify(&error)),
            Err(error) => Ok(Ending::Failed(format!("no worker finished the job: {error}"))),
        }
    }

    async fn pulse(&self, key: &JobKey) -> Result<Option<Pulse>, WorkersError> {
        let options = ActivityDescribeOptions::builder().include_heartbeat_details(true).build();
        let job = match self.handle(id(key)).await?.describe(options).await {
            Ok(job) if job.run_state() == PendingActivityState::Started => job,
            Ok(_) | Err(ActivityInteractionError::NotFound(_)) => return Ok(None),
            Err(error) => return Err(classify(&error)),
        };
        job.heartbeat_details().await.map_err(|error| classify(&error))
    }

    async fn stop(&self, key: &JobKey) -> Result<(), WorkersError> {
        let handle = self.handle(id(key)).await?;
        match handle.cancel(ActivityCancelOptions::default()).await {
            Err(ActivityInteractionError::NotFound(_)) => return Ok(()),
            // It has ended, or has been asked already.
            Err(ActivityInteractionError::Rpc(status))
                if status.code() == Code::FailedPrecondition => {}
            asked => asked.map_err(|error| classify(&error))?,
        }
        match handle.result().await {
            Err(error @ ActivityResultError::Rpc(_)) => Err(classify(&error)),
            _ => Ok(()),
        }
    }

    async fn serve(
        &self,
        worker: Arc<Worker>,
        stop: &CancellationToken,
    ) -> Result<(), WorkersError> {
        serve::serve(self.client().await?, &worker, stop).await
    }
}

fn id(key: &JobKey) -> String {
    format!("orch/{key}")
}

/// Tells a server that is down or overloaded from one that says no.
fn classify(error: &(dyn Error + 'static)) -> WorkersError {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    let Some(status) = causes.find_map(|cause| cause.downcast_ref::<Status>()) else {
        return WorkersError::Refused(explain("Temporal", error));
    };
    let said = status.message();
    match status.code() {
        Code::Unimplemented => WorkersError::Refused(format!(
            "Temporal: {said}; orch needs a server with standalone activities, 1.31 or later"
        )),
        Code::Unauthenticated | Code::PermissionDenied => {
            WorkersError::Refused(format!("Temporal: {said}; check TEMPORAL_API_KEY"))
        }
        Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition => {
            WorkersError::Refused(format!("Temporal: {said}"))
        }
        _ => WorkersError::Unavailable(format!("Temporal: {said}")),
    }
}

/// The deepest cause of `error`, which says the most.
fn explain(subject: &str, error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    format!("{subject}: {}", causes.last().unwrap_or(error))
}
