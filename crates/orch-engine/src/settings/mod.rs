//! Settings, in layers that remember where they came from.
//!
//! Later wins: the defaults, the user's file, `ORCH_INTEGRATION_GATE_POLICY`, the project's
//! `orch.toml`, and a file named on the command line. The project's layer is passed in each time,
//! because which version of it applies depends on what is being reviewed.
//!
//! ```
//! use orch_engine::settings::{Layer, Settings};
//!
//! let user = Layer::user("config.toml", "[session]\nmax_parallel = 2\npush = true")?;
//! let project = Layer::project("orch.toml", "[session]\nmax_parallel = 8")?;
//! let policy = Settings::new(vec![user], None).policy(Some(&project));
//! assert_eq!((policy.session.max_parallel.get(), policy.session.push), (8, true));
//! # Ok::<(), orch_engine::settings::SettingsError>(())
//! ```

mod error;
mod executor;
mod file;
mod keys;
mod layer;
mod plan;
mod project;
mod tables;
mod values;

use std::path::Path;

use indexmap::IndexMap;
use orch_agents::AgentSettings;
use orch_core::policy::Policy;
use orch_process::SandboxMode;
use toml::{Table, Value};

pub(crate) use self::file::read_limited;
pub use self::{
    error::{Place, SettingsError},
    executor::Cluster,
    file::MAX_FILE_BYTES,
    layer::Layer,
    plan::{parse_plan, plan_schema, plan_to_toml, read_plan},
    project::{PROJECT_FILE, project_layer, review_layer},
    tables::{ForgeKind, ForgeSettings, project_schema, user_schema},
};

/// The variable that says what a missing toolchain means, unless the project does.
pub const GATE_POLICY_VARIABLE: &str = "ORCH_INTEGRATION_GATE_POLICY";

/// Every layer that the user, and not a repository, controls.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    below_project: Vec<Layer>,
    above_project: Option<Layer>,
}

impl Settings {
    /// Settings from layers that a project overrides, and one that overrides the project.
    pub fn new(below_project: Vec<Layer>, above_project: Option<Layer>) -> Self {
        Self { below_project, above_project }
    }

    /// Reads the user's file if it exists, the variable's value, and a file that must exist.
    pub fn load(
        user_file: Option<&Path>,
        gate_policy: Option<&str>,
        named_file: Option<&Path>,
    ) -> Result<Self, SettingsError> {
        let user = user_file.filter(|path| path.exists()).map(Layer::read).transpose()?;
        let gate_policy = gate_policy.filter(|value| !value.trim().is_empty());
        let variable = gate_policy.map(Layer::gate_policy).transpose()?;
        let named = named_file.map(Layer::read).transpose()?;
        Ok(Self::new(user.into_iter().chain(variable).collect(), named))
    }

    /// The policy that results, with `project` in its place among the layers.
    pub fn policy(&self, project: Option<&Layer>) -> Policy {
        let mut merged = Table::new();
        self.layers(project).for_each(|layer| merge(&mut merged, &layer.table));
        merged.try_into().expect("each key was checked in its own layer")
    }

    /// Where the value of a key, such as `["session", "reviewer"]`, was last set.
    pub fn origin(&self, project: Option<&Layer>, key: &[&str]) -> Option<Place> {
        self.layers(project).rev().find_map(|layer| layer.place_of(key))
    }

    /// An error that points at where `key` was set.
    pub(crate) fn blame(&self, key: &[&str], problem: &dyn std::error::Error) -> SettingsError {
        let unplaced = || Place::whole(&key.join("."), "");
        let causes = std::iter::successors(Some(problem), |problem| problem.source());
        let problem = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        self.origin(None, key).unwrap_or_else(unplaced).invalid(problem)
    }

    /// The layers in order, weakest first.
    pub fn layers<'a>(
        &'a self,
        project: Option<&'a Layer>,
    ) -> impl DoubleEndedIterator<Item = &'a Layer> {
        self.below_project.iter().chain(project).chain(&self.above_project)
    }

    /// The agents, in the order written. A later layer replaces an agent whole.
    pub fn agents(&self) -> IndexMap<&str, &AgentSettings> {
        let tables = self.layers(None).flat_map(|layer| &layer.user.agents);
        tables.map(|(name, agent)| (name.as_str(), agent)).collect()
    }

    /// The code hosts, by host name. A later layer replaces a host whole.
    pub fn forges(&self) -> IndexMap<&str, &ForgeSettings> {
        let tables = self.layers(None).flat_map(|layer| &layer.user.forges);
        tables.map(|(host, forge)| (host.as_str(), forge)).collect()
    }

    /// The program and arguments that tell a person that they are needed.
    pub fn notify_command(&self) -> Option<&[String]> {
        let last = self.layers(None).rev().find_map(|layer| layer.user.notify.command.as_deref());
        last.filter(|command| !command.is_empty())
    }

    /// Whether children run in a sandbox.
    pub fn sandbox_mode(&self) -> SandboxMode {
        self.layers(None).rev().find_map(|layer| layer.user.sandbox.mode).unwrap_or_default()
    }
}

/// Tables are merged key by key. Any other value, a list included, is replaced.
fn merge(into: &mut Table, from: &Table) {
    for (key, value) in from {
        match (into.get_mut(key), value) {
            (Some(Value::Table(into)), Value::Table(from)) => merge(into, from),
            _ => drop(into.insert(key.clone(), value.clone())),
        }
    }
}
