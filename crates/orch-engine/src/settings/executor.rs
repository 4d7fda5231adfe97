//! The `[executor]` table.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Table;

use super::{Place, Settings, SettingsError, merge, tables::UserTables};

/// Workers send a heartbeat each second, and one may come late.
const MIN_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ExecutorSettings {
    /// On this machine, or on workers that Temporal hands the jobs to. `TEMPORAL_ADDRESS` and
    /// Temporal's other settings say how to reach it.
    kind: ExecutorKind,
    /// The URL of a git repository that carries the code and the jobs' results. Temporal needs one.
    remote: Option<String>,
    /// What the names of the task queues start with.
    queue: String,
    /// How long a worker may be silent before its job goes to another. At least 3 seconds.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    heartbeat_timeout: Duration,
}

impl Default for ExecutorSettings {
    fn default() -> Self {
        Self {
            kind: ExecutorKind::Local,
            remote: None,
            queue: "orch".to_owned(),
            heartbeat_timeout: Duration::from_secs(60),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ExecutorKind {
    Local,
    Temporal,
}

/// What a driver and its workers agree on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cluster {
    /// The URL of the repository that carries code and results.
    pub remote: String,
    /// What the names of the queues start with.
    pub queue: String,
    /// How long a worker may be silent before its job goes to another.
    pub heartbeat_timeout: Duration,
}

impl Settings {
    /// How to reach the workers, unless jobs run on this machine.
    pub fn cluster(&self) -> Result<Option<Cluster>, SettingsError> {
        let mut merged = Table::new();
        self.layers(None).for_each(|layer| merge(&mut merged, &layer.table));
        merged.retain(|name, _| name == "executor");
        let tables: UserTables = merged.try_into().expect("each key was checked in its own layer");
        let ExecutorSettings { kind, remote, queue, heartbeat_timeout } = tables.executor;
        if kind == ExecutorKind::Local {
            return Ok(None);
        }
        let Some(remote) = remote.filter(|url| !url.trim().is_empty()) else {
            let error = self.refuse_executor("kind", "workers need `executor.remote`");
            return Err(error.help("set it to a git repository that every machine can push to"));
        };
        if queue.trim().is_empty() {
            return Err(self.refuse_executor("queue", "the queue needs a name"));
        }
        if heartbeat_timeout < MIN_HEARTBEAT_TIMEOUT {
            return Err(self.refuse_executor("heartbeat_timeout", "it must be 3 seconds or more"));
        }
        Ok(Some(Cluster {
            remote: remote.trim().into(),
            queue: queue.trim().into(),
            heartbeat_timeout,
        }))
    }

    /// An error that points at where a key of `[executor]` was set.
    pub(crate) fn refuse_executor(&self, key: &str, problem: &str) -> SettingsError {
        let unplaced = || Place::whole(&format!("executor.{key}"), "");
        self.origin(None, &["executor", key]).unwrap_or_else(unplaced).invalid(problem)
    }
}
