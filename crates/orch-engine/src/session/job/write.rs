//! One turn of an agent that writes code.
//!
//! A turn ends in this order: a receipt for the agent's reply, a snapshot, the job's ref, and then
//! the journal. Each step is looked for before it is taken, so a crash anywhere repeats no paid work.
//! Nor does a fault, such as a commit that cannot be signed: the next job looks in the same places.

use std::{fs, path::PathBuf, sync::PoisonError};

use orch_core::{
    agent::{AgentFailure, FailureKind, Usage},
    id::{CommitId, Revision, TreeId},
    session::{Brief, Edit, JobId, Outcome, Report, Turn, Warning, WarningKind, Written},
    text::clip,
};
use orch_git::{Checkout, Merged, OwnRef};
use serde::{Deserialize, Serialize};

use super::{
    Context, Stop, failed,
    prompt::{self, Situation},
};
use crate::workspace::Workspace;

/// The most of an agent's last message that is kept. Its transcript has the rest.
const MAX_REPLY: usize = 16_000;

/// The most diff that a repair is shown of the tasks that it must reconcile.
const MAX_CULPRIT_DIFF: usize = 60_000;

/// A turn that has been paid for, and whose files have yet to be looked at.
#[derive(Serialize, Deserialize)]
struct Receipt {
    written: Written,
    usage: Usage,
    warnings: Vec<Warning>,
}

impl Context<'_> {
    pub(super) async fn write(&self, turn: &Turn) -> Result<Report, Stop> {
        if let Some(done) = self.repo.recorded(&self.turn_ref("jobs")?).await? {
            return Ok(done.note);
        }
        let start = self.repo.merge(&turn.parents).await?;
        let rescue = self.turn_ref("rescue")?;
        match self.order.retry_of {
            // The fault may have come after this driver's first look.
            Some(_) => drop(self.runner.pool.rescue().await?),
            None => self.runner.save_earlier_work().await?,
        }
        let from = match (self.repo.read_ref(&rescue).await?, &turn.draft) {
            (Some(interrupted), _) => interrupted,
            (None, Some(draft)) => self.repo.resolve(draft.as_str()).await?,
            (None, None) => start.revision.clone(),
        };
        let receipt = fs::read(self.receipt()).ok();
        if let Some(receipt) = receipt.and_then(|json| serde_json::from_slice(&json).ok()) {
            return self.conclude(turn, &start, &from.tree, receipt).await;
        }

        let slots = || self.runner.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots().get(&self.order.job.lane).copied();
        let workspace =
            self.workspace(Checkout::for_work(from.commit.clone(), rescue).prefer(slot)).await?;
        slots().insert(self.order.job.lane.clone(), workspace.lease().slot());

        match self.take_turn(turn, &start, &from, &workspace).await {
            Ok(report) => {
                workspace.release().await?;
                Ok(report)
            }
            Err(stop) => {
                let draft = self.draft(workspace, from, &start).await?;
                match stop {
                    Stop::Agent(failure) if !self.cancel.is_cancelled() => {
                        Ok(failed(failure, draft))
                    }
                    stop => Err(stop),
                }
            }
        }
    }

    /// The job that this turn's refs and receipt are named after.
    fn first_job(&self) -> JobId {
        self.order.retry_of.unwrap_or(self.order.id)
    }

    fn turn_ref(&self, folder: &str) -> orch_git::Result<OwnRef> {
        OwnRef::hidden(format_args!("{}/{folder}/{}", self.order.charter.id, self.first_job()))
    }

    fn receipt(&self) -> PathBuf {
        let phase = self.order.job.work.phase();
        self.runner.folder.join(format!("{}-{phase}.receipt", self.first_job()))
    }

    async fn take_turn(
        &self,
        turn: &Turn,
        start: &Merged,
        from: &Revision,
        workspace: &Workspace,
    ) -> Result<Report, Stop> {
        let agent = self.agent()?;
        let situation = Situation {
            conflicts: start.conflicts.clone(),
            culprits: self.culprits(&turn.brief).await?,
            is_continued: from.tree != start.revision.tree,
            failed_setup: workspace.failed_setup().cloned(),
        };
        let (whole, follow_up) = prompt::write(self.order, turn, &situation);
        let launcher = workspace.agent_launcher()?;
        let secrets = launcher.known_secrets().clone();
        let mut request = self.request(turn.role, whole.after(agent.instructions()));
        request = request.checkout(workspace.lease().path()).launcher(launcher);
        if let Some(conversation) = &turn.conversation {
            request = request.resume(conversation.clone().into(), follow_up.after(None));
        }

        self.row.activity("");
        let reply = agent.run(request).await?;
        let warning = situation.failed_setup.map(|setup| {
            let (command, reason) = (setup.command, setup.reason.unwrap_or_default());
            Warning::new(WarningKind::Workspace, format!("the set-up `{command}` failed: {reason}"))
        });
        let written = Written {
            edit: Edit::Nothing,
            author: reply.author(turn.agent.clone()),
            reply: clip(&secrets.mask(&reply.text), MAX_REPLY).to_owned(),
            conversation: reply.conversation.map(Into::into),
            left_out: None,
        };
        let receipt = Receipt { written, usage: reply.usage, warnings: Vec::from_iter(warning) };
        // Without it the turn still counts, unless orch dies in the next moment too.
        let _ = fs::write(self.receipt(), serde_json::to_vec(&receipt)?);

        match workspace.lease().snapshot().await {
            Ok(tree) => self.conclude(turn, start, &tree, receipt).await,
            Err(error) if is_the_agents_doing(&error) => {
                fs::remove_file(self.receipt())?;
                let failure = AgentFailure::new(FailureKind::Crashed, error.to_string());
                Err(AgentFailure { usage: receipt.usage, ..failure }.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Commits what the turn left, and writes the job's ref.
    async fn conclude(
        &self,
        turn: &Turn,
        start: &Merged,
        tree: &TreeId,
        Receipt { mut written, usage, warnings }: Receipt,
    ) -> Result<Report, Stop> {
        let (edit, result) = self.edit(turn, start, tree, &written.author).await?;
        written.edit = edit;
        let report = Report { outcome: Outcome::Written(written), usage, warnings };
        Ok(self.repo.record(&self.turn_ref("jobs")?, &result, report).await?.note)
    }

    /// Ends a turn that came to nothing, and gives its files if they differ from its start.
    async fn draft(
        &self,
        workspace: Workspace,
        from: Revision,
        start: &Merged,
    ) -> Result<Option<CommitId>, Stop> {
        let left = match workspace.rescue().await? {
            Some(saved) => self.repo.read_ref(&saved).await?.unwrap_or(from),
            None => from,
        };
        Ok((left.tree != start.revision.tree).then_some(left.commit))
    }

    async fn culprits(&self, brief: &Brief) -> orch_git::Result<Vec<prompt::Guilty>> {
        let Brief::Gates { culprits, .. } = brief else { return Ok(Vec::new()) };
        let mut guilty = Vec::new();
        for culprit in culprits {
            let base = self.repo.merge(&culprit.parents).await?.revision.commit;
            let limit = MAX_CULPRIT_DIFF / culprits.len();
            guilty.push((
                culprit.task.clone(),
                self.show_change(&base, &culprit.commit, limit).await?,
            ));
        }
        Ok(guilty)
    }
}

fn is_the_agents_doing(error: &orch_git::Error) -> bool {
    use orch_git::Error::*;
    matches!(error, Unfinished(_) | Unmerged(_) | EditedSubmodule(_) | NestedRepository(_))
}
