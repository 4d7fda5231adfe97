//! What the pages hold. How they behave in a browser is among the real tests.

use orch_core::{diff::Diff, review::Review};
use orch_report::html;

use crate::{assert_in_order, assert_safe_to_print, sample};

fn page(review: &Review) -> String {
    html::review(review, &[(None, &sample::diff())])
}

#[test]
fn the_verdict_comes_first_and_each_finding_follows_its_last_line() {
    let review = sample::review();
    let card = |at: usize| format!("id=\"{}\"", review.findings[at].id);
    assert_in_order(
        &page(&review),
        &[
            "<h1>Changes requested",
            "Concerns",
            "Tests",
            "Walkthrough",
            "Excluded: a lock file",
            "data-old=\"16\"",
            &card(2),
            "data-new=\"15\"",
            "<ins class=\"flagged\" data-new=\"16\">",
            &card(0),
            "orch apply r-7c1e",
            "data-new=\"17\"",
            "data-new=\"19\"",
            &card(1),
            "data-new=\"20\"",
            "data-new=\"3\"",
            &card(4),
            "In other files",
            &card(3),
        ],
    );
}

#[test]
fn a_finding_that_the_diff_does_not_bear_out_shows_its_own_lines() {
    let mut stale = sample::review();
    (stale.findings[1].line, stale.findings[1].end_line) = (Some(20), Some(20));
    for page in [page(&stale), html::review(&sample::review(), &[])] {
        for finding in &stale.findings {
            assert_eq!(page.matches(&format!("id=\"{}\"", finding.id)).count(), 1);
        }
        let card = format!("id=\"{}\"", stale.findings[1].id);
        assert_in_order(&page, &[&card, "class=\"code snippet\"", "pay_back", "id=\"file-1\""]);
    }
}

#[test]
fn linked_pull_requests_may_share_a_path() {
    let mut review = sample::review();
    review.files[1] = review.files[0].clone();
    review.files[1].pr = Some("shop/api#2".to_owned());
    let other = "--- a/shop/refunds.py\n+++ b/shop/refunds.py\n@@ -1 +1 @@\n-a\n+elsewhere\n";
    let other = Diff::parse(other).unwrap();
    let page = html::review(&review, &[(Some("shop/api#2"), &other), (None, &sample::diff())]);
    assert_in_order(&page, &["id=\"file-0\"", "TooLarge", "id=\"file-1\"", "elsewhere"]);
}

#[test]
fn a_huge_line_is_cut_and_says_so() {
    let line = "é".repeat(1_000_000);
    let diff = Diff::parse(format!("--- a/uv.lock\n+++ b/uv.lock\n@@ -1 +1 @@\n-a\n+{line}\n"));
    let page = html::review(&sample::review(), &[(None, &diff.unwrap())]);
    assert!(page.contains("é<em> … 1998000 more bytes</em>") && page.len() < 50_000);
}

#[test]
fn a_session_shows_everything_and_the_end_of_each_log_without_its_colours() {
    let log = format!("the start{}\x1b[32m41 passed\x1b[0m", "é".repeat(40_000));
    let page = html::session(&sample::session(), |_| Some(log.clone()));
    assert_in_order(
        &page,
        &[
            "<h1>Ready for a person to merge",
            "orch merge s-41d9",
            "Inspect before merging",
            "only on a retry",
            "The card number is logged",
            "<h2>Plan",
            "href=\"#task-docs\"",
            "<h2>Timeline",
            "Round 1",
            "Round 2",
            "<h2>Gates",
            "The end of the log",
            "é41 passed</pre>",
            "<h2>Audit",
            "<h2>Checks",
            "<h2>Cost",
        ],
    );
    assert!(!page.contains("the start"));
}

#[test]
fn a_night_of_waiting_takes_no_room_on_the_timeline() {
    // 50 s of planning, then 745 s of work.
    let page = html::session(&sample::session(), |_| None);
    assert_in_order(&page, &["left:0.00%;width:6.29%", "left:6.29%;"]);
}

#[test]
fn hostile_text_stays_text() {
    let review = sample::poisoned(&sample::review());
    for page in [
        html::review(&review, &[(None, &sample::poisoned_diff())]),
        html::review(&review, &[]),
        html::session(&sample::poisoned(&sample::session()), |_| Some(sample::HOSTILE.to_owned())),
    ] {
        assert_safe_to_print(&page);
        assert!(page.contains("&lt;script&gt;alert(1)"));
        for (markup, expected) in
            [("<script", 1), ("</title", 1), ("<img", 0), ("<!--", 0), ("=\"javascript", 0)]
        {
            assert_eq!(page.matches(markup).count(), expected, "{markup}");
        }
    }
}
