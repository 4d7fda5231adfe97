//! What a review says about its progress.

use orch_agents::AgentEvent;
use orch_core::agent::Usage;

/// One step in one strand of a review's work. Strands run side by side.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// Names the strand, for people: `review`, `part 2/5`, `verify`. Each ends with one
    /// [`Step::Finished`].
    pub row: String,
    /// The agent that does the work, if one does.
    pub agent: Option<String>,
    /// What happened.
    pub step: Step,
}

/// What happened in a strand.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// It moved on.
    Phase(Phase),
    /// The agent wrote something or used a tool.
    Agent(AgentEvent),
    /// A call was paid for.
    Spent(Usage),
    /// It is over, with a few words on what it found or on why it failed.
    Finished(Result<String, String>),
}

/// What a strand is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Writing the prompt.
    Prompt,
    /// Starting the agent.
    Spawn,
    /// The reviewer is reading.
    Analyzing,
    /// Reading the reviewer's answer.
    Parse,
    /// Another model is trying to refute findings.
    Verify,
    /// Running a finding's script.
    Reproduce,
}
