use orch_engine::store::Kind;

use crate::{context::Context, exit::Exit, failure::Result, render};

/// Stop a review, or end a session for good
///
/// Its agents get SIGTERM, and SIGKILL two seconds later. Finished work is kept.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review or session, by the start of its id [default: the latest]
    id: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), Some(Kind::Review))?;
        let review = orch.cancel_review(&record).await?;
        context.answer(&review, |page| render::verdict(page, &review))?;
        Ok(Exit::Done)
    }
}
