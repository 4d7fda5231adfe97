use orch_engine::{
    session::{self, WatchTarget},
    store::Kind,
};

use super::show;
use crate::{context::Context, failure::Result, steering};

/// Look after a pull request until it is merged or closed
///
/// Agents repair failing checks and conflicts, and act on review comments from people with write
/// access. Each change is reviewed and gated before it is pushed. Only a person merges.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A session, or a pull request: a URL, `owner/repo#7` or `7` [default: the latest session]
    #[arg(value_name = "ID | PR")]
    target: Option<String>,
    /// Do what is due now, and do not wait for checks or news
    #[arg(long)]
    once: bool,
    /// Allow the code of somebody else's pull request to run on this machine
    #[arg(long)]
    trust: bool,
    /// Print the session's id, and let it run in the background
    #[arg(long)]
    detach: bool,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        if self.detach && !context.is_detached() {
            return show::detached(context, &[]).await;
        }
        let orch = context.open().await?;
        // An id is all letters, and the name of a pull request has its number.
        let target = match self.target {
            Some(pr) if pr.contains(|c: char| c.is_ascii_digit()) => {
                WatchTarget::PullRequest { pr, trust: self.trust }
            }
            id => WatchTarget::Session(orch.record(id.as_deref(), Some(Kind::Session))?.id),
        };
        let record = context
            .drive(async |progress, cancel| {
                session::watch(&orch, target, self.once, progress, cancel).await
            })
            .await?;
        steering::conclude(context, &orch, record).await
    }
}
