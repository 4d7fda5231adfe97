//! Finding a repository, and reading its history.

use std::fs;

use orch_git::{Error, Repo, Uncommitted};
use orch_testkit::repo::TestRepo;

use crate::*;

#[tokio::test]
async fn a_subfolder_and_a_linked_worktree_are_the_same_repository() {
    let user = sample();
    let linked = user.at(user.scratch("linked"));
    user.git(["worktree", "add", "-q", "-b", "side", linked.path().to_str().unwrap()]);
    let side = linked.write("c.txt", "c\n").commit("Side");

    let from_subfolder = open_with(&user.path().join("src"), launcher()).await;
    let from_linked = open_with(&linked.path().join("src"), launcher()).await;

    assert_eq!(from_subfolder.root(), Some(user.path()));
    assert_eq!(from_subfolder.head().await.unwrap().commit, id(user.head()));
    assert_eq!(from_linked.root(), Some(linked.path()));
    assert_eq!(from_linked.head().await.unwrap().commit, id(side));
    assert_eq!(from_linked.current_branch().await.unwrap().as_deref(), Some("side"));
    assert_eq!(from_linked.key(), from_subfolder.key());
    assert_ne!(open(&sample()).await.key(), from_subfolder.key());
}

#[tokio::test]
async fn a_bare_repository_has_commits_but_no_checkout() {
    let user = sample();
    let repo = open(&user.clone_as("bare.git", &["--bare"])).await;
    let head = repo.head().await.unwrap().commit;

    assert_eq!(repo.read_file(&head, "a.txt").await.unwrap().unwrap(), b"a\n");
    assert!(!repo.is_dirty().await.unwrap());
    assert!(matches!(repo.snapshot(Uncommitted::All).await, Err(Error::Bare(_))));
    let pool = Pool::new(repo, user.scratch("pool"));
    let (lease, agent) = work(&pool, &user).await;
    agent.write("new.txt", "new\n");
    assert_ne!(tree(&lease).await, lease.start().tree);
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let user = TestRepo::new();
    let outside = user.scratch("outside");
    let ceiling = launcher().env("GIT_CEILING_DIRECTORIES", outside.parent().unwrap());
    assert!(matches!(Repo::discover_with(&outside, ceiling).await, Err(Error::NotARepository(_))));

    let no_git = launcher().env("PATH", &outside);
    assert!(matches!(Repo::discover_with(user.path(), no_git).await, Err(Error::NotInstalled)));

    let repo = open(&user).await;
    assert!(matches!(repo.head().await, Err(Error::NoCommits)));
    assert!(matches!(repo.resolve("HEAD").await, Err(Error::NoCommits)));
    assert!(repo.snapshot(Uncommitted::All).await.is_ok());

    user.commit("Start");
    for name in ["nope", "--all", "HEAD~9", "HEAD^{tree}", "a\0b", ""] {
        let resolved = repo.resolve(name).await;
        assert!(matches!(resolved, Err(Error::UnknownRevision(_))), "{name:?}: {resolved:?}");
    }

    fs::remove_dir_all(user.path().join(".git")).unwrap();
    assert!(matches!(repo.head().await, Err(Error::Gone(_))));
    assert!(matches!(repo.is_dirty().await, Err(Error::Gone(_))));
}

#[tokio::test]
async fn git_must_be_recent_enough() {
    let user = sample();
    for (version, is_enough) in
        [("2.34.1", false), ("2.39.5 (Apple Git-154)", true), ("3.0.0", true)]
    {
        let script = format!(
            r#"case "$*" in *version) echo "git version {version}";; *) exec "$GIT" "$@";; esac"#
        );
        match Repo::discover_with(user.path(), with_git_script(&user, &script)).await {
            Ok(_) => assert!(is_enough),
            Err(error) => assert_eq!(
                error.to_string(),
                r#"orch needs git 2.38 or newer, and found "2.34.1": upgrade git"#
            ),
        }
    }
}

#[tokio::test]
async fn variables_from_a_hook_do_not_lead_to_another_repository() {
    let (user, other) = (sample(), TestRepo::with_files([("other.txt", "")]));
    let launcher = launcher()
        .env("GIT_DIR", other.path().join(".git"))
        .env("GIT_WORK_TREE", other.path())
        .env("GIT_INDEX_FILE", other.path().join(".git/index"));
    let repo = open_with(user.path(), launcher).await;

    assert_eq!(repo.root(), Some(user.path()));
    assert!(!repo.is_dirty().await.unwrap());
}

#[tokio::test]
async fn dirty_means_edited_staged_or_untracked_but_not_ignored() {
    let user = sample();
    user.config("status.showUntrackedFiles", "no").write("target/out", "").write("a.txt", "a\n");
    let repo = open(&user).await;
    let before = user.fingerprint();
    assert!(!repo.is_dirty().await.unwrap());
    assert_eq!(user.fingerprint(), before);

    user.write("new.txt", "");
    assert!(repo.is_dirty().await.unwrap());
}

