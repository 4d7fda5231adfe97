use std::{num::NonZero, path::PathBuf};

use orch_core::policy::Policy;
use orch_engine::{
    Orch,
    session::{self, Start, Work},
    settings::read_plan,
    store::Kind,
};

use super::{not_blank, show};
use crate::{
    context::Context,
    failure::Result,
    steering::{self, GateFlags},
};

/// Have agents plan, write, review and test a change
///
/// The work starts from HEAD's commit and lands on a branch of its own, `orch/SESSION/integration`.
/// Your checkout is not touched. Ctrl-C only interrupts: `orch resume` goes on.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("work").required(true).args(["goal", "plan", "issue", "fix"]))]
pub(crate) struct Args {
    /// What is to be done, in words
    #[arg(value_parser = not_blank)]
    goal: Option<String>,
    /// Run this plan, in TOML or JSON; it needs no approval
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Take the goal from this issue on the code host
    #[arg(long, value_name = "N")]
    issue: Option<u64>,
    /// Fix the open findings of a review, starting from the reviewed commit
    #[arg(long, value_name = "REVIEW")]
    fix: Option<String>,
    /// Approve the planner's plan unseen
    #[arg(short, long)]
    yes: bool,
    /// Start from REV
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    gates: GateFlags,
    /// Have an independent model hold the result against this specification
    #[arg(long, value_name = "SPEC", conflicts_with = "no_integrate")]
    audit: Option<PathBuf>,
    /// Stop at one approved branch for each task; no integration gate runs
    #[arg(long)]
    no_integrate: bool,
    /// Push the result
    #[arg(long)]
    push: bool,
    /// Push, open a pull request, and see it through CI
    #[arg(long, conflicts_with = "no_integrate")]
    pr: bool,
    /// Go on without asking if the repository has no CI
    #[arg(long)]
    accept_without_ci: bool,
    /// Work on at most N tasks at once
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u32>>,
    /// Print the session's id, and let it run in the background
    #[arg(long)]
    detach: bool,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        if self.detach && !context.is_detached() {
            return show::detached(context, &[]).await;
        }
        let orch = context.open().await?;
        let mut start = Start::new(self.work(context, &orch)?, self.with_flags(orch.policy()?));
        start.base = self.base;
        start.spec = self.audit.map(|spec| context.path(spec));
        let record = context
            .drive(async |progress, cancel| session::start(&orch, start, progress, cancel).await)
            .await?;
        steering::conclude(context, &orch, record).await
    }

    fn work(&self, context: &Context, orch: &Orch) -> Result<Work> {
        Ok(match (&self.plan, self.issue, &self.fix) {
            (Some(file), ..) => Work::Plan(read_plan(&context.path(file))?),
            (_, Some(number), _) => Work::Issue(number),
            (.., Some(review)) => Work::Fix(orch.record(Some(review), Some(Kind::Review))?.id),
            _ => Work::Goal(self.goal.clone().unwrap_or_default()),
        })
    }

    /// Flags are the last layer of the settings.
    fn with_flags(&self, mut policy: Policy) -> Policy {
        let Policy { session, ci, .. } = &mut policy;
        session.auto_approve_plan |= self.yes;
        session.audit |= self.audit.is_some();
        session.integrate |= self.audit.is_some() || self.pr;
        session.push |= self.push || self.pr;
        session.pull_request |= self.pr;
        session.max_parallel = self.jobs.unwrap_or(session.max_parallel);
        session.integrate &= !self.no_integrate;
        ci.accept_without_ci |= self.accept_without_ci;
        self.gates.overrides().apply_to(&mut policy);
        policy
    }
}
