use std::path::PathBuf;

use orch_engine::{
    session::{self, Steer},
    settings::read_plan,
};

use crate::{
    context::Context,
    failure::Result,
    steering::{self, Which},
};

/// Approve a session's plan, changed or not, and go on
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Change the plan in $VISUAL or $EDITOR first
    #[arg(long, conflicts_with_all = ["plan", "detach"])]
    edit: bool,
    /// Approve this plan in place of the planner's
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    session: Which,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        self.session
            .steer(context, async |orch, id| {
                Ok(Steer::Approve(match self.plan {
                    Some(file) => Some(read_plan(&context.path(file))?),
                    None if self.edit => {
                        Some(steering::edit(orch, &session::record(orch, id).await?).await?)
                    }
                    None => None,
                }))
            })
            .await
    }
}
