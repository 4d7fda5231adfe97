use orch_testkit::cli::{approval, wait_until};
use serde_json::json;

use crate::{each, reviewed_by, world};

#[test]
fn with_no_records_the_way_to_make_one_is_named() {
    let world = world();
    assert_eq!(world.orch(["list"]).json(0), json!({ "schema": 1, "items": [] }));
    assert!(world.orch(["list"]).exits(0).stdout.contains("orch review"));
    for command in ["show", "log"] {
        let outcome = world.orch([command]).exits(2);
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains("orch review"));
    }
}

#[test]
fn a_listing_is_of_one_repository_and_an_id_works_anywhere() {
    let world = reviewed_by(&approval());
    let ids = [(); 2].map(|()| world.orch(["review"]).json(0)["id"].clone());
    let listed = |args: &[&str]| each(&world.orch(args).json(0)["items"], "id");
    assert_eq!(listed(&["list"]), json!([ids[1], ids[0]]));
    assert_eq!(listed(&["list", "-n", "1"]), json!([ids[1]]));

    world.repo.git(["worktree", "add", "--detach", "../linked"]);
    world.repo.write("../linked/sub/x", "");
    assert_eq!(listed(&["-C", "../linked/sub", "list"]), json!([ids[1], ids[0]]));

    world.repo.clone_as("clone", &[]);
    assert_eq!(listed(&["-C", "../clone", "list"]), json!([]));
    assert_eq!(listed(&["-C", "../clone", "list", "--all"]), json!([ids[1], ids[0]]));
    assert_eq!(
        world.orch(["-C", "../clone", "show", ids[0].as_str().unwrap()]).json(0)["id"],
        ids[0]
    );
}

#[test]
fn open_hands_the_report_to_the_browser() {
    let world = reviewed_by(&approval());
    world.repo.write("a.txt", "changed_marker\n");
    world.orch(["review"]).exits(0);
    let copy = world.scratch("outside").join("seen.html");
    let browser = format!("sh -c 'cp \"$0\" {0}.part && mv {0}.part {0}'", copy.display());
    world.orch(["show", "--open"]).env("BROWSER", browser).exits(0);
    wait_until("the browser has the page", || copy.exists());
    assert!(std::fs::read_to_string(copy).unwrap().contains("changed_marker"));
}
