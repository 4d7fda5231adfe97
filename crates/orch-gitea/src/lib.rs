//! orch's [`Forge`] trait for Gitea.
//!
//! This crate only translates. It never decides which checks count or whether to merge, never
//! repeats a write, and sends its token only to the API's own origin.
//!
//! ```
//! use orch_core::forge::{Forge, RepoName};
//! use orch_gitea::{Config, Gitea};
//!
//! let repo = RepoName::from_remote("git@git.example.com:acme/shop.git").unwrap();
//! let config = Config { token: Some("a token".into()), ..Config::for_host(&repo.host) };
//! assert_eq!(config.api_url, "https://git.example.com/api/v1");
//!
//! let gitea = Gitea::new(repo, config)?;
//! assert!(!gitea.capabilities().suggestions);
//! # Ok::<(), orch_core::forge::ForgeError>(())
//! ```

mod client;
mod wire;

use std::collections::HashMap;

use async_trait::async_trait;
use orch_core::{
    diff::{Diff, Side},
    forge::{
        BranchRules, Capabilities, Check, Checks, Cleared, Comment, CommentKind, Commentable,
        Forge, ForgeError, InlineComment, Issue, MergeOutcome, NewPullRequest, NewReview,
        PullRequest, RepoName, Repository, Result, Thread,
    },
    id::CommitId,
};
use reqwest::{Method, StatusCode, Url};
use secrecy::SecretString;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::client::Client;

/// How to reach one Gitea server.
#[derive(Debug, Clone)]
pub struct Config {
    /// The root of the API.
    pub api_url: String,
    /// Without one, only public repositories can be read.
    pub token: Option<SecretString>,
}

impl Config {
    /// The defaults for a server at the root of `host`, with no token.
    pub fn for_host(host: &str) -> Self {
        Self { api_url: format!("https://{host}/api/v1"), token: None }
    }
}

/// One repository on a Gitea server.
pub struct Gitea {
    name: RepoName,
    client: Client,
    login: OnceCell<String>,
}

impl Gitea {
    /// Prepares a client, without sending anything.
    pub fn new(name: RepoName, config: Config) -> Result<Self> {
        let client = Client::new(&name.host, &config)?;
        Ok(Self { name, client, login: OnceCell::new() })
    }

