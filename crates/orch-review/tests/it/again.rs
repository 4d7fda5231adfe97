//! A second review sends what changed, closes what was fixed, and keeps the rest.

use orch_review::{FindingState::*, Recommendation::*, *};
use serde_json::{Value, json};

use crate::support::*;

fn two_files(a: &str, b: &str) -> Change {
    patch(adding("a.py", a) + &adding("b.py", b))
}

async fn first(severity: &str) -> Review {
    let fix = with(claim("a.py", severity, "bad()"), json!({"suggestion": "guard()\nbad()"}));
    Script::saying(report(4, [fix])).review(two_files("bad()", "fine()")).await
}

fn resolving(review: &Review) -> Value {
    with(report(9, []), json!({"resolved": [review.findings[0].id]}))
}

fn states(review: &Review) -> Vec<FindingState> {
    review.findings.iter().map(|finding| finding.state).collect()
}

#[tokio::test]
async fn a_clean_rebase_costs_no_call_and_a_commit_only_its_files() {
    let text = numbered("v", 40);
    let repo = branched([("a.py", &text), ("lib/AGENTS.md", "Be careful.\n")]);
    repo.write("a.py", text.replace("v_30 =", "bad ="));
    let bad = claim("a.py", "critical", "bad = compute(30)");
    let one = Script::saying(report(3, [bad])).review(committed(&repo).await).await;

    repo.switch("main").write("a.py", format!("import x\n{text}")).commit("Upstream");
    repo.switch("work").git(["rebase", "-q", "main"]);
    let agent = Script::approving();
    let two = agent.review(committed(&repo).await.after(one.clone())).await;
    assert_eq!((two.usage.calls, two.rating, &two.summary), (0, Some(3), &one.summary));
    assert_eq!((&two.findings[0].id, two.findings[0].line), (&one.findings[0].id, Some(31)));

    repo.write("lib/b.py", "unrelated()\n");
    let three = agent.review(committed(&repo).await.after(two)).await;
    let prompt = agent.only_prompt();
    assert!(prompt.contains("+unrelated()") && !prompt.contains("=== a.py"));
    assert!(prompt.contains(one.findings[0].id.as_str()) && prompt.contains("Be careful."));
    assert_eq!((states(&three), three.recommendation), (vec![Open], Some(RequestChanges)));
}

#[tokio::test]
async fn another_reviewer_other_rules_or_a_fresh_start_read_everything() {
    let change = || two_files("bad()", "fine()");
    let earlier = first("critical").await;
    for (reviewer, change, findings) in [
        (Script::approving().named("other").reviewer(), change().after(earlier.clone()), 1),
        (Script::approving().reviewer().skill("More."), change().after(earlier.clone()), 1),
        (Script::approving().reviewer(), change().after(earlier.clone()).afresh(), 0),
    ] {
        assert_eq!(reviewer.dry_run(&change).await.unwrap().parts[0].paths, ["a.py", "b.py"]);
        assert_eq!(reviewer.review(change).await.unwrap().findings.len(), findings);
    }
}

#[tokio::test]
async fn a_critical_finding_closes_only_when_the_reviewer_says_so() {
    let earlier = first("critical").await;
    let fixed = || two_files("good()", "fine()").after(earlier.clone());

    let silent = Script::approving().review(fixed()).await;
    assert_eq!((states(&silent), silent.recommendation), (vec![Open], Some(RequestChanges)));
    let review = Script::saying(resolving(&earlier)).review(fixed()).await;
    assert_eq!((states(&review), review.recommendation), (vec![Resolved], Some(Approve)));
}

#[tokio::test]
async fn a_lesser_finding_closes_when_its_code_changes_unless_it_is_raised_again() {
    let earlier = first("warning").await;
    let after = |a| two_files(a, "fine()").after(earlier.clone());
    assert_eq!(states(&Script::approving().review(after("bad()\nmore()")).await), [Open]);
    assert_eq!(states(&Script::approving().review(after("good()")).await), [Resolved]);
    let crashed = Script::new(|_| fails(FailureKind::Crashed)).review(after("good()")).await;
    assert_eq!(states(&crashed), [Open]);

    let again = with(claim("a.py", "warning", "worse()"), json!({"message": "No: bad()"}));
    let review = Script::saying(report(6, [again])).review(after("worse()")).await;
    assert_eq!((states(&review), &review.findings[0].id), (vec![Open], &earlier.findings[0].id));
}

#[tokio::test]
async fn a_dismissal_holds_until_the_quoted_code_changes() {
    let mut earlier = first("critical").await;
    earlier.dismiss(&earlier.findings[0].id.clone(), "intended").unwrap();
    let reworded = |quote| with(claim("a.py", "critical", quote), json!({"message": "It breaks"}));

    let change = two_files("x\nbad()", "fine()").after(earlier.clone()).afresh();
    let held = Script::saying(report(3, [reworded("bad()")])).review(change).await;
    assert_eq!((states(&held), held.passes()), (vec![Dismissed], true));

    let change = two_files("bad(1)", "fine()").after(earlier);
    let lapsed = Script::saying(report(3, [reworded("bad(1)")])).review(change).await;
    assert_eq!((states(&lapsed), lapsed.passes()), (vec![Open], false));
}

