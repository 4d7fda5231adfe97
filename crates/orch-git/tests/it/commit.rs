//! Whose commits orch makes.

use orch_git::Uncommitted;

use crate::*;

async fn commit(repo: &Repo, message: &str) -> CommitId {
    let head = repo.head().await.unwrap();
    repo.commit(&head.tree, &[head.commit], message).await.unwrap().commit
}

#[tokio::test]
async fn a_commit_is_the_users_or_failing_that_orchs() {
    let user = sample();
    let author = async |launcher| {
        let commit = commit(&open_with(user.path(), launcher).await, "-x\n\n# kept\0").await;
        user.git(["log", "-1", "--format=%an <%ae>: %B", commit.as_str()])
    };
    assert_eq!(author(launcher()).await, "Test <test@example.com>: -x\n\n# kept");

    user.git(["config", "--remove-section", "user"]);
    assert!(author(launcher()).await.starts_with("orch <orch@localhost>"));

    // libgit2 would see neither the variable nor this kind of include.
    let work = user.scratch("home").join("work");
    user.write(&work, "[user]\nname = Work\nemail = work@example.com\n");
    user.config("remote.origin.url", "https://example.com/work/app");
    let include = "[includeIf \"hasconfig:remote.*.url:https://example.com/**\"]\npath = work\n";
    assert!(author(with_global_config(&user, include)).await.starts_with("Work <work@"));
}

#[tokio::test]
async fn only_commits_for_people_are_signed() {
    let user = sample();
    let gpg = user.scratch("bin").join("gpg");
    let signer = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo 'a signature'";
    user.write_script(&gpg, signer).config("gpg.program", gpg.to_str().unwrap());
    let is_signed =
        |id: CommitId| user.git(["cat-file", "-p", id.as_str()]).contains("gpgsig a signature");
    assert!(!is_signed(commit(&open(&user).await, "Plain").await));

    let repo = open(user.config("commit.gpgSign", "yes").write("a.txt", "edit\n")).await;
    assert!(is_signed(commit(&repo, "Signed").await));
    assert!(!is_signed(repo.snapshot(Uncommitted::All).await.unwrap().commit));

    user.write_script(&gpg, "exit 1");
    let head = repo.head().await.unwrap();
    let error = repo.commit(&head.tree, &[head.commit], "Unsigned?").await.unwrap_err();
    assert!(error.to_string().contains("failed to sign"), "{error}");
}

#[tokio::test]
async fn no_hook_runs() {
    let user = sample();
    let log = user.scratch("log").join("hooks");
    for hook in ["post-checkout", "post-index-change", "reference-transaction", "pre-commit"] {
        user.write_script(
            format!(".git/hooks/{hook}"),
            &format!("echo {hook} >>{}", log.display()),
        );
    }
    let pool = pool(&user).await;
    let (mut lease, agent) = work(&pool, &user).await;
    agent.write("a.txt", "edit\n");
    assert!(lease.save().await.unwrap().is_some());
    commit(pool.repo(), "Done").await;
    assert!(!log.exists());

    user.commit("By hand");
    assert!(log.exists());
}
