//! Pull requests, their files and reviews, and merging.

use serde::Deserialize;
use serde_json::json;

use super::issues::{Text, state_filter};
use super::{created, id, no_route, ok};
use crate::github::User;
use crate::github::call::{Answer, Call, Refusal};
use crate::github::host::{self, MergeMethod, NewPull, PullRequest, Repository};
use crate::github::json::View;
use crate::http::Response;

const MAX_LISTED_FILES: usize = 3000;
const MAX_DIFF_FILES: usize = 300;
const MAX_DIFF_LINES: usize = 20_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    title: Option<String>,
    body: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MergeRequest {
    sha: Option<String>,
    #[serde(default)]
    merge_method: MergeMethod,
}

pub(super) fn route(repo: &mut Repository, call: &Call, method: &str, path: &[&str]) -> Answer {
    let view = View { call, repo };
    let [number, path @ ..] = path else {
        return match method {
            "GET" => list(view),
            "POST" => create(repo, call),
            _ => Err(no_route()),
        };
    };
    let number = id(number)?;
    let pull = repo.pulls.get(&number).ok_or_else(Refusal::not_found)?;
    let wants_diff = call.request.header("accept").is_some_and(|accept| accept.ends_with(".diff"));
    match (method, path) {
        ("GET", []) if wants_diff => diff(pull),
        ("GET", []) => {
            let (shown, computing) = (view.pull(pull), pull.computing);
            repo.pull_mut(number).computing = computing.saturating_sub(1);
            ok(shown)
        }
        ("PATCH", []) => edit(repo, call, number),
        ("GET", ["files"]) => {
            let files = pull.comparison.files.iter().take(MAX_LISTED_FILES);
            call.list(repo, files, |file| view.file(file))
        }
        ("GET", ["reviews"]) => {
            let reviews = pull.reviews_for(call.user.as_ref().map(User::login));
            call.list(repo, reviews, |review| view.review(number, review))
        }
        ("POST", ["reviews"]) => {
            let review = repo.review(number, call.login()?, call.body()?)?;
            ok(View { call, repo }.review(number, &review))
        }
        ("GET", ["comments"]) => {
            call.list(repo, pull.published_comments(), |it| view.review_comment(number, it))
        }
        ("POST", ["comments", to, "replies"]) => {
            let reply = repo.reply(number, call.login()?, id(to)?, &call.body::<Text>()?.body)?;
            created(View { call, repo }.review_comment(number, &reply))
        }
        ("PUT", ["merge"]) => {
            let MergeRequest { sha, merge_method } = call.body()?;
            let commit = repo.merge(number, call.writer(repo)?, sha.as_deref(), merge_method)?;
            ok(
                json!({"sha": commit, "merged": true, "message": "Pull Request successfully merged"}),
            )
        }
        _ => Err(no_route()),
    }
}

fn list(view: View) -> Answer {
    let View { call, repo } = view;
    let (in_state, base) = (state_filter(call)?, call.param("base"));
    // Without its `owner:`, the filter is ignored.
    let head = call.param("head").filter(|head| head.contains(':'));
    let pulls = repo.pulls.values().rev().filter(|pull| {
        in_state(&repo.issues[&pull.number])
            && head.as_ref().is_none_or(|head| *head == repo.label(pull))
            && base.as_ref().is_none_or(|base| *base == pull.base)
    });
    call.list(repo, pulls, |pull| view.listed_pull(pull))
}

fn create(repo: &mut Repository, call: &Call) -> Answer {
    let new: NewPull = call.body()?;
    let login = if new.head.contains(':') { call.login()? } else { call.writer(repo)? };
    let number = repo.open_pull(login, &new)?;
    created(View { call, repo }.pull(&repo.pulls[&number]))
}

fn edit(repo: &mut Repository, call: &Call, number: u64) -> Answer {
    if call.login()? != repo.issues[&number].author {
        call.writer(repo)?;
    }
    let Edit { title, body } = call.body()?;
    title.as_deref().map(host::check_title).transpose()?;
    host::check_length("Issue", body.as_deref().unwrap_or_default())?;
    let issue = repo.touch(number);
    issue.title = title.unwrap_or_else(|| issue.title.clone());
    issue.body = body.unwrap_or_else(|| issue.body.clone());
    ok(View { call, repo }.pull(&repo.pulls[&number]))
}

fn diff(pull: &PullRequest) -> Answer {
    let diff = &pull.comparison.diff;
    if pull.comparison.files.len() > MAX_DIFF_FILES || diff.lines().count() > MAX_DIFF_LINES {
        let error = json!({"resource": "PullRequest", "field": "diff", "code": "too_large"});
        return Err(
            Refusal::new(406, "Sorry, the diff exceeded the maximum size.").with_error(error)
        );
    }
    Ok(Response::new(200, "application/vnd.github.diff; charset=utf-8", diff.as_str()))
}
