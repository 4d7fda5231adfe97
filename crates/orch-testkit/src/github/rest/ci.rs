//! Commit statuses, check runs, and Actions' runs, jobs and logs.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{created, id, no_route, ok};
use crate::github::call::{Answer, Call, Refusal};
use crate::github::host::{Progress, Reported, Repository, Run, Source};
use crate::github::json::{LONG_AGO, View, each, id_of, join, urls, user};
use crate::github::{State, TokenKind};
use crate::http::{Request, Response};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rerun {}

pub(super) fn route(repo: &mut Repository, call: &Call, method: &str, path: &[&str]) -> Answer {
    let view = View { call, repo };
    match (method, path) {
        ("GET", ["commits", revision, "status"]) => {
            let commit = resolve(repo, revision)?;
            if !call
                .request
                .query
                .split('&')
                .any(|pair| pair.starts_with("page=") && pair != "page=1")
            {
                repo.look_at(&commit);
            }
            combined_status(View { call, repo }, &commit)
        }
        ("GET", ["commits", revision, "check-runs"]) => {
            call.refuse_token(TokenKind::FineGrained, "personal access token")?;
            let commit = resolve(repo, revision)?;
            let all = call.choice("filter", &["latest", "all"])? == "all";
            let runs = repo.ci.history(&commit).filter(|it| it.check.source != Source::Status);
            let runs = runs.filter(|it| all || !it.replaced);
            call.page(repo, runs, |it| check_run(view, it), counted("check_runs"))
        }
        ("GET", ["actions", "runs"]) => {
            let commit = call.param("head_sha");
            let runs = repo.ci.runs.iter().rev();
            let runs = runs.filter(|run| commit.as_ref().is_none_or(|it| *it == run.commit));
            let runs = runs.filter_map(|run| Some((run, repo.ci.run_progress(run)?)));
            call.page(
                repo,
                runs,
                |(it, progress)| run(view, it, progress),
                counted("workflow_runs"),
            )
        }
        ("GET", ["actions", "runs", run_id]) => {
            call.param("exclude_pull_requests");
            let found = find_run(repo, run_id)?;
            ok(run(view, found, repo.ci.run_progress(found).ok_or_else(Refusal::not_found)?))
        }
        ("GET", ["actions", "runs", run_id, "jobs"]) => {
            let run = find_run(repo, run_id)?;
            let jobs = repo.ci.showing(&run.commit).filter(|job| job.suite == run.suite);
            call.page(repo, jobs, |it| job(view, run, it), counted("jobs"))
        }
        ("POST", ["actions", "runs", run_id, "rerun-failed-jobs"]) => {
            rerun(repo, call, id(run_id)?, None)
        }
        ("POST", ["actions", "jobs", job_id, "rerun"]) => {
            let (run, job) = find_job(repo, job_id)?;
            let (run, job) = (run.id, job.id);
            rerun(repo, call, run, Some(job))
        }
        ("GET", ["actions", "jobs", job_id, "logs"]) => {
            call.login()?;
            let (_, job) = find_job(repo, job_id)?;
            repo.ci.progress(job).conclusion.ok_or_else(Refusal::not_found)?;
            if repo.settings.logs_expired {
                return Err(Refusal::new(410, "Server Error"));
            }
            Ok(Response::empty(302).header("location", format!("{}/{}", call.storage_url, job.id)))
        }
        _ => Err(no_route()),
    }
}

/// The storage host, to which the API redirects for logs.
pub(crate) fn download(state: &State, request: &Request) -> Response {
    if request.header("authorization").is_some() {
        return Response::new(
            401,
            "text/xml",
            "<Error><Code>InvalidAuthenticationInfo</Code></Error>",
        );
    }
    let found = state.repos.iter().find_map(|repo| find_job(repo, &request.path[1..]).ok());
    let Some((_, job)) = found else { return Response::empty(404) };
    let lines = job.check.log.split_inclusive(|byte| *byte == b'\n');
    let stamped = lines.flat_map(|line| [b"2020-01-01T00:00:00.0000000Z ", line]);
    let log: Vec<_> = ["\u{FEFF}".as_bytes()].into_iter().chain(stamped).collect();
    Response::new(200, "text/plain", log.concat())
}

fn rerun(repo: &mut Repository, call: &Call, run: u64, job: Option<u64>) -> Answer {
    call.writer(repo)?;
    call.body::<Rerun>()?;
    repo.rerun(run, job)?;
    created(json!({}))
}

fn resolve(repo: &Repository, revision: &str) -> Result<String, Refusal> {
    // Polling asks about heads, which need no process to be known.
    let head = repo.pulls.values().find(|pull| pull.head == revision).map(|pull| pull.head.clone());
    let commit = head.or_else(|| repo.bare.resolve(revision));
    commit.ok_or_else(|| Refusal::new(422, format!("No commit found for SHA: {revision}")))
}

fn find_run<'r>(repo: &'r Repository, segment: &str) -> Result<&'r Run, Refusal> {
    let id = id(segment)?;
    repo.ci.runs.iter().find(|run| run.id == id).ok_or_else(Refusal::not_found)
}

