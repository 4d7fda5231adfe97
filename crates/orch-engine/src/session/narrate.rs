//! A session's events in words: for the live view, the log and the listing.

use orch_core::{
    agent::Role,
    forge::{CheckState, CiReport, CiStatus, PullState},
    session::{
        Brief, Cause, Entry, Errand, Event, Halt, JobId, Lane, Movement, Observation, Order, Scope,
        Session, SessionRecord, Status, TaskStatus, Turn, Watch, Work,
    },
    text::clip,
    words::list,
};

use crate::progress::{Outcome, Phase, Progress, Row};

/// One line about `entry`, which `session` has taken in. It may quote untrusted text.
pub fn describe(session: &Session, entry: &Entry) -> String {
    match &entry.event {
        Event::Opened(charter) => {
            format!("opened on {}: {}", charter.base.commit.short(), first_line(&charter.goal))
        }
        Event::JobStarted { job, .. } => match job.work.agent() {
            Some((agent, _)) => format!("{}: {} started by {agent}", job.lane, job.work.phase()),
            None => format!("{}: {} started", job.lane, job.work.phase()),
        },
        Event::JobFinished { id, .. } => session.step(*id).map_or_else(String::new, |step| {
            format!("{}: {} ended: {}", step.lane, step.phase, step.result.unwrap_or_default())
        }),
        Event::PlanApproved { plan: None } => "the plan was approved".to_owned(),
        Event::PlanApproved { plan: Some(_) } => "the plan was changed and approved".to_owned(),
        Event::Commented(request) => format!("comment: {}", first_line(&request.text)),
        Event::Committed { tip, .. } => format!("someone committed {} to the branch", tip.short()),
        Event::Upgraded { .. } => {
            "taken up by a later version of orch; its gates run again".to_owned()
        }
        Event::Resumed(resumption) if resumption.correction.is_some() => {
            "resumed with corrected settings".to_owned()
        }
        Event::Resumed(resumption) if resumption.skip.is_empty() => "resumed".to_owned(),
        Event::Resumed(resumption) => {
            format!("resumed without {}", list(&resumption.skip))
        }
        Event::Observed(seen) => observation(seen),
        Event::HostFailed { message } => format!("the code host failed: {}", first_line(message)),
        Event::Merged { commit, queued, forced } => {
            let what = if *queued { "entered the merge queue" } else { "was merged" };
            let why = forced.as_ref().map(|reason| format!(", by force: {}", first_line(reason)));
            format!("{} {what}{}", commit.short(), why.unwrap_or_default())
        }
        Event::Interrupted => "interrupted".to_owned(),
        Event::Cancelled => "cancelled".to_owned(),
    }
}

/// What the live view needs from an event, taken before the fold consumes it.
pub(super) enum News {
    Nothing,
    Finished(JobId, Vec<String>),
    Observed(String),
}

impl News {
    pub(super) fn of(event: &Event) -> Self {
        match event {
            Event::JobFinished { id, report } => {
                Self::Finished(*id, report.warnings.iter().map(|it| it.message.clone()).collect())
            }
            Event::Observed(seen) => Self::Observed(observation(seen)),
            _ => Self::Nothing,
        }
    }

    pub(super) fn report(self, session: &Session, progress: &Progress) {
        match self {
            Self::Nothing => {}
            Self::Observed(text) => progress.row(Lane::Integration.to_string()).activity(text),
            Self::Finished(id, warnings) => {
                warnings.into_iter().for_each(|warning| progress.warn(warning));
                let Some(step) = session.step(id) else { return };
                let row = progress.row(step.lane.to_string());
                if step.usage.calls > 0 {
                    row.spent(step.usage);
                }
                let outcome =
                    if step.ok == Some(true) { Outcome::Done } else { Outcome::Undecided };
                row.finish(outcome, step.result.unwrap_or_default());
            }
        }
    }
}

/// Shows that a job is under way, and gives its row.
pub(super) fn begin(order: &Order, progress: &Progress) -> Row {
    if let Work::Write(Turn { brief: Brief::Gates { culprits, .. }, .. }) = &order.job.work
        && !culprits.is_empty()
    {
        let tasks = list(culprits.iter().map(|culprit| &culprit.task));
        progress.note(format!("the failure comes from: {tasks}"));
    }
    let row = progress.row(order.job.lane.to_string());
    show(order, &row, None);
    row
}