#[tokio::test]
async fn something_worse_does_not_hide_behind_a_dismissal() {
    let mut earlier = first("info").await;
    earlier.dismiss(&earlier.findings[0].id.clone(), "taste").unwrap();
    let worse = with(claim("a.py", "critical", "bad()"), json!({"message": "Loses data"}));
    let change = two_files("x\nbad()", "fine()").after(earlier);
    assert_eq!(states(&Script::saying(report(3, [worse])).review(change).await), [Open, Dismissed]);
}

#[tokio::test]
async fn an_applied_suggestion_that_was_undone_opens_again() {
    let mut earlier = first("critical").await;
    earlier.mark_applied(&earlier.findings[0].id.clone()).unwrap();
    for earlier in [Review::from(earlier.memory()), earlier] {
        let after = |a| two_files(a, "fine()").after(earlier.clone());
        assert!(Script::approving().review(after("guard()\nbad()")).await.passes());
        assert!(!Script::approving().review(after("bad()")).await.passes());
    }
}

#[tokio::test]
async fn the_reviewer_rules_on_a_reply_without_seeing_the_diff_again() {
    let findings = [claim("a.py", "critical", "bad()"), claim("b.py", "info", "fine()")];
    let earlier = Script::saying(report(3, findings)).review(two_files("bad()", "fine()")).await;
    let agent = Script::saying(resolving(&earlier));
    let review =
        agent.review(two_files("bad()", "fine()").after(earlier).reply("It is safe")).await;

    let prompt = agent.only_prompt();
    assert!(review.passes() && prompt.contains("It is safe") && !prompt.contains("+fine()"));
}

#[tokio::test]
async fn a_patch_that_has_vanished_is_shown_as_what_became_of_it() {
    let repo = branched([("a.py", "old()\n")]);
    repo.write("a.py", "bad()\n").write("b.py", "fine()\n");
    let bad = claim("a.py", "critical", "bad()");
    let earlier = Script::saying(report(3, [bad])).review(committed(&repo).await).await;

    repo.write("a.py", "old()\n");
    let change = committed(&repo).await.after(earlier.clone());
    let agent = Script::saying(resolving(&earlier));
    let review = agent.review(change.clone()).await;
    assert!(agent.only_prompt().contains("1-bad()\n1+old()") && review.passes());
    assert_eq!(review.files.len(), 1);

    let failed = Script::new(|_| fails(FailureKind::Crashed)).review(change.clone()).await;
    assert!(Script::saying(resolving(&earlier)).review(change.after(failed)).await.passes());
}

#[tokio::test]
async fn a_low_rating_stands_until_its_files_are_read_again() {
    let earlier = Script::saying(report(4, [])).review(two_files("a", "b")).await;
    let agent = Script::approving();
    let more = patch(adding("a.py", "a") + &adding("b.py", "b") + &adding("c.py", "c"));
    assert_eq!(agent.review(more.after(earlier.clone())).await.rating, Some(4));
    assert_eq!(agent.review(two_files("a", "z").after(earlier.clone())).await.rating, Some(9));

    // Dropping a file is an edit too, and the rest is not approved without a word from anybody.
    let stern = Script::saying(report(5, []));
    assert_eq!(stern.review(patch(adding("a.py", "a")).after(earlier)).await.rating, Some(5));
}

#[tokio::test]
async fn a_posted_memory_is_enough_to_go_on_from() {
    let earlier = Review::from(first("critical").await.memory());
    let review = Script::approving().review(two_files("bad()", "fine()").after(earlier)).await;
    assert_eq!((review.usage.calls, review.recommendation), (0, Some(RequestChanges)));
}

#[tokio::test]
async fn a_milder_finding_does_not_take_the_place_of_a_critical_one() {
    let worded =
        |severity, quote, text| with(claim("a.py", severity, quote), json!({"message": text}));
    let words = "It drops what the caller saved";
    let earlier = Script::saying(report(3, [worded("critical", "bad()", words)]));
    let earlier = earlier.review(two_files("bad()", "b")).await;
    let change = || two_files("other()", "b").after(earlier.clone());

    for (text, findings) in [("Say what.", 2), (words, 1)] {
        let agent = Script::saying(report(9, [worded("info", "other()", text)]));
        let review = agent.review(change()).await;
        assert_eq!((review.findings.len(), review.findings[0].message.as_str()), (findings, words));
        assert!(!review.passes());
    }
    let ruling = with(resolving(&earlier), json!({"findings": [worded("info", "other()", words)]}));
    assert!(Script::saying(ruling).review(change()).await.passes());
}
