//! A review as SARIF 2.1.0, for code scanning and editors.
//!
//! Only open findings are results, because a scanner closes an alert that is no longer reported.
//! For the same reason a review that is not complete is an execution that did not succeed.

use std::collections::{BTreeSet, HashMap};

use orch_core::{
    diff::path_bytes,
    review::{Digest, Finding, FindingKind, Review, ReviewStatus, Severity, Side},
    text::terminal,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use crate::outline::{Tone, review as outline};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// What may not stand in a segment of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The open findings of `review`, in one run for each pull request.
///
/// A result's fingerprint, `orch/v1` in `partialFingerprints`, comes from its file, its kind and
/// the code that it quotes. It stays the same when those lines move or are indented anew, and when
/// another review puts the same problem in other words.
pub fn review(review: &Review) -> String {
    let link_of = |finding: &Finding| {
        review.links.iter().position(|link| Some(&link.pr) == finding.pr.as_ref())
    };
    let runs = [None].into_iter().chain((0..review.links.len()).map(Some)).map(|link| {
        let findings = review.standing_findings().filter(|finding| link_of(finding) == link);
        let mut run = run(review, findings.collect());
        if let Some(link) = link {
            run["automationDetails"] = json!({"id": format!("orch/{}/", review.links[link].pr)});
        }
        run
    });
    let log = json!({"$schema": SCHEMA, "version": "2.1.0", "runs": runs.collect::<Vec<_>>()});
    ascii(&format!("{log:#}\n"))
}

fn run(review: &Review, mut findings: Vec<&Finding>) -> Value {
    // Findings on identical code are told apart by their order in the file.
    findings.sort_by_key(|finding| (&finding.path, finding.line, &finding.id));
    let mut seen: HashMap<Digest, u32> = HashMap::new();
    let results = findings.iter().map(|finding| {
        let digest = fingerprint(finding);
        let number = seen.entry(digest.clone()).and_modify(|it| *it += 1).or_insert(1);
        result(finding, &format!("{digest}:{number}"))
    });
    let kinds: BTreeSet<_> = findings.iter().map(|finding| finding.kind).collect();
    let notifications = outline::shortfalls(review).into_iter().map(|(tone, text)| {
        let level = if tone == Tone::Bad { "error" } else { "warning" };
        json!({"level": level, "message": message(&text)})
    });
    json!({
        "tool": {"driver": {
            "name": "orch",
            "semanticVersion": env!("CARGO_PKG_VERSION"),
            "rules": kinds.into_iter().map(rule).collect::<Vec<_>>(),
        }},
        "invocations": [{
            "executionSuccessful": review.status == ReviewStatus::Completed,
            "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
        }],
        "results": results.collect::<Vec<_>>(),
        "properties": {
            "status": review.status,
            "recommendation": review.recommendation,
            "rating": review.rating,
        },
    })
}

fn rule(kind: FindingKind) -> Value {
    let description = json!({"text": match kind {
        FindingKind::Bug => "The change makes the code do the wrong thing",
        FindingKind::Security => "The change weakens security",
        FindingKind::Performance => "The change wastes time or memory",
        FindingKind::Suggestion => "The change could be made in a better way",
        FindingKind::Question => "The reviewer has a question about the change",
        FindingKind::Style => "The change departs from the project's style",
    }});
    json!({
        "id": kind,
        "shortDescription": description,
        "fullDescription": description,
        "help": {"text": "A model raised this in a review by orch. The result's message says why."},
        "properties": {"tags": [kind]},
    })
}

fn fingerprint(finding: &Finding) -> Digest {
    let what = finding.quote.as_deref().unwrap_or(finding.id.as_str());
    let place = [finding.path.as_str(), finding.kind.as_str()];
    Digest::of(place.into_iter().chain(what.lines().map(str::trim)))
}

fn result(finding: &Finding, fingerprint: &str) -> Value {
    let file = json!({"uri": uri(&finding.path), "uriBaseId": "%SRCROOT%"});
    // A viewer shows the new file, in which an old line number would point at other code.
    let first = finding.line.filter(|_| finding.side == Side::New);
    let lines = first.map(|first| (first, finding.end_line.unwrap_or(first)));

    let mut text = finding.message.clone();
    if !text.starts_with(&finding.title) {
        text = format!("{}\n\n{text}", finding.title);
    }
    let mut location = json!({"artifactLocation": file});
    match lines {
        Some((first, last)) => location["region"] = json!({"startLine": first, "endLine": last}),
        None => text += &format!("\n\nAt {}.", outline::place(finding)),
    }
    let mut result = json!({
        "ruleId": finding.kind,
        "level": match finding.severity {
            Severity::Critical => "error",
            Severity::Warning => "warning",
            Severity::Info => "note",
        },
        "message": message(&text),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"orch/v1": fingerprint},
        "properties": {"id": finding.id, "evidence": finding.evidence},
    });
    if let (true, Some(lines), Some(code)) = (finding.applicable, lines, &finding.suggestion) {
        let change = json!({"artifactLocation": file, "replacements": [replacement(lines, code)]});
        result["fixes"] = json!([{"artifactChanges": [change]}]);
    }
    result
}

/// A region of whole lines stops short of its last newline, unless it is told otherwise.
fn replacement((first, last): (u32, u32), code: &str) -> Value {
    if code.is_empty() {
        return json!({"deletedRegion": {"startLine": first, "endLine": last + 1, "endColumn": 1}});
    }
    json!({
        "deletedRegion": {"startLine": first, "endLine": last},
        "insertedContent": {"text": code.strip_suffix('\n').unwrap_or(code)},
    })
}

/// A reference that stays inside the repository, whatever path a reviewer made up.
fn uri(path: &str) -> String {
    let path = path_bytes(path);
    let segments = path.split(|&byte| byte == b'/').filter(|it| !matches!(*it, b"" | b"." | b".."));
    let segments: Vec<_> = segments.map(|it| percent_encode(it, RESERVED).to_string()).collect();
    if segments.is_empty() { ".".to_owned() } else { segments.join("/") }
}

/// Even a plain message has markup: `{0}` is a placeholder, and `[text](target)` is a link.
fn message(text: &str) -> Value {
    let text = terminal(text).replace('{', "{{").replace('}', "}}").replace("](", "]\u{200B}(");
    json!({"text": text})
}

/// The same JSON in printable ASCII, so that a fix keeps its exact text yet cannot drive a terminal.
fn ascii(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for c in json.chars() {
        if c <= '~' {
            ascii.push(c);
        } else {
            ascii.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    ascii
}
