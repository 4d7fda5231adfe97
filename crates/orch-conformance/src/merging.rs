//! Merging.

use std::time::Duration;

use orch_core::{
    forge::{
        BranchRules, Caller, CheckState, Cleared, Conflict, Forge, ForgeError, HostVerdict,
        MergeMethod, MergeOutcome, MergeRequest, PullSnapshot, PullState, once,
    },
    policy::CiPolicy,
};

use crate::{Actor, BRANCH, FILE, Stage, open_pull};

/// Gets past orch's gate whatever the host says, because it is the host that is on trial.
async fn clear(forge: &dyn Forge, number: u64) -> Cleared {
    let mut snapshot = PullSnapshot::take(forge, number).await.unwrap();
    (snapshot.pull.conflict, snapshot.pull.verdict) = (Conflict::No, HostVerdict::Allowed);
    snapshot.rules = BranchRules::default();
    let request = MergeRequest {
        snapshot: &snapshot,
        policy: &CiPolicy::default(),
        age: Duration::MAX,
        reviewed: None,
        caller: Caller::Person,
        method: MergeMethod::Squash,
        anyway: Some("a test"),
    };
    request.clear().unwrap()
}

/// Asking again, as after a crash, gives the same answer.
pub async fn the_cleared_commit_is_merged_once(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    assert!(forge.repository().await.unwrap().merge_methods.contains(&MergeMethod::Squash));
    let cleared = clear(&*forge, pull.number).await;
    for _ in 0..2 {
        assert_eq!(once::merge(&*forge, &cleared).await.unwrap(), MergeOutcome::Merged);
    }
    let merged = forge.pull_request(pull.number).await.unwrap();
    assert_eq!((merged.state, merged.head), (PullState::Merged, pull.head));
    assert!(stage.read(FILE).unwrap().contains("five\n"));
}

/// The guard must be the host's own, since a push can come after any check of orch's.
pub async fn a_push_after_the_check_is_not_merged(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    let cleared = clear(&*forge, pull.number).await;
    stage.push(BRANCH, &[("late.txt", "unreviewed\n")]);
    let error = loop {
        match forge.merge(&cleared).await.unwrap_err() {
            // The host is still taking in the push.
            ForgeError::OutcomeUnknown { .. } => {}
            error => break error,
        }
    };
    assert!(matches!(error, ForgeError::HeadMoved), "{error:?}");
    assert_eq!(forge.pull_request(pull.number).await.unwrap().state, PullState::Open);
    assert_eq!(stage.read("late.txt"), None);
}

/// An account that is no administrator can read them.
pub async fn the_hosts_rules_are_reported_and_obeyed(stage: &dyn Stage) {
    let (forge, pull) = (stage.forge(Actor::Orch), open_pull(stage).await);
    assert_eq!(forge.rules("main").await.unwrap(), BranchRules::default());
    stage.require("test");
    let required = forge.rules("main").await.unwrap().required_checks;
    assert_eq!(required.iter().map(|check| &check.name).collect::<Vec<_>>(), ["test"]);

    stage.report(&pull.head, "test", CheckState::Failed);
    let cleared = clear(&*forge, pull.number).await;
    let error = once::merge(&*forge, &cleared).await.unwrap_err();
    assert!(matches!(error, ForgeError::Refused { .. }), "{error:?}");

    stage.report(&pull.head, "test", CheckState::Passed);
    assert_eq!(once::merge(&*forge, &cleared).await.unwrap(), MergeOutcome::Merged);
}
