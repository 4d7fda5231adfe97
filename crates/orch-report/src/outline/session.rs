//! What there is to say about a session.

use std::time::Duration;

use jiff::Timestamp;
use orch_core::{
    agent::Usage,
    forge::{CheckState, CiStatus},
    gate::{GateOutcome, GateResult},
    session::{Fulfilment, Round, SessionRecord, Status, Step, TaskStatus, WarningKind},
    words::{duration, list, usage},
};

use super::{Fact, Label, Tone, known};

/// A finished session is good only if its result was tested.
pub(crate) fn headline(record: &SessionRecord) -> Label {
    let untested = |kind| matches!(kind, WarningKind::Unverified | WarningKind::Untested);
    let verified = !record.warnings.iter().any(|warning| untested(warning.kind));
    match record.status {
        Status::Running => ("Running", Tone::Plain),
        Status::AwaitingApproval => ("Waiting for approval of the plan", Tone::Doubt),
        Status::Blocked => ("Waiting for a person", Tone::Doubt),
        Status::Interrupted => ("Interrupted", Tone::Doubt),
        Status::Done if verified => ("Done", Tone::Good),
        Status::Done => ("Done, but not fully verified", Tone::Doubt),
        Status::InReview if verified => ("Ready for a person to merge", Tone::Good),
        Status::InReview => ("In review, but not fully verified", Tone::Doubt),
        Status::Queued => ("In the merge queue", Tone::Plain),
        Status::Merged => ("Merged", Tone::Plain),
        Status::Failed => ("Failed", Tone::Bad),
        Status::Cancelled => ("Cancelled", Tone::Plain),
    }
}

pub(crate) fn facts(record: &SessionRecord) -> Vec<Fact> {
    let approved = record.tasks.iter().filter(|task| task.status == TaskStatus::Approved).count();
    let tasks = format!("{approved} of {} approved", record.tasks.len());
    let gates =
        if record.gates.is_empty() { "not run" } else { gate(GateOutcome::of(&record.gates)).0 };
    known([
        ("Tasks", (!record.tasks.is_empty()).then_some(tasks)),
        ("Gates", Some(gates.to_owned())),
        ("Checks", record.checks.as_ref().map(|report| checks(report.status).0.to_owned())),
        ("Branch", record.branch.clone()),
        ("Time", Some(between(record.opened_at, record.updated_at))),
        ("Cost", Some(usage(&record.usage))),
    ])
}

/// The base, and the head once there is one.
pub(crate) fn commits(record: &SessionRecord) -> String {
    let base = record.base.short();
    record.head.as_ref().map_or(format!("from {base}"), |head| format!("{base}..{}", head.short()))
}

/// The command that a person would type next.
pub(crate) fn next_command(record: &SessionRecord) -> Option<&str> {
    record.next.first().map(|hint| hint.command.as_str())
}

/// What to look at before merging, the most pressing first. Each line is Markdown.
pub(crate) fn to_inspect(record: &SessionRecord) -> Vec<(Tone, String)> {
    let halts = record.halts.iter().map(|halt| {
        let tone = if halt.cause.status() == Status::Failed { Tone::Bad } else { Tone::Doubt };
        let lane = halt.lane.task().map(|task| format!("`{task}`: ")).unwrap_or_default();
        (tone, format!("{lane}{}", halt.message))
    });
    let gates = record.gates.iter().filter(|gate| gate.outcome == GateOutcome::Failed);
    let gates = gates.map(|gate| (Tone::Bad, format!("the gate `{}` failed", gate.name)));
    let checks = record.checks.iter().flat_map(|report| report.required_in(CheckState::Failed));
    let checks = checks.map(|check| (Tone::Bad, format!("the check `{}` failed", check.name)));
    let unmet = record.audit.iter().flat_map(|audit| audit.with(Fulfilment::NotMet));
    let unmet = unmet.map(|it| (Tone::Bad, format!("not met: {}", it.requirement)));
    let warnings = record.warnings.iter().map(|warning| (Tone::Doubt, warning.message.clone()));
    let culprits = record.culprits.iter().map(|tasks| {
        let names = list(tasks.iter().map(|task| format!("`{task}`")));
        let together = if tasks.len() > 1 { " together" } else { "" };
        (Tone::Doubt, format!("{names}{together} made a gate fail at integration"))
    });
    let open = record.left_open().into_iter().map(|(lane, finding)| {
        let (place, title) = (finding.location(), &finding.title);
        (Tone::Plain, format!("left open in `{lane}`, at `{place}`: {title}"))
    });
    halts
        .chain(gates)
        .chain(checks)
        .chain(unmet)
        .chain(warnings)
        .chain(culprits)
        .chain(open)
        .collect()
}

