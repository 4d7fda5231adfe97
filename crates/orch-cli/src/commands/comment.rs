use orch_engine::session::Steer;

use super::not_blank;
use crate::{context::Context, failure::Result, steering::Which};

/// Answer a session's question, ask it for a change, or wake it
///
/// A comment on its pull request that starts with `/orch`, from someone with write access, does the
/// same.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to tell the agents
    #[arg(short, long, value_name = "TEXT", value_parser = not_blank, allow_hyphen_values = true)]
    message: String,
    #[command(flatten)]
    session: Which,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        self.session.steer(context, async |_, _| Ok(Steer::Comment(self.message))).await
    }
}
