//! The REST API's JSON, with every field that GitHub's spec requires.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::{Value, json};

use super::call::Call;
use super::host::{
    Access, ChangedFile, Comment, DEFAULT_BRANCH, Issue, MergeMethod, PullRequest, Repository,
    Review, ReviewComment, owner_of,
};

pub(super) const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Renders the things of one repository for one call.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) repo: &'a Repository,
}

/// The fields of all these objects, in one.
pub(super) fn join<const N: usize>(objects: [Value; N]) -> Value {
    let fields = objects.into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}

/// The same value under each of these space-separated names.
pub(super) fn each(names: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    names.split_whitespace().map(|name| (name, value.clone())).collect()
}

/// A `NAME_url` under `base` for each of these space-separated names.
pub(super) fn urls(base: &str, names: &str) -> Value {
    names.split_whitespace().map(|name| (format!("{name}_url"), format!("{base}/{name}"))).collect()
}

/// A stable id for something that the double knows only by name.
pub(super) fn id_of(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name) >> 34
}

fn ids(kind: &str, id: u64) -> Value {
    json!({"id": id, "node_id": format!("{kind}_{id}")})
}

pub(super) fn user(call: &Call, login: &str) -> Value {
    let name = login.trim_end_matches("[bot]");
    let url = format!("{}/users/{name}", call.api_url);
    let links = "avatar events followers following gists organizations received_events repos \
                 starred subscriptions";
    let own = json!({
        "login": login, "type": if name == login { "User" } else { "Bot" }, "site_admin": false,
        "gravatar_id": "", "url": url, "html_url": format!("{}/{name}", call.web_url),
    });
    join([ids("U", id_of(login)), urls(&url, links), own])
}

pub(super) fn profile(call: &Call, login: &str) -> Value {
    join([
        user(call, login),
        each("bio blog company email hireable location name", Value::Null),
        each("followers following public_gists public_repos", 0),
        each("created_at updated_at", LONG_AGO),
    ])
}

