//! Merges in memory.

use orch_git::Error;

use crate::*;

/// A commit on `main` that writes `files`.
fn task(user: &TestRepo, files: &[(&str, &str)]) -> CommitId {
    user.git(["checkout", "-q", "--detach", "main"]);
    for (path, content) in files {
        user.write(path, content);
    }
    let commit = id(user.commit("Task"));
    user.switch("main");
    commit
}

#[tokio::test]
async fn a_merge_is_one_commit_on_the_inputs_that_matter() {
    let user = sample();
    let base = id(user.head());
    let [a, b, c] = ["1.txt", "2.txt", "3.txt"].map(|path| task(&user, &[(path, "x")]));
    let after_a = id(user.switch(a.as_str()).write("4.txt", "x").commit("After a"));
    let before = user.switch("main").fingerprint();
    let repo = open(&user).await;

    let inputs = [base.clone(), c.clone(), a.clone(), b.clone(), after_a.clone(), c.clone()];
    let merged = repo.merge(&inputs).await.unwrap();
    assert_eq!(merged.parents, [c.clone(), b.clone(), after_a.clone()]);
    assert_eq!(merged.conflicts, [] as [&str; 0]);
    let parents = user.git(["log", "-1", "--format=%P", merged.revision.commit.as_str()]);
    assert_eq!(parents, format!("{c} {b} {after_a}"));
    let expected = [".gitignore", "1.txt", "2.txt", "3.txt", "4.txt", "a.txt", "src/b.txt"];
    assert_eq!(files(&user, &merged.revision.tree), expected);
    assert_eq!(user.fingerprint(), before);

    let single = repo.merge(&[a, after_a.clone(), base]).await.unwrap();
    assert_eq!((single.revision.commit, single.parents), (after_a.clone(), vec![after_a]));
    assert!(matches!(repo.merge(&[]).await, Err(Error::NothingToMerge)));
    assert!(matches!(repo.merge(&[b, id("1".repeat(40))]).await, Err(Error::UnknownRevision(_))));
}

#[tokio::test]
async fn conflicts_keep_their_markers_and_the_same_inputs_give_the_same_tree() {
    let user = sample();
    let tasks = [
        task(&user, &[("first.txt", "")]),
        task(&user, &[("a.txt", "one\n")]),
        task(&user, &[("a.txt", "two\n")]),
        task(&user, &[("last.rst", "Title\n=======\n")]),
    ];
    let repo = open(&user).await;
    let merged = repo.merge(&tasks).await.unwrap();

    assert_eq!(merged.conflicts, ["a.txt"]);
    assert!(show(&user, &merged.revision.tree, "a.txt").contains("one\n=======\ntwo\n>>>>>>> "));
    let marked = repo
        .with_conflict_markers(
            &merged.revision.tree,
            &["a.txt", "last.rst", "gone"],
            &merged.parents,
        )
        .await;
    assert_eq!(marked.unwrap(), ["a.txt"]);
    assert!(files(&user, &merged.revision.tree).contains(&"last.rst".into()));

    user.config("merge.conflictStyle", "diff3").write(".gitattributes", "* merge=union\n");
    let later = launcher().env("GIT_COMMITTER_DATE", "2040-01-01T00:00:00Z");
    assert_eq!(open_with(user.path(), later).await.merge(&tasks).await.unwrap(), merged);
}

#[tokio::test]
async fn merge_attributes_and_drivers_come_from_the_commits() {
    let user = sample();
    user.write(".gitattributes", "a.txt merge=union\n")
        .write("src/.gitattributes", "* merge=refuse\n");
    user.write("src/b.txt", "1\n2\n3\n4\n5\n").commit("Rules");
    let ours = task(&user, &[("a.txt", "one\n"), ("src/b.txt", "one\n2\n3\n4\n5\n")]);
    let theirs = task(&user, &[("a.txt", "two\n"), ("src/b.txt", "1\n2\n3\n4\nfive\n")]);
    user.config("merge.refuse.driver", "false").switch("main~1");

    let merged = open(&user).await.merge(&[ours, theirs]).await.unwrap();
    assert_eq!(show(&user, &merged.revision.tree, "a.txt"), "one\ntwo");
    assert_eq!(merged.conflicts, ["src/b.txt"]);
}

#[tokio::test]
async fn a_file_added_to_a_renamed_or_split_folder_is_a_conflict() {
    for (second_home, conflict) in [("lib", "lib/new.txt"), ("other", "src/new.txt")] {
        let user = sample();
        user.write("src/c.txt", "c\n").commit("Another file");
        let added = task(&user, &[("src/new.txt", "new\n")]);
        user.remove("src/b.txt").remove("src/c.txt").write("lib/b.txt", "b\n");
        let moved = id(user.write(format!("{second_home}/c.txt"), "c\n").commit("Move"));

        let merged = open(&user).await.merge(&[moved, added]).await.unwrap();
        assert_eq!(merged.conflicts, [conflict]);
    }
}

// Other systems refuse such names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_conflict_in_a_file_with_a_latin_1_name_is_found_again() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let user = sample();
    let name = OsStr::from_bytes(b"caf\xe9.txt");
    let one = id(user.branch("one").write(name, "one\n").commit("One"));
    let two = id(user.switch("main").write(name, "two\n").commit("Two"));
    let repo = open(&user).await;

    let merged = repo.merge(&[one.clone(), two.clone()]).await.unwrap();
    assert_eq!(merged.conflicts, [r#""caf\351.txt""#]);
    let marked =
        repo.with_conflict_markers(&merged.revision.tree, &merged.conflicts, &merged.parents).await;
    assert_eq!(marked.unwrap(), merged.conflicts);
    let changed = repo.changed_paths(&one, &two).await.unwrap();
    assert!(repo.diff_paths(&one, &two, &changed).await.unwrap().ends_with(b"-one\n+two\n"));
}
