use std::path::PathBuf;

use orch_core::text::terminal_line;
use serde::Serialize;

use crate::{context::Context, exit::Exit, failure::Result, ui::words::count};

/// Remove this repository's idle workspaces
///
/// Unfinished work is saved to a ref first, so a session can still be resumed. Records, branches and
/// workspaces that are in use stay. With workers, it also removes the refs of finished jobs from
/// `executor.remote`.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

#[derive(Serialize)]
struct Report<'a> {
    schema: u32,
    removed: &'a [PathBuf],
    saved: Vec<&'a str>,
    busy: &'a [PathBuf],
    kept: Vec<Kept<'a>>,
}

#[derive(Serialize)]
struct Kept<'a> {
    path: &'a PathBuf,
    reason: String,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let view = context.view();
        let cleaned = orch_engine::clean::clean(&orch, &view.progress()).await?;
        drop(view);

        let kept = cleaned.kept.iter().map(|(path, why)| Kept { path, reason: why.to_string() });
        let report = Report {
            schema: 1,
            removed: &cleaned.removed,
            saved: cleaned.rescued.iter().map(|name| name.as_str()).collect(),
            busy: &cleaned.busy,
            kept: kept.collect(),
        };
        context.answer(&report, |page| {
            for name in &report.saved {
                page.line(format!("Saved unfinished work to {name}."));
            }
            page.line(match report.removed.len() {
                0 => "No idle workspace to remove.".to_owned(),
                removed => format!("Removed {}.", count(removed, "workspace")),
            });
            if !report.busy.is_empty() {
                page.line(format!("Left {} in use.", count(report.busy.len(), "workspace")));
            }
            for Kept { path, reason } in &report.kept {
                page.line(terminal_line(&format!("Kept {}: {reason}", path.display())));
            }
        })?;
        Ok(if report.kept.is_empty() { Exit::Done } else { Exit::Unknown })
    }
}
