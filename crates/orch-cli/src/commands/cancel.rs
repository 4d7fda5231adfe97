use orch_engine::{
    session::{self, Steer},
    store::Kind,
};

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
        let record = orch.record(self.id.as_deref(), None)?;
        match record.kind {
            Kind::Review => {
                let review = orch.cancel_review(&record).await?;
                context.answer(&review, |page| render::verdict(page, &review))?;
            }
            Kind::Session => {
                let (progress, never) = Default::default();
                let ended =
                    session::steer(&orch, &record.id, Steer::Cancel, &progress, &never).await?;
                context.answer(&ended, |page| render::standing(page, &ended))?;
            }
        }
        Ok(Exit::Done)
    }
}
