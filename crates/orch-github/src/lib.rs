//! orch's [`Forge`] trait for github.com and GitHub Enterprise Server.
//!
//! This crate only translates. It never decides which checks count or whether to merge, never
//! repeats a write, never waits out a rate limit, and sends its token only to the API's own origin.
//!
//! ```
//! use orch_core::forge::{Forge, RepoName};
//! use orch_github::{Config, GitHub};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let repo = RepoName::from_remote("git@github.example.com:acme/shop.git").unwrap();
//! let config = Config { token: Some("a token".into()), ..Config::for_host(&repo.host) };
//! assert_eq!(config.api_url, "https://github.example.com/api/v3");
//!
//! let github = GitHub::new(repo, config)?;
//! assert!(github.capabilities().suggestions);
//! # Ok(()) }
//! ```

mod checks;
mod client;
mod failure;
mod graphql;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use http::{Method, StatusCode};
use orch_core::{
    diff::Side,
    forge::{
        BranchRules, Capabilities, Check, Checks, Cleared, Comment, CommentKind, Commentable,
        Forge, ForgeError, InlineComment, Issue, Job, MergeOutcome, NewPullRequest, NewReview,
        PullRequest, RepoName, Repository, Result, Thread,
    },
    id::CommitId,
};
use reqwest::Url;
use secrecy::SecretString;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::client::Client;

/// How to reach one GitHub host.
#[derive(Debug, Clone)]
pub struct Config {
    /// The root of the REST API.
    pub api_url: String,
    /// Without one, only public repositories can be read.
    pub token: Option<SecretString>,
    /// The pause between two writes. GitHub asks for a second.
    pub write_gap: Duration,
}

impl Config {
    /// The defaults for github.com, a `ghe.com` subdomain or an Enterprise Server, with no token.
    pub fn for_host(host: &str) -> Self {
        let api_url = if host == "github.com" || host.ends_with(".ghe.com") {
            format!("https://api.{host}")
        } else {
            format!("https://{host}/api/v3")
        };
        Self { api_url, token: None, write_gap: Duration::from_secs(1) }
    }
}

/// One repository on GitHub.
///
/// Keep it for as long as you poll: it remembers ETags, and an unchanged answer costs no quota.
pub struct GitHub {
    name: RepoName,
    client: Client,
    login: OnceCell<String>,
}

impl GitHub {
    /// Prepares a client, without sending anything. Call this inside a tokio runtime.
    pub fn new(name: RepoName, config: Config) -> Result<Self> {
        let client = Client::new(&name.host, &config)?;
        Ok(Self { name, client, login: OnceCell::new() })
    }

    /// The address of `path` under this repository.
    fn url(&self, path: &str) -> Url {
        self.client.url(format!("repos/{}/{path}", self.name.path()).trim_end_matches('/'))
    }

    fn url_with(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.url(path);
        url.query_pairs_mut().extend_pairs(query);
        url
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        self.client.write(Method::POST, self.url(path), body).await
    }

    /// Reads something numbered, and tells a wrong number from a repository that is out of sight.
    async fn numbered<T: DeserializeOwned>(
        &self,
        what: &str,
        path: &str,
        number: u64,
    ) -> Result<T> {
        match self.client.get(self.url(&format!("{path}/{number}"))).await {
            Err(ForgeError::NotFound { .. }) => {
                self.repository().await?;
                Err(ForgeError::NotFound { what: format!("{what} {}#{number}", self.name.path()) })
            }
            result => result,
        }
    }
}

