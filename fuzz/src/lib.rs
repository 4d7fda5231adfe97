//! What the targets share: a small change, and a review of it by an agent with one thing to say.

use std::sync::LazyLock;

use orch_review::{
    AgentAdapter, AgentFailure, Change, Identity, Reply, Request, Review, Reviewer, async_trait,
};
use tokio::runtime::{Builder, Runtime};

/// An edit in two hunks, and a new file.
pub fn change() -> Change {
    Change::from_unified_diff(include_str!("../seeds/diff/edit")).unwrap()
}

/// Reviews `change` with an agent that always says `answer`.
pub fn review(change: Change, answer: &str) -> Review {
    let reviewer = Reviewer::new(Parrot(answer.to_owned()));
    let review = block_on(reviewer.review(change)).unwrap();

    assert!(!review.passes() || review.blocking_findings().next().is_none());
    let stored = serde_json::to_string(&review).unwrap();
    assert_eq!(serde_json::from_str::<Review>(&stored).unwrap(), review);
    review
}

/// Runs `future` to its end.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    RUNTIME.block_on(future)
}

struct Parrot(String);

#[async_trait]
impl AgentAdapter for Parrot {
    fn identity(&self) -> Identity {
        Identity::new("parrot", "fuzz")
    }

    async fn run(&self, _: Request) -> Result<Reply, AgentFailure> {
        Ok(Reply::new(&self.0))
    }
}
