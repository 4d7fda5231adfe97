//! SARIF, as a scanner reads it. The real tests hold it against the schema.

use orch_core::review::{Finding, Link, Review, ReviewStatus};
use serde_json::{Value, json};

use crate::{assert_safe_to_print, sample};

fn runs(review: &Review) -> Value {
    let log = orch_report::sarif::review(review);
    assert_safe_to_print(&log);
    serde_json::from_str::<Value>(&log).unwrap()["runs"].take()
}

/// The result for the critical finding, after `change`.
fn result(change: impl FnOnce(&mut Finding)) -> Value {
    let mut review = sample::review();
    review.findings.truncate(1);
    change(&mut review.findings[0]);
    runs(&review)[0]["results"][0].take()
}

#[test]
fn open_findings_are_results_and_only_new_lines_are_regions() {
    let runs = runs(&sample::review());
    let results = runs[0]["results"].as_array().unwrap().iter().map(|result| {
        let place = &result["locations"][0]["physicalLocation"];
        let (uri, line) = (&place["artifactLocation"]["uri"], &place["region"]["startLine"]);
        json!([result["level"], result["ruleId"], uri, line, result["fixes"].is_array()])
    });
    assert_eq!(
        results.collect::<Value>(),
        json!([
            ["note", "question", "docs/api.md", null, false],
            ["warning", "bug", "shop/refunds.py", null, false],
            ["error", "bug", "shop/refunds.py", 16, true],
            ["warning", "security", "shop/refunds.py", 19, false],
        ])
    );
}

#[test]
fn a_fingerprint_follows_the_code_and_not_its_line_or_the_wording() {
    let print = |change: fn(&mut Finding)| result(change)["partialFingerprints"]["orch/v1"].take();
    // Changing this value would reopen every alert that people have dismissed.
    let pinned = "c8350c8c951b36a0999fd179b51f5e78:1";
    assert_eq!(print(|_| {}), pinned);
    assert_eq!(print(|it| (it.line, it.end_line) = (Some(90), Some(90))), pinned);
    assert_eq!(print(|it| it.quote = Some("if cents > order.total:\r\n".to_owned())), pinned);
    assert_eq!(print(|it| (it.id, it.title) = ("f-00000000".parse().unwrap(), "?".into())), pinned);
    assert_ne!(print(|it| it.quote = Some("if cents:".to_owned())), pinned);
    assert_ne!(print(|it| it.path = "other.py".to_owned()), pinned);

    let mut twins = sample::review();
    twins.findings = vec![twins.findings[0].clone(); 2];
    let results = &runs(&twins)[0]["results"];
    assert_ne!(results[0]["partialFingerprints"], results[1]["partialFingerprints"]);
}

#[test]
fn a_path_is_a_reference_inside_the_repository() {
    for (path, uri) in [
        ("é/a b#1.py", "%C3%A9/a%20b%231.py"),
        (r#""caf\351""#, "caf%E9"),
        ("/../x", "x"),
        ("https://x.test/a", "https%3A/x.test/a"),
        ("", "."),
    ] {
        let result = result(|finding| finding.path = path.to_owned());
        assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], uri);
    }
}

#[test]
fn a_message_is_inert_and_a_fix_is_exact() {
    let result = result(|finding| {
        (finding.title, finding.message) = (String::new(), "{0} [a](b) \x1b".to_owned());
        finding.suggestion = Some(format!("{}🦀", sample::HOSTILE));
    });
    assert_eq!(result["message"]["text"], "{{0}} [a]\u{200B}(b) \\u{{1b}}");
    let fix = &result["fixes"][0]["artifactChanges"][0]["replacements"][0];
    assert_eq!(fix["insertedContent"]["text"], format!("{}🦀", sample::HOSTILE));
}

#[test]
fn only_a_complete_review_is_a_successful_run() {
    for &status in ReviewStatus::ALL {
        let runs = runs(&Review { status, ..Review::default() });
        let expected = status == ReviewStatus::Completed;
        assert_eq!(runs[0]["invocations"][0]["executionSuccessful"], expected);
    }
}

#[test]
fn a_linked_pull_request_has_a_run_of_its_own() {
    let mut review = sample::review();
    review.links.push(Link { pr: "shop/api#2".to_owned(), base: None, head: None });
    review.findings[0].pr = Some("shop/api#2".to_owned());
    let runs = runs(&review);
    assert_eq!([0, 1].map(|run| runs[run]["results"].as_array().unwrap().len()), [3, 1]);
}
