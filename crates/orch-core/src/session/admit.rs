//! What is refused before anything is spent or journaled.

use jiff::Timestamp;

use super::{Cause, Event, Lane, Session, Source, Status};
use crate::{
    agent::{Duty, Identity, Independence},
    id::TaskId,
    plan::{Plan, PlanError},
};

/// Why a session cannot start, or cannot take what a person asked of it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The plan cannot be run.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The settings or the plan name an agent that is not on offer for that work.
    #[error("{by} names the agent `{name}`, but the agents that can {duty} are: {able}")]
    UnknownAgent {
        /// The setting or task that names it.
        by: String,
        /// The name.
        name: String,
        /// The work.
        duty: &'static str,
        /// The agents that can do it.
        able: String,
    },
    /// No agent has a role that the session needs.
    #[error("no agent can {0}; add \"{0}\" to the `roles` of one in your settings")]
    NoAgent(&'static str),
    /// The writers would leave no independent model to judge their work.
    #[error(
        "no model may {duty} its own code, and no other agent can {duty} what {authors} writes"
    )]
    NotIndependent {
        /// The work of judging.
        duty: &'static str,
        /// The writers.
        authors: String,
        /// The first of them.
        author: Box<Identity>,
    },
    /// The named reviewer could never review, because it is the named implementer's model.
    #[error("`session.reviewer` and `session.implementer` may be the same model: {0} and {1}")]
    SelfReview(Box<Identity>, Box<Identity>),
    /// A setting needs another.
    #[error("{0}")]
    Settings(&'static str),
    /// The session is not in a state to take this.
    #[error("the session is {status}, so {why}")]
    NotNow {
        /// Its status.
        status: Status,
        /// What follows from that.
        why: &'static str,
    },
    /// The plan has no such task.
    #[error("the plan has no task `{0}`")]
    UnknownTask(TaskId),
    /// An approved task cannot be taken back.
    #[error("task `{0}` is approved, so it cannot be skipped")]
    Approved(TaskId),
}

impl Session {
    /// Checks that the settings fit together, and that each piece of work has an agent to do it and
    /// an independent one to judge it.
    pub fn check(&self) -> Result<(), Refusal> {
        let settings = &self.charter.policy.session;
        if settings.audit && self.charter.spec.as_ref().is_none_or(|spec| spec.trim().is_empty()) {
            let message =
                "an audit needs a specification: pass `--audit SPEC` or set `session.spec`";
            return Err(Refusal::Settings(message));
        }
        if !settings.integrate && (settings.audit || settings.pull_request) {
            let message = "an audit or a pull request needs integration, which is turned off";
            return Err(Refusal::Settings(message));
        }
        if self.charter.source == Source::Goal && self.staff.with(Duty::Plan).next().is_none() {
            return Err(Refusal::NoAgent("plan"));
        }
        let named = |key: &str, name: &Option<String>, duty| {
            name.as_ref().map(|name| self.able(format!("`session.{key}`"), name, duty)).transpose()
        };
        let implementer = named("implementer", &settings.implementer, Duty::Implement)?;
        let reviewer = named("reviewer", &settings.reviewer, Duty::Review)?;
        if let (Some(implementer), Some(reviewer)) = (implementer, reviewer)
            && reviewer.independence_from(implementer) == Independence::None
        {
            return Err(Refusal::SelfReview(reviewer.clone().into(), implementer.clone().into()));
        }
        self.check_writers(self.plan())
    }

