//! The linked worktrees of the first release.

use crate::*;

#[tokio::test]
async fn one_is_cleared_away_at_the_next_lease_and_its_work_is_kept() {
    let user = sample();
    let pool = pool(&user).await;
    let theirs = user.scratch("theirs");
    user.git(["worktree", "add", "-q", theirs.to_str().unwrap()]);
    let worktrees = user.git(["worktree", "list"]);
    user.write("a.txt", "private\n").git(["stash"]);

    let old = user.at(user.scratch("pool").join(pool.repo().key()).join("writer-3"));
    user.git(["worktree", "add", "-q", "--detach", old.path().to_str().unwrap()]);
    let (slot, start) = (old.path().with_extension("slot"), pool.repo().head().await.unwrap());
    let terms = serde_json::json!({"start": start, "rescue": "refs/orch/old", "copied": [".env"]});
    user.write(slot.join("lease.json"), terms.to_string())
        .write(slot.join("gitfile"), old.read(".git"));
    old.write("a.txt", "edit").write("new.txt", "").write(".env", "secret").remove("src/b.txt");

    pool.reviewer(&start.commit, &["x"]).await.unwrap();

    assert_eq!(user.git(["worktree", "list"]), worktrees);
    assert_eq!(files(&user, "refs/orch/old"), [".gitignore", "a.txt", "new.txt"]);
    assert_eq!(show(&user, "refs/orch/old", "a.txt"), "edit");
    assert_eq!(
        user.git(["rev-list", "--count", "refs/orch/old^2"]),
        "1",
        "the user's stash is not kept"
    );
}
