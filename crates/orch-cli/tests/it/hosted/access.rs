//! Which token goes where, and what is said when a pull request cannot be had.

use orch_testkit::{cli::approval, github::GitHub};

use super::{Scene, assert_has};

#[test]
fn a_wrong_number_is_told_from_missing_access_and_a_bad_token() {
    let scene = Scene::new();
    let wrong = scene.world.orch(["review", &format!("{}/pull/9", scene.repo.url())]).exits(2);
    assert_has(&wrong.stderr, &["pull request acme/shop#9 does not exist"]);

    scene.repo.configure(|settings| settings.private = true);
    let stranger = scene.github.user("stranger");
    for (token, message) in [
        ("", "is private and no token was given"),
        (stranger.token(), "is private and the token has no access"),
        ("expired", "needs a valid token"),
    ] {
        assert_has(&scene.orch("review", &[]).env("HOST_TOKEN", token).exits(4).stderr, &[message]);
    }
    assert_has(&scene.world.orch(["review", "1"]).exits(2).stderr, &["no git remote"]);
    assert_has(&scene.world.orch(["review", "shop#1"]).exits(2).stderr, &["not a pull request"]);
}

#[test]
fn a_public_pull_request_needs_a_token_only_for_posting() {
    let scene = Scene::new();
    let refused = scene.orch("review", &["--post"]).env("HOST_TOKEN", "").exits(2);
    assert_has(&refused.stderr, &["set HOST_TOKEN"]);
    assert!(scene.prompts().is_empty());
    scene.orch("review", &[]).env("HOST_TOKEN", "").exits(0);
}

#[test]
fn a_host_that_is_not_configured_is_not_contacted() {
    let (scene, other) = (Scene::new(), GitHub::start());
    let url = format!("{}/acme/shop/pull/1", other.url());
    for command in ["review", "merge"] {
        let refused = scene.world.orch([command, &url]).env("GH_TOKEN", scene.me.token()).exits(2);
        assert_has(&refused.stderr, &[&format!("[forges.\"{}\"]", other.host())]);
    }
    assert!(other.requests("*").is_empty());
}

#[test]
fn the_customary_variables_go_only_to_the_server_that_they_are_for() {
    let scene = Scene::new();
    let world = crate::world();
    let (url, api) = (scene.github.url(), scene.github.api_url());
    world.reviewer("critic", &approval());
    world.settings(&format!("[forges.'{url}/']\nkind = 'github'\napi_url = '{api}'"));
    let review = || world.orch(["review", &scene.pull.url()]).env("GITHUB_TOKEN", scene.me.token());
    let had_the_token = || scene.github.requests("*").iter().any(|it| it.login.is_some());

    review().env("GH_ENTERPRISE_TOKEN", scene.me.token()).exits(0);
    assert!(!had_the_token());
    review().env("GITHUB_SERVER_URL", &url).exits(0);
    assert!(had_the_token());
}

#[test]
fn the_login_of_gh_is_used_for_its_own_host() {
    let scene = Scene::new();
    let (world, host) = (crate::world(), scene.github.host());
    let gh = format!("test \"$*\" = 'auth token --hostname {host}' && echo {}", scene.me.token());
    world.repo.write_script(world.scratch("bin").join("gh"), &gh);
    world.reviewer("critic", &approval());
    world.settings(&format!(
        "[forges.'{host}']\nkind = 'github'\napi_url = '{}'",
        scene.github.api_url()
    ));
    world.orch(["review", &scene.pull.url(), "--post"]).exits(0);
    assert_eq!(scene.pull.reviews()[0].author, "me");
}

#[test]
fn the_reviewer_gets_no_token_and_none_is_stored() {
    let scene = Scene::new();
    scene.repo.configure(|settings| settings.private = true);
    let script = format!("env >$SHARED/env; {}", orch_testkit::cli::say(&approval()));
    scene.world.rescript("critic", &script);
    scene.orch("review", &[]).exits(0);

    let mut grep = scene.world.command("grep");
    grep.args(["-rlE", &format!("{}|Authorization", scene.me.token())]);
    let found = grep.args([scene.world.home(), scene.world.scratch("shared")]).output().unwrap();
    assert_eq!((found.status.code(), &*String::from_utf8_lossy(&found.stdout)), (Some(1), ""));
}
