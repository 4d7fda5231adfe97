//! No work is lost. A lease that is dropped leaves the same files as one whose process is killed.

use crate::writer::leave_a_rebase;
use crate::*;

async fn interrupt(pool: &Pool, user: &TestRepo, content: &str) -> TestRepo {
    let (_lease, agent) = work(pool, user).await;
    agent.write("work.txt", content);
    agent
}

fn rescued(user: &TestRepo) -> String {
    assert_eq!(user.git(["rev-parse", "refs/orch/rescue^1"]), user.head());
    show(user, "refs/orch/rescue", "work.txt")
}

#[tokio::test]
async fn interrupted_work_is_saved_by_rescue_by_the_next_lease_and_by_clean() {
    let user = sample();
    let pool = pool(&user).await;

    interrupt(&pool, &user, "first").await;
    assert_eq!(pool.rescue().await.unwrap(), [hidden("rescue")]);
    assert_eq!(rescued(&user), "first");
    assert_eq!(pool.rescue().await.unwrap(), []);

    let agent = interrupt(&pool, &user, "second").await;
    pool.writer(Checkout::for_agent(id(user.head()))).await.unwrap();
    assert_eq!(rescued(&user), "second");
    assert!(!agent.path().join("work.txt").exists());

    interrupt(&pool, &user, "third").await;
    assert_eq!(pool.clean().await.unwrap().rescued, [hidden("rescue")]);
    user.git(["gc", "-q", "--prune=now"]);
    assert_eq!(rescued(&user), "third");
    assert_eq!(show(&user, "refs/orch/rescue^2^2", "work.txt"), "first");
}

#[tokio::test]
async fn nothing_is_saved_from_a_live_a_released_or_an_untouched_lease() {
    let user = sample();
    let pool = pool(&user).await;
    let (_live, agent) = work(&pool, &user).await;
    agent.write("work.txt", "in progress");
    let (released, agent) = work(&pool, &user).await;
    let untouched = work(&pool, &user).await;
    agent.write("work.txt", "done");
    released.release().await.unwrap();
    drop(untouched);

    assert_eq!(pool.rescue().await.unwrap(), []);
    assert_eq!(user.git(["for-each-ref", "refs/orch/rescue"]), "");
}

#[tokio::test]
async fn the_commits_that_a_rebase_had_yet_to_apply_are_saved() {
    let user = sample();
    let (mut lease, agent) = work(&pool(&user).await, &user).await;
    leave_a_rebase(&agent);

    assert_eq!(lease.save().await.unwrap(), Some(hidden("rescue")));
    assert_eq!(show(&user, "refs/orch/rescue", "one.txt"), "1");
    assert_eq!(show(&user, "refs/orch/rescue^2^", "two.txt"), "2");
}

#[tokio::test]
async fn work_is_saved_even_if_the_agent_deleted_its_repository() {
    let user = sample();
    let pool = pool(&user).await;
    interrupt(&pool, &user, "kept").await.remove(".git");

    pool.rescue().await.unwrap();
    assert_eq!(rescued(&user), "kept");
}

#[tokio::test]
async fn a_workspace_that_cannot_be_saved_is_kept_and_blocks_nobody() {
    let user = sample();
    let pool = pool(&user).await;
    let agent = interrupt(&pool, &user, "precious").await;
    // A ref in the way stands for a full or read-only disk.
    user.git(["update-ref", "refs/orch/rescue/obstacle", "HEAD"]);

    let (lease, other) = work(&pool, &user).await;
    assert_ne!(other.path(), agent.path());
    lease.release().await.unwrap();
    let cleaned = pool.clean().await.unwrap();
    assert_eq!((&*cleaned.kept[0].0, &*cleaned.removed[0]), (agent.path(), other.path()));

    user.git(["update-ref", "-d", "refs/orch/rescue/obstacle"]);
    pool.rescue().await.unwrap();
    assert_eq!(rescued(&user), "precious");
}
