//! The client against the GitHub double.

mod checks;
mod conformance;
mod faults;
mod live;
mod quota;

use std::time::Duration;

use orch_core::forge::RepoName;
use orch_github::{Config, GitHub};
use orch_testkit::github::{self as double, Pull, Repo, User};

/// A repository on the double, and orch's account, which may write to it.
struct Scene {
    host: double::GitHub,
    repo: Repo,
    orch: User,
}

impl Scene {
    fn new() -> Self {
        let host = double::GitHub::start();
        let repo = host.create_repo("acme/shop", [("a.txt", "one\n")]);
        Self { orch: repo.writer("orch"), host, repo }
    }

    fn open_pull(&self, branch: &str) -> Pull {
        self.repo.push(&self.orch, branch, [("a.txt", branch)]);
        self.repo.open_pull(&self.orch, branch, "A change")
    }

    fn forge(&self) -> GitHub {
        self.client("acme/shop", self.orch.token())
    }

    fn client(&self, path: &str, token: &str) -> GitHub {
        let name = RepoName::from_remote(&format!("{}/{path}", self.host.url())).unwrap();
        let config = Config {
            api_url: self.host.api_url(),
            token: Some(token.into()),
            write_gap: Duration::ZERO,
        };
        GitHub::new(name, config).unwrap()
    }
}
