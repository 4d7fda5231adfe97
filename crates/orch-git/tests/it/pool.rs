//! Sharing, healing and cleaning the pool.

use std::collections::HashSet;
use std::fs::{self, File};
use std::time::Duration;

use futures_util::future::try_join_all;
use orch_git::{Error, Uncommitted};
use tokio::time::timeout;

use crate::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn sixteen_tasks_start_at_once_and_again() {
    let user = sample();
    let (base, before) = (id(user.head()), user.fingerprint());
    let mut folders = HashSet::new();
    for round in 0..2 {
        let tasks = (0..16).map(|task| {
            let (user, base) = (user.clone(), base.clone());
            tokio::spawn(async move {
                // A pool of its own shares nothing but files, like another process's.
                let pool = pool(&user).await;
                let lease = pool.writer(Checkout::for_agent(base.clone())).await.unwrap();
                let name = format!("{round}-{task}.txt");
                inside(&user, &lease).write(&name, "work\n");
                let tree = tree(&lease).await;
                let commit = pool
                    .repo()
                    .commit(&tree, std::slice::from_ref(&base), "Work")
                    .await
                    .unwrap()
                    .commit;
                let branch = OwnRef::branch(format!("orch/s/{task}")).unwrap();
                assert_eq!(pool.repo().set_ref(&branch, &commit).await.unwrap(), None);
                assert_eq!(pool.repo().changed_paths(&base, &commit).await.unwrap(), [name]);
                lease
            })
        });
        let leases = try_join_all(tasks).await.unwrap();
        folders.extend(leases.iter().map(|lease| lease.path().to_owned()));
    }
    assert_eq!(folders.len(), 16);
    assert_eq!(user.fingerprint(), before);
}

#[tokio::test]
async fn a_preferred_slot_is_taken_if_it_is_free() {
    let user = sample();
    let pool = pool(&user).await;
    let checkout = Checkout::for_agent(id(user.head()));
    let first = pool.writer(checkout.clone()).await.unwrap();
    let wanted = pool.writer(checkout.clone()).await.unwrap().slot();
    let other = first.slot();
    drop(first);

    let again = pool.writer(checkout.clone().prefer(wanted)).await.unwrap();
    assert_eq!(again.slot(), wanted);
    assert_eq!(pool.writer(checkout.prefer(wanted)).await.unwrap().slot(), other);
}

#[tokio::test]
async fn a_slot_is_not_touched_while_a_keeper_holds_it() {
    let user = sample();
    let pool = pool(&user).await;
    let (lease, agent) = work(&pool, &user).await;
    let keeper = File::create(lease.hold_file()).unwrap();
    keeper.lock_shared().unwrap();
    drop(lease);

    let mut next = Box::pin(work(&pool, &user));
    assert!(timeout(Duration::from_millis(100), &mut next).await.is_err());
    agent.write("last-words.txt", "written while dying");
    keeper.unlock().unwrap();
    next.await;
    assert_eq!(show(&user, "refs/orch/rescue", "last-words.txt"), "written while dying");
}

#[tokio::test]
async fn a_damaged_workspace_heals() {
    let damages: [fn(&TestRepo); 5] = [
        |agent| fs::remove_dir_all(agent.path()).unwrap(),
        |agent| fs::remove_dir_all(agent.path().parent().unwrap()).unwrap(),
        |agent| fs::remove_dir_all(agent.path().with_extension("slot").join("indexes")).unwrap(),
        |agent| drop(agent.remove(".git").git(["init", "-q"])),
        |agent| _ = agent.remove("src").write("src", "a file now"),
    ];
    let user = sample();
    let pool = pool(&user).await;
    for damage in damages {
        let (lease, agent) = work(&pool, &user).await;
        lease.release().await.unwrap();
        damage(agent.write("a.txt", "edited\n"));

        let (_lease, next) = work(&pool, &user).await;
        assert_eq!(next.path(), agent.path());
        assert_eq!((next.read("a.txt"), next.git(["status", "-s"])), ("a\n".into(), "".into()));
        assert_eq!(user.git(["worktree", "list"]).lines().count(), 1);
    }
}

#[tokio::test]
async fn what_was_deleted_under_a_lease_is_named() {
    let user = sample();
    let pool = pool(&user).await;
    let (first, _) = work(&pool, &user).await;
    let (second, _) = work(&pool, &user).await;

    fs::remove_dir_all(first.path()).unwrap();
    assert!(matches!(first.snapshot().await, Err(Error::Gone(path)) if path == first.path()));
    fs::remove_dir_all(user.path()).unwrap();
    assert!(
        matches!(second.snapshot().await, Err(Error::Gone(path)) if path.starts_with(user.path()))
    );
    let next = pool.writer(Checkout::for_agent(first.start().commit.clone())).await;
    assert!(matches!(next, Err(Error::Gone(_))));
    assert!(!user.path().exists());
}

#[tokio::test]
async fn clean_removes_only_our_idle_workspaces() {
    let user = sample();
    let (theirs, unmounted) = (user.scratch("theirs"), user.scratch("unmounted"));
    for path in [&theirs, &unmounted] {
        user.git(["worktree", "add", "-q", path.to_str().unwrap()]);
    }
    fs::remove_dir_all(&unmounted).unwrap();
    let pool = pool(&user).await;
    let (busy, _) = work(&pool, &user).await;
    let worktrees = user.git(["worktree", "list"]);
    let (lease, idle) = work(&pool, &user).await;
    lease.release().await.unwrap();
    let reviewer = pool.reviewer(&id(user.head()), &["x"]).await.unwrap().path().to_owned();

    let cleaned = pool.clean().await.unwrap();
    assert_eq!(cleaned.removed, [idle.path(), &reviewer]);
    assert_eq!(cleaned.busy, [busy.path()]);
    assert!(!idle.path().exists() && !reviewer.exists());
    assert_eq!(user.git(["worktree", "list"]), worktrees);
    assert_eq!(user.git(["branch", "--format=%(refname:short)"]), "main\ntheirs\nunmounted");
}

#[tokio::test]
async fn a_snapshot_of_the_users_checkout_can_be_checked_out() {
    let user = sample();
    let pool = pool(&user).await;
    user.write("new.txt", "untracked\n");
    let snapshot = pool.repo().snapshot(Uncommitted::All).await.unwrap();

    let lease = pool.writer(Checkout::for_agent(snapshot.commit)).await.unwrap();
    assert_eq!(inside(&user, &lease).read("new.txt"), "untracked\n");
}

#[tokio::test]
async fn a_borrowed_commit_is_pinned_until_the_lease_ends() {
    let user = sample();
    let pool = pool(&user).await;
    user.write("a.txt", "uncommitted\n");
    let snapshot = pool.repo().snapshot(Uncommitted::All).await.unwrap().commit;
    let lease = pool.writer(Checkout::for_gates(snapshot)).await.unwrap();

    user.git(["gc", "-q", "--prune=now"]);
    assert_eq!(show(&inside(&user, &lease), "HEAD", "a.txt"), "uncommitted");
    lease.release().await.unwrap();
    assert_eq!(user.git(["for-each-ref", "refs/orch"]), "");
}
