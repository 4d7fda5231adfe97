//! The worker's side: polling, heartbeats and answers.
//!
//! The SDK's worker limits jobs for each queue, and a machine has a queue for each agent: when full,
//! it would go on taking jobs that an idle machine could run. So this polls through the client, and
//! only while the machine has room.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use orch_engine::session::workers::{Ending, Pulse, Slot, Ticket, Worker, WorkersError};
use temporalio_client::{
    ActivityIdentifier, AsyncActivityHandle, Client, NamespacedClient, RpcOptions,
    errors::AsyncActivityError, grpc::WorkflowService, tonic::Request,
};
use temporalio_common::{
    error::ApplicationFailure,
    protos::temporal::api::{
        enums::v1::TaskQueueKind,
        taskqueue::v1::TaskQueue,
        workflowservice::v1::{PollActivityTaskQueueRequest, PollActivityTaskQueueResponse},
    },
};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::classify;

/// How often a worker reports. A cancellation arrives in the reply, so this is its delay too.
const BEAT: Duration = Duration::from_secs(1);

/// The server ends an idle poll after a minute.
const POLL_TIMEOUT: Duration = Duration::from_secs(70);

/// How long an answer is tried for. One that is lost costs only time: the result is on the remote.
const ANSWER_PATIENCE: Duration = Duration::from_secs(60);

pub(crate) async fn serve(
    client: &Client,
    worker: &Arc<Worker>,
    stop: &CancellationToken,
) -> Result<(), WorkersError> {
    // Each attempt holds a sender, so the channel closes when the last has ended.
    let (at_work, mut idle) = mpsc::channel(1);
    let polls = worker.queues().iter().map(|queue| take_jobs(client, worker, queue, &at_work));
    let polled = stop.run_until_cancelled(try_join_all(polls)).await;
    worker.progress().note("taking no more jobs, and finishing those under way");
    drop(at_work);
    idle.recv().await;
    polled.transpose().map(drop)
}

async fn take_jobs(
    client: &Client,
    worker: &Arc<Worker>,
    queue: &str,
    at_work: &mpsc::Sender<Infallible>,
) -> Result<Infallible, WorkersError> {
    let mut is_down = false;
    loop {
        worker.vacancy().await;
        let polled = poll(client, worker.name(), queue).await;
        let was_down = std::mem::replace(&mut is_down, polled.is_err());
        match polled {
            Ok(task) if task.task_token.is_empty() => {}
            Ok(task) => {
                let (attempt, slot) = (Attempt::new(client, task), worker.claim());
                let at_work = at_work.clone();
                tokio::spawn(async move {
                    attempt.run(slot).await;
                    drop(at_work);
                });
            }
            Err(WorkersError::Unavailable(why)) => {
                if !was_down {
                    worker.progress().warn(format!("waiting for the queue `{queue}`: {why}"));
                }
                sleep(BEAT).await;
            }
            Err(error) => return Err(error),
        }
    }
}

async fn poll(
    client: &Client,
    worker: &str,
    queue: &str,
) -> Result<PollActivityTaskQueueResponse, WorkersError> {
    let queue = TaskQueue {
        name: queue.to_owned(),
        kind: TaskQueueKind::Normal.into(),
        ..Default::default()
    };
    let mut request = Request::new(PollActivityTaskQueueRequest {
        namespace: client.namespace(),
        task_queue: Some(queue),
        identity: worker.to_owned(),
        ..Default::default()
    });
    request.set_timeout(POLL_TIMEOUT);
    let answer = WorkflowService::poll_activity_task_queue(&mut client.clone(), request).await;
    Ok(answer.map_err(|status| classify(&status))?.into_inner())
}

/// One attempt at a job, which is this worker's for as long as it keeps reporting.
struct Attempt {
    lease: AsyncActivityHandle<Client>,
    ticket: serde_json::Result<Ticket>,
}

impl Attempt {
    fn new(client: &Client, task: PollActivityTaskQueueResponse) -> Self {
        let input = task.input.and_then(|input| input.payloads.into_iter().next());
        let token = ActivityIdentifier::from_task_token(task.task_token.into());
        Self {
            lease: client.get_async_activity_handle(token),
            ticket: serde_json::from_slice(&input.unwrap_or_default().data),
        }
    }

    /// With no `slot`, a job from another queue has come first, and this one goes back.
    async fn run(self, slot: Option<Slot>) {
        let ending = match (&self.ticket, slot) {
            (Ok(ticket), Some(slot)) => self.work(ticket, slot).await,
            (Ok(_), None) => Ok(Ending::Returned),
            (Err(error), _) => Err(format!("the worker's orch may be of another version: {error}")),
        };
        let insist = async {
            while let Err(AsyncActivityError::Rpc(_)) = self.answer(ending.clone()).await {
                sleep(BEAT).await;
            }
        };
        _ = timeout(ANSWER_PATIENCE, insist).await;
    }

    async fn work(&self, ticket: &Ticket, slot: Slot) -> Result<Ending, String> {
        // A worker that was frozen may be handed a job that has long since gone to another.
        if !self.is_wanted(slot.pulse()).await {
            return Ok(Ending::Returned);
        }
        let cancel = CancellationToken::new();
        let beat = async {
            loop {
                sleep(BEAT).await;
                if !self.is_wanted(slot.pulse()).await {
                    cancel.cancel();
                }
            }
        };
        tokio::select! {
            ending = slot.run(ticket, &cancel) => ending,
            never = beat => never,
        }
    }

    /// Sends a heartbeat. While the server is down, the work goes on.
    async fn is_wanted(&self, pulse: Pulse) -> bool {
        match self.lease.heartbeat(Some(pulse), RpcOptions::default()).await {
            Ok(reply) => !reply.cancel_requested,
            Err(error) => !matches!(error, AsyncActivityError::NotFound(_)),
        }
    }

    async fn answer(&self, ending: Result<Ending, String>) -> Result<(), AsyncActivityError> {
        match ending {
            Ok(ending) => self.lease.complete(Some(ending), RpcOptions::default()).await,
            Err(why) => {
                self.lease
                    .fail(ApplicationFailure::new(why), None::<Pulse>, RpcOptions::default())
                    .await
            }
        }
    }
}