#[tokio::test]
async fn history_answers_as_git_does() {
    let user = sample();
    let base = id(user.head());
    let main = id(user.write("m.txt", "").commit("On main"));
    user.switch(base.as_str()).branch("feature");
    let first =
        id(user.commit("First\n\nWhy: this is prose.\n\nOrch-Task: a\nCo-authored-by: M <m@x>"));
    let second = id(user.commit("Second"));
    user.git(["tag", "-a", "-m", "Tag", "v1"]);
    let repo = open(&user).await;

    assert_eq!(repo.resolve("v1").await.unwrap().commit, second);
    assert_eq!(repo.merge_base(&main, &second).await.unwrap(), base);
    assert!(repo.is_ancestor(&base, &second).await.unwrap());
    assert!(repo.is_ancestor(&second, &second).await.unwrap());
    assert!(!repo.is_ancestor(&main, &second).await.unwrap());
    for range in ["main..feature", "main...feature", "main.."] {
        let (from, to) = repo.range(range).await.unwrap().unwrap();
        assert_eq!((&from.commit, &to.commit), (&main, &second));
    }
    assert_eq!(repo.range("main").await.unwrap(), None);

    let commits = repo.commits(&main, &second).await.unwrap();
    assert_eq!(commits.iter().map(|commit| &commit.id).collect::<Vec<_>>(), [&first, &second]);
    assert_eq!(commits[0].author, "Test <test@example.com>");
    let trailers = [("Orch-Task".into(), "a".into()), ("Co-authored-by".into(), "M <m@x>".into())];
    assert_eq!(commits[0].trailers, trailers);
}

#[tokio::test]
async fn a_shallow_clone_says_how_to_find_the_merge_base() {
    let origin = sample();
    origin.branch("side").write("s.txt", "").commit("Side");
    origin.switch("main").write("m.txt", "").commit("Main");
    let repo = open(&origin.clone_as("shallow", &["--depth=1", "--no-single-branch"])).await;
    let (main, side) = repo.range("main..origin/side").await.unwrap().unwrap();

    let error = repo.merge(&[main.commit, side.commit]).await.unwrap_err();
    assert!(error.to_string().ends_with("run `git fetch --unshallow`"), "{error}");
}

#[tokio::test]
async fn history_ends_at_a_shallow_boundary_in_every_worktree() {
    let origin = sample();
    origin.write("a.txt", "cut off\n").commit("Cut off");
    let base = id(origin.write("a.txt", "base\n").commit("Base"));
    let user = origin.clone_as("shallow", &["--depth=1"]);
    let side = id(user.branch("side").write("s.txt", "").commit("Side"));
    let main = id(user.switch("main").write("m.txt", "").commit("Main"));
    let linked = user.scratch("linked");
    user.git(["worktree", "add", "-q", "--detach", linked.to_str().unwrap()]);

    for repo in [open(&user).await, open_with(&linked, launcher()).await] {
        assert_eq!(repo.merge_base(&main, &side).await.unwrap(), base);
        assert!(!repo.is_ancestor(&side, &main).await.unwrap());
        assert_eq!(repo.commits(&base, &side).await.unwrap().len(), 1);
        let merged = repo.merge(&[base.clone(), main.clone(), side.clone()]).await.unwrap();
        assert_eq!(merged.parents, [main.clone(), side.clone()]);
    }
}

#[tokio::test]
async fn the_default_branch_is_the_remotes_then_the_customary_then_the_only_one() {
    let name = async |user: &TestRepo| {
        let branch = open(user).await.default_branch().await.unwrap();
        branch.map(|branch| (branch.remote, branch.name))
    };
    let origin = sample();
    origin.branch("develop");
    assert_eq!(name(&origin).await, Some((None, "main".into())));
    let clone = origin.clone_as("clone", &[]);
    assert_eq!(name(&clone).await, Some((Some("origin".into()), "develop".into())));

    origin.git(["branch", "-m", "main", "orch/s/task"]);
    assert_eq!(name(&origin).await, Some((None, "develop".into())));
    origin.branch("other");
    assert_eq!(name(&origin).await, None);
}

#[tokio::test]
async fn replace_refs_change_nothing() {
    let user = sample();
    let base = user.head();
    let head = user.write("a.txt", "changed\n").commit("Change");
    user.git(["replace", &head, &base]);

    let changed = open(&user).await.changed_paths(&id(base), &id(head)).await.unwrap();
    assert_eq!(changed, ["a.txt"]);
}

#[tokio::test]
async fn sha256_repositories_work_throughout() {
    let user = TestRepo::init(&["--object-format=sha256"]);
    let base = id(user.write("a.txt", "a\n").commit("Start"));
    let pool = pool(&user).await;
    let repo = pool.repo();
    let (lease, agent) = work(&pool, &user).await;
    agent.write("theirs.txt", "theirs\n");
    let tree = tree(&lease).await;
    let theirs = repo.commit(&tree, std::slice::from_ref(&base), "Theirs").await.unwrap();
    user.write("ours.txt", "ours\n");
    let ours = repo.snapshot(Uncommitted::All).await.unwrap();

    let merged = repo.merge(&[ours.commit, theirs.commit]).await.unwrap().revision.commit;
    assert_eq!(merged.as_str().len(), 64);
    assert!(repo.diff(&base, &merged).await.unwrap().ends_with(b"+theirs\n"));
}
