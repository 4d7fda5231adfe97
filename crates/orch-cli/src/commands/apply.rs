use orch_core::{id::FindingId, text::terminal_line};
use orch_engine::{
    review::{Applied, Selection},
    store::Kind,
};
use serde_json::json;

use crate::{
    context::Context,
    exit::Exit,
    failure::Result,
    ui::{
        Page,
        style::{BAD, GOOD, LITERAL, paint},
    },
};

/// Write a review's suggestions into your files
///
/// Each is placed by the code that it quotes, so the file may have changed since. One that no longer
/// fits is refused, and its file is left as it was.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).args(["finding", "all"]))]
pub(crate) struct Args {
    /// The review, by the start of its id [default: the latest]
    id: Option<String>,
    /// The finding whose suggestion to write; may be repeated
    #[arg(long, value_name = "F")]
    finding: Vec<FindingId>,
    /// Write the suggestion of every open finding
    #[arg(long)]
    all: bool,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), Some(Kind::Review))?;
        let selection = if self.all { Selection::All } else { Selection::Only(self.finding) };
        let applied = orch.apply(&record, &selection).await?;

        let outcomes = || applied.outcomes.iter();
        let written: Vec<_> = outcomes().filter(|it| it.1.is_ok()).map(|it| &it.0.id).collect();
        let refused: Vec<_> = outcomes()
            .filter_map(|(finding, result)| Some((&finding.id, result.as_ref().err()?)))
            .map(|(id, error)| json!({ "id": id, "reason": error.to_string() }))
            .collect();
        let mut answer = json!(applied.review);
        (answer["applied"], answer["refused"]) = (json!(written), json!(refused));
        context.answer(&answer, |page| write(page, &applied))?;
        Ok(if refused.is_empty() { Exit::Done } else { Exit::No })
    }
}

fn write(page: &mut Page, Applied { review, outcomes }: &Applied) {
    if outcomes.is_empty() {
        page.line("No open finding has a suggestion.");
    }
    page.table(
        "",
        outcomes.iter().map(|(finding, result)| {
            let (word, remark) = match result {
                Ok(()) => (paint(GOOD, "applied"), finding.title.clone()),
                Err(error) => (paint(BAD, "refused"), error.to_string()),
            };
            [
                word,
                paint(LITERAL, &finding.id),
                terminal_line(&finding.location()),
                terminal_line(&remark),
            ]
        }),
    );
    let mut steps = Vec::new();
    if outcomes.iter().any(|(_, result)| result.is_ok()) {
        steps.push(("git diff".to_owned(), "check what was written"));
    }
    if let Some(id) = review.id.as_ref().filter(|_| review.open_findings().next().is_some()) {
        steps.push((format!("orch show {id}"), "see what is still open"));
    }
    steps.push(("orch review".to_owned(), "review what has changed since"));
    page.next(steps);
}
