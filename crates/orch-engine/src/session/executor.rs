//! Where a job runs: on this machine, or on a worker.

use orch_core::{
    id::RecordId,
    session::{Order, Report, Work},
};
use tokio_util::sync::CancellationToken;

use super::{job::Runner, workers::Dispatcher};
use crate::{Error, Orch, progress::Row};

/// Gets the jobs of one session run, all but its errands.
pub(super) struct Executor {
    here: Runner,
    workers: Option<Dispatcher>,
}

impl Executor {
    pub(super) fn new(orch: &Orch, session: &RecordId) -> Result<Self, Error> {
        let here = Runner::new(orch, orch.repo()?, orch.store().folder_of(session));
        Ok(Self { here, workers: Dispatcher::new(orch, session)? })
    }

    /// How the job went, or `None` if it was stopped first.
    pub(super) async fn run(
        &self,
        order: &Order,
        row: &Row,
        cancel: &CancellationToken,
    ) -> Option<Report> {
        // A merge in memory, or a comparison, takes less time than sending it would.
        let is_quick =
            matches!(order.job.work, Work::Merge { .. } | Work::Probe(_) | Work::Compare { .. });
        match &self.workers {
            Some(workers) if !is_quick => workers.run(order, row, cancel).await,
            _ => self.here.run(order, row, cancel).await,
        }
    }
}
