//! Pull requests as the subject of a review, and what becomes of that review on the host.

use std::sync::Arc;

use orch_core::{
    forge::{Forge, ForgeError, Issue, PullName, PullRef, once::Sent},
    id::FindingId,
    review::{Review, ReviewStatus, UnknownFinding},
};
use orch_review::post::{self, Posted};
use tokio_util::sync::CancellationToken;

use super::{Error, patiently};
use crate::{
    Orch,
    progress::{Progress, Update},
    review::Subject,
    store::{Filter, Kind, Summary},
};

/// What became of a review on one of its pull requests.
#[derive(Debug)]
pub struct Posting {
    /// The pull request.
    pub pull: PullName,
    /// What was sent, or why nothing was.
    pub result: Result<Posted, Error>,
}

/// Which issues to open from a review.
#[derive(Debug, Clone)]
pub enum IssueSource {
    /// One for each of these findings.
    Findings(Vec<FindingId>),
    /// The reviewer's drafts, about problems outside the change.
    Drafts,
}

impl Orch {
    /// Fetches a pull request, and those that ship together with it, for [`Orch::review`].
    pub async fn pull_subject(
        &self,
        pull: &PullName,
        links: &[PullName],
        progress: &Progress,
        cancel: &CancellationToken,
    ) -> Result<Subject, Error> {
        let mut subject = patiently(progress, cancel, || self.lone_subject(pull)).await?;
        let mut keys = vec![key(pull)];
        for link in links {
            if keys.contains(&key(link)) {
                continue;
            }
            keys.push(key(link));
            let mut linked = patiently(progress, cancel, || self.lone_subject(link)).await?;
            if let Some((whole, part)) = subject.earlier.as_mut().zip(linked.earlier.take()) {
                join(whole, part);
            }
            subject.links.push(linked);
        }
        keys[1..].sort();
        subject.key = Some(keys.join(" "));
        Ok(subject)
    }

    async fn lone_subject(&self, name: &PullName) -> Result<Subject, Error> {
        let forge = self.forge(&name.repo).await?;
        let pull = forge.pull_request(name.number).await?;
        let fetched = self.fetch_pull(&*forge, &pull).await?;
        let base = fetched.merge_base().await?;
        let title = format!("{name} {}", pull.title);
        let mut subject = Subject::commits(title, fetched.repo, base, fetched.head);
        subject.pr = Some(label(name));
        subject.text = Some(format!("{}\n\n{}", pull.title, pull.body));
        subject.earlier = match self.reviews_of(name)?.next().transpose()? {
            Some((_, stored)) => Some(stored),
            None => recall(&*forge, name.number).await?,
        };
        Ok(subject)
    }

    /// Posts a completed review on its pull request, or each one's part on each of several.
    pub async fn post(
        &self,
        record: &Summary,
        progress: &Progress,
        cancel: &CancellationToken,
    ) -> Result<Vec<Posting>, Error> {
        let (review, pulls) = (self.stored_review(record)?, pulls_of(record));
        if review.status != ReviewStatus::Completed {
            return Err(post::PostError::NotCompleted(review.status).into());
        }
        let mut parts = Vec::new();
        for pull in pulls {
            let forge = self.forge_for_writing(&pull.repo).await?;
            parts.extend(review.portion(&label(&pull)).map(|portion| (pull, forge, portion)));
        }
        if parts.is_empty() {
            return Err(Error::NoPullRequest(record.id.clone()));
        }
        // The verdict is on the whole, so it holds for none of them once one has moved.
        if parts.len() > 1 {
            for (pull, forge, portion) in &parts {
                let check = || post::check_head(&**forge, pull.number, portion);
                if let Err(error) = patiently(progress, cancel, check).await {
                    return Ok(vec![Posting { pull: pull.clone(), result: Err(error) }]);
                }
            }
            let mut private = Vec::new();
            for (_, forge, _) in &parts {
                private.push(patiently(progress, cancel, || forge.repository()).await?.private);
            }
            let public = parts.iter_mut().zip(&private).filter(|(_, is_private)| !**is_private);
            for ((_, _, portion), _) in public.filter(|_| private.contains(&true)) {
                withhold_the_whole(portion);
            }
        }
        let mut postings = Vec::new();
        for (pull, forge, portion) in parts {
            let secrets = self.secrets(&pull.repo).await;
            let send = || post::post(&*forge, pull.number, &portion, &secrets);
            let result = patiently(progress, cancel, send).await;
            // Nobody reads what a detached review prints.
            let text = match &result {
                Ok(posted) => format!("posted on {pull}: {}", posted.url),
                Err(error) => format!("not posted on {pull}: {error}"),
            };
            self.store().note(&record.id, &[Update::Note { text }])?;
            postings.push(Posting { pull, result });
        }
        Ok(postings)
    }

