//! From what a person asked for to a session's charter. Nothing here costs a model call.

mod adopt;
mod destination;

use std::path::PathBuf;

use jiff::Timestamp;
use orch_core::{
    id::{RecordId, Revision},
    plan::{Plan, Task},
    policy::{Policy, Strictness},
    review::Review,
    session::{Charter, Lane, Refusal, Session, Source, Warning, WarningKind},
    text::normalize,
};
use orch_git::Repo;
use tokio_util::sync::CancellationToken;

pub(crate) use self::adopt::session_of;
pub(super) use self::adopt::{Adopted, adopt, subject};
use super::{Result, SessionError, Start, Work, job::prompt, workers};
use crate::{
    Orch, forge,
    progress::Progress,
    settings::read_limited,
    store::{Kind, NewRecord},
    workspace::{Purpose, Readiness, readiness},
};

pub(super) async fn charter(orch: &Orch, start: Start) -> Result<Charter> {
    let Start { work, mut policy, base: named_base, spec } = start;
    policy.session.push |= policy.session.pull_request;
    policy.session.audit |= spec.is_some();

    let repo = orch.repo()?;
    if repo.resolve("refs/heads/orch").await.is_ok() {
        return Err(SessionError::BranchInTheWay);
    }
    let fixed: Option<Review> = match &work {
        Work::Fix(id) => Some(orch.store().body(id)?),
        _ => None,
    };
    let base = match (&named_base, &work) {
        (Some(name), _) => repo.resolve(name).await?,
        (None, Work::Fix(id)) => reviewed_commit(repo, id, fixed.as_ref()).await?,
        (None, _) => repo.head().await?,
    };
    let is_head = named_base.is_none() && fixed.is_none();
    let is_dirty = async { Ok(is_head && repo.root().is_some() && repo.is_dirty().await?) };
    let (mut charter, is_dirty) = tokio::try_join!(blank(orch, base, policy), is_dirty)?;

    if is_dirty {
        let message = format!(
            "uncommitted edits are not part of the base: the session starts from commit {}",
            charter.base.commit.short()
        );
        charter.warnings.push(Warning::new(WarningKind::Uncommitted, message));
    }
    if fixed.is_some() && repo.is_snapshot(&charter.base.commit).await? {
        if charter.policy.session.push {
            return Err(SessionError::UncommittedBase);
        }
        let message = "the base holds the uncommitted work that was reviewed, so take the fix with \
                       `orch diff | git apply`, not by merging";
        charter.warnings.push(Warning::new(WarningKind::Uncommitted, message));
    }
    charter.spec = specification(orch, &charter.policy, spec)?;
    charter.destination = destination::find(orch, &charter, named_base.as_deref()).await?;
    (charter.goal, charter.source) = match work {
        Work::Goal(goal) if goal.trim().is_empty() => return Err(SessionError::NoGoal),
        Work::Goal(goal) => (goal.trim().to_owned(), Source::Goal),
        Work::Plan(plan) => (goal_of(&plan), Source::Plan(plan)),
        Work::Issue(number) => {
            charter.issue = Some(number);
            (issue(orch, &charter, number).await?, Source::Goal)
        }
        Work::Fix(id) => {
            let review = fixed.unwrap_or_default();
            charter.base_is_foreign = review.pr.is_some() && named_base.is_none();
            let plan = fixes(&id, &review)?;
            (goal_of(&plan), Source::Plan(plan))
        }
    };
    Ok(charter)
}

