//! Lost replies, limits and redirects.

use orch_core::forge::{CommentKind, Forge, ForgeError, NewPullRequest, NewReview, once};
use orch_testkit::github::{Check, Fault};

use crate::Scene;

/// Makes each kind of write but a merge, the first attempt at which meets `fault`.
async fn write_everything(fault: Fault) {
    let scene = Scene::new();
    let (forge, host, repo) = (scene.forge(), &scene.host, &scene.repo);
    repo.ci(|build| match build.attempt {
        1 => vec![Check::job("test").failing("a flake")],
        _ => vec![Check::job("test")],
    });
    let writes =
        ["pulls", "issues", "issues/*/comments", "reviews", "replies", "rerun-failed-jobs"];
    for write in writes {
        host.when(&format!("POST {write}")).fail(fault.clone());
    }
    host.when("PATCH pulls/*").fail(fault.clone());
    host.when("graphql").containing("resolveReviewThread").fail(fault);

    let commit = repo.push(&scene.orch, "topic", [("a.txt", "two\n")]).parse().unwrap();
    let new = NewPullRequest {
        title: "Two".into(),
        body: "First".into(),
        head_branch: "topic".into(),
        base_branch: "main".into(),
    };
    let number = once::pull_request(&forge, &new).await.unwrap().item.number;
    let pull = repo.pull(number);
    once::description(&forge, number, "Second").await.unwrap();
    once::issue(&forge, "key", "A leak", "It drips.").await.unwrap();
    once::comment(&forge, number, "key", "Hello").await.unwrap();
    once::rerun(&forge, &commit, &forge.checks(&commit).await.unwrap().list[0]).await.unwrap();
    let review = NewReview { commit, body: "Fine".into(), comments: Vec::new() };
    once::review(&forge, number, "key", &review).await.unwrap();
    pull.comment_on(&repo.writer("colleague"), "a.txt", 1, "Why?");
    let question = &forge.comments(number, CommentKind::Inline).await.unwrap()[0];
    once::reply(&forge, number, question, "key", "Because.").await.unwrap();
    once::resolve(&forge, number, &forge.threads(number).await.unwrap()[0]).await.unwrap();

    let reviews = pull.reviews().iter().filter(|review| !review.body.is_empty()).count();
    assert_eq!([repo.pulls().len(), repo.issues().len(), pull.comments().len(), reviews], [1; 4]);
    assert_eq!(pull.body(), "Second");
    assert_eq!(pull.review_comments().iter().map(|it| it.resolved).collect::<Vec<_>>(), [true; 2]);
    assert!(forge.checks(&review.commit).await.unwrap().list[0].summary.starts_with("success"));
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_repeated() {
    write_everything(Fault::WriteThen502).await;
    write_everything(Fault::WriteThenDrop).await;
}

#[tokio::test]
async fn a_write_that_never_arrived_is_sent_again() {
    write_everything(Fault::BadGateway).await;
}

#[tokio::test]
async fn each_kind_of_rate_limit_says_how_long_it_lasts() {
    let scene = Scene::new();
    for (fault, seconds) in [
        (Fault::PrimaryLimit { resets_in: 600 }, 600),
        (Fault::SecondaryLimit { retry_after: Some(300) }, 300),
        (Fault::SecondaryLimit { retry_after: None }, 60),
    ] {
        scene.host.when("*").fail(fault);
        let asked = jiff::Timestamp::now();
        let Err(ForgeError::RateLimited { until }) = scene.forge().repository().await else {
            panic!("the limit was not recognised");
        };
        assert!((seconds - 2..seconds + 30).contains(&until.duration_since(asked).as_secs()));
    }
    assert_eq!(scene.host.requests("*").len(), 3);
}

#[tokio::test]
async fn a_write_reaches_a_repository_that_was_renamed() {
    let scene = Scene::new();
    let pull = scene.open_pull("topic");
    scene.repo.rename("acme/store");
    once::comment(&scene.forge(), pull.number(), "key", "Hello").await.unwrap();
    assert_eq!(pull.comments().len(), 1);
}
