//! All that comes before the first call: the rules, the reviewers and the earlier review.

use std::{path::PathBuf, sync::Arc};

use orch_agents::AgentAdapter;
use orch_core::{
    agent::{Duty, Identity, Independence},
    id::CommitId,
    policy::Policy,
    review::{Digest, Review, Warning, WarningKind},
    text::clip,
};
use orch_git::{Commit, Repo};
use orch_review::{Change, ReviewError, Reviewer, Settings};

use super::{Error, Options, Source, Subject, panel};
use crate::{Orch, changes::Patch, credits, settings::review_layer};

/// How much of a branch's commit messages a reviewer is given.
const MAX_MESSAGES: usize = 4_000;

/// A review that is ready to run.
pub(super) struct Prepared {
    pub(super) reviewer: Reviewer,
    pub(super) change: Change,
    /// What is known of the review so far.
    pub(super) draft: Review,
    pub(super) patches: Vec<Patch>,
    /// What later reviews of the same work find this one by.
    pub(super) key: String,
}

impl Orch {
    /// `agent` as a reviewer under `policy`, isolated like any other child. It stores nothing.
    pub(crate) async fn reviewer(
        &self,
        agent: &Arc<dyn AgentAdapter>,
        policy: &Policy,
    ) -> Result<Reviewer, crate::Error> {
        let Policy { review, session, .. } = policy;
        let settings = Settings {
            max_comments: review.max_comments,
            max_parts: review.max_parts,
            max_parallel: session.max_parallel.get() as usize,
            exclude: review.exclude.clone(),
            skills: review.skills.clone(),
            timeout: session.turn_timeout,
            stall_timeout: session.stall_timeout,
            ..Settings::default()
        };
        let reviewer = Reviewer::new(Arc::clone(agent)).settings(settings);
        let reviewer = reviewer.tools(self.setup().tool_server.clone(), &review.knowledge);
        Ok(reviewer.launcher(self.isolated().await?))
    }

    /// The reviewer that `options` ask for, and who is on its panel.
    pub(crate) async fn panel(
        &self,
        options: &Options,
        policy: &Policy,
        authors: &[Identity],
    ) -> Result<(Reviewer, Vec<Identity>), crate::Error> {
        let roster = self.roster()?;
        let (first, others) = panel::choose(roster, &options.reviewers, authors)?;
        let mut reviewer = self.reviewer(first, policy).await?.reproduce(options.reproduce);
        reviewer = others.iter().copied().cloned().fold(reviewer, Reviewer::also);
        if options.verify || policy.review.verify {
            let able = roster.adapters().filter(|agent| agent.duties().contains(&Duty::Review));
            reviewer = reviewer.verify_with(able.cloned());
        }
        Ok((reviewer, [first].into_iter().chain(others).map(|it| it.identity()).collect()))
    }

    pub(super) async fn prepare(
        &self,
        subject: &Subject,
        options: &Options,
    ) -> Result<Prepared, Error> {
        let span = self.span(subject).await?;
        let policy = self.policy_for(span.as_ref()).await?;
        let commits = match &subject.source {
            Source::Commits(at) => at.repo.commits(&at.base, &at.head).await?,
            Source::Patch(_) => Vec::new(),
        };
        let authors = credits::authors(&commits, &self.roster()?.members());
        let ((reviewer, reviewers), mut change) = tokio::try_join!(
            async { Ok(self.panel(options, &policy, &authors).await?) },
            self.change(subject, &commits)
        )?;
        if let Some((repo, base, _)) = &span {
            change = change.rules_from(repo, base);
        }

        let mut patches = vec![Patch { pr: subject.pr.clone(), diff: change.diff().clone() }];
        for link in &subject.links {
            let linked = self.change(link, &[]).await?;
            patches.push(Patch { pr: link.pr.clone(), diff: linked.diff().clone() });
            change = change.link(linked);
        }
        let key =
            subject.key.clone().unwrap_or_else(|| self.unnamed_key(&subject.source, &patches));
        change = change.after(self.last_result(&key)?.or_else(|| subject.earlier.clone()));
        // Work that has no name has no history, but a dismissal holds wherever its code is the same.
        if options.full || subject.key.is_none() {
            change = change.afresh();
        }

        let warnings = reviewers.iter().filter_map(|it| own_work(it, &authors)).collect();
        let mut draft = Review { pr: subject.pr.clone(), reviewers, warnings, ..Review::default() };
        if let Source::Commits(at) = &subject.source {
            (draft.base, draft.head) = (Some(at.base.clone()), Some(at.work.clone()));
        }
        Ok(Prepared { reviewer, change, draft, patches, key })
    }

