//! One look at a session's pull request.

use jiff::Timestamp;
use orch_core::{
    forge::{Conflict, PullSnapshot, PullState, assess},
    id::CommitId,
    session::{Observation, Watch},
};

use super::{Fault, Host, Result};

impl Host {
    /// The pull request as it is now, with every commit that the answer names fetched.
    pub(in crate::session) async fn observe(&self, watch: &Watch) -> Result<Observation, Fault> {
        self.persistently(|| self.look(watch)).await
    }

    async fn look(&self, watch: &Watch) -> Result<Observation> {
        let (forge, Watch { number, pushed, since, heard, .. }) = (self.forge().await?, watch);
        let PullSnapshot { pull, rules, mut checks } = PullSnapshot::take(forge, *number).await?;
        if checks.commit != *pushed {
            checks = forge.checks(pushed).await?;
        }
        let age = Timestamp::now().duration_since(*since).try_into().unwrap_or_default();
        let mut seen = Observation {
            state: pull.state,
            queued: false,
            movement: None,
            conflict: None,
            ci: assess(&checks, &rules, &self.charter.policy.ci, age),
            can_rerun: forge.capabilities().reruns,
            comments: Vec::new(),
        };
        if pull.state != PullState::Open {
            return Ok(seen);
        }
        // The host's head lags behind a push, so git has the last word on whether it has moved.
        if pull.head != *pushed {
            seen.movement = self.movement(Some(pushed), self.tip().await?).await?;
        }
        if seen.movement.is_none() && pull.conflict != Conflict::No {
            seen.conflict = self.conflict(pushed).await?;
        }
        seen.queued = rules.merge_queue && forge.is_queued(*number).await?;
        let mut inbox = self.inbox.lock().await;
        seen.comments = inbox.requests(forge, *number, |id| heard.contains(&id)).await?;
        Ok(seen)
    }

    /// The tip of the target, if `head` conflicts with it.
    async fn conflict(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let target = self.target_tip().await?;
        let merged = self.repo.merge(&[head.clone(), target.clone()]).await?;
        Ok((!merged.conflicts.is_empty()).then_some(target))
    }
}
