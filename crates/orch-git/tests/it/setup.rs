//! When set-up runs again, and what stays of it.

use orch_git::{SetupEnd, SetupKey};

use crate::*;

/// Leases a workspace for gates on the user's HEAD, and runs `script` there if it is due.
/// Returns the workspace, and how often the script ran.
async fn set_up(pool: &Pool, user: &TestRepo, script: &str) -> (WriterLease, TestRepo, usize) {
    for runs in 0.. {
        let mut lease = pool.writer(Checkout::for_gates(id(user.head()))).await.unwrap();
        let files = inside(user, &lease);
        let key = SetupKey {
            fingerprint: script.to_owned(),
            repeats: false,
            runs_scripts: script.contains("postinstall"),
        };
        let Some(due) = lease.begin_setup(Some(key)).await.unwrap() else {
            return (lease, files, runs);
        };
        let output = launcher().shell(script).current_dir(lease.path()).run().await.unwrap();
        if lease.end_setup(due, output.success()).await.unwrap() == SetupEnd::Conclusive {
            return (lease, files, runs + 1);
        }
    }
    unreachable!("a set-up from nothing is conclusive")
}

/// Like a real installer, it changes the mode of a program, and keeps a record, at each run.
const INSTALL: &str = "mkdir -p node_modules/dep/bin; : >>node_modules/dep/cli; chmod +x node_modules/dep/cli; echo >>node_modules/dep/bin/runs";

#[tokio::test]
async fn output_stays_while_the_code_changes_and_all_else_goes() {
    let user = sample();
    let pool = pool(&user).await;
    let script = format!("{INSTALL}; git config core.hooksPath .githooks");
    let (lease, files, _) = set_up(&pool, &user, &script).await;
    let litter =
        ["target/stale", "node_modules/undeclared/index.js", "node_modules/dep/more", "test/x"];
    litter.iter().for_each(|path| _ = files.write(path, ""));
    drop(lease);

    user.write("a.txt", "edit").write("new.txt", "").remove("src/b.txt").commit("Change the code");
    let (_lease, files, runs) = set_up(&pool, &user, &script).await;
    assert_eq!((runs, files.read("node_modules/dep/bin/runs")), (0, "\n".into()));
    assert_eq!(files.git(["config", "core.hooksPath"]), ".githooks");
    for path in litter.into_iter().chain(["target", "test", "src"]) {
        assert!(!files.path().join(path).exists(), "{path}");
    }
}

#[tokio::test]
async fn packages_that_were_edited_or_removed_are_installed_from_nothing() {
    let damages: [fn(&TestRepo); 2] = [
        |files| _ = files.write("node_modules/dep/bin/runs", "x"),
        |files| _ = files.remove("node_modules/dep/bin/runs"),
    ];
    let user = sample();
    let pool = pool(&user).await;
    for damage in damages {
        damage(&set_up(&pool, &user, INSTALL).await.1);
        let (_lease, files, runs) = set_up(&pool, &user, INSTALL).await;
        assert_eq!((runs, files.read("node_modules/dep/bin/runs")), (1, "\n".into()));
    }
}

#[tokio::test]
async fn a_set_up_that_builds_runs_again_on_top_of_its_packages_when_what_it_read_changes() {
    let user = sample();
    let pool = pool(&user).await;
    let script = format!("{INSTALL}; mkdir target; cat src/* >target/all");
    let after = async |message| {
        user.commit(message);
        let (_lease, files, runs) = set_up(&pool, &user, &script).await;
        (runs, files.read("node_modules/dep/bin/runs").len(), files.read("target/all"))
    };
    set_up(&pool, &user, &script).await;

    user.write("a.txt", "unread");
    assert_eq!(after("Edit another file").await, (0, 1, "b\n".into()));
    user.write("src/b.txt", "B\n");
    assert_eq!(after("Edit a source").await, (1, 2, "B\n".into()));
    user.write("src/c.txt", "c\n");
    assert_eq!(after("Add a source").await, (1, 3, "B\nc\n".into()));
    user.remove("src/b.txt");
    assert_eq!(after("Remove a source").await, (1, 1, "c\n".into()));
}

#[tokio::test]
async fn a_source_that_was_copied_among_the_packages_is_never_stale() {
    let user = sample();
    let pool = pool(&user).await;
    let script = "test -d node_modules || { mkdir node_modules; cp -R src node_modules/app; }";
    set_up(&pool, &user, script).await;

    user.write("src/b.txt", "broken").commit("Break it");
    let (_lease, files, runs) = set_up(&pool, &user, script).await;
    assert_eq!((runs, files.read("node_modules/app/b.txt")), (2, "broken".into()));
}

#[tokio::test]
async fn a_set_up_that_asks_git_for_the_commit_runs_at_each_commit() {
    let user = sample();
    let pool = pool(&user).await;
    let script = "git rev-parse HEAD >.env";
    set_up(&pool, &user, script).await;

    let head = user.write("a.txt", "edit").commit("Edit");
    assert_eq!(set_up(&pool, &user, script).await.1.read(".env").trim(), head);
}

