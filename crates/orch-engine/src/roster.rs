//! The agents on offer.

use std::{fmt, sync::Arc};

use indexmap::IndexMap;
use orch_agents::{AgentAdapter, AgentSettings};
use orch_core::agent::Member;

use crate::{Error, Setup};

/// The next step after [`RosterError::Empty`].
pub const HOW_TO_ADD_AN_AGENT: &str = "\
install one of them and log in:
    npm install -g @anthropic-ai/claude-code
    npm install -g @openai/codex
    npm install -g @google/gemini-cli
or name any other program in ~/.config/orch/config.toml:
    [agents.mine]
    adapter = \"command\"
    command = [\"my-agent\"]";

/// Every agent that may be given work, in the order of the settings. There is at least one.
#[derive(Clone)]
pub struct Roster(IndexMap<String, Arc<dyn AgentAdapter>>);

/// An agent that is needed is not there.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RosterError {
    /// The settings name no agent, and there is none on `PATH`.
    #[error(
        "no agent found: none of `claude`, `codex` and `gemini` is on PATH, and the settings name no other"
    )]
    Empty,
    /// No agent has this name.
    #[error("there is no agent called `{name}`; the agents are {}", known.join(", "))]
    Unknown {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
}

impl Roster {
    pub(crate) fn assemble(setup: &Setup) -> Result<Self, Error> {
        let build = |(name, agent): (String, AgentSettings)| match agent.build(&name) {
            Ok(adapter) => Ok((name, adapter)),
            Err(error) => Err(setup.settings.blame(&["agents", &name], &error)),
        };
        let mut agents: IndexMap<_, _> =
            described(setup).into_iter().map(build).collect::<Result<_, _>>()?;
        agents.extend(setup.agents.iter().map(|agent| (agent.identity().name, Arc::clone(agent))));
        if agents.is_empty() { Err(RosterError::Empty.into()) } else { Ok(Self(agents)) }
    }

    /// Who each agent is, and what it may do.
    pub fn members(&self) -> Vec<Member> {
        self.adapters().map(|adapter| adapter.member()).collect()
    }

    /// Every agent's adapter.
    pub fn adapters(&self) -> impl DoubleEndedIterator<Item = &Arc<dyn AgentAdapter>> {
        self.0.values()
    }

    /// The adapter of the agent called `name`.
    pub fn adapter(&self, name: &str) -> Result<&Arc<dyn AgentAdapter>, RosterError> {
        self.0.get(name).ok_or_else(|| RosterError::Unknown {
            name: name.to_owned(),
            known: self.0.keys().cloned().collect(),
        })
    }
}

impl fmt::Debug for Roster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// The agents of the settings or, if no agent is given in any way, those on `PATH`.
pub fn described(setup: &Setup) -> Vec<(String, AgentSettings)> {
    let named = setup.settings.agents();
    if named.is_empty() && setup.agents.is_empty() {
        let path = setup.launcher.var("PATH").unwrap_or_default();
        return orch_agents::discover(&path).into_iter().collect();
    }
    named.into_iter().map(|(name, agent)| (name.to_owned(), agent.clone())).collect()
}
