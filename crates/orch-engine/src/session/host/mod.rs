//! The driver's dealings with the remote and the code host. Only these use the user's credentials.

mod description;
mod errands;
mod frame;
mod observe;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use orch_core::{
    forge::{Forge, ForgeError, RepoName},
    id::{CommitId, RecordId},
    session::{Charter, Destination, Movement, Source},
};
use orch_git::{OwnRef, Repo};
use tokio::{
    sync::{Mutex, OnceCell},
    time::{Instant, sleep},
};

use super::job::Fault;
use crate::{Orch, credits, forge::Error, progress::Progress};

/// How long the code host may be out of reach before a person is told.
const MAX_OUTAGE: Duration = Duration::from_secs(30 * 60);
const MAX_PAUSE: Duration = Duration::from_secs(60);

type Result<T, E = Error> = std::result::Result<T, E>;

pub(super) struct Host {
    orch: Orch,
    repo: Repo,
    progress: Progress,
    session: RecordId,
    charter: Charter,
    /// One client for the whole drive, because it remembers what it need not ask again.
    forge: OnceCell<Arc<dyn Forge>>,
    memory: Mutex<observe::Memory>,
}

impl Host {
    pub(super) fn new(orch: &Orch, repo: &Repo, charter: &Charter, progress: &Progress) -> Self {
        Self {
            orch: orch.clone(),
            repo: repo.clone(),
            progress: progress.clone(),
            session: charter.id.clone(),
            charter: charter.clone(),
            forge: OnceCell::new(),
            memory: Mutex::default(),
        }
    }

    fn destination(&self) -> Result<&Destination> {
        self.charter.destination.as_ref().ok_or(Error::NoRemote)
    }

    /// The repository and the branch that the pull request is for.
    fn target(&self) -> Result<&(RepoName, String)> {
        self.destination()?.target.as_ref().ok_or(Error::NoRemote)
    }

    async fn forge(&self) -> Result<&dyn Forge> {
        let connect = async || self.orch.forge_for_writing(&self.target()?.0).await;
        Ok(self.forge.get_or_try_init(connect).await?.as_ref())
    }

    /// Runs `operation`, which must be safe to repeat, through rate limits and outages.
    async fn persistently<T, F: Future<Output = Result<T>>>(
        &self,
        operation: impl Fn() -> F,
    ) -> Result<T, Fault> {
        let (mut deadline, mut pause) = (Instant::now() + MAX_OUTAGE, Duration::from_secs(1));
        let mut is_first_try = true;
        loop {
            let error = match operation().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let wait = match &error {
                Error::Host(ForgeError::RateLimited { until }) => {
                    let wait = until.duration_since(Timestamp::now()).try_into().unwrap_or(pause);
                    deadline += wait.min(MAX_OUTAGE * 2).saturating_sub(pause);
                    wait
                }
                Error::Host(error) if error.is_transient() => pause,
                // git does not say whether a failure will pass, but the host's API does.
                Error::Engine(crate::Error::Git(orch_git::Error::Failed { .. }))
                    if self.target().is_ok() && (is_first_try || self.is_down().await) =>
                {
                    pause
                }
                _ => return Err(error.into()),
            };
            if Instant::now() + wait > deadline {
                return Err(error.into());
            }
            self.progress.note(format!("{error}; trying again in {:.0} s", wait.as_secs_f32()));
            sleep(wait).await;
            (pause, is_first_try) = ((pause * 2).min(MAX_PAUSE), false);
        }
    }

    async fn is_down(&self) -> bool {
        let Ok(forge) = self.forge().await else { return false };
        forge.repository().await.is_err_and(|error| error.is_transient())
    }

    /// The tip of the session's branch on the remote, fetched, if there is such a branch.
    async fn tip(&self) -> Result<Option<CommitId>> {
        let (remote, branch) = (&self.destination()?.remote, self.charter.remote_branch());
        let own = OwnRef::hidden(format_args!("{}/remote", self.session))?;
        Ok(fetch_branch(&self.orch, &self.repo, remote, &branch, &own).await?)
    }

    /// The tip of the pull request's target, fetched.
    async fn target_tip(&self) -> Result<CommitId> {
        let (repository, branch) = self.target()?;
        // A pull request from a fork is pushed to one repository, and targets another.
        let remote = match &self.charter.source {
            Source::PullRequest { .. } => self.orch.remote_of(repository).await?,
            Source::Goal | Source::Plan(_) => None,
        };
        let remote = remote.as_ref().unwrap_or(&self.destination()?.remote);
        let own = OwnRef::hidden(format_args!("{}/target", self.session))?;
        let tip = fetch_branch(&self.orch, &self.repo, remote, branch, &own).await?;
        Ok(tip.ok_or_else(|| ForgeError::NotFound { what: format!("the branch {branch}") })?)
    }

    /// What others have done to a branch that was at `pushed` and is now at `tip`.
    async fn movement(
        &self,
        pushed: Option<&CommitId>,
        tip: Option<CommitId>,
    ) -> Result<Option<Movement>> {
        if tip.as_ref() == pushed {
            return Ok(None);
        }
        let known = pushed.unwrap_or(&self.charter.base.commit);
        let tip = match tip {
            Some(tip) if self.repo.is_ancestor(known, &tip).await? => tip,
            _ => return Ok(Some(Movement::Rewritten)),
        };
        let upstream = match self.target() {
            Ok(_) => Some(self.repo.merge_base(&self.target_tip().await?, &tip).await?),
            Err(_) => None,
        };
        let mut commits = self.repo.commits(known, &tip).await?;
        if let Some(upstream) = &upstream {
            let own = self.repo.commits(upstream, &tip).await?;
            commits.retain(|commit| own.contains(commit));
        }
        let authors = credits::authors(&commits, &self.charter.agents);
        Ok(Some(Movement::Advanced { tip, upstream, authors }))
    }
}

/// The tip of `branch` on `remote`, if it exists. It is fetched into `own` if it is not here yet.
pub(super) async fn fetch_branch(
    orch: &Orch,
    repo: &Repo,
    remote: &str,
    branch: &str,
    own: &OwnRef,
) -> orch_git::Result<Option<CommitId>> {
    let name = format!("refs/heads/{branch}");
    let name = name.as_str();
    let fetch = |remote| async move {
        match repo.ls_remote(&remote, &[name]).await?.remove(name) {
            Some(tip) if !repo.contains(&tip).await? => {
                Ok(repo.fetch(&remote, &[(name, own)]).await?.pop())
            }
            tip => Ok(tip),
        }
    };
    orch.with_login(repo, remote, fetch).await
}
