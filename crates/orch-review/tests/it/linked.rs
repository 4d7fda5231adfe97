//! Changes that ship together.

use orch_review::*;
use serde_json::json;

use crate::support::*;

fn pair(filler: usize) -> Change {
    let side = |pr, line: &str| patch(adding("api.py", &(numbered("v", filler) + line))).pr(pr);
    side("o/server#1", "return {\"user_id\": 1}").link(side("o/client#2", "body[\"userId\"]"))
}

#[tokio::test]
async fn each_finding_names_its_pull_request() {
    let named = with(claim("api.py", "info", "v_1 = compute(1)"), json!({"pr": "O/client#2"}));
    let by_quote = claim("api.py", "critical", "body[\"userId\"]");
    let agent = Script::saying(report(3, [named, by_quote, claim("api.py", "info", "user_id")]));
    let review = agent.review(pair(1)).await;

    let prompt = agent.only_prompt();
    assert!(prompt.contains("pr o/server#1") && prompt.contains("pr o/client#2"));
    let findings = |pr| review.portion(pr).unwrap().findings.len();
    assert_eq!((findings("o/server#1"), findings("o/client#2"), review.files.len()), (1, 2, 2));
    assert_eq!(agent.review(pair(1).after(review)).await.usage.calls, 0);
}

#[tokio::test]
async fn several_parts_are_followed_by_one_look_across_them() {
    let agent = Script::new(|request| match request.prompt.contains("# Across") {
        true => says(&report(3, [claim("api.py", "critical", "body[\"userId\"]")])),
        false => {
            let walkthrough =
                json!({"walkthrough": [{"path": "api.py", "summary": "Sends users"}]});
            says(&with(report(9, []), walkthrough))
        }
    });
    let review = agent.review(pair(4000)).await;

    let [_, _, across] = &agent.prompts()[..] else { panic!("{}", agent.prompts().len()) };
    assert!(across.contains("user_id") && across.contains("userId") && across.len() < 130_000);
    assert_eq!(across.matches("Sends users").count(), 2);
    assert_eq!((review.findings[0].pr.as_deref(), review.passes()), (Some("o/client#2"), false));
}

#[tokio::test]
async fn a_failed_look_across_is_not_forgotten() {
    let agent = Script::new(|request| match request.prompt.contains("# Across") {
        true => fails(FailureKind::Crashed),
        false => says(&report(9, [])),
    });
    let earlier = agent.review(pair(4000)).await;
    assert!(!earlier.passes() && !agent.review(pair(4000).after(earlier)).await.passes());
}

#[tokio::test]
async fn linked_changes_need_names_of_their_own() {
    let change = || patch(adding("a.py", "x"));
    for change in [change().link(change().pr("a")), change().pr("a").link(change().pr("a"))] {
        let result = Script::approving().reviewer().review(change).await;
        assert!(matches!(result, Err(ReviewError::LinkName)));
    }
}
