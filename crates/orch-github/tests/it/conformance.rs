use std::sync::Arc;

use orch_conformance::{Actor, Stage};
use orch_core::{
    forge::{CheckState, Forge},
    id::CommitId,
};
use orch_testkit::github::{Check, Commit, Rules};

use crate::Scene;

orch_conformance::suite!(Scene::new());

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
