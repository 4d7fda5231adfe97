use orch_core::id::TaskId;
use orch_engine::session::Steer;

use crate::{
    context::Context,
    failure::Result,
    steering::{GateFlags, Which},
};

/// Go on with a session after an interruption or a block
///
/// No finished turn is repeated. Agents and budgets are read from the settings anew, and commits
/// that you made on the integration branch are taken in. If set-up or the gates could not test the
/// work, your edits to `[gates]` and `[workspace]` are taken too, as are `--test` and `--gate-policy`.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Go on without this task and those that depend on it; may be repeated
    #[arg(long, value_name = "TASK")]
    skip: Vec<TaskId>,
    /// Go on although the repository has no CI
    #[arg(long)]
    accept_without_ci: bool,
    #[command(flatten)]
    gates: GateFlags,
    #[command(flatten)]
    session: Which,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let Self { skip, accept_without_ci, gates, session } = self;
        let resume = Steer::Resume { skip, accept_without_ci, gates: gates.overrides() };
        session.steer(context, async |_, _| Ok(resume)).await
    }
}
