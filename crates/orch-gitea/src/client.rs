//! Requests: the token, pages, and what Gitea's refusals mean.

use std::{error::Error, time::Duration};

use jiff::{SignedDuration, Timestamp};
use orch_core::forge::{ForgeError, MAX_PAGES, Result};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Config;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(120);
/// How long a write that may still be under way gets to land, before anybody looks for it.
const GRACE: Duration = Duration::from_secs(2);

type Cause = Box<dyn Error + Send + Sync>;

pub(crate) struct Client {
    http: reqwest::Client,
    host: String,
    api: Url,
    token: Option<SecretString>,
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
        // This fails only if the program has chosen a provider already, which is as good.
        #[allow(deprecated, reason = "the other provider is a large C library to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .user_agent("orch")
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .build()?;
        Ok(Self { http, host: host.to_owned(), api, token: config.token.clone() })
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub(crate) fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.api.clone();
        url.path_segments_mut()
            .expect("an http address has a path")
            .pop_if_empty()
            .extend(path.split('/'));
        url.query_pairs_mut().extend_pairs(query);
        url
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        serde_json::from_slice(&self.bytes(&url).await?).map_err(|error| unreadable(&url, error))
    }

    /// Every page of a list, which is either the whole answer or its `field`.
    ///
    /// Some lists send no `Link`, and a server may cap pages at any size, so only an empty page
    /// marks the end.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        url: Url,
        field: Option<&str>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for number in 1..=MAX_PAGES {
            let mut url = url.clone();
            url.query_pairs_mut()
                .append_pair("limit", "50")
                .append_pair("page", &number.to_string());
            let page: Value = self.get(url.clone()).await?;
            let page = field.map_or(Some(&page), |field| page.get(field));
            let page = page.ok_or_else(|| unreadable(&url, "it holds no list"))?;
            match <Option<Vec<T>> as serde::Deserialize>::deserialize(page)
                .map_err(|error| unreadable(&url, error))?
            {
                Some(page) if !page.is_empty() => items.extend(page),
                _ => return Ok(items),
            }
        }
        Err(unreadable(&url, format!("the list has more than {MAX_PAGES} pages")))
    }

    pub(crate) async fn bytes(&self, url: &Url) -> Result<Vec<u8>> {
        let reply = self
            .request(Method::GET, url.clone())
            .send()
            .await
            .map_err(|error| self.unreachable(error))?;
        match reply.status() {
            status if status.is_success() => {
                Ok(reply.bytes().await.map_err(|error| self.unreachable(error))?.into())
            }
            status if status.is_server_error() => {
                Err(self.unreachable(format!("it answered {status}")))
            }
            _ => Err(self.refusal(reply).await),
        }
    }

    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        body: Value,
    ) -> Result<T> {
        self.written(self.send_write(method, url, body).await?).await
    }

    pub(crate) async fn send_write(
        &self,
        method: Method,
        url: Url,
        body: Value,
    ) -> Result<Response> {
        match self.request(method, url).json(&body).send().await {
            Ok(reply) => Ok(reply),
            Err(error) if error.is_connect() => Err(self.unreachable(error)),
            Err(error) => Err(self.unknown(error).await),
        }
    }

    pub(crate) async fn written<T: DeserializeOwned>(&self, reply: Response) -> Result<T> {
        let outcome = match reply.status() {
            status if status.is_server_error() => Err(format!("it answered {status}").into()),
            status if !status.is_success() => return Err(self.refusal(reply).await),
            _ => reply.bytes().await.map_err(Cause::from),
        };
        match outcome.and_then(|body| {
            Ok(serde_json::from_slice(if body.is_empty() { b"null" } else { &body })?)
        }) {
            Ok(value) => Ok(value),
            Err(cause) => Err(self.unknown(cause).await),
        }
    }

    pub(crate) async fn unknown(&self, cause: impl Into<Cause>) -> ForgeError {
        let source = cause.into();
        tokio::time::sleep(GRACE).await;
        ForgeError::OutcomeUnknown { host: self.host.clone(), source }
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.http.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        }
    }

    fn unreachable(&self, cause: impl Into<Cause>) -> ForgeError {
        ForgeError::Unreachable { host: self.host.clone(), source: cause.into() }
    }

    async fn refusal(&self, reply: Response) -> ForgeError {
        let (status, what) = (reply.status(), reply.url().path().to_owned());
        let header = |name| Some(reply.headers().get(name)?.to_str().ok()?.to_owned());
        let (location, retry_after) = (header("location"), header("retry-after"));
        let body: Value = reply.json().await.unwrap_or_default();
        let message = body["message"].as_str().filter(|text| !text.is_empty());
        let message = message.map_or_else(|| status.to_string(), str::to_owned);
        match (status, location) {
            (StatusCode::UNAUTHORIZED, _) => {
                ForgeError::Unauthenticated { host: self.host.clone(), message }
            }
            (StatusCode::FORBIDDEN, _) => ForgeError::NoAccess { what, message },
            (StatusCode::NOT_FOUND, _) => ForgeError::NotFound { what },
            // Gitea has no limits of its own, but a proxy in front of it may.
            (StatusCode::TOO_MANY_REQUESTS, _) => {
                let seconds =
                    retry_after.and_then(|text| text.parse().ok()).unwrap_or(60).clamp(1, 3_600);
                ForgeError::RateLimited {
                    until: Timestamp::now() + SignedDuration::from_secs(seconds),
                }
            }
            (_, Some(to)) => ForgeError::Refused {
                message: format!("{what} has moved to {to}: use the new name"),
            },
            _ => ForgeError::Refused { message },
        }
    }
}

pub(crate) fn unreadable(url: &Url, cause: impl Into<Cause>) -> ForgeError {
    ForgeError::Unreadable { what: url.path().to_owned(), source: cause.into() }
}
