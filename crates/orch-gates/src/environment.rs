//! The variables that set one workspace apart from the others.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use orch_process::{Launcher, Secrets};

use crate::error::at;
use crate::{Error, Result};

/// Ports lie below those that Linux and macOS hand out by themselves.
const FIRST_PORT: u64 = 20_000;
const BLOCKS: u64 = 1_000;
const BLOCK_SIZE: u64 = 10;

/// A port, and the nine after it, that no other workspace has until this is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    /// Reserves a free port among all who share the folder `locks`. A workspace gets the same one each
    /// time, unless it is taken.
    pub fn reserve(locks: &Path, workspace: &Path) -> Result<Self> {
        fs::create_dir_all(locks).map_err(at(locks))?;
        let mut hasher = DefaultHasher::new();
        workspace.hash(&mut hasher);
        let first = hasher.finish() % BLOCKS;
        for block in (first..BLOCKS).chain(0..first) {
            let number = (FIRST_PORT + block * BLOCK_SIZE) as u16;
            let path = locks.join(number.to_string());
            let lock = File::create(&path).map_err(at(&path))?;
            match lock.try_lock() {
                Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
                Ok(()) if TcpListener::bind((Ipv4Addr::LOCALHOST, number)).is_ok() => {
                    return Ok(Self { number, _lock: lock });
                }
                _ => {}
            }
        }
        Err(Error::NoPort)
    }

    /// The value of `ORCH_PORT`.
    pub fn number(&self) -> u16 {
        self.number
    }
}

/// `launcher` with `ORCH_WORKSPACE`, `ORCH_PORT` and the variables of `workspace.env`.
///
/// A value may use those two and whatever else `launcher` has, so isolate it first. A name that is not
/// set stays as it is written.
pub fn environment(
    launcher: Launcher,
    env: &BTreeMap<String, String>,
    workspace: &Path,
    port: &Port,
) -> Launcher {
    let launcher =
        launcher.env("ORCH_WORKSPACE", workspace).env("ORCH_PORT", port.number.to_string());
    let lookup = |name: &str| launcher.var(name)?.into_string().ok();
    let expand = |value| shellexpand::env_with_context_no_errors(value, lookup).into_owned();
    let vars: Vec<_> = env.iter().map(|(name, value)| (name, expand(value))).collect();
    launcher.secrets(Secrets::from_vars(vars.clone())).envs(vars)
}
