//! What watching costs of the host's API quota, and what happens when that runs out.

use orch_testkit::github::{Fault, Rules, TokenKind};

use super::*;

const HOURLY_QUOTA: u64 = 5000;

/// How often a watch looks in an hour, with the default `ci.poll` of 15 s.
const LOOKS_IN_AN_HOUR: usize = 240;

/// Watches share nothing, so twenty cost twenty times what one does.
fn assert_twenty_idle_watches_are_cheap(shop: &Shop, token: &str) {
    shop.run().env("HOST_TOKEN", token).exits(0);
    shop.pull().comment(&shop.github.user("stranger"), "Any news?");
    shop.github.set_quota(HOURLY_QUOTA);

    let watch = shop.world.orch(["watch"]).env("HOST_TOKEN", token).spawn();
    shop.wait_for_looks(LOOKS_IN_AN_HOUR);
    drop(watch);
    let used = shop.github.quota_used(&shop.alice);
    assert!(20 * used < HOURLY_QUOTA / 20, "one watch used {used} requests");
}

#[test]
fn twenty_idle_pull_requests_use_under_a_twentieth_of_the_quota() {
    let shop = Shop::new("");
    assert_twenty_idle_watches_are_cheap(&shop, shop.alice.token());
}

#[test]
fn so_they_do_behind_a_merge_queue() {
    let shop = Shop::new("");
    shop.repo.set_ruleset("main", Rules { merge_queue: true, ..Rules::default() });
    assert_twenty_idle_watches_are_cheap(&shop, shop.alice.token());
}

#[test]
fn so_they_do_where_the_host_refuses_some_questions() {
    let shop = Shop::new("");
    shop.repo.configure(|it| it.free_plan = true);
    let narrow = shop.github.user_with("alice", TokenKind::FineGrained);
    assert_twenty_idle_watches_are_cheap(&shop, narrow.token());
}

#[test]
fn a_spent_quota_is_a_wait_that_is_shown_and_can_be_interrupted() {
    let shop = Shop::new("");
    shop.run().exits(0);
    shop.github.set_quota(0);
    let asked = || shop.github.requests("*").len();
    let before = asked();
    let mut watch = shop.world.orch(["watch"]).spawn();
    watch.wait_for_progress("rate limit is reached until");
    watch.signal("INT");
    watch.wait();
    assert_eq!(asked(), before + 1);

    shop.github.set_quota(HOURLY_QUOTA);
    shop.github.when("GET pulls/1").fail(Fault::SecondaryLimit { retry_after: Some(1) });
    shop.assert_in_review(&shop.watch_once().json(0));
}
