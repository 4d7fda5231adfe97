//! One look at a session's pull request.

use jiff::Timestamp;
use orch_core::{
    forge::{Conflict, Inbox, PullRequest, PullSnapshot, PullState, assess},
    id::CommitId,
    session::{Observation, Watch},
};

use super::{Error, Fault, Host, Result};

/// What one look leaves for the next.
#[derive(Default)]
pub(super) struct Memory {
    inbox: Inbox,
    pull: Option<PullRequest>,
}

impl Host {
    /// The pull request as it is now, with every commit that the answer names fetched.
    pub(in crate::session) async fn observe(&self, watch: &Watch) -> Result<Observation, Fault> {
        self.persistently(|| self.look(watch)).await
    }

    async fn look(&self, watch: &Watch) -> Result<Observation> {
        let (forge, Watch { number, pushed, since, heard, last }) = (self.forge().await?, watch);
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
        let target = &self.target()?.1;
        if pull.base_branch != *target {
            return Err(Error::Retargeted { was: target.clone(), now: pull.base_branch });
        }
        // The host's head lags behind a push, so git has the last word on whether it has moved.
        if pull.head != *pushed {
            seen.movement = self.movement(Some(pushed), self.tip().await?).await?;
        }
        if seen.movement.is_none() && pull.conflict != Conflict::No {
            seen.conflict = self.conflict(pushed).await?;
        }
        let mut memory = self.memory.lock().await;
        seen.comments = memory.inbox.requests(forge, *number, |id| heard.contains(&id)).await?;
        // This question costs quota even if the answer is the same, so it waits for a sign of change.
        if last.as_ref() != Some(&seen) || memory.pull.as_ref() != Some(&pull) {
            seen.queued = forge.is_queued(*number).await?;
            memory.pull = Some(pull);
        }
        Ok(seen)
    }

    /// The tip of the target, if `head` conflicts with it.
    async fn conflict(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let target = self.target_tip().await?;
        let merged = self.repo.merge(&[head.clone(), target.clone()]).await?;
        Ok((!merged.conflicts.is_empty()).then_some(target))
    }
}
