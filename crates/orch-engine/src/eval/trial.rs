//! One case: reviewed, judged and matched.

use std::{error::Error as StdError, fs};

use orch_agents::{AgentAdapter, Request};
use orch_core::{
    agent::Role,
    diff::Diff,
    id::CommitId,
    review::{Digest, Finding, Review, ReviewStatus, Severity},
    words::count,
};
use orch_git::{Pool, Repo};
use orch_review::{Change, Step, ask, data};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Bench, Case, CaseScore, Defect, Error, score};
use crate::{
    progress::{Outcome, Phase, Row},
    review::messages,
};

/// Whatever keeps one case from being scored is only ever shown.
type Result<T> = std::result::Result<T, Box<dyn StdError + Send + Sync>>;

#[derive(Deserialize, JsonSchema)]
struct Judgement {
    same: bool,
}

impl Bench<'_> {
    pub(super) async fn score(
        &self,
        case: Case,
        repo: orch_git::Result<Repo>,
    ) -> std::result::Result<CaseScore, Error> {
        let row = self.progress.row(&case.name);
        let mut score = CaseScore {
            name: case.name.clone(),
            defects: case.defects.clone(),
            findings: Vec::new(),
            matches: vec![None; case.defects.len()],
            failure: None,
            reused: false,
            usage: Default::default(),
        };
        let trial = async { self.fill_in(&mut score, &case, &repo?, &row).await };
        match trial.await {
            _ if self.cancel.is_cancelled() => return Err(Error::Cancelled),
            Ok(()) => {
                let (findings, matched) = (count(score.findings.len(), "finding"), score.matched());
                row.finish(Outcome::Done, format!("{findings}, {matched} matched"));
            }
            Err(error) => row.finish(Outcome::Failed, &*score.failure.insert(error.to_string())),
        }
        Ok(score)
    }

    async fn fill_in(
        &self,
        score: &mut CaseScore,
        case: &Case,
        repo: &Repo,
        row: &Row,
    ) -> Result<()> {
        row.phase(Phase::Fetch);
        let base = repo.resolve(&case.base).await?.commit;
        let head = repo.resolve(&case.head).await?.commit;
        let key = [base.as_str(), head.as_str()];
        let review = match self.recall(&key) {
            Some(review) => {
                score.reused = true;
                review
            }
            None => self.review(repo, &base, &head, row).await?,
        };
        score.usage = review.usage;
        if review.status != ReviewStatus::Completed {
            let why = review.failures.first().map(|part| part.failure.message.clone());
            return Err(why.unwrap_or_else(|| format!("the review is {}", review.status)).into());
        }
        self.keep(&key, &review)?;

        let findings = review.open_findings().filter(|finding| finding.severity > Severity::Info);
        let findings: Vec<_> = findings.cloned().collect();
        let diff = Diff::parse(repo.diff(&base, &head).await?)?;
        let mut candidates = vec![Vec::new(); case.defects.len()];
        for (defect, candidates) in case.defects.iter().zip(&mut candidates) {
            for (index, finding) in findings.iter().enumerate() {
                if score::is_near(finding, defect, &diff)
                    && self.is_same(finding, defect, row).await?
                {
                    candidates.push(index);
                }
            }
        }
        (score.matches, score.findings) = (score::assign(&candidates), findings);
        Ok(())
    }

    async fn review(
        &self,
        source: &Repo,
        base: &CommitId,
        head: &CommitId,
        row: &Row,
    ) -> Result<Review> {
        let scratch = tempfile::Builder::new().prefix("case-").tempdir_in(&self.kept)?;
        let repo = source.excerpt(scratch.path(), base, head).await?;
        let change = (Change::from_commits(&repo, base, head).await?)
            .description(messages(&repo.commits(base, head).await?))
            .pool(Pool::new(repo, scratch.path()));

        let row = row.clone();
        let reviewer = self.reviewer.clone().on_event(move |event| match event.step {
            Step::Phase(phase) => row.turn(phase.into(), event.agent.unwrap_or_default(), None),
            Step::Agent(event) => row.relay(event),
            Step::Spent(usage) => row.spent(usage),
            Step::Finished(_) => {}
        });
        Ok(reviewer.review(change).await?)
    }

    /// Whether the judge, if there is one, takes the two for one fault.
    async fn is_same(&self, finding: &Finding, defect: &Defect, row: &Row) -> Result<bool> {
        let Some(judge) = self.judge else { return Ok(true) };
        let quote = finding.quote.as_deref().unwrap_or_default();
        let prompt = format!(
            "{}\n# The defect\n\n{}\n\n# The finding\n\n{}\n",
            include_str!("judge.md"),
            data(&format!("{}: {}", defect.path, defect.description)),
            data(&format!("{}\n{}\n\nOn this code:\n{quote}", finding.title, finding.message)),
        );
        let name = judge.identity().name;
        let key = [name.as_str(), prompt.as_str()];
        if let Some(same) = self.recall(&key) {
            return Ok(same);
        }
        row.turn(Phase::Verify, &name, None);
        let request = Request::new(Role::Judge, &prompt)
            .launcher(self.orch.isolated().await?)
            .timeout(self.policy.session.turn_timeout)
            .stall_timeout(self.policy.session.stall_timeout)
            .cancel(self.cancel.clone());
        let answer = ask::<Judgement>(judge, request).await?;
        row.spent(answer.usage);
        self.keep(&key, &answer.value.same)?;
        Ok(answer.value.same)
    }

    /// A result that was cut short as it was written is simply had again.
    fn recall<T: DeserializeOwned>(&self, key: &[&str]) -> Option<T> {
        serde_json::from_slice(&fs::read(self.kept.join(Digest::of(key).as_str())).ok()?).ok()
    }

    fn keep(&self, key: &[&str], result: &impl Serialize) -> Result<()> {
        Ok(fs::write(self.kept.join(Digest::of(key).as_str()), serde_json::to_vec(result)?)?)
    }
}