    /// The address of `path` under this repository.
    fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        self.client.url(format!("repos/{}/{path}", self.name.path()).trim_end_matches('/'), query)
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.client.get(self.url(path, &[])).await
    }

    async fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        self.client.write(Method::POST, self.url(path, &[]), body).await
    }

    /// Reads something numbered, and tells a wrong number from a repository that is out of sight.
    async fn numbered<T: DeserializeOwned>(
        &self,
        what: &str,
        path: &str,
        number: u64,
    ) -> Result<T> {
        match self.get(&format!("{path}/{number}")).await {
            Err(ForgeError::NotFound { .. }) => {
                self.repository().await?;
                Err(ForgeError::NotFound { what: format!("{what} {}#{number}", self.name.path()) })
            }
            result => result,
        }
    }

    async fn reviews(&self, number: u64) -> Result<Vec<wire::Comment>> {
        self.client.list(self.url(&format!("pulls/{number}/reviews"), &[]), None).await
    }

    /// Each inline comment, and whether it carries the mark that resolves its thread.
    async fn inline_comments(&self, number: u64) -> Result<Vec<(Comment, bool)>> {
        let mut found = Vec::new();
        for review in self.reviews(number).await? {
            if review.is_published() && review.comments_count > 0 {
                let path = format!("pulls/{number}/reviews/{}/comments", review.id);
                found.extend(self.get::<Vec<wire::Comment>>(&path).await?);
            }
        }
        found.sort_by_key(|comment| comment.id);

        // Gitea has no ids for threads: it shows the comments on one line together.
        let mut first_at = HashMap::new();
        let threaded = |found: wire::Comment| {
            let resolved = found.resolver.is_some();
            let mut comment = found.of(CommentKind::Inline);
            if let Some(place) = &mut comment.place {
                place.thread = *first_at
                    .entry((place.path.clone(), place.side, place.line))
                    .or_insert(comment.id);
            }
            (comment, resolved)
        };
        Ok(found.into_iter().map(threaded).collect())
    }

    /// Only administrators may ask for somebody's permission, but anybody may list the assignees.
    /// Those are the writers and, in an organisation, also every team that can read pull requests.
    async fn is_known_writer(&self, login: &str) -> Result<bool> {
        match self
            .client
            .get::<IgnoredAny>(self.client.url(&format!("orgs/{}", self.name.owner), &[]))
            .await
        {
            Err(ForgeError::NotFound { .. }) => {
                let assignees: Vec<wire::User> = self.get("assignees").await?;
                Ok(assignees.iter().any(|user| user.login.eq_ignore_ascii_case(login)))
            }
            Ok(_) | Err(ForgeError::NoAccess { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Forge for Gitea {
    fn name(&self) -> &RepoName {
        &self.name
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn account(&self) -> Result<String> {
        let ask = || async {
            Ok(self.client.get::<wire::User>(self.client.url("user", &[])).await?.login)
        };
        self.login.get_or_try_init(ask).await.cloned()
    }

    async fn repository(&self) -> Result<Repository> {
        match self.get::<wire::Repository>("").await {
            Err(ForgeError::NotFound { .. }) => Err(ForgeError::NoRepository {
                repository: self.name.to_string(),
                with_token: self.client.has_token(),
            }),
            repository => Ok(repository?.into()),
        }
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        match self.get::<wire::Permission>(&format!("collaborators/{login}/permission")).await {
            Err(ForgeError::NotFound { .. }) => Ok(false),
            Err(ForgeError::NoAccess { .. }) => self.is_known_writer(login).await,
            answer => Ok(matches!(&*answer?.permission, "owner" | "admin" | "write")),
        }
    }

    async fn rules(&self, branch: &str) -> Result<BranchRules> {
        match self.get::<wire::Branch>(&format!("branches/{branch}")).await {
            Err(ForgeError::NotFound { .. }) => Ok(BranchRules::default()),
            branch => Ok(branch?.into()),
        }
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.numbered::<wire::Pull>("pull request", "pulls", number).await?.into())
    }

    async fn pull_request_from(&self, branch: &str) -> Result<Option<PullRequest>> {
        let pulls =
            self.client.list::<wire::Pull>(self.url("pulls", &[("state", "open")]), None).await?;
        Ok(pulls
            .into_iter()
            .map(PullRequest::from)
            .find(|pull| pull.head_branch == branch && !pull.from_fork))
    }

    async fn create_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let body = json!({ "title": new.title, "body": new.body, "head": new.head_branch, "base": new.base_branch });
        Ok(self.post::<wire::Pull>("pulls", body).await?.into())
    }

    async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()> {
        let url = self.url(&format!("pulls/{number}"), &[]);
        self.client.write::<IgnoredAny>(Method::PATCH, url, json!({ "body": body })).await.map(drop)
    }

    async fn commentable(&self, number: u64) -> Result<Vec<Commentable>> {
        let url = self.url(&format!("pulls/{number}.diff"), &[]);
        let diff = Diff::parse(self.client.bytes(&url).await?)
            .map_err(|error| client::unreadable(&url, error))?;
        Ok(diff.files.into_iter().map(|file| Commentable::new(file.path, &file.hunks)).collect())
    }

    async fn comments(&self, number: u64, kind: CommentKind) -> Result<Vec<Comment>> {
        let comments = match kind {
            // This is the one list that has no pages.
            CommentKind::Conversation => self.get(&format!("issues/{number}/comments")).await?,
            CommentKind::Review => self.reviews(number).await?,
            CommentKind::Inline => {
                return Ok(self
                    .inline_comments(number)
                    .await?
                    .into_iter()
                    .map(|(comment, _)| comment)
                    .collect());
            }
        };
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
        // Gitea would publish the account's draft along with ours, and it may be a person's own.
        let account = self.account().await?;
        if self.reviews(number).await?.iter().any(|review| review.is_draft_by(&account)) {
            let message = format!(
                "{account} has a pending review on this pull request: submit or discard it first"
            );
            return Err(ForgeError::Refused { message });
        }
        let comments: Vec<_> = review.comments.iter().map(inline_comment).collect();
        let body = json!({ "commit_id": review.commit, "event": "COMMENT", "body": review.body, "comments": comments });
        Ok(self
            .post::<wire::Comment>(&format!("pulls/{number}/reviews"), body)
            .await?
            .of(CommentKind::Review))
    }

    async fn threads(&self, number: u64) -> Result<Vec<Thread>> {
        let thread = |(comment, resolved): (Comment, bool)| {
            let first = comment.place?.thread;
            (first == comment.id).then(|| Thread { id: first.number.to_string(), first, resolved })
        };
        Ok(self.inline_comments(number).await?.into_iter().filter_map(thread).collect())
    }

    async fn issue(&self, number: u64) -> Result<Issue> {
        Ok(self.numbered::<wire::Issue>("issue", "issues", number).await?.into())
    }

    async fn issues_by(&self, login: &str) -> Result<Vec<Issue>> {
        let url =
            self.url("issues", &[("state", "all"), ("type", "issues"), ("created_by", login)]);
        Ok(self.client.list::<wire::Issue>(url, None).await?.into_iter().map(Issue::from).collect())
    }

    async fn create_issue(&self, title: &str, body: &str) -> Result<Issue> {
        Ok(self
            .post::<wire::Issue>("issues", json!({ "title": title, "body": body }))
            .await?
            .into())
    }

    async fn checks(&self, commit: &CommitId) -> Result<Checks> {
        let url = self.url(&format!("commits/{commit}/status"), &[]);
        let statuses = self.client.list::<wire::Status>(url, Some("statuses")).await?;
        Ok(Checks {
            commit: commit.clone(),
            list: statuses.into_iter().map(Check::from).collect(),
            hidden: None,
        })
    }

    async fn merge(&self, cleared: &Cleared) -> Result<MergeOutcome> {
        let url = self.url(&format!("pulls/{}/merge", cleared.number()), &[]);
        // Gitea ignores GitHub's `sha`, and then merges whatever the head is.
        let body = json!({ "Do": cleared.method(), "head_commit_id": cleared.head() });
        let reply = self.client.send_write(Method::POST, url, body).await?;
        let status = reply.status();
        match self.client.written::<IgnoredAny>(reply).await {
            Ok(_) => Ok(MergeOutcome::Merged),
            Err(ForgeError::Refused { message })
                if status == StatusCode::CONFLICT && message.contains("out of date") =>
            {
                Err(ForgeError::HeadMoved)
            }
            // It is still checking a push. That calls for the same as a lost reply: look, then retry.
            Err(ForgeError::Refused { message }) if message == "Please try again later" => {
                Err(self.client.unknown(message).await)
            }
            Err(error) => Err(error),
        }
    }
}

fn inline_comment(comment: &InlineComment) -> Value {
    let position = match comment.side {
        Side::Old => "old_position",
        Side::New => "new_position",
    };
    json!({ "path": comment.path, "body": comment.body, position: comment.end_line })
}
