//! The `Forge` conformance suite: on real Gitea, and on the double with GitHub's spec as the judge.

#[path = "../../../../crates/orch-github/tests/it/scene.rs"]
mod scene;

mod on_the_double {
    use super::scene::Scene;

    orch_conformance::suite!(Judged(Scene::new()).0);

    /// Holds the traffic against the OpenAPI file and the GraphQL schema once a test is over.
    struct Judged(Scene);

    impl Drop for Judged {
        fn drop(&mut self) {
            if !std::thread::panicking() {
                crate::double::assert_follows_the_spec(&self.0.host);
            }
        }
    }
}

mod on_gitea {
    use std::sync::{Arc, OnceLock};

    use orch_conformance::{Actor, Stage};
    use orch_core::{
        forge::{CheckState, Forge, RepoName},
        id::CommitId,
    };
    use orch_gitea::Config;
    use orch_testkit::gitea::{Commit, Gitea, Repo, User};

    orch_conformance::suite!(Server::start());

    struct Server {
        repo: Repo,
        orch: User,
        /// Making an account takes a while, so these wait until a test needs them.
        colleague: OnceLock<User>,
        stranger: OnceLock<User>,
        gitea: Gitea,
    }

    impl Server {
        fn start() -> Self {
            let gitea = Gitea::start(crate::tool("gitea"));
            let repo = gitea.create_repo(&gitea.user("acme"), "shop", [("a.txt", "one\n")]);
            let orch = gitea.user("orch");
            repo.grant(&orch, "write");
            Self { repo, orch, colleague: OnceLock::new(), stranger: OnceLock::new(), gitea }
        }

        fn client(&self, name: &str, token: &str) -> Arc<dyn Forge> {
            let repo = RepoName::from_remote(&format!("http://{}/acme/{name}", self.gitea.host()));
            let config = Config { api_url: self.gitea.api_url(), token: Some(token.into()) };
            Arc::new(orch_gitea::Gitea::new(repo.unwrap(), config).unwrap())
        }
    }

    impl Stage for Server {
        fn forge(&self, actor: Actor) -> Arc<dyn Forge> {
            let colleague = || {
                let user = self.gitea.user("colleague");
                self.repo.grant(&user, "write");
                user
            };
            let token = match actor {
                Actor::Orch => self.orch.token(),
                Actor::Colleague => self.colleague.get_or_init(colleague).token(),
                Actor::Stranger => {
                    self.stranger.get_or_init(|| self.gitea.user("stranger")).token()
                }
                Actor::Expired => "expired",
            };
            self.client("shop", token)
        }

        fn nowhere(&self) -> Arc<dyn Forge> {
            self.client("nowhere", self.orch.token())
        }

        fn push(&self, branch: &str, files: &[(&str, &str)]) -> CommitId {
            let write = |commit: Commit, (path, text): &(&str, &str)| commit.write(path, *text);
            let commit = files.iter().fold(Commit::new("Edit"), write);
            self.repo.push(&self.orch, branch, commit).parse().unwrap()
        }

        fn report(&self, commit: &CommitId, name: &str, state: CheckState) {
            let state = match state {
                CheckState::Passed => "success",
                CheckState::Pending => "pending",
                CheckState::Failed => "failure",
            };
            self.repo.set_status(commit.as_str(), name, state, "");
        }

        fn require(&self, check: &str) {
            self.repo.protect("main", &[check], 0);
        }

        fn read(&self, path: &str) -> Option<String> {
            self.repo.read("main", path)
        }
    }
}
