//! What people and CI do in a test, and what the test reads back. None of it is traffic.

mod pull;

use std::path::Path;

pub use self::pull::Pull;
use super::host::{DEFAULT_BRANCH, Fork, NewPull, Repository, owner_of};
use super::{Access, Build, Check, Commit, Issue, Rules, Settings, Shared, TokenKind, User};
use crate::bare::{self, Bare};

/// A repository on the double. Its methods panic on what GitHub would refuse.
#[derive(Clone)]
pub struct Repo {
    shared: Shared,
    index: usize,
}

impl Repo {
    pub(super) fn create(shared: &Shared, root: &Path, full_name: &str, first: &Commit) -> Self {
        let repo = Self::empty(shared, root, full_name);
        repo.bare().commit(owner_of(full_name), DEFAULT_BRANCH, None, first);
        repo.with(Repository::sync);
        repo
    }

    fn empty(shared: &Shared, root: &Path, full_name: &str) -> Self {
        let mut state = shared.lock();
        let index = state.repos.len();
        state.repos.push(Repository::new(
            index as u64 + 1,
            full_name,
            root.join(index.to_string()),
        ));
        Self { shared: shared.clone(), index }
    }

    fn with<T>(&self, action: impl FnOnce(&mut Repository) -> T) -> T {
        action(&mut self.shared.lock().repos[self.index])
    }

    fn bare(&self) -> Bare {
        self.with(|repo| repo.bare.clone())
    }

    /// `owner/name`
    pub fn full_name(&self) -> String {
        self.with(|repo| repo.full_name.clone())
    }

    /// Its page.
    pub fn url(&self) -> String {
        let site = self.shared.lock().web_url.clone();
        format!("{site}/{}", self.full_name())
    }

    /// Where git fetches from and pushes to.
    pub fn clone_url(&self) -> String {
        format!("{}.git", self.url())
    }

    /// Clones it into `dir` over HTTP, with a name and a credential helper in the clone's config.
    pub fn clone_as(&self, user: &User, dir: &Path) {
        bare::clone_as(user.login(), user.token(), &self.clone_url(), dir);
    }

    /// An account with a classic token and write access.
    pub fn writer(&self, login: &str) -> User {
        let user = self.shared.lock().user(login, TokenKind::Classic);
        self.grant(&user, Access::Write);
        user
    }

    /// Makes an account a collaborator.
    pub fn grant(&self, user: &User, access: Access) {
        self.with(|repo| repo.collaborators.insert(user.login.clone(), access));
    }

