//! The review engine, on scripted agents and real git.

#[tokio::test]
async fn a_review_can_be_spawned() {
    use orch_review::*;
    let agent = CommandAgent::shell("a", r#"echo '{"summary":"","rating":8,"findings":[]}'"#);
    let change = Change::from_unified_diff("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n").unwrap();
    let review = tokio::spawn(async move { Reviewer::new(agent).review(change).await });
    assert!(review.await.unwrap().unwrap().passes());
}
