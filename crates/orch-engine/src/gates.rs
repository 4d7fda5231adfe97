//! Listing and running a repository's gates, outside any session.

use std::sync::Arc;

use orch_core::{
    gate::{GateKind, GateOutcome, GateResult},
    id::Revision,
    policy::Policy,
    session::Scope,
};
use orch_gates::{Files, Gate, Missing, Runner, Setup};
use orch_git::{Checkout, Uncommitted};
use orch_process::{CancellationToken, Launcher};

use crate::{
    Error, Orch,
    progress::{Outcome, Phase, Progress, Row},
    workspace::{self, Purpose, Workspace},
};

/// A workspace loses these because they lead to the user's checkout, where they are right.
const CHECKOUT_VARIABLES: &[&str] =
    &["CARGO_TARGET_DIR", "GOWORK", "PATH", "UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"];

/// Where gates run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// In the user's checkout, with whatever is installed there.
    Checkout,
    /// In an empty workspace, after its set-up, as in a session.
    Fresh,
}

/// The gates of the checkout as it is now, uncommitted work included.
#[derive(Debug)]
pub struct Gates<'a> {
    orch: &'a Orch,
    policy: Policy,
    head: Arc<Files>,
    /// The files that the gates would see.
    pub revision: Revision,
    /// The steps that make a workspace ready.
    pub setup: Vec<Gate>,
    /// The integration gates.
    pub gates: Vec<Gate>,
}

impl<'a> Gates<'a> {
    /// Chooses the gates by the settings as they are now. It runs none.
    pub async fn of_checkout(orch: &'a Orch) -> Result<Self, Error> {
        let (repo, policy) = (orch.repo()?, orch.policy()?);
        let (base, revision) =
            (repo.head_or_empty().await?, repo.snapshot(Uncommitted::All).await?);
        let head = orch.base_files(&base.commit).await?;
        let edited = if base == revision {
            None
        } else {
            Some(workspace::files_of(repo, &revision.commit).await?)
        };
        let files = edited.as_ref().unwrap_or(&*head);
        let gates = orch_gates::select(&policy.gates, &Scope::Integration, &head, files)?;
        let setup = Setup::new(&policy, files).steps().cloned().collect();
        Ok(Self { orch, policy, head, revision, setup, gates })
    }

    /// The settings that chose them.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The programs that set-up or the gates need, and the checkout lacks.
    pub async fn missing(&self) -> Result<Vec<Missing>, Error> {
        let (runner, _port) = self.in_checkout(&CancellationToken::new()).await?;
        let all = [&*self.setup, &self.gates].concat();
        Ok(orch_gates::preflight(&all, &runner.launcher, &runner.dir).await?)
    }

    /// Runs them all. The logs stay until the next run.
    pub async fn run(
        &self,
        place: Place,
        progress: &Progress,
        cancel: &CancellationToken,
    ) -> Result<Vec<GateResult>, Error> {
        let row = progress.row("gates");
        row.phase(Phase::Gates);
        let results = match place {
            Place::Checkout => self.run_in_checkout(&row, cancel).await?,
            Place::Fresh => {
                workspace::check_home(self.orch)?;
                // The user's own edits count as the base: no agent wrote them for a session.
                let base = &self.revision.commit;
                let logs = logs(self.orch)?;
                let purpose = Purpose {
                    base,
                    base_is_foreign: false,
                    policy: &self.policy,
                    logs: &logs,
                    row: &row,
                    cancel,
                };
                let checkout = Checkout::for_gates(base.clone()).pristine();
                let workspace = Workspace::open(self.orch, checkout, purpose).await?;
                workspace::run_with_retries(self.orch, workspace, &self.gates, purpose).await?
            }
        };
        let outcome = GateOutcome::of(&results);
        let ending = match outcome {
            GateOutcome::Passed => Outcome::Done,
            GateOutcome::Failed => Outcome::Failed,
            GateOutcome::Unverified | GateOutcome::Skipped => Outcome::Undecided,
        };
        row.finish(ending, outcome.to_string());
        Ok(results)
    }

    async fn run_in_checkout(
        &self,
        row: &Row,
        cancel: &CancellationToken,
    ) -> Result<Vec<GateResult>, Error> {
        let (repo, (runner, _port)) = (self.orch.repo()?, self.in_checkout(cancel).await?);
        let tracked = repo.list_paths(&repo.head_or_empty().await?.commit).await?;
        let (mut before, mut results) = (self.revision.commit.clone(), Vec::new());
        for gate in &self.gates {
            row.activity(&gate.command);
            let mut result = runner.run(gate).await?;
            if result.log.is_some() && gate.kind != GateKind::Syntax {
                let after = repo.snapshot(Uncommitted::All).await?.commit;
                let mut changed = repo.changed_paths(&before, &after).await?;
                changed.retain(|path| tracked.contains(path));
                workspace::fail_if_rewrote(&mut result, &changed);
                before = after;
            }
            results.push(result);
        }
        Ok(results)
    }

    async fn in_checkout(
        &self,
        cancel: &CancellationToken,
    ) -> Result<(Runner, orch_gates::Port), Error> {
        let (orch, repo) = (self.orch, self.orch.repo()?);
        let dir = orch.root().ok_or_else(|| orch_git::Error::Bare(repo.git_dir().to_owned()))?;
        let kept =
            CHECKOUT_VARIABLES.iter().filter_map(|name| Some((name, orch.launcher().var(name)?)));
        let secrets = workspace::copies(orch, &self.policy, &self.head)?.secrets();
        let launcher: Launcher = orch.isolated().await?.writable(dir).envs(kept).secrets(secrets);
        let port = workspace::reserve_port(orch, dir)?;
        let runner = Runner {
            launcher: orch_gates::environment(launcher, &self.policy.workspace.env, dir, &port),
            dir: dir.to_owned(),
            tree: self.revision.tree.clone(),
            logs: logs(orch)?,
            policy: self.policy.gates.clone(),
            cancel: cancel.clone(),
        };
        Ok((runner, port))
    }
}

/// The folder with the logs of this repository's last run.
pub(crate) fn logs(orch: &Orch) -> Result<std::path::PathBuf, Error> {
    Ok(orch.home().join("gates").join(orch.repo()?.key()))
}