    /// Changes its switches.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        self.with(|repo| change(&mut repo.settings));
    }

    /// Gives a branch classic protection, which does not bind admins.
    pub fn protect(&self, branch: &str, rules: Rules) {
        self.with(|repo| repo.protection.insert(branch.to_owned(), rules));
    }

    /// Gives a branch a ruleset, which binds everyone.
    pub fn set_ruleset(&self, branch: &str, rules: Rules) {
        self.with(|repo| repo.rulesets.insert(branch.to_owned(), rules));
    }

    /// Renames it. The old name redirects.
    pub fn rename(&self, full_name: &str) {
        self.with(|repo| {
            let former = std::mem::replace(&mut repo.full_name, full_name.to_owned());
            repo.former_names.push(former);
        });
    }

    /// Forks it into the user's account.
    pub fn fork(&self, user: &User) -> Self {
        let source = self.bare();
        let full_name = self.full_name();
        let full_name = full_name.replacen(owner_of(&full_name), user.login(), 1);
        let root = source.path().parent().expect("repositories share a folder");
        let fork = Self::empty(&self.shared, root, &full_name);
        let bare = fork.bare();
        bare.git(&[
            "fetch",
            "--quiet",
            &source.path().to_string_lossy(),
            "refs/heads/*:refs/heads/*",
        ]);
        fork.with(Repository::sync);
        let id = fork.with(|repo| repo.id);
        self.with(|repo| repo.forks.push(Fork { id, full_name, bare, deleted: false }));
        fork
    }

    /// Commits on a branch, and gives the commit's id. A new branch starts from `main`.
    pub fn push(&self, user: &User, branch: &str, commit: impl Into<Commit>) -> String {
        let parent = self.tip(branch).or_else(|| self.tip(DEFAULT_BRANCH));
        self.force_push(user, branch, &parent.expect("there is a default branch"), commit)
    }

    /// Points a branch at a new commit on `parent`, a commit or a branch.
    pub fn force_push(
        &self,
        user: &User,
        branch: &str,
        parent: &str,
        commit: impl Into<Commit>,
    ) -> String {
        let parent = self.tip(parent).unwrap_or_else(|| parent.to_owned());
        let sha = self.bare().commit(user.login(), branch, Some(&parent), &commit.into());
        self.shared.lock().sync();
        sha
    }

    /// The commit that a branch is at.
    pub fn tip(&self, branch: &str) -> Option<String> {
        self.with(|repo| repo.branches.get(branch).cloned())
    }

    /// The text of a file, in a commit or on a branch.
    pub fn read(&self, revision: &str, path: &str) -> Option<String> {
        self.bare().read(revision, path)
    }

    /// Runs git in the bare repository, and takes what it changed for a push.
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.bare().git(args);
        self.shared.lock().sync();
        output
    }

    /// Sets what CI reports on each new head of a pull request, and on each re-run.
    ///
    /// The script runs inside the double, so it must not call the double.
    pub fn ci(&self, script: impl FnMut(&Build) -> Vec<Check> + Send + 'static) {
        self.with(|repo| {
            repo.ci.script = Some(Box::new(script));
            for number in repo.pulls.keys().copied().collect::<Vec<_>>() {
                repo.start_ci(number);
            }
        });
    }

    /// Reports a result on a commit, in place of an earlier one with the same name and source.
    pub fn set_check(&self, commit: &str, check: Check) {
        self.with(|repo| repo.report(commit, check));
    }

    /// Starts a workflow anew. Later jobs go into the new run, and the old one stays listed.
    pub fn start_run(&self, commit: &str, workflow: &str) {
        self.with(|repo| repo.start_run(commit, workflow).id);
    }

    /// How often workflows have run on a commit, re-runs included.
    pub fn attempts(&self, commit: &str) -> u32 {
        self.with(|repo| {
            repo.ci.runs.iter().filter(|run| run.commit == commit).map(|run| run.attempt).sum()
        })
    }

    /// Opens a pull request into `main`, from `branch` or from a fork's `owner:branch`.
    pub fn open_pull(&self, user: &User, head: &str, title: &str) -> Pull {
        let (title, head, base) = (title.to_owned(), head.to_owned(), DEFAULT_BRANCH.to_owned());
        let new = NewPull { title, head, base, ..NewPull::default() };
        self.pull(
            self.with(|repo| repo.open_pull(user.login(), &new)).expect("a valid pull request"),
        )
    }

    /// The pull request with this number.
    pub fn pull(&self, number: u64) -> Pull {
        assert!(self.with(|repo| repo.pulls.contains_key(&number)), "no pull request {number}");
        Pull { repo: self.clone(), number }
    }

    /// Every pull request, oldest first.
    pub fn pulls(&self) -> Vec<Pull> {
        self.with(|repo| {
            repo.pulls.keys().map(|&number| Pull { repo: self.clone(), number }).collect()
        })
    }

    /// Opens an issue, and gives its number.
    pub fn open_issue(&self, user: &User, title: &str, body: &str) -> u64 {
        self.with(|repo| repo.open_issue(user.login(), title, body).expect("a valid issue").number)
    }

    /// Every issue that is not a pull request, oldest first.
    pub fn issues(&self) -> Vec<Issue> {
        self.with(|repo| {
            let issues = repo.issues.values().filter(|it| !repo.pulls.contains_key(&it.number));
            issues.cloned().collect()
        })
    }
}
