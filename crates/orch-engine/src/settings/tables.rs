//! The tables that only the user may set, and the schemas of both kinds of file.

use std::sync::LazyLock;

use indexmap::IndexMap;
use orch_agents::AgentSettings;
use orch_core::policy::Policy;
use orch_process::SandboxMode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{executor::ExecutorSettings, keys::schema_of};

/// The tables that choose programs to run, and places to send code or tokens.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct UserTables {
    /// The agents, by name. If any is defined, `PATH` is not searched for others.
    pub(super) agents: IndexMap<String, AgentSettings>,
    /// Where a session's agents and gates run. It is the same on the driver and on the workers.
    pub(super) executor: ExecutorSettings,
    /// The code hosts, by host name. github.com needs no entry.
    pub(super) forges: IndexMap<String, ForgeSettings>,
    /// How you are told that a session needs you, or has ended.
    pub(super) notify: NotifySettings,
    /// How agents and gates are confined.
    pub(super) sandbox: SandboxSettings,
}

impl UserTables {
    pub(super) const NAMES: [&str; 5] = ["agents", "executor", "forges", "notify", "sandbox"];
}

/// One `[forges."HOST"]` table.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ForgeSettings {
    /// The software that the host runs.
    pub kind: ForgeKind,
    /// The address of its API, if that is not the usual one for its kind.
    pub api_url: Option<String>,
    /// The variable that holds its token. The token is sent to this host alone.
    pub token_env: Option<String>,
}

/// The software that a code host runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// github.com or GitHub Enterprise Server.
    GitHub,
    /// Gitea.
    Gitea,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub(super) struct NotifySettings {
    /// A program and its arguments. It gets the message as its last argument, and the event as
    /// JSON on its standard input.
    pub(super) command: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub(super) struct SandboxSettings {
    /// Whether to use bubblewrap: where it works, always or never.
    #[schemars(extend("default" = "auto"))]
    pub(super) mode: Option<SandboxMode>,
}

/// The JSON Schema of a project's `orch.toml`.
pub fn project_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let mut schema = schema_of::<Policy>();
        schema["title"] = "orch.toml".into();
        schema
    });
    &SCHEMA
}

/// The JSON Schema of the user's file, which may also set everything that a project may.
pub fn user_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let (mut schema, user) = (project_schema().clone(), schema_of::<UserTables>());
        schema["title"] = "orch's config.toml".into();
        schema["description"] = "Every table that a user may set.".into();
        for name in UserTables::NAMES {
            schema["properties"][name] = user["properties"][name].clone();
        }
        schema.sort_all_objects();
        schema
    });
    &SCHEMA
}
