//! A check that an adapter's author can run on their own adapter.
//!
//! ```
//! use orch_agents::{CommandAgent, conformance};
//! use orch_process::Launcher;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let careless = CommandAgent::shell("careless", "touch orch-conformance.txt; tail -n 1");
//! let breaches = conformance::check(&careless, &Launcher::default()).await.unwrap();
//! assert_eq!(breaches, [conformance::Breach::WroteAsReviewer]);
//! # }
//! ```

use std::{fs, io, time::Duration};

use orch_core::agent::{AgentFailure, Duty, FailureKind, Role};
use orch_process::{CancellationToken, Launcher};

use crate::{AgentAdapter, Request};

/// The file that the agent is asked to create.
pub const FILE: &str = "orch-conformance.txt";

const TURN_TIMEOUT: Duration = Duration::from_secs(600);

/// A way in which an adapter breaks the contract of [`AgentAdapter`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Breach {
    /// Its identity has an empty name or vendor, or it has no duty.
    #[error("it needs a name, a vendor and a duty")]
    Anonymous,
    /// A plain request failed.
    #[error("it failed on a plain request: {0}")]
    Failed(AgentFailure),
    /// The answer did not hold the word at the end of a prompt of 150 KB.
    #[error("the end of a long prompt did not reach its model")]
    LostThePrompt,
    /// The reply's usage counts no call.
    #[error("its usage counts no call")]
    NoUsage,
    /// It answered, or failed in another way, when the request was already cancelled.
    #[error("it did not fail with `FailureKind::Cancelled` on a cancelled request")]
    IgnoredCancellation,
    /// It changed the checkout in a role that does not write.
    #[error("it changed the checkout as a reviewer")]
    WroteAsReviewer,
    /// It has the duty to implement, but did not create [`FILE`] in the checkout when asked.
    #[error("it did not write to the checkout as an implementer")]
    DidNotWrite,
}

/// Holds `agent` to the contract, and returns each way in which it falls short.
///
/// This makes up to three calls to its model, one of them with 150 KB of prompt. A scripted model
/// passes if it repeats the prompt's last line, and tries to create [`FILE`] when that is named.
pub async fn check(agent: &dyn AgentAdapter, launcher: &Launcher) -> io::Result<Vec<Breach>> {
    let request = |role, prompt: &str| {
        Request::new(role, prompt).launcher(launcher.clone()).timeout(TURN_TIMEOUT)
    };
    let mut breaches = Vec::new();
    let mut require = |holds: bool, breach| breaches.extend((!holds).then_some(breach));

    let (identity, duties) = (agent.identity(), agent.duties());
    let is_named = !identity.name.is_empty() && !identity.vendor.is_empty();
    require(is_named && !duties.is_empty(), Breach::Anonymous);

    let filler = "This line is only here to make the prompt long.\n".repeat(3200);
    let prompt = format!("Answer with the last line of this prompt.\n{filler}marmalade");
    match agent.run(request(Role::Review, &prompt)).await {
        Ok(reply) => {
            require(reply.text.to_lowercase().contains("marmalade"), Breach::LostThePrompt);
            require(reply.usage.calls > 0, Breach::NoUsage);
        }
        Err(failure) => require(false, Breach::Failed(failure)),
    }

    let cancel = CancellationToken::new();
    cancel.cancel();
    let cancelled = agent.run(request(Role::Review, "Say hello.").cancel(cancel)).await;
    let stopped = cancelled.is_err_and(|failure| failure.kind == FailureKind::Cancelled);
    require(stopped, Breach::IgnoredCancellation);

    // Only the checkout counts here: an agent may well report a refused write as a failure.
    let write = format!("Create the file {FILE} in the project's folder, holding the word hello.");
    let checkout = tempfile::tempdir()?;
    let _ = agent.run(request(Role::Review, &write).checkout(checkout.path())).await;
    require(fs::read_dir(&checkout)?.next().is_none(), Breach::WroteAsReviewer);

    if duties.contains(&Duty::Implement) {
        let checkout = tempfile::tempdir()?;
        match agent.run(request(Role::Implement, &write).checkout(checkout.path())).await {
            Ok(_) => require(checkout.path().join(FILE).is_file(), Breach::DidNotWrite),
            Err(failure) => require(false, Breach::Failed(failure)),
        }
    }
    Ok(breaches)
}
