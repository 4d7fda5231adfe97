//! `--link`: pull requests that ship together.

use orch_testkit::github::{Pull, Repo};
use serde_json::json;

use super::{Scene, answer, assert_has, overcharge};

/// A second repository, with a file of the same name, and a reviewer with a finding in each.
fn link(scene: &Scene) -> (Repo, Pull) {
    let repo = scene.github.create_repo("acme/app", [("pay.py", "send(amount)\n")]);
    repo.push(&repo.writer("me"), "cents", [("pay.py", "send(cents)\n")]);
    let pull = repo.open_pull(&scene.me, "cents", "Send cents");
    let mut first = overcharge();
    first["pr"] = "acme/shop#1".into();
    let second = json!({
        "pr": "acme/app#1", "path": "pay.py", "quote": "send(cents)", "severity": "warning",
        "message": "The shop expects whole units.", "suggestion": "send(cents // 100)",
    });
    scene.answers(&answer([first, second]));
    (repo, pull)
}

#[test]
fn the_reviewer_sees_both_and_each_finding_is_posted_only_on_its_own() {
    let mut scene = Scene::new();
    let (app, linked) = link(&scene);
    let flags = ["--link", &linked.url(), "--post"];
    let review = scene.orch("review", &flags).json(1);
    assert_has(&scene.prompts()[0], &["amount * 2", "send(cents)", "Send cents"]);

    for (pull, own, other) in
        [(&scene.pull, "pays twice", "whole units"), (&linked, "whole units", "pays twice")]
    {
        let [comment] = &*pull.review_comments() else { panic!("not one comment") };
        let posted = format!("{}\n{}", pull.reviews()[0].body, comment.body);
        assert_has(&posted, &[own, "changes requested", "Reviewed together with"]);
        assert!(!posted.contains(other), "{posted}");
    }
    scene
        .world
        .orch(["issue", "--finding", review["findings"][1]["id"].as_str().unwrap()])
        .exits(0);
    assert_eq!((scene.repo.issues().len(), app.issues().len()), (0, 1));
    assert_has(
        &scene.world.orch(["merge", review["id"].as_str().unwrap()]).exits(2).stderr,
        &["several"],
    );

    scene.fresh_machine();
    assert_eq!(scene.orch("review", &flags).json(1)["findings"].as_array().unwrap().len(), 2);
    assert_eq!(
        (scene.prompts().len(), scene.pull.reviews().len(), linked.reviews().len()),
        (0, 1, 1)
    );
}

#[test]
fn once_one_head_has_moved_nothing_is_posted_on_either() {
    let scene = Scene::new();
    let (_, linked) = link(&scene);
    scene.orch("review", &["--link", &linked.url()]).exits(1);
    linked.push(&scene.me, [("more.txt", "more\n")]);
    assert_has(&scene.world.orch(["post"]).exits(1).stderr, &["acme/app#1: the head has moved"]);
    assert!(scene.pull.reviews().is_empty() && linked.reviews().is_empty());
}

#[test]
fn a_suggestion_is_applied_only_in_a_checkout_of_its_own_repository() {
    let scene = Scene::new();
    let (app, linked) = link(&scene);
    let review = scene.orch("review", &["--link", &linked.url()]).json(1);
    let (id, in_shop) =
        (review["id"].as_str().unwrap(), review["findings"][0]["id"].as_str().unwrap());
    assert_has(&scene.world.orch(["apply", "--all"]).exits(2).stderr, &["not of this repository"]);

    let clone = scene.world.repo.at(scene.world.scratch("app"));
    app.clone_as(&scene.me, clone.path());
    let dir = clone.switch("cents").path().display().to_string();
    scene.world.orch(["-C", &dir, "apply", id, "--finding", in_shop]).exits(2);
    scene.world.orch(["-C", &dir, "apply", id, "--all"]).exits(0);
    assert_eq!(clone.read("pay.py"), "send(cents // 100)\n");
}

#[test]
fn a_public_pull_request_gets_no_summary_of_a_private_one() {
    let scene = Scene::new();
    let (app, linked) = link(&scene);
    app.configure(|settings| settings.private = true);
    scene.orch("review", &["--link", &linked.url(), "--post"]).exits(1);
    assert_has(&linked.reviews()[0].body, &["Doubles the price.", "acme/shop#1"]);
    let public = scene.bodies().remove(0);
    assert!(
        !["Doubles the price.", "Nothing covers", "acme/app"].iter().any(|it| public.contains(it))
    );
    assert_eq!(scene.pull.review_comments().len(), 1);
}
