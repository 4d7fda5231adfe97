//! Progress, cancellation, and parts that are not paid for twice.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use orch_review::*;

use crate::support::*;

fn three_parts() -> Change {
    patch(["a", "b", "c"].map(|name| adding(name, &numbered(name, 4000))).concat())
}

#[tokio::test]
async fn phases_and_text_arrive_as_events() {
    let agent = Script::new(|request| {
        request.events.emit(AgentEvent::Text { text: "Hm".into() });
        says(&report(8, []))
    });
    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = events.clone();
    let reviewer = agent.reviewer().on_event(move |event| heard.lock().unwrap().push(event.step));
    // It can run on another thread.
    let review = tokio::spawn(async move { reviewer.review(patch(adding("a", "x"))).await });
    let usage = review.await.unwrap().unwrap().usage;

    let expected = [
        Step::Phase(Phase::Prompt),
        Step::Phase(Phase::Spawn),
        Step::Phase(Phase::Analyzing),
        Step::Agent(AgentEvent::Text { text: "Hm".into() }),
        Step::Spent(usage),
        Step::Phase(Phase::Parse),
        Step::Finished(Ok("0 findings".into())),
    ];
    assert_eq!(*events.lock().unwrap(), expected);
}

#[tokio::test]
async fn parts_run_side_by_side() {
    struct Waiting(tokio::sync::Barrier);
    #[async_trait]
    impl AgentAdapter for Waiting {
        fn identity(&self) -> Identity {
            Identity::new("waiting", "test")
        }

        async fn run(&self, _: Request) -> Result<Reply, AgentFailure> {
            self.0.wait().await;
            says(&report(8, []))
        }
    }
    let reviewer = Reviewer::new(Waiting(tokio::sync::Barrier::new(3)));
    let review = tokio::time::timeout(Duration::from_secs(60), reviewer.review(three_parts()));
    assert!(review.await.unwrap().unwrap().passes());
}

#[tokio::test]
async fn a_cancelled_review_does_not_pay_for_its_finished_parts_again() {
    let (kept, cancel) = (tempfile::tempdir().unwrap(), CancellationToken::new());
    let stopping = Script::new(|request| {
        request.cancel.cancel();
        says(&report(8, [claim("a", "warning", "a_1 = compute(1)")]))
    });
    let reviewer = stopping.reviewer().keep_parts(kept.path()).cancel(cancel);
    let cancelled = reviewer.review(three_parts()).await.unwrap();
    assert_eq!((cancelled.status, cancelled.recommendation), (ReviewStatus::Cancelled, None));
    assert_eq!((cancelled.usage.calls, cancelled.findings.len()), (1, 1));

    let reviewer = Script::approving().reviewer().keep_parts(kept.path());
    let review = reviewer.review(three_parts()).await.unwrap();
    assert_eq!((review.passes(), review.usage.calls, review.findings.len()), (true, 2, 1));

    let other = Script::approving().named("other").reviewer().keep_parts(kept.path());
    assert_eq!(other.review(three_parts()).await.unwrap().usage.calls, 3);
}

#[tokio::test]
async fn cancelling_stops_a_running_agent() {
    let cancel = CancellationToken::new();
    let stop = cancel.clone();
    let reviewer = Reviewer::new(CommandAgent::shell("slow", "echo started; exec sleep 600"));
    let reviewer = reviewer.cancel(cancel).on_event(move |event| {
        if matches!(event.step, Step::Agent(_) | Step::Phase(Phase::Analyzing)) {
            stop.cancel();
        }
    });
    let review = reviewer.review(patch(adding("a", "x"))).await.unwrap();
    assert_eq!(review.status, ReviewStatus::Cancelled);
    assert_eq!(review.failures[0].failure.kind, FailureKind::Cancelled);
}
