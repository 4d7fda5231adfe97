//! The body of a posted review.

use orch_core::{
    forge::MAX_BODY_BYTES,
    id::FindingId,
    review::{Coverage, FileRecord, Finding, FindingKind, FindingState, Recommendation, Review},
};

use super::{
    History,
    comment::{code_span, heading, line, location, prose, standalone},
    state::State,
};

/// Room for the marker, and for the lines that say what did not fit.
const RESERVE: usize = 2_000;

pub(super) struct Body<'a> {
    pub(super) review: &'a Review,
    pub(super) history: &'a History,
    pub(super) state: &'a State,
    /// The new findings that get no inline comment.
    pub(super) in_body: &'a [&'a Finding],
}

impl Body<'_> {
    /// The most important comes first, and has the first claim on the room.
    pub(super) fn write(&self) -> String {
        let review = self.review;
        let end = format!("{}\n\n{}", self.footer(), self.state.block());
        let room = MAX_BODY_BYTES.saturating_sub(RESERVE + end.len());
        let mut page = Page { text: String::new(), room };

        page.add(&format!("## orch review: {}", verdict(review.recommendation)));
        page.add(&prose(&review.summary));
        page.add(&self.facts());
        page.section("Concerns", review.concerns.iter().map(|it| bullet(it)));

        let (off_diff, lesser): (Vec<&Finding>, _) =
            self.in_body.iter().partition(|finding| finding.inline || finding.line.is_none());
        let in_full =
            |finding: &&Finding| format!("{}\n\n{}\n", heading(finding), standalone(finding));
        page.section("Findings off the diff", off_diff.iter().map(in_full));
        page.section(
            "Closed since the last review",
            self.state.closed.iter().map(|id| self.closed(id)),
        );
        let earlier = review.open_findings().filter(|finding| self.history.has_shown(&finding.id));
        page.section("Still open", earlier.map(|finding| self.mention(finding)));

        page.folded(&format!("More findings ({})", lesser.len()), "", lesser.iter().map(in_full));
        page.folded("Tests", "", review.tests.iter().map(|tests| prose(tests)));
        page.folded("Highlights", "", review.highlights.iter().map(|it| bullet(it)));
        let seen = |file: &&FileRecord| {
            self.history.state.as_ref().is_some_and(|last| last.has_seen(&file.path, &file.patch))
        };
        let rows = review.files.iter().filter(|file| !seen(file)).map(row);
        page.folded("Walkthrough", "| File | Lines | Change |\n|---|---|---|\n", rows);
        page.text + &end
    }

    fn facts(&self) -> String {
        let review = self.review;
        let count = |kind| review.open_findings().filter(|finding| finding.kind == kind).count();
        let kinds =
            FindingKind::ALL.iter().map(|&kind| (kind, count(kind))).filter(|(_, n)| *n > 0);
        let kinds: Vec<_> = kinds.map(|(kind, count)| format!("{kind} {count}")).collect();
        let findings = match review.open_findings().count() {
            0 => "none".to_owned(),
            total => format!("{total} ({})", kinds.join(", ")),
        };
        let facts = [
            Some(format!("**Findings:** {findings}")),
            review.risk.map(|risk| format!("**Risk:** {risk}")),
            review.rating.map(|rating| format!("**Rating:** {rating}/10")),
        ];
        let mut text = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");

        let unread = review.files.iter().filter(|file| file.coverage != Coverage::Reviewed).count();
        if unread > 0 {
            let all = review.files.len();
            text +=
                &format!("\n\nNot reviewed: {unread} of {all} files. The walkthrough says why.");
        }
        if !review.links.is_empty() {
            // In code spans, so that a private pull request gets no link from a public one.
            let links: Vec<_> = review.links.iter().map(|link| code_span(&link.pr)).collect();
            let links = links.join(", ");
            text += &format!("\n\nReviewed together with {links}. The verdict is on the whole.");
        }
        text
    }

    fn closed(&self, id: &FindingId) -> String {
        let remembered =
            || self.history.state.as_ref()?.memory.findings.iter().find(|it| it.id == *id);
        let Some(finding) = self.review.finding(id).or_else(remembered) else {
            return format!("- {id}");
        };
        let how = match (finding.state, &finding.reason) {
            (FindingState::Dismissed, Some(reason)) => format!("dismissed: {}", line(reason)),
            (FindingState::Open, _) if !finding.is_open() => "refuted".to_owned(),
            _ => "resolved".to_owned(),
        };
        format!("{}, {how}", self.mention(finding))
    }

    /// A list item for a finding that was posted before.
    fn mention(&self, finding: &Finding) -> String {
        let id = match self.history.comment_on(&finding.id) {
            Some(comment) => format!("[{}]({})", finding.id, comment.url),
            None => finding.id.to_string(),
        };
        format!("- {id} {} ({}, {})", line(&finding.title), finding.severity, location(finding))
    }

    fn footer(&self) -> String {
        let reviewers = self.review.reviewers.iter().map(|reviewer| match &reviewer.model {
            Some(model) => line(&format!("{} ({model})", reviewer.name)),
            None => line(&reviewer.name),
        });
        let reviewers = reviewers.collect::<Vec<_>>().join(", ");
        let by = if reviewers.is_empty() { reviewers } else { format!(" by {reviewers}") };
        let commit = self.review.head.as_ref().map_or("", |head| head.short());
        format!(
            "<sub>Commit {commit}, reviewed{by}. This does not replace a person's review.</sub>"
        )
    }
}

