//! What happens to every request: hooks, faults, login, quota, ETags and the record.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::Value;

use super::call::{Answer, Call, Layout, Refusal};
use super::faults::{self, Action};
use super::{Shared, State, User, graphql, rest, transport};
use crate::http::{Request, Response};

/// One request, to the API or to git, and what came of it.
#[derive(Debug, Clone, Serialize)]
pub struct Exchange {
    /// `GET`, `POST` and so on.
    pub method: String,
    /// The path as it was sent.
    pub path: String,
    /// The query string, without its `?`.
    pub query: String,
    /// Whose token came with it.
    pub login: Option<String>,
    /// The body, or null if it was not JSON.
    pub body: Value,
    /// The status, or `None` if the connection was closed unanswered.
    pub status: Option<u16>,
    /// The body of the reply, if it was JSON.
    pub reply: Option<String>,
    /// False for git, for faults, and for what the double complained of.
    #[serde(skip)]
    pub(super) follows_spec: bool,
}

pub(super) fn handle(shared: &Shared, request: &Request) -> Option<Response> {
    catch_unwind(AssertUnwindSafe(|| intercept(shared, request))).unwrap_or_else(|_| {
        let complaint = format!("{} {}: a hook or handler panicked", request.method, request.path);
        shared.lock().complaints.push(complaint);
        Some(Response::empty(500))
    })
}

fn intercept(shared: &Shared, request: &Request) -> Option<Response> {
    let actions = faults::due(&mut shared.lock().triggers, request);
    let mut fault = None;
    for action in &actions {
        match action {
            Action::Before(hook) => hook(),
            Action::Fail(chosen) => fault = Some(chosen),
            Action::After(_) => {}
        }
    }

    let mut state = shared.lock();
    let complaints = state.complaints.len();
    let response = match fault {
        None => Some(serve(&mut state, request)),
        Some(fault) => {
            if fault.lets_the_write_through() {
                serve(&mut state, request);
            }
            fault.response()
        }
    };
    let exchange = Exchange {
        method: request.method.clone(),
        path: request.path.clone(),
        query: request.query.clone(),
        login: identify(&state, request).ok().flatten().map(|user| user.login),
        body: serde_json::from_slice(&request.body).unwrap_or_default(),
        status: response.as_ref().map(|response| response.status),
        reply: response.as_ref().and_then(json_text),
        follows_spec: fault.is_none()
            && state.complaints.len() == complaints
            && !transport::serves(request),
    };
    state.exchanges.push(exchange);
    drop(state);

    for action in &actions {
        if let Action::After(hook) = action {
            hook();
        }
    }
    response
}

fn json_text(response: &Response) -> Option<String> {
    let is_json = response.headers.iter().any(|(_, value)| value.starts_with("application/json"));
    is_json.then(|| String::from_utf8_lossy(&response.body).into_owned())
}

fn serve(state: &mut State, request: &Request) -> Response {
    let user = identify(state, request);
    if transport::serves(request) {
        return transport::serve(state, request, user);
    }
    let user = match user {
        Ok(user) => user,
        Err(refusal) => return refusal.response(),
    };
    let account = user.as_ref().map(|user| user.login.clone()).unwrap_or_default();
    let mut used = state.quota.used.get(&account).copied().unwrap_or(0);

    let response = if used >= state.quota.limit {
        Refusal::out_of_quota().response()
    } else {
        let response = answer(state, request, user).unwrap_or_else(|refusal| {
            if refusal.is_misuse {
                let Request { method, path, .. } = request;
                state.complaints.push(format!("{method} {path}: {}", refusal.message));
            }
            refusal.response()
        });
        let response = revalidate(request, response);
        used += u64::from(response.status != 304);
        response
    };
    state.quota.used.insert(account, used);
    response
        .header("x-ratelimit-limit", state.quota.limit)
        .header("x-ratelimit-used", used)
        .header("x-ratelimit-remaining", state.quota.limit - used)
        .header("x-ratelimit-reset", state.quota.resets_at)
}

fn answer(state: &mut State, request: &Request, user: Option<User>) -> Answer {
    if request.header("user-agent").is_none() {
        return Err(Refusal::misuse(403, "a User-Agent header is required"));
    }
    if request.header("x-github-api-version").is_some_and(|version| version != "2022-11-28") {
        return Err(Refusal::misuse(400, "the only API version here is 2022-11-28"));
    }
    let (layout, path) = match request.path.strip_prefix("/api/v3/") {
        Some(path) => (Layout::Enterprise, path),
        None => (Layout::DotCom, request.path.trim_start_matches('/')),
    };
    let call = Call::new(state, request, user, layout, path);
    let response = match (request.method.as_str(), request.path.as_str()) {
        ("POST", "/graphql" | "/api/graphql") => graphql::serve(state, &call)?,
        _ => rest::route(state, &call)?,
    };
    call.finish().map(|()| response)
}

fn identify(state: &State, request: &Request) -> Result<Option<User>, Refusal> {
    let Some(header) = request.header("authorization") else { return Ok(None) };
    let (scheme, credential) = header.split_once(' ').unwrap_or_default();
    let token = match scheme.to_ascii_lowercase().as_str() {
        "bearer" | "token" => credential.to_owned(),
        "basic" => {
            let pair = BASE64_STANDARD.decode(credential).unwrap_or_default();
            String::from_utf8_lossy(&pair).split_once(':').unwrap_or_default().1.to_owned()
        }
        _ => String::new(),
    };
    let user = state.users.iter().find(|user| user.token == token);
    user.cloned().map(Some).ok_or_else(|| Refusal::new(401, "Bad credentials"))
}

/// An ETag covers the body of one page, so a full first page stays "not modified" when a second
/// appears, and a 304 has no `Link`.
fn revalidate(request: &Request, response: Response) -> Response {
    if request.method != "GET" || response.status != 200 {
        return response;
    }
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&response.body);
    let etag = format!("W/\"{hash:016x}\"");
    let unchanged = request.header("if-none-match") == Some(&etag);
    if unchanged { Response::empty(304) } else { response }.header("etag", etag)
}
