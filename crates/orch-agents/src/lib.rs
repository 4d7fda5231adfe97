//! One interface to coding agents: Claude Code, Codex, Gemini CLI, and any other program.
//!
//! This crate never prints, never writes a prompt and never judges an answer. It starts an agent
//! in the mode that its role allows, follows it, and returns a [`Reply`] or a typed failure.
//!
//! ```
//! use orch_agents::{AgentAdapter, CommandAgent, Request, Role};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), orch_agents::AgentFailure> {
//! // `CliAgent::new(Cli::Claude)` would be asked in the same way.
//! let agent = CommandAgent::shell("echo", r#"echo "$ORCH_ROLE: $(cat)""#);
//! let reply = agent.run(Request::new(Role::Review, "is this right?")).await?;
//!
//! assert_eq!(reply.text, "review: is this right?");
//! # Ok(())
//! # }
//! ```

mod activity;
mod adapter;
mod cli;
mod command;
pub mod conformance;
mod fault;
mod health;
mod inert;
#[cfg(feature = "openai")]
mod openai;
mod program;
mod relay;
mod reply;
mod request;
mod schema;
mod settings;

pub use adapter::AgentAdapter;
pub use async_trait::async_trait;
pub use cli::{Cli, CliAgent};
pub use command::{CommandAgent, MAX_ANSWER};
pub use health::Health;
pub use inert::{AGENT_CONFIG_NAMES, is_agent_config};
#[cfg(feature = "openai")]
pub use openai::OpenAiAgent;
pub use orch_core::agent::{AgentFailure, Duty, FailureKind, Identity, Role, Usage};
pub use reply::{Conversation, Reply};
pub use request::{AgentEvent, EventSink, Request, Resume, ToolServer};
pub use settings::{AdapterKind, AgentSettings, SettingsError, discover};
