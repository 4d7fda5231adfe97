//! One API call, read strictly, and the ways to answer it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::host::{Access, Repository};
use super::{State, TokenKind, User};
use crate::http::{Request, Response};

pub(super) type Answer = Result<Response, Refusal>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    DotCom,
    Enterprise,
}

pub(super) struct Call<'a> {
    pub(super) request: &'a Request,
    pub(super) user: Option<User>,
    pub(super) layout: Layout,
    pub(super) segments: Vec<String>,
    pub(super) api_url: String,
    pub(super) web_url: String,
    pub(super) storage_url: String,
    pub(super) page_size: usize,
    /// The parameters that no handler has asked for yet.
    unread: RefCell<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub(super) struct Refusal {
    status: u16,
    pub(super) message: String,
    errors: Option<Value>,
    /// The request is outside what the double knows, which no test should miss.
    pub(super) is_misuse: bool,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        state: &State,
        request: &'a Request,
        user: Option<User>,
        layout: Layout,
        path: &str,
    ) -> Self {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs = request.query.split('&').filter_map(|pair| pair.split_once('='));
        let pairs = pairs.map(|(key, value)| (decode(key), decode(&value.replace('+', " "))));
        let prefix = if layout == Layout::Enterprise { "/api/v3" } else { "" };
        Self {
            request,
            user,
            layout,
            segments: path.split('/').map(decode).collect(),
            api_url: format!("http://{}{prefix}", request.header("host").unwrap_or_default()),
            web_url: state.web_url.clone(),
            storage_url: state.storage_url.clone(),
            page_size: state.page_size,
            unread: RefCell::new(pairs.collect()),
        }
    }

    pub(super) fn finish(self) -> Result<(), Refusal> {
        match self.unread.take().into_keys().next() {
            Some(name) => Err(Refusal::misuse(422, format!("unknown parameter `{name}`"))),
            None => Ok(()),
        }
    }

    pub(super) fn login(&self) -> Result<&str, Refusal> {
        let login = self.user.as_ref().map(User::login);
        login.ok_or_else(|| Refusal::new(401, "Requires authentication"))
    }

    /// The caller's login, if it may write to `repo`.
    pub(super) fn writer(&self, repo: &Repository) -> Result<&str, Refusal> {
        let login = self.login()?;
        let allowed = repo.access(login) >= Some(Access::Write);
        allowed.then_some(login).ok_or_else(|| Refusal::new(403, "Must have push access"))
    }

    /// Refuses the call if it comes with this kind of token, which GitHub calls `holder`.
    pub(super) fn refuse_token(&self, kind: TokenKind, holder: &str) -> Result<(), Refusal> {
        if self.user.as_ref().is_some_and(|user| user.kind == kind) {
            return Err(Refusal::new(403, format!("Resource not accessible by {holder}")));
        }
        Ok(())
    }

    pub(super) fn ignore_parameters(&self) {
        self.unread.take();
    }

    pub(super) fn param(&self, name: &str) -> Option<String> {
        self.unread.borrow_mut().remove(name)
    }

    /// A parameter with fixed values, of which the first is the default.
    pub(super) fn choice<'v>(&self, name: &str, values: &[&'v str]) -> Result<&'v str, Refusal> {
        let Some(given) = self.param(name) else { return Ok(values[0]) };
        let known = values.iter().find(|value| **value == given).copied();
        known.ok_or_else(|| Refusal::misuse(422, format!("`{name}` must be one of {values:?}")))
    }

    pub(super) fn parsed<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let invalid = |_| Refusal::misuse(422, format!("`{name}` is malformed"));
        self.param(name).map(|text| text.parse().map_err(invalid)).transpose()
    }

    /// The body, in which no field may be null: GitHub's spec allows that for none that we serve.
    pub(super) fn body<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let invalid = |error| Refusal::misuse(422, format!("invalid request: {error}"));
        let bytes = if self.request.body.is_empty() { b"{}" } else { &self.request.body[..] };
        let body: Value = serde_json::from_slice(bytes).map_err(invalid)?;
        if has_null(&body) {
            return Err(Refusal::misuse(422, format!("invalid request: a null in {body}")));
        }
        serde_json::from_value(body).map_err(invalid)
    }

    /// One page of `items`, as an array.
    pub(super) fn list<T>(
        &self,
        repo: &Repository,
        items: impl IntoIterator<Item = T>,
        render: impl Fn(T) -> Value,
    ) -> Answer {
        self.page(repo, items, render, |page, _| page)
    }

    /// One page of `items`, inside what `wrap` makes of it and of the total count.
    pub(super) fn page<T>(
        &self,
        repo: &Repository,
        items: impl IntoIterator<Item = T>,
        render: impl Fn(T) -> Value,
        wrap: impl FnOnce(Value, usize) -> Value,
    ) -> Answer {
        let items: Vec<T> = items.into_iter().collect();
        let total = items.len();
        let size = self.parsed("per_page")?.unwrap_or(30).clamp(1, self.page_size);
        let page = self.parsed("page")?.unwrap_or(1_usize).max(1);
        let shown = items.into_iter().skip((page - 1) * size).take(size).map(render).collect();
        let response = Response::json(200, &wrap(shown, total));

        let last = total.div_ceil(size);
        let mut links = Vec::new();
        if page > 1 {
            links.push(self.link(repo, page - 1, "prev"));
        }
        if page < last {
            links.extend([self.link(repo, page + 1, "next"), self.link(repo, last, "last")]);
        }
        Ok(if links.is_empty() { response } else { response.header("link", links.join(", ")) })
    }

    fn link(&self, repo: &Repository, page: usize, relation: &str) -> String {
        let kept = self.request.query.split('&');
        let kept = kept.filter(|pair| !pair.is_empty() && !pair.starts_with("page="));
        let query: String = kept.flat_map(|pair| [pair, "&"]).collect();
        format!("<{}?{query}page={page}>; rel=\"{relation}\"", self.url_by_id(repo))
    }

    /// This call's URL, with the repository named by its id, as in GitHub's links and redirects.
    pub(super) fn url_by_id(&self, repo: &Repository) -> String {
        let prefix = if self.layout == Layout::Enterprise { 3 } else { 1 };
        let name = if self.segments[0] == "repos" { 3 } else { 2 };
        let rest = self.request.path.split('/').skip(prefix + name);
        let rest: String = rest.flat_map(|segment| ["/", segment]).collect();
        format!("{}/repositories/{}{rest}", self.api_url, repo.id)
    }
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(fields) => fields.values().any(has_null),
        other => other.is_null(),
    }
}

