use orch_core::id::FindingId;
use orch_engine::store::Kind;

use super::not_blank;
use crate::{
    context::Context,
    exit::Exit,
    failure::Result,
    render,
    ui::style::{LITERAL, paint},
};

/// Stop a finding from counting, here and in later reviews
///
/// The dismissal holds until the code that the finding quotes changes.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review, by the start of its id [default: the latest]
    id: Option<String>,
    /// The finding; may be repeated
    #[arg(long, value_name = "F", required = true)]
    finding: Vec<FindingId>,
    /// Why it does not count; later reviewers are told
    #[arg(long, value_name = "TEXT", value_parser = not_blank, allow_hyphen_values = true)]
    reason: String,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), Some(Kind::Review))?;
        let review = orch.dismiss(&record, &self.finding, &self.reason)?;
        context.answer(&review, |page| {
            for id in &self.finding {
                page.line(format!("dismissed {}", paint(LITERAL, id)));
            }
            render::verdict(page, &review);
        })?;
        Ok(Exit::Done)
    }
}
