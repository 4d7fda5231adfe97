use orch_core::text::terminal_line;
use orch_engine::{
    Orch,
    forge::Posting,
    store::{Kind, Summary},
};
use serde_json::{Value, json};

use crate::{
    context::Context,
    exit::Exit,
    failure::{Failure, Result},
    ui::words,
};

/// Post a completed review on its pull request
///
/// It is sent as one review that only comments, on the commit that was reviewed. What was posted
/// before is not repeated, and the threads of findings that have been fixed are resolved.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review, by the start of its id [default: the latest]
    id: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), Some(Kind::Review))?;
        let sent = send(context, &orch, &record).await?;
        context.answer(&json!({ "schema": 1, "id": record.id, "posts": sent.json }), |page| {
            for line in &sent.lines {
                page.line(line);
            }
        })?;
        Ok(sent.failure.unwrap_or(Exit::Done))
    }
}

/// What became of a review on each of its pull requests.
#[derive(Default)]
pub(super) struct Sent {
    json: Vec<Value>,
    pub(super) lines: Vec<String>,
    /// The exit code of the first that failed. Each has been reported.
    pub(super) failure: Option<Exit>,
}

pub(super) async fn send(context: &Context, orch: &Orch, record: &Summary) -> Result<Sent> {
    let postings = orch.post(record, &context.view().progress(), &context.cancellation()).await?;
    let mut sent = Sent::default();
    for Posting { pull, result } in postings {
        match result {
            Ok(posted) => {
                let did = match posted.new {
                    true if posted.comments == 0 => format!("Posted on {pull}"),
                    true => format!(
                        "Posted on {pull}, with {}",
                        words::count(posted.comments, "comment")
                    ),
                    false => format!("Nothing new to post on {pull}"),
                };
                let resolved = match posted.resolved {
                    0 => String::new(),
                    threads => format!("; resolved {}", words::count(threads, "thread")),
                };
                sent.lines.push(terminal_line(&format!("{did}{resolved}: {}", posted.url)));
                sent.lines.extend(
                    posted.warnings.iter().map(|it| format!("Note: {}", terminal_line(it))),
                );
                let mut json = json!(posted);
                json["pr"] = pull.to_string().into();
                sent.json.push(json);
            }
            Err(error) => {
                sent.json.push(json!({ "pr": pull.to_string(), "error": error.to_string() }));
                let exit = Failure::from(error).about(&pull).report();
                sent.failure.get_or_insert(exit);
            }
        }
    }
    Ok(sent)
}
