//! A review as Markdown.

use orch_core::{
    review::{FileRecord, Finding, Review},
    text::markdown_line,
    words::list,
};

use super::{Document, brief, code};
use crate::outline::review as outline;

/// The whole of `review`, verdict first.
pub fn review(review: &Review) -> String {
    let mut page = Document::default();
    page.heading(1, outline::verdict(review).0);
    page.prose(&review.summary);
    let mut facts = outline::facts(review);
    facts.extend(outline::subject(review).map(|subject| ("Change", code(&subject))));
    page.facts(&facts);

    page.list("Caveats", outline::shortfalls(review).into_iter().map(|(_, text)| text));
    page.list("Concerns", &review.concerns);
    if review.open_findings().next().is_some() {
        page.heading(2, "Findings");
        review.open_findings().for_each(|open| finding(&mut page, review, open));
    }
    page.list("Closed findings", review.findings.iter().filter(|it| !it.is_open()).map(brief));
    if let Some(tests) = &review.tests {
        page.heading(2, "Tests");
        page.prose(tests);
    }
    page.list("Done well", &review.highlights);
    if !review.files.is_empty() {
        page.heading(2, "Walkthrough");
        page.table(["File", "Change", "Summary"], review.files.iter().map(|it| file(review, it)));
    }
    if !review.issues.is_empty() {
        page.heading(2, "Outside this change");
    }
    for issue in &review.issues {
        page.heading(3, &markdown_line(&issue.title));
        page.prose(&issue.body);
    }
    page.finish()
}

fn finding(page: &mut Document, review: &Review, finding: &Finding) {
    let Finding { id, severity, kind, title, .. } = finding;
    let place = outline::prefix(review, finding.pr.as_deref()) + &outline::place(finding);
    page.heading(3, &markdown_line(title));
    page.prose(&format!("**{severity}** · {kind} · {} · `{id}`", code(&place.replace('\n', " "))));
    page.prose(&finding.message);

    let quote = finding.quote.as_deref().unwrap_or_default();
    if let Some(suggestion) = &finding.suggestion {
        let old = quote.lines().map(|line| format!("-{line}\n"));
        let new = suggestion.lines().map(|line| format!("+{line}\n"));
        page.code_block("diff", &old.chain(new).collect::<String>());
    } else if !quote.is_empty() {
        page.code_block("", quote);
    }
    if let Some(repro) = &finding.repro {
        let expected = code(&repro.expect.replace('\n', " "));
        page.prose(&format!("This script should fail with {expected}:"));
        page.code_block("sh", &repro.script);
    }
    let mut facts = outline::afterwords(finding);
    facts.extend(outline::apply_command(review, finding).map(|command| ("Apply", code(&command))));
    page.facts(&facts);
}

fn file(review: &Review, file: &FileRecord) -> [String; 3] {
    let from = file.old_path.as_ref().map(|old| format!("{} → ", code(old))).unwrap_or_default();
    let name = outline::prefix(review, file.pr.as_deref()) + &from + &code(&file.path);
    let change = format!("{} +{} −{}", file.status.as_str(), file.additions, file.deletions);
    let change = list(file.kind.map(|kind| kind.to_string()).into_iter().chain([change]));
    let notes: Vec<_> = file.summary.clone().into_iter().chain(outline::gap(file)).collect();
    [name, change, notes.join(" · ")]
}
