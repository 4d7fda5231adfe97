//! Checks, statuses and workflow runs, and the script that makes them for each commit.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{Repository, now};
use crate::bare::Bare;
use crate::github::call::Refusal;

/// One result on a commit. It has passed, unless a method says otherwise.
#[derive(Debug, Clone)]
pub struct Check {
    pub(crate) name: String,
    pub(crate) source: Source,
    progress: Progress,
    pub(crate) log: Vec<u8>,
    hidden_for: u32,
    running_for: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Source {
    Workflow(String),
    App(String),
    Status,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Progress {
    pub(crate) status: &'static str,
    pub(crate) conclusion: Option<&'static str>,
}

/// What a CI script is asked about.
pub struct Build<'a> {
    /// The head of a pull request.
    pub commit: &'a str,
    /// Counts from 1, and rises with each re-run.
    pub attempt: u32,
    bare: &'a Bare,
}

type Script = Box<dyn FnMut(&Build) -> Vec<Check> + Send>;

#[derive(Default)]
pub(crate) struct Ci {
    pub(crate) script: Option<Script>,
    pub(crate) runs: Vec<Run>,
    pub(crate) reported: Vec<Reported>,
    built: HashSet<String>,
    looks: HashMap<String, u32>,
}

pub(crate) struct Run {
    pub(crate) id: u64,
    pub(crate) suite: u64,
    pub(crate) workflow: String,
    pub(crate) commit: String,
    pub(crate) attempt: u32,
    pub(crate) created_at: Timestamp,
    /// A re-run that does not show yet: the look at which it will, and its jobs.
    rerun: Option<(u32, Vec<u64>)>,
}

pub(crate) struct Reported {
    pub(crate) id: u64,
    pub(crate) commit: String,
    pub(crate) check: Check,
    pub(crate) suite: u64,
    pub(crate) attempt: u32,
    pub(crate) created_at: Timestamp,
    /// A later attempt, or a later status of the same name, has taken its place.
    pub(crate) replaced: bool,
    first_look: u32,
}

impl Check {
    /// A job of the Actions workflow `CI`.
    pub fn job(name: &str) -> Self {
        Self::job_in("CI", name)
    }

    /// A job of another Actions workflow.
    pub fn job_in(workflow: &str, name: &str) -> Self {
        Self::new(name, Source::Workflow(workflow.to_owned()))
    }

    /// A check run of an app other than Actions. Its log is its `output`.
    pub fn of_app(slug: &str, name: &str) -> Self {
        Self::new(name, Source::App(slug.to_owned()))
    }

    /// A commit status. The start of its log is its description.
    pub fn status(context: &str) -> Self {
        Self::new(context, Source::Status)
    }

    fn new(name: &str, source: Source) -> Self {
        let (name, progress) = (name.to_owned(), Progress::ended("success"));
        Self { name, source, progress, log: Vec::new(), hidden_for: 0, running_for: 0 }
    }

    /// It has failed, with this log.
    pub fn failing(self, log: impl Into<Vec<u8>>) -> Self {
        Self { log: log.into(), ..self.concluded("failure") }
    }

    /// It has ended in another way, such as `cancelled`, `skipped` or a status's `error`. With
    /// `startup_failure`, a job stands for its whole run, and is not listed itself.
    pub fn concluded(self, conclusion: &'static str) -> Self {
        Self { progress: Progress::ended(conclusion), ..self }
    }

    /// It is in progress, until the test sets it again.
    pub fn running(self) -> Self {
        Self { progress: Progress::RUNNING, ..self }
    }

    /// It has another `status`, such as `queued` or `waiting`, and no conclusion.
    pub fn waiting(self, status: &'static str) -> Self {
        Self { progress: Progress { status, conclusion: None }, ..self }
    }

    /// It has its conclusion, but its `status` has stuck at `in_progress`.
    pub fn stuck(self) -> Self {
        Self { progress: Progress { status: "in_progress", ..self.progress }, ..self }
    }

    /// It appears only after this many looks.
    ///
    /// Looks stand in for time. One begins each time that the first page of the commit's statuses
    /// is asked for, which every reader of CI must do, whatever its token.
    pub fn hidden_for(self, looks: u32) -> Self {
        Self { hidden_for: looks, ..self }
    }

