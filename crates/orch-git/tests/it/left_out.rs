//! What an agent writes and git cannot take is named and kept.

use orch_git::Work;

use crate::*;

/// Each omission, marked with `!` if it goes back to the agent.
fn omitted(work: &Work) -> Vec<String> {
    let mark = |may_be_work| if may_be_work { "!" } else { "" };
    let mut all: Vec<_> =
        work.omitted.iter().map(|it| format!("{}{}", mark(it.may_be_work), it.text)).collect();
    all.sort();
    all
}

#[tokio::test]
async fn ignored_files_are_named_and_kept_unless_they_are_caches() {
    let user = TestRepo::with_files([
        (".gitignore", "build/\n*.log\nweb/node_modules\n"),
        ("web/package.json", ""),
        ("tests/node_modules/a.js", ""),
    ]);
    let (lease, agent) = work(&pool(&user).await, &user).await;
    let caches = ["__pycache__/a.pyc", "out/CACHEDIR.TAG", "out/big", "web/node_modules/x/y.js"];
    let others = [
        "tools/build/steps.py",
        "run.log",
        "node_modules/x/y.js",
        "tests/node_modules/b.js",
        ":odd",
    ];
    caches.iter().chain(&others).for_each(|path| _ = agent.write(path, "text"));
    (0..9).for_each(|n| _ = agent.write(format!("build/{n}.js"), ""));
    agent.write("tools/build/program", b"\x7fELF").git(["add", "-A"]);

    let work = lease.snapshot().await.unwrap();
    let expected = [
        "!node_modules/ (installed packages, which nothing ignores)",
        "!tools/build/steps.py (git ignores it)",
        "build/ (9 files; git ignores it)",
        "run.log (git ignores it)",
        "tools/build/program (git ignores it)",
    ];
    assert_eq!(omitted(&work), expected);
    assert_eq!(
        files(&user, &work.tree),
        [
            ".gitignore",
            ":odd",
            "tests/node_modules/a.js",
            "tests/node_modules/b.js",
            "web/package.json"
        ]
    );
    assert_eq!(show(&user, work.kept.unwrap(), "tools/build/steps.py"), "text");
}

#[tokio::test]
async fn a_stash_or_a_branch_is_kept_unless_the_files_have_its_changes() {
    let user = sample();
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent.write("a.txt", "applied").write("new.txt", "").git(["stash", "-u"]);
    agent.git(["stash", "apply"]);
    assert_eq!(lease.snapshot().await.unwrap().kept, None);

    let side = agent.branch("side").commit("On the side");
    agent.switch("main");
    for _ in ["imported", "known"] {
        let work = lease.snapshot().await.unwrap();
        let omitted = omitted(&work);
        assert!(
            omitted[0].starts_with("!a stash") && omitted[0].contains("new.txt"),
            "{omitted:?}"
        );
        assert!(omitted[1].starts_with("!the branch side"), "{omitted:?}");
        user.git(["merge-base", "--is-ancestor", &side, work.kept.unwrap().as_str()]);
    }
    assert_eq!(show(&user, side, "a.txt"), "applied");
}

#[tokio::test]
async fn an_interrupted_turn_gets_its_ignored_files_back() {
    let user = sample();
    let pool = pool(&user).await;
    work(&pool, &user).await.1.write("src/target/needed.c", "text");
    pool.clean().await.unwrap();

    let rescued = pool.repo().read_ref(&hidden("rescue")).await.unwrap().unwrap();
    let mut lease = pool.writer(Checkout::for_agent(rescued.commit)).await.unwrap();
    lease.begin_work(hidden("rescue")).await.unwrap();
    assert_eq!(inside(&user, &lease).read("src/target/needed.c"), "text");
    assert_eq!(
        omitted(&lease.snapshot().await.unwrap()),
        ["!src/target/needed.c (git ignores it)"]
    );
}

#[tokio::test]
async fn a_detached_commit_a_worktree_and_a_fixture_that_looks_installed_are_kept() {
    let user = TestRepo::with_files([(".gitignore", "node_modules/\n")]);
    let (lease, agent) = work(&pool(&user).await, &user).await;
    agent.git(["checkout", "--detach"]);
    let detached = agent.write("lost.txt", "").commit("Detached");
    agent.switch("main").git(["worktree", "add", "-q", "--detach", "copy"]);
    agent.write("test/fixtures/node_modules/p/index.js", "");

    let work = lease.snapshot().await.unwrap();
    let omitted = omitted(&work);
    assert!(omitted[0].starts_with("!a detached HEAD"), "{omitted:?}");
    assert_eq!(
        omitted[1..],
        [
            "!copy/.gitignore (a git worktree)",
            "!test/fixtures/node_modules/p/index.js (git ignores it)"
        ]
    );
    assert_eq!(work.tree, lease.start().tree);
    user.git(["merge-base", "--is-ancestor", &detached, work.kept.unwrap().as_str()]);
}

#[tokio::test]
async fn a_later_attempt_answers_for_what_an_earlier_one_left() {
    let user = sample();
    let pool = pool(&user).await;
    let (lease, agent) = work(&pool, &user).await;
    agent.write("a.txt", "stashed\n").git(["stash"]);
    agent.write("a.txt", "committed\n").commit("Mine");
    agent.try_git(["stash", "pop"]).unwrap_err();
    std::os::unix::fs::symlink(agent.path().join("src"), agent.path().join("link")).unwrap();
    drop(lease);

    for _ in ["second", "third"] {
        pool.rescue().await.unwrap();
        let rescued = pool.repo().read_ref(&hidden("rescue")).await.unwrap().unwrap();
        let mut lease = pool.writer(Checkout::for_agent(rescued.commit)).await.unwrap();
        lease.begin_work(hidden("rescue")).await.unwrap();
        let work = lease.snapshot().await.unwrap();
        let [link, markers] = &work.defects[..] else { panic!("{work:?}") };
        assert!(link.contains("symlink link") && markers.contains("a.txt"), "{work:?}");
        assert!(omitted(&work)[0].contains("`git stash apply "), "{work:?}");
    }
}
