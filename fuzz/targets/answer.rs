//! Whatever a reviewer says, its findings are placed on the diff or not at all, and no objection,
//! and no half of an answer, becomes a pass.

#![no_main]

use orch_fuzz::{change, review};
use orch_review::{Finding, ReviewStatus};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|answer: &str| {
    let outcome = review(change(), answer);
    match outcome.status {
        ReviewStatus::Completed => assert_eq!(outcome.usage.calls, 1),
        _ => assert!(outcome.usage.calls == 2 && !outcome.passes()),
    }
    assert!(outcome.rating.is_none_or(|rating| rating <= 10));
    outcome.findings.iter().for_each(check_place);

    // Strict JSON needs no repair, so serde_json's reading of it is the truth.
    let Ok(json @ Value::Object(_)) = serde_json::from_str(answer) else { return };
    let mut findings = json["findings"].as_array().into_iter().flatten();
    if findings.any(|finding| finding["severity"] == "critical") {
        assert!(!outcome.passes());
    }
    if outcome.passes() {
        assert!(!review(change(), &answer[..answer.rfind('}').unwrap()]).passes());
    }
});

/// A code host refuses a whole review for one comment that is outside a hunk.
fn check_place(finding: &Finding) {
    let Some(line) = finding.line else {
        return assert!(!finding.inline && !finding.applicable);
    };
    let ends = [line, finding.end_line.unwrap_or(line)];
    let change = change();
    let file = change.diff().files.iter().find(|file| file.path == finding.path).unwrap();
    assert!(ends.is_sorted());
    assert!(file.hunks.iter().any(|hunk| {
        ends.iter().all(|&end| hunk.rows().any(|row| row.line(finding.side) == Some(end)))
    }));
}
