//! What only GraphQL offers: resolved threads and the merge queue.

use http::Method;
use orch_core::forge::{
    Cleared, CommentId, CommentKind, ForgeError, MAX_PAGES, MergeOutcome, Result, Thread,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{GitHub, client::Reply, failure};

const VIEWER: &str = "query { viewer { login } }";

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}";

const RESOLVE: &str = "mutation($thread: ID!) {
  resolveReviewThread(input: { threadId: $thread }) { thread { id } }
}";

const QUEUE: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    id isInMergeQueue isMergeQueueEnabled
  } }
}";

const ENQUEUE: &str = "mutation($pull: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: { pullRequestId: $pull, expectedHeadOid: $head }) { mergeQueueEntry { id } }
}";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Queue {
    pub(crate) id: String,
    pub(crate) is_in_merge_queue: bool,
    pub(crate) is_merge_queue_enabled: bool,
}

impl GitHub {
    pub(crate) async fn app_login(&self) -> Result<String> {
        let login: String = self.query(VIEWER, json!({}), "/viewer/login").await?;
        // REST, which names the authors of comments, always has the suffix.
        Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
    }

    pub(crate) async fn review_threads(&self, number: u64) -> Result<Vec<Thread>> {
        let mut variables = self.pull_variables(number);
        let mut threads = Vec::new();
        for _ in 0..MAX_PAGES {
            let page: Value = self
                .query(THREADS, variables.clone(), "/repository/pullRequest/reviewThreads")
                .await?;
            threads.extend(page["nodes"].as_array().into_iter().flatten().filter_map(thread));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(threads);
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
        Err(failure::unreadable(&self.client.graphql_url(), "there are too many threads"))
    }

    pub(crate) async fn resolve_thread(&self, id: &str) -> Result<()> {
        self.mutate(RESOLVE, json!({ "thread": id }), "/resolveReviewThread/thread").await
    }

    /// `None` on a server that has no merge queues.
    pub(crate) async fn queue(&self, number: u64) -> Result<Option<Queue>> {
        match self.query(QUEUE, self.pull_variables(number), "/repository/pullRequest").await {
            Err(ForgeError::Refused { message }) if message.contains("doesn't exist on type") => {
                Ok(None)
            }
            queue => queue.map(Some),
        }
    }

    pub(crate) async fn enqueue(&self, id: &str, cleared: &Cleared) -> Result<MergeOutcome> {
        let variables = json!({ "pull": id, "head": cleared.head() });
        self.mutate(ENQUEUE, variables, "/enqueuePullRequest/mergeQueueEntry").await?;
        Ok(MergeOutcome::Queued)
    }

    fn pull_variables(&self, number: u64) -> Value {
        json!({ "owner": self.name.owner, "name": self.name.name, "number": number })
    }

    async fn query<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
        pointer: &str,
    ) -> Result<T> {
        let url = self.client.graphql_url();
        let reply =
            self.client.query(&url, json!({ "query": query, "variables": variables })).await?;
        let answer = serde_json::from_slice(&reply.body)
            .map_err(|error| failure::unreadable(&url, error))?;
        serde_json::from_value(data(&reply, answer, pointer)?)
            .map_err(|error| failure::unreadable(&url, error))
    }

    async fn mutate(&self, query: &str, variables: Value, pointer: &str) -> Result<()> {
        let url = self.client.graphql_url();
        let reply = self
            .client
            .send_write(Method::POST, &url, json!({ "query": query, "variables": variables }))
            .await?;
        let answer = self.client.written(&url, reply.clone()).await?;
        data(&reply, answer, pointer).map(drop)
    }
}

/// GraphQL fails with status 200, and then either lists errors or just has a null result.
fn data(reply: &Reply, mut answer: Value, pointer: &str) -> Result<Value> {
    if let Some(error) = answer["errors"].get(0) {
        let message = error["message"].as_str().unwrap_or("no reason given").to_owned();
        return Err(match error["type"].as_str() {
            Some("RATE_LIMITED" | "RATE_LIMIT") => failure::rate_limited(reply),
            Some("FORBIDDEN") => {
                ForgeError::NoAccess { what: "this part of the GraphQL API".into(), message }
            }
            _ => ForgeError::Refused { message },
        });
    }
    let data = answer
        .pointer_mut(&format!("/data{pointer}"))
        .map(Value::take)
        .filter(|data| !data.is_null());
    data.ok_or_else(|| ForgeError::Refused {
        message: format!("GraphQL gave nothing for {pointer}"),
    })
}

fn thread(node: &Value) -> Option<Thread> {
    // The id is a `BigInt`, which travels as a string.
    let number = node["comments"]["nodes"][0]["fullDatabaseId"].as_str()?.parse().ok()?;
    Some(Thread {
        id: node["id"].as_str()?.to_owned(),
        first: CommentId { kind: CommentKind::Inline, number },
        resolved: node["isResolved"] == true,
    })
}
