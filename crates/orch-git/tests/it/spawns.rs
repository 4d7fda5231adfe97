//! Starting git is most of this crate's cost, so the number of starts is held still.

use orch_git::Uncommitted;

use crate::*;

/// A repository that logs each git command, and a function that empties the log.
async fn logged(user: &TestRepo) -> (Repo, impl Fn() -> String) {
    let log = user.scratch("log").join("commands");
    let script = r#"(while [ "$1" = -c ]; do shift 2; done; echo "$1" >>"$LOG"); exec "$GIT" "$@""#;
    let repo = open_with(user.path(), with_git_script(user, script).env("LOG", &log)).await;
    let take = move || {
        let commands = user.read(&log).trim().replace('\n', " ");
        user.write(&log, "");
        commands
    };
    take();
    (repo, take)
}

#[tokio::test]
async fn a_review_of_uncommitted_work() {
    let user = sample();
    let (repo, commands) = logged(user.write("a.txt", "edit\n")).await;
    let pool = Pool::new(repo.clone(), user.scratch("pool"));

    let default = repo.default_branch().await.unwrap().unwrap().commit;
    let head = repo.snapshot(Uncommitted::All).await.unwrap().commit;
    let base = repo.merge_base(&default, &head).await.unwrap();
    repo.commits(&base, &head).await.unwrap();
    repo.diff(&base, &head).await.unwrap();
    repo.attributes(&base, &["a.txt"]).await.unwrap();
    assert_eq!(commands(), "ls-files add write-tree commit-tree diff-tree cat-file");

    for _ in ["new", "reused"] {
        pool.reviewer(&head, &["CLAUDE.md"]).await.unwrap().changes().await.unwrap();
        assert_eq!(sorted(&commands()), "config ls-files ls-tree read-tree");
    }
}

/// For commands that run side by side.
fn sorted(commands: &str) -> String {
    let mut commands: Vec<_> = commands.split(' ').collect();
    commands.sort_unstable();
    commands.join(" ")
}

#[tokio::test]
async fn a_turn() {
    let user = sample();
    let (repo, commands) = logged(&user).await;
    let pool = Pool::new(repo.clone(), user.scratch("pool"));

    let start = repo.merge(&[id(user.head())]).await.unwrap();
    let (lease, agent) = work(&pool, &user).await;
    assert_eq!(sorted(&commands()), "config ls-tree read-tree update-ref");
    agent.write("a.txt", "edit\n");
    let result = repo.commit(&tree(&lease).await, &start.parents, "Work").await.unwrap();
    repo.record(&hidden("job"), &result, ()).await.unwrap();
    lease.release().await.unwrap();
    repo.recorded::<()>(&hidden("job")).await.unwrap();
    let expected = "diff-files update-index write-tree diff-tree config commit-tree commit-tree update-ref update-ref";
    assert_eq!(commands(), expected);
}
