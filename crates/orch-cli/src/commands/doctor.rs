use std::path::PathBuf;

use orch_core::text::{terminal, terminal_line};
use orch_engine::doctor::{Check, Standing};
use serde::Serialize;

use crate::{
    context::{Context, user_settings},
    exit::Exit,
    failure::Result,
    ui::{
        Page,
        style::{BAD, GOOD, STRONG, UNSURE, paint},
    },
};

/// Check git, the agents, the code host and the sandbox
///
/// No model is called. The exit code is 1 if anything failed; warnings do not count.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

#[derive(Serialize)]
struct Report {
    schema: u32,
    checks: Vec<Check>,
    /// The settings that were read, the weakest first.
    settings: Vec<String>,
    user_settings: Option<PathBuf>,
    home: PathBuf,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let project = orch.project()?;
        let report = Report {
            schema: 1,
            checks: orch.diagnose().await?,
            settings: orch
                .settings()
                .layers(project.as_ref())
                .map(|it| it.origin().into())
                .collect(),
            user_settings: user_settings(),
            home: orch.home().to_owned(),
        };
        let has_failed = report.checks.iter().any(|check| check.status == Standing::Failed);
        context.answer(&report, |page| {
            write(page, &report);
            let steps = [
                (has_failed, "orch doctor", "look again, once that is mended"),
                (!has_failed, "orch review", "review this branch"),
                (project.is_none() && orch.root().is_some(), "orch init", "name the test command"),
            ];
            page.next(steps.into_iter().filter(|it| it.0).map(|it| (it.1.to_owned(), it.2)));
        })?;
        Ok(if has_failed { Exit::No } else { Exit::Done })
    }
}

fn write(page: &mut Page, report: &Report) {
    page.table(
        "",
        report.checks.iter().map(|check| {
            let mark = match check.status {
                Standing::Ok => paint(GOOD, "✓"),
                Standing::Warning => paint(UNSURE, "!"),
                Standing::Failed => paint(BAD, "✗"),
            };
            let lines =
                [&check.detail].into_iter().chain(&check.advice).filter(|it| !it.is_empty());
            let text = lines.map(|line| terminal(line)).collect::<Vec<_>>().join("\n");
            [format!("{mark} {}", paint(STRONG, terminal_line(&check.name))), text]
        }),
    );
    let yours = report.user_settings.as_ref().map(|path| {
        let absence = if path.exists() { "" } else { " (none yet)" };
        ["your settings".to_owned(), format!("{}{absence}", path.display())]
    });
    let read = (!report.settings.is_empty())
        .then(|| ["settings read".to_owned(), report.settings.join(", ")]);
    let home = ["records".to_owned(), report.home.display().to_string()];
    let rows = yours.into_iter().chain(read).chain([home]);
    page.heading("Files").table("  ", rows.map(|row| row.map(|cell| terminal_line(&cell))));
}
