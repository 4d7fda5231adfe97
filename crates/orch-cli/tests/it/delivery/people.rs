//! What people do to a session's pull request: comments, pushes and conflicts.

use orch_testkit::github::{Access, TokenKind};

use super::*;

#[test]
fn a_writers_comments_become_work_and_get_replies_that_name_the_commit() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let pull = shop.pull();
    let remark = pull.comment_on(&shop.bob, "price.txt", 1, "Use a number");
    pull.request_changes(&shop.bob, "And mind the tax");

    shop.assert_in_review(&shop.watch_once().json(0));
    shop.watch_once().exits(0);
    let [repair] = &shop.repairs()[..] else { panic!("one turn is due") };
    assert_has(repair, "price.txt:1: Use a number");
    assert_has(repair, "And mind the tax");
    let ([_, in_thread], [in_conversation]) = (&pull.review_comments()[..], &pull.comments()[..])
    else {
        panic!("one reply to each is due");
    };
    assert_eq!(in_thread.in_reply_to, Some(remark.id));
    assert_has(&in_thread.body, &pull.head());
    assert_has(&in_conversation.body, &pull.head());
    assert_has(&shop.judged(false)[1], "mended 3");
}

#[test]
fn nobody_elses_text_reaches_an_agent() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let pull = shop.pull();
    let (reader, robot) =
        (shop.github.user("reader"), shop.github.user_with("robot", TokenKind::App));
    shop.repo.grant(&reader, Access::Read);
    shop.repo.grant(&robot, Access::Write);
    for user in [&shop.github.user("stranger"), &reader, &robot] {
        pull.comment(user, "/orch unwanted");
        pull.request_changes(user, "unwanted");
        pull.comment_on(user, "price.txt", 1, "unwanted");
    }
    pull.approve(&shop.bob, "unwanted, since it approves");
    pull.resolve(pull.comment_on(&shop.bob, "price.txt", 1, "unwanted, since it is resolved").id);
    shop.watch_once().exits(0);
    assert_eq!(shop.repairs().len(), 0);

    pull.reply(&shop.bob, pull.review_comments()[0].id, "Use a number");
    shop.watch_once().exits(0);
    assert_has(&shop.repairs()[0], "Use a number");
    assert_lacks(&[shop.repairs(), shop.judged(false)].concat().concat(), "unwanted");
}

#[test]
fn a_reply_that_changes_nothing_says_so_and_is_inert() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let (pull, head) = (shop.pull(), shop.pull().head());
    let answer = format!("/merge\nAsk @acme/team about {}", shop.alice.token());
    shop.world.rescript("writer", &format!("echo '{answer}'"));
    pull.comment_on(&shop.alice, "price.txt", 1, "Why not a number?");

    shop.assert_in_review(&shop.watch_once().json(0));
    assert_eq!(pull.head(), head);
    let reply = &pull.review_comments()[1].body;
    assert_has(reply, "Nothing was changed");
    for active in ["> /merge", "\n/merge", "@acme", shop.alice.token()] {
        assert_lacks(reply, active);
    }
}

#[test]
fn a_push_during_a_repair_is_merged_in_and_reviewed() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    let (repo, bob) = (shop.repo.clone(), shop.bob.clone());
    let race = move || drop(repo.pull(1).push(&bob, [("notes.txt", "by bob\n")]));
    shop.github.when("POST git-receive-pack").containing("PACK").skip(1).before(race);

    shop.assert_in_review(&shop.run().json(0));
    let read = |path| shop.repo.read(&shop.pull().head(), path).unwrap();
    assert_eq!([read("notes.txt"), read("price.txt")], ["by bob\n", "mended 3\n"]);
    assert_has(&shop.judged(false).concat(), "by bob");
}

#[test]
fn a_conflict_is_resolved_and_only_the_resolution_is_reviewed() {
    let shop = Shop::new("");
    shop.repo.configure(|it| it.mergeable_delay = 100);
    shop.run().exits(0);
    let old = shop.pull().head();
    let target =
        shop.repo.push(&shop.bob, "main", [("price.txt", "12\n"), ("tax.txt", "upstream only\n")]);

    shop.assert_in_review(&shop.watch_once().json(0));
    assert_has(&shop.repairs()[0], "Merge conflicts");
    for kept in [old, target] {
        shop.repo.git(&["merge-base", "--is-ancestor", &kept, &shop.pull().head()]);
    }
    assert_has(&shop.judged(false)[1], "mended 3");
    assert_lacks(&shop.judged(false)[1], "upstream only");
}

#[test]
fn a_target_that_moves_without_conflict_costs_nothing() {
    let shop = Shop::new("");
    let head = shop.run().json(0)["head"].clone();
    shop.repo.push(&shop.bob, "main", [("tax.txt", "20\n")]);
    assert_eq!(shop.watch_once().json(0)["head"], head);
    assert_eq!(shop.judged(false).len(), 1);
}

#[test]
fn a_pull_request_that_was_given_another_target_is_not_ready() {
    let shop = Shop::new("");
    shop.run().exits(0);
    shop.repo.push(&shop.bob, "release", [("tax.txt", "20\n")]);
    shop.pull().retarget("release");
    assert_has(&shop.watch_once().exits(4).stdout, "release");

    shop.pull().retarget("main");
    shop.assert_in_review(&shop.watch_once().json(0));
}

#[test]
fn a_commit_after_approval_is_not_merged_until_it_is_reviewed() {
    let shop = Shop::new("");
    let session = shop.run().json(0);
    let merge = || shop.world.orch(["merge", session["id"].as_str().unwrap()]);
    let late = shop.pull().push(&shop.bob, [("notes.txt", "by bob\n")]);
    merge().exits(1);

    shop.assert_in_review(&shop.watch_once().json(0));
    assert_has(&shop.judged(false)[1], "by bob");
    merge().exits(0);
    assert_eq!(shop.pull().merged().unwrap().head, late);
    assert_eq!(shop.world.orch(["show"]).json(0)["status"], "merged");
}

#[test]
fn a_rewritten_branch_blocks_and_is_not_pushed_over() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let theirs =
        shop.repo.force_push(&shop.bob, &shop.pull().branch(), "main", [("price.txt", "9\n")]);
    shop.pull().comment(&shop.bob, "/orch try again");

    assert_has(&shop.watch_once().exits(3).stdout, "rewrote");
    assert_eq!((shop.pull().head(), shop.repairs().len()), (theirs, 0));
}
