use CheckState::{Failed, Passed, Pending};
use jiff::Timestamp;

use super::*;
use crate::forge::{
    PullRequest,
    checks::tests::{checks, demanding, policy},
};

struct Case {
    snapshot: PullSnapshot,
    age: Duration,
    reviewed: Option<CommitId>,
    caller: Caller,
}

fn other_commit() -> CommitId {
    "b".repeat(40).parse().unwrap()
}

/// Asks the gate about a pull request that is ready in every way but for `edit`.
fn clear(edit: impl Fn(&mut Case), anyway: Option<&str>) -> Result<Cleared, Refusal> {
    let checks = checks(&[("test", Passed)]);
    let pull = PullRequest {
        number: 7,
        url: String::new(),
        title: String::new(),
        body: String::new(),
        author: String::new(),
        state: PullState::Open,
        draft: false,
        head: checks.commit.clone(),
        head_branch: "topic".into(),
        head_ref: String::new(),
        from_fork: false,
        head_clone_url: None,
        base_branch: "main".into(),
        base: other_commit(),
        conflict: Conflict::No,
        verdict: HostVerdict::Allowed,
        updated_at: Timestamp::UNIX_EPOCH,
    };
    let reviewed = Some(pull.head.clone());
    let snapshot = PullSnapshot { pull, rules: demanding(&[]), checks };
    let mut case = Case { snapshot, age: Duration::MAX, reviewed, caller: Caller::Person };
    edit(&mut case);
    let Case { snapshot, age, reviewed, caller } = &case;
    let (policy, method) = (&policy(), MergeMethod::Merge);
    MergeRequest {
        snapshot,
        policy,
        age: *age,
        reviewed: reviewed.as_ref(),
        caller: *caller,
        method,
        anyway,
    }
    .clear()
}

#[track_caller]
fn always_refused(edit: impl Fn(&mut Case), expected: &str) {
    for anyway in [None, Some("it is urgent")] {
        let refusal = clear(&edit, anyway).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[track_caller]
fn refused_without_a_reason(edit: impl Fn(&mut Case), expected: &str) {
    let refusal = clear(&edit, None).unwrap_err();
    assert_eq!(refusal.to_string(), format!("not merged: {expected}"));
    assert_eq!(clear(&edit, Some(" ")), Err(refusal.clone()));
    let forced = Override { reason: "it is urgent".into(), objections: refusal.objections };
    assert_eq!(clear(&edit, Some("it is urgent")).unwrap().forced(), Some(&forced));
}

#[test]
fn a_reviewed_green_head_is_cleared_and_a_needless_reason_is_dropped() {
    let cleared = clear(|_| {}, Some("just in case")).unwrap();
    assert_eq!(
        (cleared.head().short(), cleared.forced(), cleared.needs_queue()),
        ("aaaaaaaaaa", None, false)
    );
}

#[test]
fn conflicts_drafts_and_running_checks_cannot_be_overridden() {
    always_refused(|case| case.snapshot.pull.conflict = Conflict::Yes, "conflicts");
    always_refused(|case| case.snapshot.pull.draft = true, "draft");
    always_refused(|case| case.snapshot.pull.state = PullState::Closed, "not open");
    always_refused(
        |case| case.snapshot.checks = checks(&[("a", Failed), ("b", Pending)]),
        "still running: b",
    );
    always_refused(|case| case.age = Duration::ZERO, "may yet appear");
}

#[test]
fn what_is_not_known_cannot_be_overridden() {
    always_refused(|case| case.snapshot.pull.conflict = Conflict::Unknown, "not yet worked out");
    always_refused(|case| case.snapshot.pull.verdict = HostVerdict::Unknown, "not yet worked out");
    always_refused(|case| case.snapshot.checks.commit = other_commit(), "not yet worked out");
    let hidden_failure = |case: &mut Case| {
        case.snapshot.checks.hidden = Some("no access".into());
        case.snapshot.pull.verdict = HostVerdict::Unstable;
    };
    always_refused(hidden_failure, "cannot be read: no access");
}

#[test]
fn failed_checks_no_checks_and_no_review_need_a_reason() {
    refused_without_a_reason(
        |case| case.snapshot.checks = checks(&[("test", Failed)]),
        "required checks failed: test",
    );
    refused_without_a_reason(
        |case| case.snapshot.checks = checks(&[]),
        "no checks ran on the head",
    );
    refused_without_a_reason(
        |case| case.reviewed = None,
        "the head, aaaaaaaaaa, has no passing review",
    );
    refused_without_a_reason(
        |case| case.reviewed = Some(other_commit()),
        "the head, aaaaaaaaaa, has no passing review (bbbbbbbbbb has one)",
    );
}

#[test]
fn the_hosts_rules_cannot_be_overridden() {
    always_refused(
        |case| case.snapshot.rules = demanding(&["deploy"]),
        "wants the check `deploy` to pass",
    );
    always_refused(
        |case| case.snapshot.pull.verdict = HostVerdict::Behind,
        "up to date with `main`",
    );
    let failed = |case: &mut Case| {
        case.snapshot.rules = demanding(&["test"]);
        case.snapshot.checks = checks(&[("test", Failed)]);
    };
    always_refused(failed, "wants the check `test` to pass");
    let unapproved = |case: &mut Case| {
        case.snapshot.rules.required_approvals = 2;
        case.snapshot.pull.verdict = HostVerdict::Blocked;
    };
    always_refused(unapproved, "wants 2 approving reviews");
}

#[test]
fn a_merge_queue_is_not_skipped() {
    assert!(clear(|case| case.snapshot.rules.merge_queue = true, None).unwrap().needs_queue());
}

#[test]
fn agents_and_gates_cannot_merge() {
    always_refused(|case| case.caller = Caller::Job, "only a person");
}
