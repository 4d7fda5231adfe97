//! `orch review PR`.

use orch_testkit::github::{Commit, Fault};

use super::{AFTER, Scene, answer, assert_has, overcharge};

#[test]
fn from_anywhere_the_reviewer_gets_the_text_the_diff_and_a_checkout() {
    let scene = Scene::new();
    scene.repo.configure(|settings| settings.private = true);
    scene.pull.set_body("Asked for by sales.");
    scene.repo.push(&scene.author, "main", [("later.txt", "not part of it\n")]);
    let script =
        format!("cp pay.py $SHARED/seen; {}", orch_testkit::cli::say(&answer([overcharge()])));
    scene.world.rescript("critic", &script);

    let outside = scene.world.scratch("outside").display().to_string();
    let review = scene.orch("review", &["-C", &outside]).json(1);
    assert_eq!(
        (&review["head"], &review["pr"]),
        (&scene.pull.head().into(), &"acme/shop#1".into())
    );
    assert_eq!(review["files"].as_array().unwrap().len(), 2);
    assert_has(&scene.prompts()[0], &["Double the price", "Asked for by sales.", "amount * 2"]);
    assert_eq!(std::fs::read_to_string(scene.world.scratch("shared").join("seen")).unwrap(), AFTER);
    assert!(scene.pull.reviews().is_empty());
}

#[test]
fn in_a_clone_a_forks_number_is_enough_and_the_checkout_is_left_alone() {
    let scene = Scene::new();
    let stranger = scene.github.user("stranger");
    let head = scene.repo.fork(&stranger).push(&stranger, "gift", [("gift.txt", "from a fork\n")]);
    scene.repo.open_pull(&stranger, "stranger:gift", "A gift").delete_fork();
    let dir = scene.clone();
    let clone = scene.world.repo.at(&dir);
    let before = clone.fingerprint();

    for name in ["2", "#2", "Acme/Shop#2"] {
        assert_eq!(scene.world.orch(["-C", &dir, "review", name]).json(0)["head"], head);
    }
    assert_eq!((scene.prompts().len(), clone.fingerprint()), (1, before));
}

#[test]
fn a_shallow_clone_stays_shallow() {
    let scene = Scene::new();
    scene.repo.push(&scene.author, "main", [("later.txt", "later\n")]);
    let clone = scene.world.repo.at(scene.world.scratch("shallow"));
    clone.git(["clone", "--quiet", "--depth=1", &scene.repo.clone_url(), "."]);
    let review =
        scene.world.orch(["-C", &clone.path().display().to_string(), "review", "1"]).json(0);
    assert_eq!(review["files"].as_array().unwrap().len(), 2);
    assert_eq!(clone.git(["rev-list", "--all", "--count"]), "1");
}

#[test]
fn a_merged_pull_request_still_has_its_change() {
    let scene = Scene::new();
    scene.pull.merge(&scene.author);
    assert_eq!(scene.orch("review", &[]).json(0)["files"].as_array().unwrap().len(), 2);
}

#[test]
fn past_the_hosts_limit_on_diffs_every_file_is_read_and_remembered() {
    let mut scene = Scene::new();
    let write = |commit: Commit, n| commit.write(&format!("many/{n}.txt"), format!("text {n}.\n"));
    scene.pull.push(&scene.author, (0..301).fold(Commit::new("Many"), write));
    scene.answers(&answer([overcharge()])).orch("review", &["--post"]).exits(1);
    let prompts = scene.prompts().concat();
    assert!((0..301).all(|n| prompts.contains(&format!("text {n}."))));
    assert_eq!(scene.pull.review_comments().len(), 1);

    scene.fresh_machine();
    scene.orch("review", &[]).exits(1);
    assert!(scene.prompts().is_empty());
}

#[test]
fn the_change_does_not_set_its_own_rules() {
    let scene = Scene::new();
    scene.pull.push(&scene.author, [("orch.toml", "[review]\nexclude = ['*.py']\n")]);
    scene.orch("review", &[]).exits(0);
    assert_has(&scene.prompts()[0], &["amount * 2"]);
}

#[test]
fn a_rate_limit_is_waited_out_in_plain_sight_and_the_wait_can_be_cancelled() {
    let scene = Scene::new();
    scene.github.when("GET pulls/1").fail(Fault::SecondaryLimit { retry_after: Some(1) });
    assert_has(&scene.orch("review", &[]).exits(0).stderr, &["rate limit", "trying again in"]);

    let asked = scene.github.requests("GET pulls/1").len();
    scene.github.when("GET pulls/1").fail(Fault::PrimaryLimit { resets_in: 3_000 });
    let running = scene.orch("review", &[]).spawn();
    let has_asked = || scene.github.requests("GET pulls/1").len() > asked;
    orch_testkit::cli::wait_until("the host has refused", has_asked);
    running.signal("INT");
    running.exits(130);
}
