//! One turn of an agent that writes code.
//!
//! A turn ends in this order: a receipt for the agent's reply, a snapshot, the job's ref, and then
//! the journal. Each step is looked for before it is taken, so a crash anywhere repeats no paid work.
//! Nor does a fault, such as a commit that cannot be signed: the next job looks in the same places.

use std::{fs, path::PathBuf, sync::PoisonError};

use orch_agents::Reply;
use orch_core::{
    agent::{AgentFailure, FailureKind, Usage},
    id::{CommitId, Revision},
    session::{Brief, Edit, JobId, LeftOut, Outcome, Report, Turn, Warning, WarningKind, Written},
    text::clip,
};
use orch_git::{Checkout, Merged, OwnRef, Work};
use orch_process::Launcher;
use serde::{Deserialize, Serialize};

use super::{
    Context, Stop, failed,
    prompt::{self, Prompt, Situation},
};
use crate::workspace::{Workspace, copies};

/// The most of an agent's last message that is kept. Its transcript has the rest.
const MAX_REPLY: usize = 16_000;

/// The most diff that a repair is shown of the tasks that it must reconcile.
const MAX_CULPRIT_DIFF: usize = 60_000;

/// The most things that are named of what a turn left out. The commit that keeps them names all.
const MAX_LEFT_OUT: usize = 100;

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
        let earlier = self.checked(self.repo.rescued_work(&from).await?, &start).await?;
        let receipt = fs::read(self.receipt()).ok().filter(|_| earlier.defects.is_empty());
        if let Some(receipt) = receipt.and_then(|json| serde_json::from_slice(&json).ok()) {
            return self.conclude(turn, &start, earlier, receipt).await;
        }
        // One that was of no use must not vouch for the files of this attempt.
        _ = fs::remove_file(self.receipt());

        let slots = || self.runner.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots().get(&self.order.job.lane).copied();
        let (checkout, logs) =
            (Checkout::for_agent(from.commit.clone()).prefer(slot), self.file("logs"));
        let mut workspace = Workspace::open(self.orch(), checkout, self.purpose(&logs)).await?;
        slots().insert(self.order.job.lane.clone(), workspace.lease().slot());
        let launcher = workspace.begin_work(rescue).await?;

        match self.take_turn(turn, &start, &earlier, &workspace, &launcher).await {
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

    /// `earlier` is what the workspace started with, which may be an unfinished attempt at this turn.
    async fn take_turn(
        &self,
        turn: &Turn,
        start: &Merged,
        earlier: &Work,
        workspace: &Workspace,
        launcher: &Launcher,
    ) -> Result<Report, Stop> {
        let situation = Situation {
            conflicts: start.conflicts.clone(),
            culprits: self.culprits(&turn.brief).await?,
            is_continued: earlier.tree != start.revision.tree || earlier.kept.is_some(),
            left_out: self.order.left_out.iter().cloned().chain(left_out(earlier)).collect(),
            defects: earlier.defects.clone(),
            written_by_setup: workspace.lease().written_by_setup().await?,
            failed_setup: workspace.failed_setup().cloned(),
        };
        let prompts = prompt::write(self.order, turn, &situation);
        let reply =
            self.call(turn, prompts, turn.conversation.clone(), workspace, launcher).await?;
        let warning = situation.failed_setup.map(|setup| {
            let (command, reason) = (setup.command, setup.reason.unwrap_or_default());
            Warning::new(
                WarningKind::Workspace,
                format!(
                    "before a turn of `{}`, the set-up `{command}` failed: {reason}",
                    self.order.job.lane
                ),
            )
        });
        let written = Written {
            edit: Edit::Nothing,
            author: reply.author(turn.agent.clone()),
            reply: clip(&launcher.known_secrets().mask(&reply.text), MAX_REPLY).to_owned(),
            conversation: reply.conversation.map(Into::into),
            left_out: None,
        };
        let mut receipt =
            Receipt { written, usage: reply.usage, warnings: Vec::from_iter(warning) };
        self.file_receipt(&receipt)?;

        let mut work = self.checked(workspace.lease().snapshot().await?, start).await?;
        if let Some(prompts) = prompt::left_out(self.order, &work) {
            let conversation = receipt.written.conversation.clone();
            match self.call(turn, prompts, conversation, workspace, launcher).await {
                Ok(reply) => {
                    receipt.usage += reply.usage;
                    receipt.written.conversation = reply.conversation.map(Into::into);
                }
                // The turn stands without this call, and what it would have mended is named.
                Err(Stop::Agent(failure)) if !self.cancel.is_cancelled() => {
                    receipt.usage += failure.usage
                }
                Err(stop) => return Err(stop),
            }
            self.file_receipt(&receipt)?;
            work = self.checked(workspace.lease().snapshot().await?, start).await?;
        }
        if work.defects.is_empty() {
            return self.conclude(turn, start, work, receipt).await;
        }
        _ = fs::remove_file(self.receipt());
        let failure = AgentFailure::new(FailureKind::Crashed, work.defects.join("; "));
        Err(AgentFailure { usage: receipt.usage, ..failure }.into())
    }

    /// `work`, with a defect for each file that has gained a secret of a copied file, as a backup does.
    async fn checked(&self, mut work: Work, start: &Merged) -> Result<Work, Stop> {
        let (orch, charter) = (self.orch(), &self.order.charter);
        if charter.policy.workspace.copy.is_empty() {
            return Ok(work);
        }
        let base = orch.base_files(&charter.base.commit).await?;
        let private = copies(orch, &charter.policy, &base)?.private();
        let (from, to) = (&start.revision.tree, &work.tree);
        let has_any = |content: &[u8]| private.iter().any(|it| it.is_in(content));
        if self.repo.files_gaining(from, to, has_any).await?.is_empty() {
            return Ok(work);
        }
        for secret in &private {
            let paths = self.repo.files_gaining(from, to, |content| secret.is_in(content)).await?;
            if !paths.is_empty() && !self.repo.has_text(&charter.base.commit, secret.text()).await?
            {
                let defect = |path| {
                    format!(
                        "{path} holds {secret}, which `workspace.copy` keeps out of commits; take it out"
                    )
                };
                work.defects.extend(paths.iter().map(defect));
            }
        }
        Ok(work)
    }

    /// Calls the turn's agent with the whole prompt, or with its follow-up if it can resume `conversation`.
    async fn call(
        &self,
        turn: &Turn,
        (whole, follow_up): (Prompt, Prompt),
        conversation: Option<serde_json::Value>,
        workspace: &Workspace,
        launcher: &Launcher,
    ) -> Result<Reply, Stop> {
        let agent = self.agent()?;
        let mut request = self.request(turn.role, whole.after(agent.instructions()));
        request = request.checkout(workspace.lease().path()).launcher(launcher.clone());
        if let Some(conversation) = conversation {
            request = request.resume(conversation.into(), follow_up.after(None));
        }
        self.row.activity("");
        Ok(agent.run(request).await?)
    }

    fn file_receipt(&self, receipt: &Receipt) -> Result<(), Stop> {
        // Without it the turn still counts, unless orch dies in the next moment too.
        _ = fs::write(self.receipt(), serde_json::to_vec(receipt)?);
        Ok(())
    }

    /// Commits the turn's work, keeps what that leaves out, and writes the job's ref.
    async fn conclude(
        &self,
        turn: &Turn,
        start: &Merged,
        work: Work,
        Receipt { mut written, usage, mut warnings }: Receipt,
    ) -> Result<Report, Stop> {
        written.left_out = left_out(&work);
        if let Some(LeftOut { items, kept }) = &written.left_out {
            let (lane, name) = (&self.order.job.lane, self.turn_ref("kept")?);
            self.repo.set_ref(&name, kept).await?;
            let message = format!(
                "`{lane}` wrote what is not in its commit: {}. See {name}",
                items.join(", ")
            );
            warnings.push(Warning::new(WarningKind::Workspace, message));
        }
        let (edit, result) = self.edit(turn, start, &work.tree, &written.author).await?;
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
        Ok((left != start.revision).then_some(left.commit))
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

fn left_out(work: &Work) -> Option<LeftOut> {
    // What may be work comes first.
    let (likely, others): (Vec<_>, Vec<_>) = work.omitted.iter().partition(|it| it.may_be_work);
    let mut items: Vec<_> = likely.into_iter().chain(others).map(|it| it.text.clone()).collect();
    if items.len() > MAX_LEFT_OUT {
        let more = items.split_off(MAX_LEFT_OUT).len();
        items.push(format!("{more} more"));
    }
    Some(LeftOut { kept: work.kept.clone().filter(|_| !items.is_empty())?, items })
}
