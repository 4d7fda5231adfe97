//! An answer is read with tolerance, and never guessed at.

use orch_review::*;
use serde_json::json;

use crate::support::*;

fn change() -> Change {
    patch(adding("a.py", "x = 1"))
}

#[tokio::test]
async fn an_unusable_answer_costs_one_more_call_and_never_passes() {
    for text in [
        "Looks good to me!",
        "",
        "{}",
        r#"{"summary": "Fine", "rating": 9, "findings": [{"path": "a"#,
        r#"{"summary": "Fine", "rating": 9}"#,
        r#"{"summary": "Fine", "rating": 90, "findings": []}"#,
        r#"{"summary": "Fine", "rating": 9, "findings": "one bad bug"}"#,
        r#"{"summary": "", "rating": 9, "findings": [{"path": "a", "severity": "?", "message": ""}]}"#,
    ] {
        let agent = Script::new(move |_| Ok(Reply::new(text)));
        let review = agent.review(change()).await;

        assert_eq!(
            (review.status, review.recommendation),
            (ReviewStatus::Incomplete, None),
            "{text}"
        );
        assert_eq!(
            (review.usage.calls, review.failures[0].failure.kind),
            (2, FailureKind::Unusable)
        );
        assert_eq!(review.files[0].coverage, Coverage::Failed);
    }
}

#[tokio::test]
async fn the_second_try_is_told_what_was_wrong() {
    let agent = Script::new(|request| match request.prompt.contains("missing field `findings`") {
        true => says(&report(8, [])),
        false => says(&json!({"summary": "", "rating": 8})),
    });
    assert!(agent.review(change()).await.passes());
}

#[tokio::test]
async fn a_sloppy_answer_is_read_at_the_first_try() {
    let text = r#"Here you go:
        ```json
        { // my review
          “Summary”: "Sets x, // really.", "RATING": "4", "risk": "HIGH", "effort": "tiny", "mood": 1,
          "concerns": "One worry", "tests": null,
          "walkthrough": [{"path": "./a.py", "summary": "Sets x", "kind": "Fix"},],
          "findings": [{"path": "b/a.py", "Line": "1", "severity": "Critical", "message": "Bad",},],
        }
        ```"#;
    let review = Script::new(move |_| Ok(Reply::new(text))).review(change()).await;

    assert_eq!((review.usage.calls, review.rating, review.risk), (1, Some(4), Some(Risk::High)));
    assert_eq!((&*review.summary, &*review.concerns[0]), ("Sets x, // really.", "One worry"));
    assert_eq!(review.files[0].kind, Some(ChangeKind::Fix));
    assert!(review.findings[0].blocks() && review.findings[0].location() == "a.py:1");
}

#[tokio::test]
async fn one_failed_part_leaves_the_review_incomplete() {
    let agent = Script::new(|request| match request.prompt.contains("+b_1 =") {
        true => fails(FailureKind::Crashed),
        false => says(&report(10, [])),
    });
    let diff = adding("a.py", &numbered("a", 3000)) + &adding("b.py", &numbered("b", 3000));
    let review = agent.review(patch(&*diff)).await;

    assert_eq!((review.status, review.recommendation), (ReviewStatus::Incomplete, None));
    let coverage: Vec<_> = review.files.iter().map(|file| file.coverage).collect();
    assert_eq!(coverage, [Coverage::Reviewed, Coverage::Failed]);

    let next = Script::approving();
    assert!(next.review(patch(diff).after(review)).await.passes());
    assert!(!next.only_prompt().contains("+a_1 ="));
}

#[tokio::test]
async fn an_agent_that_is_out_of_quota_is_not_called_for_each_part() {
    let kind = FailureKind::Quota { resets_at: None };
    let agent = Script::new(move |_| fails(kind));
    let review = agent.review(patch(adding("a.py", &numbered("a", 15_000)))).await;
    assert!(review.failures.len() > 1 && review.failures.iter().all(|f| f.failure.kind == kind));
    assert_eq!(agent.prompts().len(), 1);
}

#[tokio::test]
async fn the_most_important_findings_are_inline_and_all_count() {
    let finding = |n| claim("a.py", if n == 20 { "critical" } else { "info" }, &format!("v_{n} ="));
    let findings: [_; 20] = std::array::from_fn(|n| finding(n + 1));
    let change = patch(adding("a.py", &numbered("v", 20)));
    let review = Script::saying(report(9, findings)).review(change).await;

    assert_eq!((review.findings.len(), review.findings[0].line), (20, Some(20)));
    assert_eq!(review.findings.iter().filter(|finding| finding.inline).count(), 12);
    assert_eq!(review.recommendation, Some(Recommendation::RequestChanges));
}

#[tokio::test]
async fn a_known_secret_is_nowhere_in_the_review() {
    let key = "sk-live-0123456789";
    let line = format!("key = '{key}'");
    let leak = with(claim("a.py", "critical", &line), json!({"suggestion": "key = env()"}));
    let agent = Script::saying(with(report(2, [leak]), json!({"summary": key})));
    let reviewer = agent.reviewer().launcher(Launcher::default().secrets(Secrets::new([key])));
    let review = reviewer.review(patch(adding("a.py", &format!("x\n{line}")))).await.unwrap();

    assert!(!serde_json::to_string(&review).unwrap().contains(key));
    assert_eq!(review.findings[0].line, Some(2));
}
