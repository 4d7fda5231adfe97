//! The ways in which GitHub's lists of checks mislead.

use orch_core::forge::{
    CheckState::{self, Failed, Passed, Pending},
    Checks, Forge, once,
};
use orch_testkit::github::{Access, Check, Rules, TokenKind};

use crate::Scene;

fn states(checks: &Checks) -> Vec<(&str, CheckState)> {
    let mut states: Vec<_> = checks.list.iter().map(|it| (it.name.as_str(), it.state)).collect();
    states.sort_by_key(|&(name, state)| (name, state == Failed));
    states
}

async fn check(reports: impl FnOnce(&Scene, &str), expected: &[(&str, CheckState)]) {
    let scene = Scene::new();
    let head = scene.open_pull("topic").head();
    scene.host.set_page_size(1);
    reports(&scene, &head);
    assert_eq!(states(&scene.forge().checks(&head.parse().unwrap()).await.unwrap()), expected);
}

#[tokio::test]
async fn jobs_other_apps_and_statuses_all_count_and_unknown_endings_fail() {
    let reports = |scene: &Scene, head: &str| {
        for check in [
            Check::job("a").concluded("skipped"),
            Check::job("b").stuck(),
            Check::job_in("Nightly", "b").concluded("timed_out"),
            Check::of_app("scanner", "c").waiting("queued"),
            Check::status("d").concluded("error"),
            Check::job_in("Broken", "e").concluded("startup_failure"),
        ] {
            scene.repo.set_check(head, check);
        }
    };
    let expected = [
        ("Broken", Failed),
        ("a", Passed),
        ("b", Passed),
        ("b", Failed),
        ("c", Pending),
        ("d", Failed),
    ];
    check(reports, &expected).await;
}

#[tokio::test]
async fn a_superseded_run_is_dropped_whole() {
    let reports = |scene: &Scene, head: &str| {
        scene.repo.set_check(head, Check::job("test (${{ matrix.os }})").concluded("cancelled"));
        scene.repo.start_run(head, "CI");
        scene.repo.set_check(head, Check::job("test (linux)"));
    };
    check(reports, &[("test (linux)", Passed)]).await;
}

#[tokio::test]
async fn a_fine_grained_token_sees_jobs_and_says_what_it_cannot() {
    let scene = Scene::new();
    let head = scene.open_pull("topic").head();
    let user = scene.host.user_with("orch", TokenKind::FineGrained);
    scene.repo.configure(|settings| settings.private = true);
    scene.repo.set_check(&head, Check::job("test").failing("no"));
    scene.repo.set_check(&head, Check::of_app("scanner", "scan"));

    let checks =
        scene.client("acme/shop", user.token()).checks(&head.parse().unwrap()).await.unwrap();
    assert_eq!((states(&checks), checks.hidden.is_some()), (vec![("test", Failed)], true));
}

#[tokio::test]
async fn a_failed_job_has_a_log_until_it_expires_and_runs_again_once() {
    let scene = Scene::new();
    scene.repo.ci(|build| match build.attempt {
        1 => vec![Check::job("test").failing(b"caf\xe9 is closed".to_vec())],
        _ => vec![Check::job("test")],
    });
    let (forge, head) = (scene.forge(), scene.open_pull("topic").head().parse().unwrap());
    let failed = forge.checks(&head).await.unwrap().list.remove(0);
    assert!(forge.log(&failed).await.unwrap().unwrap().contains("caf\u{FFFD} is closed"));
    scene.repo.configure(|settings| settings.logs_expired = true);
    assert_eq!(forge.log(&failed).await.unwrap(), None);

    for _ in 0..2 {
        once::rerun(&forge, &head, &failed).await.unwrap();
    }
    assert_eq!(scene.host.requests("POST rerun-failed-jobs").len(), 1);
    assert_eq!(states(&forge.checks(&head).await.unwrap()), [("test", Passed)]);
}

#[tokio::test]
async fn classic_protection_and_rulesets_both_apply() {
    let scene = Scene::new();
    scene.repo.protect("main", Rules::requiring(&["test"]));
    let ruleset = Rules { approvals: 2, merge_queue: true, ..Rules::requiring(&["lint"]) };
    scene.repo.set_ruleset("main", ruleset);
    let rules = scene.forge().rules("main").await.unwrap();
    let names: Vec<_> = rules.required_checks.iter().map(|check| &*check.name).collect();
    assert_eq!(
        (names, rules.required_approvals, rules.merge_queue),
        (vec!["test", "lint"], 2, true)
    );
}

#[tokio::test]
async fn an_app_token_knows_its_own_login() {
    let scene = Scene::new();
    let app = scene.host.user_with("github-actions", TokenKind::App);
    scene.repo.grant(&app, Access::Write);
    assert_eq!(scene.client("acme/shop", app.token()).account().await.unwrap(), app.login());
}
