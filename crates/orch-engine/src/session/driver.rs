//! The loop that keeps what is running equal to what the journal says is running.

use std::{collections::HashMap, panic::resume_unwind, sync::Arc, time::Duration};

use jiff::Timestamp;
use orch_core::{
    forge::CiStatus,
    session::{
        Agenda, Cause, Event, JobId, Lane, Observation, Order, RULES, Report, SessionRecord,
        Status, Watch, Work,
    },
};
use orch_git::Repo;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{
    Result,
    branches::{self, Branches},
    executor::Executor,
    host::Host,
    job::Fault,
    journal::Journal,
    narrate,
    notify::Herald,
};
use crate::{
    Orch,
    progress::{Progress, Update},
    store::{Doorbell, Driver as Lock, Kind},
};

/// The longest wait before the wall clock is read again, since timers stand still in a laptop's sleep.
const NAP: Duration = Duration::from_secs(30);

/// How long a driver stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Until the session needs a person, or has ended.
    ToRest,
    /// Until the pull request is merged or closed.
    Watch,
    /// Until all that one look at the host calls for is done.
    WatchOnce,
}

/// Drives the session in `journal`, whose lock is `lock`.
pub(super) async fn drive(
    orch: &Orch,
    mut journal: Journal,
    mut lock: Lock,
    mode: Mode,
    progress: &Progress,
    cancel: &CancellationToken,
) -> Result<SessionRecord> {
    let (store, id) = (orch.store(), journal.id().clone());
    let title = store.summary(&id)?.title;
    progress.send(Update::Started { id: id.clone(), kind: Kind::Session, title });
    journal.narrate_to(progress);

    let mut driver = Driver::new(orch, journal, mode, progress)?;
    loop {
        let result = driver.run(cancel).await;
        // Children stop, and finished work is journaled, even if the loop failed.
        result.and(driver.wind_down().await)?;
        drop(lock);
        // Whoever journaled something while the lock was held has left it to this driver.
        driver.journal.catch_up()?;
        if !cancel.is_cancelled()
            && !driver.is_over(&driver.journal.session().agenda(Timestamp::now()))
            && let Some(again) = store.drive(&id)?
        {
            lock = again;
        } else {
            return Ok(driver.record().await);
        }
    }
}

struct Driver {
    journal: Journal,
    mode: Mode,
    progress: Progress,
    bell: Doorbell,
    executor: Arc<Executor>,
    host: Arc<Host>,
    repo: Repo,
    branches: Branches,
    herald: Herald,
    tasks: JoinSet<Ended>,
    /// The way to stop each of `tasks`.
    live: HashMap<Task, CancellationToken>,
    /// When the host was last asked, if this driver has asked it.
    looked_at: Option<Instant>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Task {
    Job(JobId),
    Look,
}

/// What a [`Task`] gave, which is nothing if it was stopped.
enum Ended {
    Job(JobId, Option<Box<Report>>),
    Look(Box<Watch>, Option<Result<Box<Observation>, Fault>>),
}

impl Driver {
    fn new(orch: &Orch, journal: Journal, mode: Mode, progress: &Progress) -> Result<Self> {
        let (id, session) = (journal.id(), journal.session());
        let known = (mode != Mode::ToRest).then(|| session.agenda(Timestamp::now()));
        Ok(Self {
            mode,
            progress: progress.clone(),
            bell: orch.store().doorbell(id)?,
            executor: Arc::new(Executor::new(orch, id)?),
            host: Arc::new(Host::new(orch, orch.repo()?, session.charter(), progress)),
            repo: orch.repo()?.clone(),
            branches: Branches::new(orch.repo()?),
            herald: Herald::new(orch, progress, known),
            tasks: JoinSet::new(),
            live: HashMap::new(),
            looked_at: None,
            journal,
        })
    }

