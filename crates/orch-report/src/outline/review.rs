//! What there is to say about a review.

use orch_core::{
    review::{
        Coverage, Evidence, FileRecord, Finding, FindingState, Recommendation, Review,
        ReviewStatus, Severity, Side,
    },
    words::{count, list, usage},
};

use super::{Fact, Label, Tone, known};

pub(crate) fn verdict(review: &Review) -> Label {
    match (review.status, review.recommendation) {
        (ReviewStatus::Completed, verdict) => recommendation(verdict),
        (ReviewStatus::Incomplete, Some(Recommendation::RequestChanges)) => {
            ("Changes requested, review incomplete", Tone::Bad)
        }
        (ReviewStatus::Incomplete, _) => ("Review incomplete", Tone::Doubt),
        (ReviewStatus::Failed, _) => ("Review failed", Tone::Doubt),
        (ReviewStatus::Cancelled, _) => ("Review cancelled", Tone::Plain),
        (ReviewStatus::Running, _) => ("Review still running", Tone::Plain),
    }
}

pub(crate) fn recommendation(recommendation: Option<Recommendation>) -> Label {
    match recommendation {
        Some(Recommendation::Approve) => ("Approved", Tone::Good),
        Some(Recommendation::Comment) => ("Passed with comments", Tone::Doubt),
        Some(Recommendation::RequestChanges) => ("Changes requested", Tone::Bad),
        None => ("Nothing to review", Tone::Plain),
    }
}

/// The pull request and the commits, as far as they are known.
pub(crate) fn subject(review: &Review) -> Option<String> {
    let links = review.links.iter().map(|link| link.pr.clone());
    let range = review.base.as_ref().zip(review.head.as_ref());
    let range = range.map(|(base, head)| format!("{}..{}", base.short(), head.short()));
    Some(list(review.pr.clone().into_iter().chain(links).chain(range))).filter(|it| !it.is_empty())
}

pub(crate) fn facts(review: &Review) -> Vec<Fact> {
    let read = review.files.iter().filter(|file| file.coverage == Coverage::Reviewed).count();
    let all = count(review.files.len(), "file");
    let reviewers = Some(list(&review.reviewers)).filter(|names| !names.is_empty());
    known([
        ("Rating", review.rating.map(|rating| format!("{rating} / 10"))),
        ("Open findings", Some(tally(review))),
        ("Risk", review.risk.map(|risk| risk.to_string())),
        ("Effort", review.effort.map(|effort| effort.to_string())),
        ("Read", Some(format!("{read} of {all}"))),
        ("Reviewed by", reviewers),
        ("Cost", Some(usage(&review.usage))),
    ])
}

fn tally(review: &Review) -> String {
    let tally = list(Severity::ALL.iter().rev().filter_map(|&severity| {
        match (severity, review.open_findings().filter(|it| it.severity == severity).count()) {
            (_, 0) => None,
            (Severity::Warning, number) => Some(count(number, "warning")),
            (_, number) => Some(format!("{number} {severity}")),
        }
    }));
    match review.status {
        _ if !tally.is_empty() => tally,
        ReviewStatus::Completed => "none".to_owned(),
        _ => "unknown".to_owned(),
    }
}

/// Why the verdict is worth less than it seems: the unread parts first.
pub(crate) fn shortfalls(review: &Review) -> Vec<(Tone, String)> {
    let unread = review.failures.iter().map(|part| {
        let (reviewer, paths) = (&part.reviewer, list(&part.paths));
        (Tone::Bad, format!("{reviewer} did not read {paths}: {}", part.failure.message))
    });
    unread.chain(review.warnings.iter().map(|it| (Tone::Doubt, it.message.clone()))).collect()
}

/// Why a file was not read, or not read whole.
pub(crate) fn gap(file: &FileRecord) -> Option<String> {
    let what = match file.coverage {
        Coverage::Reviewed => return file.reason.clone(),
        Coverage::Excluded => "Excluded",
        Coverage::Failed => "Not read",
    };
    Some(file.reason.as_ref().map_or(what.to_owned(), |reason| format!("{what}: {reason}")))
}

/// The pull request of a file or finding, where there are several to tell apart.
pub(crate) fn prefix(review: &Review, pr: Option<&str>) -> String {
    pr.filter(|_| !review.links.is_empty()).map(|pr| format!("{pr} ")).unwrap_or_default()
}

/// Why a finding no longer counts, if it does not.
pub(crate) fn closed_as(finding: &Finding) -> Option<&'static str> {
    match finding.state {
        FindingState::Open => (finding.evidence == Evidence::Refuted).then_some("refuted"),
        state => Some(state.as_str()),
    }
}

/// Where a finding is, in a way that does not pass off an old line as a new one.
pub(crate) fn place(finding: &Finding) -> String {
    match (finding.line, finding.side) {
        (None, _) => format!("{} (off the diff)", finding.path),
        (Some(_), Side::Old) => format!("{} (before the change)", finding.location()),
        (Some(_), Side::New) => finding.location(),
    }
}

/// What became of a finding after it was raised.
pub(crate) fn afterwords(finding: &Finding) -> Vec<Fact> {
    let evidence = match finding.evidence {
        Evidence::Reproduced => "Reproduced",
        Evidence::Confirmed => "Confirmed",
        Evidence::Unverified => "Unverified",
        Evidence::Refuted => "Refuted",
    };
    let state = match finding.state {
        FindingState::Open => "Still open",
        FindingState::Resolved => "Resolved",
        FindingState::Dismissed => "Dismissed",
    };
    known([(evidence, finding.evidence_note.clone()), (state, finding.reason.clone())])
}

/// The command that writes a finding's suggestion, if one would.
pub(crate) fn apply_command(review: &Review, finding: &Finding) -> Option<String> {
    let id = review.id.as_ref().filter(|_| finding.applicable && finding.is_open())?;
    Some(format!("orch apply {id} --finding {}", finding.id))
}
