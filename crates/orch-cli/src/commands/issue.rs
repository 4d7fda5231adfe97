use orch_core::{id::FindingId, text::terminal_line};
use orch_engine::{forge::IssueSource, store::Kind};
use serde_json::json;

use crate::{context::Context, exit::Exit, failure::Result};

/// Open issues on the code host, from a review
///
/// An issue that was opened before, even if it is closed by now, is shown and not opened again.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub(crate) struct Args {
    /// The review, by the start of its id [default: the latest]
    id: Option<String>,
    /// Open an issue for this finding; repeat for several
    #[arg(long, value_name = "F", group = "source")]
    finding: Vec<FindingId>,
    /// Open the issues that the reviewer drafted, about problems outside the change
    #[arg(long, group = "source")]
    drafts: bool,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), Some(Kind::Review))?;
        let source =
            if self.drafts { IssueSource::Drafts } else { IssueSource::Findings(self.finding) };
        let cancel = context.cancellation();
        let sent = orch.open_issues(&record, &source, &context.view().progress(), &cancel).await?;

        let issues = sent.iter().map(|sent| {
            let issue = &sent.item;
            json!({ "number": issue.number, "url": issue.url, "title": issue.title, "new": sent.new })
        });
        let json = json!({ "schema": 1, "id": record.id, "issues": issues.collect::<Vec<_>>() });
        context.answer(&json, |page| {
            if sent.is_empty() {
                page.line("The reviewer drafted no issues.");
            }
            for sent in &sent {
                let did = if sent.new { "Opened" } else { "Already opened" };
                page.line(terminal_line(&format!("{did} {}: {}", sent.item.url, sent.item.title)));
            }
        })?;
        Ok(Exit::Done)
    }
}
