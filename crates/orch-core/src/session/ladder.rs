//! The rungs that every lane shares: planned, written, gated and reviewed.

use jiff::Timestamp;

use super::{
    Brief, Cause, Lane, Planning, Reading, Scope, Session, Turn, Work,
    track::{Track, Verdict},
};
use crate::{
    agent::{Identity, Role},
    gate::GateResult,
    id::{CommitId, Revision},
    policy::Policy,
    review::{Review, Severity},
    text::clip,
};

/// What a lane lacks.
#[derive(Debug)]
pub(super) enum Need {
    Job(Box<Work>),
    /// The end of a job that is running, in this lane or another.
    Busy,
    /// A quota's reset.
    Until(Timestamp),
    /// News from the code host.
    Host,
    Person(Cause, String),
}

impl From<Work> for Need {
    fn from(work: Work) -> Self {
        Self::Job(Box::new(work))
    }
}

/// Either what a rung establishes, or what it would take.
pub(super) type Rung<T = ()> = Result<T, Need>;

/// One lane of a session, at one moment.
pub(super) struct Ladder<'a> {
    pub(super) session: &'a Session,
    pub(super) policy: &'a Policy,
    pub(super) lane: Lane,
    pub(super) track: &'a Track,
    pub(super) now: Timestamp,
    /// The agents that are writing in other lanes, or are about to.
    pub(super) colleagues: &'a [Identity],
}

impl Session {
    pub(super) fn ladder(&self, lane: Lane, now: Timestamp) -> Ladder<'_> {
        let track = self.track(&lane).expect("the session names only its own lanes");
        Ladder { session: self, policy: &self.charter.policy, lane, track, now, colleagues: &[] }
    }
}

impl<'a> Ladder<'a> {
    /// The lane is free to start a job.
    pub(super) fn free(&self) -> Rung {
        match (&self.track.running, &self.track.fault) {
            (Some(_), _) => Err(Need::Busy),
            (None, Some(fault)) => Err(Need::Person(Cause::Fault, fault.clone())),
            (None, None) => Ok(()),
        }
    }

    /// There is a plan that takes in all that people have said of it.
    pub(super) fn planned(&self) -> Rung {
        self.free()?;
        let Session { plan, notes, notes_planned, .. } = self.session;
        if plan.is_some() && notes.len() == *notes_planned {
            return Ok(());
        }
        let (previous, notes) = (plan.as_deref().cloned(), notes.clone());
        Err(Work::Plan(Planning { agent: self.planner()?, previous, notes }).into())
    }

    /// The task, which starts from `parents`, is written, gated and approved.
    pub(super) fn task_approved(&self, parents: Vec<CommitId>) -> Rung {
        self.free()?;
        let Some(head) = &self.track.head else {
            self.still_trying("changed nothing")?;
            return self.write_on(parents, Brief::Task);
        };
        self.restored(self.compared(head)?)?;
        if let Some(scope) = self.session.task_scope() {
            self.gated(head, scope)?;
        }
        let review = self.reviewed(head)?;
        let has_warnings = review.open_findings().any(|finding| finding.severity > Severity::Info);
        if has_warnings && !self.track.polished && self.has_a_round_left() {
            return self.write(findings(review));
        }
        Ok(())
    }

