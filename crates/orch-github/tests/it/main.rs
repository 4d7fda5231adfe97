//! The client against the GitHub double.

mod checks;
mod faults;
mod live;
mod quota;
mod scene;

mod conformance {
    orch_conformance::suite!(crate::Scene::new());
}

use orch_github::GitHub;
use orch_testkit::github::Pull;

use crate::scene::Scene;

impl Scene {
    fn open_pull(&self, branch: &str) -> Pull {
        self.repo.push(&self.orch, branch, [("a.txt", branch)]);
        self.repo.open_pull(&self.orch, branch, "A change")
    }

    fn forge(&self) -> GitHub {
        self.client("acme/shop", self.orch.token())
    }
}
