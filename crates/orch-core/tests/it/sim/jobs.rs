//! Scripted agents and gates. Each does its job well, unless a [`Twist`] says otherwise.

use std::sync::Arc;

use jiff::SignedDuration;
use orch_core::{
    agent::{AgentFailure, FailureKind, Identity, Usage},
    gate::{GateKind, GateOutcome, GateProblem, GateResult},
    id::{CommitId, Revision},
    review::{Coverage, Digest, FileRecord, Finding, Review, ReviewStatus, Severity},
    session::{
        Audit, Brief, Contribution, Edit, Fulfilment, Job, Outcome, Reading, Report, Requirement,
        Scope, Turn, Work, Written,
    },
};

use super::{Mark, Sim};

/// Kinds of defect, beside those that are named after the gate or check that they fail.
pub(crate) mod defect {
    pub(crate) const SETUP: &str = "set-up";
    /// The test command cannot start.
    pub(crate) const NO_START: &str = "start";
    pub(crate) const NO_TESTS: &str = "no tests";
    /// The change is too large to review.
    pub(crate) const SIZE: &str = "size";
    /// A task's work is gone.
    pub(crate) const UNDONE: &str = "undone";
    pub(super) const OF_GATES: [&str; 5] = ["build", "test", SETUP, NO_START, NO_TESTS];
}

/// A way for a job to go other than well.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Twist {
    /// The agent fails. A writer leaves a draft.
    Fails(FailureKind),
    /// The agent is out of quota for this many seconds.
    Quota(i64),
    /// git or the disk fails.
    Fault,
    /// The writer changes nothing.
    Idle,
    /// The writer leaves conflict markers.
    Markers,
    /// The writer's edit mends nothing.
    Futile,
    /// The writer's edit breaks this gate or check.
    Breaks(&'static str),
    /// Another model answers than was asked for. For a judge, it is one of the authors.
    Impostor,
    /// The judgement is about another commit.
    Astray,
    /// The reviewer leaves a file unread, or the auditor finds no requirement.
    Unread,
    /// The reviewer has a finding.
    Finds(Severity),
    /// The reviewer is shown no change, and a warning is still open.
    Undone,
    /// The auditor gives this answer.
    Answers(Fulfilment),
    /// A gate fails for no reason, or the triage says that a check did.
    Flake,
}

impl Twist {
    /// The twists that `work` can take, the likelier ones repeated.
    pub(super) fn all_for(work: &Work) -> Vec<Self> {
        use {FailureKind as Kind, Twist::*};
        let own: &[Self] = match work {
            Work::Write(_) => &[Idle, Markers, Futile, Breaks("test"), Breaks("ci"), Impostor],
            Work::Review(_) => {
                let (blocks, warns) = (Finds(Severity::Critical), Finds(Severity::Warning));
                &[blocks, blocks, blocks, warns, warns, Impostor, Astray, Unread]
            }
            Work::Audit { .. } => {
                let (unmet, unsure) = (Fulfilment::NotMet, Fulfilment::CannotTell);
                &[Answers(unmet), Answers(unmet), Answers(unsure), Impostor, Astray, Unread]
            }
            Work::Gates { .. } | Work::Triage { .. } => &[Flake, Flake],
            Work::Plan(_)
            | Work::Merge { .. }
            | Work::Probe(_)
            | Work::Compare { .. }
            | Work::Errand(_) => &[],
        };
        let mut twists = own.repeat(5);
        if let Work::Write(turn) = work {
            twists.extend([defect::SETUP, defect::NO_TESTS, defect::SIZE].map(Breaks));
            let is_a_repair = matches!(turn.brief, Brief::Gates { .. } | Brief::Conflict);
            twists.extend([Breaks(defect::UNDONE); 5].into_iter().filter(|_| is_a_repair));
        }
        twists.push(Fault);
        if work.agent().is_some() {
            let kinds = [Kind::Crashed, Kind::Stalled, Kind::Overloaded, Kind::ContextOverflow];
            twists.extend(kinds.map(Fails));
            twists.extend([Kind::NotLoggedIn, Kind::Quota { resets_at: None }].map(Fails));
            twists.extend([Quota(-5), Quota(600)]);
        }
        twists
    }
}

