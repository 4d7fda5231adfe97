//! Makes one review out of the answers about its parts, and what holds of the last review.

use std::collections::HashSet;

use orch_core::{
    id::FindingId,
    review::{
        Coverage, Digest, DraftIssue, FileRecord, Finding, FindingState, Link, PartFailure, Rating,
        Review,
    },
};

use crate::{
    Change,
    again::Carried,
    anchor,
    duplicates::{likeness, renew, unite},
    plan::Plan,
    read::Reading,
    report::Report,
};

/// How many parts' words go into the summary, and into the assessment of the tests.
const MAX_VOICES: usize = 3;

/// The most highlights, and the most concerns, that a review lists.
const MAX_POINTS: usize = 20;

pub(crate) fn assemble(plan: &Plan<'_>, readings: Vec<Reading>) -> Review {
    let link = |member: &Change| Link {
        pr: member.pr.clone().unwrap_or_default(),
        base: member.commits.as_ref().map(|commits| commits.base.clone()),
        head: member.commits.as_ref().map(|commits| commits.head.clone()),
    };
    let Link { base, head, .. } = link(plan.change);
    let mut review = Review {
        pr: plan.change.pr.clone(),
        base,
        head,
        links: plan.change.links.iter().map(link).collect(),
        files: walkthrough(plan, &readings),
        warnings: plan.warnings.clone(),
        rules: Some(plan.rules.clone()),
        ..prose(plan, &readings)
    };

    for (seat, agent) in plan.reviewer.panel.iter().enumerate() {
        let answers = readings.iter().filter(|reading| reading.seat == seat);
        let authors = answers.filter_map(|r| r.result.as_ref().ok()).map(|a| a.author.clone());
        let mut authors = distinct(authors);
        if authors.is_empty() {
            let (agent, earlier) = (agent.identity(), plan.history.standing());
            let before = earlier.and_then(|e| e.reviewers.iter().find(|r| r.name == agent.name));
            authors.push(before.cloned().unwrap_or(agent));
        }
        review.reviewers.extend(authors);
    }

    let mut tally = Tally::new(plan);
    for Reading { seat, part, result } in readings {
        let reviewer = plan.reviewer.panel[seat].identity().name;
        let current = part.sheets(&plan.sheets).filter(|sheet| !sheet.is_withdrawn);
        let mut patches: Vec<_> = current.map(|sheet| sheet.record.patch.clone()).collect();
        match result {
            Ok(answer) => {
                if patches.is_empty() {
                    // It judged the change as a whole, so any edit to that ends its rating.
                    let read = review.files.iter().filter(|f| f.coverage == Coverage::Reviewed);
                    patches = read.map(|file| file.patch.clone()).collect();
                }
                let value = answer.value.rating.clamp(1, 10) as u8;
                let shown = plan.put_to(&part).filter(|finding| finding.is_open());
                let findings = tally.add(reviewer, answer.value, shown.map(|f| f.id.clone()));
                review.ratings.push(Rating { value, patches, findings });
            }
            Err(failure) => {
                // No file's coverage would tell the next review that this is still to be done.
                if patches.is_empty() {
                    review.rules = None;
                }
                review.failures.push(PartFailure {
                    reviewer,
                    paths: part.paths(&plan.sheets),
                    failure,
                });
            }
        }
    }
    review.findings = tally.close(review.failures.is_empty());

    // To give way to the author's reply is to judge those files again, and the new rating holds.
    let is_conceded = |id: &FindingId| {
        !plan.change.reply.is_empty()
            && review.finding(id).is_some_and(|finding| finding.state == FindingState::Resolved)
    };
    let kept = plan.history.ratings().filter(|rating| !rating.findings.iter().any(is_conceded));
    let kept: Vec<_> = kept.cloned().collect();
    review.ratings.extend(kept);
    review
}

