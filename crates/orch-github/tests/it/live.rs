//! A test on github.com itself, which runs only when asked for: see docs/code-hosts.md.

use std::{env, time::Duration};

use orch_core::{
    diff::Side,
    forge::{
        Caller, CommentKind, Conflict, Forge, HostVerdict, InlineComment, MergeOutcome,
        MergeRequest, NewPullRequest, NewReview, PullSnapshot, RepoName, once,
    },
    policy::CiPolicy,
};
use orch_github::{Config, GitHub};
use orch_testkit::repo::TestRepo;

#[tokio::test]
#[ignore = "writes to the scratch repository that ORCH_LIVE_REPO names, with ORCH_LIVE_TOKEN"]
async fn on_a_real_scratch_repository() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let name = RepoName::from_remote(&variable("ORCH_LIVE_REPO")).expect("a repository's URL");
    let token = variable("ORCH_LIVE_TOKEN");
    let config = Config { token: Some(token.clone().into()), ..Config::for_host(&name.host) };
    propose_review_and_merge(&GitHub::new(name, config).unwrap(), &token).await;
}

/// Keeps the live test itself from rotting.
#[tokio::test]
async fn on_the_double() {
    let scene = crate::Scene::new();
    propose_review_and_merge(&scene.forge(), scene.orch.token()).await;
}

/// Touches only two new branches, both under `orch-live/`.
async fn propose_review_and_merge(forge: &GitHub, token: &str) {
    let repository = forge.repository().await.unwrap();
    let run = jiff::Timestamp::now().as_second();
    let (base, head) = (format!("orch-live/{run}/base"), format!("orch-live/{run}/head"));
    let git = TestRepo::with_files([("list.txt", "one\ntwo\nthree\n")]);
    let login = format!("!f() {{ echo username=x-access-token; echo password={token}; }}; f");
    git.config("credential.helper", &login).write("list.txt", "one\n2\n3\n").commit("Use digits");
    let refs = [format!("HEAD~:refs/heads/{base}"), format!("HEAD:refs/heads/{head}")];
    git.git(["push", &repository.clone_url, &refs[0], &refs[1]]);

    let new = NewPullRequest {
        title: "orch's live test".into(),
        body: "Opened by a test.".into(),
        head_branch: head,
        base_branch: base,
    };
    let pull = once::pull_request(forge, &new).await.unwrap().item;
    let number = pull.number;
    assert_eq!(forge.commentable(number).await.unwrap()[0].hunk_at(Side::New, 3), Some(&(1..4)));

    let body = "```suggestion\ntwo\nthree\n```".into();
    let comment =
        InlineComment { path: "list.txt".into(), side: Side::New, line: 2, end_line: 3, body };
    let review = NewReview { commit: pull.head, body: "A test.".into(), comments: vec![comment] };
    assert!(once::review(forge, number, "live", &review).await.unwrap().new);
    assert!(!once::review(forge, number, "live", &review).await.unwrap().new);
    let posted = forge.comments(number, CommentKind::Inline).await.unwrap().remove(0);
    assert_eq!(posted.place.as_ref().unwrap().line, Some(3));
    once::reply(forge, number, &posted, "reply", "Noted.").await.unwrap();
    once::resolve(forge, number, &forge.threads(number).await.unwrap()[0]).await.unwrap();
    assert!(forge.threads(number).await.unwrap()[0].resolved);

    let mut snapshot = PullSnapshot::take(forge, number).await.unwrap();
    for _ in 0..30 {
        if snapshot.pull.conflict != Conflict::Unknown
            && snapshot.pull.verdict != HostVerdict::Unknown
        {
            break;
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        snapshot = PullSnapshot::take(forge, number).await.unwrap();
    }
    let request = MergeRequest {
        snapshot: &snapshot,
        policy: &CiPolicy::default(),
        age: Duration::MAX,
        reviewed: Some(&review.commit),
        caller: Caller::Person,
        method: repository.merge_methods[0],
        anyway: Some("these branches have no CI"),
    };
    assert_eq!(once::merge(forge, &request.clear().unwrap()).await.unwrap(), MergeOutcome::Merged);
}
