//! The trait that every agent is reached through.

use std::sync::Arc;

use async_trait::async_trait;
use orch_core::agent::{AgentFailure, Duty, Identity, Member};

use crate::{Reply, Request};

/// A way to put a prompt to a model and get its answer.
///
/// An adapter needs only [`identity`](Self::identity) and [`run`](Self::run).
#[async_trait]
pub trait AgentAdapter: Send + Sync {
    /// The agent's name, its vendor and, where it is known beforehand, its model.
    fn identity(&self) -> Identity;

    /// Runs one turn.
    ///
    /// Unless the role [writes](orch_core::agent::Role::writes), the checkout must be left as it
    /// was, and nothing in it may run. Several turns may be under way at once.
    async fn run(&self, request: Request) -> Result<Reply, AgentFailure>;

    /// The work that the agent may be given.
    fn duties(&self) -> Vec<Duty> {
        Duty::ALL.to_vec()
    }

    /// Whether replies carry a cost in dollars.
    fn reports_cost(&self) -> bool {
        false
    }

    /// The agent's own instructions. Whoever builds a prompt puts them first; `run` adds nothing.
    fn instructions(&self) -> Option<&str> {
        None
    }

    /// Whether the agent can call the tools of [`Request::tools`]. If not, it ignores them.
    fn uses_tools(&self) -> bool {
        false
    }

    /// Whether the agent can look into [`Request::checkout`]. If not, a review makes none for it.
    fn reads_files(&self) -> bool {
        true
    }

    /// The agent as a roster lists it.
    fn member(&self) -> Member {
        Member {
            identity: self.identity(),
            duties: self.duties(),
            reports_cost: self.reports_cost(),
        }
    }
}

#[async_trait]
impl<A: AgentAdapter + ?Sized> AgentAdapter for Arc<A> {
    fn identity(&self) -> Identity {
        A::identity(self)
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        A::run(self, request).await
    }

    fn duties(&self) -> Vec<Duty> {
        A::duties(self)
    }

    fn reports_cost(&self) -> bool {
        A::reports_cost(self)
    }

    fn instructions(&self) -> Option<&str> {
        A::instructions(self)
    }

    fn uses_tools(&self) -> bool {
        A::uses_tools(self)
    }

    fn reads_files(&self) -> bool {
        A::reads_files(self)
    }
}