impl Refusal {
    pub(super) fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: None, is_misuse: false }
    }

    pub(super) fn misuse(status: u16, message: impl Into<String>) -> Self {
        Self { is_misuse: true, ..Self::new(status, message) }
    }

    pub(super) fn not_found() -> Self {
        Self::new(404, "Not Found")
    }

    pub(super) fn out_of_quota() -> Self {
        Self::new(403, "API rate limit exceeded")
    }

    /// The 422 of most endpoints, whose `errors` are objects.
    pub(super) fn invalid(resource: &str, message: impl Into<String>) -> Self {
        let error = json!({"resource": resource, "code": "custom", "message": message.into()});
        Self::new(422, "Validation Failed").with_error(error)
    }

    /// The 422 of the review endpoint, whose `errors` are strings.
    pub(super) fn unprocessable(message: impl Into<String>) -> Self {
        Self::new(422, "Unprocessable Entity").with_error(message.into().into())
    }

    pub(super) fn with_error(self, error: Value) -> Self {
        Self { errors: Some(json!([error])), ..self }
    }

    /// The same refusal, from an endpoint whose `errors` are objects.
    pub(super) fn about(self, resource: &str) -> Self {
        match self.errors.as_ref().and_then(|errors| errors[0].as_str()) {
            Some(message) => Self::invalid(resource, message),
            None => self,
        }
    }

    pub(super) fn response(&self) -> Response {
        let mut body = json!({
            "message": self.message,
            "documentation_url": "https://docs.github.com/rest",
            "status": self.status.to_string(),
        });
        if let Some(errors) = &self.errors {
            body["errors"] = errors.clone();
        }
        Response::json(self.status, &body)
    }
}
