//! orch's own refs, and nobody else's.

use orch_git::{CheckedOut, RefWrite};

use crate::*;

#[test]
fn only_refs_under_orch_can_be_named() {
    assert_eq!(OwnRef::branch("orch/s/a").unwrap().as_str(), "refs/heads/orch/s/a");
    for name in ["main", "orch", "orchard/x", "orch/../main", "orch/a b", "orch/a\nb", "orch/\0"] {
        assert!(OwnRef::branch(name).is_err(), "{name:?}");
    }
    assert!(serde_json::from_str::<OwnRef>(r#""refs/heads/main""#).is_err());
}

#[tokio::test]
async fn writes_happen_all_together_or_not_at_all() {
    let user = sample();
    let (old, new) = (id(user.head()), id(user.commit("Next")));
    let repo = open(&user).await;
    repo.write_refs(&[RefWrite::Create(hidden("a"), old.clone())]).await.unwrap();

    let clash = [RefWrite::Set(hidden("b"), new.clone()), RefWrite::Create(hidden("a"), new)];
    repo.write_refs(&clash).await.unwrap_err();
    assert_eq!(repo.read_ref(&hidden("a")).await.unwrap().unwrap().commit, old);
    assert_eq!(repo.read_ref(&hidden("b")).await.unwrap(), None);
}

#[tokio::test]
async fn a_prefix_is_a_folder() {
    let user = sample();
    let repo = open(&user).await;
    let writes =
        ["s/a", "s/jobs/1", "s2/a"].map(|name| RefWrite::Set(hidden(name), id(user.head())));
    repo.write_refs(&writes).await.unwrap();
    user.git(["pack-refs", "--all"]);

    assert_eq!(repo.list_refs(&hidden("s")).await.unwrap().len(), 2);
    repo.delete_refs(&hidden("s")).await.unwrap();
    assert_eq!(
        user.git(["for-each-ref", "--format=%(refname)"]),
        "refs/heads/main\nrefs/orch/s2/a"
    );
}

#[tokio::test]
async fn a_branch_that_is_checked_out_or_being_rebased_is_reported_and_left() {
    let user = sample();
    let old = user.head();
    let new = id(user.commit("Next"));
    let linked = user.at(user.scratch("linked"));
    user.git(["worktree", "add", "-q", "-b", "orch/s/b", linked.path().to_str().unwrap(), "main"]);
    linked.try_git(["rebase", "--exec", "false", &old]).unwrap_err();
    user.switch(&old).branch("orch/s/a");
    let repo = open(&user).await;
    let [a, b, c] = ["a", "b", "c"].map(|task| OwnRef::branch(format!("orch/s/{task}")).unwrap());

    let writes = [&a, &b, &c].map(|branch| RefWrite::Set(branch.clone(), new.clone()));
    let in_use = [
        CheckedOut { branch: a, checkout: user.path().into() },
        CheckedOut { branch: b, checkout: linked.path().into() },
    ];
    assert_eq!(repo.write_refs(&writes).await.unwrap(), in_use);
    assert_eq!(repo.read_ref(&c).await.unwrap().unwrap().commit, new);
    assert_eq!(repo.delete_refs(&OwnRef::branch("orch/s").unwrap()).await.unwrap(), in_use);
    assert_eq!(repo.read_ref(&c).await.unwrap(), None);
    assert_eq!(user.head(), old);
}

#[tokio::test]
async fn a_symbolic_ref_does_not_lead_to_the_users_branch() {
    let user = sample();
    let old = id(user.head());
    let new = user.commit("Next");
    user.git(["symbolic-ref", "refs/orch/link", "refs/heads/main"]);

    open(&user).await.set_ref(&hidden("link"), &old).await.unwrap();
    assert_eq!(user.head(), new);
}

#[tokio::test]
async fn the_first_record_of_a_job_stands() {
    let user = sample();
    let repo = open(&user).await;
    let first = repo.head().await.unwrap();
    user.commit("Again");
    let second = repo.head().await.unwrap();
    let (job, note) = (hidden("jobs/1"), "# é\n\0 \"done\"".to_owned());
    assert_eq!(repo.recorded::<String>(&job).await.unwrap(), None);

    let stored = repo.record(&job, &first, note.clone()).await.unwrap();
    assert_eq!((&stored.revision, &stored.note), (&first, &note));
    assert_eq!(repo.record(&job, &second, "other".to_owned()).await.unwrap(), stored);
    assert_eq!(repo.recorded(&job).await.unwrap(), Some(stored));
    assert!(repo.recorded::<u32>(&job).await.is_err());
}
