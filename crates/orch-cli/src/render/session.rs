//! A session: what was done, what the evidence is, and what is needed from a person.

use std::time::Duration;

use orch_core::{
    forge::{Check, CheckState, CiReport},
    gate::{GateKind, GateOutcome, GateResult},
    session::{Cause, Fulfilment, Halt, SessionRecord, Status, TaskRecord, TaskStatus},
    text::{terminal, terminal_line},
};

use super::{finding, plan};
use crate::ui::{
    Page,
    style::{self, BAD, FAINT, LITERAL, UNSURE, paint},
    words::{self, count},
};

pub(crate) fn session(page: &mut Page, session: &SessionRecord) {
    page.heading("Goal").prose("  ", &session.goal);
    match session.status {
        Status::AwaitingApproval => proposal(page, session),
        _ => work(page, session),
    }
    standing(page, session);
}

/// The plan that waits for approval, and what to know before giving it.
pub(crate) fn proposal(page: &mut Page, session: &SessionRecord) {
    session.plan.iter().for_each(|proposed| plan::plan(page, proposed));
    cautions(page, session);
}

fn work(page: &mut Page, session: &SessionRecord) {
    if !session.tasks.is_empty() {
        page.heading("Tasks").table("  ", session.tasks.iter().map(task_row));
    }
    let results = session.deciding_gates();
    if !results.is_empty() {
        gates(page.heading("Gates"), &results);
    }
    let culprits = session.culprits.iter().map(|tasks| match tasks.as_slice() {
        [task] => format!("{task} made the gates fail"),
        _ => format!("{} failed together", words::list(tasks.iter().map(ToString::to_string))),
    });
    page.bullets("Culprits", culprits);
    if let Some(audit) = &session.audit {
        page.heading("Audit").table(
            "  ",
            audit.requirements.iter().map(|each| {
                let text = match each.status {
                    Fulfilment::Met => terminal_line(&each.requirement),
                    _ => terminal_line(&format!("{}: {}", each.requirement, each.evidence)),
                };
                [style::status(each.status), text]
            }),
        );
    }
    session.checks.iter().for_each(|report| checks(page, report));
    open_findings(page, session);
    cautions(page, session);
}

fn cautions(page: &mut Page, session: &SessionRecord) {
    page.gap();
    for warning in &session.warnings {
        page.prose(&format!("{} ", paint(UNSURE, "warning:")), &warning.message);
    }
    for halt in session.halts.iter().filter(|halt| halt.cause != Cause::Approval) {
        let style = if halt.cause.status() == Status::Failed { BAD } else { UNSURE };
        page.prose(&format!("{} ", paint(style, format!("{}:", halt.lane))), &halt.message);
    }
}

fn task_row(task: &TaskRecord) -> [String; 5] {
    let people = match (&task.author, &task.reviewer) {
        (Some(author), Some(reviewer)) => format!("{author} -> {reviewer}"),
        (author, _) => author.clone().unwrap_or_default(),
    };
    let rounds = if task.rounds > 0 { count(task.rounds as usize, "round") } else { String::new() };
    let (id, title) = (paint(LITERAL, &task.id), terminal_line(&task.title));
    [id, style::status(task.status), terminal_line(&people), rounds, title]
}

