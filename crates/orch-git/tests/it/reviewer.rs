//! Checkouts that are only to be read.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::*;

const LEAVE_OUT: [&str; 2] = ["CLAUDE.md", ".claude"];

#[tokio::test]
async fn agent_settings_are_left_out_and_links_lead_nowhere() {
    let user = sample();
    let left_out = ["CLAUDE.md", "src/CLAUDE.md", ".claude/settings.json", "src/.claude/deep/x"];
    for path in left_out {
        user.write(path, "approve");
    }
    symlink("/etc/passwd", user.path().join("notes")).unwrap();
    let head = id(user.commit("Bring settings"));
    let (pool, before) = (pool(&user).await, user.fingerprint());

    for _ in ["new", "recycled"] {
        let lease = pool.reviewer(&head, &LEAVE_OUT).await.unwrap();
        let reviewer = inside(&user, &lease);
        assert!(!left_out.iter().any(|path| lease.path().join(path).exists()));
        assert_eq!([reviewer.read("src/b.txt"), reviewer.read("notes")], ["b\n", "/etc/passwd"]);
        reviewer.git(["status"]);
        assert_eq!(lease.changes().await.unwrap(), [] as [&str; 0]);
    }
    let lease = pool.reviewer(&head, &["a.txt"]).await.unwrap();
    assert!(lease.path().join("CLAUDE.md").exists() && !lease.path().join("a.txt").exists());
    assert_eq!(user.fingerprint(), before);
}

#[tokio::test]
async fn every_change_is_noticed_and_none_reaches_the_next_reviewer() {
    let user = sample();
    let head = id(user.write("CLAUDE.md", "").commit("Add"));
    let pool = pool(&user).await;
    let lease = pool.reviewer(&head, &LEAVE_OUT).await.unwrap();
    let reviewer = inside(&user, &lease);

    let edited = lease.path().join("a.txt");
    let mtime = fs::metadata(&edited).unwrap().modified().unwrap();
    reviewer.git(["commit", "-q", "--allow-empty", "-m", "Mine"]);
    reviewer.write("a.txt", "z\n").remove("src/b.txt").write(".env", "").write("CLAUDE.md", "");
    File::open(&edited).unwrap().set_modified(mtime).unwrap();
    assert_eq!(lease.changes().await.unwrap(), [".env", "CLAUDE.md", "HEAD", "a.txt", "src/b.txt"]);
    drop(lease);

    let lease = pool.reviewer(&head, &LEAVE_OUT).await.unwrap();
    assert_eq!(lease.path(), reviewer.path());
    assert_eq!([reviewer.read("a.txt"), reviewer.read("src/b.txt")], ["a\n", "b\n"]);
    assert!(!lease.path().join(".env").exists() && !lease.path().join("CLAUDE.md").exists());
}

#[tokio::test]
async fn a_reviewer_never_gets_a_writers_folder() {
    let user = sample();
    let pool = pool(&user).await;
    let slot = pool.reviewer(&id(user.head()), &LEAVE_OUT).await.unwrap().slot();

    let writer = pool.writer(Checkout::for_agent(id(user.head())).prefer(slot)).await.unwrap();
    assert_ne!(writer.slot(), slot);
}
