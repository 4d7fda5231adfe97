//! A session as Markdown.

use orch_core::{
    forge::CiReport,
    gate::GateResult,
    session::{Round, SessionRecord},
    text::markdown_line,
    words::{list, usage},
};

use super::{Document, brief, code};
use crate::outline::{review::recommendation, session as outline};

/// The whole of `record`, starting with where it stands and what to inspect.
pub fn session(record: &SessionRecord) -> String {
    let mut page = Document::default();
    page.heading(1, outline::headline(record).0);
    page.prose(&record.goal);
    let mut facts = outline::facts(record);
    facts.push(("Commits", code(&outline::commits(record))));
    facts.extend(record.pull_request.as_ref().map(|pr| ("Pull request", pr.url.clone())));
    facts.push(("Isolation", record.isolation.clone()));
    facts.extend(outline::next_command(record).map(|command| ("Next", code(command))));
    page.facts(&facts);
    page.list("Inspect before merging", outline::to_inspect(record).into_iter().map(|it| it.1));

    tasks(&mut page, record);
    gates(&mut page, &record.deciding_gates());
    if let Some(audit) = &record.audit {
        page.heading(2, "Audit");
        page.prose(&format!("By {}.", audit.auditor));
        let rows = audit.requirements.iter();
        let rows =
            rows.map(|it| [it.requirement.clone(), it.status.to_string(), it.evidence.clone()]);
        page.table(["Requirement", "Answer", "Evidence"], rows);
    }
    record.checks.iter().for_each(|report| checks(&mut page, report));
    if !record.steps.is_empty() {
        timeline(&mut page, record);
        page.heading(2, "Cost");
        for (by, rows) in outline::spending(record) {
            page.table([by, "Cost"], rows.iter().map(|(name, spent)| [code(name), usage(spent)]));
        }
    }
    page.finish()
}

fn tasks(page: &mut Document, record: &SessionRecord) {
    let plan = record.plan.iter().flat_map(|plan| &plan.tasks);
    for (task, planned) in record.tasks.iter().zip(plan) {
        page.heading(2, &markdown_line(&format!("Task `{}`: {}", task.id, task.title)));
        let mut facts = vec![("Status", task.status.to_string())];
        facts.extend((!task.after.is_empty()).then(|| ("After", list(&task.after))));
        facts.extend(task.branch.as_ref().map(|branch| ("Branch", code(branch))));
        page.facts(&facts);
        if planned.prompt.trim() != task.title {
            page.prose(&planned.prompt);
        }
        rounds(page, &task.reviews);
    }
    if !record.reviews.is_empty() {
        page.heading(2, "Changes after the tasks");
        rounds(page, &record.reviews);
    }
}

fn rounds(page: &mut Document, rounds: &[Round]) {
    for (number, round) in (1..).zip(rounds) {
        page.heading(3, &format!("Round {number}: {}", recommendation(round.recommendation).0));
        page.prose(&format!("{}.", outline::byline(round)));
        page.prose(&round.summary);
        page.items(round.findings.iter().map(brief));
    }
}

fn gates(page: &mut Document, gates: &[GateResult]) {
    if gates.is_empty() {
        return;
    }
    page.heading(2, "Gates");
    let rows = gates.iter().map(|gate| {
        [gate.name.clone(), code(&gate.command), gate.outcome.to_string(), outline::gate_note(gate)]
    });
    page.table(["Gate", "Command", "Outcome", "Note"], rows);
    for gate in gates {
        if let Some(excerpt) = &gate.excerpt {
            page.heading(3, &markdown_line(&format!("Output of {}", gate.name)));
            page.code_block("", &outline::plain(excerpt));
        }
    }
}

fn checks(page: &mut Document, report: &CiReport) {
    page.heading(2, &format!("Checks: {}", outline::checks(report.status).0));
    let required = report.required.iter().map(|check| (check, ""));
    let notes = report.notes.iter().map(|check| (check, " (for reference)"));
    let reported = required
        .chain(notes)
        .map(|(check, note)| format!("{}{note}: {}", check.name, outline::check(check.state).0));
    page.items(reported.chain(report.missing.iter().map(|name| format!("{name}: missing"))));
}

fn timeline(page: &mut Document, record: &SessionRecord) {
    page.heading(2, "Timeline");
    let rows = record.steps.iter().map(|step| {
        [
            step.lane.to_string(),
            step.phase.clone(),
            step.agent.as_ref().map(|agent| agent.name.clone()).unwrap_or_default(),
            outline::step_time(step),
            step.result.clone().unwrap_or_default(),
        ]
    });
    page.table(["Task", "Step", "Agent", "Time", "Result"], rows);
}