/// A record for each file that is in the change.
pub(crate) fn walkthrough(plan: &Plan<'_>, readings: &[Reading]) -> Vec<FileRecord> {
    let sheets = plan.current();
    let record = |sheet: &crate::sheet::Sheet| {
        let kept = plan.history.kept(sheet);
        let (kind, summary) =
            kept.map(|file| (file.kind, file.summary.clone())).unwrap_or_default();
        FileRecord { kind, summary, ..sheet.record.clone() }
    };
    let mut files: Vec<_> = sheets.iter().map(record).collect();
    for Reading { part, result, .. } in readings {
        let shown = || part.slices.iter().map(|slice| slice.sheet).filter(|&at| at < sheets.len());
        match result {
            Err(failure) => shown().for_each(|at| {
                files[at].coverage = Coverage::Failed;
                files[at].reason = Some(failure.message.clone());
            }),
            Ok(answer) => {
                for stop in answer.value.walkthrough.iter().filter(|s| !s.summary.trim().is_empty())
                {
                    let named = anchor::files_named(sheets, stop.pr.as_deref(), &stop.path);
                    let is_named =
                        |at: usize| named.iter().any(|it| std::ptr::eq(*it, &sheets[at]));
                    if let Some(at) =
                        shown().find(|&at| is_named(at) && files[at].summary.is_none())
                    {
                        files[at].kind = stop.kind;
                        files[at].summary = Some(stop.summary.trim().to_owned());
                    }
                }
            }
        }
    }
    files
}

/// A review with nothing in it but what was said about the change as a whole.
fn prose(plan: &Plan<'_>, readings: &[Reading]) -> Review {
    let nothing = Review::default();
    let earlier = plan.history.standing().unwrap_or(&nothing);
    let mut reports: Vec<&Report> = readings.iter().filter_map(Reading::report).collect();
    reports.sort_by_key(|report| report.rating);
    let said = |limit, new: fn(&Report) -> &[String], old: &[String]| {
        let new = reports.iter().flat_map(|report| new(report));
        let texts = new.chain(old.iter().filter(|_| reports.is_empty())).map(|text| text.trim());
        let texts = distinct(texts.filter(|text| !text.is_empty()));
        texts.into_iter().take(limit).map(str::to_owned).collect::<Vec<_>>()
    };
    let summary = std::slice::from_ref(&earlier.summary);
    let tests = said(MAX_VOICES, |report| report.tests.as_slice(), earlier.tests.as_slice());

    let drafts = reports.iter().flat_map(|report| &report.issues);
    let drafts =
        drafts.map(|it| DraftIssue { title: it.title.trim().into(), body: it.body.clone() });
    let mut titles = HashSet::from([String::new()]);
    let issues = earlier.issues.iter().cloned().chain(drafts);
    Review {
        summary: said(MAX_VOICES, |report| std::slice::from_ref(&report.summary), summary)
            .join(" "),
        highlights: said(MAX_POINTS, |report| &report.highlights, &earlier.highlights),
        concerns: said(MAX_POINTS, |report| &report.concerns, &earlier.concerns),
        tests: Some(tests.join(" ")).filter(|text| !text.is_empty()).or(earlier.tests.clone()),
        risk: reports.iter().filter_map(|report| report.risk).chain(earlier.risk).max(),
        effort: reports.iter().filter_map(|report| report.effort).chain(earlier.effort).max(),
        issues: issues.filter(|issue| titles.insert(issue.title.to_lowercase())).collect(),
        ..Review::default()
    }
}

fn distinct<T: Eq + std::hash::Hash + Clone>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

/// The findings of all answers and of the last review, each fault once.
struct Tally<'a> {
    plan: &'a Plan<'a>,
    entries: Vec<Entry>,
    ids: HashSet<FindingId>,
}

struct Entry {
    finding: Finding,
    is_stale: bool,
    /// Whether it was raised in this review.
    is_raised: bool,
    resolved_by: Vec<String>,
}

impl<'a> Tally<'a> {
    fn new(plan: &'a Plan<'a>) -> Self {
        let entry = |Carried { finding, is_stale }| Entry {
            finding,
            is_stale,
            is_raised: false,
            resolved_by: Vec::new(),
        };
        let entries: Vec<_> = plan.history.carried.iter().cloned().map(entry).collect();
        Self { plan, ids: entries.iter().map(|entry| entry.finding.id.clone()).collect(), entries }
    }