    /// Checks an event from a person, before it is journaled.
    pub fn admit(&self, now: Timestamp, event: &Event) -> Result<(), Refusal> {
        let agenda = self.agenda(now);
        let refuse = |why| Err(Refusal::NotNow { status: agenda.status, why });
        if matches!(agenda.status, Status::Cancelled | Status::Merged) {
            return refuse("there is nothing more to do; start another with `orch run`");
        }
        match event {
            Event::PlanApproved { plan } => {
                let is_proposed = self.ladder(Lane::Plan, now).planned().is_ok();
                let can_replace = plan.is_some() && self.planning.running.is_none();
                if self.graph.is_some() || !(is_proposed || can_replace) {
                    return refuse("it has no plan that waits for approval");
                }
                plan.iter().try_for_each(Plan::validate)?;
                self.check_writers(plan.as_ref().or(self.plan()))
            }
            Event::Commented(_)
                if !self.charter.policy.session.integrate
                    && self.graph.is_some()
                    && !agenda.halts.iter().any(|halt| halt.cause.takes_a_comment()) =>
            {
                refuse(
                    "a comment may reach nobody: without integration it only answers a task that waits",
                )
            }
            Event::Resumed(resumption)
                if resumption.correction.is_some()
                    && !agenda.halts.iter().any(|halt| halt.cause.takes_a_correction()) =>
            {
                refuse("its gates cannot change: they have not kept it from testing the work")
            }
            Event::Resumed(resumption) => resumption.skip.iter().try_for_each(|task| {
                match self.track(&Lane::Task(task.clone())) {
                    None => Err(Refusal::UnknownTask(task.clone())),
                    Some(track) if track.approved && !self.is_undone(task) => {
                        Err(Refusal::Approved(task.clone()))
                    }
                    Some(_) => Ok(()),
                }
            }),
            Event::Cancelled
                if agenda.status == Status::Done
                    || agenda.halts.iter().any(|halt| halt.cause == Cause::Closed) =>
            {
                refuse("there is nothing to cancel")
            }
            _ => Ok(()),
        }
    }

    fn check_writers(&self, plan: Option<&Plan>) -> Result<(), Refusal> {
        let settings = &self.charter.policy.session;
        let writers = self.writers(None);
        let best = &writers.first().ok_or(Refusal::NoAgent("implement"))?.identity;
        let is_judged = |writer: &&Identity| self.check_judged(&[(*writer).clone()]).is_ok();
        let any = writers.iter().map(|writer| &writer.identity).find(is_judged);
        // The default writer also makes the repairs, so it is needed even if each task names its own.
        let mut authors =
            vec![any.filter(|_| settings.implementer.is_none()).unwrap_or(best).clone()];
        for task in plan.iter().flat_map(|plan| &plan.tasks) {
            if let Some(name) = &task.agent {
                let writer = self.able(format!("task `{}`", task.id), name, Duty::Implement)?;
                super::track::add_new(&mut authors, [writer]);
            }
        }
        self.check_judged(&authors)
    }

    /// Each writer has a reviewer, and all together have an auditor if they need one.
    fn check_judged(&self, writers: &[Identity]) -> Result<(), Refusal> {
        let reviewed = writers.chunks(1).map(|one| (Duty::Review, one));
        let audited = self.charter.policy.session.audit.then_some((Duty::Audit, writers));
        for (duty, authors) in reviewed.chain(audited) {
            if self.staff.independent(duty, authors).next().is_none() {
                let names: Vec<_> = authors.iter().map(Identity::to_string).collect();
                let (author, authors) = (authors[0].clone().into(), names.join(" or "));
                return Err(Refusal::NotIndependent { duty: verb(duty), authors, author });
            }
        }
        Ok(())
    }

    fn able(&self, by: String, name: &str, duty: Duty) -> Result<&Identity, Refusal> {
        let able = || self.staff.with(duty).map(|member| &member.identity);
        able().find(|identity| identity.name == name).ok_or_else(|| {
            let names: Vec<_> = able().map(|identity| identity.name.as_str()).collect();
            let able = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            Refusal::UnknownAgent { by, name: name.to_owned(), duty: verb(duty), able }
        })
    }
}

fn verb(duty: Duty) -> &'static str {
    match duty {
        Duty::Plan => "plan",
        Duty::Implement => "implement",
        Duty::Review => "review",
        Duty::Audit => "audit",
    }
}
