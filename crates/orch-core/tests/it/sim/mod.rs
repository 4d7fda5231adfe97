//! A driver for the state machine, in a world of models, on a virtual clock.
//!
//! The world knows who wrote each edit, which trees are broken and what the host shows. A
//! [`Witness`] holds every event against that and against the promises, so each test that runs a
//! [`Sim`] checks them all, whatever else it asserts.

mod host;
mod jobs;
mod repo;
mod setup;
mod witness;

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;
use orch_core::{
    agent::Identity,
    plan::Plan,
    policy::Policy,
    session::{
        Agenda, Cause, Correction, Entry, Event, Job, JobId, Lane, Refusal, Request, Resumption,
        Session, SessionRecord, Status, WarningKind,
    },
};

use self::witness::Witness;
pub(crate) use self::{
    host::{Ci, Host},
    jobs::{Twist, defect},
    repo::{Mark, Repo, Tree},
    setup::{Origin, Setup, agent, task},
};

/// When every session opens, in seconds since 1970.
const OPENING: i64 = 1_800_000_000;

/// The shortest and the longest time between polls, in seconds.
const POLL: (i64, i64) = (10, 3600);

pub(crate) struct Sim {
    pub(crate) session: Session,
    pub(crate) journal: Vec<Entry>,
    pub(crate) repo: Repo,
    pub(crate) host: Host,
    /// The integration gates.
    pub(crate) gates: Vec<&'static str>,
    pub(crate) missing_toolchain: Option<&'static str>,
    /// Seconds since the opening, and how far the wall clock has been set from that.
    pub(crate) clock: i64,
    pub(crate) skew: i64,
    /// How many seconds a job takes.
    pub(crate) pace: Box<dyn FnMut(&Job) -> i64>,
    pub(crate) rng: fastrand::Rng,
    /// How many jobs in a hundred take a random twist.
    pub(crate) mishaps: u8,
    script: VecDeque<(String, Twist)>,
    proposal: Plan,
    /// The running jobs, by when they end.
    flying: BTreeSet<(i64, JobId)>,
    /// The time until the next poll, which grows while there is no news.
    lull: i64,
    witness: Witness,
}

impl Sim {
    pub(crate) fn new(setup: Setup) -> Self {
        Self::open(setup).unwrap()
    }

    pub(crate) fn open(setup: Setup) -> Result<Self, Refusal> {
        let proposal = setup.plan.clone();
        let (charter, repo, host) = setup.build();
        let at = Timestamp::from_second(OPENING).unwrap();
        let session = Session::open(at, charter.clone())?;
        session.check()?;
        Ok(Self {
            session,
            witness: Witness::new(&charter),
            journal: vec![Entry { at, event: Event::Opened(Box::new(charter)) }],
            repo,
            host,
            gates: vec!["build", "test"],
            missing_toolchain: None,
            clock: 0,
            skew: 0,
            pace: Box::new(|_| 1),
            rng: fastrand::Rng::with_seed(0),
            mishaps: 0,
            script: VecDeque::new(),
            proposal,
            flying: BTreeSet::new(),
            lull: POLL.0,
        })
    }

