//! The page of a session.

use maud::{Markup, html};
use orch_core::{
    forge::{Check, CiReport},
    gate::{GateOutcome, GateResult},
    plan::Task,
    session::{Audit, Round, SessionRecord, Status, TaskRecord, TaskStatus},
    text::clip,
    words::{amount, count, list},
};

use super::{
    badge,
    finding::{self, Card},
    graph::graph,
    page,
    prose::{line, link, prose},
    timeline::timeline,
    verdict,
};
use crate::outline::{Tone, review::recommendation, session as outline};

/// How much of the end of a gate's log is kept.
pub const MAX_LOG: usize = 64 * 1024;

/// The page of a session. `log` gives the output of a gate, if that is still at hand. The page holds
/// its last [`MAX_LOG`] bytes, so of a longer one any longer end will do.
pub fn session(record: &SessionRecord, log: impl Fn(&GateResult) -> Option<String>) -> String {
    let label = outline::headline(record);
    let masthead = html! {
        span { "Session " (record.id) }
        code { (outline::commits(record)) }
        span { (record.opened_at.strftime("%Y-%m-%d %H:%M UTC")) }
        @if let Some(pr) = &record.pull_request {
            span { (link(&format!("Pull request #{}", pr.number), Some(&pr.url))) }
        }
    };
    let lead = html! {
        (prose(&record.goal))
        @if let Some(command) = outline::next_command(record) {
            p.quiet { "Next: " code.command { (command) } }
        }
    };
    let body = html! {
        (verdict(label, lead, &outline::facts(record)))
        (to_inspect(record))
        @if !record.tasks.is_empty() { h2 { "Plan" } (graph(&record.tasks)) }
        @if !record.steps.is_empty() { h2 { "Timeline" } (timeline(record)) }
        @if !record.tasks.is_empty() || !record.reviews.is_empty() { (tasks(record)) }
        @let gates = record.deciding_gates();
        @if !gates.is_empty() {
            h2 { "Gates" }
            @for result in &gates { (gate(result, log(result))) }
        }
        @if let Some(it) = &record.audit { (audit(it)) }
        @if let Some(it) = &record.checks { (checks(it)) }
        @if record.usage.calls > 0 { (spending(record)) }
        h2 { "Isolation" }
        p { (line(&record.isolation)) }
    };
    let goal = clip(record.goal.lines().next().unwrap_or_default(), 100);
    page(&format!("{}: {goal}", label.0), masthead, body)
}

fn to_inspect(record: &SessionRecord) -> Markup {
    let items = outline::to_inspect(record);
    html! {
        @if !items.is_empty() {
            h2 { "Inspect before merging" }
            ul.notices { @for (tone, text) in &items { li.(tone) { (line(text)) } } }
        } @else if matches!(record.status, Status::Done | Status::InReview) {
            h2 { "Inspect before merging" }
            p { "No warning was raised, and no finding is open." }
        }
    }
}

fn tasks(record: &SessionRecord) -> Markup {
    let all = record.tasks.iter().flat_map(|task| &task.reviews).chain(&record.reviews);
    let findings: Vec<_> = all.flat_map(|round| &round.findings).collect();
    let planned = record.plan.as_ref().map_or(&[][..], |plan| &plan.tasks);
    html! {
        section {
            h2 { "Tasks and reviews" }
            (finding::filters(&findings))
            @for (at, it) in record.tasks.iter().enumerate() { (task(it, planned.get(at))) }
            @if !record.reviews.is_empty() {
                details.file open data-holder {
                    summary { span.title { "Changes after the tasks" } }
                    (rounds(&record.reviews))
                }
            }
        }
    }
}