fn verdict(recommendation: Option<Recommendation>) -> &'static str {
    match recommendation {
        Some(Recommendation::Approve) => "approve",
        Some(Recommendation::Comment) => "comments only",
        Some(Recommendation::RequestChanges) => "changes requested",
        None => "nothing to review",
    }
}

fn bullet(text: &str) -> String {
    format!("- {}", orch_core::text::markdown_line(text))
}

fn row(file: &FileRecord) -> String {
    let change = match file.coverage {
        Coverage::Reviewed => line(file.summary.as_deref().unwrap_or(file.status.as_str())),
        _ => format!("*Not reviewed:* {}", line(file.reason.as_deref().unwrap_or_default())),
    };
    format!("| {} | +{} −{} | {change} |", code_span(&file.path), file.additions, file.deletions)
}

/// Markdown of a bounded size. It grows by whole items, so no fence or fold is ever cut.
struct Page {
    text: String,
    room: usize,
}

impl Page {
    fn add(&mut self, block: &str) {
        self.items("", [block.to_owned()].into_iter().filter(|block| !block.is_empty()), "");
    }

    fn section(&mut self, title: &str, items: impl Iterator<Item = String>) {
        self.items(&format!("### {title}\n\n"), items, "");
    }

    fn folded(&mut self, title: &str, head: &str, items: impl Iterator<Item = String>) {
        let start = format!("<details>\n<summary>{title}</summary>\n\n{head}");
        self.items(&start, items, "</details>\n\n");
    }

    fn items(&mut self, start: &str, items: impl Iterator<Item = String>, end: &str) {
        let mut items = items.peekable();
        if items.peek().is_none() {
            return;
        }
        self.text += start;
        while let Some(item) = items.next_if(|item| self.text.len() + item.len() < self.room) {
            self.text.extend([&item, "\n"]);
        }
        let left_out = items.count();
        if left_out > 0 {
            self.text += &format!("\n*{left_out} more did not fit here: see `orch show`.*\n");
        }
        self.text.truncate(self.text.trim_end().len());
        self.text.extend(["\n\n", end]);
    }
}

#[cfg(test)]
mod tests {
    use orch_core::review::{Digest, ReviewStatus, Severity};

    use super::*;

    fn body(review: &Review) -> String {
        let history = &History::default();
        let in_body: Vec<_> = review.findings.iter().collect();
        Body { review, history, state: &State::new(review, history), in_body: &in_body }.write()
    }

    #[test]
    fn any_review_fits_with_its_folds_closed_and_its_state_whole() {
        // Each `@a` grows by three bytes when it is made inert.
        let long = |n: usize| format!("{n}\n```\n{}", "@a".repeat(5_000));
        let finding = |n| Finding {
            line: (n % 2 == 0).then_some(1),
            suggestion: Some(long(n)),
            ..Finding::new("a.rs", Severity::Info, long(n))
        };
        let file = |n| FileRecord::new(format!("{n}.rs"), Digest::of([long(n).split_at(9).0]));
        let review = Review {
            status: ReviewStatus::Completed,
            summary: "@a".repeat(50_000),
            concerns: (0..3).map(long).collect(),
            tests: Some(long(0)),
            findings: (0..200).map(finding).collect(),
            files: (0..3_000).map(file).collect(),
            ..Review::default()
        };
        let body = body(&review);
        assert!(body.len() < MAX_BODY_BYTES - 100, "{} bytes", body.len());
        assert_eq!(body.matches("<details>").count(), body.matches("</details>").count());
        assert_eq!(body.lines().filter(|line| line.starts_with("```")).count() % 2, 0);
        assert!(
            body.contains("more did not fit here") && body.contains("**Findings:** 200 (bug 200)")
        );
        assert_eq!(State::read(&body).unwrap().memory.findings.len(), 200);
    }
}
