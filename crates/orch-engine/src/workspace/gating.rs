//! Running gates so that each result is that of a fresh clone.

use orch_core::{
    gate::{GateKind, GateOutcome, GateResult},
    id::CommitId,
    session::Scope,
    words,
};
use orch_gates::{Gate, Runner};
use orch_git::Checkout;

use super::{Purpose, Workspace};
use crate::{Error, Orch};

/// The most files that are named in the reason of a gate that rewrote them.
const MAX_NAMED: usize = 10;

/// Runs the gates of `scope` on `commit`, all of them even if one fails. If set-up failed, that is the
/// only result. If it lacked a toolchain, that result stands in for the gates that need it.
pub async fn run_gates(
    orch: &Orch,
    commit: &CommitId,
    scope: &Scope,
    purpose: Purpose<'_>,
) -> Result<Vec<GateResult>, Error> {
    let workspace = Workspace::open(orch, Checkout::for_gates(commit.clone()), purpose).await?;
    match orch_gates::select(&purpose.policy.gates, scope, &workspace.base, &workspace.files) {
        Ok(gates) => run_with_retries(orch, workspace, &gates, purpose).await,
        Err(error) => workspace.release().await.and(Err(error.into())),
    }
}

/// Runs `gates` in `workspace`, and ends it. Each retry starts from a workspace that is prepared again,
/// since what a failed attempt built could make the next one pass.
pub(crate) async fn run_with_retries(
    orch: &Orch,
    workspace: Workspace,
    gates: &[Gate],
    purpose: Purpose<'_>,
) -> Result<Vec<GateResult>, Error> {
    let lease = workspace.lease();
    let checkout = Checkout::for_gates(lease.start().commit.clone()).prefer(lease.slot());
    let mut results = run_once(workspace, gates).await?;
    for attempt in 1..=purpose.policy.gates.retries {
        let has_failed = |gate: &&Gate| {
            let is_its_failure =
                |it: &GateResult| it.name == gate.name && it.outcome == GateOutcome::Failed;
            gate.kind != GateKind::Syntax && results.iter().any(is_its_failure)
        };
        let failed: Vec<_> = gates.iter().filter(has_failed).cloned().collect();
        if failed.is_empty() {
            break;
        }
        let logs = purpose.logs.join(format!("retry-{attempt}"));
        let workspace =
            Workspace::open(orch, checkout.clone(), Purpose { logs: &logs, ..purpose }).await?;
        for again in run_once(workspace, &failed).await? {
            if let Some(result) = results.iter_mut().find(|result| result.name == again.name) {
                let duration_ms = result.duration_ms + again.duration_ms;
                let flaky = again.outcome == GateOutcome::Passed;
                *result = GateResult { duration_ms, flaky, ..again };
            }
        }
    }
    Ok(results)
}

/// Makes a pass a failure if the gate changed these tracked files: what passed is not the commit.
pub(crate) fn fail_if_rewrote(result: &mut GateResult, changed: &[String]) {
    if changed.is_empty() || result.outcome != GateOutcome::Passed {
        return;
    }
    let mut named = changed[..changed.len().min(MAX_NAMED)].join(", ");
    if changed.len() > MAX_NAMED {
        named += &format!(" and {} more", changed.len() - MAX_NAMED);
    }
    (result.outcome, result.flaky) = (GateOutcome::Failed, false);
    result.reason =
        Some(format!("it changed {}: {named}", words::count(changed.len(), "tracked file")));
    result.excerpt = Some(
        "The command passed, but only after it had changed files of the commit. Run it, and keep the \
         changes that it makes."
            .to_owned(),
    );
}

async fn run_once(workspace: Workspace, gates: &[Gate]) -> Result<Vec<GateResult>, Error> {
    let results = run_each(&workspace, gates).await;
    workspace.release().await?;
    results
}

async fn run_each(workspace: &Workspace, gates: &[Gate]) -> Result<Vec<GateResult>, Error> {
    let Workspace { lease, unready, row, .. } = workspace;
    let mut results = unready.clone();
    if GateOutcome::of(&results) == GateOutcome::Failed {
        return Ok(results);
    }
    let mut runner: Runner = workspace.runner.clone();
    runner.policy.retries = 0;
    let mut changed_before = Vec::new();
    for gate in gates.iter().filter(|gate| unready.is_empty() || gate.runs_without_setup()) {
        row.activity(&gate.command);
        let mut result = runner.run(gate).await?;
        if result.log.is_some() && gate.kind != GateKind::Syntax {
            let mut changed = lease.changed_files().await?;
            changed.retain(|path| !changed_before.contains(path));
            fail_if_rewrote(&mut result, &changed);
            changed_before.extend(changed);
        }
        results.push(result);
    }
    Ok(results)
}
