//! What is checked about set-up and gates before a session makes any call.

use orch_core::{
    gate::{GateOutcome, GateResult},
    policy::Policy,
    session::Scope,
};
use orch_gates::{Files, Gate, Missing, Runner, Setup};
use orch_git::Checkout;

use super::{Purpose, Workspace, copies};
use crate::{
    Error, Orch,
    progress::{Outcome, Phase},
};

/// What would keep the gates from running on the base.
#[derive(Debug, Default)]
pub struct Readiness {
    /// The programs that set-up and the gates lack.
    pub missing: Vec<Missing>,
    /// The step that could not install Python's packages.
    pub failed_setup: Option<GateResult>,
}

/// The programs that the set-up and the gates of `base` would lack. See [`readiness`].
pub async fn missing_programs(orch: &Orch, purpose: Purpose<'_>) -> Result<Vec<Missing>, Error> {
    Ok(readiness(orch, purpose).await?.missing)
}

/// Checks the settings of gates and workspaces against `base`, and whether its gates could run.
///
/// That takes one shell. A workspace is prepared, to look there, only if the tests run Python or if
/// something seems to be missing that a workspace might provide.
pub async fn readiness(orch: &Orch, purpose: Purpose<'_>) -> Result<Readiness, Error> {
    let Purpose { base, policy, .. } = purpose;
    check_home(orch)?;
    let files = orch.base_files(base).await?;
    copies(orch, policy, &files)?;
    let (gates, setup) = (commands_of(policy, &files)?, Setup::new(policy, &files));

    // A program that is only in the user's checkout does not count.
    let user = orch.isolated().await?;
    let launcher = user.clone().relocated(purpose.logs);
    let missing = orch_gates::preflight(&gates, &launcher, orch.home()).await?;
    let own_tools = setup.provides_programs(&launcher)
        || launcher.var("PATH") != user.var("PATH")
        || gates.iter().any(|gate| gate.command.starts_with("PATH="));
    let is_unsure = setup.tests_python() || (own_tools && !missing.is_empty());
    if gates.is_empty() || !is_unsure {
        return Ok(Readiness { missing, failed_setup: None });
    }
    purpose.row.phase(Phase::Setup);
    let workspace = Workspace::open(orch, Checkout::for_gates(base.clone()), purpose).await?;
    let Runner { launcher, dir, .. } = &workspace.runner;
    let failed = workspace.failed_setup().filter(|step| step.outcome == GateOutcome::Failed);
    // A set-up that the user wrote may be what the session is to mend.
    let failed_setup =
        failed.filter(|_| setup.tests_python() && policy.workspace.setup.is_none()).cloned();
    let is_ready = workspace.failed_setup().is_none();
    let with_runner = |gate| if is_ready { setup.with_test_runner(gate) } else { gate };
    let gates: Vec<_> = gates.into_iter().map(with_runner).collect();
    let missing = orch_gates::preflight(&gates, launcher, dir).await;
    workspace.release().await?;
    purpose.row.finish(Outcome::Done, "looked for the gates' programs in a workspace");
    Ok(Readiness { missing: missing?, failed_setup })
}

/// Refuses a home folder from which a search upwards would find the checkout's packages.
pub(crate) fn check_home(orch: &Orch) -> Result<(), Error> {
    let user_home = orch.setup().user_home.as_deref();
    // In a repository of dotfiles, everything is inside the checkout.
    let root = orch.root().filter(|root| !user_home.is_some_and(|home| home.starts_with(root)));
    let inside = orch.home().ancestors().filter(|it| root.is_some_and(|root| it.starts_with(root)));
    let packages = inside.map(|folder| folder.join("node_modules")).find(|path| path.is_dir());
    packages.map_or(Ok(()), |path| Err(Error::HomeInCheckout(path)))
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
