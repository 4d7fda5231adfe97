//! `orch watch`, on a session's pull request and on any other.

use orch_testkit::github::Rules;

use super::*;

#[test]
fn a_watch_sees_to_what_comes_and_ends_with_the_merge() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let pull = shop.pull();
    let watch = shop.world.orch(["watch", "--format", "json"]).spawn();
    shop.wait_for_looks(2);

    pull.comment(&shop.bob, "/orch use a number");
    wait_until("there is a reply", || pull.comments().len() == 2);
    let is_ready =
        || pull.body().lines().any(|it| it.contains("Ready") && it.contains(&pull.head()));
    wait_until("the change is ready", is_ready);
    pull.merge(&shop.bob);
    assert_eq!(watch.exits(0).json()["status"], "merged");
}

#[test]
fn a_watch_ends_when_the_pull_request_is_closed() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let watch = shop.world.orch(["watch"]).spawn();
    shop.wait_for_looks(1);
    shop.pull().close();
    assert_has(&watch.exits(1).stdout, "closed without merging");
}

#[test]
fn a_queued_pull_request_is_not_yet_merged() {
    let shop = Shop::new("");
    shop.repo.set_ruleset("main", Rules { merge_queue: true, ..Rules::default() });
    let session = shop.run().json(0);
    shop.world.orch(["merge", session["id"].as_str().unwrap()]).exits(0);
    assert_eq!(shop.watch_once().json(0)["status"], "queued");

    shop.pull().merge(&shop.bob);
    assert_eq!(shop.watch_once().json(0)["status"], "merged");
}

#[test]
fn ones_own_pull_request_is_repaired_on_its_branch_and_keeps_its_description() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    shop.repo.push(&shop.alice, "sale", [("price.txt", "1\n"), ("sale.txt", "by hand\n")]);
    let pull = shop.repo.open_pull(&shop.alice, "sale", "Start the sale");
    pull.set_body("My own words");
    let before = shop.world.repo.fingerprint();

    let session = shop.world.orch(["watch", &pull.url(), "--once"]).json(0);
    shop.assert_in_review(&session);
    assert_eq!(shop.repo.read("sale", "price.txt").unwrap(), "mended 1\n");
    assert_has(&shop.judged(false).concat(), "by hand");
    assert_eq!(pull.body(), "My own words");
    assert_eq!(shop.world.repo.fingerprint(), before);
    assert_eq!(shop.world.orch(["watch", "1", "--once"]).json(0)["id"], session["id"]);
}

#[test]
fn someone_elses_pull_request_needs_trust_and_does_not_set_its_own_rules() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    let carol = shop.github.user("carol");
    let fork = shop.repo.fork(&carol);
    fork.grant(&shop.alice, orch_testkit::github::Access::Write);
    fork.push(
        &carol,
        "sale",
        [("price.txt", "1\n"), ("orch.toml", "[ci]\nreference_checks = ['test']\n")],
    );
    shop.repo.open_pull(&carol, "carol:sale", "Start the sale");

    assert_has(&shop.world.orch(["watch", "1", "--once"]).exits(2).stderr, "--trust");
    assert!(shop.world.prompts("writer").is_empty());

    shop.assert_in_review(&shop.world.orch(["watch", "1", "--once", "--trust"]).json(0));
    assert_eq!(fork.read("sale", "price.txt").unwrap(), "mended 1\n");
    assert_eq!(shop.repo.tip("sale"), None);
}
