//! Where git meets a code host: remotes, logins, and a pull request's commits.

use std::time::Duration;

use orch_core::{
    forge::{Conflict, Forge, PullName, PullRef, PullRequest, PullState, RepoName},
    id::CommitId,
    review::Digest,
};
use orch_git::{ConfiguredRemote, OwnRef, Remote, Repo};

use super::Error;
use crate::Orch;

/// The remotes that a bare number refers to, in order. In a fork, pull requests are upstream's.
const PREFERRED_REMOTES: [&str; 2] = ["upstream", "origin"];

/// How often a head is asked for, a second apart, while the host's pull ref catches up with a push.
const ATTEMPTS: u32 = 5;

/// A git remote that points at a code host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostedRemote {
    /// The remote's name.
    pub name: String,
    /// The repository that it points at.
    pub repo: RepoName,
}

/// A pull request whose commits are on this machine.
#[derive(Debug, Clone)]
pub struct FetchedPull {
    /// The repository that has them.
    pub repo: Repo,
    /// Its head.
    pub head: CommitId,
    /// The tip of its target branch; once it is closed, a commit of that branch from before.
    pub target: CommitId,
}

impl FetchedPull {
    /// The commit at which its change starts.
    pub async fn merge_base(&self) -> orch_git::Result<CommitId> {
        self.repo.merge_base(&self.target, &self.head).await
    }

    /// Whether it conflicts with its target. Unlike a host's answer, this is never stale.
    pub async fn conflict(&self) -> orch_git::Result<Conflict> {
        let merged = self.repo.merge(&[self.target.clone(), self.head.clone()]).await?;
        Ok(if merged.conflicts.is_empty() { Conflict::No } else { Conflict::Yes })
    }
}

impl Orch {
    /// The remotes of the user's repository that point at a code host, known to orch or not.
    pub async fn hosted_remotes(&self) -> orch_git::Result<Vec<HostedRemote>> {
        let Ok(repo) = self.repo() else { return Ok(Vec::new()) };
        let hosted = |remote: ConfiguredRemote| {
            // `insteadOf` may expand a short alias, or send a host's address to a mirror.
            let names = [&remote.effective_url, &remote.url].map(|url| self.repo_at(url));
            let repo = names.into_iter().flatten().min_by_key(|repo| !self.knows_host(repo))?;
            Some(HostedRemote { name: remote.name, repo })
        };
        Ok(repo.remotes().await?.into_iter().filter_map(hosted).collect())
    }

    /// The repository that the user is working on: `upstream`'s, `origin`'s or the first remote's.
    pub async fn hosted_repo(&self) -> Result<Option<RepoName>, Error> {
        let rank = |remote: &HostedRemote| {
            let place = PREFERRED_REMOTES.iter().position(|&name| name == remote.name);
            (!self.knows_host(&remote.repo), place.unwrap_or(usize::MAX))
        };
        Ok(self.hosted_remotes().await?.into_iter().min_by_key(rank).map(|remote| remote.repo))
    }

    /// The name of a remote that points at `repo`.
    pub(crate) async fn remote_of(&self, repo: &RepoName) -> Result<Option<String>, Error> {
        let mut remotes = self.hosted_remotes().await?.into_iter();
        Ok(remotes.find(|remote| remote.repo.is_same(repo)).map(|remote| remote.name))
    }

    /// The pull request that `text` means here: a URL, `owner/repo#7` or `7`.
    pub async fn pull_name(&self, text: &str) -> Result<PullName, Error> {
        text.parse::<PullRef>()?.resolve(self.hosted_repo().await?.as_ref()).ok_or(Error::NoRemote)
    }

    /// Runs a fetch or a push against a remote, given by name or URL.
    ///
    /// git's own login is tried first. If that fails, and the remote is on a host with a token,
    /// `operation` runs once more with the token.
    pub async fn with_login<T, F: Future<Output = orch_git::Result<T>>>(
        &self,
        repo: &Repo,
        name_or_url: &str,
        operation: impl Fn(Remote) -> F,
    ) -> orch_git::Result<T> {
        let remote = Remote::new(name_or_url);
        let failure = match operation(remote.clone()).await {
            Err(failure @ orch_git::Error::Failed { .. }) => failure,
            result => return result,
        };
        let named = repo.remotes().await?.into_iter().find(|remote| remote.name == name_or_url);
        let url = named.map_or_else(|| name_or_url.to_owned(), |remote| remote.effective_url);
        let auth = self.git_auth(&url).await.ok_or(failure)?;
        operation(remote.with_auth(url, auth)).await
    }

    /// Fetches a pull request: into the user's clone of its repository, or else into a cached one.
    pub async fn fetch_pull(
        &self,
        forge: &dyn Forge,
        pull: &PullRequest,
    ) -> Result<FetchedPull, Error> {
        let name = PullName { repo: forge.name().clone(), number: pull.number };
        let (repo, remote) = self.clone_of(forge).await?;
        match self.fetch_ends(&repo, &remote, &name, pull).await {
            Ok(target) => Ok(FetchedPull { repo, head: pull.head.clone(), target }),
            Err(source) => Err(Error::Fetch { pull: name.into(), source: source.into() }),
        }
    }

    /// A repository to fetch into, and the remote to fetch from.
    async fn clone_of(&self, forge: &dyn Forge) -> Result<(Repo, String), Error> {
        let remote = self.remote_of(forge.name()).await?;
        // A shallow clone, as CI makes them, may lack the merge base, and is not ours to deepen.
        let whole = self.repo().ok().filter(|repo| !repo.common_dir().join("shallow").exists());
        if let Some((repo, remote)) = whole.zip(remote) {
            return Ok((repo.clone(), remote));
        }
        let url = forge.repository().await?.clone_url;
        let launcher = self.launcher().clone().plain();
        Ok((Repo::cache(&self.home().join("clones"), &url, launcher).await?, url))
    }

    /// Gives the target's commit, once it and the head are both in `repo`.
    async fn fetch_ends(
        &self,
        repo: &Repo,
        remote: &str,
        name: &PullName,
        pull: &PullRequest,
    ) -> orch_git::Result<CommitId> {
        let folder = Digest::of([name.repo.to_string().to_lowercase()]);
        let own = |end| OwnRef::hidden(format_args!("pulls/{folder:.12}/{}/{end}", name.number));
        let (head, target) = (own("head")?, own("target")?);
        let source = match pull.state {
            PullState::Open => format!("refs/heads/{}", pull.base_branch),
            // By now the branch may contain the head, or be gone.
            PullState::Closed | PullState::Merged => pull.base.to_string(),
        };
        let refs = &[(source.as_str(), &target), (pull.head_ref.as_str(), &head)];
        for _ in 0..ATTEMPTS {
            let fetch = |remote| async move { repo.fetch(&remote, refs).await };
            let mut fetched = self.with_login(repo, remote, fetch).await?;
            if repo.contains(&pull.head).await? {
                return Ok(fetched.swap_remove(0));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Err(orch_git::Error::UnknownRevision(pull.head.to_string()))
    }
}