/// Each gate's outcome, then the useful part of each failure's output.
pub(crate) fn gates(page: &mut Page, gates: &[GateResult]) {
    page.table(
        "  ",
        gates.iter().map(|gate| {
            let caveat = match (gate.outcome, gate.kind) {
                (GateOutcome::Passed, _) if gate.flaky => "flaky: passed on a retry",
                (GateOutcome::Passed, GateKind::Compile) => "compiles; not tested",
                (GateOutcome::Passed, GateKind::Syntax) => "parses; not tested",
                _ => gate.reason.as_deref().unwrap_or_default(),
            };
            let time = match gate.outcome {
                GateOutcome::Unverified | GateOutcome::Skipped => String::new(),
                _ => words::duration(Duration::from_millis(gate.duration_ms)),
            };
            let command =
                console::truncate_str(&terminal_line(&gate.command), 60, "…").into_owned();
            let remark = words::list([paint(FAINT, command), terminal_line(caveat)]);
            [terminal_line(&gate.name), style::status(gate.outcome), time, remark]
        }),
    );
    let went_wrong = |it: &&GateResult| it.outcome == GateOutcome::Failed || it.problem.is_some();
    for gate in gates.iter().filter(went_wrong) {
        page.gap();
        for line in terminal(gate.excerpt.as_deref().unwrap_or_default()).lines() {
            page.line(format!("  {} {line}", paint(FAINT, "|")));
        }
        if let Some(log) = &gate.log {
            page.line(paint(FAINT, format!("  the whole output is in {}", terminal_line(log))));
        }
    }
}

fn checks(page: &mut Page, report: &CiReport) {
    let row = |check: &Check, remark: &str| {
        let state = format!("{:?}", check.state).to_lowercase();
        let url = check.url.as_deref().filter(|_| check.state == CheckState::Failed);
        let remark = words::list([remark, url.unwrap_or_default()].map(terminal_line));
        [terminal_line(&check.name), style::status(state), remark]
    };
    let required = report.required.iter().map(|check| row(check, ""));
    let notes = report.notes.iter().map(|check| row(check, "for reference only"));
    let missing = report.missing.iter();
    let missing =
        missing.map(|name| [terminal_line(name), style::status("missing"), String::new()]);
    let rows: Vec<_> = required.chain(missing).chain(notes).collect();
    page.heading("Checks");
    if rows.is_empty() {
        page.line("  none reported");
    }
    page.table("  ", rows);
    report.hidden.iter().for_each(|why| _ = page.prose("  ", why));
}

/// In full where they stopped the work, and in brief where it passed with them.
fn open_findings(page: &mut Page, session: &SessionRecord) {
    for Halt { lane, .. } in session.halts.iter().filter(|halt| halt.cause == Cause::Review) {
        let task = session.tasks.iter().find(|task| lane.task() == Some(&task.id));
        let last = task.map_or(&session.reviews, |task| &task.reviews).last();
        let open = last.iter().flat_map(|round| &round.findings).filter(|each| each.is_open());
        open.for_each(|each| finding::finding(page, each));
    }
    let rows: Vec<_> =
        session.left_open().into_iter().map(|(_, each)| finding::row(each)).collect();
    if !rows.is_empty() {
        page.heading("Findings left open").table("  ", rows);
    }
}

/// How the session stands, and what to do next.
pub(crate) fn standing(page: &mut Page, session: &SessionRecord) {
    page.gap();
    let approved = session.tasks.iter().filter(|task| task.status == TaskStatus::Approved).count();
    let tasks = count(session.tasks.len(), "task");
    let facts = words::list([
        match session.status {
            _ if session.tasks.is_empty() => String::new(),
            Status::AwaitingApproval => format!("a plan of {tasks}"),
            _ => format!("{approved} of {tasks} approved"),
        },
        session
            .branch
            .as_ref()
            .map(|name| format!("on {}", terminal_line(name)))
            .unwrap_or_default(),
        session.pull_request.as_ref().map(|pr| terminal_line(&pr.url)).unwrap_or_default(),
    ]);
    let status = style::status(session.status);
    page.wrapped("", &if facts.is_empty() { status } else { format!("{status}: {facts}") });

    let time = words::duration(session.updated_at.duration_since(session.opened_at).unsigned_abs());
    let credits = format!("session {}, {time}, {}", session.id, words::usage(&session.usage));
    page.wrapped("", &paint(FAINT, credits));
    page.next(session.next.iter().map(|hint| (terminal_line(&hint.command), &*hint.purpose)));
}
