//! Pull requests, issues and checks.

use orch_core::forge::{CheckState, ForgeError, PullState, once};

use crate::{Actor, BRANCH, Stage, open_pull, proposal};

/// Each gets its own error, so that the message can name the cause.
pub async fn a_wrong_number_a_wrong_name_and_a_wrong_token_are_told_apart(stage: &dyn Stage) {
    let error = stage.forge(Actor::Orch).pull_request(99).await.unwrap_err();
    assert!(matches!(error, ForgeError::NotFound { .. }), "{error:?}");
    let error = stage.nowhere().pull_request(1).await.unwrap_err();
    assert!(matches!(error, ForgeError::NoRepository { with_token: true, .. }), "{error:?}");
    let error = stage.forge(Actor::Expired).pull_request(1).await.unwrap_err();
    assert!(matches!(error, ForgeError::Unauthenticated { .. }), "{error:?}");
}

/// A second delivery updates the description, and the head follows the branch.
pub async fn a_branch_gets_one_pull_request(stage: &dyn Stage) {
    let (forge, first) = (stage.forge(Actor::Orch), open_pull(stage).await);
    let head = stage.push(BRANCH, &[("more.txt", "more\n")]);
    let second = once::pull_request(&*forge, &proposal("Second")).await.unwrap();
    assert_eq!((second.new, second.item.number), (false, first.number));

    let pull = forge.pull_request(first.number).await.unwrap();
    assert_eq!((pull.head, &*pull.body, pull.state), (head, "Second", PullState::Open));
    assert_eq!((&*pull.head_branch, &*pull.base_branch), (BRANCH, "main"));
    assert_eq!((pull.draft, pull.from_fork), (false, false));
    assert_eq!(pull.author, forge.account().await.unwrap());
    assert_eq!(pull.head_clone_url, Some(forge.repository().await.unwrap().clone_url));
    assert_eq!(forge.pull_request_from("main").await.unwrap(), None);
}

/// It is found again by its key, and pull requests are not taken for issues.
pub async fn an_issue_is_opened_once(stage: &dyn Stage) {
    let forge = stage.forge(Actor::Orch);
    open_pull(stage).await;
    let first = once::issue(&*forge, "key", "A leak", "It drips.").await.unwrap();
    let again = once::issue(&*forge, "key", "A leak", "It still drips.").await.unwrap();
    assert_eq!((first.new, again.new, &again.item), (true, false, &first.item));
    assert_eq!(forge.issue(first.item.number).await.unwrap(), first.item);
    assert_eq!(forge.issues_by(&first.item.author).await.unwrap(), [first.item]);
}

/// More than fit on a page, so that a failure on a later page is seen too.
pub async fn each_check_has_its_latest_result_however_many_there_are(stage: &dyn Stage) {
    let (forge, head) = (stage.forge(Actor::Orch), open_pull(stage).await.head);
    assert_eq!(forge.checks(&head).await.unwrap().list, []);

    stage.report(&head, "first", CheckState::Failed);
    stage.report(&head, "mended", CheckState::Failed);
    for number in 0..101 {
        stage.report(&head, &format!("shard {number}"), CheckState::Passed);
    }
    stage.report(&head, "mended", CheckState::Passed);
    stage.report(&head, "slow", CheckState::Pending);
    stage.report(&head, "last", CheckState::Failed);

    let checks = forge.checks(&head).await.unwrap();
    let others = checks.list.iter().filter(|check| check.state != CheckState::Passed);
    let mut others: Vec<_> = others.map(|check| (check.name.as_str(), check.state)).collect();
    others.sort_by_key(|&(name, _)| name);
    let expected = [
        ("first", CheckState::Failed),
        ("last", CheckState::Failed),
        ("slow", CheckState::Pending),
    ];
    assert_eq!((checks.list.len(), &*others, &checks.hidden), (105, &expected[..], &None));
}
