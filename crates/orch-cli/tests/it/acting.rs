//! `orch apply`, `dismiss` and `diff`.

use std::fs;

use serde_json::json;

use crate::{each, fault, objection, reviewed_by};

#[test]
fn a_suggestion_replaces_its_whole_quote_wherever_that_has_moved() {
    let fix = json!({ "line": 2, "suggestion": "B\nC\nD" });
    let world = reviewed_by(&objection([fault("f", "b\nc\nd", fix)]));
    world.repo.write("f", "a\nb\nc\nd\ne\n");
    let review = world.orch(["review"]).json(1);
    let finding = review["findings"][0]["id"].as_str().unwrap();

    world.repo.write("f", "new\na\nb\nc\nd\ne\n").write("sub/x", "");
    let id = review["id"].as_str().unwrap();
    let applied = world.orch(["-C", "sub", "apply", id, "--finding", finding]).json(0);
    assert_eq!(world.repo.read("f"), "new\na\nB\nC\nD\ne\n");
    assert_eq!(
        (&applied["applied"], &applied["findings"][0]["state"]),
        (&json!([finding]), &json!("resolved"))
    );
    world.orch(["apply", "--finding", finding]).exits(1);
}

#[test]
fn a_suggestion_that_does_not_fit_is_refused_and_changes_nothing() {
    let fix = || json!({ "suggestion": "fixed" });
    let world = reviewed_by(&objection(
        ["stale", "gone", "link", "../outside/x"].map(|path| fault(path, "bad", fix())),
    ));
    let (repo, outside) = (&world.repo, world.scratch("outside").join("x"));
    fs::write(&outside, "bad\n").unwrap();
    repo.write("stale", "bad\n").write("gone", "bad\n").write("link", "bad\n");
    world.orch(["review"]).exits(1);
    repo.write("stale", "changed\n").remove("gone").remove("link");
    std::os::unix::fs::symlink(&outside, repo.path().join("link")).unwrap();

    let before = repo.fingerprint();
    let answer = world.orch(["apply", "--all"]).json(1);
    assert_eq!(each(&answer["findings"], "state"), json!(["open", "open", "open", "open"]));
    assert_eq!(answer["refused"].as_array().unwrap().len(), 4);
    assert_eq!(
        (repo.fingerprint(), fs::read_to_string(outside).unwrap()),
        (before, "bad\n".into())
    );
}

#[test]
fn of_two_overlapping_suggestions_one_is_written() {
    let world = reviewed_by(&objection([
        fault(
            "f",
            "a\nb",
            json!({ "suggestion": "first", "title": "Leak", "message": "A handle leaks." }),
        ),
        fault(
            "f",
            "b\nc",
            json!({ "suggestion": "second", "severity": "warning", "kind": "performance" }),
        ),
    ]));
    world.repo.write("f", "a\nb\nc\n");
    world.orch(["review"]).exits(1);
    assert_eq!(world.orch(["apply", "--all"]).json(1)["refused"].as_array().unwrap().len(), 1);
    assert_eq!(world.repo.read("f"), "first\nc\n");
}

#[test]
fn a_wrong_finding_reason_or_repository_is_a_usage_error() {
    let world = reviewed_by(&objection([fault("a.txt", "two", json!({ "suggestion": "2" }))]));
    world.repo.write("a.txt", "two\n");
    let review = world.orch(["review"]).json(1);
    let (id, finding) =
        (review["id"].as_str().unwrap(), review["findings"][0]["id"].as_str().unwrap());
    let clone = world.repo.clone_as("clone", &[]);
    for args in [
        &["apply"][..],
        &["apply", "--finding", "f-00000000"],
        &["apply", "--finding", "7"],
        &["dismiss", "--finding", finding, "--reason", " "],
        &["dismiss", "--finding", finding, "--finding", "f-00000000", "--reason", "no"],
        &["-C", clone.path().to_str().unwrap(), "apply", id, "--all"],
        &["cancel"],
    ] {
        world.orch(args).exits(2);
    }
    assert_eq!(world.orch(["show", &id[..3].to_uppercase()]).json(0), review);
}

#[test]
fn diff_gives_what_was_reviewed_whatever_has_happened_since() {
    let world = reviewed_by(&objection([]));
    let repo = &world.repo;
    repo.write("a.txt", "two\r\n").write("sub/b.txt", "three\n").write("subway", "four\n");
    world.orch(["review"]).exits(1);
    repo.git(["stash", "--include-untracked"]);
    repo.write("sub/keep", "");

    let paths = |args: &[&str]| each(&world.orch(args).exits(0).json()["files"], "path");
    assert_eq!(paths(&["diff", "--format", "json", "--", "sub/"]), json!(["sub/b.txt"]));
    assert_eq!(
        paths(&["-C", "sub", "diff", "--format", "json", "--", "../a.txt", "."]),
        json!(["a.txt", "sub/b.txt"])
    );
    let patch = world.scratch("outside").join("patch");
    fs::write(&patch, world.orch(["diff"]).exits(0).stdout).unwrap();
    repo.git(["apply", patch.to_str().unwrap()]);
    assert_eq!((repo.read("a.txt"), repo.read("subway")), ("two\r\n".into(), "four\n".into()));
}
