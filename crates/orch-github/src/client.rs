//! Requests: the token, redirects, pages, ETags and the pause between writes.

use std::{
    collections::{HashMap, VecDeque},
    error::Error,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use http_body_util::BodyExt;
use octocrab::Octocrab;
use orch_core::forge::{ForgeError, MAX_PAGES, Result, keep_log_tail, next_page};
use reqwest::Url;
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, sleep_until};

use crate::{Config, failure};

const PAGE_SIZE: usize = 100;
const MAX_REDIRECTS: usize = 5;
const MAX_CACHED: usize = 2_000;
/// A refusal has no ETag and always costs quota, so one that will last is believed for this long.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(60 * 60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(120);

type Cause = Box<dyn Error + Send + Sync>;

pub(crate) struct Client {
    transport: Octocrab,
    host: String,
    api: Url,
    authorization: Option<HeaderValue>,
    /// octocrab's own cache is keyed by URI alone, and panics on a 304 whose entry is gone.
    cache: Mutex<HashMap<Url, Reply>>,
    refusals: Mutex<HashMap<Url, (Instant, Reply)>>,
    write_gap: Duration,
    next_write: tokio::sync::Mutex<Instant>,
}

#[derive(Clone)]
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[derive(Default)]
struct Options<'a> {
    body: Option<&'a Value>,
    etag: Option<&'a str>,
    only_tail: bool,
}

impl Client {
    pub(crate) fn new(host: &str, config: &Config) -> Result<Self> {
        Self::build(host, config)
            .map_err(|source| ForgeError::Client { host: host.to_owned(), source })
    }

    fn build(host: &str, config: &Config) -> Result<Self, Cause> {
        let api =
            Url::parse(&config.api_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let api =
            api.ok_or_else(|| format!("{:?} is not an http or https address", config.api_url))?;
        let bearer = config.token.as_ref().map(|token| format!("Bearer {}", token.expose_secret()));
        let mut authorization = bearer.map(HeaderValue::try_from).transpose()?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));