    /// Once it has appeared, it is in progress for this many looks before it ends.
    pub fn running_for(self, looks: u32) -> Self {
        Self { running_for: looks, ..self }
    }
}

impl Build<'_> {
    /// The text of a file in the commit.
    pub fn read(&self, path: &str) -> Option<String> {
        self.bare.read(self.commit, path)
    }
}

impl Progress {
    const RUNNING: Self = Self { status: "in_progress", conclusion: None };

    fn ended(conclusion: &'static str) -> Self {
        Self { status: "completed", conclusion: Some(conclusion) }
    }

    fn has_passed(self) -> bool {
        matches!(self.conclusion, Some("success" | "neutral" | "skipped"))
    }
}

impl Ci {
    fn looks(&self, commit: &str) -> u32 {
        self.looks.get(commit).copied().unwrap_or(0)
    }

    /// Whether the first `looks` looks since it was reported are over.
    fn outlived(&self, reported: &Reported, looks: u32) -> bool {
        looks == 0 || self.looks(&reported.commit) > reported.first_look + looks
    }

    fn appeared(&self, commit: &str) -> impl Iterator<Item = &Reported> {
        self.reported
            .iter()
            .filter(move |it| it.commit == commit && self.outlived(it, it.check.hidden_for))
    }

    /// Everything that is listed for a commit, replaced or not, oldest first.
    pub(crate) fn history(&self, commit: &str) -> impl Iterator<Item = &Reported> {
        self.appeared(commit).filter(|it| it.check.progress.conclusion != Some("startup_failure"))
    }

    pub(crate) fn showing(&self, commit: &str) -> impl Iterator<Item = &Reported> {
        self.history(commit).filter(|it| !it.replaced)
    }

    pub(crate) fn progress(&self, reported: &Reported) -> Progress {
        let Check { hidden_for, running_for, progress, .. } = reported.check;
        if self.outlived(reported, hidden_for + running_for) { progress } else { Progress::RUNNING }
    }

    pub(crate) fn has_passed(&self, reported: &Reported) -> bool {
        self.progress(reported).has_passed()
    }

    /// A required name needs the newest result from each source that uses it.
    pub(super) fn satisfies(&self, commit: &str, name: &str) -> bool {
        let named: Vec<_> = self.showing(commit).filter(|it| it.check.name == name).collect();
        let superseded = |old: &Reported| {
            named.iter().any(|new| new.check.source == old.check.source && new.id > old.id)
        };
        !named.is_empty() && named.iter().all(|it| superseded(it) || self.has_passed(it))
    }

    /// `None` until one of the run's jobs has appeared. It is unfinished while another is to come.
    pub(crate) fn run_progress(&self, run: &Run) -> Option<Progress> {
        self.appeared(&run.commit).find(|it| it.suite == run.suite)?;
        let jobs = self.reported.iter().filter(|it| it.suite == run.suite && !it.replaced);
        let jobs: Vec<_> = jobs.map(|job| self.progress(job)).collect();
        if jobs.iter().any(|job| job.conclusion.is_none()) {
            return Some(Progress::RUNNING);
        }
        let failure = jobs.iter().find(|job| !job.has_passed()).and_then(|job| job.conclusion);
        Some(Progress::ended(failure.unwrap_or("success")))
    }

    pub(crate) fn run_of(&self, reported: &Reported) -> Option<&Run> {
        self.runs.iter().find(|run| run.suite == reported.suite)
    }
}

impl Repository {
    /// As on GitHub, a pull request that conflicts starts nothing.
    pub(crate) fn start_ci(&mut self, number: u64) {
        let pull = &self.pulls[&number];
        let commit = pull.head.clone();
        if self.ci.script.is_some()
            && pull.merged_tree.is_some()
            && self.ci.built.insert(commit.clone())
        {
            for check in self.ask_script(&commit, 1) {
                self.report(&commit, check);
            }
        }
    }

    fn ask_script(&mut self, commit: &str, attempt: u32) -> Vec<Check> {
        let build = Build { commit, attempt, bare: &self.bare };
        self.ci.script.as_mut().map(|script| script(&build)).unwrap_or_default()
    }