#[tokio::test]
async fn what_set_up_wrote_is_not_work_and_the_agents_edits_beside_it_are() {
    let user = TestRepo::with_files([
        ("lock", "1\n"),
        ("conf", "a\n\n\n\nz\n"),
        ("both", "1\n"),
        ("src/target/arm.c", ""),
    ]);
    let pool = pool(&user).await;
    let script = r"echo 2 >lock; echo 2 >both; printf 'local\n\n\n\nz\n' >conf; echo secret >src/target/gen.h";
    for _ in ["cold", "warm"] {
        let (mut lease, agent, _) = set_up(&pool, &user, script).await;
        lease.begin_work(hidden("rescue")).await.unwrap();
        assert_eq!(
            (agent.read("lock"), lease.changed_files().await.unwrap()),
            ("2\n".into(), vec![])
        );
        agent.git(["stash", "-u"]);
        agent.git(["stash", "pop"]);
        assert_eq!(tree(&lease).await, lease.start().tree);

        agent.write("src/target/arm.c", "edit").write("src/target/new.c", "");
        agent.write("conf", "local\n\n\n\nedit\n").write("both", "3\n");
        let tree = tree(&lease).await;
        assert_eq!(
            files(&user, &tree),
            ["both", "conf", "lock", "src/target/arm.c", "src/target/new.c"]
        );
        let contents =
            ["both", "conf", "lock", "src/target/arm.c"].map(|path| show(&user, &tree, path));
        assert_eq!(contents, ["3", "a\n\n\n\nedit", "1", "edit"]);

        assert_eq!(
            lease.written_by_setup().await.unwrap(),
            ["both", "conf", "lock", "src/target/gen.h"]
        );
        agent.git(["config", "--add", "orch.include", "./lock"]);
        agent.git(["config", "--add", "orch.include", "src/target/"]);
        let tree = crate::tree(&lease).await;
        assert_eq!(
            ["lock", "src/target/gen.h"].map(|path| show(&user, &tree, path)),
            ["2", "secret"]
        );
        lease.release().await.unwrap();
    }
}

#[tokio::test]
async fn only_what_cargo_checks_stays_of_its_build_folder() {
    let manifests =
        [("Cargo.toml", "package.name = 'app'"), ("gen/Cargo.toml", "package.name = 'gen'")];
    let user = TestRepo::with_files(manifests.into_iter().chain([
        ("src/main.rs", ""),
        ("data.rs", ""),
        ("a.sql", ""),
    ]));
    let pool = pool(&user).await;
    let built = [
        ".fingerprint/dep-1/x",
        ".fingerprint/app-2/x",
        ".fingerprint/gen-3/x",
        "build/gen-4/out",
        "app",
    ];
    let left_after = async |edited: &str| {
        let (lease, files, _) = set_up(&pool, &user, "").await;
        built
            .iter()
            .chain(&[".cargo-lock"])
            .for_each(|it| _ = files.write(format!("target/debug/{it}"), ""));
        files.write("target/debug/deps/app-2.d", "app-2: src/main.rs\n\nsrc/main.rs:\n");
        drop(lease);
        user.write(edited, "edit").commit("Edit");
        let (lease, ..) = set_up(&pool, &user, "").await;
        built.map(|path| lease.path().join("target/debug").join(path).exists())
    };
    assert_eq!(left_after("src/main.rs").await, [true, true, false, false, false]);
    for unlisted in ["data.rs", "a.sql"] {
        assert_eq!(left_after(unlisted).await, [true, false, false, false, false]);
    }
}

#[tokio::test]
async fn what_set_up_makes_is_never_stale() {
    let generate = "mkdir -p node_modules; test -e node_modules/dep || echo >node_modules/dep; echo >node_modules/$(cat a.txt)";
    type Change = fn(&TestRepo);
    let cases: [(&str, Change, &str); 5] = [
        (
            ": postinstall; mkdir -p node_modules/.gen; test -e patches || echo >node_modules/.gen/plain",
            |user| _ = user.write("patches/a", ""),
            "node_modules/.gen/plain",
        ),
        (
            "grep -q b a.txt || echo >.git/hooks/pre-commit",
            |user| _ = user.write("a.txt", "b"),
            ".git/hooks/pre-commit",
        ),
        (generate, |user| _ = user.write("a.txt", "renamed"), "node_modules/a"),
        (
            "cat a.txt; mkdir -p node_modules; test -e src/b.txt && echo >node_modules/ok",
            |user| _ = user.remove("src/b.txt"),
            "node_modules/ok",
        ),
        (
            "mkdir target; for it in src/*; do test -s $it || touch target/empty; done",
            |user| _ = user.write("src/empty", "text"),
            "target/empty",
        ),
    ];
    for (script, change, stale) in cases {
        let user = sample();
        user.write("src/empty", "").commit("Add");
        let pool = pool(&user).await;
        assert!(set_up(&pool, &user, script).await.0.path().join(stale).exists(), "{script}");
        assert!(set_up(&pool, &user, script).await.0.path().join(stale).exists(), "{script}, warm");
        change(&user);
        user.commit("Change");
        assert!(!set_up(&pool, &user, script).await.0.path().join(stale).exists(), "{script}");
    }
}

#[tokio::test]
async fn a_set_up_that_generates_runs_again_when_a_path_comes_or_goes() {
    let scripts =
        ["git ls-files >.env", "cat a.txt >.env; if test -e new.txt; then echo new.txt >.env; fi"];
    for script in scripts {
        let user = sample();
        let pool = pool(&user).await;
        set_up(&pool, &user, script).await;
        user.write("new.txt", "").commit("Add");
        assert!(set_up(&pool, &user, script).await.1.read(".env").contains("new.txt"), "{script}");
    }

    let user = sample();
    let pool = pool(&user).await;
    set_up(&pool, &user, "echo >src/made").await;
    user.remove("src").commit("Remove the folder");
    assert!(!set_up(&pool, &user, "echo >src/made").await.0.path().join("src").exists());
}
