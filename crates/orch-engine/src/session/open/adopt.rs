//! A session for a pull request that exists already.

use jiff::Timestamp;
use orch_core::{
    forge::{PullName, PullRequest, PullState, RepoName},
    id::RecordId,
    session::{Charter, Destination, PullRequestLink, Source, Status},
};

use super::{blank, destination::check_push_access};
use crate::{
    Orch, credits,
    session::{Result, SessionError, load},
    settings::review_layer,
    store::{Filter, Kind},
};

pub(in crate::session) enum Adopted {
    /// This session looks after it.
    Known(RecordId),
    New(Box<Charter>),
}

pub(in crate::session) async fn adopt(orch: &Orch, text: &str, trust: bool) -> Result<Adopted> {
    let name = orch.pull_name(text).await?;
    let forge = orch.forge_for_writing(&name.repo).await?;
    let pull = forge.pull_request(name.number).await?;
    if let Some(id) = session_of(orch, &name, &pull)? {
        return Ok(Adopted::Known(id));
    }
    let unwatchable = |why| SessionError::Unwatchable { pull: name.clone().into(), why };
    if pull.state != PullState::Open {
        return Err(unwatchable("it is not open"));
    }
    if !trust && !pull.author.eq_ignore_ascii_case(&forge.account().await?) {
        return Err(SessionError::Untrusted { pull: name.into(), author: pull.author });
    }
    let no_clone = || unwatchable("run this in a clone of its repository that is not shallow");
    let own_remote = orch.remote_of(&name.repo).await?.ok_or_else(no_clone)?;
    let remote = match pull.from_fork {
        true => pull.head_clone_url.clone().ok_or_else(|| unwatchable("its fork is gone"))?,
        false => own_remote,
    };
    let (repo, fetched) = (orch.repo()?, orch.fetch_pull(forge.as_ref(), &pull).await?);
    if fetched.repo.common_dir() != repo.common_dir() {
        return Err(no_clone());
    }
    check_push_access(orch, &remote, &pull.head).await?;

    let base = repo.resolve(fetched.merge_base().await?.as_str()).await?;
    let project = review_layer(repo, orch.root(), &base.commit, &pull.head).await?;
    let mut policy = orch.settings().policy(project.as_ref());
    let session = &mut policy.session;
    (session.integrate, session.push, session.pull_request, session.audit) =
        (true, true, true, false);

    let commits = repo.commits(&base.commit, &pull.head).await?;
    let charter = blank(orch, base, policy).await?;
    Ok(Adopted::New(Box::new(Charter {
        goal: format!("{}\n\n{}", pull.title, pull.body).trim().to_owned(),
        destination: Some(Destination { remote, target: Some((name.repo, pull.base_branch)) }),
        source: Source::PullRequest {
            pull_request: PullRequestLink { number: pull.number, url: pull.url },
            branch: pull.head_branch,
            head: repo.resolve(pull.head.as_str()).await?,
            authors: credits::authors(&commits, &charter.agents),
        },
        ..charter
    })))
}

/// The key under which the store files a session that adopted a pull request.
pub(in crate::session) fn subject(charter: &Charter) -> Option<String> {
    let Source::PullRequest { pull_request, .. } = &charter.source else { return None };
    let (repository, _) = charter.destination.as_ref()?.target.as_ref()?;
    Some(key(repository, pull_request.number))
}

fn key(repository: &RepoName, number: u64) -> String {
    format!("{repository}#{number}").to_lowercase()
}

/// The session that opened or adopted the pull request, unless it was cancelled.
pub(crate) fn session_of(
    orch: &Orch,
    name: &PullName,
    pull: &PullRequest,
) -> Result<Option<RecordId>> {
    let (sessions, key) =
        (Filter { kind: Some(Kind::Session), ..Filter::default() }, key(&name.repo, name.number));
    let mut candidates = orch.store().list(Filter { subject: Some(&key), ..sessions })?;
    if let Some((id, _)) = pull.head_branch.strip_prefix("orch/").and_then(|it| it.split_once('/'))
    {
        candidates.extend(orch.store().list(Filter { prefix: Some(id), ..sessions })?);
    }
    for candidate in candidates {
        let session = load(orch, &candidate.id)?;
        if session.pull_request().is_some_and(|link| link.url == pull.url)
            && session.agenda(Timestamp::now()).status != Status::Cancelled
        {
            return Ok(Some(candidate.id));
        }
    }
    Ok(None)
}