    /// Starts a new suite. Those before it stay listed.
    pub(crate) fn start_run(&mut self, commit: &str, workflow: &str) -> &Run {
        let (id, suite) = (self.ids.next(), self.ids.next());
        let (workflow, commit) = (workflow.to_owned(), commit.to_owned());
        self.ci.runs.push(Run {
            id,
            suite,
            workflow,
            commit,
            attempt: 1,
            created_at: now(),
            rerun: None,
        });
        self.ci.runs.last().expect("it was just pushed")
    }

    pub(crate) fn report(&mut self, commit: &str, check: Check) {
        let (suite, attempt) = match &check.source {
            Source::Workflow(workflow) => {
                let mut runs = self.ci.runs.iter();
                let run = match runs.rfind(|run| run.commit == commit && run.workflow == *workflow)
                {
                    Some(run) => run,
                    None => self.start_run(commit, workflow),
                };
                (run.suite, run.attempt)
            }
            source => {
                let mut earlier = self.ci.reported.iter();
                let sibling = earlier.find(|it| it.commit == commit && it.check.source == *source);
                (sibling.map_or_else(|| self.ids.next(), |it| it.suite), 1)
            }
        };
        self.report_in(suite, attempt, commit, check);
    }

    fn report_in(&mut self, suite: u64, attempt: u32, commit: &str, check: Check) {
        let first_look = self.ci.looks(commit);
        let mut earlier = self.ci.reported.iter_mut();
        if let Some(same) = earlier.rfind(|it| it.suite == suite && it.check.name == check.name) {
            // A check run changes in place; a status is only ever followed by another.
            if same.attempt == attempt && check.source != Source::Status {
                (same.check, same.first_look) = (check, first_look);
                return;
            }
            same.replaced = true;
        }
        let (id, commit) = (self.ids.next(), commit.to_owned());
        self.ci.reported.push(Reported {
            id,
            commit,
            check,
            suite,
            attempt,
            created_at: now(),
            replaced: false,
            first_look,
        });
    }

    pub(crate) fn look_at(&mut self, commit: &str) {
        *self.ci.looks.entry(commit.to_owned()).or_default() += 1;
        self.start_due_reruns();
    }

    /// Runs one job of a run again, or else those that did not pass.
    pub(crate) fn rerun(&mut self, run: u64, only: Option<u64>) -> Result<(), Refusal> {
        let index =
            self.ci.runs.iter().position(|it| it.id == run).ok_or_else(Refusal::not_found)?;
        let run = &self.ci.runs[index];
        if run.rerun.is_some() || self.ci.run_progress(run).is_none_or(|it| it.conclusion.is_none())
        {
            return Err(Refusal::new(403, "This workflow is already running"));
        }
        let jobs = self.ci.showing(&run.commit).filter(|job| job.suite == run.suite);
        let jobs = jobs.filter(|job| only.map_or(!self.ci.has_passed(job), |id| job.id == id));
        let jobs: Vec<_> = jobs.map(|job| job.id).collect();
        if jobs.is_empty() {
            return Err(Refusal::new(403, "This workflow run cannot be retried"));
        }
        let delay = self.settings.rerun_delay;
        let due = self.ci.looks(&run.commit) + delay + u32::from(delay > 0);
        self.ci.runs[index].rerun = Some((due, jobs));
        self.start_due_reruns();
        Ok(())
    }

    fn start_due_reruns(&mut self) {
        for index in 0..self.ci.runs.len() {
            let looks = self.ci.looks(&self.ci.runs[index].commit);
            let run = &mut self.ci.runs[index];
            let Some((_, jobs)) = run.rerun.take_if(|(due, _)| *due <= looks) else { continue };
            run.attempt += 1;
            let (suite, attempt, commit) = (run.suite, run.attempt, run.commit.clone());
            let scripted = self.ask_script(&commit, attempt);
            let again = |old: &Reported| {
                let Check { name, source, .. } = &old.check;
                let new = scripted.iter().find(|new| new.name == *name && new.source == *source);
                new.cloned().unwrap_or_else(|| Check::new(name, source.clone()).waiting("queued"))
            };
            let checks: Vec<_> =
                self.ci.reported.iter().filter(|it| jobs.contains(&it.id)).map(again).collect();
            for check in checks {
                self.report_in(suite, attempt, &commit, check);
            }
        }
    }
}
