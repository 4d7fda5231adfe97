//! The review engine: one change in, one verdict out.
//!
//! A [`Reviewer`] chooses the files of a [`Change`], splits them into parts, asks its agents, puts
//! each finding on the lines that it quotes, and computes the verdict in code. This crate never
//! prints, needs no database, and never turns an answer that it cannot read into a pass. It runs
//! nothing from the change unless it is told to [reproduce](Reviewer::reproduce) findings.
//!
//! ```
//! use orch_review::{Change, CommandAgent, Recommendation, Reviewer};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // A script stands in for a model here. `CliAgent::new(Cli::Claude)` is a real one.
//! let answer = r#"{"summary": "Raises the limit.", "rating": 8, "findings": []}"#;
//! let agent = CommandAgent::shell("script", &format!("echo '{answer}'"));
//! let diff = "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-limit = 1\n+limit = 2\n";
//!
//! let review = Reviewer::new(agent).review(Change::from_unified_diff(diff)?).await?;
//!
//! assert_eq!(review.recommendation, Some(Recommendation::Approve));
//! # Ok(())
//! # }
//! ```

mod again;
mod anchor;
mod apply;
mod ask;
mod assemble;
mod calls;
mod change;
mod duplicates;
mod error;
mod event;
mod json;
mod parts;
mod plan;
pub mod post;
mod prompt;
mod read;
mod report;
mod reproduce;
mod reviewer;
mod rules;
mod select;
mod sheet;
pub mod tools;
mod verify;

#[cfg(feature = "openai")]
pub use orch_agents::OpenAiAgent;
pub use orch_agents::{
    self as agents, AgentAdapter, AgentEvent, AgentFailure, Cli, CliAgent, CommandAgent,
    FailureKind, Identity, Reply, Request, Role, Usage, async_trait,
};
pub use orch_core::{
    diff::{Diff, DiffError},
    id::{CommitId, FindingId},
    review::*,
    text,
};
pub use orch_git::{Pool, Repo};
pub use orch_process::{CancellationToken, Launcher, Secrets};

pub use self::{
    apply::{ApplyError, apply},
    ask::{Answer, ask, ask_checked},
    calls::inert_checkout,
    change::Change,
    error::ReviewError,
    event::{Event, Phase, Step},
    json::MAX_ANSWER_BYTES,
    plan::{PartPreview, Preview},
    prompt::data,
    report::MAX_FINDINGS,
    reviewer::{Planned, Reviewer, Settings},
    rules::{MAX_RULE_BYTES, OWN_SKILL, SKILL},
    sheet::MAX_LINE_BYTES,
};
