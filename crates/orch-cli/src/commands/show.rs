use orch_core::session::SessionRecord;
use orch_engine::store::Kind;

use crate::{context::Context, exit::Exit, failure::Result, render};

/// Show a review or a session
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review or session, by the start of its id [default: the latest]
    id: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), None)?;
        match record.kind {
            Kind::Review => {
                let review = orch.stored_review(&record)?;
                context.answer(&review, |page| render::review(page, &review))?;
            }
            Kind::Session => {
                let session: SessionRecord = orch.store().body(&record.id)?;
                context.answer(&session, |page| render::session(page, &session))?;
            }
        }
        Ok(Exit::Done)
    }
}
