//! A leased workspace that is ready for an agent or for gates.

mod gating;
mod preflight;
mod teardown;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use orch_core::{
    gate::{GateOutcome, GateResult},
    id::CommitId,
    policy::Policy,
};
use orch_gates::{Copies, Files, Port, Runner, Setup};
use orch_git::{Checkout, OwnRef, Repo, SetupEnd, SetupKey, WriterLease};
use orch_process::{CancellationToken, Launcher};

pub use self::gating::run_gates;
pub(crate) use self::gating::{fail_if_rewrote, run_with_retries};
pub use self::preflight::{Readiness, missing_programs, readiness};
pub(crate) use self::preflight::{check_home, commands_of};
use self::teardown::Debt;
pub(crate) use self::teardown::settle_all;
use crate::{Error, Orch, progress::Row};

/// The file in a slot's state whose presence says that an agent's code may have run there.
const TOUCHED: &str = "touched";

/// What a workspace is for.
#[derive(Debug, Clone, Copy)]
pub struct Purpose<'a> {
    /// The commit before any agent's work. Set-up keeps git's credentials there and nowhere else, and
    /// its gates apply to every later commit.
    pub base: &'a CommitId,
    /// Whether `base` is somebody else's code, so that set-up gets no credentials there either.
    pub base_is_foreign: bool,
    /// The settings.
    pub policy: &'a Policy,
    /// The folder for the logs of set-up and gates. Give each use its own.
    pub logs: &'a Path,
    /// Where progress is shown.
    pub row: &'a Row,
    /// Stops set-up and gates.
    pub cancel: &'a CancellationToken,
}

/// A writer's lease with its copied files, its variables, its port and its set-up.
///
/// End it with [`Workspace::release`] or [`Workspace::rescue`]. If it is dropped instead, its work is
/// saved and its teardown runs before the slot is used again or removed.
#[derive(Debug)]
pub struct Workspace {
    lease: WriterLease,
    runner: Runner,
    base: Arc<Files>,
    files: Arc<Files>,
    row: Row,
    /// The steps of set-up that did not pass. Only the last can have failed.
    unready: Vec<GateResult>,
    debt: Debt,
    _port: Port,
}

impl Workspace {
    /// Leases a slot and prepares it. A set-up that fails is no error, since an agent may be there to
    /// mend it: see [`Workspace::failed_setup`].
    pub async fn open(
        orch: &Orch,
        checkout: Checkout,
        purpose: Purpose<'_>,
    ) -> Result<Self, Error> {
        purpose.row.activity("setting up the workspace");
        let mut checkout = checkout;
        loop {
            let (workspace, end) = Box::pin(Self::prepare(orch, checkout.clone(), purpose)).await?;
            let lease = &workspace.lease;
            let on_base = lease.start().commit == *purpose.base && !purpose.base_is_foreign;
            let failed = workspace.failed_setup().is_some_and(|r| r.outcome == GateOutcome::Failed);
            checkout = checkout.prefer(lease.slot());
            if failed && on_base && is_touched(lease) {
                // It may have lacked credentials, which it can have once nothing of an agent's is left.
                checkout = checkout.pristine();
            } else if end == SetupEnd::Conclusive {
                return Ok(workspace);
            }
            workspace.release().await?;
        }
    }

    /// The lease, for its path, its slot and its snapshot.
    pub fn lease(&self) -> &WriterLease {
        &self.lease
    }

    /// Hands the workspace to an agent, whose changes are saved to `rescue` unless it is released.
    /// The launcher is isolated, has the workspace's variables, and can write to it.
    pub async fn begin_work(&mut self, rescue: OwnRef) -> Result<Launcher, Error> {
        touch(&self.lease)?;
        self.lease.begin_work(rescue).await?;
        // The throwaway repository is never work, and is made anew for each use.
        let tools = self.lease.path().join(".git/orch-tools");
        Ok(orch_gates::with_private_installs(self.runner.launcher.clone(), &tools)?)
    }

    /// The step of set-up that failed or lacked its toolchain, if one did.
    pub fn failed_setup(&self) -> Option<&GateResult> {
        self.unready.last()
    }

