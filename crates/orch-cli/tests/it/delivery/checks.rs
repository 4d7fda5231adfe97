//! Which checks count, flakes and faults, and the review that follows CI.

use orch_testkit::github::{Fault, Rules, TokenKind};

use super::*;

#[test]
fn a_required_failure_is_repaired_and_reviewed_and_a_reference_failure_is_a_note() {
    let shop = Shop::without_ci("reference_checks = ['lint']");
    shop.repo
        .ci(|build| [until_mended(build), vec![Check::status("lint").failing("untidy")]].concat());
    let before = shop.world.repo.fingerprint();

    let session = shop.run().json(0);
    shop.assert_in_review(&session);
    assert_eq!(session["pull_request"]["url"], shop.pull().url());
    let [repair] = &shop.repairs()[..] else { panic!("one repair is due") };
    assert_has(repair, "the price is too low");
    assert_lacks(repair, "untidy");
    assert_has(&shop.judged(true)[0], "the price is too low");
    assert_has(&shop.judged(false)[1], "mended 3");
    assert_has(&shop.pull().body(), "| lint | failed | only a note |");
    assert_eq!(shop.world.repo.fingerprint(), before);
}

#[test]
fn the_host_can_require_a_reference_check() {
    let shop = Shop::without_ci("reference_checks = ['test']");
    shop.repo.ci(until_mended);
    shop.repo.set_ruleset("main", Rules::requiring(&["test"]));
    shop.assert_in_review(&shop.run().json(0));
    assert_eq!(shop.repairs().len(), 1);
}

#[test]
fn a_flake_is_run_again_while_the_host_still_shows_the_old_failure() {
    let shop = Shop::without_ci("");
    shop.repo.ci(flaky);
    shop.repo.configure(|it| it.rerun_delay = 3);

    shop.assert_in_review(&shop.run().json(0));
    assert_eq!((shop.repairs().len(), shop.judged(true).len()), (0, 1));
    assert_eq!(shop.github.requests("POST rerun-failed-jobs").len(), 1);
    assert_has(&shop.pull().body(), "flaky");
}

#[test]
fn a_flake_that_comes_back_is_a_fault() {
    let shop = Shop::without_ci("");
    shop.repo.ci(|build| match build.read("price.txt").as_deref() {
        Some("lower\n") => vec![Check::job("test").failing("the runner went away\n")],
        _ => vec![Check::job("test")],
    });
    shop.assert_in_review(&shop.run().json(0));
    assert_eq!(
        (shop.github.requests("POST rerun-failed-jobs").len(), shop.repairs().len()),
        (1, 1)
    );
}

#[test]
fn a_flake_that_the_token_may_not_run_again_waits_for_a_person() {
    let shop = Shop::without_ci("");
    shop.repo.ci(flaky);
    shop.github.when("POST rerun-failed-jobs").fail(Fault::Refuse(403, "Resource not accessible"));
    assert_has(&shop.run().json(4)["halts"].to_string(), "Resource not accessible");

    shop.repo.set_check(&shop.pull().head(), Check::job("test"));
    shop.assert_in_review(&shop.world.orch(["resume"]).json(0));
    assert_eq!(shop.repairs().len(), 0);
}

#[test]
fn a_judgement_that_fails_means_a_fault_and_an_expired_log_stops_nothing() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    shop.repo.configure(|it| it.logs_expired = true);
    shop.world
        .rescript("critic", &format!("[ $ORCH_ROLE = triage ] && exit 1\n{}", say(&approval())));

    shop.assert_in_review(&shop.run().json(0));
    assert_eq!(
        (shop.github.requests("POST rerun-failed-jobs").len(), shop.repairs().len()),
        (0, 1)
    );
}