    /// Has the next jobs that are called `job`, such as `"a review"`, take these twists in turn.
    pub(crate) fn twist(&mut self, job: &str, twists: impl IntoIterator<Item = Twist>) {
        self.script.extend(twists.into_iter().map(|twist| (job.to_owned(), twist)));
    }

    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::from_second(OPENING + self.clock + self.skew).unwrap()
    }

    /// Drives the session until it comes to rest.
    pub(crate) fn run(&mut self) -> Status {
        loop {
            if let Some(agenda) = self.step() {
                return agenda.status;
            }
        }
    }

    /// Drives the session until a job called `job` has ended.
    pub(crate) fn run_past(&mut self, job: &str) {
        let is_past = |sim: &Self| match sim.journal.last().unwrap().event {
            Event::JobFinished { id, .. } => name(&sim.job(id)) == job,
            _ => false,
        };
        while !is_past(self) {
            assert_eq!(self.step(), None, "the session came to rest before `{job}`");
        }
    }

    /// Starts what is due and waits for one thing to happen, unless the session is at rest.
    pub(crate) fn step(&mut self) -> Option<Agenda> {
        let agenda = self.session.agenda(self.now());
        if agenda.status != Status::Running {
            self.flying.clear();
            self.witness.at_rest(&self.session, &self.record(), &self.repo, &self.host);
            return Some(agenda);
        }
        if self.flying.is_empty() {
            self.session.running().collect::<Vec<_>>().into_iter().for_each(|id| self.launch(id));
        }
        for job in agenda.jobs {
            let id = self.session.next_job_id();
            self.append(Event::JobStarted { id, job: Box::new(job) });
            self.launch(id);
        }

        let is_awaited = |&(_, id): &(i64, JobId)| self.job(id).lane != Lane::Base;
        let is_waiting = self.flying.iter().any(is_awaited) || self.witness.needs_the_base();
        let alarm = agenda.wake_at.map(|at| self.clock + at.as_second() - self.now().as_second());
        let poll = agenda.wants_host.then_some(self.clock + self.lull);
        assert!(alarm.is_none_or(|alarm| alarm > self.clock), "the alarm is not in the future");
        assert!(poll.is_none() || self.session.watch().is_some(), "there is nothing to poll");
        assert!(is_waiting || alarm.or(poll).is_some(), "only the base's gates are running");

        let landing = self.flying.first().map(|&(due, _)| due);
        let next = [landing, alarm, poll].into_iter().flatten().min();
        self.clock = self.clock.max(next.expect("the session is running, but waits for nothing"));
        if next == landing {
            self.land();
        } else if next == poll {
            self.poll();
        }
        None
    }

    /// Asks the host, if there is anything to ask.
    pub(crate) fn poll(&mut self) {
        let Some(watch) = self.session.watch() else { return };
        if self.host.is_down {
            return self.append(Event::HostFailed { message: "the host is down".to_owned() });
        }
        let seen = self.host.observe(&self.repo, self.clock, &watch);
        self.witness.polled(&seen);
        self.lull = POLL.1.min(self.lull * 2);
        if watch.last.as_ref() != Some(&seen) {
            self.lull = POLL.0;
            self.append(Event::Observed(Box::new(seen)));
        }
    }

    /// One round of `orch watch`.
    pub(crate) fn watch(&mut self) -> Status {
        self.poll();
        self.run()
    }

    /// Journals what a person asks for, unless it is refused.
    pub(crate) fn ask(&mut self, event: Event) -> Result<(), Refusal> {
        self.session.admit(self.now(), &event)?;
        if matches!(event, Event::Resumed(_) | Event::Interrupted | Event::Upgraded { .. }) {
            self.flying.clear();
        }
        self.append(event);
        Ok(())
    }

    pub(crate) fn comment(&mut self, text: &str) -> Result<(), Refusal> {
        self.ask(Event::Commented(Request { text: text.to_owned(), comment: None }))
    }

    pub(crate) fn resume(&mut self, resumption: Resumption) -> Result<(), Refusal> {
        self.ask(Event::Resumed(resumption))
    }

    /// Someone pushes to the branch: a person, or a model on their behalf.
    pub(crate) fn push(&mut self, writer: Option<Identity>, update: bool) {
        let edit = self.repo.edit(writer);
        self.host.push_edit(&mut self.repo, self.clock, edit, update);
    }

    /// A person commits to the local integration branch, if the driver would notice that now.
    pub(crate) fn commit_to_branch(&mut self) {
        let Some(known) = self.session.integrated() else { return };
        let mut tree = self.repo.union(&known[..1]);
        tree.insert(self.repo.edit(None));
        let tip = self.repo.commit(tree).commit;
        self.append(Event::Committed { tip, authors: Vec::new() });
    }

    /// Resumes with the settings as `change` leaves them.
    pub(crate) fn correct(&mut self, change: impl FnOnce(&mut Policy)) -> Result<(), Refusal> {
        let mut policy = self.session.charter().policy.clone();
        change(&mut policy);
        let correction = Some(Box::new(Correction { policy, configured: None }));
        self.resume(Resumption { correction, ..Resumption::default() })
    }

    /// Kills the driver, and reads the session back from the journal's JSON.
    pub(crate) fn crash(&mut self) {
        let json = serde_json::to_string(&self.journal).unwrap();
        let replayed = Session::replay(serde_json::from_str::<Vec<Entry>>(&json).unwrap()).unwrap();
        assert_eq!(replayed.agenda(self.now()), self.session.agenda(self.now()));
        assert_eq!(replayed.record(self.now()), self.record());
        self.witness.crashed(&replayed);
        self.session = replayed;
        self.flying.clear();
    }

    pub(crate) fn record(&self) -> SessionRecord {
        self.session.record(self.now())
    }

    pub(crate) fn causes(&self) -> Vec<Cause> {
        self.session.agenda(self.now()).halts.iter().map(|halt| halt.cause).collect()
    }

    pub(crate) fn warns(&self, kind: WarningKind) -> bool {
        self.record().warnings.iter().any(|warning| warning.kind == kind)
    }

    /// Every job so far, in the order of starting.
    pub(crate) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.journal.iter().filter_map(|entry| match &entry.event {
            Event::JobStarted { job, .. } => Some(&**job),
            _ => None,
        })
    }

    /// The phases of a lane's jobs, as one line.
    pub(crate) fn phases(&self, lane: &str) -> String {
        let jobs = self.jobs().filter(|job| job.lane.to_string() == lane);
        jobs.map(|job| job.work.phase()).collect::<Vec<_>>().join(" ")
    }

    /// The names of the agents that were given a lane's jobs, as one line.
    pub(crate) fn agents(&self, lane: &str) -> String {
        let jobs = self.jobs().filter(|job| job.lane.to_string() == lane);
        jobs.filter_map(|job| Some(&*job.work.agent()?.0.name)).collect::<Vec<_>>().join(" ")
    }

    fn job(&self, id: JobId) -> Job {
        self.session.order(id).unwrap().job
    }

    fn launch(&mut self, id: JobId) {
        let job = self.job(id);
        self.flying.insert((self.clock + (self.pace)(&job), id));
    }

    fn land(&mut self) {
        let (_, id) = self.flying.pop_first().unwrap();
        let job = self.job(id);
        let twist = match self.script.iter().position(|(wanted, _)| *wanted == name(&job)) {
            Some(line) => self.script.remove(line).map(|(_, twist)| twist),
            None if self.rng.u8(..100) < self.mishaps => {
                // A job with few ways of going wrong does so less often.
                Twist::all_for(&job.work).get(self.rng.usize(..50)).copied()
            }
            None => None,
        };
        let report = Box::new(self.perform(&job, twist));
        self.append(Event::JobFinished { id, report });
    }

    fn append(&mut self, event: Event) {
        let entry = Entry { at: self.now(), event };
        self.journal.push(entry.clone());
        self.witness.see(&entry, &self.repo, &self.host);
        self.session.apply(entry).unwrap();
        self.witness.offered(self.session.reviewed_head(), &self.repo);
    }
}

fn name(job: &Job) -> String {
    format!("{} {}", job.lane, job.work.phase())
}
