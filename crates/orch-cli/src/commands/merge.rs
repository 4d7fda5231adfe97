use orch_core::{
    forge::{MergeMethod, MergeOutcome, Objection},
    text::terminal_line,
};
use orch_engine::forge::{self, Merge, MergeReport};
use serde_json::{Value, json};

use crate::{
    context::Context,
    exit::Exit,
    failure::Result,
    ui::{
        Page,
        style::{BAD, GOOD, paint},
    },
};

/// Merge the reviewed commit of a pull request
///
/// The host is asked again first. A conflict, a draft, running checks and the host's own rules
/// always stop the merge. Failed checks, no checks and a head without a passing review stop it
/// unless you give --anyway.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The session or review, or the pull request: a URL, owner/repo#7 or 7
    #[arg(value_name = "ID|PR")]
    target: String,
    /// Merge in spite of the checks or the review, and say why in a comment and in the journal
    #[arg(long, value_name = "REASON", value_parser = super::not_blank)]
    anyway: Option<String>,
    /// merge, squash or rebase [default: the first that the repository allows]
    #[arg(long, value_name = "M")]
    method: Option<MergeMethod>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        // The engine checks this too, but in a sandbox it could not even be opened.
        if orch_process::is_isolated_child() {
            return Err(forge::Error::NotAPerson.into());
        }
        let orch = context.open().await?;
        let merge = Merge { target: self.target, method: self.method, anyway: self.anyway };
        let report =
            orch.merge(&merge, &context.view().progress(), &context.cancellation()).await?;
        context.answer(&to_json(&report), |page| describe(page, &report))?;
        Ok(if report.outcome.is_ok() { Exit::Done } else { Exit::No })
    }
}

fn to_json(MergeReport { pull, outcome, forced, .. }: &MergeReport) -> Value {
    let explained = |objection: &Objection| {
        let mut json = json!(objection);
        json["message"] = objection.to_string().into();
        json
    };
    let objections = outcome.as_ref().err().into_iter().flat_map(|refusal| &refusal.objections);
    json!({
        "schema": 1,
        "status": outcome.as_ref().map_or(json!("refused"), |outcome| json!(outcome)),
        "pull_request": { "number": pull.number, "url": pull.url },
        "head": pull.head,
        "forced": forced,
        "objections": objections.map(explained).collect::<Vec<_>>(),
    })
}

fn describe(page: &mut Page, MergeReport { name, pull, outcome, forced }: &MergeReport) {
    let what = format!("{name} at {}", pull.head.short());
    let (url, target) = (terminal_line(&pull.url), terminal_line(&pull.base_branch));
    match outcome {
        Ok(MergeOutcome::Merged) => {
            page.line(format!("{} {what} into {target}", paint(GOOD, "Merged")));
        }
        Ok(MergeOutcome::Queued) => {
            page.line(format!(
                "{} {what} for {target}; it is not merged yet",
                paint(GOOD, "Queued")
            ));
        }
        Err(refusal) => {
            let objections = &refusal.objections;
            page.line(format!("{} {what}", paint(BAD, "Did not merge")));
            for objection in objections {
                page.prose("  - ", &objection.to_string());
            }
            let unreviewed = objections.iter().any(|it| matches!(it, Objection::Unreviewed { .. }));
            let review = unreviewed.then(|| (format!("orch review {url}"), "review the head"));
            let force = (objections.iter().all(Objection::can_be_overridden))
                .then(|| (format!("orch merge {url} --anyway REASON"), "merge all the same"));
            page.next(review.into_iter().chain(force));
        }
    }
    if let Some(reason) = forced {
        page.prose("Forced: ", reason);
    }
}
