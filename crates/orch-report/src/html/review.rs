//! The page of a review.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use orch_core::{
    diff::{Diff, FileDiff, FileStatus},
    review::{Coverage, FileRecord, Finding, Review},
};

use super::{
    diff,
    finding::{self, Card},
    page,
    prose::prose,
    verdict,
};
use crate::outline::review as outline;

/// A file among linked pull requests: its pull request and its path.
type Key<'a> = (Option<&'a str>, &'a str);

/// The page of `review`, with its findings in place on `diffs`.
///
/// Each diff comes with the [`FileRecord::pr`] of its files. A finding that is on none of them
/// shows the lines that it brought along.
pub fn review(review: &Review, diffs: &[(Option<&str>, &Diff)]) -> String {
    let label = outline::verdict(review);
    let subject = outline::subject(review);
    let masthead = html! {
        span { "Review " @if let Some(id) = &review.id { (id) } }
        @if let Some(subject) = &subject { code { (subject) } }
    };
    let body = html! {
        (verdict(label, prose(&review.summary), &outline::facts(review)))
        (overview(review))
        @if !review.files.is_empty() { (walkthrough(review)) }
        @if !review.files.is_empty() || !review.findings.is_empty() { (changes(review, diffs)) }
        @if !review.issues.is_empty() {
            h2 { "Outside this change" }
            @for issue in &review.issues {
                section.card { h3 { (issue.title) } (prose(&issue.body)) }
            }
        }
    };
    page(&subject.map_or(label.0.to_owned(), |it| format!("{}: {it}", label.0)), masthead, body)
}

fn overview(review: &Review) -> Markup {
    let shortfalls = outline::shortfalls(review);
    let points = |title: &str, points: &[String]| {
        html! {
            @if !points.is_empty() {
                section { h2 { (title) } ul { @for point in points { li { (prose(point)) } } } }
            }
        }
    };
    html! {
        @if !shortfalls.is_empty() {
            h2 { "Caveats" }
            ul.notices { @for (tone, text) in &shortfalls { li.(tone) { (text) } } }
        }
        div.columns {
            (points("Concerns", &review.concerns))
            @if let Some(tests) = &review.tests { section { h2 { "Tests" } (prose(tests)) } }
            (points("Done well", &review.highlights))
        }
    }
}

fn walkthrough(review: &Review) -> Markup {
    html! {
        details.section open[review.files.len() <= 30] {
            summary { h2 { "Walkthrough" } }
            ul.listing.walkthrough {
                @for (number, file) in review.files.iter().enumerate() {
                    li {
                        a.path href={ "#file-" (number) } { (name(review, file)) }
                        span {
                            @if let Some(summary) = &file.summary { (prose(summary)) }
                            (gap(file))
                        }
                        span.quiet { @if let Some(kind) = file.kind { (kind) } }
                        (size(file))
                    }
                }
            }
        }
    }
}

fn changes(review: &Review, diffs: &[(Option<&str>, &Diff)]) -> Markup {
    let mut patches: HashMap<Key<'_>, Vec<&FileDiff>> = HashMap::new();
    for &(pr, diff) in diffs {
        for patch in &diff.files {
            patches.entry((pr, &patch.path)).or_default().push(patch);
        }
    }
    let changed: HashSet<Key<'_>> = review.files.iter().map(key).collect();
    let mut findings: HashMap<Key<'_>, Vec<&Finding>> = HashMap::new();
    let mut elsewhere = Vec::new();
    for finding in &review.findings {
        match (finding.pr.as_deref(), finding.path.as_str()) {
            key if changed.contains(&key) => findings.entry(key).or_default().push(finding),
            _ => elsewhere.push(finding),
        }
    }
    html! {
        section {
            h2 { @if review.findings.is_empty() { "Changes" } @else { "Findings and changes" } }
            (finding::filters(&review.findings.iter().collect::<Vec<_>>()))
            (index(review))
            @for (number, record) in review.files.iter().enumerate() {
                @let patches = patches.remove(&key(record)).unwrap_or_default();
                @let findings = findings.remove(&key(record)).unwrap_or_default();
                (file(review, number, &patches, findings))
            }
            @if !elsewhere.is_empty() {
                details.file open data-holder {
                    summary { span.title { "In other files" } }
                    @for finding in elsewhere { (card(review, finding, false)) }
                }
            }
        }
    }
}

/// The open findings by importance, each a link to its place.
fn index(review: &Review) -> Markup {
    html! {
        ul.listing.index {
            @for it in review.open_findings() {
                li data-severity=(it.severity) data-kind=(it.kind) {
                    a href={ "#" (it.id) } {
                        (finding::headline(it))
                        span.place {
                            (outline::prefix(review, it.pr.as_deref())) (outline::place(it))
                        }
                    }
                }
            }
        }
    }
}

fn file(review: &Review, number: usize, patches: &[&FileDiff], findings: Vec<&Finding>) -> Markup {
    let file = &review.files[number];
    let unfolded = file.coverage != Coverage::Excluded || !findings.is_empty();
    let (in_place, apart): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| {
        patches.iter().flat_map(|patch| patch.rows()).any(|row| diff::ends_at(finding, &row))
    });
    html! {
        details.file id={ "file-" (number) } open[unfolded] data-holder {
            summary {
                span.path { (name(review, file)) }
                @if file.status != FileStatus::Modified { span.quiet { (file.status.as_str()) } }
                (gap(file))
                (size(file))
            }
            @for finding in apart { (card(review, finding, false)) }
            @for note in notes(patches) { p.note { (note) } }
            (diff::hunks(patches, in_place, |finding| card(review, finding, true)))
        }
    }
}

/// What the rows of a file do not show.
fn notes(patches: &[&FileDiff]) -> Vec<String> {
    let mut notes = Vec::new();
    for patch in patches {
        if let Some((old, new)) = patch.old_mode.zip(patch.new_mode).filter(|(old, new)| old != new)
        {
            notes.push(format!("The mode changed from {old:o} to {new:o}."));
        }
        if patch.binary {
            notes.push("A binary file.".to_owned());
        } else if patch.hunks.is_empty() {
            notes.push("No line changed.".to_owned());
        }
    }
    if patches.is_empty() {
        notes.push("The diff is not at hand.".to_owned());
    }
    notes
}

fn card(review: &Review, finding: &Finding, in_place: bool) -> Markup {
    let command = outline::apply_command(review, finding);
    Card { anchor: Some(finding.id.to_string()), in_place, command }.show(finding)
}

fn key(file: &FileRecord) -> Key<'_> {
    (file.pr.as_deref(), &file.path)
}

fn name(review: &Review, file: &FileRecord) -> Markup {
    html! {
        (outline::prefix(review, file.pr.as_deref()))
        @if let Some(old) = &file.old_path { (old) " → " }
        (file.path)
    }
}

fn gap(file: &FileRecord) -> Markup {
    let class = if file.coverage == Coverage::Failed { "gap bad" } else { "gap plain" };
    html! { @if let Some(gap) = outline::gap(file) { span class=(class) { (gap) } } }
}

fn size(file: &FileRecord) -> Markup {
    html! { span.size { span.good { "+" (file.additions) } " " span.bad { "−" (file.deletions) } } }
}
