//! Whether this machine is ready, found out with no call to a model.

use std::time::Duration;

use futures_util::future::join_all;
use orch_agents::{AdapterKind, AgentSettings, Health};
use orch_core::{
    agent::{Duty, Independence, Member},
    forge::{BranchRules, RepoName},
};
use orch_git::Repo;
use orch_process::IsolationLevel;
use serde::Serialize;

use crate::{Error, Orch, forge, roster, roster::RosterError, session::workers};

/// How long the code host has to answer.
const PATIENCE: Duration = Duration::from_secs(20);

const PROTECT: &str = "orch protects no branch itself. Have the host require a pull request, an \
    approval and your checks: on GitHub under Settings > Rules > Rulesets, on Gitea under \
    Settings > Branches.";

const SECOND_AGENT: &str = "Reviews work, but `orch run` needs a second model. Install another of \
    claude, codex and gemini, or name two agents with different `model`s in your settings.";

const ON_WORKERS: &str = "Sessions use the agents of the workers. Those of this machine are needed \
    only for `orch review` and `orch worker`.";

/// One thing that was looked at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Check {
    /// What it is, such as `git` or `agent codex`.
    pub name: String,
    /// How it stands.
    pub status: Standing,
    /// What was found.
    pub detail: String,
    /// What to know or to do.
    pub advice: Vec<String>,
}

/// How a [`Check`] stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It is in order.
    Ok,
    /// orch works, but can do or promise less.
    Warning,
    /// It is needed or was asked for, and does not work.
    Failed,
}

impl Check {
    fn new(name: impl Into<String>, status: Standing, detail: impl Into<String>) -> Self {
        Self { name: name.into(), status, detail: detail.into(), advice: Vec::new() }
    }

    fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice.push(advice.into());
        self
    }
}

impl Orch {
    /// Looks at git, each agent, the pairing of writer and reviewer, the code host, the sandbox
    /// and the way to the workers.
    pub async fn diagnose(&self) -> Result<Vec<Check>, Error> {
        self.policy()?;
        let (git, agents, host, sandbox, workers) = tokio::join!(
            self.git(),
            self.agents(),
            self.code_host(),
            self.confinement(),
            self.workers()
        );
        Ok([vec![git?], agents?, host, vec![sandbox], Vec::from_iter(workers?)].concat())
    }

    async fn workers(&self) -> Result<Option<Check>, Error> {
        let Some(cluster) = self.settings().cluster()? else { return Ok(None) };
        let check = match workers::reach(self, self.repo().ok()).await {
            Ok(()) => {
                let detail = format!("the queue `{}` and the remote answer", cluster.queue);
                Check::new("workers", Standing::Ok, detail).advise(ON_WORKERS)
            }
            Err(error @ Error::Settings(_)) => return Err(error),
            Err(error) => Check::new("workers", Standing::Failed, workers::explain(error)),
        };
        Ok(Some(check))
    }

    async fn git(&self) -> Result<Check, Error> {
        let version = Repo::git_version(&self.launcher().clone().plain()).await?;
        let head = match self.repo() {
            Ok(repo) => repo.head().await,
            Err(error) => Err(error),
        };
        Ok(match head {
            Ok(_) => Check::new("git", Standing::Ok, version),
            Err(error) => Check::new("git", Standing::Warning, version).advise(error.to_string()),
        })
    }

    async fn agents(&self) -> Result<Vec<Check>, Error> {
        let members = match self.roster() {
            Ok(roster) => roster.members(),
            Err(Error::Roster(error @ RosterError::Empty)) => {
                let check = Check::new("agents", Standing::Failed, error.to_string());
                return Ok(vec![check.advise(roster::HOW_TO_ADD_AN_AGENT)]);
            }
            Err(error) => return Err(error),
        };
        let launcher = self.launcher().clone().isolated();
        let look = async |(name, settings): (String, AgentSettings)| {
            let health = settings.health(&launcher).await;
            (health.problem.is_some().then(|| name.clone()), agent(&name, &settings, health))
        };
        let (broken, mut checks): (Vec<_>, Vec<_>) =
            join_all(roster::described(self.setup()).into_iter().map(look))
                .await
                .into_iter()
                .unzip();
        let has_workers = self.settings().cluster()?.is_some();
        if has_workers {
            checks.iter_mut().for_each(|check| check.status = check.status.min(Standing::Warning));
        }
        let works = |member: &Member| {
            has_workers || !broken.iter().flatten().any(|it| *it == member.identity.name)
        };
        checks.push(pairing(&members.into_iter().filter(works).collect::<Vec<_>>()));
        Ok(checks)
    }

