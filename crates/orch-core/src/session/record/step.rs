//! One line for each job.

use super::Step;
use crate::{
    gate::{GateOutcome, GateResult},
    id::CommitId,
    review::{Recommendation, Review},
    session::{
        Edit, Errand, Fulfilment, JobId, JobRecord, Movement, Outcome, Report, Session, Work,
    },
    text::clip,
    words::{count, list},
};

/// The most tasks that one line names.
const MAX_NAMED: usize = 6;

impl Session {
    /// A job as a line of the timeline.
    pub fn step(&self, id: JobId) -> Option<Step> {
        let JobRecord { job, started_at, finished } = self.job(id)?;
        let report = finished.as_ref().map(|(_, report)| report);
        let describe = |report: &Report| match (&job.work, &report.outcome) {
            (Work::Probe(commits), Outcome::Merged { conflicts, .. }) if conflicts.is_empty() => {
                (true, self.describe_probe(commits))
            }
            (work, outcome) => describe(work, outcome),
        };
        let (ok, result) = report.map(describe).unzip();
        let agent = match report.map(|report| &report.outcome) {
            Some(Outcome::Written(written)) => Some(&written.author),
            _ => job.work.agent().map(|(agent, _)| agent),
        };
        Some(Step {
            id,
            lane: job.lane.clone(),
            phase: job.work.phase().to_owned(),
            agent: agent.cloned(),
            started_at: *started_at,
            finished_at: finished.as_ref().map(|(at, _)| *at),
            ok,
            result,
            usage: report.map(|report| report.usage).unwrap_or_default(),
        })
    }

    fn describe_probe(&self, commits: &[CommitId]) -> String {
        if commits.len() > MAX_NAMED {
            return format!("trying {} alone", count(commits.len(), "task"));
        }
        let heads = self.tasks.iter().map(|track| track.head.as_ref());
        let tried = (0..)
            .zip(heads)
            .filter(|(_, head)| head.is_some_and(|it| commits.contains(&it.commit)));
        format!("trying {} alone", list(tried.map(|(task, _)| &self.planned(task).id)))
    }
}

fn describe(work: &Work, outcome: &Outcome) -> (bool, String) {
    let line = |text: &str| clip(text.trim().lines().next().unwrap_or_default(), 200).to_owned();
    match outcome {
        Outcome::Planned(plan) => (true, count(plan.tasks.len(), "task")),
        Outcome::Written(written) => match &written.edit {
            Edit::Committed(head) => (true, format!("committed {}", head.commit.short())),
            Edit::Nothing => (false, "changed nothing".to_owned()),
            Edit::Unresolved(_) => (false, "left conflict markers".to_owned()),
        },
        Outcome::Reviewed(review) => describe_review(review),
        Outcome::Merged { revision, conflicts } if conflicts.is_empty() => {
            (true, format!("merged as {}", revision.commit.short()))
        }
        Outcome::Merged { conflicts, .. } => {
            (false, line(&format!("conflicts in {}", conflicts.join(", "))))
        }
        Outcome::TooLarge(_) => (false, "too large to review".to_owned()),
        Outcome::Undone(tasks) if tasks.is_empty() => (true, "no work was undone".to_owned()),
        Outcome::Undone(tasks) => (false, line(&format!("undid the work of {}", list(tasks)))),
        Outcome::Gated(results) => describe_gates(results),
        Outcome::Audited(audit) => {
            let (met, all) = (audit.with(Fulfilment::Met).count(), audit.requirements.len());
            (met == all, format!("{met} of {} met", count(all, "requirement")))
        }
        Outcome::Triaged { flake: true, reason } => (true, format!("a flake: {}", line(reason))),
        Outcome::Triaged { flake: false, reason } => (false, format!("a fault: {}", line(reason))),
        Outcome::Done => (true, describe_errand(work)),
        Outcome::Published(link) => (true, link.url.clone()),
        Outcome::Logs(logs) => (true, format!("read {}", count(logs.len(), "log"))),
        Outcome::Moved(Movement::Advanced { tip, .. }) => {
            (true, format!("someone pushed {} first", tip.short()))
        }
        Outcome::Moved(Movement::Rewritten) => (false, "the branch was rewritten".to_owned()),
        Outcome::AgentFailed { failure, .. } => (false, line(&failure.message)),
        Outcome::Fault(message) => (false, line(message)),
    }
}

fn describe_review(review: &Review) -> (bool, String) {
    let verdict = match review.recommendation {
        Some(Recommendation::RequestChanges) => "changes requested",
        Some(Recommendation::Comment) => "passed with comments",
        Some(Recommendation::Approve) => "approved",
        None => "nothing to review",
    };
    let mut open = review.open_findings();
    let text = match (open.next(), open.count()) {
        (None, _) => verdict.to_owned(),
        (Some(first), 0) => format!("{verdict}: {}", first.title),
        (Some(first), more) => format!("{verdict}: {} (and {more} more)", first.title),
    };
    (review.recommendation != Some(Recommendation::RequestChanges), text)
}

fn describe_gates(results: &[GateResult]) -> (bool, String) {
    let outcome = GateOutcome::of(results);
    let deciding = results.iter().filter(|gate| gate.outcome == outcome);
    let names: Vec<_> = deciding.map(|gate| gate.name.as_str()).collect();
    let text = match names[..] {
        [] => "no gate to run".to_owned(),
        _ => format!("{outcome}: {}", names.join(", ")),
    };
    (outcome == GateOutcome::Passed, text)
}

fn describe_errand(work: &Work) -> String {
    match work {
        Work::Errand(Errand::Push { head, .. }) => format!("pushed {}", head.short()),
        Work::Errand(Errand::PushTasks(_)) => "pushed the task branches".to_owned(),
        Work::Errand(Errand::Rerun { checks, .. }) => {
            format!("started {} again", count(checks.len(), "check"))
        }
        Work::Errand(Errand::Reply { to, .. }) => format!("answered {}", to.author),
        _ => "said on the pull request that it needs a person".to_owned(),
    }
}
