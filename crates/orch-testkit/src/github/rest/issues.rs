//! Issues, and the conversations of issues and pull requests.

use serde::Deserialize;

use super::{created, id, no_route, ok};
use crate::github::call::{Answer, Call, Refusal};
use crate::github::host::{Issue, Repository};
use crate::github::json::View;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewIssue {
    title: String,
    #[serde(default)]
    body: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Text {
    pub(super) body: String,
}

pub(super) fn route(repo: &mut Repository, call: &Call, method: &str, path: &[&str]) -> Answer {
    let view = View { call, repo };
    let find = |number| view.repo.issues.get(&id(number)?).ok_or_else(Refusal::not_found);
    match (method, path) {
        ("GET", []) => {
            let (in_state, creator) = (state_filter(call)?, call.param("creator"));
            let by_creator = |issue: &&Issue| creator.as_ref().is_none_or(|it| *it == issue.author);
            let issues = repo.issues.values().rev().filter(|issue| in_state(issue));
            call.list(repo, issues.filter(by_creator), |issue| view.issue(issue))
        }
        ("POST", []) => {
            let NewIssue { title, body } = call.body()?;
            let issue = repo.open_issue(call.login()?, &title, &body)?.clone();
            created(View { call, repo }.issue(&issue))
        }
        ("GET", [number]) => ok(view.issue(find(number)?)),
        ("GET", [number, "comments"]) => {
            let issue = find(number)?;
            call.list(repo, &issue.comments, |comment| view.comment(issue.number, comment))
        }
        ("POST", [number, "comments"]) => {
            let number = find(number)?.number;
            let comment = repo.comment(number, call.login()?, &call.body::<Text>()?.body)?;
            created(View { call, repo }.comment(number, &comment))
        }
        _ => Err(no_route()),
    }
}

pub(super) fn state_filter(call: &Call) -> Result<impl Fn(&Issue) -> bool + use<>, Refusal> {
    let state = call.choice("state", &["open", "closed", "all"])?;
    Ok(move |issue: &Issue| state == "all" || issue.open == (state == "open"))
}