#[async_trait]
impl Forge for GitHub {
    fn name(&self) -> &RepoName {
        &self.name
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            ranges: true,
            suggestions: true,
            replies: true,
            resolving: true,
            reruns: true,
        }
    }

    async fn account(&self) -> Result<String> {
        let ask = || async {
            match self.client.get::<wire::User>(self.client.url("user")).await {
                // An App's token, such as a workflow's, may not read `/user`.
                Err(ForgeError::NoAccess { .. }) => self.app_login().await,
                user => Ok(user?.login),
            }
        };
        self.login.get_or_try_init(ask).await.cloned()
    }

    async fn repository(&self) -> Result<Repository> {
        match self.client.get::<wire::Repository>(self.url("")).await {
            Err(ForgeError::NotFound { .. }) => Err(ForgeError::NoRepository {
                repository: self.name.to_string(),
                with_token: self.client.has_token(),
            }),
            repository => Ok(repository?.into()),
        }
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        let answer = self
            .client
            .get::<wire::Permission>(self.url(&format!("collaborators/{login}/permission")))
            .await;
        Ok(if_visible(answer)?
            .is_some_and(|it| matches!(&*it.permission, "admin" | "maintain" | "write")))
    }

    async fn rules(&self, branch: &str) -> Result<BranchRules> {
        // The endpoint for protection itself is for administrators, and answers 404 to the rest.
        let classic =
            match self.client.get::<wire::Branch>(self.url(&format!("branches/{branch}"))).await {
                Err(ForgeError::NotFound { .. }) => None,
                branch => branch?.protection,
            };
        let rulesets =
            match self.client.list(self.url(&format!("rules/branches/{branch}")), None).await {
                // Older servers and free plans have no rulesets.
                Err(ForgeError::NotFound { .. }) => Vec::new(),
                Err(ForgeError::NoAccess { message, .. }) if message.starts_with("Upgrade to") => {
                    Vec::new()
                }
                rules => rules?,
            };
        Ok(wire::rules(classic, rulesets))
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.numbered::<wire::Pull>("pull request", "pulls", number).await?.into())
    }

    async fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>> {
        let url = self.url_with(
            "pulls",
            &[("state", "open"), ("head", &format!("{}:{branch}", self.name.owner))],
        );
        let mut pulls =
            self.client.list::<wire::Pull>(url, None).await?.into_iter().map(PullRequest::from);
        Ok(pulls.find(|pull| pull.head_branch == branch && !pull.from_fork))
    }

    async fn create_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let body = json!({ "title": new.title, "body": new.body, "head": new.head_branch, "base": new.base_branch });
        Ok(self.post::<wire::Pull>("pulls", body).await?.into())
    }

    async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()> {
        let url = self.url(&format!("pulls/{number}"));
        self.client.write::<IgnoredAny>(Method::PATCH, url, json!({ "body": body })).await.map(drop)
    }

    async fn commentable(&self, number: u64) -> Result<Vec<Commentable>> {
        let files = self
            .client
            .list::<wire::File>(self.url(&format!("pulls/{number}/files")), None)
            .await?;
        Ok(files.into_iter().filter_map(wire::File::commentable).collect())
    }

    async fn comments(&self, number: u64, kind: CommentKind) -> Result<Vec<Comment>> {
        let path = match kind {
            CommentKind::Conversation => format!("issues/{number}/comments"),
            CommentKind::Review => format!("pulls/{number}/reviews"),
            CommentKind::Inline => format!("pulls/{number}/comments"),
        };
        let comments = self.client.list::<wire::Comment>(self.url(&path), None).await?;
        Ok(comments
            .into_iter()
            .filter(wire::Comment::is_published)
            .map(|comment| comment.of(kind))
            .collect())
    }

    async fn create_comment(&self, number: u64, body: &str) -> Result<Comment> {
        let comment: wire::Comment =
            self.post(&format!("issues/{number}/comments"), json!({ "body": body })).await?;
        Ok(comment.of(CommentKind::Conversation))
    }

    async fn create_review(&self, number: u64, review: &NewReview) -> Result<Comment> {
        let comments: Vec<_> = review.comments.iter().map(inline_comment).collect();
        let body = json!({ "commit_id": review.commit, "event": "COMMENT", "body": review.body, "comments": comments });
        Ok(self
            .post::<wire::Comment>(&format!("pulls/{number}/reviews"), body)
            .await?
            .of(CommentKind::Review))
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        self.review_threads(number).await
    }

    async fn reply(&self, number: u64, to: &Comment, body: &str) -> Result<Comment> {
        // GitHub takes replies only to the comment that opened the thread.
        let first = to.place.as_ref().map_or(to.id, |place| place.thread).number;
        let path = format!("pulls/{number}/comments/{first}/replies");
        Ok(self
            .post::<wire::Comment>(&path, json!({ "body": body }))
            .await?
            .of(CommentKind::Inline))
    }

    async fn resolve(&self, thread: &Thread) -> Result<()> {
        self.resolve_thread(&thread.id).await
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        Ok(self.numbered::<wire::Issue>("issue", "issues", number).await?.into())
    }

    async fn issues_by(&self, login: &str) -> Result<Vec<Issue>> {
        let url = self.url_with("issues", &[("state", "all"), ("creator", login)]);
        let issues = self.client.list::<wire::Issue>(url, None).await?;
        Ok(issues
            .into_iter()
            .filter(|issue| issue.pull_request.is_none())
            .map(Issue::from)
            .collect())
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        Ok(self
            .post::<wire::Issue>("issues", json!({ "title": title, "body": body }))
            .await?
            .into())
    }

    async fn checks(&self, commit: &CommitId) -> Result<Checks> {
        checks::read(self, commit).await
    }

    async fn log(&self, check: &Check) -> Result<Option<String>> {
        let Some(job) = check.job else { return Ok(None) };
        let log =
            if_visible(self.client.tail(self.url(&format!("actions/jobs/{}/logs", job.id))).await)?;
        Ok(log.map(|log| checks::without_timestamps(&String::from_utf8_lossy(&log))))
    }

    async fn rerun(&self, job: &Job) -> Result<()> {
        let path = format!("actions/runs/{}/rerun-failed-jobs", job.run);
        match self.post::<IgnoredAny>(&path, json!({})).await {
            // Either an earlier request has restarted it, or another job has yet to end.
            Err(ForgeError::NoAccess { message, .. }) if message.contains("already running") => {
                Err(self.client.unknown(message).await)
            }
            result => result.map(drop),
        }
    }

    async fn merge(&self, cleared: &Cleared) -> Result<MergeOutcome> {
        // A queue that is set by classic branch protection shows only in GraphQL.
        match self.queue(cleared.number()).await? {
            Some(queue) if queue.is_in_merge_queue => return Ok(MergeOutcome::Queued),
            Some(queue) if queue.is_merge_queue_enabled || cleared.needs_queue() => {
                return self.enqueue(&queue.id, cleared).await;
            }
            None if cleared.needs_queue() => {
                return Err(ForgeError::Unsupported("use its merge queue"));
            }
            _ => {}
        }
        let url = self.url(&format!("pulls/{}/merge", cleared.number()));
        let body = json!({ "sha": cleared.head(), "merge_method": cleared.method() });
        let reply = self.client.send_write(Method::PUT, &url, body).await?;
        if reply.status == StatusCode::CONFLICT {
            return Err(ForgeError::HeadMoved);
        }
        match self.client.written::<wire::Merged>(&url, reply).await {
            Ok(wire::Merged { merged: true, .. }) => Ok(MergeOutcome::Merged),
            Ok(wire::Merged { message, .. }) => Err(ForgeError::Refused { message }),
            // It lost a race with another merge, and calls for the same: look again, then retry.
            Err(ForgeError::Refused { message })
                if message.starts_with("Base branch was modified") =>
            {
                Err(self.client.unknown(message).await)
            }
            Err(error) => Err(error),
        }
    }

    async fn is_queued(&self, number: u64) -> Result<bool> {
        Ok(self.queue(number).await?.is_some_and(|queue| queue.is_in_merge_queue))
    }
}

fn inline_comment(comment: &InlineComment) -> Value {
    let side = match comment.side {
        Side::Old => "LEFT",
        Side::New => "RIGHT",
    };
    let mut json = json!({ "path": comment.path, "body": comment.body, "line": comment.end_line, "side": side });
    if comment.line < comment.end_line {
        json["start_line"] = comment.line.into();
        json["start_side"] = side.into();
    }
    json
}

/// `None` for what does not exist, or is hidden from the token.
fn if_visible<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(ForgeError::NotFound { .. } | ForgeError::NoAccess { .. }) => Ok(None),
        result => result.map(Some),
    }
}
