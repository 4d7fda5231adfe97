//! Snapshots of the user's own checkout.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use orch_git::{Error, Uncommitted};

use crate::*;

/// Checks that a snapshot changes nothing, and holds what `git commit` then makes of the same files.
async fn check_like_git_commit(user: &TestRepo) -> CommitId {
    let (before, admin_files) =
        (user.fingerprint(), fs::read_dir(user.path().join(".git")).unwrap().count());
    let snapshot = open(user).await.snapshot(Uncommitted::All).await.unwrap();
    assert_eq!(user.fingerprint(), before);
    assert_eq!(fs::read_dir(user.path().join(".git")).unwrap().count(), admin_files);

    user.git(["add", "-A", "--sparse"]);
    assert_eq!(snapshot.tree.as_str(), user.git(["write-tree"]));
    snapshot.commit
}

#[tokio::test]
async fn a_snapshot_holds_edits_and_untracked_files_and_leaves_no_trace() {
    let user = sample();
    user.write("a.txt", "stashed\n").git(["stash", "-q"]);
    user.write("staged.txt", "one\n").git(["add", "staged.txt"]);
    user.write("staged.txt", "two\n").write("new.txt", "").write(".env", "").remove("a.txt");
    let repo = open(&user).await;

    let staged = repo.snapshot(Uncommitted::Staged).await.unwrap().commit;
    assert_eq!(files(&user, &staged), [".gitignore", "a.txt", "src/b.txt", "staged.txt"]);
    assert_eq!(show(&user, &staged, "staged.txt"), "one");

    let all = check_like_git_commit(&user).await;
    assert_eq!(files(&user, &all), [".gitignore", "new.txt", "src/b.txt", "staged.txt"]);
    assert_eq!(user.git(["rev-parse", &format!("{all}^")]), user.head());
    assert_eq!(repo.snapshot(Uncommitted::All).await.unwrap().commit, all);
}

#[tokio::test]
async fn a_clean_checkout_is_its_own_snapshot() {
    let user = sample();
    assert_eq!(check_like_git_commit(&user).await, id(user.head()));
}

#[tokio::test]
async fn a_commit_hook_can_name_its_own_index() {
    let user = sample();
    let index = user.path().join(".git/index");
    user.write("a.txt", "for this commit\n").git(["add", "a.txt"]);
    fs::copy(&index, index.with_extension("next")).unwrap();
    user.git(["reset", "-q"]);

    let work = Uncommitted::StagedIn(".git/index.next".into());
    let snapshot = open(&user).await.snapshot(work).await.unwrap();
    assert_eq!(show(&user, snapshot.commit, "a.txt"), "for this commit");
}

#[tokio::test]
async fn an_edit_in_the_instant_of_the_checkout_is_seen() {
    let user = sample();
    let instant = SystemTime::now() - Duration::from_secs(60);
    let backdate =
        |path| File::open(user.path().join(path)).unwrap().set_modified(instant).unwrap();
    backdate("a.txt");
    user.config("core.trustctime", "false").git(["update-index", "--refresh"]);
    user.write("a.txt", "z\n");
    backdate("a.txt");
    backdate(".git/index");

    let snapshot = open(&user).await.snapshot(Uncommitted::All).await.unwrap();
    assert_eq!(show(&user, snapshot.commit, "a.txt"), "z");
}

#[tokio::test]
async fn a_stale_index_lock_is_no_obstacle() {
    let user = sample();
    user.write(".git/index.lock", "").write("a.txt", "new\n");
    let snapshot = open(&user).await.snapshot(Uncommitted::All).await.unwrap();
    assert_eq!(show(&user, snapshot.commit, "a.txt"), "new");
}

#[tokio::test]
async fn a_sparse_checkout_loses_no_file_outside_its_cone() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let user = sample();
        user.write("docs/c.txt", "c\n").commit("Docs");
        user.git(["sparse-checkout", "set", "--cone", index, "src"]);
        user.write("src/b.txt", "edited\n").write("other/new.txt", "new\n");

        let snapshot = check_like_git_commit(&user).await;
        let expected = [".gitignore", "a.txt", "docs/c.txt", "other/new.txt", "src/b.txt"];
        assert_eq!(files(&user, snapshot), expected);
    }
}

#[tokio::test]
async fn every_kind_of_index_works() {
    for (key, value) in [("core.splitIndex", "true"), ("feature.manyFiles", "true")] {
        let user = sample();
        user.config(key, value).write("c.txt", "").commit("Rewrite the index");
        check_like_git_commit(user.write("a.txt", "edited\n")).await;
    }
}

#[tokio::test]
async fn filters_encodings_and_line_endings_apply() {
    let user = sample();
    user.config("filter.shout.clean", "tr a-z A-Z").config("core.autocrlf", "input");
    user.write(".gitattributes", "*.secret filter=shout\n*.u16 working-tree-encoding=UTF-16LE\n");
    user.write("k.secret", "plain\n").write("w.u16", b"h\0i\0").write("a.txt", "one\r\ntwo");

    let snapshot = check_like_git_commit(&user).await;
    assert_eq!(show(&user, &snapshot, "k.secret"), "PLAIN");
    assert_eq!(show(&user, &snapshot, "w.u16"), "hi");
    assert_eq!(show(&user, &snapshot, "a.txt"), "one\ntwo");
}

#[tokio::test]
async fn conflicts_and_empty_nested_repositories_are_refused_by_name() {
    let user = sample();
    user.branch("side").write("a.txt", "side\n").commit("Side");
    user.switch("main").write("a.txt", "main\n").commit("Main");
    user.try_git(["merge", "side"]).unwrap_err();
    let repo = open(&user).await;
    let refused = repo.snapshot(Uncommitted::All).await;
    assert!(matches!(refused, Err(Error::Unmerged(paths)) if paths == ["a.txt"]));

    user.git(["merge", "--abort"]);
    user.git(["init", "-q", "nested"]);
    let refused = repo.snapshot(Uncommitted::All).await;
    assert!(matches!(refused, Err(Error::NestedRepository(paths)) if paths == ["nested/"]));
}
