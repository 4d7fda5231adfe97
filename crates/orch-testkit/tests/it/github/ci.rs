use orch_testkit::github::{Check, TokenKind};
use serde_json::Value;

use super::{Shop, bearer, send};

#[test]
fn checks_come_late_and_the_combined_status_stays_pending() {
    let shop = Shop::new();
    shop.repo.ci(|_| vec![Check::job("test").hidden_for(1).running_for(1)]);
    let look = || {
        assert_eq!(shop.get("commits/topic/status").json["state"], "pending");
        shop.get("commits/topic/check-runs").json["check_runs"][0]["status"].clone()
    };
    assert_eq!([look(), look(), look()], [Value::Null, "in_progress".into(), "completed".into()]);
}

#[test]
fn an_old_run_stays_listed_and_a_fine_grained_token_sees_only_actions() {
    let shop = Shop::new();
    let head = shop.pull.head();
    shop.repo.set_check(&head, Check::job("test").concluded("cancelled"));
    shop.repo.start_run(&head, "CI");
    shop.repo.set_check(&head, Check::job("test"));
    assert_eq!(shop.get("commits/topic/check-runs").json["total_count"], 2);

    let narrow = shop.github.user_with("alice", TokenKind::FineGrained);
    shop.call(&narrow, "GET commits/topic/check-runs", Value::Null).is(403, "not accessible");
    shop.call(&narrow, "GET actions/runs", Value::Null).is(200, r#""total_count":2"#);
}

#[test]
fn logs_are_on_a_host_that_refuses_tokens_until_they_expire() {
    let shop = Shop::new();
    shop.repo.ci(|_| vec![Check::job("test").failing("it broke\n")]);
    let job = &shop.get("commits/topic/check-runs").json["check_runs"][0]["id"];
    let logs = || shop.get(&format!("actions/jobs/{job}/logs"));
    let download =
        |headers: &str| send("GET", logs().header("location"), headers, &Value::Null).unwrap();
    download("").is(200, "Z it broke");
    assert_eq!(download(&bearer(&shop.alice)).status, 401);
    shop.repo.configure(|it| it.logs_expired = true);
    assert_eq!(logs().status, 410);
}

#[test]
fn a_rerun_shows_the_old_attempt_for_a_while() {
    let shop = Shop::new();
    shop.repo.configure(|it| it.rerun_delay = 1);
    shop.repo.ci(|build| match build.attempt {
        1 => vec![Check::job("test").failing("flaked")],
        _ => vec![Check::job("test")],
    });
    let look = || {
        shop.get("commits/topic/status");
        shop.get("actions/runs").json["workflow_runs"][0].clone()
    };
    let request = format!("POST actions/runs/{}/rerun-failed-jobs", look()["id"]);
    assert_eq!(shop.call(&shop.alice, &request, Value::Null).status, 201);
    shop.call(&shop.alice, &request, Value::Null).is(403, "already running");
    assert_eq!([&look()["conclusion"], &look()["conclusion"]], ["failure", "success"]);
}
