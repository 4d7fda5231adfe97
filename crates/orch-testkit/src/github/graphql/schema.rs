//! The part of GitHub's schema that the double has: review threads and the merge queue.

use serde_json::{Value, json};

use super::{Error, Execution};
use crate::github::User;
use crate::github::host::{Access, PullRequest, Repository, ReviewComment};

#[derive(Clone)]
pub(super) enum Node {
    Query,
    Mutation,
    Repository(usize),
    Pull(Place),
    Thread(Place, u64),
    /// A page of a connection, and its `pageInfo`.
    Page(Vec<Node>, Value),
    /// The payload of a mutation, which has one field.
    Payload(&'static str, Box<Node>),
    List(Vec<Node>),
    Data(Value),
}

/// A repository's index, and the number of one of its pull requests.
pub(super) type Place = (usize, u64);

impl Execution<'_> {
    pub(super) fn field(&mut self, node: &Node, name: &str, args: &Value) -> Result<Node, Error> {
        let of = |object: &Value| {
            let value =
                object.get(name).ok_or_else(|| Error::Unknown(format!("field `{name}`")))?;
            Ok(Node::Data(value.clone()))
        };
        match (node, name) {
            (Node::Query, "viewer") => Ok(Node::Data(actor(self.login()))),
            (Node::Query, "repository") => {
                let text = |key| args[key].as_str().unwrap_or_default();
                let found =
                    self.state.find_repo(text("owner"), text("name"), self.call.user.as_ref());
                found.map(Node::Repository).ok_or_else(|| not_found("a Repository"))
            }
            (&Node::Repository(index), "pullRequest") => {
                let pulls = &self.state.repos[index].pulls;
                let number = args["number"].as_u64().filter(|number| pulls.contains_key(number));
                number
                    .map(|number| Node::Pull((index, number)))
                    .ok_or_else(|| not_found("a PullRequest"))
            }
            (&Node::Pull(place), "reviewThreads") => {
                let firsts =
                    self.pull(place).published_comments().filter(|it| it.in_reply_to.is_none());
                self.page(firsts.map(|first| Node::Thread(place, first.id)).collect(), args)
            }
            (&Node::Pull(place), _) => of(&self.pull_fields(place)),
            (&Node::Thread(place, first), "comments") => {
                let comments =
                    self.pull(place).published_comments().filter(|it| it.thread() == first);
                self.page(comments.map(comment).map(Node::Data).collect(), args)
            }
            (&Node::Thread(place, first), _) => of(&self.thread_fields(place, first)),
            (Node::Page(items, _), "nodes") => Ok(Node::List(items.clone())),
            (Node::Payload(field, item), _) if *field == name => Ok(Node::clone(item)),
            (Node::Page(_, data) | Node::Data(data), _) => of(data),
            (Node::Mutation, "resolveReviewThread") => self.resolve_thread(&args["input"]),
            (Node::Mutation, "enqueuePullRequest") => self.enqueue(&args["input"]),
            _ => of(&Value::Null),
        }
    }

    fn login(&self) -> &str {
        self.call.user.as_ref().map_or("", User::login)
    }

    fn pull(&self, (index, number): Place) -> &PullRequest {
        &self.state.repos[index].pulls[&number]
    }

    fn may_write(&self, repo: &Repository) -> bool {
        repo.access(self.login()) >= Some(Access::Write)
    }

    fn may_resolve(&self, (index, number): Place) -> bool {
        let repo = &self.state.repos[index];
        self.may_write(repo) || repo.issues[&number].author == self.login()
    }

    fn pull_id(&self, (index, number): Place) -> String {
        format!("PR_{}", self.state.repos[index].issues[&number].id)
    }

