//! Capturing an agent's work, and clearing up after it.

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
        mess(agent.write("target/stale", "built"));
        lease.release().await.unwrap();

        let (lease, next) = work(&pool, &user).await;
        assert_eq!(tree(&lease).await, lease.start().tree, "mess {index}");
        assert_eq!(next.git(["status", "-sb"]), "## main", "mess {index}");
        assert_eq!([next.read("a.txt"), next.read("src/b.txt")], ["a\n", "b\n"], "mess {index}");
        assert!(!next.path().join("target").exists(), "mess {index}");
        lease.release().await.unwrap();
    }
    assert_eq!(user.git(["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[tokio::test]
async fn the_agents_repository_has_the_users_tags_and_nothing_of_theirs_to_damage() {
    let user = sample();
    user.git(["tag", "-a", "v1", "-m", "One"]);
    user.git(["remote", "add", "origin", "https://me:secret@git.example.com/app.git"]);
    user.write("a.txt", "private\n").git(["stash"]);
    let before = user.fingerprint();

    let (lease, agent) = work(&pool(&user).await, &user).await;
    assert_eq!(agent.git(["describe"]), "v1");
    assert_eq!(agent.git(["remote", "get-url", "origin"]), "https://git.example.com/app.git");
    agent.git(["stash"]);
    agent.try_git(["stash", "pop"]).unwrap_err();
    agent.config("user.name", "Agent").switch("main").write("new.txt", "").commit("Mine");
    agent.remove(".git");

    assert_eq!(files(&user, tree(&lease).await), [".gitignore", "a.txt", "new.txt", "src/b.txt"]);
    assert_eq!(user.fingerprint(), before);
    assert_eq!(user.git(["worktree", "list"]).lines().count(), 1);
}

#[tokio::test]
async fn every_kind_of_edit_is_captured() {
    let user = sample();
    user.write("dos.txt", "one\r\n")
        .write("target/kept", "")
        .write(".env", "")
        .git(["add", "-f", "."]);
    user.write(".gitattributes", "dos.txt text\n").git(["add", ".gitattributes"]);
    user.git(["commit", "-qm", "Add a file that git would normalise"]);
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent
        .write("dos.txt", "one\r\n")
        .write("target/kept", "edit")
        .git(["rm", "-q", "--cached", ".env"]);
    agent.remove("a.txt").write_script("a.txt/run", "true").remove("src");
    std::os::unix::fs::symlink("a.txt", agent.path().join("src")).unwrap();

    let changes = user.git(["diff", "--raw", "--no-renames", "HEAD", tree(&lease).await.as_str()]);
    let changes: Vec<_> = changes
        .lines()
        .map(|it| format!("{} {}", &it[8..14], it.split_once('\t').unwrap().1))
        .collect();
    let expected = [
        "000000 .env",
        "000000 a.txt",
        "100755 a.txt/run",
        "120000 src",
        "000000 src/b.txt",
        "100644 target/kept",
    ];
    assert_eq!(changes, expected);
}

#[tokio::test]
async fn files_follow_a_change_of_their_attributes() {
    let user = sample();
    let pool = pool(&user).await;
    work(&pool, &user).await.0.release().await.unwrap();
    user.write(".gitattributes", "a.txt eol=crlf\n").commit("Use CRLF");
    assert_eq!(work(&pool, &user).await.1.read("a.txt"), "a\r\n");
}

#[tokio::test]
async fn a_filter_finds_its_key_in_the_users_git_folder() {
    let user = sample();
    let cipher = r#"key=$(cat "$(git rev-parse --git-dir)/key") && tr a-z "$key""#;
    user.write(".git/key", "n-za-m").config("filter.crypt.required", "true");
    user.config("filter.crypt.clean", cipher).config("filter.crypt.smudge", cipher);
    user.write(".gitattributes", "*.enc filter=crypt\n").write("k.enc", "plain").commit("Add");

    let (lease, agent) = work(&pool(&user).await, &user).await;
    assert_eq!((agent.read("k.enc"), agent.git(["status", "-s"])), ("plain".into(), "".into()));
    agent.write("k.enc", "abc").commit("Edit");
    assert_eq!(show(&user, tree(&lease).await, "k.enc"), "nop");

    agent.remove("k.enc").write("moved.txt", "plain");
    assert!(lease.snapshot().await.unwrap().defects[0].contains("moved.txt would not be"));
}

#[tokio::test]
async fn a_partial_or_a_shallow_clone_serves() {
    let origin = sample();
    origin.config("uploadpack.allowFilter", "true").write("a.txt", "second\n").commit("Edit");
    for (name, option) in [("partial", "--filter=blob:none"), ("shallow", "--depth=1")] {
        let user = origin.clone_as(name, &[option]);
        let (lease, agent) = work(&pool(&user).await, &user).await;
        agent.write("a.txt", "third\n").commit("Mine");
        assert!(agent.git(["log", "-p"]).contains("+second"), "{name}");
        assert_eq!(show(&user, tree(&lease).await, "a.txt"), "third");
    }
}

#[tokio::test]
async fn work_is_captured_even_if_the_agent_commits_and_switches_branch() {
    let user = sample();
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent.write("committed.txt", "").remove("a.txt").commit("Mine");
    agent.branch("x").write("later.txt", "").write("target/kept", "").write("target/out", "");
    agent.git(["add", "-f", "target/kept"]);

    let expected = [".gitignore", "committed.txt", "later.txt", "src/b.txt", "target/kept"];
    assert_eq!(files(&user, tree(&lease).await), expected);
}

#[tokio::test]
async fn half_done_work_is_refused() {
    let user = sample();
    let pool = pool(&user).await;
    let (lease, agent) = work(&pool, &user).await;
    leave_a_rebase(&agent);
    assert!(lease.snapshot().await.unwrap().defects[0].contains("`git rebase` was left half done"));

    let (lease, agent) = work(&pool, &user).await;
    leave_a_conflict(&agent);
    assert!(lease.snapshot().await.unwrap().defects[0].contains("unresolved in \"a.txt\""));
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
    assert_eq!(files(&user, tree(&lease).await), expected);
}

#[tokio::test]
async fn copied_files_never_enter_a_commit() {
    let user = sample();
    let pool = pool(&user).await;
    let (mut lease, agent) = work(&pool, &user).await;
    lease.never_commit(&[".env", "keys", "absent"].map(String::from)).unwrap();
    lease.begin_work(hidden("rescue")).await.unwrap();
    agent.write(".env", "secret").write("keys/id", "secret");
    assert_eq!(tree(&lease).await, lease.start().tree);

    agent.write("work.txt", "").git(["add", "-f", "."]);
    let expected = [".gitignore", "a.txt", "src/b.txt", "work.txt"];
    assert_eq!(files(&user, tree(&lease).await), expected);
    drop(lease);

    let (_lease, next) = work(&pool, &user).await;
    assert_eq!(files(&user, "refs/orch/rescue"), expected);
    assert_eq!(files(&user, "refs/orch/rescue^2"), [] as [&str; 0]);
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
    let tree = tree(&lease).await;
    assert_eq!(
        [show(&user, &tree, "docs/k.enc"), show(&user, &tree, "other/new.txt")],
        ["nop", "new"]
    );
    assert_eq!(user.fingerprint(), before);
}

#[tokio::test]
async fn config_that_an_agent_plants_is_not_obeyed() {
    let user = sample();
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent.git(["config", "filter.planted.clean", "echo ran"]);
    agent.write(".gitattributes", "a.txt filter=planted\n").write("a.txt", "edit\n");

    assert_eq!(show(&user, tree(&lease).await, "a.txt"), "edit");
}
