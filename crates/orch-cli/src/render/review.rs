//! A review. The verdict comes last, because the end is what stays on the screen.

use orch_core::{
    review::{
        Coverage, Evidence, FileRecord, FileStatus, Finding, FindingState, Review, ReviewStatus,
        Severity,
    },
    text::terminal_line,
};

use super::finding;
use crate::ui::{
    Page,
    style::{self, ADDED, BAD, FAINT, REMOVED, UNSURE, paint},
    words::{self, count},
};

/// More reviewed files than this are summed up. Files that were not reviewed are always named.
const MAX_FILES: usize = 30;

/// More findings off the diff than this are given one line each.
const MAX_OFF_DIFF: usize = 12;

pub(crate) fn review(page: &mut Page, review: &Review) {
    if review.status == ReviewStatus::Completed && review.files.is_empty() {
        page.line("Nothing to review: there is no change.");
        page.next([
            ("orch review HEAD^..HEAD".to_owned(), "review the last commit"),
            ("orch review --base REV".to_owned(), "review this branch against another"),
        ]);
        return;
    }
    if !review.summary.trim().is_empty() {
        page.heading("Summary").prose("  ", &review.summary);
    }
    files(page, &review.files);
    page.bullets("Highlights", &review.highlights);
    page.bullets("Concerns", &review.concerns);
    if let Some(tests) = review.tests.as_deref().filter(|tests| !tests.trim().is_empty()) {
        page.heading("Tests").prose("  ", tests);
    }
    page.bullets("Outside this change", review.issues.iter().map(|issue| &issue.title));
    findings(page, review);

    page.gap();
    for warning in &review.warnings {
        page.prose(&format!("{} ", paint(UNSURE, "warning:")), &warning.message);
    }
    let mut reasons: Vec<_> = review.failures.iter().map(|part| &part.failure.message).collect();
    reasons.sort();
    reasons.dedup();
    for reason in reasons {
        page.prose(&format!("{} ", paint(BAD, "error:")), reason);
    }
    verdict(page, review);
}

fn files(page: &mut Page, files: &[FileRecord]) {
    if files.is_empty() {
        return;
    }
    let is_plain = |file: &FileRecord| file.coverage == Coverage::Reviewed && file.reason.is_none();
    let hidden = files.iter().skip(MAX_FILES).filter(|file| is_plain(file)).count();
    let shown = files.iter().enumerate().filter(|(at, file)| *at < MAX_FILES || !is_plain(file));
    page.heading("Files").table("  ", shown.map(|(_, file)| file_row(file)));
    if hidden > 0 {
        page.line(paint(FAINT, format!("  and {hidden} more, all reviewed")));
    }
}

pub(super) fn file_row(file: &FileRecord) -> [String; 3] {
    let letter = match file.status {
        FileStatus::Added => 'A',
        FileStatus::Modified => 'M',
        FileStatus::Deleted => 'D',
        FileStatus::Renamed => 'R',
    };
    let pr = file.pr.as_ref().map(|pr| format!("{pr} ")).unwrap_or_default();
    let from = file.old_path.as_ref().map(|old| format!("{old} -> ")).unwrap_or_default();
    let size = [(ADDED, '+', file.additions), (REMOVED, '-', file.deletions)]
        .into_iter()
        .filter(|(.., lines)| *lines > 0)
        .map(|(style, sign, lines)| paint(style, format!("{sign}{lines}")));
    let summary = terminal_line(file.summary.as_deref().unwrap_or_default());
    let reason = terminal_line(file.reason.as_deref().unwrap_or_default());
    let remark = match file.coverage {
        Coverage::Reviewed => words::list([summary, paint(UNSURE, reason)]),
        Coverage::Excluded => paint(FAINT, format!("excluded: {reason}")),
        Coverage::Failed => paint(BAD, "not reviewed"),
    };
    let name = terminal_line(&format!("{letter} {pr}{from}{}", file.path));
    [name, size.collect::<Vec<_>>().join(" "), remark]
}