    fn pull_fields(&self, place: Place) -> Value {
        let (repo, pull) = (&self.state.repos[place.0], self.pull(place));
        let issue = &repo.issues[&pull.number];
        json!({
            "id": self.pull_id(place), "number": pull.number, "title": issue.title,
            "body": issue.body, "isDraft": pull.draft, "baseRefName": pull.base,
            "headRefName": pull.branch, "headRefOid": pull.head,
            "url": format!("{}/{}/pull/{}", self.call.web_url, repo.full_name, pull.number),
            "reviewDecision": repo.review_decision(pull),
            "isInMergeQueue": pull.queued, "isMergeQueueEnabled": repo.has_merge_queue(&pull.base),
        })
    }

    fn thread_fields(&self, place: Place, first: u64) -> Value {
        let first = self.pull(place).comments.iter().find(|it| it.id == first);
        let first = first.expect("a thread has a first comment");
        json!({
            "id": thread_id(first), "path": first.path, "line": first.line,
            "isResolved": first.resolved, "isOutdated": first.line.is_none(),
            "viewerCanResolve": !first.resolved && self.may_resolve(place),
        })
    }

    fn page(&self, items: Vec<Node>, args: &Value) -> Result<Node, Error> {
        let size = args["first"].as_u64().filter(|size| (1..=100).contains(size));
        let size =
            size.ok_or_else(|| Error::Unknown("page size: `first` is 1 to 100".to_owned()))?;
        let start = args["after"].as_str().map_or(Ok(0), str::parse);
        let start = start.map_err(|_| Error::Unknown("cursor".to_owned()))?;
        let total = items.len();
        let end = total.min(start + self.call.page_size.min(size as usize));
        let info = json!({"hasNextPage": end < total, "endCursor": end.to_string()});
        let shown = items.into_iter().take(end).skip(start).collect();
        Ok(Node::Page(shown, json!({"pageInfo": info, "totalCount": total})))
    }

    fn places(&self) -> impl Iterator<Item = Place> {
        let repos = self.state.repos.iter().enumerate();
        let visible = repos.filter(|(_, repo)| repo.is_visible_to(self.call.user.as_ref()));
        visible.flat_map(|(index, repo)| repo.pulls.keys().map(move |number| (index, *number)))
    }

    fn resolve_thread(&mut self, input: &Value) -> Result<Node, Error> {
        let found = self.places().find_map(|place| {
            let first =
                self.pull(place).comments.iter().find(|it| input["threadId"] == thread_id(it));
            Some((place, first?.thread()))
        });
        let (place, first) = found.ok_or_else(|| not_found("a node with that global id"))?;
        if !self.may_resolve(place) {
            return Err(forbidden());
        }
        self.state.repos[place.0].pull_mut(place.1).set_resolved(first, true);
        Ok(Node::Payload("thread", Node::Thread(place, first).into()))
    }

    fn enqueue(&mut self, input: &Value) -> Result<Node, Error> {
        let found = self.places().find(|place| input["pullRequestId"] == self.pull_id(*place));
        let (index, number) = found.ok_or_else(|| not_found("a node with that global id"))?;
        if !self.may_write(&self.state.repos[index]) {
            return Err(forbidden());
        }
        let queued = self.state.repos[index].enqueue(number, input["expectedHeadOid"].as_str());
        queued.map_err(|refusal| Error::Failed("UNPROCESSABLE", refusal.message))?;
        Ok(Node::Payload(
            "mergeQueueEntry",
            Node::Data(json!({"id": format!("MQE_{number}")})).into(),
        ))
    }
}

fn thread_id(comment: &ReviewComment) -> String {
    format!("PRRT_{}", comment.thread())
}

fn actor(login: &str) -> Value {
    json!({"login": login.trim_end_matches("[bot]")})
}

/// The older `databaseId` is left out: it has 32 bits, and these ids have more.
fn comment(comment: &ReviewComment) -> Value {
    json!({
        "id": format!("PRRC_{}", comment.id), "fullDatabaseId": comment.id.to_string(),
        "body": comment.body, "author": actor(&comment.author),
    })
}

fn not_found(what: &str) -> Error {
    Error::Failed("NOT_FOUND", format!("Could not resolve to {what}."))
}

fn forbidden() -> Error {
    Error::Failed("FORBIDDEN", "Resource not accessible".to_owned())
}