        // This fails only if the program has chosen a provider already, which is as good.
        #[allow(deprecated, reason = "the other provider is a large C library to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .build()?;
        let builder = Octocrab::builder()
            .add_retry_config(octocrab::service::middleware::retry::RetryConfig::None);
        Ok(Self {
            transport: builder.build_with_reqwest(http)?,
            host: host.to_owned(),
            api,
            authorization,
            cache: Mutex::default(),
            refusals: Mutex::default(),
            write_gap: config.write_gap,
            next_write: Instant::now().into(),
        })
    }

    pub(crate) fn has_token(&self) -> bool {
        self.authorization.is_some()
    }

    pub(crate) fn url(&self, path: &str) -> Url {
        let mut url = self.api.clone();
        url.path_segments_mut()
            .expect("an http address has a path")
            .pop_if_empty()
            .extend(path.split('/'));
        url
    }

    /// Enterprise Server has GraphQL beside `/api/v3`, not under it.
    pub(crate) fn graphql_url(&self) -> Url {
        let mut url = self.url("graphql");
        url.set_path(&url.path().replace("/v3/graphql", "/graphql"));
        url
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        let reply = self.read(&url).await?;
        serde_json::from_slice(&reply.body).map_err(|error| failure::unreadable(&url, error))
    }

    /// Every page of a list, which is either the whole answer or its `field`.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        mut url: Url,
        field: Option<&str>,
    ) -> Result<Vec<T>> {
        url.query_pairs_mut().append_pair("per_page", &PAGE_SIZE.to_string());
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let reply = self.read(&url).await?;
            let page =
                parse_page(&reply.body, field).map_err(|error| failure::unreadable(&url, error))?;
            let is_full = page.len() >= PAGE_SIZE;
            items.extend(page);
            let Some(next) = reply.header("link").and_then(next_page) else {
                if is_full {
                    // Its ETag will not change when a further page appears.
                    lock(&self.cache).remove(&url);
                }
                return Ok(items);
            };
            // The link is built from the name that the server knows itself by, which may not be ours.
            let next = url.join(next).map_err(|error| failure::unreadable(&url, error))?;
            url.set_path(next.path());
            url.set_query(next.query());
        }
        Err(failure::unreadable(&url, format!("the list has more than {MAX_PAGES} pages")))
    }

    /// The end of a download of any size.
    pub(crate) async fn tail(&self, url: Url) -> Result<Bytes> {
        let reply =
            self.send(Method::GET, &url, Options { only_tail: true, ..Options::default() }).await;
        Ok(self.answered(&url, reply)?.body)
    }

    /// A POST that changes nothing.
    pub(crate) async fn query(&self, url: &Url, body: Value) -> Result<Reply> {
        let reply =
            self.send(Method::POST, url, Options { body: Some(&body), ..Options::default() }).await;
        self.answered(url, reply)
    }

    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Value,
    ) -> Result<T> {
        let reply = self.send_write(method, &url, body).await?;
        self.written(&url, reply).await
    }

    pub(crate) async fn send_write(&self, method: Method, url: &Url, body: Value) -> Result<Reply> {
        let mut next_write = self.next_write.lock().await;
        sleep_until(*next_write).await;
        let reply =
            self.send(method, url, Options { body: Some(&body), ..Options::default() }).await;
        *next_write = Instant::now() + self.write_gap;
        match reply {
            Ok(reply) => Ok(reply),
            Err(source) if never_connected(&source) => {
                Err(ForgeError::Unreachable { host: self.host.clone(), source })
            }
            Err(source) => Err(self.unknown(source).await),
        }
    }

    pub(crate) async fn written<T: DeserializeOwned>(&self, url: &Url, reply: Reply) -> Result<T> {
        if reply.status.is_server_error() {
            return Err(self.unknown(format!("it answered {}", reply.status)).await);
        }
        if !reply.status.is_success() {
            return Err(failure::of_write(&self.host, url, &reply));
        }
        match serde_json::from_slice(if reply.body.is_empty() { b"null" } else { &reply.body }) {
            Ok(value) => Ok(value),
            Err(error) => Err(self.unknown(error).await),
        }
    }

    /// Gives a write that may still be under way a moment to land, before anybody looks for it.
    pub(crate) async fn unknown(&self, cause: impl Into<Cause>) -> ForgeError {
        let source = cause.into();
        sleep(2 * self.write_gap).await;
        ForgeError::OutcomeUnknown { host: self.host.clone(), source }
    }

    async fn read(&self, url: &Url) -> Result<Reply> {
        let refusal = lock(&self.refusals).get(url).cloned();
        if let Some((_, reply)) = refusal.filter(|(at, _)| at.elapsed() < REFUSAL_LIFETIME) {
            return self.answered(url, Ok(reply));
        }
        let cached = lock(&self.cache).get(url).cloned();
        let etag = cached.as_ref().and_then(|cached| cached.header("etag"));
        let reply = self.send(Method::GET, url, Options { etag, ..Options::default() }).await;
        let reply = match (reply, cached) {
            (Ok(reply), Some(mut cached)) if reply.status == StatusCode::NOT_MODIFIED => {
                cached.headers.extend(reply.headers);
                cached
            }
            (Ok(reply), _) if failure::is_lasting(url, &reply) => {
                lock(&self.refusals).insert(url.clone(), (Instant::now(), reply.clone()));
                return self.answered(url, Ok(reply));
            }
            (reply, _) => self.answered(url, reply)?,
        };
        let mut cache = lock(&self.cache);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(url.clone(), reply.clone());
        Ok(reply)
    }

    fn answered(&self, url: &Url, reply: Result<Reply, Cause>) -> Result<Reply> {
        let unreachable = |source| ForgeError::Unreachable { host: self.host.clone(), source };
        match reply.map_err(unreachable)? {
            reply if reply.status.is_success() => Ok(reply),
            reply if reply.status.is_server_error() => {
                Err(unreachable(format!("it answered {}", reply.status).into()))
            }
            reply => Err(failure::of_read(&self.host, url, &reply)),
        }
    }

    /// Redirects are followed here because libraries turn a redirected POST into a GET, which
    /// would make a write to a renamed repository look as if it had worked.
    async fn send(&self, method: Method, url: &Url, options: Options<'_>) -> Result<Reply, Cause> {
        let mut url = url.clone();
        for _ in 0..MAX_REDIRECTS {
            let reply = self.exchange(&method, &url, &options).await?;
            let location = reply.header("location").filter(|_| reply.status.is_redirection());
            match location.map(|location| url.join(location)).transpose()? {
                Some(next) if method == Method::GET || next.origin() == self.api.origin() => {
                    url = next
                }
                _ => return Ok(reply),
            }
        }
        Err("too many redirects".into())
    }

    async fn exchange(
        &self,
        method: &Method,
        url: &Url,
        options: &Options<'_>,
    ) -> Result<Reply, Cause> {
        let mut request = Request::builder()
            .method(method)
            .uri(url.as_str())
            .header(header::ACCEPT, "application/vnd.github+json");
        if let Some(authorization) =
            self.authorization.as_ref().filter(|_| url.origin() == self.api.origin())
        {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        if let Some(etag) = options.etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let request = self.transport.build_request(request, options.body)?;
        let (head, mut stream) =
            self.transport.execute(request).await.map_err(without_wrapper)?.into_parts();

        let mut body = VecDeque::new();
        while let Some(frame) = stream.frame().await {
            let chunk = frame.map_err(without_wrapper)?.into_data().unwrap_or_default();
            if options.only_tail { keep_log_tail(&mut body, &chunk) } else { body.extend(&*chunk) }
        }
        Ok(Reply { status: head.status, headers: head.headers, body: Vec::from(body).into() })
    }
}

fn lock<T>(map: &Mutex<T>) -> MutexGuard<'_, T> {
    map.lock().unwrap_or_else(PoisonError::into_inner)
}

fn parse_page<T: DeserializeOwned>(body: &[u8], field: Option<&str>) -> serde_json::Result<Vec<T>> {
    let Some(field) = field else { return serde_json::from_slice(body) };
    let mut page: serde_json::Map<_, _> = serde_json::from_slice(body)?;
    serde_json::from_value(page.remove(field).unwrap_or_default())
}

/// octocrab's errors print a backtrace, and a log's address is signed, so both are taken off.
fn without_wrapper(error: octocrab::Error) -> Cause {
    match error {
        octocrab::Error::Reqwest { source, .. } => source.without_url().into(),
        octocrab::Error::Service { source, .. } => {
            source.downcast().map_or_else(|other| other, |e| without_wrapper(*e))
        }
        other => other.into(),
    }
}

fn never_connected(cause: &Cause) -> bool {
    cause.downcast_ref().is_some_and(reqwest::Error::is_connect)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_kind_of_host_has_its_own_addresses() {
        for (host, rest, graphql) in [
            ("github.com", "https://api.github.com/a/b%23", "https://api.github.com/graphql"),
            ("acme.ghe.com", "https://api.acme.ghe.com/a/b%23", "https://api.acme.ghe.com/graphql"),
            ("git.example", "https://git.example/api/v3/a/b%23", "https://git.example/api/graphql"),
        ] {
            let client = Client::new(host, &Config::for_host(host)).unwrap();
            assert_eq!(
                (client.url("a/b#").as_str(), client.graphql_url().as_str()),
                (rest, graphql)
            );
        }
    }
}