    /// Enters one answer, and returns the findings that its rating rests on.
    fn add(
        &mut self,
        reviewer: String,
        report: Report,
        shown: impl Iterator<Item = FindingId>,
    ) -> Vec<FindingId> {
        let is_resolved = |id: &FindingId| {
            report.resolved.iter().any(|listed| listed.trim().eq_ignore_ascii_case(id.as_str()))
        };
        for entry in self.entries.iter_mut().filter(|entry| is_resolved(&entry.finding.id)) {
            entry.resolved_by.push(reviewer.clone());
        }
        // A rating is not explained by a finding that this review is about to close.
        let will_lapse = |id: &FindingId| {
            self.entries.iter().any(|e| e.finding.id == *id && e.is_stale && !e.finding.blocks())
        };
        let mut ids: Vec<_> = shown.filter(|id| !is_resolved(id) && !will_lapse(id)).collect();

        let mut own = HashSet::new();
        let secrets = self.plan.reviewer.launcher.known_secrets();
        for claim in report.findings {
            let mut finding = anchor::finding(claim, self.plan.current(), secrets);
            finding.raised_by.push(reviewer.clone());
            let at = self.enter(finding, &own);
            own.insert(at);
            ids.push(self.entries[at].finding.id.clone());
        }
        distinct(ids.into_iter())
    }

    /// Two findings of one answer (`own`) are two faults, unless they are word for word the same.
    fn enter(&mut self, mut new: Finding, own: &HashSet<usize>) -> usize {
        let known = self.entries.iter().enumerate().filter_map(|(at, Entry { finding, .. })| {
            let may_be_same = !own.contains(&at) || finding.message == new.message;
            Some((at, may_be_same.then(|| likeness(finding, &new))??))
        });
        if let Some((at, _)) = known.max_by(|a, b| a.1.total_cmp(&b.1)) {
            let entry = &mut self.entries[at];
            match entry.finding.state {
                FindingState::Dismissed => {}
                _ if entry.is_raised => unite(&mut entry.finding, new),
                // Only a ruling takes a block away, not a milder wording.
                _ if entry.finding.blocks() && !new.blocks() && entry.resolved_by.is_empty() => {}
                _ => renew(&mut entry.finding, new),
            }
            entry.is_raised = true;
            return at;
        }

        let (pr, quote) = (new.pr.as_deref().unwrap_or(""), new.quote.as_deref().unwrap_or(""));
        let mut digest = Digest::of([pr, &new.path, quote.trim(), &new.message]);
        while !self.ids.insert(digest.clone().into()) {
            digest = Digest::of([digest.as_str()]);
        }
        new.id = digest.into();
        let entry = Entry { finding: new, is_stale: false, is_raised: true, resolved_by: vec![] };
        self.entries.push(entry);
        self.entries.len() - 1
    }

    /// The findings, with those closed that were resolved or whose code is gone.
    fn close(self, all_was_read: bool) -> Vec<Finding> {
        let panel: Vec<_> = self.plan.reviewer.panel.iter().map(|a| a.identity().name).collect();
        let close = |Entry { mut finding, is_stale, is_raised, resolved_by }| {
            // On a panel, one member does not overrule another.
            let has_a_say = |name: &&String| {
                finding.raised_by.contains(name)
                    || !finding.raised_by.iter().any(|n| panel.contains(n))
            };
            let judge = resolved_by.iter().find(has_a_say);
            let lapses = is_stale && all_was_read && !finding.blocks();
            let reason = judge.map(|name| format!("{name} found it resolved"));
            let reason = reason.or_else(|| lapses.then(|| "its code has changed".to_owned()));
            if let Some(reason) = reason.filter(|_| finding.is_open() && !is_raised) {
                finding.close(FindingState::Resolved, reason);
            }
            finding
        };
        self.entries.into_iter().map(close).collect()
    }
}
