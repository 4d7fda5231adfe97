//! `orch merge`: gathers the facts for the merge gate, and carries out its decision.

use std::time::Duration;

use jiff::Timestamp;
use orch_core::{
    forge::{
        Caller, CommentKind, Conflict, Forge, ForgeError, HostVerdict, Marker, MergeMethod,
        MergeOutcome, MergeRequest, Objection, Override, PullName, PullRef, PullRequest,
        PullSnapshot, PullState, Refusal, once,
    },
    id::CommitId,
    text::markdown_line,
};
use orch_process::CHILD_MARKER;
use tokio_util::sync::CancellationToken;

use super::{Error, evidence::Evidence, patiently, reviews::pulls_of};
use crate::{
    Orch,
    progress::Progress,
    session,
    store::{Kind, Summary},
};

/// How often the host is asked, a second apart, while it works out whether its rules are met.
const ATTEMPTS: u32 = 15;

/// A person's wish to merge.
#[derive(Debug, Clone, Default)]
pub struct Merge {
    /// A pull request, or the id of its review or session.
    pub target: String,
    /// How to merge. The default is the first way that the repository allows.
    pub method: Option<MergeMethod>,
    /// The reason to merge in spite of failed or missing checks, or a missing review.
    pub anyway: Option<String>,
}

/// What came of a [`Merge`].
#[derive(Debug, Clone)]
pub struct MergeReport {
    /// The pull request's name.
    pub name: PullName,
    /// The pull request as the host had it just before.
    pub pull: PullRequest,
    /// Whether it was merged, queued or refused.
    pub outcome: Result<MergeOutcome, Refusal>,
    /// The person's reason, if it took one to get past the gate.
    pub forced: Option<String>,
}

impl Orch {
    /// Asks the host again, and then merges the reviewed commit or says what stands against it.
    ///
    /// Repeating this after a crash is harmless: a merge that has happened is reported as one.
    pub async fn merge(
        &self,
        merge: &Merge,
        progress: &Progress,
        cancel: &CancellationToken,
    ) -> Result<MergeReport, Error> {
        if self.launcher().var(CHILD_MARKER).is_some() {
            return Err(Error::NotAPerson);
        }
        let (name, named) = self.merge_target(&merge.target).await?;
        let forge = self.forge_for_writing(&name.repo).await?;
        patiently(progress, cancel, || self.try_merge(merge, &name, named.as_ref(), &*forge)).await
    }

    async fn merge_target(&self, text: &str) -> Result<(PullName, Option<Summary>), Error> {
        if text.parse::<PullRef>().is_ok() || text.contains(['/', '#']) {
            return Ok((self.pull_name(text).await?, None));
        }
        let record = self.store().find(text, None)?;
        let pulls = match record.kind {
            Kind::Review => pulls_of(&record),
            Kind::Session => {
                let session = session::load(self, &record.id)?;
                let target =
                    session.charter().destination.as_ref().and_then(|it| it.target.clone());
                let pull = target.zip(session.pull_request());
                Vec::from_iter(pull.map(|((repo, _), link)| PullName { repo, number: link.number }))
            }
        };
        match &*pulls {
            [] => Err(Error::NoPullRequest(record.id)),
            [pull] => Ok((pull.clone(), Some(record))),
            _ => Err(Error::SeveralPullRequests(record.id)),
        }
    }

    async fn try_merge(
        &self,
        merge: &Merge,
        name: &PullName,
        named: Option<&Summary>,
        forge: &dyn Forge,
    ) -> Result<MergeReport, Error> {
        let mut snapshot = settled(forge, name.number).await?;
        let pull = snapshot.pull.clone();
        let evidence = Evidence::gather(self, name, &pull, named)?;
        let reason = merge.anyway.as_deref().map(str::trim);

        let (outcome, forced) = if let Some(outcome) = already(forge, &snapshot).await? {
            (Ok(outcome), announced(forge, &pull, reason).await?)
        } else if pull.state != PullState::Open {
            (Err(Refusal { objections: vec![Objection::NotOpen] }), None)
        } else {
            let fetched = self.fetch_pull(forge, &pull).await?;
            if pull.conflict != Conflict::Yes {
                snapshot.pull.conflict = fetched.conflict().await?;
            }
            let reviewed = evidence.reviewed(forge, &fetched).await?;
            let request = MergeRequest {
                snapshot: &snapshot,
                policy: &evidence.ci_policy(self, &fetched).await?,
                age: age(&snapshot, evidence.first_seen()),
                reviewed: reviewed.as_ref(),
                caller: Caller::Person,
                method: method(forge, merge.method).await?,
                anyway: reason,
            };
            carry_out(forge, request).await?
        };
        if let Ok(outcome) = outcome {
            evidence.journal(self, outcome, forced.clone())?;
        }
        Ok(MergeReport { name: name.clone(), pull, outcome, forced })
    }
}