fn find_job<'r>(repo: &'r Repository, segment: &str) -> Result<(&'r Run, &'r Reported), Refusal> {
    let id = id(segment)?;
    let job = repo.ci.reported.iter().find(|job| job.id == id);
    job.and_then(|job| Some((repo.ci.run_of(job)?, job))).ok_or_else(Refusal::not_found)
}

fn counted(key: &str) -> impl FnOnce(Value, usize) -> Value {
    move |items, total| json!({"total_count": total, key: items})
}

fn combined_status(view: View, commit: &str) -> Answer {
    let View { call, repo } = view;
    let statuses: Vec<_> =
        repo.ci.showing(commit).filter(|it| it.check.source == Source::Status).collect();
    let state = |status: &Reported| repo.ci.progress(status).conclusion.unwrap_or("pending");
    let overall = if statuses.iter().any(|it| matches!(state(it), "failure" | "error")) {
        "failure"
    } else if statuses.is_empty() || statuses.iter().any(|it| state(it) == "pending") {
        "pending"
    } else {
        "success"
    };
    let url = view.api(&format!("commits/{commit}"));
    let render = |status: &Reported| {
        let description: String =
            String::from_utf8_lossy(&status.check.log).chars().take(140).collect();
        json!({
            "id": status.id, "node_id": format!("SC_{}", status.id), "context": status.check.name,
            "state": state(status), "description": description, "target_url": null,
            "avatar_url": null, "url": url,
            "created_at": status.created_at, "updated_at": status.created_at,
        })
    };
    call.page(repo, statuses, render, |statuses, total| {
        json!({
            "state": overall, "sha": commit, "statuses": statuses, "total_count": total,
            "repository": view.repository(), "commit_url": url, "url": url,
        })
    })
}

/// What a check run and its Actions job have in common, the id included.
fn result(view: View, reported: &Reported) -> Value {
    let Reported { id, commit, created_at, .. } = reported;
    let Progress { status, conclusion } = view.repo.ci.progress(reported);
    json!({
        "id": id, "node_id": format!("CR_{id}"), "name": reported.check.name, "head_sha": commit,
        "status": status, "conclusion": conclusion,
        "started_at": created_at, "completed_at": conclusion.map(|_| created_at),
        "url": view.api(&format!("check-runs/{id}")), "html_url": view.web(&format!("runs/{id}")),
    })
}

fn check_run(view: View, reported: &Reported) -> Value {
    let (slug, summary) = match &reported.check.source {
        Source::App(slug) => (slug.as_str(), Some(String::from_utf8_lossy(&reported.check.log))),
        _ => ("github-actions", None),
    };
    let page = format!("{}/apps/{slug}", view.call.web_url);
    let own = json!({
        "external_id": null, "details_url": page, "check_suite": {"id": reported.suite},
        "pull_requests": [],
        "output": {
            "title": null, "summary": summary, "text": null, "annotations_count": 0,
            "annotations_url": view.api(&format!("check-runs/{}/annotations", reported.id)),
        },
        "app": {
            "id": id_of(slug), "node_id": format!("A_{slug}"), "slug": slug, "name": slug,
            "owner": user(view.call, slug), "description": null, "permissions": {}, "events": [],
            "external_url": page, "html_url": page, "created_at": LONG_AGO, "updated_at": LONG_AGO,
        },
    });
    join([result(view, reported), own])
}

fn job(view: View, run: &Run, reported: &Reported) -> Value {
    let own = json!({
        "run_id": run.id, "run_attempt": reported.attempt, "workflow_name": run.workflow,
        "run_url": view.api(&format!("actions/runs/{}", run.id)), "labels": [], "steps": [],
        "check_run_url": view.api(&format!("check-runs/{}", reported.id)),
        "created_at": reported.created_at,
    });
    let unknown =
        each("head_branch runner_id runner_name runner_group_id runner_group_name", Value::Null);
    join([result(view, reported), unknown, own])
}

fn run(view: View, run: &Run, progress: Progress) -> Value {
    let url = view.api(&format!("actions/runs/{}", run.id));
    let own = json!({
        "id": run.id, "node_id": format!("WFR_{}", run.id), "name": run.workflow,
        "display_title": run.workflow, "workflow_id": id_of(&run.workflow),
        "path": format!(".github/workflows/{}.yml", run.workflow), "event": "pull_request",
        "run_number": 1, "run_attempt": run.attempt, "check_suite_id": run.suite,
        "status": progress.status, "conclusion": progress.conclusion,
        "head_sha": run.commit, "head_branch": null, "head_commit": null, "pull_requests": [],
        "created_at": run.created_at, "updated_at": run.created_at,
        "url": url, "html_url": view.web(&format!("actions/runs/{}", run.id)),
    });
    let links = urls(&url, "artifacts cancel check_suite jobs logs rerun workflow");
    join([links, each("head_repository repository", view.repository()), own])
}