#[test]
fn findings_on_a_repair_go_back_and_the_fix_passes_ci_and_review_again() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    let relent = r#"ids=$(grep -o 'f-[0-9a-f]\{8\}' "$PROMPT" | sed 's/.*/"&",/')
        echo "{\"summary\": \"Good.\", \"rating\": 9, \"findings\": [], \"resolved\": [$ids]}""#;
    let object = say(&objection("mended 3"));
    shop.critic(&format!("if grep -q 'mended 3' price.txt; then\n{object}else\n{relent}\nfi"));

    let session = shop.run().json(0);
    shop.assert_in_review(&session);
    assert_has(&shop.repairs()[1], "It is no number.");
    assert_has(shop.judged(false).last().unwrap(), "mended 4");
    assert_eq!(
        [&session["checks"]["commit"], &session["checks"]["status"]],
        [&shop.pull().head(), "passed"]
    );
}

#[test]
fn neither_an_empty_list_nor_one_fast_check_is_green() {
    let shop = Shop::without_ci("settle = '1h'\nwake_on_failure = false");
    let slow = Check::of_app("scanner", "scan").failing("a leak").hidden_for(6);
    shop.repo.ci(move |_| vec![Check::job("fast").hidden_for(3), slow.clone()]);

    assert_eq!(shop.run().json(3)["checks"]["status"], "failed");
    assert_has(&shop.pull().body(), "Not ready");
}

#[test]
fn named_checks_end_the_wait_and_a_failure_on_a_later_page_is_seen() {
    let shop = Shop::without_ci("settle = '1h'");
    shop.repo.protect("main", Rules::requiring(&["test"]));
    shop.github.set_page_size(1);
    shop.repo.ci(|build| {
        let late = until_mended(build).remove(0).hidden_for(2).running_for(2);
        vec![Check::job("build"), late]
    });
    shop.assert_in_review(&shop.run().json(0));
    assert_eq!(shop.repairs().len(), 1);
}

#[test]
fn a_required_check_that_never_reports_is_named() {
    let shop = Shop::new("");
    shop.repo.protect("main", Rules::requiring(&["test", "deploy"]));
    assert_has(&shop.run().exits(4).stdout, "required checks have not reported: deploy");
}

#[test]
fn checks_that_the_token_cannot_see_are_admitted() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    let narrow = shop.github.user_with("alice", TokenKind::FineGrained);
    shop.assert_in_review(&shop.run().env("HOST_TOKEN", narrow.token()).json(0));
    assert_has(&shop.repairs()[0], "the price is too low");
    assert_has(&shop.pull().body(), "some checks may be hidden");
}

#[test]
fn a_repair_that_crashes_stays_on_the_record_when_ci_turns_green() {
    let shop = Shop::without_ci("");
    shop.repo.ci(until_mended);
    let crash = "[ $ORCH_ROLE = repair ] && echo 'segmentation fault' >&2 && exit 139";
    shop.world.rescript("writer", &format!("{crash}\n{WRITER}"));
    shop.run().exits(4);

    shop.repo.set_check(&shop.pull().head(), Check::job("test"));
    let session = shop.watch_once().json(0);
    shop.assert_in_review(&session);
    assert_has(&session["warnings"].to_string(), "segmentation fault");
    assert_has(&shop.world.orch(["log"]).exits(0).stdout, "exited with code 139");
}

#[test]
fn no_agent_gets_the_token_not_even_from_a_log() {
    let shop = Shop::without_ci("");
    let log = format!("curl -H 'Authorization: {}' failed\n", shop.alice.token());
    shop.repo.ci(move |build| match build.read("price.txt").as_deref() {
        Some("lower\n") => vec![Check::job("test").failing(log.clone())],
        _ => vec![Check::job("test")],
    });
    shop.world.rescript("writer", &format!("env >>$PROMPT\n{WRITER}"));
    shop.run().exits(0);
    assert_has(&shop.repairs()[0], "curl -H");
    assert_lacks(
        &[shop.world.prompts("writer"), shop.judged(true)].concat().concat(),
        shop.alice.token(),
    );
}
