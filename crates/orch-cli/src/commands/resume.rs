use orch_core::id::TaskId;
use orch_engine::session::Steer;

use crate::{context::Context, failure::Result, steering::Which};

/// Go on with a session after an interruption or a block
///
/// No finished turn is repeated. Agents and budgets are read from the settings anew; all other
/// settings stay as they were when the session started.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Go on without this task and those that depend on it; may be repeated
    #[arg(long, value_name = "TASK")]
    skip: Vec<TaskId>,
    /// Go on although the repository has no CI
    #[arg(long)]
    accept_without_ci: bool,
    #[command(flatten)]
    session: Which,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let Self { skip, accept_without_ci, session } = self;
        session.steer(context, async |_, _| Ok(Steer::Resume { skip, accept_without_ci })).await
    }
}
