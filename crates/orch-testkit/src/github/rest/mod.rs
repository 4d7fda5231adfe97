//! The REST API's routes.

mod branches;
mod ci;
mod issues;
mod pulls;

use serde_json::Value;

pub(super) use self::ci::download;
use super::call::{Answer, Call, Refusal};
use super::host::Repository;
use super::json::{self, View};
use super::{State, TokenKind};
use crate::http::Response;

pub(super) fn route(state: &mut State, call: &Call) -> Answer {
    let segments: Vec<_> = call.segments.iter().map(String::as_str).collect();
    let method = call.request.method.as_str();
    let user = call.user.as_ref();
    let (index, path) = match segments[..] {
        ["user"] if method == "GET" => {
            call.refuse_token(TokenKind::App, "integration")?;
            return ok(json::profile(call, call.login()?));
        }
        ["repos", owner, name, ref path @ ..] => {
            let index = state.find_repo(owner, name, user).ok_or_else(Refusal::not_found)?;
            let repo = &state.repos[index];
            if !repo.full_name.eq_ignore_ascii_case(&format!("{owner}/{name}")) {
                return Ok(moved(call, repo));
            }
            (index, path)
        }
        ["repositories", id, ref path @ ..] => {
            let is_it = |repo: &Repository| repo.id.to_string() == id && repo.is_visible_to(user);
            (state.repos.iter().position(is_it).ok_or_else(Refusal::not_found)?, path)
        }
        _ => return Err(no_route()),
    };
    let is_user = |login: &str| state.users.iter().any(|user| user.login == login);
    let names_a_stranger = matches!(path, ["collaborators", login, ..] if !is_user(login));

    let repo = &mut state.repos[index];
    match (method, path) {
        ("GET", []) => ok(View { call, repo }.full_repository()),
        ("GET", ["collaborators", login, "permission"]) => {
            call.writer(repo)?;
            if names_a_stranger {
                return Err(Refusal::new(404, format!("{login} is not a user")));
            }
            ok(View { call, repo }.permission(login))
        }
        ("GET", ["branches", .., "protection"]) => Err(Refusal::not_found()),
        ("GET", ["branches", name @ ..]) => branches::get(View { call, repo }, &name.join("/")),
        ("GET", ["rules", "branches", name @ ..]) => {
            branches::rules(View { call, repo }, &name.join("/"))
        }
        (_, ["issues", path @ ..]) => issues::route(repo, call, method, path),
        (_, ["pulls", path @ ..]) => pulls::route(repo, call, method, path),
        _ => ci::route(repo, call, method, path),
    }
}

/// A renamed repository answers reads with 301 and writes with 307.
fn moved(call: &Call, repo: &Repository) -> Response {
    call.ignore_parameters();
    let status = if call.request.method == "GET" { 301 } else { 307 };
    let location = format!("{}?{}", call.url_by_id(repo), call.request.query);
    Refusal::new(status, "Moved Permanently")
        .response()
        .header("location", location.trim_end_matches('?'))
}

fn ok(body: Value) -> Answer {
    Ok(Response::json(200, &body))
}

fn created(body: Value) -> Answer {
    Ok(Response::json(201, &body))
}

fn no_route() -> Refusal {
    Refusal::misuse(404, "no such route")
}

fn id(segment: &str) -> Result<u64, Refusal> {
    segment.parse().map_err(|_| no_route())
}
