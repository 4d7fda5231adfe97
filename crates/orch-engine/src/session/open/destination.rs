//! Where a session's result is pushed, and which branch its pull request is for.

use orch_core::{
    id::CommitId,
    session::{Charter, Destination},
};
use orch_git::OwnRef;

use crate::{
    Orch, forge,
    session::{Result, SessionError, host::fetch_branch},
};

/// The destination that the charter's policy calls for, once it is known to be within reach.
pub(super) async fn find(
    orch: &Orch,
    charter: &Charter,
    named_base: Option<&str>,
) -> Result<Option<Destination>> {
    let (repo, settings) = (orch.repo()?, &charter.policy.session);
    if !settings.push {
        return Ok(None);
    }
    let remotes = repo.remotes().await?.into_iter().map(|remote| remote.name);
    let remote = remotes.min_by_key(|name| name != "origin").ok_or(SessionError::NoRemote)?;
    let base = &charter.base.commit;
    if !settings.pull_request {
        check_push_access(orch, &remote, base).await?;
        return Ok(Some(Destination { remote, target: None }));
    }

    let hosted = orch.hosted_remotes().await?.into_iter().find(|hosted| hosted.name == remote);
    let repository = hosted.ok_or(forge::Error::NoRemote)?.repo;
    let default = orch.forge_for_writing(&repository).await?.repository().await?.default_branch;
    let list = |remote| async move { repo.ls_remote(&remote, &["refs/heads/*"]).await };
    let list = async { Ok(orch.with_login(repo, &remote, list).await?) };
    let (tips, ()) = tokio::try_join!(list, check_push_access(orch, &remote, base))?;
    let at_base = tips.iter().filter(|(_, tip)| *tip == base);
    let at_base = at_base.filter_map(|(name, _)| name.strip_prefix("refs/heads/"));

    let named = match named_base {
        Some(name) => Some(name.strip_prefix(&format!("{remote}/")).unwrap_or(name).to_owned()),
        None => repo.current_branch().await?,
    };
    for branch in named.as_deref().into_iter().chain([default.as_str()]).chain(at_base) {
        if tips.contains_key(&format!("refs/heads/{branch}"))
            && holds(orch, charter, &remote, branch, base).await?
        {
            return Ok(Some(Destination { remote, target: Some((repository, branch.to_owned())) }));
        }
    }
    Err(SessionError::BaseNotPushed { base: base.clone(), remote })
}

/// Finds out now, and not after the agents' work, that the user may not push to `remote`.
pub(super) async fn check_push_access(orch: &Orch, remote: &str, commit: &CommitId) -> Result<()> {
    let repo = orch.repo()?;
    let check = |remote| async move { repo.check_push_access(&remote, commit).await };
    Ok(orch.with_login(repo, remote, check).await?)
}

/// Against a branch that lacks the base, a pull request would show commits that nobody reviewed.
async fn holds(
    orch: &Orch,
    charter: &Charter,
    remote: &str,
    branch: &str,
    base: &CommitId,
) -> orch_git::Result<bool> {
    let repo = orch.repo()?;
    let own = OwnRef::hidden(format_args!("{}/target", charter.id))?;
    match fetch_branch(orch, repo, remote, branch, &own).await? {
        Some(tip) => repo.is_ancestor(base, &tip).await,
        None => Ok(false),
    }
}