impl Sim {
    pub(super) fn perform(&mut self, job: &Job, twist: Option<Twist>) -> Report {
        let outcome = match (twist, &job.work) {
            (Some(Twist::Fault), _) => Outcome::Fault("the disk is full".to_owned()),
            (Some(Twist::Fails(kind)), work) => self.fail(work, kind),
            (Some(Twist::Quota(seconds)), work) => {
                let resets_at = Some(self.now() + SignedDuration::from_secs(seconds));
                self.fail(work, FailureKind::Quota { resets_at })
            }
            (_, Work::Plan(_)) => Outcome::Planned(self.proposal.clone()),
            (_, Work::Write(turn)) => self.write(job, turn, twist),
            (_, Work::Review(reading)) => self.review(reading, twist),
            (_, Work::Merge { commits, .. } | Work::Probe(commits)) => {
                let (revision, conflicts) = self.repo.merge(commits);
                Outcome::Merged { revision, conflicts }
            }
            (_, Work::Compare { head, tasks, .. }) => self.compare(head, tasks),
            (_, Work::Gates { revision, scope }) => self.gate(revision, scope, twist),
            (_, Work::Audit { agent, base, head }) => self.audit(agent, base, head, twist),
            (_, Work::Triage { .. }) => {
                Outcome::Triaged { flake: twist == Some(Twist::Flake), reason: String::new() }
            }
            (_, Work::Errand(errand)) => self.host.errand(&self.repo, self.clock, errand),
        };
        let call = Usage { calls: 1, input_tokens: 1000, cost_usd: Some(0.25), ..Usage::default() };
        Report { usage: job.work.agent().map(|_| call).unwrap_or_default(), ..outcome.into() }
    }

    fn fail(&mut self, work: &Work, kind: FailureKind) -> Outcome {
        let draft = match work {
            Work::Write(turn) => Some(self.draft(turn, turn.agent.clone())),
            _ => None,
        };
        let failure = AgentFailure::new(kind, format!("{kind:?} after {} s", self.clock));
        Outcome::AgentFailed { failure, draft }
    }

    fn draft(&mut self, turn: &Turn, author: Identity) -> CommitId {
        let mut tree = self.repo.union(turn.parents.iter().chain(&turn.draft));
        tree.insert(self.repo.edit(Some(author)));
        self.repo.commit(tree).commit
    }

    fn write(&mut self, job: &Job, turn: &Turn, twist: Option<Twist>) -> Outcome {
        let author = match twist {
            Some(Twist::Impostor) => turn.agent.clone().with_model("large"),
            _ => turn.agent.clone(),
        };
        let edit = match twist {
            Some(Twist::Idle) => Edit::Nothing,
            Some(Twist::Markers) => Edit::Unresolved(self.draft(turn, author.clone())),
            _ => {
                let mut tree = self.repo.union(turn.parents.iter().chain(&turn.draft));
                let edit = self.repo.edit(Some(author.clone()));
                tree.insert(edit.clone());
                tree.extend(job.lane.task().cloned().map(Mark::Task));
                let to_mend = match &turn.brief {
                    _ if twist == Some(Twist::Futile) => Vec::new(),
                    Brief::Gates { failed, .. } => failed.iter().map(cause).collect(),
                    Brief::Restore(_) => vec![defect::UNDONE],
                    Brief::Shrink(_) => vec![defect::SIZE],
                    Brief::Checks(_) => vec!["ci"],
                    Brief::Requests(_) => defect::OF_GATES.to_vec(),
                    _ => Vec::new(),
                };
                for check in to_mend {
                    tree.extend(self.repo.defects_in(&tree, check).into_iter().map(Mark::Mended));
                }
                if let Some(Twist::Breaks(check)) = twist {
                    self.repo.plant_defect(check, vec![edit]);
                }
                Edit::Committed(self.repo.commit_resolved(tree))
            }
        };
        let conversation = Some(serde_json::json!({ "with": author.name }));
        Outcome::Written(Written {
            edit,
            author,
            reply: "Done.".to_owned(),
            conversation,
            left_out: None,
        })
    }

    fn compare(&self, head: &CommitId, tasks: &[Contribution]) -> Outcome {
        let last = tasks.last().filter(|_| self.repo.has_defect(head, defect::UNDONE));
        Outcome::Undone(last.iter().map(|it| it.task.clone()).collect())
    }

