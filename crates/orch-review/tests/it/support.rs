//! An agent that a closure drives, and changes to show it.

use std::sync::{Arc, Mutex};

use orch_review::*;
use orch_testkit::repo::{GIT_ENV, TestRepo};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

type Behaviour = dyn Fn(&Request) -> Result<Reply, AgentFailure> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Script {
    name: &'static str,
    instructions: Option<&'static str>,
    reads_files: bool,
    behaviour: Arc<Behaviour>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Script {
    pub(crate) fn new(
        behaviour: impl Fn(&Request) -> Result<Reply, AgentFailure> + Send + Sync + 'static,
    ) -> Self {
        let behaviour = Arc::new(behaviour);
        Self {
            name: "first",
            instructions: None,
            reads_files: true,
            behaviour,
            requests: Arc::default(),
        }
    }

    pub(crate) fn saying(answer: Value) -> Self {
        Self::new(move |_| says(&answer))
    }

    pub(crate) fn approving() -> Self {
        Self::saying(report(9, []))
    }

    pub(crate) fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub(crate) fn instructed(self, instructions: &'static str) -> Self {
        Self { instructions: Some(instructions), ..self }
    }

    pub(crate) fn blind(self) -> Self {
        Self { reads_files: false, ..self }
    }

    pub(crate) fn reviewer(&self) -> Reviewer {
        Reviewer::new(self.clone())
    }

    pub(crate) async fn review(&self, change: Change) -> Review {
        self.reviewer().review(change).await.unwrap()
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn prompts(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.prompt).collect()
    }

    #[track_caller]
    pub(crate) fn only_prompt(&self) -> String {
        let [prompt] = self.prompts().try_into().expect("one call");
        prompt
    }
}

#[async_trait]
impl AgentAdapter for Script {
    fn identity(&self) -> Identity {
        Identity::new(self.name, self.name)
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        self.requests.lock().unwrap().push(request.clone());
        request.events.emit(AgentEvent::Started);
        (self.behaviour)(&request)
    }

    fn instructions(&self) -> Option<&str> {
        self.instructions
    }

    fn reads_files(&self) -> bool {
        self.reads_files
    }
}

pub(crate) fn says(answer: &Value) -> Result<Reply, AgentFailure> {
    Ok(Reply::new(answer.to_string()))
}

pub(crate) fn fails(kind: FailureKind) -> Result<Reply, AgentFailure> {
    Err(AgentFailure::new(kind, "it failed"))
}

pub(crate) fn report<const N: usize>(rating: u8, findings: [Value; N]) -> Value {
    json!({"summary": "A change.", "rating": rating, "findings": findings.as_slice()})
}

pub(crate) fn claim(path: &str, severity: &str, quote: &str) -> Value {
    json!({"path": path, "severity": severity, "quote": quote, "message": format!("No: {quote}")})
}

/// `value` with the fields of `more`.
pub(crate) fn with(mut value: Value, more: Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

/// A patch that adds the file `path`.
pub(crate) fn adding(path: &str, text: &str) -> String {
    let rows: String = text.lines().map(|line| format!("+{line}\n")).collect();
    format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n{rows}", text.lines().count())
}

pub(crate) fn patch(text: impl Into<Vec<u8>>) -> Change {
    Change::from_unified_diff(text).unwrap()
}

/// Lines that each occur once.
pub(crate) fn numbered(name: &str, lines: usize) -> String {
    (1..=lines).map(|line| format!("{name}_{line} = compute({line})\n")).collect()
}

/// A repository with `files` on `main`, and a new branch checked out.
pub(crate) fn branched<const N: usize>(files: [(&str, &str); N]) -> TestRepo {
    let repo = TestRepo::with_files(files);
    repo.branch("work");
    repo
}

/// Commits the checkout, and gives the branch's change, with checkouts from a pool.
pub(crate) async fn committed(test: &TestRepo) -> Change {
    test.git(["add", "-A"]);
    test.git(["commit", "-q", "--allow-empty", "-m", "Work"]);
    let launcher = Launcher::default().envs(GIT_ENV);
    let repo = Repo::discover_with(test.path(), launcher).await.unwrap();
    let head = repo.head().await.unwrap().commit;
    let base = repo.merge_base(&repo.resolve("main").await.unwrap().commit, &head).await.unwrap();
    let change = Change::from_commits(&repo, &base, &head).await.unwrap();
    change.pool(Pool::new(repo, test.scratch("pool")))
}

pub(crate) fn file<'a>(review: &'a Review, path: &str) -> &'a FileRecord {
    review.files.iter().find(|file| file.path == path).expect(path)
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