fn findings(page: &mut Page, review: &Review) {
    let mut off_diff_room = MAX_OFF_DIFF;
    let (in_full, in_brief): (Vec<_>, Vec<_>) = review.open_findings().partition(|finding| {
        let fits = finding.line.is_none() && off_diff_room > 0;
        off_diff_room -= usize::from(fits);
        finding.inline || fits
    });
    in_full.into_iter().for_each(|each| finding::finding(page, each));
    if !in_brief.is_empty() {
        page.heading("More findings").table("  ", in_brief.into_iter().map(finding::row));
    }
    page.bullets("Closed", review.findings.iter().filter(|f| !f.is_open()).map(closed));
}

fn closed(finding: &Finding) -> String {
    let (how, why) = match (finding.state, finding.evidence) {
        (FindingState::Open, Evidence::Refuted) => ("refuted", &finding.evidence_note),
        (state, _) => (state.as_str(), &finding.reason),
    };
    let why = why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    terminal_line(&format!("{} {how}: {}{why}", finding.id, finding.title))
}

/// How the review stands, and what to do next.
pub(crate) fn verdict(page: &mut Page, review: &Review) {
    page.gap();
    let headline = match (review.status, review.recommendation) {
        (ReviewStatus::Completed, Some(verdict)) => style::status(verdict),
        (status, Some(verdict)) => format!("{}, {}", style::status(status), style::status(verdict)),
        (status, None) => style::status(status),
    };
    let open = Severity::ALL.iter().rev().map(|&severity| {
        match review.open_findings().filter(|finding| finding.severity == severity).count() {
            0 => String::new(),
            number if severity == Severity::Warning => count(number, "warning"),
            number => format!("{number} {severity}"),
        }
    });
    let unread = review.files.iter().filter(|file| file.coverage == Coverage::Failed).count();
    let facts = words::list([
        match unread {
            0 => String::new(),
            _ => format!("{unread} of {} not reviewed", count(review.files.len(), "file")),
        },
        words::list(open),
        review.rating.map(|rating| format!("rated {rating}/10")).unwrap_or_default(),
        review.risk.map(|risk| format!("{risk} risk")).unwrap_or_default(),
        review.effort.map(|effort| format!("{effort} effort")).unwrap_or_default(),
    ]);
    page.wrapped("", &if facts.is_empty() { headline } else { format!("{headline}: {facts}") });

    let id = review.id.as_ref().map(|id| format!("review {id}")).unwrap_or_default();
    let reviewers = review.reviewers.iter().map(|reviewer| format!("by {reviewer}"));
    let cost = (review.status != ReviewStatus::Running).then(|| words::usage(&review.usage));
    let credits = words::list([id].into_iter().chain(reviewers).chain(cost));
    page.wrapped("", &paint(FAINT, terminal_line(&credits)));
    page.next(next(review));
}

fn next(review: &Review) -> Vec<(String, &'static str)> {
    let Some(id) = &review.id else { return Vec::new() };
    let mut steps = Vec::new();
    match review.status {
        ReviewStatus::Running => {
            steps.push((format!("orch log {id} --follow"), "watch it"));
            steps.push((format!("orch cancel {id}"), "stop it"));
            return steps;
        }
        ReviewStatus::Completed => {}
        _ => {
            steps.push((
                "orch review".to_owned(),
                "try again, with the same arguments; finished parts are kept",
            ));
            steps.push((format!("orch log {id}"), "see what happened"));
            return steps;
        }
    }
    if review.open_findings().any(|finding| finding.applicable) {
        steps.push((format!("orch apply {id} --all"), "write the suggestions into your files"));
    }
    if let Some(first) = review.open_findings().next() {
        if review.head.is_some() {
            steps.push((format!("orch run --fix {id}"), "have agents fix the findings"));
        }
        steps.push((
            format!("orch dismiss {id} --finding {} --reason ...", first.id),
            "set one aside",
        ));
    }
    if review.pr.is_some() {
        steps.push((format!("orch post {id}"), "post it on the pull request"));
    }
    steps.push((format!("orch show {id} --open"), "read it in a browser"));
    steps
}
