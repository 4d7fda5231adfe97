//! The rungs that every lane shares: planned, written, gated and reviewed.

use jiff::Timestamp;

use super::{
    Brief, Cause, Lane, Planning, Reading, Scope, Session, Turn, Work,
    track::{Track, Verdict},
};
use crate::{
    agent::{Identity, Role},
    gate::{GateOutcome, GateResult},
    id::{CommitId, Revision},
    policy::{Policy, Strictness},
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

    /// The gates that a task must pass before its review.
    pub(super) fn task_scope(&self) -> Option<Scope> {
        let gates = &self.charter.policy.gates;
        // One command on one tree has one result, whichever setting asks for it.
        let is_shared = gates.task_test_command == gates.integration_test_command;
        let scope = if is_shared { Scope::Integration } else { Scope::Task };
        gates.task_test_command.is_some().then_some(scope)
    }

    /// The gate among `results` that could not run, if the policy stops the session for that.
    pub(super) fn stopping_gate<'a>(&self, results: &'a [GateResult]) -> Option<&'a GateResult> {
        let is_strict = self.charter.policy.gates.integration_gate_policy == Strictness::Strict;
        results.iter().find(|gate| is_strict && gate.outcome == GateOutcome::Unverified)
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
        if let Some(scope) = self.session.task_scope() {
            let failed = self.failing_gates(head, scope)?;
            if !failed.is_empty() {
                self.may_repair(Cause::Gates, || gates_fail(&failed))?;
                return self.write(Brief::Gates { failed, old: Vec::new(), culprits: Vec::new() });
            }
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
        match self.session.gates.get(&(revision.tree.clone(), scope.clone())) {
            Some(results) => Ok(results),
            None => Err(Work::Gates { revision: revision.clone(), scope }.into()),
        }
    }

    /// The gates have run on `head`, as far as the policy demands; these are the ones that failed.
    pub(super) fn failing_gates(&self, head: &Revision, scope: Scope) -> Rung<Vec<GateResult>> {
        let results = self.gates(head, scope)?;
        if let Some(gate) = self.session.stopping_gate(results) {
            let reason = gate.reason.as_deref().unwrap_or("its toolchain is missing");
            let message = format!("the gate `{}` cannot run: {reason}", gate.name);
            return Err(Need::Person(Cause::Toolchain, message));
        }
        Ok(results.iter().filter(|gate| gate.outcome == GateOutcome::Failed).cloned().collect())
    }

    /// An independent model has passed `head`.
    pub(super) fn reviewed(&self, head: &Revision) -> Rung<&'a Review> {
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

    /// A repair is left.
    pub(super) fn may_repair(&self, cause: Cause, problem: impl FnOnce() -> String) -> Rung {
        match self.track.repairs {
            done if done < self.policy.session.max_repair_rounds => Ok(()),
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
            (Lane::Task(_), Brief::Task | Brief::Findings { .. }) => Role::Implement,
            _ => Role::Repair,
        };
        let agent = self.writer(role)?;
        let Track { draft, last_turn, idle_turns, .. } = self.track;
        let draft = draft.as_ref().filter(|draft| draft.agent == agent && draft.parents == parents);
        let last_turn = last_turn.as_ref().filter(|turn| turn.agent == agent);
        let turn = Turn {
            draft: draft.map(|draft| draft.commit.clone()),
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

pub(super) fn gates_fail(failed: &[GateResult]) -> String {
    let names: Vec<_> = failed.iter().map(|gate| format!("`{}`", gate.name)).collect();
    match &names[..] {
        [name] => format!("the gate {name} fails"),
        _ => format!("the gates {} fail", names.join(", ")),
    }
}