    async fn code_host(&self) -> Vec<Check> {
        let unusable =
            |status, detail: String| Check::new("code host", status, detail).advise(PROTECT);
        let name = match self.hosted_repo().await {
            Ok(Some(name)) => name,
            Ok(None) => {
                return vec![unusable(Standing::Ok, "none; only pull requests need one".into())];
            }
            Err(error) => return vec![unusable(Standing::Warning, error.to_string())],
        };
        match tokio::time::timeout(PATIENCE, self.ask_host(&name)).await {
            Ok(Ok(checks)) => checks,
            Ok(Err(error)) => vec![unusable(Standing::Warning, format!("{name}: {error}"))],
            Err(_) => vec![unusable(Standing::Warning, format!("{name} did not answer"))],
        }
    }

    async fn ask_host(&self, name: &RepoName) -> Result<Vec<Check>, forge::Error> {
        let forge = self.forge_for_writing(name).await?;
        let (account, repository) = tokio::try_join!(forge.account(), forge.repository())?;
        let rules = forge.rules(&repository.default_branch).await?;
        let access = Check::new("code host", Standing::Ok, format!("{name}, as {account}"));
        Ok(vec![access, protection(&repository.default_branch, &rules)])
    }

    async fn confinement(&self) -> Check {
        let sandbox = match self.sandbox().await {
            Ok(sandbox) => sandbox,
            Err(Error::Sandbox(why)) => {
                return Check::new("sandbox", Standing::Failed, format!("required, but {why}"));
            }
            Err(error) => return Check::new("sandbox", Standing::Failed, error.to_string()),
        };
        if sandbox.level() == IsolationLevel::Sandbox {
            return Check::new("sandbox", Standing::Ok, "bubblewrap");
        }
        let why = sandbox.unavailable().map_or("it is turned off".to_owned(), ToString::to_string);
        Check::new("sandbox", Standing::Warning, format!("none: {why}")).advise(
            "Agents and gates get no code-host token, but they can still read your stored logins \
             and write wherever you can.",
        )
    }
}

fn agent(name: &str, settings: &AgentSettings, health: Health) -> Check {
    let Health { program, version, logged_in, problem, notes, .. } = health;
    let facts = [
        program.map(|path| path.display().to_string()).or(settings.base_url.clone()),
        version,
        settings.model.clone(),
        (logged_in == Some(true) && settings.adapter != AdapterKind::OpenAi)
            .then(|| "logged in".into()),
    ];
    let detail = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let status = if problem.is_some() { Standing::Failed } else { Standing::Ok };
    let advice = problem.into_iter().chain(notes).collect();
    Check { advice, ..Check::new(format!("agent {name}"), status, detail) }
}

fn pairing(members: &[Member]) -> Check {
    let able =
        |duty| members.iter().filter(move |it| it.duties.contains(&duty)).map(|it| &it.identity);
    let pairs =
        able(Duty::Implement).flat_map(|writer| able(Duty::Review).map(move |it| (writer, it)));
    let best = pairs.min_by_key(|(writer, it)| std::cmp::Reverse(it.independence_from(writer)));
    let name = "independent reviewer";
    match best.map(|(writer, it)| (&writer.name, &it.name, it.independence_from(writer))) {
        None | Some((.., Independence::None)) => {
            Check::new(name, Standing::Warning, "none").advise(SECOND_AGENT)
        }
        Some((writer, reviewer, distance)) => {
            let other = if distance == Independence::Vendor { "vendor" } else { "model" };
            Check::new(
                name,
                Standing::Ok,
                format!("{reviewer} can review {writer}: another {other}"),
            )
        }
    }
}

fn protection(branch: &str, rules: &BranchRules) -> Check {
    let name = "branch protection";
    if *rules == BranchRules::default() {
        let detail = format!("no required check or approval is visible on {branch}");
        return Check::new(name, Standing::Warning, detail).advise(PROTECT);
    }
    let (checks, approvals) = (rules.required_checks.len(), rules.required_approvals);
    let detail = format!("on {branch}, required checks: {checks}, approvals: {approvals}");
    Check::new(name, Standing::Ok, detail)
        .advise("The host enforces these; orch protects no branch itself.")
}
