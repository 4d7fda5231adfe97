use std::path::PathBuf;

use orch_core::{
    text::terminal_line,
    words::{self, count},
};
use orch_engine::eval::{self, CaseScore, Evaluation, Scores};

use super::review::Depth;
use crate::{
    context::Context,
    exit::Exit,
    failure::{Failure, Result},
    ui::{
        Page,
        style::{BAD, FAINT, paint},
    },
};

/// Score reviewers on changes whose defects are known
///
/// A run takes over the reviews of an earlier one with the same agents, settings and skills, so one
/// that was cut short goes on where it stopped. `--full` reviews every case anew.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A tab-separated file with the columns case, repo, base, head, path, line, end_line and defect
    cases: PathBuf,
    /// The folder that holds the repositories [default: that of the file]
    #[arg(long, value_name = "DIR")]
    repos: Option<PathBuf>,
    /// Count a match only if this agent agrees that finding and defect are the same fault
    #[arg(long, value_name = "NAME")]
    judge: Option<String>,
    #[command(flatten)]
    depth: Depth,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let evaluation = Evaluation {
            cases: context.path(self.cases),
            repos: self.repos.map(|folder| context.path(folder)),
            judge: self.judge,
            review: self.depth.into(),
        };
        let scores = context
            .drive(async |progress, cancel| {
                eval::evaluate(&orch, &evaluation, progress, cancel).await
            })
            .await?;
        context.answer(&scores, |page| render(page, &scores))?;
        Ok(if scores.failed.is_empty() { Exit::Done } else { Exit::Unknown })
    }
}

fn render(page: &mut Page, scores: &Scores) {
    page.heading("Cases").table("  ", scores.cases.iter().map(row));
    let missed = scores.cases.iter().flat_map(|case| {
        let missed = case.defects.iter().zip(&case.matches).filter(|(_, found)| found.is_none());
        missed.map(|(defect, _)| {
            format!(
                "{}, {}:{}: {}",
                case.name,
                defect.path,
                defect.lines.start(),
                defect.description
            )
        })
    });
    page.bullets("Missed", missed);

    let Scores { defects, findings, matched, placed, usage, .. } = *scores;
    let clean =
        scores.cases.iter().filter(|case| case.defects.is_empty() && case.failure.is_none());
    let percent = |rate: f64| format!("{:.1}%", rate * 100.0);
    let alarms = format!(
        "on {}; {} critical",
        count(clean.count(), "clean change"),
        scores.critical_false_alarms
    );
    let rows = [
        ("recall", percent(scores.recall), format!("{matched} of {}", count(defects, "defect"))),
        (
            "precision",
            percent(scores.precision),
            format!("{matched} of {}", count(findings, "finding")),
        ),
        ("F1", percent(scores.f1), format!("twice {matched} over {defects} + {findings}")),
        ("false alarms", scores.false_alarms.to_string(), alarms),
        ("on a line", placed.to_string(), format!("of {}", count(findings, "finding"))),
        (
            "failed",
            scores.failed.len().to_string(),
            format!("of {}", count(scores.cases.len(), "case")),
        ),
    ];
    page.heading("Scores")
        .table("  ", rows.map(|(name, value, basis)| [name.to_owned(), value, basis]));
    page.gap().wrapped("", &paint(FAINT, words::usage(&usage)));
    if let reused @ 1.. = scores.cases.iter().filter(|case| case.reused).count() {
        let reused = count(reused, "review");
        page.prose(
            "",
            &format!("Taken from an earlier run: {reused}. `--full` pays for them anew."),
        );
    }
}

fn row(case: &CaseScore) -> [String; 3] {
    let found = match case.defects.len() {
        0 => "clean".to_owned(),
        all => format!("{} of {all} found", case.matched()),
    };
    let result = match &case.failure {
        Some(why) => format!("{} {}", paint(BAD, "failed:"), terminal_line(why)),
        None => count(case.findings.len(), "finding"),
    };
    [terminal_line(&case.name), found, result]
}

impl From<eval::Error> for Failure {
    fn from(error: eval::Error) -> Self {
        match error {
            eval::Error::Engine(error) => error.into(),
            eval::Error::Cancelled => Self::of(Exit::Cancelled, &error),
            eval::Error::Read { .. } => {
                Self::of(Exit::Usage, &error).help("check the path, and save the file as UTF-8")
            }
            eval::Error::Cases { .. } => Self::of(Exit::Usage, &error),
        }
    }
}
