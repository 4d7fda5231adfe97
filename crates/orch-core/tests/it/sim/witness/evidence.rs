//! Nothing passes unseen, evidence names what it saw, and no model judges its own code.

use std::collections::{BTreeSet, HashMap, HashSet};

use orch_core::{
    forge::{CiStatus, CommentId, PullState},
    gate::{GateKind, GateOutcome, GateProblem, GateResult},
    id::{CommitId, TaskId, TreeId},
    policy::{Policy, Strictness},
    review::{Coverage, Severity},
    session::{
        Brief, Charter, Errand, Event, Fulfilment, Job, Lane, Observation, Outcome, RULES, Reading,
        Scope, SessionRecord, Source, Status, TaskRecord, TaskStatus, Turn, WarningKind, Work,
    },
};

use super::is_independent;
use crate::sim::{Host, Mark, Repo, Tree, defect};

pub(super) struct Evidence {
    policy: Policy,
    is_our_pull_request: bool,
    /// The edits whose latest review by an independent model passed.
    passed: HashSet<usize>,
    /// The latest run of all the gates on each tree.
    gated: HashMap<TreeId, Vec<GateResult>>,
    /// The trees that a task's own gate did not fail on.
    tested: HashSet<TreeId>,
    /// The trees that any gate has failed on.
    broken: HashSet<Tree>,
    /// The worst answer of each independent audit.
    audited: HashMap<CommitId, Fulfilment>,
    base: TreeId,
    /// The latest failure of each gate on the base.
    red_on_base: HashMap<(Scope, String), GateResult>,
    /// The scope that each lane last ran in full.
    scopes: HashMap<Lane, Scope>,
    /// Whether a person has said or done anything that may allow a repair, or an undoing.
    has_stepped_in: bool,
    has_old_rules: bool,
    accepts_no_ci: bool,
    /// The review comments that the session has been shown.
    heard: BTreeSet<CommentId>,
}

impl Evidence {
    pub(super) fn new(charter: &Charter) -> Self {
        Self {
            policy: charter.policy.clone(),
            is_our_pull_request: !matches!(charter.source, Source::PullRequest { .. }),
            passed: HashSet::new(),
            gated: HashMap::new(),
            tested: HashSet::new(),
            broken: HashSet::new(),
            audited: HashMap::new(),
            base: charter.base.tree.clone(),
            red_on_base: HashMap::new(),
            scopes: HashMap::new(),
            has_stepped_in: false,
            has_old_rules: charter.rules < RULES,
            accepts_no_ci: charter.policy.ci.accept_without_ci,
            heard: BTreeSet::new(),
        }
    }

    pub(super) fn see(&mut self, event: &Event) {
        self.has_stepped_in |= match event {
            Event::Commented(_) | Event::Committed { .. } => true,
            Event::Resumed(resumption) => !resumption.skip.is_empty(),
            Event::Observed(seen) => !seen.comments.is_empty() || seen.movement.is_some(),
            Event::JobFinished { report, .. } => matches!(report.outcome, Outcome::Moved(_)),
            _ => false,
        };
        match event {
            Event::Upgraded { .. } => self.has_old_rules = false,
            Event::Resumed(resumption) => {
                self.accepts_no_ci |= resumption.accept_without_ci;
                resumption.correction.iter().for_each(|it| self.policy = it.policy.clone());
            }
            Event::Commented(request) => self.accepts_no_ci |= request.text == "yes",
            Event::Observed(seen) => {
                let reviews = seen.comments.iter().filter(|it| !it.body.starts_with("/orch"));
                self.heard.extend(reviews.map(|comment| comment.id));
            }
            _ => {}
        }
    }

    pub(super) fn may_start(&self, job: &Job, repo: &Repo, host: &Host) {
        match &job.work {
            Work::Review(Reading { agent, trusted, head, .. }) => {
                trusted.iter().for_each(|commit| self.is_reviewed(commit, repo));
                assert!(is_independent(agent, &repo.authors(trusted, head)), "an author reviews");
                if job.lane.task().is_some() && self.policy.gates.task_test_command.is_some() {
                    assert!(self.tested.contains(&repo.revision(head).tree), "it is not tested");
                }
            }
            Work::Audit { agent, base, head } => {
                assert_eq!(repo.edits(&[], base), [0; 0], "the audit leaves edits out");
                assert!(is_independent(agent, &repo.authors(&[], head)), "an author audits");
            }
            Work::Write(Turn { brief: Brief::Gates { failed, .. }, .. }) => {
                assert!(!failed.is_empty(), "there is nothing to repair");
                failed.iter().for_each(|gate| self.is_worth_a_repair(&job.lane, gate));
            }
            Work::Errand(Errand::PushTasks(branches)) => {
                branches.iter().for_each(|(_, commit)| self.is_reviewed(commit, repo));
            }
            // On an open pull request the checks come first, and the review follows.
            Work::Errand(Errand::Push { head, .. }) if host.state.is_some() => {
                self.is_gated(head, repo);
            }
            Work::Errand(Errand::Push { head, .. } | Errand::Publish { head, ready: true }) => {
                self.is_vetted(head, repo);
            }
            _ => {}
        }
    }

