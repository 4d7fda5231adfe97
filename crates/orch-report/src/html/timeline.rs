//! Who did what, and when: a bar for each job, and the same as a table.

use jiff::Timestamp;
use maud::{Markup, html};
use orch_core::{
    session::{Lane, SessionRecord, Step},
    words::{cost, count},
};

use crate::outline::{Tone, session as outline};

pub(super) fn timeline(record: &SessionRecord) -> Markup {
    let spans = spans(&record.steps, record.updated_at);
    let total = spans.iter().map(|&(_, end)| end).fold(f64::EPSILON, f64::max);
    let percent = |seconds: f64| format!("{:.2}%", 100.0 * seconds / total);
    let mut lanes: Vec<(&Lane, Vec<usize>)> = Vec::new();
    for (at, step) in record.steps.iter().enumerate() {
        match lanes.iter_mut().rfind(|(lane, _)| **lane == step.lane) {
            Some((_, steps)) => steps.push(at),
            None => lanes.push((&step.lane, vec![at])),
        }
    }
    html! {
        div.lanes aria-hidden="true" {
            @for (lane, steps) in lanes {
                span.path { (lane) }
                div {
                    @for at in steps {
                        @let (step, (start, end)) = (&record.steps[at], spans[at]);
                        (bar(step, &percent(start), &percent(end - start)))
                    }
                }
            }
        }
        details open[record.steps.len() <= 30] {
            summary.note {
                (count(record.steps.len(), "step")) ". The bars leave out time in which none ran."
            }
            (table(record))
        }
    }
}

fn bar(step: &Step, left: &str, width: &str) -> Markup {
    let by = step.agent.as_ref().map(|agent| format!(" · {}", agent.name)).unwrap_or_default();
    html! {
        div.(tone(step)) title={ (step.phase) (by) ", " (outline::step_time(step)) }
            style={ "left:" (left) ";width:" (width) }
        {
            span { (step.phase) span { (by) } }
        }
    }
}

fn table(record: &SessionRecord) -> Markup {
    html! {
        table.steps {
            tr {
                th { "UTC" } th { "Task" } th { "Step" } th { "Agent" } th { "Result" }
                th.number { "Time" } th.number { "Cost" }
            }
            @for step in &record.steps {
                tr {
                    td.quiet title=(step.started_at) { (step.started_at.strftime("%T")) }
                    td { code { (step.lane) } }
                    td { (step.phase) }
                    td title=[step.agent.as_ref()] { @if let Some(agent) = &step.agent { (agent.name) } }
                    td.result.(tone(step)) { (step.result.as_deref().unwrap_or_default()) }
                    td.number { (outline::step_time(step)) }
                    td.number { (cost(&step.usage)) }
                }
            }
        }
    }
}

/// When each step starts and ends, in seconds of a clock that stops while no step runs. A night of
/// waiting for approval would otherwise squeeze all the work into a corner.
fn spans(steps: &[Step], now: Timestamp) -> Vec<(f64, f64)> {
    let Some(first) = steps.first() else { return Vec::new() };
    let seconds = |time: Timestamp| time.duration_since(first.started_at).as_secs_f64();
    let (mut idle, mut busy_until) = (0.0, 0.0_f64);
    let span = |step: &Step| {
        let (start, end) = (seconds(step.started_at), seconds(step.finished_at.unwrap_or(now)));
        idle += (start - busy_until).max(0.0);
        busy_until = busy_until.max(end);
        (start - idle, end.max(start) - idle)
    };
    steps.iter().map(span).collect()
}

fn tone(step: &Step) -> Tone {
    match step.ok {
        Some(true) => Tone::Good,
        Some(false) => Tone::Bad,
        None => Tone::Plain,
    }
}
