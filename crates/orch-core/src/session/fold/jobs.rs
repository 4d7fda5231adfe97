//! What the start and the end of a job change.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    agent::{AgentFailure, FailureKind, Identity, Independence},
    gate::GateOutcome,
    id::{CommitId, Revision},
    review::ReviewStatus,
    session::{
        Edit, Job, JobId, JobRecord, JournalError, Lane, Outcome, Reading, Report, Scope, Session,
        Warning, WarningKind, Work,
        track::{Comparison, Track, Verdict, add_new},
    },
};

impl Session {
    pub(super) fn start(&mut self, at: Timestamp, id: JobId, job: Job) -> Result<(), JournalError> {
        let is_next = id == self.next_job_id();
        let track = self.track_mut(&job.lane).filter(|track| is_next && track.running.is_none());
        track.ok_or(JournalError::Misplaced(id))?.running = Some(id);
        self.jobs.push(JobRecord { job, started_at: at, finished: None });
        Ok(())
    }

    pub(super) fn finish(
        &mut self,
        at: Timestamp,
        id: JobId,
        mut report: Report,
    ) -> Result<(), JournalError> {
        let record = self.job(id).filter(|record| record.finished.is_none());
        let job = record.ok_or(JournalError::Misplaced(id))?.job.clone();
        if let Some(objection) = self.objection(&job, &report.outcome) {
            let failure = AgentFailure::new(FailureKind::Unusable, objection);
            report.outcome = Outcome::AgentFailed { failure, draft: None };
        }
        self.usage += report.usage;
        self.warnings.extend_from_slice(&report.warnings);

        // The job is of no use if its task was skipped, or its gates were changed, while it ran.
        if self.track_of(&job).running.take_if(|running| *running == id).is_some() {
            self.take_outcome(at, id, &job, &report.outcome)?;
            match &job.lane {
                Lane::Task(task) => self.approve_if_ready(at, self.task_index[task]),
                Lane::Integration => self.note_delivery(at, &job.work, &report.outcome),
                Lane::Plan | Lane::Base => {}
            }
        }
        self.jobs[id.0 - 1].finished = Some((at, report));
        Ok(())
    }

    /// Why a judgement does not count, although its agent gave one.
    fn objection(&self, job: &Job, outcome: &Outcome) -> Option<String> {
        let (judges, authors, asked, judged) = match (&job.work, outcome) {
            (_, Outcome::Reviewed(review)) if review.status != ReviewStatus::Completed => {
                return Some(format!("the review is {}", review.status));
            }
            (_, Outcome::Audited(audit)) if audit.requirements.is_empty() => {
                return Some("the audit names no requirement".to_owned());
            }
            (Work::Review(Reading { authors, head, .. }), Outcome::Reviewed(review)) => {
                (&review.reviewers[..], authors, head, review.head.as_ref().unwrap_or(head))
            }
            (Work::Audit { head, .. }, Outcome::Audited(audit)) => {
                (std::slice::from_ref(&audit.auditor), &self.authors, head, &audit.commit)
            }
            _ => return None,
        };
        if judged != asked {
            return Some(format!("the answer is about {}, not {}", judged.short(), asked.short()));
        }
        let is_author =
            |judge: &&Identity| judge.independence_from_all(authors) == Independence::None;
        let judge = judges.iter().find(is_author)?;
        Some(format!("{judge} answered with a model that wrote the code"))
    }

