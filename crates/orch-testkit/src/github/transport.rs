//! Git over HTTP: checks the token, then hands the request to `git http-backend`.

use std::os::unix::fs::PermissionsExt;

use super::call::Refusal;
use super::host::Access;
use super::{State, TokenKind, User};
use crate::bare::{self, Bare};
use crate::http::{Request, Response};

const CONFIG: &str = "\
[core]
    bare = true
[gc]
    auto = 0
[receive]
    autogc = false
    hideRefs = refs/pull
[uploadpack]
    allowAnySHA1InWant = true
    allowFilter = true
";

const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r _ new ref; do
    case " $PROTECTED_REFS " in *" $ref "*)
        echo "error: GH006: Protected branch update failed for $ref." >&2
        exit 1
    esac
    if [ -z "$WORKFLOW_SCOPE" ] && [ -n "$(git rev-list "$new" --not --all -- .github/workflows)" ]; then
        echo 'refusing to create or update a workflow without `workflow` scope' >&2
        exit 1
    fi
done
"#;

/// Makes a new repository refuse the pushes that GitHub would.
pub(super) fn prepare(bare: &Bare) -> std::io::Result<()> {
    let hook = bare.path().join("hooks/pre-receive");
    std::fs::write(bare.path().join("config"), CONFIG)?;
    std::fs::create_dir_all(bare.path().join("hooks"))?;
    std::fs::write(&hook, PRE_RECEIVE)?;
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755))
}

pub(super) fn serves(request: &Request) -> bool {
    split(&request.path).is_some()
}

fn split(path: &str) -> Option<(&str, &str, &str)> {
    let mut parts = path.strip_prefix('/')?.splitn(3, '/');
    let (owner, name, service) = (parts.next()?, parts.next()?, parts.next()?);
    let is_git = matches!(service, "info/refs" | "git-upload-pack" | "git-receive-pack");
    is_git.then(|| (owner, name.trim_end_matches(".git"), service))
}

pub(super) fn serve(
    state: &mut State,
    request: &Request,
    user: Result<Option<User>, Refusal>,
) -> Response {
    let text = |status, message: &str| Response::new(status, "text/plain", message);
    let challenge = || {
        text(401, "Invalid username or token.").header("www-authenticate", "Basic realm=\"GitHub\"")
    };
    let (Ok(user), Some((owner, name, service))) = (user, split(&request.path)) else {
        return challenge();
    };
    let pushing = service == "git-receive-pack" || request.query.contains("git-receive-pack");
    let found = state.find_repo(owner, name, user.as_ref());
    if user.is_none() && (pushing || found.is_none()) {
        return challenge();
    }
    let Some(repo) = found.map(|index| &state.repos[index]) else {
        return text(404, "Repository not found.");
    };
    let login = user.as_ref().map_or("", User::login);
    if pushing && repo.access(login) < Some(Access::Write) {
        return text(403, &format!("Permission to {owner}/{name}.git denied to {login}."));
    }

    let header = |name| request.header(name).unwrap_or_default();
    let may_edit_workflows = user.as_ref().is_some_and(|user| user.kind == TokenKind::Classic);
    let mut backend = bare::git(repo.bare.path());
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", repo.bare.path()).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", &format!("/{service}")),
        ("REQUEST_METHOD", &request.method),
        ("QUERY_STRING", &request.query),
        ("REMOTE_USER", login),
        ("CONTENT_TYPE", header("content-type")),
        ("CONTENT_LENGTH", &request.body.len().to_string()),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
        ("PROTECTED_REFS", &repo.refs_closed_to(login).join(" ")),
        ("WORKFLOW_SCOPE", if may_edit_workflows { "1" } else { "" }),
    ]);
    let output = bare::run(&mut backend, &request.body);
    if service == "git-receive-pack" {
        state.sync();
    }
    from_cgi(&output.stdout)
}

fn from_cgi(output: &[u8]) -> Response {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let Ok(httparse::Status::Complete((length, headers))) =
        httparse::parse_headers(output, &mut headers)
    else {
        panic!("git http-backend gave no headers");
    };
    let mut response = Response { body: output[length..].to_vec(), ..Response::empty(200) };
    for header in headers {
        let value = String::from_utf8_lossy(header.value);
        match header.name {
            "Status" => response.status = value[..3].parse().expect("a status code"),
            name => response = response.header(name, value),
        }
    }
    response
}