    /// Tears down and ends the lease, declaring that its work is safe elsewhere or is not wanted.
    pub async fn release(self) -> Result<(), Error> {
        let settled = self.debt.settle(&self.runner, &self.row).await;
        self.lease.release().await?;
        settled
    }

    /// Saves the work, and only then tears down, which may remove files. Returns the rescue ref, if
    /// there was any work.
    pub async fn rescue(mut self) -> Result<Option<OwnRef>, Error> {
        let saved = self.lease.save().await?;
        self.release().await.map(|()| saved)
    }

    async fn prepare(
        orch: &Orch,
        checkout: Checkout,
        purpose: Purpose<'_>,
    ) -> Result<(Self, SetupEnd), Error> {
        let Purpose { policy, row, .. } = purpose;
        let repo = orch.repo()?;
        let base = orch.base_files(purpose.base).await?;
        let copies = copies(orch, policy, &base)?;
        let mut lease = orch.pool(repo).writer(checkout).await?;
        let start = lease.start().clone();
        let files = if start.commit == *purpose.base && !purpose.base_is_foreign {
            Arc::clone(&base)
        } else {
            touch(&lease)?;
            Arc::new(files_of(repo, &start.commit).await?)
        };
        lease.never_commit(copies.paths())?;
        copies.copy_into(lease.path())?;

        let mut debt = Debt::open(orch, &lease, row).await?;
        let port = reserve_port(orch, lease.path())?;
        let setup = Setup::new(policy, &files);
        let runner_with = |launcher: Launcher| {
            let launcher = lease.launcher(launcher).secrets(copies.secrets());
            Runner {
                launcher: setup.environment(launcher, lease.path(), &port),
                dir: lease.path().to_owned(),
                tree: start.tree.clone(),
                logs: purpose.logs.to_owned(),
                policy: policy.gates.clone(),
                cancel: purpose.cancel.clone(),
            }
        };
        let runner = runner_with(orch.isolated().await?);
        let installer = if is_touched(&lease) {
            runner.clone()
        } else {
            runner_with(orch.isolated_with_git_credentials().await?)
        };

        debt.incur(&lease, policy)?;
        let repeats = policy.workspace.teardown.is_some() && policy.workspace.setup.is_some();
        let key = setup.fingerprint(&runner).map(|fingerprint| SetupKey {
            fingerprint,
            repeats,
            runs_scripts: setup.has_install_scripts(),
        });
        let (mut unready, mut end) = (Vec::new(), SetupEnd::Conclusive);
        if let Some(due) = lease.begin_setup(key).await? {
            let setup = if due.has_packages() { setup.as_update() } else { setup };
            unready = setup.run(&installer).await?;
            end = lease.end_setup(due, unready.is_empty()).await?;
        }
        let row = row.clone();
        Ok((Self { lease, runner, base, files, row, unready, debt, _port: port }, end))
    }
}

/// What detection needs to know about `commit`. It starts two processes.
pub async fn files_of(repo: &Repo, commit: &CommitId) -> Result<Files, Error> {
    let paths = repo.list_paths(commit).await?;
    let wanted: Vec<_> = paths.iter().filter(|path| Files::wants(path)).collect();
    let contents = repo.read_files(commit, &wanted).await?;
    Ok(Files::new(paths, contents))
}

pub(crate) fn reserve_port(orch: &Orch, workspace: &Path) -> Result<Port, Error> {
    Ok(Port::reserve(&orch.home().join("ports"), workspace)?)
}

pub(crate) fn copies(orch: &Orch, policy: &Policy, base: &Files) -> Result<Copies, Error> {
    let root = orch.setup().copy_from.as_deref().or(orch.root());
    let Some(root) = root else { return Ok(Copies::default()) };
    Ok(Copies::find(&policy.workspace.copy, root, base)?)
}

fn is_touched(lease: &WriterLease) -> bool {
    lease.state_dir().join(TOUCHED).exists()
}

fn touch(lease: &WriterLease) -> Result<(), Error> {
    let path = lease.state_dir().join(TOUCHED);
    fs::write(&path, "").map_err(io_error(path))
}

fn io_error(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
    |source| orch_gates::Error::Io { path: path.into(), source }.into()
}