    fn take_outcome(
        &mut self,
        at: Timestamp,
        id: JobId,
        job: &Job,
        outcome: &Outcome,
    ) -> Result<(), JournalError> {
        if !matches!(outcome, Outcome::AgentFailed { .. }) {
            self.track_of(job).failures.clear();
        }
        match (&job.work, outcome) {
            (_, Outcome::Fault(message)) => self.track_of(job).fault = Some(message.clone()),
            (_, Outcome::AgentFailed { failure, draft }) => {
                self.note_failure(at, job, failure, draft.as_ref());
            }
            (Work::Plan(planning), Outcome::Planned(plan)) => {
                let plan = Arc::new(plan.clone());
                self.notes_planned = planning.notes.len();
                self.plan = Some(Arc::clone(&plan));
                let is_current = self.notes_planned == self.notes.len();
                if self.charter.policy.session.auto_approve_plan && is_current {
                    self.adopt(plan)?;
                }
            }
            (Work::Write(turn), Outcome::Written(written)) => {
                if written.edit != Edit::Nothing {
                    add_new(&mut self.authors, [&turn.agent, &written.author]);
                }
                self.track_of(job).record_turn(turn, written);
            }
            (Work::Review(reading), Outcome::Reviewed(review)) => {
                let track = self.track_of(job);
                let (commit, review) = (reading.head.clone(), Arc::clone(review));
                // With no files in it, the head's tree is that of the trusted commits.
                let passes = review.passes() || review.files.is_empty();
                track.rounds += 1;
                track.verdict = Some(Verdict { job: id, commit, review, answered: false });
                if passes && job.lane == Lane::Integration {
                    track.accept();
                }
            }
            (Work::Review(_), Outcome::TooLarge(why)) => {
                let track = self.track_of(job);
                track.rounds += 1;
                track.too_large = Some(why.clone());
            }
            (Work::Compare { head, .. }, Outcome::Undone(undone)) => {
                let comparison = Comparison { commit: head.clone(), undone: undone.clone() };
                self.note_comparison(&job.lane, comparison);
            }
            (Work::Merge { commits, target }, Outcome::Merged { revision, conflicts }) => {
                let track = &mut self.integration;
                if track.head.is_none() {
                    // The search for culprits starts from this very merge.
                    self.probes.insert(commits.clone(), clean(revision, conflicts));
                }
                if let Some(target) = target {
                    track.incoming.push(target.clone());
                    add_new(&mut track.trusted, [target]);
                    self.delivery.upstream = target.clone();
                    self.delivery.merged_target = Some(target.clone());
                }
                if conflicts.is_empty() {
                    track.advance(commits, revision);
                } else {
                    (track.conflicted, track.idle_turns) = (true, 0);
                }
            }
            (Work::Probe(commits), Outcome::Merged { revision, conflicts }) => {
                self.probes.insert(commits.clone(), clean(revision, conflicts));
            }
            (Work::Gates { revision, scope }, Outcome::Gated(results)) => {
                let is_whole = job.lane == Lane::Integration && *scope == Scope::Integration;
                if is_whole && self.stopping_gate(results).is_none() {
                    let failed = results.iter().filter(|gate| gate.outcome == GateOutcome::Failed);
                    self.first_failures.get_or_insert(failed.map(|it| it.name.clone()).collect());
                }
                self.gates.insert((revision.tree.clone(), scope.clone()), results.clone());
            }
            (Work::Audit { .. }, Outcome::Audited(audit)) => self.audit = Some(audit.clone()),
            (Work::Triage { .. }, Outcome::Triaged { .. }) | (Work::Errand(_), _) => {}
            _ => return Err(JournalError::Misplaced(id)),
        }
        Ok(())
    }

    fn note_failure(
        &mut self,
        at: Timestamp,
        job: &Job,
        failure: &AgentFailure,
        draft: Option<&CommitId>,
    ) {
        let Some((agent, role)) = job.work.agent() else { return };
        let message = format!("{} failed to {role} in {}: {failure}", agent.name, job.lane);
        self.warnings.push(Warning::new(WarningKind::AgentFailed, message));
        self.staff.note_failure(at, &agent.name, failure);
        let track = self.track_of(job);
        track.failures.push((agent.name.clone(), failure.clone()));
        if let (Work::Write(turn), Some(draft)) = (&job.work, draft) {
            track.keep_draft(turn, draft);
        }
    }

    /// Approval is stored, where all else is derived, so that it can never be taken back.
    pub(super) fn approve_if_ready(&mut self, at: Timestamp, task: usize) {
        let is_ready = self.tasks[task].head.is_some()
            && !self.tasks[task].skipped
            && self.ladder(self.lane_of(task), at).task_approved(Vec::new()).is_ok();
        self.tasks[task].approved |= is_ready;
    }

    fn track_of(&mut self, job: &Job) -> &mut Track {
        self.track_mut(&job.lane).expect("the job was started in this lane")
    }
}

fn clean(merge: &Revision, conflicts: &[String]) -> Option<Revision> {
    conflicts.is_empty().then(|| merge.clone())
}