    /// The gates have run on `revision`.
    pub(super) fn gates(&self, revision: &Revision, scope: Scope) -> Rung<&'a [GateResult]> {
        match self.session.results(revision, &scope) {
            Some(results) => Ok(results),
            None => Err(Work::Gates { revision: revision.clone(), scope }.into()),
        }
    }

    /// An independent model has passed `head`.
    pub(super) fn reviewed(&self, head: &Revision) -> Rung<&'a Review> {
        if let Some(why) = &self.track.too_large {
            return self.shrink(why);
        }
        let Track { verdict, trusted, authors, purposes, last_turn, .. } = self.track;
        let stands = |verdict: &&Verdict| verdict.commit == head.commit && !verdict.answered;
        let Some(Verdict { review, .. }) = verdict.as_ref().filter(stands) else {
            let reading = Reading {
                agent: self.judge(Role::Review, authors)?,
                trusted: trusted.clone(),
                head: head.commit.clone(),
                authors: authors.clone(),
                purposes: purposes.clone(),
                notes: self.session.notes.clone(),
                earlier: verdict.as_ref().map(|verdict| verdict.job),
                reply: verdict.as_ref().and(last_turn.as_ref()).map(|turn| turn.reply.clone()),
            };
            return Err(Work::Review(reading).into());
        };
        if passes(review) {
            Ok(review)
        } else if self.has_a_round_left() {
            self.write(findings(review))
        } else {
            let worst = review.open_findings().next().map_or(&review.summary, |found| &found.title);
            let rounds = self.track.rounds;
            let message = format!("round {rounds} of review still asks for changes: {worst}");
            Err(Need::Person(Cause::Review, message))
        }
    }

    fn has_a_round_left(&self) -> bool {
        self.track.rounds - self.track.rounds_forgiven < self.policy.session.max_review_rounds.get()
    }

    /// Sends work that is too large to review back to its author, if that is one of our agents.
    fn shrink<T>(&self, why: &str) -> Rung<T> {
        let is_ours = !self.session.tasks.is_empty() && !self.track.authors.is_empty();
        if !(is_ours && self.has_a_round_left() || self.track.has_leave_to_shrink) {
            return Err(Need::Person(Cause::TooLarge, why.to_owned()));
        }
        // A task starts over from its files, so that what they lose is not in its history either.
        let parents = match self.lane {
            Lane::Task(_) => self.track.trusted.clone(),
            _ => self.track.parents(),
        };
        self.write_on(parents, Brief::Shrink(why.to_owned()))
    }

    /// A repair is left for a problem of this kind. What the work did not cause gets few or none,
    /// until a person asks for them.
    pub(super) fn may_repair(&self, cause: Cause, problem: impl FnOnce() -> String) -> Rung {
        let most = self.policy.session.max_repair_rounds;
        let most = match cause {
            _ if self.track.has_leave_to_repair => most.max(1),
            Cause::Setup | Cause::NoTests => 0,
            Cause::RedBase => most.min(1),
            _ => most,
        };
        match self.track.repairs {
            done if done < most => Ok(()),
            0 => Err(Need::Person(cause, problem())),
            1 => Err(Need::Person(cause, format!("after 1 repair, {}", problem()))),
            done => Err(Need::Person(cause, format!("after {done} repairs, {}", problem()))),
        }
    }

    /// The author has not yet come back empty-handed too often.
    pub(super) fn still_trying(&self, shortfall: &str) -> Rung {
        let turns = self.track.idle_turns;
        match &self.track.last_turn {
            Some(last) if turns >= self.policy.session.max_review_rounds.get() => {
                let (name, reply) = (&last.agent.name, clip(last.reply.trim(), 600));
                let message = format!("{name} {shortfall} by turn {turns}, and said: {reply}");
                Err(Need::Person(Cause::NoChange, message))
            }
            _ => Ok(()),
        }
    }

    /// Asks for a turn on the lane's commit. Like every request for a job, this is always `Err`.
    pub(super) fn write<T>(&self, brief: Brief) -> Rung<T> {
        self.write_on(self.track.parents(), brief)
    }

    pub(super) fn write_on<T>(&self, parents: Vec<CommitId>, brief: Brief) -> Rung<T> {
        if self.session.delivery.pull_request.is_some() {
            // Someone may have pushed since the last job; their commits come first.
            self.observed()?;
        }
        let role = match (&self.lane, &brief) {
            (Lane::Task(_), Brief::Task | Brief::Findings { .. } | Brief::Shrink(_)) => {
                Role::Implement
            }
            _ => Role::Repair,
        };
        let agent = self.writer(role)?;
        let Track { head, draft, last_turn, idle_turns, .. } = self.track;
        let draft = draft.as_ref().filter(|draft| draft.agent == agent && draft.parents == parents);
        let replaced = head.as_ref().map(|head| &head.commit).filter(|it| !parents.contains(it));
        let last_turn = last_turn.as_ref().filter(|turn| turn.agent == agent);
        let turn = Turn {
            draft: draft.map(|draft| &draft.commit).or(replaced).cloned(),
            conversation: last_turn.and_then(|turn| turn.conversation.clone()),
            notes: self.session.notes.clone(),
            idle_turns: *idle_turns,
            agent,
            role,
            parents,
            brief,
        };
        Err(Work::Write(turn).into())
    }
}

/// Findings of an earlier round can give an empty change a verdict, but it has done no task.
fn passes(review: &Review) -> bool {
    review.passes() && !review.files.is_empty()
}

fn findings(review: &Review) -> Brief {
    let mut remarks =
        Vec::from_iter([&review.summary].into_iter().chain(&review.concerns).cloned());
    if review.files.is_empty() {
        remarks = vec!["Your edits cancel out: nothing is left to review.".to_owned()];
    }
    let findings = review.open_findings().cloned().collect();
    Brief::Findings { blocking: !passes(review), remarks, findings }
}
