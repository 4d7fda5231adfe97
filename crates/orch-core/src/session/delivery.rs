//! From a gated commit to a pull request that has passed its checks and its review.

use std::collections::{BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};

use super::{
    Brief, Cause, Charter, CheckLog, Errand, Observation, PullRequestLink, Request, Session,
    Source, Status, Watch, Work,
    ladder::{Ladder, Need, Rung},
};
use crate::{
    agent::Role,
    forge::{self, Check, CheckState, CiReport, CiStatus, Comment, CommentId, PullState},
    id::{CommitId, Revision},
};

/// How long the checks of one commit may run, which is as long as GitHub lets a job.
const CHECKS_TIMEOUT: SignedDuration = SignedDuration::from_hours(6);

/// What is known about the remote branch and the pull request.
#[derive(Debug, Clone)]
pub(super) struct Delivery {
    pub(super) upstream: CommitId,
    pub(super) task_branches_pushed: bool,
    pub(super) pushed: Option<Pushed>,
    pub(super) rewritten: bool,
    pub(super) pull_request: Option<PullRequestLink>,
    /// The commit that the description is about, and whether it calls that commit ready.
    pub(super) described: Option<(CommitId, bool)>,
    /// What the host last showed, unless a job has run since.
    pub(super) seen: Option<Observation>,
    /// Why the host could not be asked, until it answers or a person tries again.
    pub(super) unreachable: Option<String>,
    pub(super) checks: Option<CiReport>,
    /// The tip of the target that was last merged in, because the host reported a conflict.
    pub(super) merged_target: Option<CommitId>,
    pub(super) queued: bool,
    pub(super) merged: bool,
    pub(super) accepted_without_ci: bool,
    /// When checks last started again, or a person last had the session look at them.
    pub(super) waiting_since: Timestamp,
    /// Failing commits in a row. A repair that changes nothing counts as one more.
    pub(super) failing: u32,
    pub(super) told_of_giving_up: bool,
    pub(super) heard: BTreeSet<CommentId>,
    /// Review comments that wait for a person, because `wake_on_review` is off.
    pub(super) held: Vec<Request>,
    pub(super) answers: VecDeque<Answer>,
}

/// The tip of the remote branch, and all that holds only for that commit.
#[derive(Debug, Clone)]
pub(super) struct Pushed {
    pub(super) commit: CommitId,
    pub(super) since: Timestamp,
    pub(super) woken: bool,
    pub(super) has_failed: bool,
    pub(super) reruns: u32,
    /// Failures that have been run again. The host goes on listing them for a moment.
    pub(super) rerun_jobs: Vec<forge::Job>,
    pub(super) logs: Option<Vec<CheckLog>>,
    pub(super) is_flake: Option<bool>,
}

/// A reply that is owed to a comment.
#[derive(Debug, Clone)]
pub(super) struct Answer {
    pub(super) to: Comment,
    pub(super) commit: Option<CommitId>,
    pub(super) text: String,
}

impl Delivery {
    pub(super) fn new(at: Timestamp, charter: &Charter) -> Self {
        let (pull_request, pushed) = match &charter.source {
            Source::PullRequest { pull_request, head, .. } => {
                (Some(pull_request.clone()), Some(Pushed::new(at, &head.commit)))
            }
            Source::Goal | Source::Plan(_) => (None, None),
        };
        Self {
            upstream: charter.base.commit.clone(),
            task_branches_pushed: false,
            pushed,
            rewritten: false,
            pull_request,
            described: None,
            seen: None,
            unreachable: None,
            checks: None,
            merged_target: None,
            queued: false,
            merged: false,
            accepted_without_ci: charter.policy.ci.accept_without_ci,
            waiting_since: at,
            failing: 0,
            told_of_giving_up: false,
            heard: BTreeSet::new(),
            held: Vec::new(),
            answers: VecDeque::new(),
        }
    }

    /// Forgets what the host last showed, which may be days old when a person steps in.
    pub(super) fn ask_again(&mut self, at: Timestamp) {
        (self.seen, self.unreachable, self.waiting_since) = (None, None, at);
    }

    pub(super) fn is_on_the_host(&self, head: &Revision) -> bool {
        self.pull_request.is_some() && self.pushed_as(head).is_some()
    }

