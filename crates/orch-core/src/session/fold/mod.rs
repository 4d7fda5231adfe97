//! The fold: how each event changes what is known. What is due is never decided here.

mod host;
mod jobs;
mod people;

use std::sync::Arc;

use super::{
    Entry, Event, JournalError, Session, Status, Warning, WarningKind,
    track::{Track, add_new},
};
use crate::plan::{Graph, Plan, PlanError};

impl Session {
    /// Takes in the next event. Ask [`admit`](Self::admit) before journaling one from a person.
    pub fn apply(&mut self, Entry { at, event }: Entry) -> Result<(), JournalError> {
        self.updated_at = at;
        match event {
            Event::Opened(_) => return Err(JournalError::NotOpened),
            Event::JobStarted { id, job } => self.start(at, id, *job)?,
            Event::JobFinished { id, report } => self.finish(at, id, *report)?,
            Event::PlanApproved { plan } => {
                let plan = plan.map(Arc::new).or_else(|| self.plan.clone());
                self.adopt(plan.ok_or(PlanError::Empty)?)?;
                self.stopped.take_if(|status| *status == Status::Interrupted);
            }
            Event::Commented(request) => {
                self.stopped.take_if(|status| *status == Status::Interrupted);
                self.hear(at, request);
                self.delivery.ask_again(at);
            }
            Event::Resumed(resumption) => self.resume(at, &resumption),
            Event::Committed { tip, authors } => {
                self.integration.take_in(&tip, &authors, "Commits that people made on the branch");
                add_new(&mut self.authors, &authors);
            }
            Event::Upgraded { rules } => {
                Arc::make_mut(&mut self.charter).rules = rules;
                self.forget_all_gates();
            }
            Event::Observed(observation) => self.observe(at, *observation),
            Event::HostFailed { message } => {
                (self.delivery.seen, self.delivery.unreachable) = (None, Some(message));
            }
            Event::Merged { commit, queued, forced } => {
                self.delivery.queued = queued;
                self.delivery.merged |= !queued;
                self.delivery.ask_again(at);
                if let Some(reason) = forced {
                    let message = format!("{} was merged by force: {reason}", commit.short());
                    self.warnings.push(Warning::new(WarningKind::ForcedMerge, message));
                }
            }
            Event::Interrupted => self.stopped = self.stopped.or(Some(Status::Interrupted)),
            Event::Cancelled => self.stopped = Some(Status::Cancelled),
        }
        Ok(())
    }

    /// Makes `plan` the approved one.
    pub(super) fn adopt(&mut self, plan: Arc<Plan>) -> Result<(), PlanError> {
        self.graph = Some(Graph::new(&plan)?);
        self.task_index = plan.tasks.iter().map(|task| task.id.clone()).zip(0..).collect();
        self.tasks = vec![Track::default(); plan.tasks.len()];
        self.plan = Some(plan);
        // What was said about the plan is in it now.
        self.notes.clear();
        Ok(())
    }
}
