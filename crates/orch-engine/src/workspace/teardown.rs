//! Seeing to it that `workspace.teardown` runs after each use, even one that ended in `kill -9`.

use std::{
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use orch_core::{gate::GateOutcome, id::TreeId, policy::Policy};
use orch_gates::{Files, Runner, Setup};
use orch_git::WriterLease;
use orch_process::CancellationToken;
use serde::{Deserialize, Serialize};

use super::{io_error, reserve_port};
use crate::{Error, Orch, progress::Row};

/// A slot's note of the teardown that it is owed. The note is locked while the slot is in use.
#[derive(Debug)]
pub(super) struct Debt {
    file: File,
    path: PathBuf,
    owed: Option<Owed>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Owed {
    dir: PathBuf,
    tree: TreeId,
    policy: Policy,
}

impl Debt {
    /// Locks the note of `lease`'s slot, and runs the teardown that an earlier use left undone.
    pub(super) async fn open(orch: &Orch, lease: &WriterLease, row: &Row) -> Result<Self, Error> {
        let folder = folder(orch)?;
        fs::create_dir_all(&folder).map_err(io_error(&folder))?;
        let path = folder.join(lease.slot().to_string());
        let file = open(&path)?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await;
        let file = locked.unwrap_or_else(|error| Err(error.into())).map_err(io_error(&path))?;
        let mut debt = Self { file, path, owed: None };
        debt.settle_earlier(orch, row).await?;
        Ok(debt)
    }

    /// Notes that the use which starts now is owed a teardown, if `policy` has one.
    pub(super) fn incur(&mut self, lease: &WriterLease, policy: &Policy) -> Result<(), Error> {
        if policy.workspace.teardown.is_none() {
            return Ok(());
        }
        let owed = self.owed.insert(Owed {
            dir: lease.path().to_owned(),
            tree: lease.start().tree.clone(),
            policy: policy.clone(),
        });
        let written = serde_json::to_vec(owed).map_err(Into::into);
        written.and_then(|json| self.file.write_all(&json)).map_err(io_error(&self.path))
    }

    /// Runs the teardown, cancelled or not. One that fails is reported, and is not tried again.
    pub(super) async fn settle(&self, runner: &Runner, row: &Row) -> Result<(), Error> {
        let Some(owed) = &self.owed else { return Ok(()) };
        let runner = Runner { cancel: CancellationToken::new(), ..runner.clone() };
        let setup = Setup::new(&owed.policy, &Files::default());
        let result = setup.tear_down(&runner).await?;
        if let Some(result) = result.filter(|result| result.outcome != GateOutcome::Passed) {
            let reason = result.reason.unwrap_or_default();
            let log = result.log.map(|log| format!("; see {log}")).unwrap_or_default();
            row.warn(format!("`workspace.teardown` did not pass: {reason}{log}"));
        }
        self.file.set_len(0).map_err(io_error(&self.path))
    }

    async fn settle_earlier(&mut self, orch: &Orch, row: &Row) -> Result<(), Error> {
        let mut json = Vec::new();
        self.file.read_to_end(&mut json).map_err(io_error(&self.path))?;
        // A note that is cut short was being written before set-up began, so nothing is owed.
        self.owed = serde_json::from_slice(&json).ok().filter(|owed: &Owed| owed.dir.is_dir());
        if let Some(Owed { dir, tree, policy, .. }) = &self.owed {
            let port = reserve_port(orch, dir)?;
            let launcher = orch.isolated().await?.writable(dir);
            let runner = Runner {
                launcher: Setup::new(policy, &Files::default()).environment(launcher, dir, &port),
                dir: dir.clone(),
                tree: tree.clone(),
                logs: self.path.with_extension("logs"),
                policy: policy.gates.clone(),
                cancel: CancellationToken::new(),
            };
            self.settle(&runner, row).await?;
        }
        self.owed = None;
        self.file.set_len(0).map_err(io_error(&self.path))
    }
}

/// Runs every teardown that this repository's idle workspaces are owed.
pub(crate) async fn settle_all(orch: &Orch, row: &Row) -> Result<(), Error> {
    let notes = fs::read_dir(folder(orch)?).into_iter().flatten().flatten();
    for path in notes.map(|entry| entry.path()).filter(|path| path.is_file()) {
        let file = open(&path)?;
        if file.try_lock().is_ok() {
            Debt { file, path, owed: None }.settle_earlier(orch, row).await?;
        }
    }
    Ok(())
}

fn folder(orch: &Orch) -> Result<PathBuf, Error> {
    Ok(orch.home().join("teardowns").join(orch.repo()?.key()))
}

fn open(path: &Path) -> Result<File, Error> {
    File::options().read(true).append(true).create(true).open(path).map_err(io_error(path))
}