/// Shows in `row` what a job does, who does it, and on which worker.
pub(super) fn show(Order { job, round, .. }: &Order, row: &Row, worker: Option<&str>) {
    let phase = match &job.work {
        Work::Plan(_) => Phase::Plan,
        Work::Write(turn) if turn.role == Role::Implement => Phase::Implement,
        Work::Write(_) => Phase::Repair,
        Work::Review(_) => Phase::Review,
        Work::Merge { .. } | Work::Compare { .. } => Phase::Merge,
        Work::Probe(_) | Work::Gates { scope: Scope::Only(_), .. } => Phase::Bisect,
        Work::Gates { .. } => Phase::Gates,
        Work::Audit { .. } => Phase::Audit,
        Work::Triage { .. } => Phase::Triage,
        Work::Errand(Errand::Push { .. } | Errand::PushTasks(_)) => Phase::Push,
        Work::Errand(Errand::ReadLogs(_) | Errand::Rerun { .. }) => Phase::Ci,
        Work::Errand(_) => Phase::Publish,
    };
    let has_rounds = matches!(job.work, Work::Write(_) | Work::Review(_));
    let round = has_rounds.then_some(*round);
    match (job.work.agent(), worker) {
        (Some((agent, _)), None) => row.turn(phase, &agent.name, round),
        (Some((agent, _)), Some(worker)) => {
            row.turn(phase, format!("{} on {worker}", agent.name), round);
        }
        (None, Some(worker)) => row.turn(phase, format!("on {worker}"), round),
        (None, None) => row.phase(phase),
    }
}

/// Shows that the session has begun to wait for the code host.
pub(super) fn await_host(row: &Row, watch: &Watch) {
    if watch.last.is_none() {
        row.phase(Phase::Ci);
    }
}

/// Shows that a lane needs a person.
pub(super) fn halt(halt: &Halt, progress: &Progress) {
    let outcome = match halt.cause {
        Cause::Approval => return,
        cause if cause.status() == Status::Failed => Outcome::Failed,
        _ => Outcome::Undecided,
    };
    progress.row(halt.lane.to_string()).finish(outcome, first_line(&halt.message));
}

/// A session in a few words, for a listing.
pub(super) fn outline(record: &SessionRecord) -> String {
    let approved = record.tasks.iter().filter(|task| task.status == TaskStatus::Approved).count();
    let tasks =
        (!record.tasks.is_empty()).then(|| format!("{approved}/{} tasks", record.tasks.len()));
    let pull_request = record.pull_request.as_ref().map(|link| format!("#{}", link.number));
    list(tasks.iter().chain(&pull_request))
}

fn observation(seen: &Observation) -> String {
    let mut news = vec![match seen.state {
        PullState::Merged => "the pull request is merged".to_owned(),
        PullState::Closed => "the pull request is closed".to_owned(),
        PullState::Open if seen.queued => "the pull request is in the merge queue".to_owned(),
        PullState::Open => checks(&seen.ci),
    }];
    news.extend(seen.movement.iter().map(|movement| match movement {
        Movement::Advanced { tip, .. } => format!("someone pushed {}", tip.short()),
        Movement::Rewritten => "someone rewrote the branch".to_owned(),
    }));
    news.extend(seen.conflict.iter().map(|_| "it conflicts with its target".to_owned()));
    news.extend(seen.comments.iter().map(|comment| format!("{} commented", comment.author)));
    news.join("; ")
}

fn checks(ci: &CiReport) -> String {
    let named = |state| list(ci.required_in(state).map(|check| check.name.as_str()));
    let commit = ci.commit.short();
    match ci.status {
        CiStatus::Settling => format!("waiting for checks to appear on {commit}"),
        CiStatus::Running => {
            format!("checks are running on {commit}: {}", named(CheckState::Pending))
        }
        CiStatus::Passed => format!("the checks passed on {commit}"),
        CiStatus::Failed => format!("checks failed on {commit}: {}", named(CheckState::Failed)),
        CiStatus::Missing => format!("checks are missing on {commit}: {}", ci.missing.join(", ")),
        CiStatus::NoChecks => format!("no check has run on {commit}"),
        CiStatus::Unreadable => format!("the checks on {commit} cannot be read"),
    }
}

fn first_line(text: &str) -> &str {
    clip(text.trim().lines().next().unwrap_or_default(), 200)
}