/// Who reviewed whose work.
pub(crate) fn byline(round: &Round) -> String {
    let mut line = format!("{} reviewed {}", round.reviewer, round.commit.short());
    if !round.authors.is_empty() {
        line += &format!(" by {}", list(&round.authors));
    }
    if !round.purposes.is_empty() {
        line += &format!(" ({})", list(&round.purposes));
    }
    line
}

/// The cost by task, by agent and by role.
pub(crate) fn spending(record: &SessionRecord) -> [(&'static str, Vec<(&str, &Usage)>); 3] {
    let spent = &record.spending;
    [
        ("Task", spent.by_task.iter().map(|(name, usage)| (name.as_str(), usage)).collect()),
        ("Agent", spent.by_agent.iter().map(|(name, usage)| (name.as_str(), usage)).collect()),
        ("Role", spent.by_role.iter().map(|(role, usage)| (role.as_str(), usage)).collect()),
    ]
}

/// How long a gate ran, and what else there is to know about its outcome.
pub(crate) fn gate_note(gate: &GateResult) -> String {
    let ran = matches!(gate.outcome, GateOutcome::Passed | GateOutcome::Failed);
    let flaky = gate.flaky.then(|| "passed only on a retry".to_owned());
    list(
        [
            gate.reason.clone(),
            flaky,
            ran.then(|| duration(Duration::from_millis(gate.duration_ms))),
        ]
        .iter()
        .flatten(),
    )
}

pub(crate) fn step_time(step: &Step) -> String {
    step.finished_at.map_or("unfinished".to_owned(), |end| between(step.started_at, end))
}

fn between(start: Timestamp, end: Timestamp) -> String {
    duration(end.duration_since(start).try_into().unwrap_or_default())
}

pub(crate) fn task(status: TaskStatus) -> Tone {
    match status {
        TaskStatus::Approved => Tone::Good,
        TaskStatus::Failed => Tone::Bad,
        TaskStatus::Blocked | TaskStatus::Skipped => Tone::Doubt,
        TaskStatus::Pending | TaskStatus::Running => Tone::Plain,
    }
}

pub(crate) fn gate(outcome: GateOutcome) -> Label {
    match outcome {
        GateOutcome::Passed => ("passed", Tone::Good),
        GateOutcome::Failed => ("failed", Tone::Bad),
        GateOutcome::Unverified => ("unverified", Tone::Doubt),
        GateOutcome::Skipped => ("skipped", Tone::Plain),
    }
}

pub(crate) fn requirement(status: Fulfilment) -> Tone {
    match status {
        Fulfilment::Met => Tone::Good,
        Fulfilment::NotMet => Tone::Bad,
        Fulfilment::CannotTell => Tone::Doubt,
    }
}

pub(crate) fn checks(status: CiStatus) -> Label {
    match status {
        CiStatus::Passed => ("passed", Tone::Good),
        CiStatus::Failed => ("failed", Tone::Bad),
        CiStatus::Running => ("running", Tone::Plain),
        CiStatus::Settling => ("too early to tell", Tone::Plain),
        CiStatus::Missing => ("a required check is missing", Tone::Doubt),
        CiStatus::NoChecks => ("none ran", Tone::Doubt),
        CiStatus::Unreadable => ("cannot be read", Tone::Doubt),
    }
}

pub(crate) fn check(state: CheckState) -> Label {
    match state {
        CheckState::Passed => ("passed", Tone::Good),
        CheckState::Failed => ("failed", Tone::Bad),
        CheckState::Pending => ("pending", Tone::Plain),
    }
}

/// A program's output without its colours.
pub(crate) fn plain(output: &str) -> String {
    anstream::adapter::strip_str(output).to_string()
}
