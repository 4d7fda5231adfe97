//! What a person should know before trusting a session's result.

use std::collections::HashSet;

use super::{Round, SessionRecord, TaskStatus};
use crate::{
    forge::CiStatus,
    gate::{GateKind, GateOutcome, GateResult},
    review::{Finding, Recommendation, Severity},
    session::{Fulfilment, Outcome, Session, Warning, WarningKind as Kind},
    words::count,
};

impl Session {
    pub(super) fn warnings_on(&self, record: &SessionRecord) -> Vec<Warning> {
        let mut warnings = self.warnings.clone();
        let mut warn = |kind, message: String| warnings.push(Warning::new(kind, message));
        self.about_gates(record, &mut warn);
        self.about_tasks(record, &mut warn);
        about_judgements(record, &mut warn);
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        warnings.sort_by_key(|warning| warning.kind);
        warnings
    }

    fn about_gates(&self, record: &SessionRecord, warn: &mut impl FnMut(Kind, String)) {
        if !self.charter.policy.session.integrate {
            let message = "integration is off: no integration gate ran, and the task branches were \
                           never tried together";
            warn(Kind::Unverified, message.to_owned());
        }
        for gate in &record.gates {
            let kind = match gate.outcome {
                GateOutcome::Unverified => Kind::Unverified,
                GateOutcome::Skipped => Kind::Skipped,
                GateOutcome::Passed | GateOutcome::Failed => continue,
            };
            let reason = gate.reason.as_deref().unwrap_or("no reason was given");
            warn(kind, format!("the gate `{}` is {}: {reason}", gate.name, gate.outcome));
        }
        for gate in record.gates.iter().filter(|gate| self.is_old(gate)) {
            let message = "fails with the same errors as on the base, and they may hide new ones";
            warn(Kind::Unverified, format!("the gate `{}` {message}", gate.name));
        }
        let any_passed = record.gates.iter().any(|gate| gate.outcome == GateOutcome::Passed);
        if any_passed && record.gates.iter().all(|gate| gate.kind != GateKind::Test) {
            let message = "no tests ran: the gates only compile or parse the code, and compiling \
                           is not testing";
            warn(Kind::Untested, message.to_owned());
        }
        for gate in self.base_failures() {
            warn(Kind::RedBase, format!("the gate `{}` already failed on the base", gate.name));
        }
        if !record.gates.is_empty()
            && record.gates.iter().all(|it| it.outcome == GateOutcome::Skipped)
        {
            warn(Kind::Unverified, "every gate was skipped".to_owned());
        }
        self.about_gate_runs(warn);
    }

    fn about_gate_runs(&self, warn: &mut impl FnMut(Kind, String)) {
        let mut failures = HashSet::new();
        for job in &self.jobs {
            let Some((_, report)) = &job.finished else { continue };
            let Outcome::Gated(results) = &report.outcome else { continue };
            for gate in results {
                let about = format!("the gate `{}` in {}", gate.name, job.job.lane);
                let run = (&gate.tree, &gate.command);
                match gate.outcome {
                    GateOutcome::Failed => _ = failures.insert(run),
                    GateOutcome::Passed if gate.flaky || failures.contains(&run) => {
                        warn(Kind::Flaky, format!("{about} is flaky: it passed only on a retry"));
                    }
                    _ => {}
                }
            }
        }
    }

    fn about_tasks(&self, record: &SessionRecord, warn: &mut impl FnMut(Kind, String)) {
        for overlap in self.plan().and_then(|plan| plan.overlaps().ok()).unwrap_or_default() {
            let ([first, second], path) = (overlap.tasks, overlap.path);
            let message = format!("`{first}` and `{second}` share {path}, and have no order");
            warn(Kind::Overlap, message);
        }
        for (task, track) in record.tasks.iter().zip(&self.tasks) {
            if track.withdrawn {
                warn(Kind::Skipped, format!("the work of task `{}` was undone", task.id));
            } else if track.skipped {
                warn(Kind::Skipped, format!("task `{}` was skipped", task.id));
            }
            for gate in task.gates.iter().filter(|gate| gate.outcome == GateOutcome::Unverified) {
                let message = format!("the gate `{}` in {} is unverified", gate.name, task.id);
                warn(Kind::Unverified, message);
            }
        }
    }
}

fn about_judgements(record: &SessionRecord, warn: &mut impl FnMut(Kind, String)) {
    for (lane, round) in record.passing_rounds() {
        let open = round.findings.iter().filter(|it| it.is_open() && it.severity > Severity::Info);
        if let open @ 1.. = open.count() {
            warn(Kind::OpenFindings, format!("{lane} passed with {} open", count(open, "warning")));
        }
    }
    for unknown in record.audit.iter().flat_map(|audit| audit.with(Fulfilment::CannotTell)) {
        warn(Kind::Unverified, format!("the audit cannot tell: {}", unknown.requirement));
    }
    if let Some(checks) = &record.checks {
        if checks.status == CiStatus::NoChecks {
            warn(Kind::Unverified, "no CI check ran on the pull request".to_owned());
        }
        if let Some(why) = &checks.hidden {
            warn(Kind::Unverified, format!("some checks may be hidden: {why}"));
        }
    }
}

impl SessionRecord {
    /// The gates on the head or, before there is one, those of the tasks that have stopped.
    pub fn deciding_gates(&self) -> Vec<GateResult> {
        let has_stopped = |id| self.halts.iter().any(|halt| halt.lane.task() == Some(id));
        let of_tasks = self.tasks.iter().filter(|task| has_stopped(&task.id)).flat_map(|task| {
            let name = |gate: &GateResult| format!("{} in {}", gate.name, task.id);
            task.gates.iter().map(move |gate| GateResult { name: name(gate), ..gate.clone() })
        });
        self.gates.iter().cloned().chain(of_tasks).collect()
    }

    /// The reviews on which the result rests, each with the name of its lane. Their open findings
    /// are what was left unfixed.
    pub fn passing_rounds(&self) -> impl Iterator<Item = (&str, &Round)> {
        let approved = self.tasks.iter().filter(|task| task.status == TaskStatus::Approved);
        let of_tasks = approved.filter_map(|task| Some((task.id.as_str(), task.reviews.last()?)));
        let passes = |round: &&Round| round.recommendation != Some(Recommendation::RequestChanges);
        of_tasks.chain(self.reviews.iter().filter(passes).map(|round| ("integration", round)))
    }

    /// The findings that were left unfixed, each once, with the lane that last listed it.
    pub fn left_open(&self) -> Vec<(&str, &Finding)> {
        let rounds = self.passing_rounds();
        let mut left: Vec<_> = rounds
            .flat_map(|(lane, round)| round.findings.iter().map(move |it| (lane, it)))
            .collect();
        // Several rounds may list one finding, and the latest knows its state.
        let mut seen = HashSet::new();
        left.reverse();
        left.retain(|&(_, finding)| seen.insert(&finding.id) && finding.is_open());
        left.reverse();
        left
    }
}
