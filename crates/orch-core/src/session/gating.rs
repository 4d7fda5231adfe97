//! What the gates' results call for. The base shows which failures are the work's own.

use jiff::Timestamp;

use super::{
    Brief, Cause, Lane, Scope, Session,
    ladder::{Ladder, Need, Rung},
    track::Track,
};
use crate::{
    gate::{GateKind, GateOutcome, GateProblem, GateResult},
    id::Revision,
    policy::Strictness,
};

/// How a failed gate compares with the same gate on the base.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// The work caused it, or added to it.
    New,
    /// Set-up fails, or the command cannot start, with the work and without it.
    Setup,
    /// The tests fail with the work and without it. Mending them may be the goal.
    RedTests,
    /// A detected gate reports only the errors that it reports on the base.
    Old,
}

impl Failure {
    pub(super) fn of(gate: &GateResult, base: &[GateResult]) -> Self {
        let Some(before) = failures(base).find(|it| it.name == gate.name) else { return Self::New };
        match gate.kind {
            GateKind::Setup => Self::Setup,
            _ if gate.problem != before.problem => Self::New,
            _ if gate.problem == Some(GateProblem::NotStarted) => Self::Setup,
            GateKind::Test => Self::RedTests,
            GateKind::Compile | GateKind::Syntax if gate.adds_errors_to(before) => Self::New,
            GateKind::Compile | GateKind::Syntax => Self::Old,
        }
    }
}

impl<'a> Ladder<'a> {
    /// The gates of `scope` have run on `head`, and none fails but as it does on the base.
    pub(super) fn gated(&self, head: &Revision, scope: Scope) -> Rung {
        let results = self.gates(head, scope.clone())?;
        if let Some(gate) = self.session.stopping_gate(results) {
            return self.unverified(gate);
        }
        if failures(results).next().is_none() {
            return Ok(());
        }
        // The base's own lane runs these.
        if self.session.scopes_due_on_base().any(|due| due == scope) {
            return Err(Need::Busy);
        }
        let base = self.session.baseline(&scope);
        let failed = failures(results).filter(|gate| Failure::of(gate, base) != Failure::Old);
        let failed: Vec<_> = failed.cloned().collect();
        if failed.is_empty() {
            return Ok(());
        }

        let culprits = self.blame(&failed)?;
        let find = |failure| failed.iter().find(|gate| Failure::of(gate, base) == failure);
        let problem = gates_fail(&failed);
        match (find(Failure::Setup), find(Failure::New)) {
            (Some(gate), _) => self.may_repair(Cause::Setup, || cannot_run(gate))?,
            (None, Some(_)) => self.may_repair(Cause::Gates, || problem.clone())?,
            (None, None) => {
                self.may_repair(Cause::RedBase, || format!("{problem}, as it does on the base"))?;
            }
        }
        if self.session.delivery.is_on_the_host(head) {
            self.awake(self.policy.ci.wake_on_failure, &problem)?;
        }
        let old = failures(base).map(|gate| gate.name.clone()).collect();
        self.write(Brief::Gates { failed, old, culprits })
    }

    /// An agent can add tests if a person says so. It cannot install a toolchain.
    fn unverified(&self, gate: &GateResult) -> Rung {
        let GateResult { name, command, reason, .. } = gate;
        if gate.problem != Some(GateProblem::NoTests) {
            let reason = reason.as_deref().unwrap_or("its toolchain is missing");
            let message = format!("the gate `{name}` cannot run: {reason}");
            return Err(Need::Person(Cause::Toolchain, message));
        }
        let problem = || format!("`{command}` ran no test, so the work is unverified");
        self.may_repair(Cause::NoTests, problem)?;
        let failed = vec![gate.clone()];
        self.write(Brief::Gates { failed, old: Vec::new(), culprits: Vec::new() })
    }
}

impl Session {
    /// The gates that a task must pass before its review.
    pub(super) fn task_scope(&self) -> Option<Scope> {
        let gates = &self.charter.policy.gates;
        // One command on one tree has one result, whichever setting asks for it.
        let is_shared = gates.task_test_command == gates.integration_test_command;
        let scope = if is_shared { Scope::Integration } else { Scope::Task };
        gates.task_test_command.is_some().then_some(scope)
    }

    /// The gates that the commits of `lane` must pass.
    pub(super) fn scope_of(&self, lane: &Lane) -> Option<Scope> {
        if lane.task().is_some() { self.task_scope() } else { Some(Scope::Integration) }
    }

    /// The gate among `results` that verified nothing, if the policy stops the session for that.
    pub(super) fn stopping_gate<'a>(&self, results: &'a [GateResult]) -> Option<&'a GateResult> {
        let is_strict = self.charter.policy.gates.integration_gate_policy == Strictness::Strict;
        results.iter().find(|gate| is_strict && gate.outcome == GateOutcome::Unverified)
    }

    pub(super) fn results(&self, revision: &Revision, scope: &Scope) -> Option<&[GateResult]> {
        self.gates.get(&(revision.tree.clone(), scope.clone())).map(Vec::as_slice)
    }

    /// The base's results, as far as they may excuse a failure.
    pub(super) fn baseline(&self, scope: &Scope) -> &[GateResult] {
        let results = self.results(&self.charter.base, scope);
        results.filter(|_| !self.has_old_rules()).unwrap_or_default()
    }

    /// The gates have run on the base, wherever their result could matter.
    pub(super) fn base_gated(&self, now: Timestamp) -> Rung {
        let Some(scope) = self.scopes_due_on_base().next() else { return Ok(()) };
        let ladder = self.ladder(Lane::Base, now);
        ladder.free()?;
        ladder.gates(&self.charter.base, scope).map(drop)
    }

    /// A scope is due once it has failed on the work. The integration's also runs ahead of need,
    /// while the agents write, since that warms the build.
    fn scopes_due_on_base(&self) -> impl Iterator<Item = Scope> {
        let fails = |track: &Track, scope: &Scope| {
            let results = track.head.as_ref().and_then(|head| self.results(head, scope));
            !self.has_old_rules() && failures(results.unwrap_or_default()).next().is_some()
        };
        let runs_ahead = self.charter.policy.session.integrate
            && !self.tasks.is_empty()
            && self.first_failures.as_ref().is_none_or(|names| !names.is_empty());
        let of_tasks = self.task_scope().filter(|it| self.tasks.iter().any(|task| fails(task, it)));
        let whole =
            Some(Scope::Integration).filter(|it| runs_ahead || fails(&self.integration, it));
        of_tasks.into_iter().chain(whole).filter(|scope| {
            self.base.fault.is_none() && self.results(&self.charter.base, scope).is_none()
        })
    }
}

pub(super) fn failures(results: &[GateResult]) -> impl Iterator<Item = &GateResult> {
    results.iter().filter(|gate| gate.outcome == GateOutcome::Failed)
}

fn gates_fail(failed: &[GateResult]) -> String {
    let names: Vec<_> = failed.iter().map(|gate| format!("`{}`", gate.name)).collect();
    match &names[..] {
        [name] => format!("the gate {name} fails"),
        _ => format!("the gates {} fail", names.join(", ")),
    }
}

fn cannot_run(GateResult { kind, command, .. }: &GateResult) -> String {
    match kind {
        GateKind::Setup => format!("the set-up `{command}` fails, on the base too"),
        _ => format!("`{command}` cannot start, on the base too"),
    }
}