/// Checks the agents, and that this machine can run the gates. It may set a workspace up to see.
pub(super) async fn check(
    orch: &Orch,
    charter: &Charter,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<()> {
    Session::open(Timestamp::now(), charter.clone()).map_err(Refusal::from)?.check()?;
    let Charter { base, base_is_foreign, policy, .. } = charter;
    let purpose = Purpose {
        base: &base.commit,
        base_is_foreign: *base_is_foreign,
        policy,
        logs: &orch.home().join("preflight"),
        row: &progress.row(Lane::Base.to_string()),
        cancel,
    };
    let Readiness { missing, failed_setup } = match workers::check(orch, charter).await? {
        workers::Venue::Here => readiness(orch, purpose).await?,
        // What they lack shows when they run the gates on the base.
        workers::Venue::Workers => Readiness::default(),
    };
    if let Some(step) = failed_setup {
        return Err(SessionError::Setup(Box::new(step)));
    }
    if !missing.is_empty() && policy.gates.integration_gate_policy == Strictness::Strict {
        return Err(SessionError::Toolchain(missing));
    }
    charter.warnings.iter().for_each(|warning| progress.warn(&warning.message));
    missing.iter().for_each(|missing| progress.warn(format!("{missing}: it will be unverified")));
    Ok(())
}

/// A charter with no work yet.
async fn blank(orch: &Orch, base: Revision, policy: Policy) -> Result<Charter> {
    let agents = orch.roster()?.members();
    let mut warnings = Vec::new();
    let unpriced = agents.iter().filter(|agent| !agent.reports_cost);
    let unpriced: Vec<_> = unpriced.map(|agent| agent.identity.name.as_str()).collect();
    if policy.session.max_cost_usd.is_some() && !unpriced.is_empty() {
        let message = format!(
            "`max_cost_usd` cannot count {}: no cost is reported; `max_tokens` can limit them",
            unpriced.join(", ")
        );
        warnings.push(Warning::new(WarningKind::Budget, message));
    }

    Ok(Charter {
        id: NewRecord::new(Kind::Session, "").id,
        goal: String::new(),
        source: Source::Goal,
        base,
        base_is_foreign: false,
        policy,
        configured: orch.policy().ok(),
        rules: orch_core::session::RULES,
        agents,
        spec: None,
        destination: None,
        issue: None,
        isolation: workers::isolation(orch).await?,
        warnings,
    })
}

async fn reviewed_commit(repo: &Repo, id: &RecordId, review: Option<&Review>) -> Result<Revision> {
    match review.and_then(|review| review.head.as_ref()) {
        Some(head) if repo.contains(head).await? => Ok(repo.resolve(head.as_str()).await?),
        _ => Err(SessionError::NotHere(id.clone())),
    }
}

fn specification(orch: &Orch, policy: &Policy, given: Option<PathBuf>) -> Result<Option<String>> {
    let path = match (given, policy.session.spec.as_ref().zip(orch.root())) {
        (Some(path), _) => path,
        (None, Some((path, root))) if policy.session.audit => {
            orch_gates::inside(root, path).ok_or_else(|| SessionError::SpecOutside(path.clone()))?
        }
        (None, _) => return Ok(None),
    };
    let bytes = read_limited(&path).map_err(|source| SessionError::Spec { path, source })?;
    Ok(Some(normalize(&String::from_utf8_lossy(&bytes)).into_owned()))
}

/// The issue's text, from the repository that the pull request will be for.
async fn issue(orch: &Orch, charter: &Charter, number: u64) -> Result<String> {
    let repository = match charter.destination.as_ref().and_then(|it| it.target.clone()) {
        Some((repository, _)) => repository,
        None => orch.hosted_repo().await?.ok_or(forge::Error::NoRemote)?,
    };
    let issue = orch.forge(&repository).await?.issue(number).await?;
    Ok(format!("{}\n\n{}", issue.title, normalize(&issue.body)).trim().to_owned())
}

/// One task for all the findings: they are often related, and one turn costs less than several.
fn fixes(id: &RecordId, review: &Review) -> Result<Plan> {
    let findings: Vec<_> = review.open_findings().filter(|it| it.pr == review.pr).collect();
    if findings.is_empty() {
        return Err(SessionError::NothingToFix(id.clone()));
    }
    let prompt = format!(
        "A review of this code left the findings below. Fix each, with a test where one is due. If \
         one is wrong, leave that code as it is and say why.\n{}",
        prompt::findings(findings)
    );
    let title = format!("Fix the findings of review {id}");
    let task = Task::new("fix".parse().expect("a valid id"), prompt);
    Ok(Plan { goal: Some(title.clone()), tasks: vec![Task { title: Some(title), ..task }] })
}

/// A plan with no goal is named after its tasks.
fn goal_of(plan: &Plan) -> String {
    match (plan.goal.as_deref().map(str::trim), &plan.tasks[..]) {
        (Some(goal), _) if !goal.is_empty() => goal.to_owned(),
        (_, [task]) => task.headline().to_owned(),
        (_, tasks) => {
            let ids: Vec<_> = tasks.iter().take(8).map(|task| task.id.as_str()).collect();
            format!(
                "Implement {}{}",
                ids.join(", "),
                if tasks.len() > 8 { " and more" } else { "" }
            )
        }
    }
}
