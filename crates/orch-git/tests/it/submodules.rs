//! Submodules in a workspace.

use crate::*;

/// A clone whose submodule `lib` is not checked out, the library, and a pool that may fetch it.
async fn project() -> (TestRepo, TestRepo, Pool) {
    let (origin, library) = (sample(), TestRepo::with_files([("lib.txt", "v1\n")]));
    origin.git([
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        &library.url(),
        "lib",
    ]);
    origin.commit("Add a submodule");
    let user = origin.clone_as("user", &[]);
    let launcher = with_global_config(&user, "[protocol \"file\"]\nallow = always\n");
    let pool = Pool::new(open_with(user.path(), launcher).await, user.scratch("pool"));
    (user, library, pool)
}

#[tokio::test]
async fn they_are_filled_in_and_reset_without_a_change_to_the_config() {
    let (user, _library, pool) = project().await;
    let before = user.fingerprint();

    let (lease, agent) = work(&pool, &user).await;
    assert_eq!(agent.read("lib/lib.txt"), "v1\n");
    agent.git(["submodule", "update", "--init", "--recursive"]);
    assert_eq!(tree(&lease).await, lease.start().tree);
    agent.write("lib/lib.txt", "edited\n").write("lib/new.txt", "");
    assert_eq!(lease.changed_files().await.unwrap(), ["lib/lib.txt"]);
    assert!(lease.snapshot().await.unwrap().defects[0].contains("inside the submodule lib"));
    lease.release().await.unwrap();

    let (lease, next) = work(&pool, &user).await;
    assert_eq!((next.read("lib/lib.txt"), next.git(["status", "-s"])), ("v1\n".into(), "".into()));
    lease.release().await.unwrap();
    assert_eq!(pool.clean().await.unwrap().removed, [next.path()]);
    assert_eq!(user.fingerprint(), before);
}

#[tokio::test]
async fn a_commit_inside_one_is_a_defect_and_is_kept_in_the_users_copy() {
    let (user, _library, pool) = project().await;
    user.git(["-c", "protocol.file.allow=always", "submodule", "update", "--init"]);
    let (lease, agent) = work(&pool, &user).await;
    let commit = agent.at(agent.path().join("lib")).write("lib.txt", "mine\n").commit("Mine");
    agent.commit("Point at it");

    let work = lease.snapshot().await.unwrap();
    assert_eq!((work.defects.len(), &work.tree), (1, &lease.start().tree));
    drop(lease);
    pool.clean().await.unwrap();
    let copy = user.at(user.path().join("lib"));
    assert!(copy.git(["for-each-ref", "--contains", &commit]).contains("refs/orch/kept/"));
    assert_eq!(copy.read("lib.txt"), "v1\n");
}

#[tokio::test]
async fn one_may_be_moved_to_a_published_commit_or_replaced_by_plain_files() {
    let (user, library, pool) = project().await;
    let (lease, agent) = work(&pool, &user).await;
    let newer = library.write("lib.txt", "v2\n").write("more.txt", "").commit("Release");
    let inner = agent.at(agent.path().join("lib"));
    inner.git(["fetch", "-q", "origin", "+refs/heads/*:refs/remotes/origin/*"]);
    inner.switch(&newer);
    assert_eq!(user.git(["rev-parse", &format!("{}:lib", tree(&lease).await)]), newer);

    agent.git(["rm", "-q", "--cached", "-f", "lib"]);
    inner.remove(".git");
    assert_eq!(show(&user, tree(&lease).await, "lib/lib.txt"), "v2");
}

#[tokio::test]
async fn output_inside_one_is_only_named_and_a_wrong_url_is_a_defect() {
    let (user, _library, pool) = project().await;
    let (lease, agent) = work(&pool, &user).await;
    agent.write("lib/lib.o", "");
    let work = lease.snapshot().await.unwrap();
    assert_eq!(
        (&*work.omitted[0].text, work.omitted[0].may_be_work),
        ("lib/lib.o (inside a submodule)", false)
    );
    assert_eq!(work.defects, [] as [&str; 0]);

    agent.git(["config", "-f", ".gitmodules", "submodule.lib.url", "../mistyped"]);
    assert!(lease.snapshot().await.unwrap().defects[0].contains("could not get the submodule lib"));
}