    /// Where the answers of an unfinished review wait for the next try.
    pub(super) fn kept_parts(&self, key: &str) -> PathBuf {
        self.parts_folder().join(Digest::of([key]).as_str())
    }

    pub(crate) fn parts_folder(&self) -> PathBuf {
        self.home().join("parts")
    }

    async fn change(&self, subject: &Subject, commits: &[Commit]) -> Result<Change, Error> {
        let change = match &subject.source {
            Source::Commits(at) => {
                Change::from_commits(&at.repo, &at.base, &at.work).await?.pool(self.pool(&at.repo))
            }
            Source::Patch(bytes) => {
                Change::from_unified_diff(bytes.clone()).map_err(ReviewError::from)?
            }
        };
        let text = subject.text.clone().unwrap_or_else(|| messages(commits));
        Ok(subject.pr.iter().fold(change.description(text), Change::pr))
    }

    /// The commits that must not set the rules. A patch may well be of the branch that is checked
    /// out, so it is held to that branch's base.
    async fn span(&self, subject: &Subject) -> Result<Option<(Repo, CommitId, CommitId)>, Error> {
        if let Source::Commits(at) = &subject.source {
            return Ok(Some((at.repo.clone(), at.base.clone(), at.head.clone())));
        }
        let Ok(repo) = self.repo() else { return Ok(None) };
        let Ok(head) = repo.head().await.map(|head| head.commit) else { return Ok(None) };
        let base = match repo.default_branch().await? {
            Some(default) => repo.merge_base(&default.commit, &head).await.ok(),
            None => None,
        };
        Ok(Some((repo.clone(), base.unwrap_or(head.clone()), head)))
    }

    async fn policy_for(&self, span: Option<&(Repo, CommitId, CommitId)>) -> Result<Policy, Error> {
        let Some((repo, base, head)) = span else { return Ok(self.policy()?) };
        let checkout = self.root().filter(|_| self.repo_key() == Some(repo.common_dir()));
        Ok(self.settings().policy(review_layer(repo, checkout, base, head).await?.as_ref()))
    }

    /// Commits that are on no branch are known by their base, and a patch by its content.
    fn unnamed_key(&self, source: &Source, patches: &[Patch]) -> String {
        if let Source::Commits(at) = source {
            return format!("{}:{}..", at.repo.key(), at.base);
        }
        let files = patches.iter().flat_map(|patch| &patch.diff.files);
        let repo = self.repo().map(Repo::key).unwrap_or_default();
        format!("{repo}:{}", Digest::of(files.map(|file| &file.patch)))
    }
}

/// What `commits` say that they are meant to do.
pub(crate) fn messages(commits: &[Commit]) -> String {
    let messages: Vec<_> = commits.iter().map(|commit| commit.message.trim()).collect();
    clip(&messages.join("\n\n"), MAX_MESSAGES).to_owned()
}

fn own_work(reviewer: &Identity, authors: &[Identity]) -> Option<Warning> {
    (reviewer.independence_from_all(authors) == Independence::None).then(|| Warning {
        kind: WarningKind::Independence,
        message: format!(
            "the commits name {} as an author, so {} may have reviewed its own code",
            reviewer.vendor, reviewer.name
        ),
    })
}