    async fn run(&mut self, cancel: &CancellationToken) -> Result<()> {
        loop {
            self.journal.catch_up()?;
            let now = Timestamp::now();
            let mut agenda = self.journal.session().agenda(now);
            if cancel.is_cancelled() {
                let is_at_work = agenda.status == Status::Running;
                return if is_at_work { self.journal.state(&[Event::Interrupted]) } else { Ok(()) };
            }
            if let Some(news) = self.news(&agenda).await {
                self.journal.state(&[news])?;
                continue;
            }
            if !agenda.jobs.is_empty() {
                self.journal.start(std::mem::take(&mut agenda.jobs))?;
                self.herald.note_work();
                continue;
            }
            if self.is_over(&agenda) {
                return Ok(());
            }
            self.match_the_journal(&agenda);
            self.branches.update(self.journal.session()).await?;
            if self.herald.hear(self.journal.session(), &agenda) {
                self.journal.settle()?;
            }

            let next_look = self.look_if_due(&agenda);
            let nap = agenda.wake_at.map(|at| at.duration_since(now).unsigned_abs().min(NAP));
            let alarm = nap.map(|nap| Instant::now() + nap).into_iter().chain(next_look).min();
            tokio::select! {
                Some(ended) = self.tasks.join_next() => {
                    let others = std::iter::from_fn(|| self.tasks.try_join_next());
                    let ended = [ended].into_iter().chain(others).collect();
                    self.take_in(ended)?;
                }
                () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
                () = self.bell.rung() => {}
                () = cancel.cancelled() => {}
            }
        }
    }

    /// What the session must hear of before it goes on, or comes to rest.
    async fn news(&self, agenda: &Agenda) -> Option<Event> {
        let session = self.journal.session();
        let is_unfinished =
            matches!(agenda.status, Status::Running | Status::Blocked | Status::Failed);
        if session.has_old_rules() && is_unfinished {
            return Some(Event::Upgraded { rules: RULES });
        }
        // A watch runs unattended, and must not push commits that their author has not offered.
        if self.mode != Mode::ToRest {
            return None;
        }
        // A repository that cannot be read stops the next job, which says why.
        self.branches.news(session).await.ok()?
    }

    /// The session as it stands. Branches that cannot be read are not offered for merging.
    async fn record(&self) -> SessionRecord {
        let mut record = self.journal.session().record(Timestamp::now());
        match branches::drifts(&self.repo, &record).await {
            Ok(drifts) => record.reconcile(&drifts),
            Err(error) => self.progress.warn(format!("the branches cannot be read: {error}")),
        }
        record
    }

    fn is_over(&self, agenda: &Agenda) -> bool {
        let is_at_rest = agenda.status != Status::Running;
        let watch = self.journal.session().watch();
        let Some(Watch { last, .. }) = watch.filter(|_| self.mode != Mode::ToRest) else {
            return is_at_rest;
        };
        let has_looked = self.looked_at.is_some() && !self.live.contains_key(&Task::Look);
        if self.mode == Mode::Watch {
            let is_final = |cause| matches!(cause, Cause::Closed | Cause::Fault);
            return has_looked && agenda.halts.iter().any(|halt| is_final(halt.cause));
        }
        let awaits_checks =
            agenda.wants_host && last.is_some_and(|seen| seen.ci.status != CiStatus::Settling);
        has_looked && (is_at_rest || awaits_checks)
    }

    /// Starts the jobs that the journal has as running, whether they are new or were interrupted,
    /// and stops those that it no longer wants.
    fn match_the_journal(&mut self, agenda: &Agenda) {
        let session = self.journal.session();
        let wanted: Vec<_> =
            session.running().filter(|_| agenda.status == Status::Running).collect();
        for (task, stop) in &self.live {
            if matches!(task, Task::Job(id) if !wanted.contains(id)) {
                stop.cancel();
            }
        }
        let is_new = |id: &JobId| !self.live.contains_key(&Task::Job(*id));
        let orders: Vec<_> =
            wanted.into_iter().filter(is_new).filter_map(|id| session.order(id)).collect();
        orders.into_iter().for_each(|order| self.spawn(order));
    }

