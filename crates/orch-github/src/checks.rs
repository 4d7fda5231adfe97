//! One list of checks from GitHub's three: workflow runs, check runs and commit statuses.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use jiff::Timestamp;
use orch_core::{
    forge::{Check, CheckState, Checks, Job, Result},
    id::CommitId,
};
use serde::Deserialize;

use crate::{GitHub, if_visible};

pub(crate) async fn read(github: &GitHub, commit: &CommitId) -> Result<Checks> {
    let client = &github.client;
    // Runs come first, so that one which ends between two requests still counts as running.
    let url = github.url_with("actions/runs", &[("head_sha", commit.as_str())]);
    let runs =
        if_visible(client.list::<Run>(url, Some("workflow_runs")).await)?.unwrap_or_default();
    let (runs, superseded) = newest_runs(runs);

    let mut hidden = None;
    let url = github.url(&format!("commits/{commit}/check-runs"));
    let check_runs = match if_visible(client.list(url, Some("check_runs")).await)? {
        Some(check_runs) => newest_check_runs(check_runs, &superseded),
        None => {
            hidden = Some(
                "the token cannot read check runs, so those of apps other than Actions are invisible",
            );
            jobs(github, &runs).await?
        }
    };
    let mut list = join(&runs, check_runs);

    // The combined `state` is `pending` when there are no statuses at all, so only its items count.
    let url = github.url(&format!("commits/{commit}/status"));
    match if_visible(client.list::<Status>(url, Some("statuses")).await)? {
        Some(statuses) => list.extend(statuses.into_iter().map(Check::from)),
        None => hidden = hidden.or(Some("the token cannot read commit statuses")),
    }
    Ok(Checks { commit: commit.clone(), list, hidden: hidden.map(str::to_owned) })
}

/// The newest run of each workflow and event, and the check suites of all the others.
fn newest_runs(mut runs: Vec<Run>) -> (Vec<Run>, HashSet<u64>) {
    runs.sort_by_key(|run| Reverse(run.id));
    let mut seen = HashSet::new();
    let (newest, older): (Vec<_>, Vec<_>) =
        runs.into_iter().partition(|run| seen.insert((run.workflow_id, run.event.clone())));
    (newest, older.iter().filter_map(|run| run.check_suite_id).collect())
}

/// Workflows may share a job name, so in Actions a name is only unique within its suite.
fn newest_check_runs(mut check_runs: Vec<CheckRun>, superseded: &HashSet<u64>) -> Vec<CheckRun> {
    check_runs.sort_by_key(|check| Reverse(check.id));
    let mut seen = HashSet::new();
    check_runs.retain(|check| {
        let is_actions =
            check.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
        let suite = check.suite().filter(|_| is_actions);
        !check.suite().is_some_and(|suite| superseded.contains(&suite))
            && seen.insert((check.app.as_ref().map(|app| app.id), suite, check.name.clone()))
    });
    check_runs.reverse();
    check_runs
}

/// A fine-grained token cannot read check runs, but Actions lists its own again as jobs.
async fn jobs(github: &GitHub, runs: &[Run]) -> Result<Vec<CheckRun>> {
    let mut all = Vec::new();
    for run in runs {
        let url = github.url(&format!("actions/runs/{}/jobs", run.id));
        let jobs = github.client.list::<CheckRun>(url, Some("jobs")).await?;
        all.extend(
            jobs.into_iter().map(|job| CheckRun {
                check_suite: run.check_suite_id.map(|id| Suite { id }),
                ..job
            }),
        );
    }
    Ok(all)
}

/// The check runs, and each workflow run whose jobs do not tell its whole story.
fn join(runs: &[Run], check_runs: Vec<CheckRun>) -> Vec<Check> {
    let run_of: HashMap<_, _> =
        runs.iter().filter_map(|run| Some((run.check_suite_id?, run.id))).collect();
    let check = |check: CheckRun| {
        let job = check
            .suite()
            .and_then(|suite| run_of.get(&suite))
            .map(|&run| Job { id: check.id, run });
        let output = check.output.unwrap_or_default();
        let summary = [check.conclusion.clone(), output.title, output.summary, output.text]
            .into_iter()
            .flatten();
        Check {
            name: check.name,
            state: state(check.conclusion.as_deref()),
            summary: summary.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"),
            url: check.html_url,
            app: check.app.map(|app| app.id),
            started_at: check.started_at,
            job,
            stands_for: Vec::new(),
        }
    };
    let mut list: Vec<_> = check_runs.into_iter().map(check).collect();

    for run in runs {
        let jobs = || list.iter().filter(|check| check.job.is_some_and(|job| job.run == run.id));
        let state = state(run.conclusion.as_deref());
        let stands_for = match state {
            CheckState::Pending => jobs().map(|job| job.name.clone()).collect(),
            // It could not start, waits for approval, or was cancelled between two jobs.
            CheckState::Failed if jobs().all(|job| job.state != CheckState::Failed) => Vec::new(),
            CheckState::Failed | CheckState::Passed => continue,
        };
        list.push(Check {
            name: run.name.clone().unwrap_or_else(|| format!("workflow {}", run.workflow_id)),
            state,
            summary: run.conclusion.clone().unwrap_or_default(),
            url: run.html_url.clone(),
            app: None,
            started_at: run.created_at,
            job: None,
            stands_for,
        });
    }
    list
}

/// `status` can stick at `in_progress`, so only the conclusion says whether a run has ended.
fn state(conclusion: Option<&str>) -> CheckState {
    match conclusion {
        None => CheckState::Pending,
        Some("success" | "neutral" | "skipped") => CheckState::Passed,
        Some(_) => CheckState::Failed,
    }
}

/// Actions starts each line of a log with the time, which costs a model tokens and tells it nothing.
pub(crate) fn without_timestamps(log: &str) -> String {
    let lines = log.trim_start_matches('\u{FEFF}').split_inclusive('\n');
    lines
        .map(|line| match line.split_once(' ') {
            Some((time, rest)) if time.parse::<Timestamp>().is_ok() => rest,
            _ => line,
        })
        .collect()
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: Option<String>,
    workflow_id: u64,
    event: String,
    check_suite_id: Option<u64>,
    conclusion: Option<String>,
    html_url: Option<String>,
    created_at: Option<Timestamp>,
}

/// A check run, or an Actions job, which has the same id.
#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    started_at: Option<Timestamp>,
    output: Option<Output>,
    app: Option<App>,
    check_suite: Option<Suite>,
}

impl CheckRun {
    fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }
}

#[derive(Default, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    id: u64,
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
    created_at: Option<Timestamp>,
}

impl From<Status> for Check {
    fn from(status: Status) -> Self {
        Self {
            name: status.context,
            state: match &*status.state {
                "success" => CheckState::Passed,
                "pending" => CheckState::Pending,
                _ => CheckState::Failed,
            },
            summary: status.description.unwrap_or_default(),
            url: status.target_url,
            app: None,
            started_at: status.created_at,
            job: None,
            stands_for: Vec::new(),
        }
    }
}
