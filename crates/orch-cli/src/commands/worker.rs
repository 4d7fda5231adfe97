use std::num::NonZero;

use orch_engine::session::workers::Worker;

use crate::{context::Context, exit::Exit, failure::Result};

/// Run the jobs of sessions from Temporal, until stopped
///
/// It uses this machine's agents and toolchains, and needs no checkout. On SIGTERM or Ctrl-C it takes
/// no more jobs and finishes those that it has; a second signal ends it at once. It needs an orch
/// that was built with the `temporal` feature.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many jobs run at once on this machine
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZero<u16>,
    /// What drivers call this worker [default: the host's name]
    #[arg(long, value_parser = super::not_blank)]
    name: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        context
            .drive(async |progress, stop| {
                Worker::open(&orch, self.name, self.jobs, progress).await?.serve(stop).await
            })
            .await?;
        Ok(Exit::Done)
    }
}