    /// Opens issues from a review, each in its own pull request's repository, and each only once.
    pub async fn open_issues(
        &self,
        record: &Summary,
        source: &IssueSource,
        progress: &Progress,
        cancel: &CancellationToken,
    ) -> Result<Vec<Sent<Issue>>, Error> {
        let review = &self.stored_review(record)?;
        let mut issues = Vec::new();
        match source {
            IssueSource::Findings(ids) => {
                let find = |id| review.finding(id).ok_or_else(|| UnknownFinding(id.clone()));
                for finding in ids.iter().map(find).collect::<Result<Vec<_>, _>>()? {
                    let forge = self.tracker(record, finding.pr.as_deref()).await?;
                    let secrets = &self.secrets(forge.name()).await;
                    let own = finding.pr.as_deref().and_then(|pr| review.portion(pr));
                    let own = own.as_ref().unwrap_or(review);
                    let open = || post::open_finding(&*forge, own, finding, secrets);
                    issues.push(patiently(progress, cancel, open).await?);
                }
            }
            IssueSource::Drafts if review.issues.is_empty() => {}
            IssueSource::Drafts => {
                let forge = self.tracker(record, review.pr.as_deref()).await?;
                let secrets = &self.secrets(forge.name()).await;
                for draft in &review.issues {
                    let open = || post::open_draft(&*forge, review, draft, secrets);
                    issues.push(patiently(progress, cancel, open).await?);
                }
            }
        }
        Ok(issues)
    }

    /// Which of a review's pull requests is of the user's repository, by the name that its findings
    /// give it.
    pub(crate) async fn pull_here(
        &self,
        record: &Summary,
    ) -> Result<Option<String>, orch_git::Error> {
        let remotes = self.hosted_remotes().await?;
        let is_here =
            |pull: &&PullName| remotes.iter().any(|remote| remote.repo.is_same(&pull.repo));
        Ok(pulls_of(record).iter().find(is_here).map(label))
    }

    /// Where issues go: to the pull request's repository, or to that of the reviewed checkout.
    async fn tracker(&self, record: &Summary, pr: Option<&str>) -> Result<Arc<dyn Forge>, Error> {
        let repo = match pulls_of(record).into_iter().find(|pull| Some(&*label(pull)) == pr) {
            Some(pull) => pull.repo,
            None => self.at(record).await?.hosted_repo().await?.ok_or(Error::NoRemote)?,
        };
        self.forge_for_writing(&repo).await
    }

    /// The completed reviews that took in a pull request, as it sees them, newest first.
    pub(super) fn reviews_of(
        &self,
        name: &PullName,
    ) -> Result<impl Iterator<Item = Result<(Summary, Review), Error>>, Error> {
        let mut records =
            self.store().list(Filter { kind: Some(Kind::Review), ..Filter::default() })?;
        records.retain(|record| {
            record.status == ReviewStatus::Completed.as_str()
                && pulls_of(record).iter().any(|pull| key(pull) == key(name))
        });
        let label = label(name);
        Ok(records.into_iter().filter_map(move |record| match self.stored_review(&record) {
            Ok(review) => Some(Ok((record, review.portion(&label)?))),
            Err(error) => Some(Err(error.into())),
        }))
    }
}

/// The review that this account last posted. With no token there is no account, and so none.
pub(super) async fn recall(forge: &dyn Forge, number: u64) -> Result<Option<Review>, ForgeError> {
    match post::recall(forge, number).await {
        Err(ForgeError::Unauthenticated { .. } | ForgeError::NoAccess { .. }) => Ok(None),
        recalled => recalled,
    }
}

/// Takes out of a public pull request's portion all that may speak of a private one.
fn withhold_the_whole(portion: &mut Review) {
    portion.summary =
        "This was reviewed together with a private change. The verdict is on the whole, \
                       and the summary is withheld."
            .into();
    (portion.highlights, portion.concerns, portion.tests) = Default::default();
    portion.links.clear();
}

/// Adds what is remembered of a linked pull request, if the same rules applied to it.
fn join(whole: &mut Review, part: Review) {
    if part.rules == whole.rules {
        whole.files.extend(part.files);
        let ratings = part.ratings.into_iter().filter(|rating| !whole.ratings.contains(rating));
        whole.ratings.extend(ratings.collect::<Vec<_>>());
    }
    whole.findings.extend(part.findings);
}

/// How a review names a pull request. Hosts ignore letter case, and so must a later review.
fn label(pull: &PullName) -> String {
    pull.to_string().to_lowercase()
}

/// A record's subject is the keys of its pull requests, which unlike labels name their hosts.
fn key(pull: &PullName) -> String {
    format!("https://{}/pull/{}", pull.repo, pull.number).to_lowercase()
}

/// The pull requests that a stored review is of, the main one first.
pub(super) fn pulls_of(record: &Summary) -> Vec<PullName> {
    let keys = record.subject.iter().flat_map(|subject| subject.split(' '));
    let urls = keys.filter(|key| key.starts_with("https://"));
    urls.filter_map(|url| url.parse::<PullRef>().ok()?.resolve(None)).collect()
}
