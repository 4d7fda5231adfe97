//! A repository on the server. People push to it over HTTP.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Commit, User};
use crate::bare::{self, Bare};

/// A repository on the server. Its methods panic on what Gitea refuses.
pub struct Repo {
    owner: User,
    full_name: String,
    /// Where people's commits are made before they are pushed.
    mirror: Bare,
    _folder: TempDir,
}

impl Repo {
    pub(super) fn create(owner: &User, name: &str, first: &Commit) -> Self {
        let (request, name) = match name.split_once('/') {
            Some((organisation, name)) => (format!("POST orgs/{organisation}/repos"), name),
            None => ("POST user/repos".to_owned(), name),
        };
        let repo = Self::new(
            owner,
            &owner.call(&request, json!({"name": name, "default_branch": "main"})),
        );
        repo.mirror.commit(owner.login(), "main", None, first);
        repo.mirror.git(&["push", "--quiet", &repo.remote(owner), "main"]);
        crate::cli::wait_until("Gitea has seen the push", || repo.get("")["empty"] == false);
        repo
    }

    fn new(owner: &User, created: &Value) -> Self {
        let full_name = created["full_name"].as_str().expect("a repository has a name").to_owned();
        let folder = TempDir::new().expect("a temporary folder");
        Self {
            owner: owner.clone(),
            full_name,
            mirror: Bare::init(folder.path().into()),
            _folder: folder,
        }
    }

    fn remote(&self, user: &User) -> String {
        format!("http://{}:{}@{}/{}.git", user.login, user.token, user.host, self.full_name)
    }

    /// The mirror, with the server's branches as they are now.
    fn fetched(&self) -> &Bare {
        let remote = self.remote(&self.owner);
        self.mirror.git(&["fetch", "--quiet", "--prune", &remote, "+refs/heads/*:refs/heads/*"]);
        &self.mirror
    }

    /// `owner/name`
    pub fn full_name(&self) -> &str {
        &self.full_name
    }

    /// Its page.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.owner.host, self.full_name)
    }

    /// Where git fetches from and pushes to.
    pub fn clone_url(&self) -> String {
        format!("{}.git", self.url())
    }

    /// Clones it into `dir` over HTTP, with a name and a credential helper in the clone's config.
    pub fn clone_as(&self, user: &User, dir: &Path) {
        bare::clone_as(user.login(), user.token(), &self.clone_url(), dir);
    }

    /// Like [`User::call`], for a path under this repository: `"POST issues/1/comments"`.
    #[track_caller]
    pub fn call(&self, user: &User, request: &str, body: Value) -> Value {
        let request = request.replacen(' ', &format!(" repos/{}/", self.full_name), 1);
        user.call(request.trim_end_matches('/'), body)
    }

    /// Reads a path under this repository, as its owner.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&self.owner, &format!("GET {path}"), Value::Null)
    }

    /// Makes an account a collaborator, who may `read`, `write` or `admin`.
    pub fn grant(&self, user: &User, permission: &str) {
        let request = format!("PUT collaborators/{}", user.login);
        self.call(&self.owner, &request, json!({"permission": permission}));
    }

    /// Protects a branch. Writers may still push to it, but a merge needs these statuses and approvals.
    pub fn protect(&self, branch: &str, statuses: &[&str], approvals: u32) {
        let rule = json!({
            "rule_name": branch, "enable_push": true, "required_approvals": approvals,
            "enable_status_check": !statuses.is_empty(), "status_check_contexts": statuses,
        });
        self.call(&self.owner, "POST branch_protections", rule);
    }

    /// Forks it into the user's account.
    pub fn fork(&self, user: &User) -> Self {
        Self::new(user, &self.call(user, "POST forks", json!({})))
    }

    /// Pushes a commit to a branch, and gives its id. A new branch starts from `main`.
    pub fn push(&self, user: &User, branch: &str, commit: impl Into<Commit>) -> String {
        let parent = self.tip(branch).or_else(|| self.mirror.resolve("main"));
        let sha = self.mirror.commit(user.login(), branch, parent.as_deref(), &commit.into());
        self.mirror.git(&["push", "--quiet", &self.remote(user), branch]);
        sha
    }

    /// The commit that a branch is at.
    pub fn tip(&self, branch: &str) -> Option<String> {
        self.fetched().resolve(branch)
    }

    /// The text of a file, in a commit or on a branch.
    pub fn read(&self, revision: &str, path: &str) -> Option<String> {
        self.fetched().read(revision, path)
    }

    /// Opens a pull request into `main`, from `branch` or a fork's `owner:branch`, and gives its number.
    pub fn open_pull(&self, user: &User, head: &str, title: &str) -> u64 {
        let pull =
            self.call(user, "POST pulls", json!({"head": head, "base": "main", "title": title}));
        pull["number"].as_u64().expect("a pull request has a number")
    }

    /// Reports a status as a CI service would: `pending`, `success`, `failure` and so on.
    pub fn set_status(&self, commit: &str, context: &str, state: &str, description: &str) {
        let status = json!({"context": context, "state": state, "description": description});
        self.call(&self.owner, &format!("POST statuses/{commit}"), status);
    }
}