/// The outcome, and the reason that forced it.
async fn carry_out(
    forge: &dyn Forge,
    request: MergeRequest<'_>,
) -> Result<(Result<MergeOutcome, Refusal>, Option<String>), Error> {
    let refused = |objection| Ok((Err(Refusal { objections: vec![objection] }), None));
    let cleared = match request.clear() {
        Ok(cleared) => cleared,
        Err(refusal) => return Ok((Err(refusal), None)),
    };
    // The comment comes first, so that no crash leaves a forced merge unexplained.
    if let Some(forced) = cleared.forced() {
        let key = notice_key(cleared.head(), &forced.reason);
        once::comment(forge, cleared.number(), &key, &notice(cleared.head(), forced)).await?;
    }
    match once::merge(forge, &cleared).await {
        Ok(outcome) => Ok((Ok(outcome), cleared.forced().map(|forced| forced.reason.clone()))),
        Err(ForgeError::HeadMoved) => refused(Objection::HeadMoved),
        Err(ForgeError::Refused { message } | ForgeError::NoAccess { message, .. }) => {
            refused(Objection::HostRefused { message })
        }
        Err(error) => Err(error.into()),
    }
}

async fn settled(forge: &dyn Forge, number: u64) -> Result<PullSnapshot, ForgeError> {
    for _ in 0..ATTEMPTS {
        let pull = forge.pull_request(number).await?;
        let is_moot = pull.state != PullState::Open || pull.draft || pull.conflict == Conflict::Yes;
        if is_moot || pull.verdict != HostVerdict::Unknown {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    PullSnapshot::take(forge, number).await
}

async fn already(
    forge: &dyn Forge,
    now: &PullSnapshot,
) -> Result<Option<MergeOutcome>, ForgeError> {
    Ok(match now.pull.state {
        PullState::Merged => Some(MergeOutcome::Merged),
        PullState::Open if now.rules.merge_queue && forge.is_queued(now.pull.number).await? => {
            Some(MergeOutcome::Queued)
        }
        _ => None,
    })
}

async fn method(forge: &dyn Forge, wanted: Option<MergeMethod>) -> Result<MergeMethod, Error> {
    let allowed = forge.repository().await?.merge_methods;
    let method = allowed.iter().find(|&&method| wanted.is_none_or(|wanted| wanted == method));
    method.copied().ok_or(Error::Method { allowed })
}

/// How long the head has been on the host at least. Any comment renews `updated_at`.
fn age(snapshot: &PullSnapshot, first_seen: Option<Timestamp>) -> Duration {
    let checks = snapshot.checks.list.iter().filter_map(|check| check.started_at);
    let earliest = checks.chain(first_seen).fold(snapshot.pull.updated_at, Timestamp::min);
    Timestamp::now().duration_since(earliest).try_into().unwrap_or_default()
}

/// `reason`, if an earlier attempt gave it on the pull request.
async fn announced(
    forge: &dyn Forge,
    pull: &PullRequest,
    reason: Option<&str>,
) -> Result<Option<String>, ForgeError> {
    let Some(reason) = reason else { return Ok(None) };
    let marker = Marker::new(&notice_key(&pull.head, reason));
    let notice = once::find(forge, pull.number, CommentKind::Conversation, &marker).await?;
    Ok(notice.map(|_| reason.to_owned()))
}

fn notice_key(head: &CommitId, reason: &str) -> String {
    format!("anyway {head} {reason}")
}

fn notice(head: &CommitId, forced: &Override) -> String {
    let item = |objection: &Objection| format!("- {}\n", markdown_line(&objection.to_string()));
    format!(
        "**Forced merge.** `orch merge --anyway` was run on {}, although:\n\n{}\nReason given: {}",
        head.short(),
        forced.objections.iter().map(item).collect::<String>(),
        markdown_line(&forced.reason),
    )
}