    fn pushed_as(&self, head: &Revision) -> Option<&Pushed> {
        self.pushed.as_ref().filter(|pushed| pushed.commit == head.commit)
    }
}

impl Pushed {
    pub(super) fn new(since: Timestamp, commit: &CommitId) -> Self {
        Self {
            commit: commit.clone(),
            since,
            woken: false,
            has_failed: false,
            reruns: 0,
            rerun_jobs: Vec::new(),
            logs: None,
            is_flake: None,
        }
    }
}

impl Session {
    /// How to observe the pull request, if there is one and no job is changing it.
    pub fn watch(&self) -> Option<Watch> {
        let Delivery { pull_request, pushed, heard, seen, merged, .. } = &self.delivery;
        let (pull_request, pushed) = (pull_request.as_ref()?, pushed.as_ref()?);
        (self.integration.running.is_none() && self.stopped.is_none() && !merged).then(|| Watch {
            number: pull_request.number,
            pushed: pushed.commit.clone(),
            since: pushed.since,
            heard: heard.clone(),
            last: seen.clone(),
        })
    }

    /// The session's pull request.
    pub fn pull_request(&self) -> Option<&PullRequestLink> {
        self.delivery.pull_request.as_ref()
    }
}

fn errand<T>(errand: Errand) -> Rung<T> {
    Err(Work::Errand(errand).into())
}

fn person<T>(cause: Cause, message: impl Into<String>) -> Rung<T> {
    Err(Need::Person(cause, message.into()))
}

impl<'a> Ladder<'a> {
    /// The status that people have given the branch, if they have taken it over.
    pub(super) fn out_of_our_hands(&self) -> Rung<Option<Status>> {
        let delivery = &self.session.delivery;
        if let Some(why) = &delivery.unreachable {
            return person(Cause::Fault, why);
        }
        if delivery.seen.as_ref().is_some_and(|seen| seen.state == PullState::Closed) {
            return person(Cause::Closed, "the pull request was closed without merging");
        }
        if delivery.rewritten {
            let branch = self.session.charter.remote_branch();
            return person(Cause::Rewritten, format!("someone rewrote or deleted `{branch}`"));
        }
        Ok(delivery.queued.then_some(Status::Queued))
    }

