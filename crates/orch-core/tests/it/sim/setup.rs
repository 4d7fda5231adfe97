//! What a simulated session starts from.

use orch_core::{
    agent::{Duty, Identity, Member},
    forge::{PullState, RepoName},
    plan::{Plan, Task},
    policy::Policy,
    session::{Charter, Destination, RULES, Source},
};

use super::{Host, Mark, Repo, Tree};

pub(crate) struct Setup {
    pub(crate) origin: Origin,
    /// The person's plan, or the one that the planner will propose.
    pub(crate) plan: Plan,
    pub(crate) policy: Policy,
    pub(crate) agents: Vec<Member>,
    pub(crate) rules: u32,
}

pub(crate) enum Origin {
    Goal,
    Plan,
    /// Someone else's pull request, which they may have written with a model.
    PullRequest(Option<Identity>),
}

impl Setup {
    /// The default settings, and two agents of two vendors. Each row is `task: dependencies`.
    pub(crate) fn new(rows: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let task = |row: &str| {
            let mut ids = row.split([':', ' ']).filter_map(|id| id.parse().ok());
            let task = Task::new(ids.next().unwrap(), "Do it.");
            Task { after: ids.collect(), ..task }
        };
        let tasks = rows.into_iter().map(|row| task(row.as_ref())).collect();
        Self {
            origin: Origin::Plan,
            plan: Plan { goal: None, tasks },
            policy: Policy::default(),
            agents: vec![agent("ash"), agent("birch")],
            rules: RULES,
        }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Policy)) -> Self {
        change(&mut self.policy);
        self
    }

    pub(crate) fn staffed(self, names: &[&str]) -> Self {
        Self { agents: names.iter().copied().map(agent).collect(), ..self }
    }

    pub(super) fn build(self) -> (Charter, Repo, Host) {
        let mut repo = Repo::default();
        let base = repo.commit(Tree::new());
        let mut host = Host::new(&base.commit);
        let source = match self.origin {
            Origin::Goal => Source::Goal,
            Origin::Plan => Source::Plan(self.plan),
            Origin::PullRequest(author) => {
                let edit = repo.edit(author.clone());
                let head = repo.commit(Tree::from([edit]));
                host.move_branch(0, head.commit.clone());
                host.state = Some(PullState::Open);
                let (branch, authors) = ("theirs".to_owned(), Vec::from_iter(author));
                Source::PullRequest { pull_request: Host::link(), branch, head, authors }
            }
        };
        let settings = &self.policy.session;
        let name = RepoName { host: "host.test".into(), owner: "acme".into(), name: "app".into() };
        let destination = Destination {
            remote: "origin".to_owned(),
            target: settings.pull_request.then(|| (name, "main".to_owned())),
        };
        let charter = Charter {
            id: "simulated".parse().unwrap(),
            goal: "Make it work.".to_owned(),
            source,
            base,
            spec: settings.audit.then(|| "It works.".to_owned()),
            destination: (settings.push || settings.pull_request).then_some(destination),
            policy: self.policy,
            configured: None,
            rules: self.rules,
            agents: self.agents,
            base_is_foreign: false,
            issue: None,
            isolation: "none".to_owned(),
            warnings: Vec::new(),
        };
        (charter, repo, host)
    }
}

/// An agent that may do anything, and is the only one of its vendor.
pub(crate) fn agent(name: &str) -> Member {
    Member { identity: Identity::new(name, name), duties: Duty::ALL.to_vec(), reports_cost: true }
}

/// The mark of a task's work.
pub(crate) fn task(id: &str) -> Mark {
    Mark::Task(id.parse().unwrap())
}
