//! What is checked about set-up and gates before a session makes any call.

use orch_core::{policy::Policy, session::Scope};
use orch_gates::{Files, Gate, Missing, Runner, Setup};
use orch_git::Checkout;

use super::{Purpose, Workspace, copies};
use crate::{
    Error, Orch,
    progress::{Outcome, Phase},
};

/// Checks the settings of gates and workspaces against `base`, and returns the programs that its
/// set-up and its gates would lack.
///
/// That takes one shell. Only if something seems to be missing that `workspace.setup` or
/// `workspace.env` might provide is a workspace prepared, to look again there.
pub async fn missing_programs(orch: &Orch, purpose: Purpose<'_>) -> Result<Vec<Missing>, Error> {
    let Purpose { base, policy, .. } = purpose;
    let files = orch.base_files(base).await?;
    copies(orch, policy, &files)?;
    let gates = commands_of(policy, &files)?;

    let missing = orch_gates::preflight(&gates, &orch.isolated().await?, orch.home()).await?;
    let own_tools = policy.workspace.setup.is_some()
        || policy.workspace.env.contains_key("PATH")
        || gates.iter().any(|gate| gate.command.starts_with("PATH="));
    if missing.is_empty() || !own_tools {
        return Ok(missing);
    }
    purpose.row.phase(Phase::Setup);
    let workspace = Workspace::open(orch, Checkout::for_gates(base.clone()), purpose).await?;
    let Runner { launcher, dir, .. } = &workspace.runner;
    let missing = orch_gates::preflight(&gates, launcher, dir).await;
    workspace.release().await?;
    purpose.row.finish(Outcome::Done, "looked for the gates' programs in a workspace");
    Ok(missing?)
}

/// The gates and the set-up that a session on `files` would run.
pub(crate) fn commands_of(policy: &Policy, files: &Files) -> Result<Vec<Gate>, Error> {
    let mut gates = orch_gates::select(&policy.gates, &Scope::Task, files, files)?;
    if policy.session.integrate {
        gates.extend(orch_gates::select(&policy.gates, &Scope::Integration, files, files)?);
    }
    if !gates.is_empty() {
        gates.extend(Setup::new(policy, files).steps().cloned());
    }
    Ok(gates)
}