    /// Takes note of a result, and says whether it is one that needs no second try.
    pub(super) fn finished(&mut self, job: &Job, outcome: &Outcome, repo: &Repo) -> bool {
        match (&job.work, outcome) {
            (Work::Review(Reading { trusted, head, .. }), Outcome::Reviewed(review)) => {
                let counts = review.head.as_ref() == Some(head)
                    && review.files.iter().all(|file| file.coverage == Coverage::Reviewed)
                    && is_independent(&review.reviewers[0], &repo.authors(trusted, head));
                let blocks = review.findings.iter().any(|it| it.severity == Severity::Critical);
                for edit in repo.edits(trusted, head).into_iter().filter(|_| counts) {
                    _ = if blocks { self.passed.remove(&edit) } else { self.passed.insert(edit) };
                }
                counts
            }
            (Work::Audit { head, .. }, Outcome::Audited(audit)) => {
                let is_sound = audit.commit == *head
                    && is_independent(&audit.auditor, &repo.authors(&[], head));
                let answer = audit.requirements.first().filter(|_| is_sound);
                self.audited.extend(answer.map(|answer| (head.clone(), answer.status)));
                answer.is_some()
            }
            (Work::Gates { revision, scope }, Outcome::Gated(results)) => {
                if results.iter().any(|gate| gate.outcome == GateOutcome::Failed) {
                    self.broken.insert(repo.tree(&revision.commit).clone());
                } else {
                    self.tested.insert(revision.tree.clone());
                }
                if !matches!(scope, Scope::Only(_)) {
                    self.scopes.insert(job.lane.clone(), scope.clone());
                }
                if revision.tree == self.base {
                    self.red_on_base.retain(|(earlier, _), _| earlier != scope);
                    for gate in results.iter().filter(|gate| gate.outcome == GateOutcome::Failed) {
                        self.red_on_base.insert((scope.clone(), gate.name.clone()), gate.clone());
                    }
                }
                if *scope == Scope::Integration {
                    self.gated.insert(revision.tree.clone(), results.clone());
                }
                results.iter().all(|gate| gate.outcome == GateOutcome::Passed)
            }
            (_, Outcome::AgentFailed { .. } | Outcome::Fault(_) | Outcome::TooLarge(_)) => false,
            _ => true,
        }
    }

    pub(super) fn forget_gates(&mut self) {
        self.gated.clear();
        self.tested.clear();
        self.red_on_base.clear();
    }

    /// Nobody pays, unasked, for what the work did not cause.
    fn is_worth_a_repair(&self, lane: &Lane, gate: &GateResult) {
        if gate.problem == Some(GateProblem::NoTests) {
            return assert!(self.has_stepped_in, "nobody asked for tests");
        }
        assert_eq!(gate.outcome, GateOutcome::Failed);
        let scope = self.scopes.get(lane).cloned().unwrap_or(Scope::Integration);
        let before = self.red_on_base.get(&(scope, gate.name.clone()));
        let Some(before) = before.filter(|_| !self.has_old_rules) else { return };
        let never_ran = gate.kind == GateKind::Setup || gate.problem.and(before.problem).is_some();
        assert!(!never_ran || self.has_stepped_in, "{gate:?} cannot run on the base either");
        assert!(!self.is_old(gate), "{gate:?} is old");
    }

    fn is_old(&self, gate: &GateResult) -> bool {
        let before = self.red_on_base.get(&(Scope::Integration, gate.name.clone()));
        let (Some(old), Some(new)) = (before.and_then(|it| it.excerpt.as_ref()), &gate.excerpt)
        else {
            return false;
        };
        (gate.kind, gate.outcome) == (GateKind::Compile, GateOutcome::Failed)
            && new.lines().all(|error| old.lines().any(|known| known == error))
    }

    pub(super) fn any_gate_failed(&self) -> bool {
        !self.broken.is_empty()
    }

    /// A task starts from the reviewed work of its dependencies.
    pub(super) fn starts_from(&self, turn: &Turn, after: &[TaskId], repo: &Repo) {
        for task in after.iter().cloned().map(Mark::Task) {
            assert!(turn.parents.iter().any(|it| repo.tree(it).contains(&task)), "no {task:?}");
        }
        if turn.brief == Brief::Task {
            turn.parents.iter().for_each(|commit| self.is_reviewed(commit, repo));
        }
    }

