//! Panels, verification and reproduction.

use orch_review::{Evidence::*, *};
use serde_json::{Value, json};

use crate::support::*;

fn change() -> Change {
    patch(adding("a.py", "one()\ntwo()\nthree()"))
}

/// Gives this verdict on every finding that it is asked about.
fn ruling(verdict: &'static str, reason: &'static str) -> Script {
    let script = Script::new(move |request| {
        assert_eq!(request.role, Role::Verify);
        let ids = request.prompt.lines().filter(|line| line.starts_with("f-"));
        let verdicts = ids.map(|id| json!({"id": id[..10], "verdict": verdict, "reason": reason}));
        says(&json!({"verdicts": verdicts.collect::<Vec<_>>()}))
    });
    script.named("second")
}

#[tokio::test]
async fn a_panel_gives_the_union_with_each_fault_once() {
    let worded = |severity, text| with(claim("a.py", severity, "one()"), json!({"message": text}));
    let one = report(8, [worded("warning", "Skips the last"), claim("a.py", "info", "two()")]);
    let other = report(6, [worded("critical", "Off by one"), claim("a.py", "info", "three()")]);
    let panel = Script::saying(one).reviewer().also(Script::saying(other).named("second"));
    let review = panel.review(change()).await.unwrap();

    assert_eq!((review.findings.len(), review.reviewers.len(), review.rating), (3, 2, Some(6)));
    let shared = &review.findings[0];
    assert!(shared.blocks() && shared.raised_by == ["first", "second"]);
    assert_eq!(shared.message, "Off by one\n\nFrom first: Skips the last");
}

#[tokio::test]
async fn one_member_of_a_panel_does_not_cover_for_another() {
    let broken = Script::new(|_| fails(FailureKind::Overloaded)).named("second");
    let review = Script::approving().reviewer().also(broken).review(change()).await.unwrap();
    assert_eq!(
        (review.status, &*review.failures[0].reviewer),
        (ReviewStatus::Incomplete, "second")
    );

    let earlier = Script::saying(report(3, [claim("a.py", "critical", "one()")]));
    let earlier = earlier.review(change()).await;
    let lenient = with(report(9, []), json!({"resolved": [earlier.findings[0].id]}));
    let panel = Script::approving().reviewer().also(Script::saying(lenient).named("second"));
    assert!(!panel.review(change().after(earlier)).await.unwrap().passes());
}

#[tokio::test]
async fn only_a_reasoned_refutation_stops_a_finding_from_blocking() {
    let agent = Script::saying(report(3, [claim("a.py", "critical", "one()")]));
    for (verifier, evidence, warnings) in [
        (ruling("Refuted", "line 2 guards it"), Refuted, 0),
        (ruling("refuted", ""), Unverified, 0),
        (ruling("confirmed", "it does"), Confirmed, 0),
        (ruling("unsure", "maybe"), Unverified, 0),
        (Script::saying(json!({"verdicts": []})).named("second"), Unverified, 1),
        (Script::new(|_| fails(FailureKind::Crashed)).named("second"), Unverified, 1),
        (ruling("refuted", "I take it back").named("first"), Unverified, 1),
    ] {
        let reviewer = agent.reviewer().verify_with([agent.clone(), verifier]);
        let review = reviewer.review(change()).await.unwrap();
        assert_eq!((review.findings[0].evidence, review.warnings.len()), (evidence, warnings));
        assert_eq!(review.passes(), evidence == Refuted);
    }
}

#[tokio::test]
async fn a_finding_is_verified_once_and_a_note_never() {
    let findings = [claim("a.py", "warning", "one()"), claim("a.py", "info", "two()")];
    let (agent, verifier) = (Script::saying(report(6, findings)), ruling("unsure", "maybe"));
    let reviewer = agent.reviewer().verify_with([verifier.clone()]);
    let mut review = agent.review(change()).await;
    for _ in 0..2 {
        review = reviewer.review(change().after(review)).await.unwrap();
    }
    let prompt = verifier.only_prompt();
    assert!(prompt.contains("No: one()") && prompt.contains("3+three()"));
    assert!(!prompt.contains("No: two()") && agent.prompts().len() == 1);
}

fn scripted(quote: &str, script: &str) -> Value {
    with(
        claim("sum.sh", "critical", quote),
        json!({"repro": {"script": script, "expect": "got 3"}}),
    )
}

const CHECK: &str =
    r#"test -e litter && exit 0; touch litter; n=$(sh sum.sh); echo "got $n" >&2; test $n = 4"#;

#[tokio::test]
async fn a_finding_is_reproduced_only_by_failing_with_the_expected_text() {
    let repo = branched([("README", "")]);
    repo.write("sum.sh", "# a\n# b\n# c\necho 3\n");
    let findings = [
        scripted("# a", "touch litter; echo got 3"),
        scripted("# b", "exit 1"),
        scripted("# c", "echo got 3; exec sleep 600"),
        scripted("echo 3", CHECK),
    ];
    let script_timeout = std::time::Duration::from_secs(3);
    let reviewer = Script::saying(report(3, findings)).reviewer().reproduce(true);
    let reviewer = reviewer.settings(Settings { script_timeout, ..Settings::default() });
    let reviewer = reviewer.verify_with([ruling("refuted", "no")]);
    let review = reviewer.review(committed(&repo).await).await.unwrap();

    let evidence: Vec<_> = review.findings.iter().map(|finding| finding.evidence).collect();
    assert_eq!(evidence, [Reproduced, Refuted, Refuted, Refuted]);
    assert!(review.findings[0].line == Some(4) && !repo.path().join("litter").exists());
}

#[tokio::test]
async fn no_script_runs_unless_asked_for() {
    let repo = branched([("README", "")]);
    repo.write("sum.sh", "echo 3\n");
    let mark = repo.scratch("marks").join("ran");
    let agent = Script::saying(report(3, [scripted("echo 3", &format!("touch {mark:?}"))]));
    agent.review(committed(&repo).await).await;
    assert!(!mark.exists() && !agent.only_prompt().contains("repro"));
}

#[tokio::test]
async fn after_a_fix_the_same_script_must_pass() {
    let repo = branched([("README", "")]);
    repo.write("sum.sh", "echo 3\n");
    let agent = Script::saying(report(3, [scripted("echo 3", CHECK)]));
    let earlier = agent.reviewer().reproduce(true).review(committed(&repo).await).await.unwrap();

    let agent = Script::saying(with(report(9, []), json!({"resolved": [earlier.findings[0].id]})));
    for (fix, passes) in [("echo 5\n", false), ("echo 4\n", true)] {
        repo.write("sum.sh", fix);
        let change = committed(&repo).await.after(earlier.clone());
        assert_eq!(agent.reviewer().reproduce(true).review(change).await.unwrap().passes(), passes);
    }
}
