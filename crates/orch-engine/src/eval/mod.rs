//! Scoring reviewers on changes whose defects are known.
//!
//! Each change is reviewed as `orch review` would, under the user's present settings and skills, in
//! a repository of its own that holds nothing later than the change.

mod cases;
mod score;
mod trial;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use orch_agents::AgentAdapter;
use orch_core::{policy::Policy, review::Digest, text::normalize};
use orch_git::Repo;
use orch_review::{OWN_SKILL, Reviewer, SKILL};
use tokio_util::sync::CancellationToken;

pub use self::{
    cases::{Case, CasesError, Defect, parse_cases},
    score::{CaseScore, Scores},
};
use crate::{Orch, Setup, progress::Progress, review::Options, store::StoreError};

/// What to score, and how.
#[derive(Debug, Clone, Default)]
pub struct Evaluation {
    /// The file of cases.
    pub cases: PathBuf,
    /// The folder that holds their repositories. The default is that of the file.
    pub repos: Option<PathBuf>,
    /// The agent that must agree that a finding and a defect near it are the same fault.
    pub judge: Option<String>,
    /// Who reviews, and how deeply. With `full`, nothing is taken from an earlier run.
    pub review: Options,
}

/// Why no scores could be given. A case that cannot be reviewed is a miss, not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The settings, the agents or the store.
    #[error(transparent)]
    Engine(#[from] crate::Error),
    /// The file of cases, or a skill, cannot be read.
    #[error("cannot read {}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// Why.
        source: io::Error,
    },
    /// The file of cases has a mistake.
    #[error("{} has a mistake", path.display())]
    Cases {
        /// The file.
        path: PathBuf,
        /// The mistake.
        source: CasesError,
    },
    /// The run was cancelled. Another takes up what it had finished.
    #[error("cancelled; the same command goes on from here")]
    Cancelled,
}

/// Reviews each case that no earlier run with the same reviewers and rules has, and scores all.
pub async fn evaluate(
    orch: &Orch,
    evaluation: &Evaluation,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<Scores, Error> {
    let path = &evaluation.cases;
    let cases =
        parse_cases(&read(path)?).map_err(|source| Error::Cases { path: path.clone(), source })?;
    let folder = evaluation.repos.as_deref().or(path.parent()).unwrap_or(Path::new(""));
    let mut sources = Vec::new();
    for case in &cases {
        sources.push(open(orch, &folder.join(&case.repo)).await);
    }

    // The labels, and the later commits that mend the defects, are hidden where there is a sandbox.
    let histories = sources.iter().flatten().map(|repo| repo.common_dir().to_owned());
    let hidden = histories.chain(path.canonicalize()).collect();
    let orch = &Orch::open(Setup { hidden, ..orch.setup().clone() }).await?;
    let bench = &Bench::new(orch, evaluation, progress, cancel).await?;

    let trials = cases.into_iter().zip(sources).map(|(case, repo)| bench.score(case, repo));
    let at_once = bench.policy.session.max_parallel.get() as usize;
    Ok(Scores::of(stream::iter(trials).buffered(at_once).try_collect().await?))
}

/// All that the cases of one run share.
struct Bench<'a> {
    orch: &'a Orch,
    policy: Policy,
    reviewer: Reviewer,
    judge: Option<&'a Arc<dyn AgentAdapter>>,
    /// The results of runs with these reviewers and rules.
    kept: PathBuf,
    progress: &'a Progress,
    cancel: &'a CancellationToken,
}

impl<'a> Bench<'a> {
    async fn new(
        orch: &'a Orch,
        Evaluation { judge, review: options, .. }: &Evaluation,
        progress: &'a Progress,
        cancel: &'a CancellationToken,
    ) -> Result<Self, Error> {
        let roster = orch.roster()?;
        let judge = judge.as_ref().map(|name| roster.adapter(name)).transpose();
        let judge = judge.map_err(crate::Error::from)?;

        // The skills on trial are today's, which the old commits of the cases do not have.
        let mut policy = orch.policy()?;
        let inside = |path: &str| orch_gates::inside(orch.root()?, path);
        let own = inside(OWN_SKILL).map_or(Ok(SKILL.to_owned()), |path| read(&path))?;
        let added = std::mem::take(&mut policy.review.skills).into_iter().map(|path| {
            let missing =
                || Error::Read { path: (&path).into(), source: io::ErrorKind::NotFound.into() };
            read(&inside(&path).ok_or_else(missing)?)
        });
        let added = added.collect::<Result<Vec<_>, _>>()?;

        let (reviewer, _) = orch.panel(options, &policy, &[]).await?;
        let Options { reviewers, verify, reproduce, .. } = options;
        let agents = roster.adapters().map(|agent| (agent.identity(), agent.instructions()));
        let agents = (agents.collect::<Vec<_>>(), orch.settings().agents());
        let rules = (&own, &added, &policy.review, env!("CARGO_PKG_VERSION"));
        let key = Digest::of([format!("{:?}", (agents, reviewers, verify, reproduce, rules))]);
        let kept = orch.parts_folder().join(format!("eval-{key}"));
        if options.full {
            fs::remove_dir_all(&kept).ok();
        }
        fs::create_dir_all(&kept)
            .map_err(|error| crate::Error::from(StoreError::io(&kept)(error)))?;

        let reviewer = added.into_iter().fold(reviewer.own_skill(own), Reviewer::skill);
        let reviewer = reviewer.keep_parts(&kept).cancel(cancel.clone());
        Ok(Self { orch, policy, reviewer, judge, kept, progress, cancel })
    }
}

async fn open(orch: &Orch, folder: &Path) -> orch_git::Result<Repo> {
    Repo::discover_with(folder, orch.launcher().clone().plain()).await
}

fn read(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path);
    Ok(normalize(&text.map_err(|source| Error::Read { path: path.into(), source })?).into_owned())
}
