use orch_core::{review::Review, session::SessionRecord};
use orch_engine::{
    Orch,
    store::{Kind, Summary},
};

use crate::{
    context::Context,
    detach::{self, Word},
    exit::Exit,
    failure::Result,
    render,
    ui::{
        self,
        style::{LITERAL, paint},
    },
};

/// Show a review or a session
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review or session, by the start of its id [default: the latest]
    id: Option<String>,
}

/// A record of either kind, which in JSON is just itself.
#[derive(serde::Serialize)]
#[serde(untagged)]
enum Record {
    Review(Box<Review>),
    Session(Box<SessionRecord>),
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let summary = orch.record(self.id.as_deref(), None)?;
        match load(&orch, &summary)? {
            Record::Review(it) => review(context, &orch, &it),
            Record::Session(it) => session(context, &it),
        }?;
        Ok(Exit::Done)
    }
}

/// Prints a review in the format that was asked for.
pub(super) fn review(context: &Context, _orch: &Orch, review: &Review) -> Result<()> {
    context.answer(review, |page| render::review(page, review))
}

/// Prints a session in the format that was asked for.
pub(super) fn session(context: &Context, session: &SessionRecord) -> Result<()> {
    context.answer(session, |page| render::session(page, session))
}

/// Runs this command in the background, and prints the record that it works on.
pub(super) async fn detached(context: &Context, input: &[u8]) -> Result {
    let id = match detach::launch(input).await? {
        Word::Started(id) => id,
        Word::Ended(exit) => return Ok(exit),
    };
    let orch = context.open().await?;
    let record = load(&orch, &orch.store().summary(&id)?)?;
    context.answer(&record, |page| _ = page.line(&id))?;
    if !context.global.quiet {
        let follow = paint(LITERAL, format!("orch log {id} --follow"));
        ui::tell(format!("running in the background; watch it with {follow}"));
    }
    Ok(Exit::Done)
}

fn load(orch: &Orch, summary: &Summary) -> Result<Record> {
    Ok(match summary.kind {
        Kind::Review => Record::Review(orch.stored_review(summary)?.into()),
        Kind::Session => Record::Session(orch.store().body(&summary.id)?),
    })
}