    /// The remote branch is at `head`.
    pub(super) fn pushed(&self, head: &Revision) -> Rung<&'a Pushed> {
        let delivery = &self.session.delivery;
        if let Some(pushed) = delivery.pushed_as(head) {
            return Ok(pushed);
        }
        if delivery.pull_request.is_some() {
            self.observed()?;
        }
        let pushed = delivery.pushed.as_ref().map(|pushed| pushed.commit.clone());
        errand(Errand::Push { head: head.commit.clone(), pushed })
    }

    /// The host has been asked since the last job.
    pub(super) fn observed(&self) -> Rung<&'a Observation> {
        self.session.delivery.seen.as_ref().ok_or(Need::Host)
    }

    /// Waits for the host to show something else, but not for ever.
    fn wait<T>(&self, pushed: &Pushed, problem: &str) -> Rung<T> {
        let since = pushed.since.max(self.session.delivery.waiting_since);
        if self.now.duration_since(since) < CHECKS_TIMEOUT {
            return Err(Need::Host);
        }
        person(Cause::Checks, format!("after {CHECKS_TIMEOUT:#}, {problem}"))
    }

    /// The pull request is at `head`, which has passed its checks and its review.
    pub(super) fn in_review(&self, head: &Revision) -> Rung<Status> {
        let (delivery, ci) = (&self.session.delivery, &self.policy.ci);
        self.described(head, false)?;
        if let Some(Answer { to, commit, text }) = delivery.answers.front().cloned() {
            return errand(Errand::Reply { to, commit, text });
        }
        let (seen, pushed) = (self.observed()?, self.pushed(head)?);
        if seen.ci.commit != head.commit {
            return self.wait(pushed, "the host still shows the checks of another commit");
        }
        // Checks may never start on a pull request that conflicts, so this comes first.
        if let Some(target) = &seen.conflict {
            if delivery.merged_target.as_ref() == Some(target) {
                return self.wait(pushed, "the host still reports a conflict that is resolved");
            }
            self.awake(ci.wake_on_conflict, "the pull request conflicts with its target")?;
            let commits = vec![head.commit.clone(), target.clone()];
            return Err(Work::Merge { commits, target: Some(target.clone()) }.into());
        }
        self.checked(pushed, seen)?;
        self.awake(ci.wake_on_success, "the checks have passed")?;
        self.vetted(head)?;
        self.described(head, true)?;
        if !delivery.held.is_empty() {
            return person(Cause::Asleep, "there are new review comments");
        }
        Ok(Status::InReview)
    }

    /// The pull request exists, and its description is about `head`.
    fn described(&self, head: &Revision, ready: bool) -> Rung {
        let is_someone_elses = matches!(self.session.charter.source, Source::PullRequest { .. });
        match &self.session.delivery.described {
            _ if is_someone_elses => Ok(()),
            Some((commit, was_ready)) if *commit == head.commit && *was_ready >= ready => Ok(()),
            _ => errand(Errand::Publish { head: head.commit.clone(), ready }),
        }
    }

    /// The checks have passed, or a person has accepted that there are none.
    fn checked(&self, pushed: &Pushed, seen: &Observation) -> Rung {
        let (delivery, ci) = (&self.session.delivery, &seen.ci);
        let failed: Vec<_> = ci.required_in(CheckState::Failed).cloned().collect();
        let is_stale =
            |check: &Check| check.job.is_some_and(|job| pushed.rerun_jobs.contains(&job));
        match ci.status {
            CiStatus::Passed => Ok(()),
            CiStatus::Failed if !failed.iter().any(is_stale) => {
                self.mend(pushed, failed, seen.can_rerun)
            }
            CiStatus::Failed | CiStatus::Running | CiStatus::Settling => {
                self.wait(pushed, "the checks have not ended")
            }
            CiStatus::NoChecks if delivery.accepted_without_ci => Ok(()),
            CiStatus::NoChecks => person(Cause::NoCi, "no check has run on the pull request"),
            CiStatus::Missing => {
                let names = ci.missing.join(", ");
                person(Cause::Checks, format!("required checks have not reported: {names}"))
            }
            CiStatus::Unreadable => {
                let why = ci.hidden.as_deref().unwrap_or_default();
                person(Cause::Checks, format!("the checks cannot be read: {why}"))
            }
        }
    }

    /// Runs failed checks again if they look like a flake, and has the code repaired if not.
    fn mend(&self, pushed: &Pushed, failed: Vec<Check>, can_rerun: bool) -> Rung {
        let names: Vec<_> = failed.iter().map(|check| check.name.as_str()).collect();
        let event = format!("required checks failed: {}", names.join(", "));
        self.awake(self.policy.ci.wake_on_failure, &event)?;
        let Some(logs) = pushed.logs.clone() else { return errand(Errand::ReadLogs(failed)) };

        let head = pushed.commit.clone();
        let may_rerun = can_rerun
            && pushed.reruns < self.policy.ci.reruns
            && failed.iter().all(|check| check.job.is_some());
        match pushed.is_flake {
            Some(true) if may_rerun => errand(Errand::Rerun { head, checks: failed }),
            None if may_rerun && let Ok(agent) = self.judge(Role::Triage, &[]) => {
                Err(Work::Triage { agent, head, logs }.into())
            }
            _ => self.write(Brief::Checks(logs)),
        }
    }

    /// An agent may be woken for `event`, whose `wake_on_*` setting is `switch`.
    pub(super) fn awake(&self, switch: bool, event: &str) -> Rung {
        let Delivery { pushed, failing, told_of_giving_up, .. } = &self.session.delivery;
        let Some(pushed) = pushed else { return Ok(()) };
        if *failing >= self.policy.ci.max_failing_commits.max(1) {
            if !told_of_giving_up {
                return errand(Errand::GiveUp { head: pushed.commit.clone(), attempts: *failing });
            }
            let message = format!("{event}; no agent is woken after {failing} failures in a row");
            return person(Cause::GaveUp, message);
        }
        if switch || pushed.woken { Ok(()) } else { person(Cause::Asleep, event) }
    }
}