    fn spawn(&mut self, order: Order) {
        let (id, session) = (order.id, self.journal.session());
        let row = narrate::begin(&order, &self.progress);
        let stop = self.live.entry(Task::Job(id)).or_default().clone();
        if let Work::Errand(errand) = order.job.work {
            let (host, session) = (Arc::clone(&self.host), session.clone());
            self.tasks.spawn(async move {
                let outcome = stop.run_until_cancelled(host.run(&errand, &session)).await;
                let outcome = outcome.map(|it| it.map(Report::from).unwrap_or_else(Report::from));
                Ended::Job(id, outcome.map(Box::new))
            });
        } else {
            let executor = Arc::clone(&self.executor);
            self.tasks.spawn(async move {
                Ended::Job(id, executor.run(&order, &row, &stop).await.map(Box::new))
            });
        }
    }

    /// Asks the host if that is called for and due, or says when it will be.
    fn look_if_due(&mut self, agenda: &Agenda) -> Option<Instant> {
        let session = self.journal.session();
        let is_wanted = agenda.wants_host || self.mode != Mode::ToRest;
        let watch =
            session.watch().filter(|_| is_wanted && !self.live.contains_key(&Task::Look))?;
        let poll = session.charter().policy.ci.poll;
        let due = self.looked_at.filter(|_| watch.last.is_some()).map(|at| at + poll);
        if due.is_some_and(|due| due > Instant::now()) {
            return due;
        }
        if agenda.wants_host {
            narrate::await_host(&self.progress.row(Lane::Integration.to_string()), &watch);
        }
        let (host, stop) =
            (Arc::clone(&self.host), self.live.entry(Task::Look).or_default().clone());
        self.tasks.spawn(async move {
            let seen = stop.run_until_cancelled(host.observe(&watch)).await;
            Ended::Look(Box::new(watch), seen.map(|seen| seen.map(Box::new)))
        });
        None
    }

    fn take_in(&mut self, ended: Vec<Result<Ended, tokio::task::JoinError>>) -> Result<()> {
        let mut events = Vec::new();
        for ended in ended {
            match ended.unwrap_or_else(|error| resume_unwind(error.into_panic())) {
                Ended::Job(id, report) => {
                    self.live.remove(&Task::Job(id));
                    events.extend(report.map(|report| Event::JobFinished { id, report }));
                }
                Ended::Look(watch, seen) => {
                    self.live.remove(&Task::Look);
                    self.looked_at = Some(Instant::now());
                    // What was seen before a job moved the branch says nothing about it now.
                    let is_current = self.journal.session().watch().as_ref() == Some(&watch);
                    events.extend(match seen.filter(|_| is_current) {
                        Some(Ok(seen)) if watch.last.as_ref() != Some(&seen) => {
                            Some(Event::Observed(seen))
                        }
                        Some(Err(fault)) => Some(Event::HostFailed { message: fault.into() }),
                        Some(Ok(_)) | None => None,
                    });
                }
            }
        }
        if events.is_empty() { Ok(()) } else { self.journal.state(&events) }
    }

    /// Stops what is still running, and leaves the store, the branches and the person up to date.
    async fn wind_down(&mut self) -> Result<()> {
        self.live.values().for_each(CancellationToken::cancel);
        let mut ended = Vec::new();
        while let Some(task) = self.tasks.join_next().await {
            ended.push(task);
        }
        self.take_in(ended)?;

        let session = self.journal.session();
        self.branches.update(session).await?;
        let SessionRecord { status, halts, .. } = self.record().await;
        self.herald.hear(session, &Agenda { status, halts, ..session.agenda(Timestamp::now()) });
        self.journal.settle()?;
        self.herald.finish().await;
        Ok(())
    }
}
