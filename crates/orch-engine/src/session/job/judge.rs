//! Jobs that ask a model for one judgement: a plan, an audit, or whether a failure is a flake.

use orch_core::{
    agent::{Duty, Role},
    id::CommitId,
    plan::Plan,
    session::{Audit, CheckLog, Fulfilment, Outcome, Planning, Report, Requirement},
};
use orch_review::{Answer, ask_checked, inert_checkout};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{Context, Stop, prompt, prompt::Prompt, unusable};

/// A larger diff is not sent to the auditor, who is told to read the files instead.
const MAX_AUDIT_DIFF: usize = 200_000;

// These types have no doc comments, because those would be sent with the schema.
#[derive(Deserialize, JsonSchema)]
struct Audited {
    requirements: Vec<Answered>,
}

#[derive(Deserialize, JsonSchema)]
struct Answered {
    requirement: String,
    status: Fulfilment,
    evidence: String,
}

#[derive(Deserialize, JsonSchema)]
struct Triaged {
    verdict: Verdict,
    #[serde(default)]
    reason: String,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Flake,
    Fault,
}

impl Context<'_> {
    pub(super) async fn plan(&self, planning: &Planning) -> Result<Report, Stop> {
        let charter = &self.order.charter;
        let can_write = |name: &String| {
            let mut writers =
                charter.agents.iter().filter(|it| it.duties.contains(&Duty::Implement));
            writers.any(|writer| writer.identity.name == *name)
        };
        let check = |plan: Plan| {
            plan.validate().map_err(|error| error.to_string())?;
            match plan.tasks.iter().filter_map(|task| task.agent.as_ref()).find(|it| !can_write(it))
            {
                Some(name) => Err(format!("no agent is called `{name}`; leave `agent` out")),
                None => Ok(plan),
            }
        };
        let prompt = prompt::plan(charter, planning);
        let answer = self.ask(Role::Plan, &charter.base.commit, prompt, check).await?;
        Ok(Report { usage: answer.usage, ..Outcome::Planned(answer.value).into() })
    }

    pub(super) async fn audit(&self, base: &CommitId, head: &CommitId) -> Result<Report, Stop> {
        let spec = self.order.charter.spec.as_deref().unwrap_or_default();
        let prompt = prompt::audit(spec, &self.show_change(base, head, MAX_AUDIT_DIFF).await?);
        let check = |Audited { requirements }| match requirements.is_empty() {
            true => Err("it lists no requirement".to_owned()),
            false => Ok(requirements),
        };
        let Answer { value, usage, author } = self.ask(Role::Audit, head, prompt, check).await?;
        let requirement = |Answered { requirement, status, evidence }| Requirement {
            requirement,
            status,
            evidence,
        };
        let requirements = value.into_iter().map(requirement).collect();
        let audit = Audit { commit: head.clone(), auditor: author, requirements };
        Ok(Report { usage, ..Outcome::Audited(audit).into() })
    }

    pub(super) async fn triage(&self, head: &CommitId, logs: &[CheckLog]) -> Result<Report, Stop> {
        let answer = self.ask(Role::Triage, head, prompt::triage(logs), Ok).await?;
        let Triaged { verdict, reason } = answer.value;
        let outcome = Outcome::Triaged { flake: verdict == Verdict::Flake, reason };
        Ok(Report { usage: answer.usage, ..outcome.into() })
    }

    /// Puts a question to the job's agent, in a checkout of `commit` that it may only read.
    async fn ask<T: DeserializeOwned + JsonSchema, U>(
        &self,
        role: Role,
        commit: &CommitId,
        prompt: Prompt,
        check: impl Fn(T) -> Result<U, String>,
    ) -> Result<Answer<U>, Stop> {
        let agent = self.agent()?;
        let checkout = inert_checkout(&self.runner.pool, commit).await?;
        let request = self.request(role, prompt.after(agent.instructions()));
        let request = request.checkout(checkout.path());
        let request = request.launcher(checkout.launcher(self.orch().isolated().await?));
        let answer = ask_checked(agent.as_ref(), request, check).await?;
        // An auditor that has changed its checkout has judged something other than the commit.
        match checkout.changes().await?.first().filter(|_| role == Role::Audit) {
            Some(path) => {
                let message = format!("it changed {path} in a checkout that it was only to read");
                Err(unusable(&message, answer.usage).into())
            }
            None => Ok(answer),
        }
    }
}