fn task(task: &TaskRecord, planned: Option<&Task>) -> Markup {
    let uneventful = task.status == TaskStatus::Approved
        && task.reviews.iter().all(|round| round.findings.is_empty());
    html! {
        details.file id={ "task-" (task.id) } open[!uneventful] data-holder {
            summary {
                (badge((task.status.to_string(), outline::task(task.status))))
                span.path { (task.id) }
                span.title { (line(&task.title)) }
                span.size.quiet { (count(task.reviews.len(), "round")) }
            }
            div.round {
                @if let Some(planned) = planned { (prose(&planned.prompt)) }
                p.quiet {
                    @if !task.after.is_empty() { "After " code { (list(&task.after)) } ". " }
                    @if let Some(branch) = &task.branch { "On " code { (branch) } ". " }
                    @if !task.files.is_empty() { "Changes " code { (list(&task.files)) } "." }
                }
            }
            (rounds(&task.reviews))
        }
    }
}

fn rounds(rounds: &[Round]) -> Markup {
    html! {
        @for (number, round) in (1..).zip(rounds) {
            section.round {
                h3 {
                    "Round " (number) " " (badge(recommendation(round.recommendation)))
                    @if let Some(rating) = round.rating { " " span.quiet { (rating) " / 10" } }
                }
                p.quiet { (outline::byline(round)) }
                (prose(&round.summary))
                @for finding in &round.findings { (Card::default().show(finding)) }
            }
        }
    }
}

fn gate(gate: &GateResult, log: Option<String>) -> Markup {
    let failed = gate.outcome == GateOutcome::Failed;
    html! {
        details.file open[failed] {
            summary {
                (badge(outline::gate(gate.outcome)))
                span.title { (gate.name) }
                span.place { (gate.command) }
                span.size.quiet { (outline::gate_note(gate)) }
            }
            @if let Some(excerpt) = &gate.excerpt { pre tabindex="0" { (outline::plain(excerpt)) } }
            @match log {
                Some(log) if log.is_empty() => { p.note { "It printed nothing." } }
                Some(log) => {
                    @let cut = log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG));
                    details open[gate.excerpt.is_none()] {
                        summary.note {
                            @if cut == 0 { "The whole log" } @else { "The end of the log" }
                            @if let Some(path) = gate.log.as_ref().filter(|_| cut > 0) {
                                ", from " code { (path) }
                            }
                        }
                        pre tabindex="0" { (outline::plain(&log[cut..])) }
                    }
                }
                None => { p.note { "No log is at hand." } }
            }
        }
    }
}

fn audit(audit: &Audit) -> Markup {
    html! {
        h2 { "Audit " span.quiet { "by " (audit.auditor) } }
        ul.listing.results {
            @for it in &audit.requirements {
                li {
                    (badge((it.status.to_string(), outline::requirement(it.status))))
                    div { (line(&it.requirement)) div.quiet { (prose(&it.evidence)) } }
                }
            }
        }
    }
}

fn checks(report: &CiReport) -> Markup {
    let row = |check: &Check, note: &str| {
        html! {
            li {
                (badge(outline::check(check.state)))
                div {
                    (link(&check.name, check.url.as_deref()))
                    div.quiet { (note) (check.summary) }
                }
            }
        }
    };
    html! {
        h2 { "Checks " (badge(outline::checks(report.status))) }
        ul.listing.results {
            @for check in &report.required { (row(check, "")) }
            @for name in &report.missing { li { (badge(("missing", Tone::Doubt))) div { (name) } } }
            @for check in &report.notes { (row(check, "For reference only. ")) }
        }
    }
}

fn spending(record: &SessionRecord) -> Markup {
    let figure =
        |reported: Option<String>| html! { td.number { (reported.unwrap_or("–".into())) } };
    html! {
        h2 { "Cost" }
        div.columns {
            @for (by, rows) in outline::spending(record) {
                table {
                    tr {
                        th { (by) }
                        @for name in ["Calls", "Tokens", "Cost"] { th.number { (name) } }
                    }
                    @for (name, usage) in rows {
                        tr {
                            td { (name) }
                            td.number { (usage.calls) }
                            (figure((usage.tokens() > 0).then(|| amount(usage.tokens()))))
                            (figure(usage.cost_usd.map(|cost| format!("${cost:.2}"))))
                        }
                    }
                }
            }
        }
    }
}
