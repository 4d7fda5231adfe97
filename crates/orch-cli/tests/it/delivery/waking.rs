//! When no agent is woken, and how a person wakes one.

use super::*;

#[test]
fn after_three_failing_commits_the_owner_is_told_once_and_can_start_anew() {
    let shop = Shop::without_ci("");
    shop.repo.ci(|_| vec![Check::status("test").failing("still wrong")]);

    assert_eq!(shop.run().json(3)["status"], "blocked");
    shop.watch_once().exits(3);
    assert_eq!(shop.repairs().len(), 2);
    let [comment] = &shop.pull().comments()[..] else { panic!("one comment is due") };
    assert_has(&comment.body, "needs a person");
    assert_eq!(shop.told().matches("3 failures in a row").count(), 1, "{}", shop.told());

    shop.repo.ci(|_| vec![Check::status("test")]);
    shop.pull().comment(&shop.bob, "/orch round it up");
    shop.assert_in_review(&shop.watch_once().json(0));
    assert_has(&shop.repairs()[2], "round it up");
}

#[test]
fn a_persons_fix_ends_the_giving_up() {
    let shop = Shop::without_ci("max_failing_commits = 1");
    shop.repo.ci(until_mended);
    shop.run().exits(3);

    shop.pull().push(&shop.bob, [("price.txt", "mended by hand\n")]);
    shop.assert_in_review(&shop.watch_once().json(0));
    assert_eq!(shop.repairs().len(), 0);
    assert_has(&shop.judged(false)[1], "mended by hand");
}

#[test]
fn with_wake_on_failure_off_a_failure_waits_for_orch_comment() {
    let shop = Shop::without_ci("wake_on_failure = false");
    shop.repo.ci(until_mended);
    assert_has(&shop.run().exits(3).stdout, "required checks failed: test");
    assert_eq!((shop.repairs().len(), shop.judged(true).len()), (0, 0));

    shop.assert_in_review(&shop.world.orch(["comment", "-m", "go on"]).json(0));
}

#[test]
fn with_wake_on_success_off_only_a_writers_command_goes_on() {
    let shop = Shop::new("wake_on_success = false");
    shop.run().exits(3);

    shop.pull().comment(&shop.github.user("stranger"), "/orch");
    shop.pull().comment(&shop.bob, "Looks fine to me");
    shop.watch_once().exits(3);

    shop.pull().comment(&shop.bob, "/orch");
    shop.assert_in_review(&shop.watch_once().json(0));
    assert_eq!(shop.repairs().len(), 0);
}

#[test]
fn with_wake_on_conflict_off_a_conflict_waits() {
    let shop = Shop::new("wake_on_conflict = false");
    shop.run().exits(0);
    shop.repo.push(&shop.bob, "main", [("price.txt", "12\n")]);
    assert_has(&shop.watch_once().exits(3).stdout, "conflicts");
    assert_eq!(shop.repairs().len(), 0);

    shop.assert_in_review(&shop.world.orch(["comment", "-m", "keep ours"]).json(0));
    assert_has(&shop.repairs()[0], "keep ours");
}

#[test]
fn with_wake_on_review_off_review_comments_wait() {
    let shop = Shop::new("wake_on_review = false");
    shop.run().exits(0);
    let remark = shop.pull().comment_on(&shop.bob, "price.txt", 1, "Use a number");
    shop.watch_once().exits(3);
    assert_eq!(shop.repairs().len(), 0);

    shop.pull().comment(&shop.bob, "/orch");
    shop.assert_in_review(&shop.watch_once().json(0));
    assert_has(&shop.repairs()[0], "Use a number");
    assert_eq!(shop.pull().review_comments()[1].in_reply_to, Some(remark.id));
}

#[test]
fn with_no_ci_at_all_a_person_is_asked() {
    for consent in [&["resume", "--accept-without-ci"][..], &["comment", "-m", "Yes."]] {
        let shop = Shop::without_ci("");
        assert_has(&shop.run().exits(3).stdout, "--accept-without-ci");
        assert_has(&shop.pull().body(), "Not ready");

        shop.assert_in_review(&shop.world.orch(consent).json(0));
        assert_has(&shop.pull().body(), "no CI check ran");
    }
}

#[test]
fn accepting_without_ci_up_front_excuses_no_failure() {
    let run = ["run", "Lower the price", "--yes", "--pr", "--accept-without-ci"];
    let shop = Shop::without_ci("");
    shop.assert_in_review(&shop.world.orch(run).json(0));

    shop.repo.set_check(&shop.pull().head(), Check::status("test").failing("too low"));
    shop.watch_once().exits(0);
    assert_has(&shop.repairs()[0], "too low");
}
