//! Capturing an agent's work, and clearing up after it.

use orch_git::Error;

use crate::*;

/// Leaves two commits of work, and a rebase that has stopped between them.
pub(crate) fn leave_a_rebase(agent: &TestRepo) {
    agent.write("one.txt", "1\n").commit("One");
    agent.write("two.txt", "2\n").commit("Two");
    agent.try_git(["rebase", "--exec", "false", "HEAD~2"]).unwrap_err();
}

fn leave_a_conflict(agent: &TestRepo) {
    let theirs = agent.write("a.txt", "theirs\n").commit("Theirs");
    agent.switch("HEAD~1").write("a.txt", "ours\n").commit("Ours");
    agent.try_git(["merge", &theirs]).unwrap_err();
}

#[tokio::test]
async fn the_next_user_starts_clean_whatever_the_last_one_did() {
    let messes: [fn(&TestRepo); 10] = [
        |agent| {
            drop(agent.write("a.txt", "edit").write("new/file", "").git(["init", "-q", "nested"]))
        },
        |agent| drop(agent.branch("mine").write("a.txt", "edit").commit("Mine")),
        leave_a_rebase,
        leave_a_conflict,
        |agent| {
            drop(
                agent.git(["update-index", "--skip-worktree", "a.txt"])
                    + &agent.write("a.txt", "x").head(),
            )
        },
        |agent| {
            drop(
                agent.git(["update-index", "--assume-unchanged", "a.txt"])
                    + &agent.write("a.txt", "x").head(),
            )
        },
        |agent| drop(agent.git(["sparse-checkout", "set", "elsewhere"])),
        |agent| drop(agent.write(agent.git(["rev-parse", "--git-path", "index.lock"]), "").head()),
        |agent| drop(agent.write("web/.gitignore", "deps\n").write("web/deps/big.js", "").head()),
        |agent| drop(agent.write(".gitignore", "junk\n").write("junk", "").head()),
    ];
    let user = sample();
    let pool = pool(&user).await;
    for (index, mess) in messes.iter().enumerate() {
        let (lease, agent) = work(&pool, &user).await;
        mess(agent.write("target/warm", "built"));
        lease.release().unwrap();

        let (lease, next) = work(&pool, &user).await;
        assert_eq!(lease.snapshot().await.unwrap(), lease.start().tree, "mess {index}");
        assert_eq!(next.git(["status", "-sb"]), "## HEAD (no branch)", "mess {index}");
        assert_eq!([next.read("a.txt"), next.read("src/b.txt")], ["a\n", "b\n"], "mess {index}");
        assert_eq!(next.read("target/warm"), "built", "mess {index}");
    }
    assert_eq!(show(&user, "mine", "a.txt"), "edit");
}

#[tokio::test]
async fn pristine_drops_ignored_files_and_the_notes_about_them() {
    let user = sample();
    let pool = pool(&user).await;
    let checkout = Checkout::disposable(id(user.head()));
    let lease = pool.writer(checkout.clone()).await.unwrap();
    let left = [lease.path().join("target/out"), lease.state_dir().join("setup")];
    user.write(&left[0], "").write(&left[1], "");
    drop(lease);

    pool.writer(checkout.clone()).await.unwrap();
    assert!(left.iter().all(|path| path.exists()));
    let lease = pool.writer(checkout.pristine()).await.unwrap();
    assert!(!left.iter().any(|path| path.exists()) && lease.state_dir().is_dir());
}

#[tokio::test]
async fn work_is_captured_even_if_the_agent_commits_and_switches_branch() {
    let user = sample();
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent.write("committed.txt", "").remove("a.txt").commit("Mine");
    agent.branch("x").write("later.txt", "").write("target/kept", "").write("target/out", "");
    agent.git(["add", "-f", "target/kept"]);

    let expected = [".gitignore", "committed.txt", "later.txt", "src/b.txt", "target/kept"];
    assert_eq!(files(&user, lease.snapshot().await.unwrap()), expected);
}

#[tokio::test]
async fn half_done_work_is_refused() {
    let user = sample();
    let pool = pool(&user).await;
    let (lease, agent) = work(&pool, &user).await;
    leave_a_rebase(&agent);
    assert!(matches!(lease.snapshot().await, Err(Error::Unfinished("rebase"))));

    let (lease, agent) = work(&pool, &user).await;
    leave_a_conflict(&agent);
    assert!(matches!(lease.snapshot().await, Err(Error::Unmerged(paths)) if paths == ["a.txt"]));
}