    /// No tasks are blamed unless a gate was seen to fail on just their work.
    pub(super) fn culprits_failed(&self, record: &SessionRecord, repo: &Repo) {
        for group in &record.culprits {
            let tasks = record.tasks.iter().filter(|task| group.contains(&task.id));
            let tree = repo.union(tasks.filter_map(|task| task.commit.as_ref()));
            assert!(self.broken.contains(&tree), "{group:?} never failed together");
        }
    }

    /// What a session that has succeeded holds out is all of `wanted`, and has passed.
    pub(super) fn delivered(
        &self,
        record: &SessionRecord,
        wanted: &BTreeSet<TaskId>,
        repo: &Repo,
        host: &Host,
    ) {
        let is_undone = record.head.iter().any(|head| repo.has_defect(head, defect::UNDONE));
        let is_withdrawn = |task: &TaskRecord| {
            is_undone && task.status == TaskStatus::Skipped && wanted.contains(&task.id)
        };
        let is_accepted = self.has_stepped_in && record.tasks.iter().any(is_withdrawn);
        assert!(!is_undone || is_accepted || record.tasks.is_empty(), "work has been undone");
        let approved =
            record.tasks.iter().filter(|it| it.status == TaskStatus::Approved || is_withdrawn(it));
        assert_eq!(approved.clone().map(|task| task.id.clone()).collect::<BTreeSet<_>>(), *wanted);
        let commits: Vec<_> = approved.map(|task| task.commit.as_ref().unwrap()).collect();
        commits.iter().for_each(|commit| self.is_reviewed(commit, repo));
        assert!(wanted.len() == record.tasks.len() || warns(record, WarningKind::Skipped));

        let settings = &self.policy.session;
        if !settings.integrate {
            return assert!(record.head.is_none() && warns(record, WarningKind::Unverified));
        }
        let head = record.head.as_ref().unwrap();
        assert!(commits.iter().all(|commit| repo.contains(head, commit)), "a task is left out");
        let is_wanted = |mark: &Mark| !matches!(mark, Mark::Task(task) if !wanted.contains(task));
        assert!(repo.tree(head).iter().all(is_wanted), "a skipped task is delivered");
        self.is_vetted(head, repo);
        if settings.push || settings.pull_request {
            assert!(repo.contains(host.branch.as_ref().unwrap(), head), "it is not pushed");
        }

        let gates = &self.gated[&repo.revision(head).tree];
        let is_unverified = gates.is_empty()
            || gates.iter().any(|gate| gate.outcome != GateOutcome::Passed)
            || self.audited.get(head) == Some(&Fulfilment::CannotTell);
        assert!(!is_unverified || warns(record, WarningKind::Unverified), "it reads as verified");
    }

    pub(super) fn in_review(&self, record: &SessionRecord, seen: &Observation, host: &Host) {
        let head = record.head.clone().unwrap();
        assert_eq!((record.status, seen.state), (Status::InReview, PullState::Open));
        assert_eq!((&seen.ci.commit, &seen.movement, &seen.conflict), (&head, &None, &None));
        if seen.ci.status != CiStatus::Passed {
            assert_eq!((seen.ci.status, self.accepts_no_ci), (CiStatus::NoChecks, true));
            assert!(warns(record, WarningKind::Unverified));
        }
        assert_eq!(host.description, self.is_our_pull_request.then_some((head, true)));
        let answered: BTreeSet<_> = host.replies.iter().map(|&(comment, _)| comment).collect();
        assert!(answered.is_superset(&self.heard), "a review comment has no reply");
    }

    pub(super) fn is_reviewed(&self, commit: &CommitId, repo: &Repo) {
        let is_passed = |mark: &Mark| !matches!(mark, Mark::Edit(it) if !self.passed.contains(it));
        assert!(repo.tree(commit).iter().all(is_passed), "{commit} has not passed a review");
    }

    fn is_gated(&self, commit: &CommitId, repo: &Repo) {
        assert_eq!(repo.conflicts_in(repo.tree(commit)), [0; 0], "{commit} has conflict markers");
        let is_advisory = self.policy.gates.integration_gate_policy == Strictness::Advisory;
        for gate in self.gated.get(&repo.revision(commit).tree).expect("no gate ran on the tree") {
            let is_excused = is_advisory && gate.outcome == GateOutcome::Unverified;
            assert!(
                gate.outcome == GateOutcome::Passed || is_excused || self.is_old(gate),
                "{gate:?}"
            );
        }
    }

    fn is_vetted(&self, commit: &CommitId, repo: &Repo) {
        self.is_gated(commit, repo);
        self.is_reviewed(commit, repo);
        if self.policy.session.audit {
            let answer = self.audited.get(commit).expect("the commit was not audited");
            assert_ne!(*answer, Fulfilment::NotMet);
        }
    }
}

fn warns(record: &SessionRecord, kind: WarningKind) -> bool {
    record.warnings.iter().any(|warning| warning.kind == kind)
}
