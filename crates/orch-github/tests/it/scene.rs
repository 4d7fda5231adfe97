//! A repository on the double, and clients for it.

use std::{sync::Arc, time::Duration};

use orch_conformance::{Actor, Stage};
use orch_core::{
    forge::{CheckState, Forge, RepoName},
    id::CommitId,
};
use orch_github::{Config, GitHub};
use orch_testkit::github::{self as double, Check, Commit, Repo, Rules, User};

/// A repository on the double, and orch's account, which may write to it.
pub(crate) struct Scene {
    pub(crate) host: double::GitHub,
    pub(crate) repo: Repo,
    pub(crate) orch: User,
}

impl Scene {
    pub(crate) fn new() -> Self {
        let host = double::GitHub::start();
        let repo = host.create_repo("acme/shop", [("a.txt", "one\n")]);
        Self { orch: repo.writer("orch"), host, repo }
    }

    pub(crate) fn client(&self, path: &str, token: &str) -> GitHub {
        let name = RepoName::from_remote(&format!("{}/{path}", self.host.url())).unwrap();
        let config = Config {
            api_url: self.host.api_url(),
            token: Some(token.into()),
            write_gap: Duration::ZERO,
        };
        GitHub::new(name, config).unwrap()
    }
}

impl Stage for Scene {
    fn forge(&self, actor: Actor) -> Arc<dyn Forge> {
        let token = match actor {
            Actor::Orch => self.orch.token().to_owned(),
            Actor::Colleague => self.repo.writer("colleague").token().to_owned(),
            Actor::Stranger => self.host.user("stranger").token().to_owned(),
            Actor::Expired => "expired".to_owned(),
        };
        Arc::new(self.client("acme/shop", &token))
    }

    fn nowhere(&self) -> Arc<dyn Forge> {
        Arc::new(self.client("acme/nowhere", self.orch.token()))
    }

    fn push(&self, branch: &str, files: &[(&str, &str)]) -> CommitId {
        let commit =
            files.iter().fold(Commit::new("Edit"), |it, (path, text)| it.write(path, *text));
        self.repo.push(&self.orch, branch, commit).parse().unwrap()
    }

    fn report(&self, commit: &CommitId, name: &str, state: CheckState) {
        let check = match state {
            CheckState::Passed => Check::status(name),
            CheckState::Pending => Check::status(name).running(),
            CheckState::Failed => Check::status(name).failing("it failed"),
        };
        self.repo.set_check(commit.as_str(), check);
    }

    fn require(&self, check: &str) {
        self.repo.protect("main", Rules::requiring(&[check]));
    }

    fn read(&self, path: &str) -> Option<String> {
        self.repo.read("main", path)
    }
}
