//! Files and attributes as of a commit.

use std::os::unix::fs::symlink;

use orch_git::Error;

use crate::*;

#[tokio::test]
async fn one_read_returns_the_files_that_exist() {
    let user = sample();
    user.write("é/a b.txt", "odd").write("new\nline", "two\nlines").write("empty", "");
    symlink("src/b.txt", user.path().join("inside")).unwrap();
    symlink("/etc/passwd", user.path().join("outside")).unwrap();
    symlink("nowhere", user.path().join("dangling")).unwrap();
    user.git(["update-index", "--add", "--cacheinfo", &format!("160000,{},sub", "1".repeat(40))]);
    std::fs::create_dir(user.path().join("sub")).unwrap();
    let head = id(user.commit("More"));
    user.write("a.txt", "not committed");
    let repo = open(&user).await;

    let absent = ["no\nsuch 3", "outside", "dangling", "src", "sub", "../a.txt", "a.txt/x", ""];
    let present = ["./a.txt", "empty", "inside", "new\nline", "é/a b.txt"];
    let found = repo.read_files(&head, &[&absent[..], &present[..]].concat()).await.unwrap();
    assert_eq!(found.keys().collect::<Vec<_>>(), present);
    let contents: Vec<_> = found.into_values().map(|c| String::from_utf8(c).unwrap()).collect();
    assert_eq!(contents, ["a\n", "", "b\n", "two\nlines", "odd"]);

    let listed = repo.list_paths(&head).await.unwrap();
    assert!(listed.contains(&"é/a b.txt".into()) && listed.contains(&"new\nline".into()));
    assert_eq!(listed.len(), 10);
}

#[tokio::test]
async fn an_unknown_commit_is_not_an_empty_one() {
    let user = sample();
    let read = open(&user).await.read_file(&id("1".repeat(40)), "orch.toml").await;
    assert!(matches!(read, Err(Error::UnknownRevision(_))));
}

#[tokio::test]
async fn attributes_come_from_the_named_commit_alone() {
    let user = sample();
    user.write(".gitattributes", "*.gen linguist-generated\r\n*.dat binary\r\n");
    user.write(
        "web/.gitattributes",
        "dist/** linguist-generated=true\nown.gen -linguist-generated\n",
    );
    let base = id(user.commit("Rules"));
    user.write(".gitattributes", "* -diff linguist-generated\n").commit("Hide everything");
    user.write(".git/info/attributes", "a.txt -diff\n");
    let repo = open(&user).await;

    let paths = ["a.txt", "x.gen", "x.dat", "web/dist/app.js", "web/own.gen"];
    let found = repo.attributes(&base, &paths).await.unwrap();
    let found: Vec<_> = found.iter().map(|(path, a)| (&**path, a.generated, a.no_diff)).collect();
    assert_eq!(
        found,
        [("web/dist/app.js", true, false), ("x.dat", false, true), ("x.gen", true, false)]
    );
}
