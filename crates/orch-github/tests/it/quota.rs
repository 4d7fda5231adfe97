//! What polling costs.

use orch_core::{
    forge::{Inbox, PullSnapshot},
    policy::CiPolicy,
};
use orch_github::GitHub;
use orch_testkit::github::{Check, TokenKind};

use crate::Scene;

const HOURLY_QUOTA: u64 = 5_000;
const PULLS: usize = 20;

/// One watch, as a process of its own would keep it.
struct Watch {
    forge: GitHub,
    inbox: Inbox,
    number: u64,
}

impl Watch {
    async fn poll(&mut self) -> PullSnapshot {
        let requests = self.inbox.requests(&self.forge, self.number, |_| false).await;
        assert_eq!(requests.unwrap(), []);
        PullSnapshot::take(&self.forge, self.number).await.unwrap()
    }
}

/// Time is simulated by polling as often as an hour allows. After its second poll a watch is in a
/// steady state, so one goes on for the hour, and what that costs is charged to all.
#[tokio::test]
async fn twenty_idle_pull_requests_use_under_a_twentieth_of_the_quota_in_an_hour() {
    let scene = Scene::new();
    scene.repo.ci(|_| vec![Check::job("test")]);
    let mut watches = Vec::new();
    for index in 0..PULLS {
        let number = scene.open_pull(&format!("topic-{index}")).number();
        watches.push(Watch { forge: scene.forge(), inbox: Inbox::default(), number });
    }
    for watch in &mut watches {
        watch.poll().await;
        watch.poll().await;
    }
    let at_the_start = scene.host.quota_used(&scene.orch);
    for _ in 0..3_600 / CiPolicy::default().poll.as_secs() {
        watches[0].poll().await;
    }
    let steady = scene.host.quota_used(&scene.orch) - at_the_start;
    assert_eq!((at_the_start, steady), (180, 0));
    assert!(at_the_start + steady * (PULLS as u64) < HOURLY_QUOTA / 20);
}

#[tokio::test]
async fn what_has_no_etag_is_not_asked_for_again_and_a_change_is_still_seen() {
    let scene = Scene::new();
    scene.repo.configure(|settings| (settings.private, settings.free_plan) = (true, true));
    scene.repo.ci(|_| vec![Check::job("test")]);
    let pull = scene.open_pull("topic");
    pull.resolve(pull.comment_on(&scene.repo.writer("colleague"), "a.txt", 1, "Why?").id);
    let user = scene.host.user_with("orch", TokenKind::FineGrained);
    let forge = scene.client("acme/shop", user.token());
    let mut watch = Watch { forge, inbox: Inbox::default(), number: pull.number() };

    watch.poll().await;
    let used = scene.host.quota_used(&user);
    watch.poll().await;
    assert_eq!((scene.host.quota_used(&user), scene.host.requests("graphql").len()), (used, 1));

    let head = pull.push(&scene.orch, [("b.txt", "new\n")]);
    assert_eq!(watch.poll().await.checks.commit.as_str(), head);
}