#[tokio::test]
async fn a_nested_repository_becomes_a_folder() {
    let user = sample();
    let (lease, agent) = work(&pool(&user).await, &user).await;
    let nest = |name: &str| {
        agent.git(["init", "-q", name]);
        let nested = agent.at(agent.path().join(name));
        nested.config("user.name", "A").config("user.email", "a@example.com").write("f", "");
        nested
    };
    nest("staged").commit("Start");
    agent.git(["add", "staged"]);
    nest("committed").commit("Start");
    nest("committed/empty");

    let expected =
        [".gitignore", "a.txt", "committed/empty/f", "committed/f", "src/b.txt", "staged/f"];
    assert_eq!(files(&user, lease.snapshot().await.unwrap()), expected);
}

#[tokio::test]
async fn copied_files_never_enter_a_commit() {
    let user = sample();
    let pool = pool(&user).await;
    let (mut lease, agent) = work(&pool, &user).await;
    lease.never_commit([".env", "keys", "a.txt", "absent"]).unwrap();
    agent.write(".env", "secret").write("keys/id", "secret").write("a.txt", "local settings");
    assert_eq!(lease.snapshot().await.unwrap(), lease.start().tree);

    agent.write("work.txt", "").git(["add", "-f", "."]);
    let expected = [".gitignore", "a.txt", "src/b.txt", "work.txt"];
    assert_eq!(files(&user, lease.snapshot().await.unwrap()), expected);
    drop(lease);

    let (_lease, next) = work(&pool, &user).await;
    assert_eq!(files(&user, "refs/orch/rescue"), expected);
    assert_eq!(show(&user, "refs/orch/rescue", "a.txt"), "a");
    assert!(!next.path().join(".env").exists());
}

#[tokio::test]
async fn a_workspace_is_whole_and_filtered_though_the_users_checkout_is_sparse() {
    let user = sample();
    let rot13 = "tr a-z n-za-m";
    user.config("filter.rot.clean", rot13).config("filter.rot.smudge", rot13);
    user.write(".gitattributes", "*.enc filter=rot\n").write("docs/k.enc", "plain").commit("Add");
    user.git(["sparse-checkout", "set", "--sparse-index", "src"]);
    let before = user.fingerprint();

    let (lease, agent) = work(&pool(&user).await, &user).await;
    assert_eq!(agent.read("docs/k.enc"), "plain");
    agent.write("docs/k.enc", "abc").write("other/new.txt", "new");
    let tree = lease.snapshot().await.unwrap();
    assert_eq!(
        [show(&user, &tree, "docs/k.enc"), show(&user, &tree, "other/new.txt")],
        ["nop", "new"]
    );
    assert_eq!(user.fingerprint(), before);
}

#[tokio::test]
async fn submodules_are_filled_in_and_reset_without_a_change_to_the_config() {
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
    let before = user.fingerprint();
    let launcher = with_global_config(&user, "[protocol \"file\"]\nallow = always\n");
    let pool = Pool::new(open_with(user.path(), launcher).await, user.scratch("pool"));

    let (lease, agent) = work(&pool, &user).await;
    assert_eq!(agent.read("lib/lib.txt"), "v1\n");
    assert_eq!(lease.snapshot().await.unwrap(), lease.start().tree);
    agent.write("lib/lib.txt", "edited\n").write("lib/new.txt", "");
    assert!(
        matches!(lease.snapshot().await, Err(Error::EditedSubmodule(paths)) if paths == ["lib"])
    );
    lease.release().unwrap();

    let (lease, next) = work(&pool, &user).await;
    assert_eq!((next.read("lib/lib.txt"), next.git(["status", "-s"])), ("v1\n".into(), "".into()));
    lease.release().unwrap();
    assert_eq!(pool.clean().await.unwrap().removed, [next.path()]);
    assert_eq!(user.fingerprint(), before);
}

#[tokio::test]
async fn config_that_an_agent_plants_in_its_admin_folder_is_not_obeyed() {
    let user = sample();
    user.config("extensions.worktreeConfig", "true");
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent.git(["config", "--worktree", "filter.planted.clean", "echo ran"]);
    agent.write(".gitattributes", "a.txt filter=planted\n").write("a.txt", "edit\n");

    assert_eq!(show(&user, lease.snapshot().await.unwrap(), "a.txt"), "edit");
}

#[tokio::test]
async fn a_sandbox_is_told_of_the_workspace_and_the_objects_and_no_more() {
    let user = sample();
    let pool = pool(&user).await;
    let (lease, _) = work(&pool, &user).await;
    let git = user.path().join(".git");

    let writable = [lease.path().into(), git.join("worktrees/writer-0"), git.join("objects")];
    assert_eq!(lease.writable_paths(), writable);
    for path in [user.path().into(), git.join("worktrees/writer-0/commondir"), git] {
        assert!(lease.read_only_paths().contains(&path), "{}", path.display());
    }
    assert!(pool.reviewer(&id(user.head()), &["x"]).await.unwrap().writable_paths().is_empty());
}
