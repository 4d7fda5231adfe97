//! What GitHub's refusals mean.

use std::error::Error;

use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use orch_core::forge::ForgeError;
use reqwest::Url;
use serde_json::Value;

use crate::client::Reply;

pub(crate) fn of_read(host: &str, url: &Url, reply: &Reply) -> ForgeError {
    let (what, message) = (url.path().to_owned(), message(reply));
    let is_limit = reply.headers.contains_key("retry-after")
        || reply.header("x-ratelimit-remaining") == Some("0")
        || message.contains("rate limit");
    match reply.status {
        StatusCode::TOO_MANY_REQUESTS => rate_limited(reply),
        StatusCode::FORBIDDEN if is_limit => rate_limited(reply),
        StatusCode::FORBIDDEN => ForgeError::NoAccess { what, message },
        StatusCode::UNAUTHORIZED => ForgeError::Unauthenticated { host: host.to_owned(), message },
        StatusCode::NOT_FOUND | StatusCode::GONE => ForgeError::NotFound { what },
        _ => ForgeError::Refused { message },
    }
}

pub(crate) fn of_write(host: &str, url: &Url, reply: &Reply) -> ForgeError {
    match of_read(host, url, reply) {
        // GitHub answers 404 to a token that may read but not write, and 410 if issues are off.
        ForgeError::NotFound { what } => ForgeError::NoAccess { what, message: message(reply) },
        error => error,
    }
}

/// Whether the token or the plan lacks a feature, so that asking again soon is a waste.
pub(crate) fn is_lasting(url: &Url, reply: &Reply) -> bool {
    match reply.status {
        StatusCode::FORBIDDEN => {
            let message = message(reply);
            message.starts_with("Resource not accessible") || message.starts_with("Upgrade to")
        }
        // An older server has no rulesets, or has Actions turned off.
        StatusCode::NOT_FOUND => {
            url.path().contains("/rules/branches/") || url.path().ends_with("/actions/runs")
        }
        _ => false,
    }
}

pub(crate) fn rate_limited(reply: &Reply) -> ForgeError {
    let number = |name| reply.header(name)?.parse::<i64>().ok();
    let now = Timestamp::now();
    let reset = || Some(number("x-ratelimit-reset")?.saturating_sub(now.as_second()));
    let seconds = number("retry-after")
        .or_else(|| reset().filter(|_| number("x-ratelimit-remaining") == Some(0)));
    // Limits renew hourly, so anything outside that is a difference between our clocks.
    ForgeError::RateLimited {
        until: now + SignedDuration::from_secs(seconds.unwrap_or(60).clamp(1, 3_600)),
    }
}

pub(crate) fn unreadable(url: &Url, cause: impl Into<Box<dyn Error + Send + Sync>>) -> ForgeError {
    ForgeError::Unreadable { what: url.path().to_owned(), source: cause.into() }
}

/// `errors` holds strings on some endpoints and objects on others, or is missing.
fn message(reply: &Reply) -> String {
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten();
    let details = details
        .map(|error| error.as_str().or(error["message"].as_str()).or(error["code"].as_str()));
    let parts: Vec<_> = [body["message"].as_str()]
        .into_iter()
        .chain(details)
        .flatten()
        .filter(|part| !part.is_empty())
        .collect();
    if parts.is_empty() { reply.status.to_string() } else { parts.join(": ") }
}