impl View<'_> {
    pub(super) fn api(self, path: &str) -> String {
        format!("{}/repos/{}/{path}", self.call.api_url, self.repo.full_name)
    }

    pub(super) fn web(self, path: &str) -> String {
        format!("{}/{}/{path}", self.call.web_url, self.repo.full_name)
    }

    pub(super) fn repository(self) -> Value {
        self.named_repository(self.repo.id, &self.repo.full_name)
    }

    /// Only those who may push are told the ways to merge.
    pub(super) fn full_repository(self) -> Value {
        let allows = |method| !self.repo.settings.forbidden_methods.contains(&method);
        let methods = json!({
            "allow_merge_commit": allows(MergeMethod::Merge),
            "allow_squash_merge": allows(MergeMethod::Squash),
            "allow_rebase_merge": allows(MergeMethod::Rebase),
        });
        let methods = if self.call.writer(self.repo).is_ok() { methods } else { Value::Null };
        join([self.repository(), each("network_count subscribers_count", 0), methods])
    }

    fn named_repository(self, id: u64, full_name: &str) -> Value {
        let url = format!("{}/repos/{full_name}", self.call.api_url);
        let page = format!("{}/{full_name}", self.call.web_url);
        let links = "archive assignees blobs branches collaborators comments commits compare \
            contents contributors deployments downloads events forks git git_commits git_refs \
            git_tags hooks issue_comment issue_events issues keys labels languages merges \
            milestones notifications pulls releases ssh stargazers statuses subscribers \
            subscription svn tags teams trees";
        let counts = "forks forks_count open_issues open_issues_count size stargazers_count \
            watchers watchers_count";
        let own = json!({
            "name": full_name.rsplit('/').next(), "full_name": full_name,
            "owner": user(self.call, owner_of(full_name)), "private": self.repo.settings.private,
            "fork": id != self.repo.id, "default_branch": DEFAULT_BRANCH, "has_issues": true,
            "url": url, "html_url": page, "clone_url": format!("{page}.git"),
        });
        join([
            ids("R", id),
            urls(&url, links),
            each(counts, 0),
            each("description homepage language license mirror_url", Value::Null),
            each(
                "archived disabled has_discussions has_downloads has_pages has_projects has_wiki",
                false,
            ),
            each("created_at pushed_at updated_at", LONG_AGO),
            own,
        ])
    }

    /// `author_association` says nothing of what a collaborator may do.
    fn written_by(self, login: &str) -> Value {
        let association = match self.repo.access(login) {
            _ if login == self.repo.owner() => "OWNER",
            Some(_) => "COLLABORATOR",
            None => "NONE",
        };
        json!({"user": user(self.call, login), "author_association": association})
    }

    pub(super) fn permission(self, login: &str) -> Value {
        let role = match self.repo.access(login) {
            Some(Access::Admin) => "admin",
            Some(Access::Write) => "write",
            None if self.repo.settings.private => "none",
            Some(Access::Read) | None => "read",
        };
        let user = join([user(self.call, login), each("role_name", role)]);
        json!({"permission": role, "role_name": role, "user": user})
    }

    pub(super) fn issue(self, issue: &Issue) -> Value {
        let number = issue.number;
        let url = self.api(&format!("issues/{number}"));
        let own = json!({
            "number": number, "title": issue.title, "locked": false, "labels": [],
            "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "state": if issue.open { "open" } else { "closed" },
            "assignee": null, "milestone": null, "comments": issue.comments.len(),
            "created_at": issue.created_at, "updated_at": issue.updated_at,
            "closed_at": (!issue.open).then_some(issue.updated_at),
            "url": url, "html_url": self.web(&format!("issues/{number}")),
        });
        let as_pull = self.repo.pulls.get(&number).map(|_| {
            let page = self.web(&format!("pull/{number}"));
            let links = json!({"url": self.api(&format!("pulls/{number}")), "html_url": page});
            json!({"html_url": page, "pull_request": join([links, urls(&page, "diff patch")])})
        });
        let links = urls(&url, "comments events labels repository");
        join([ids("I", issue.id), self.written_by(&issue.author), links, own, as_pull.into()])
    }

    pub(super) fn comment(self, number: u64, comment: &Comment) -> Value {
        let Comment { id, author, body, created_at } = comment;
        let own = json!({
            "body": body, "created_at": created_at, "updated_at": created_at,
            "url": self.api(&format!("issues/comments/{id}")),
            "issue_url": self.api(&format!("issues/{number}")),
            "html_url": self.web(&format!("issues/{number}#issuecomment-{id}")),
        });
        join([ids("IC", *id), self.written_by(author), own])
    }

    /// A pull request as lists show it: with nothing on whether it can be merged.
    pub(super) fn listed_pull(self, pull: &PullRequest) -> Value {
        let issue = &self.repo.issues[&pull.number];
        let url = self.api(&format!("pulls/{}", pull.number));
        let end = |label: String, branch: &str, sha: &str, repo: Option<Value>| {
            let owner = user(self.call, label.split(':').next().unwrap_or_default());
            json!({"label": label, "ref": branch, "sha": sha, "repo": repo, "user": owner})
        };
        let head_repo = match &pull.fork {
            Some(fork) => (!fork.deleted).then(|| self.named_repository(fork.id, &fork.full_name)),
            None => Some(self.repository()),
        };
        let base_label = format!("{}:{}", self.repo.owner(), pull.base);
        let links = "comments commits html issue review_comment review_comments self statuses";
        let own = json!({
            "url": url, "draft": pull.draft, "auto_merge": null,
            "head": end(self.repo.label(pull), &pull.branch, &pull.head, head_repo),
            "base": end(base_label, &pull.base, &pull.first_base_sha, Some(self.repository())),
            "merged_at": pull.merge.as_ref().map(|_| issue.updated_at),
            "merge_commit_sha": pull.merge.as_ref().map(|merge| &merge.commit),
            "_links": each(links, json!({"href": url})),
        });
        let links = urls(&url, "commits diff issue patch review_comment review_comments statuses");
        let mut listed = join([self.issue(issue), ids("PR", issue.id), links, own]);
        listed.as_object_mut().map(|fields| fields.remove("pull_request"));
        listed
    }

    pub(super) fn pull(self, pull: &PullRequest) -> Value {
        let files = &pull.comparison.files;
        let own = json!({
            "mergeable": self.repo.mergeable(pull), "mergeable_state": self.repo.mergeable_state(pull),
            "merged": pull.merge.is_some(), "maintainer_can_modify": false,
            "merged_by": pull.merge.as_ref().map(|merge| user(self.call, &merge.by)),
            "commits": pull.commits.len(), "changed_files": files.len(),
            "additions": files.iter().map(|file| file.additions).sum::<usize>(),
            "deletions": files.iter().map(|file| file.deletions).sum::<usize>(),
            "review_comments": pull.published_comments().count(),
        });
        join([self.listed_pull(pull), own])
    }

    pub(super) fn file(self, file: &ChangedFile) -> Value {
        let own = json!({
            "filename": file.path, "status": file.status, "sha": file.blob,
            "additions": file.additions, "deletions": file.deletions,
            "changes": file.additions + file.deletions,
        });
        let patch = file.patch.as_deref().map(|patch| each("patch", patch));
        let previous = file.previous_path.as_deref().map(|path| each("previous_filename", path));
        join([urls(&self.web(&file.blob), "blob contents raw"), own, patch.into(), previous.into()])
    }

    fn in_pull(self, number: u64, anchor: &str) -> Value {
        let page = self.web(&format!("pull/{number}#{anchor}"));
        json!({
            "html_url": page, "pull_request_url": self.api(&format!("pulls/{number}")),
            "_links": each("html pull_request self", json!({"href": page})),
        })
    }

    pub(super) fn review(self, number: u64, review: &Review) -> Value {
        let own = json!({"body": review.body, "state": review.state, "commit_id": review.commit});
        let submitted =
            (review.state != "PENDING").then(|| json!({"submitted_at": review.submitted_at}));
        let links = self.in_pull(number, &format!("pullrequestreview-{}", review.id));
        join([ids("PRR", review.id), self.written_by(&review.author), links, own, submitted.into()])
    }

    pub(super) fn review_comment(self, number: u64, comment: &ReviewComment) -> Value {
        let own = json!({
            "pull_request_review_id": comment.review, "body": comment.body, "path": comment.path,
            "side": comment.side, "line": comment.line, "original_line": comment.original_line,
            "start_side": comment.original_start_line.map(|_| comment.side),
            "start_line": comment.start_line(), "original_start_line": comment.original_start_line,
            "commit_id": comment.commit, "original_commit_id": comment.original_commit,
            "diff_hunk": comment.diff_hunk, "original_position": comment.original_position,
            "created_at": comment.created_at, "updated_at": comment.created_at,
            "url": self.api(&format!("pulls/comments/{}", comment.id)),
        });
        let reply = comment.in_reply_to.map(|first| each("in_reply_to_id", first));
        let links = self.in_pull(number, &format!("discussion_r{}", comment.id));
        join([ids("PRRC", comment.id), self.written_by(&comment.author), links, own, reply.into()])
    }
}