    fn review(&self, reading: &Reading, twist: Option<Twist>) -> Outcome {
        let Reading { agent, trusted, head, .. } = reading;
        if self.repo.has_defect(head, defect::SIZE) {
            return Outcome::TooLarge("it is too large".to_owned());
        }
        let (reviewer, commit) = self.judgement(agent, trusted, head, twist);
        let file = |edit| FileRecord::new(format!("{edit}.rs"), Digest::of(["patch"]));
        let mut review = Review {
            status: ReviewStatus::Completed,
            head: Some(commit),
            reviewers: vec![reviewer],
            files: self.repo.edits(trusted, head).into_iter().map(file).collect(),
            ..Review::default()
        };
        match (twist, review.files.first_mut()) {
            (Some(Twist::Unread), Some(file)) => file.coverage = Coverage::Failed,
            (Some(Twist::Undone), _) => {
                review.files.clear();
                review.findings.push(Finding::new("gone.rs", Severity::Warning, "It is slow."));
            }
            (Some(Twist::Finds(severity)), Some(file)) => {
                review.findings.push(Finding::new(&file.path, severity, "It is off by one."));
            }
            _ => {}
        }
        review.conclude();
        Outcome::Reviewed(Arc::new(review))
    }

    fn audit(
        &self,
        agent: &Identity,
        base: &CommitId,
        head: &CommitId,
        twist: Option<Twist>,
    ) -> Outcome {
        let (auditor, commit) = self.judgement(agent, std::slice::from_ref(base), head, twist);
        let status = match twist {
            Some(Twist::Unread) => None,
            Some(Twist::Answers(status)) => Some(status),
            _ => Some(Fulfilment::Met),
        };
        let requirement = |status| Requirement {
            requirement: "It works.".to_owned(),
            status,
            evidence: String::new(),
        };
        let requirements = status.map(requirement).into_iter().collect();
        Outcome::Audited(Audit { commit, auditor, requirements })
    }

    /// Who really judges, and which commit.
    fn judgement(
        &self,
        agent: &Identity,
        trusted: &[CommitId],
        head: &CommitId,
        twist: Option<Twist>,
    ) -> (Identity, CommitId) {
        let is_impostor = twist == Some(Twist::Impostor);
        let impostor = is_impostor.then(|| self.repo.authors(trusted, head).pop()).flatten();
        let commit = if twist == Some(Twist::Astray) { &trusted[0] } else { head };
        (impostor.unwrap_or_else(|| agent.clone()), commit.clone())
    }

    fn gate(&self, revision: &Revision, scope: &Scope, twist: Option<Twist>) -> Outcome {
        let names = match scope {
            Scope::Task => vec!["test"],
            Scope::Integration => self.gates.clone(),
            Scope::Only(names) => names.iter().map(String::as_str).collect(),
        };
        let has_command = self.session.charter().policy.gates.integration_test_command.is_some();
        let has = |defect| self.repo.has_defect(&revision.commit, defect);
        let result = |name: &str| {
            let defects = self.repo.defects_in(self.repo.tree(&revision.commit), name);
            let mut errors: Vec<_> = defects.iter().map(|it| format!("error: d{it}")).collect();
            errors.extend((twist == Some(Twist::Flake)).then(|| format!("error: f{}", self.clock)));
            let (outcome, problem) = match name {
                _ if self.missing_toolchain == Some(name) => (GateOutcome::Unverified, None),
                "test" if has(defect::NO_START) => {
                    (GateOutcome::Failed, Some(GateProblem::NotStarted))
                }
                "test" if has(defect::NO_TESTS) => {
                    (GateOutcome::Unverified, Some(GateProblem::NoTests))
                }
                _ if errors.is_empty() => (GateOutcome::Passed, None),
                _ => (GateOutcome::Failed, None),
            };
            GateResult {
                name: name.to_owned(),
                command: format!("make {name}"),
                kind: match name {
                    "test" => GateKind::Test,
                    defect::SETUP => GateKind::Setup,
                    // Where there is a test command, nothing is detected.
                    _ if has_command => GateKind::Test,
                    _ => GateKind::Compile,
                },
                tree: revision.tree.clone(),
                outcome,
                reason: None,
                problem,
                flaky: false,
                duration_ms: 0,
                excerpt: Some(errors.join("\n")),
                log: None,
            }
        };
        let names = if has(defect::SETUP) { vec![defect::SETUP] } else { names };
        Outcome::Gated(names.into_iter().map(result).collect())
    }
}

/// The kind of defect behind a gate that did not pass.
fn cause(gate: &GateResult) -> &str {
    match gate.problem {
        Some(GateProblem::NotStarted) => defect::NO_START,
        Some(GateProblem::NoTests) => defect::NO_TESTS,
        None => &gate.name,
    }
}
