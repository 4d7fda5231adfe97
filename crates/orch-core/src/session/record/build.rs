//! Reading a [`SessionRecord`] off a session.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Round, SCHEMA, SessionRecord, Spending, TaskRecord, TaskStatus};
use crate::{
    gate::{GateKind, GateOutcome, GateResult},
    plan::Task,
    session::{
        JobId, JobRecord, Lane, Outcome, Scope, Session, Status, Work, gating::Failure,
        ladder::Need,
    },
};

impl Session {
    /// The session as it stands at `now`.
    pub fn record(&self, now: Timestamp) -> SessionRecord {
        let agenda = self.agenda(now);
        let head = self.integration.head.as_ref().map(|head| head.commit.clone());
        let mut rounds: HashMap<&Lane, Vec<Round>> = HashMap::new();
        for record in &self.jobs {
            rounds.entry(&record.job.lane).or_default().extend(round(record));
        }
        let mut rounds_of = |lane: &Lane| rounds.remove(lane).unwrap_or_default();

        let planned = self.plan().into_iter().flat_map(|plan| &plan.tasks);
        let tasks = planned.zip(self.task_statuses(now)).map(|(task, status)| {
            self.task_record(task, status, rounds_of(&Lane::Task(task.id.clone())))
        });
        let names =
            |tasks: Vec<usize>| tasks.iter().map(|&it| self.planned(it).id.clone()).collect();
        let culprits = self.ladder(Lane::Integration, now).culprits();

        let mut record = SessionRecord {
            schema: SCHEMA,
            id: self.charter.id.clone(),
            status: agenda.status,
            halts: agenda.halts,
            next: Vec::new(),
            goal: self.charter.goal.clone(),
            opened_at: self.opened_at,
            updated_at: self.updated_at,
            base: self.charter.base.commit.clone(),
            branch: self.branch(&Lane::Integration).map(|(name, _)| name),
            usage: self.usage,
            spending: self.spending(),
            plan: self.plan().cloned(),
            tasks: tasks.collect(),
            gates: self.gates_on_head(),
            culprits: culprits.into_iter().map(names).collect(),
            reviews: rounds_of(&Lane::Integration),
            audit: self.audit.clone().filter(|audit| Some(&audit.commit) == head.as_ref()),
            pull_request: self.delivery.pull_request.clone(),
            checks: self.delivery.checks.clone().filter(|ci| Some(&ci.commit) == head.as_ref()),
            warnings: Vec::new(),
            isolation: self.charter.isolation.clone(),
            steps: (1..=self.jobs.len()).filter_map(|number| self.step(JobId(number))).collect(),
            head,
        };
        record.warnings = self.warnings_on(&record);
        record.next = record.hints();
        record
    }

    fn task_statuses(&self, now: Timestamp) -> Vec<TaskStatus> {
        let mut statuses = vec![TaskStatus::Pending; self.plan().map_or(0, |it| it.tasks.len())];
        let Some(graph) = &self.graph else { return statuses };
        let writing = self.writing();
        for &task in &graph.order {
            let track = &self.tasks[task];
            let is_stuck =
                |&it: &usize| matches!(statuses[it], TaskStatus::Failed | TaskStatus::Blocked);
            let has_started = track.running.is_some() || track.last_turn.is_some();
            statuses[task] = match self.task_need(graph, task, now, &writing) {
                _ if track.withdrawn => TaskStatus::Skipped,
                _ if track.approved => TaskStatus::Approved,
                _ if track.skipped => TaskStatus::Skipped,
                Some(Need::Person(cause, _)) if cause.status() == Status::Failed => {
                    TaskStatus::Failed
                }
                Some(Need::Person(..)) => TaskStatus::Blocked,
                None if graph.after[task].iter().any(is_stuck) => TaskStatus::Blocked,
                _ if has_started && self.stopped.is_none() => TaskStatus::Running,
                _ => TaskStatus::Pending,
            };
        }
        statuses
    }

    fn task_record(&self, task: &Task, status: TaskStatus, reviews: Vec<Round>) -> TaskRecord {
        let lane = Lane::Task(task.id.clone());
        let track = self.track(&lane);
        let (branch, commit) = self.branch(&lane).unzip();
        let files = track.and_then(|it| it.verdict.as_ref()).map(|verdict| &verdict.review.files);
        let gated = track.and_then(|it| it.head.as_ref()).zip(self.task_scope());
        let gates = gated.and_then(|(head, scope)| self.results(head, &scope));
        TaskRecord {
            id: task.id.clone(),
            title: task.headline().to_owned(),
            status,
            after: task.after.clone(),
            branch,
            commit: commit.cloned(),
            rounds: track.map_or(0, |track| track.rounds),
            author: track.and_then(|it| it.last_turn.as_ref()).map(|turn| turn.agent.name.clone()),
            reviewer: reviews.last().map(|round| round.reviewer.name.clone()),
            files: files.into_iter().flatten().map(|file| file.path.clone()).collect(),
            gates: gates.unwrap_or_default().to_vec(),
            reviews,
        }
    }

    fn gates_on_head(&self) -> Vec<GateResult> {
        let Some(head) = &self.integration.head else { return Vec::new() };
        match self.gates.get(&(head.tree.clone(), Scope::Integration)) {
            // An empty list would pass any script that asks whether every gate passed.
            Some(results) if results.is_empty() => vec![GateResult {
                name: "tests".to_owned(),
                command: String::new(),
                kind: GateKind::Test,
                tree: head.tree.clone(),
                outcome: GateOutcome::Unverified,
                reason: Some("no test command is set, and no gate was detected".to_owned()),
                problem: None,
                flaky: false,
                duration_ms: 0,
                excerpt: None,
                log: None,
            }],
            results => results.into_iter().flatten().map(|gate| self.explained(gate)).collect(),
        }
    }

    fn explained(&self, gate: &GateResult) -> GateResult {
        let old = self.is_old(gate).then(|| "old: the same errors as on the base".to_owned());
        GateResult { reason: old.or_else(|| gate.reason.clone()), ..gate.clone() }
    }

    pub(super) fn is_old(&self, gate: &GateResult) -> bool {
        gate.outcome == GateOutcome::Failed
            && Failure::of(gate, self.baseline(&Scope::Integration)) == Failure::Old
    }

    fn spending(&self) -> Spending {
        let mut spending = Spending::default();
        for JobRecord { job, finished, .. } in &self.jobs {
            if let (Some((agent, role)), Some((_, report))) = (job.work.agent(), finished) {
                *spending.by_task.entry(job.lane.to_string()).or_default() += report.usage;
                *spending.by_agent.entry(agent.name.clone()).or_default() += report.usage;
                *spending.by_role.entry(role).or_default() += report.usage;
            }
        }
        spending
    }
}

fn round(JobRecord { job, finished, .. }: &JobRecord) -> Option<Round> {
    let (Work::Review(reading), Outcome::Reviewed(review)) =
        (&job.work, &finished.as_ref()?.1.outcome)
    else {
        return None;
    };
    Some(Round {
        commit: reading.head.clone(),
        authors: reading.authors.clone(),
        purposes: reading.purposes.clone(),
        reviewer: review.reviewers.first().unwrap_or(&reading.agent).clone(),
        recommendation: review.recommendation,
        rating: review.rating,
        summary: review.summary.clone(),
        findings: review.findings.clone(),
    })
}
