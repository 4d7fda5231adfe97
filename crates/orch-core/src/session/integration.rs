//! From approved tasks to one commit that is gated, reviewed and audited.

use super::{
    Brief, Cause, Contribution, Errand, Fulfilment, Lane, Scope, Session, Status, Work, culprits,
    gating::failures,
    ladder::{Ladder, Need, Rung},
};
use crate::{
    agent::Role,
    gate::{GateOutcome, GateResult},
    id::Revision,
};

/// Why the search for culprits stopped short.
enum Stop {
    Need(Need),
    /// Some set of tasks cannot be merged without an agent, so it cannot be tried.
    Conflict,
}

impl<'a> Ladder<'a> {
    /// Everything that follows the tasks is done; this is where that leaves the session.
    pub(super) fn finished(&self) -> Rung<Status> {
        self.free()?;
        let settings = &self.policy.session;
        if !self.session.tasks.is_empty() && self.session.approved_tasks().is_empty() {
            return Err(Need::Person(Cause::NothingLeft, "every task was skipped".to_owned()));
        }
        if !settings.integrate {
            return self.task_branches_pushed().map(|()| Status::Done);
        }
        if let Some(status) = self.out_of_our_hands()? {
            return Ok(status);
        }

        let head = self.merged()?;
        let undone = self.compared(head)?;
        if !self.track.requests.is_empty() {
            return self.write(Brief::Requests(self.track.requests.clone()));
        }
        self.restored(undone)?;
        let Session { tasks, charter, .. } = self.session;
        if head.tree == charter.base.tree && tasks.iter().any(|task| task.withdrawn) {
            return Err(Need::Person(Cause::NothingLeft, "all the work was undone".to_owned()));
        }
        self.gated(head, Scope::Integration)?;
        // Once there is a pull request, its checks come before any model is paid to look.
        if self.session.delivery.pull_request.is_none() {
            self.vetted(head)?;
        }
        if settings.push || settings.pull_request {
            self.pushed(head)?;
        }
        if settings.pull_request { self.in_review(head) } else { Ok(Status::Done) }
    }

    fn task_branches_pushed(&self) -> Rung {
        if !self.policy.session.push || self.session.delivery.task_branches_pushed {
            return Ok(());
        }
        let branch = |task| {
            let (name, commit) = self.session.branch(&self.session.lane_of(task))?;
            Some((name, commit.clone()))
        };
        let branches = self.session.approved_tasks().into_iter().filter_map(branch).collect();
        Err(Work::Errand(Errand::PushTasks(branches)).into())
    }

    /// The lane has one commit that holds every task, and all that people have pushed.
    fn merged(&self) -> Rung<&'a Revision> {
        let commits = match &self.track.head {
            Some(head) if self.track.incoming.is_empty() => return Ok(head),
            Some(_) => self.track.parents(),
            None => self.session.commits_of(&self.session.approved_tasks()).unwrap_or_default(),
        };
        if !self.track.conflicted {
            return Err(Work::Merge { commits, target: None }.into());
        }
        self.still_trying("had not resolved the conflicts")?;
        self.write_on(commits, Brief::Conflict)
    }

    /// The tasks to show to the repair. Each repair that does not help earns one more search,
    /// among the tasks that have not been named yet.
    pub(super) fn blame(&self, failed: &[GateResult]) -> Rung<Vec<Contribution>> {
        let session = self.session;
        let names = session.new_failures();
        let is_as_at_first = self.lane == Lane::Integration
            && self.track.rounds == 0
            && session.delivery.pushed.is_none();
        if !is_as_at_first || !failed.iter().any(|gate| names.contains(&gate.name)) {
            return Ok(Vec::new());
        }
        let (groups, stop) = self.search(&names, self.track.repairs as usize + 1);
        if let Some(Stop::Need(need)) = stop {
            return Err(need);
        }
        Ok(groups.into_iter().flatten().filter_map(|task| session.contribution(task)).collect())
    }

    /// The sets of tasks that have been found to fail together.
    pub(super) fn culprits(&self) -> Vec<Vec<usize>> {
        let names = self.session.new_failures();
        if names.is_empty() { Vec::new() } else { self.search(&names, usize::MAX).0 }
    }

    fn search(&self, gates: &[String], most: usize) -> (Vec<Vec<usize>>, Option<Stop>) {
        let Some(graph) = &self.session.graph else { return (Vec::new(), None) };
        let mut rest = graph.order.clone();
        rest.retain(|&task| self.session.tasks[task].approved);
        let mut groups = Vec::new();
        let mut search = || {
            while groups.len() < most && !rest.is_empty() {
                // The failure may have come with a later edit. Where the whole cannot be tried, a
                // part of it may still be seen to fail.
                match self.fail_together(&rest, gates) {
                    Ok(true) | Err(Stop::Conflict) => {}
                    other => return other.map(drop),
                }
                let group = culprits::search(&rest, |tasks| self.fail_together(tasks, gates))?;
                if !self.fail_together(&group, gates)? {
                    break;
                }
                let holds_one = graph.dependents(&group);
                rest.retain(|&task| !holds_one[task]);
                groups.push(group);
            }
            Ok(())
        };
        let stop = search().err();
        (groups, stop)
    }

    /// Each task's commit contains those of its dependencies, so any set brings them along.
    fn fail_together(&self, tasks: &[usize], gates: &[String]) -> Result<bool, Stop> {
        let mut tasks = tasks.to_vec();
        tasks.sort_unstable();
        let commits = self.session.commits_of(&tasks).unwrap_or_default();
        let revision = match self.session.probes.get(&commits) {
            Some(merge) => merge.as_ref().ok_or(Stop::Conflict)?,
            None => return Err(Stop::Need(Work::Probe(commits).into())),
        };
        let results = self
            .gates(revision, Scope::Integration)
            .or_else(|_| self.gates(revision, Scope::Only(gates.to_vec())))
            .map_err(Stop::Need)?;
        Ok(results.iter().any(|it| it.outcome == GateOutcome::Failed && gates.contains(&it.name)))
    }

    /// Whatever `head` adds to the approved work is reviewed, and the whole is audited.
    pub(super) fn vetted(&self, head: &Revision) -> Rung {
        if self.track.unreviewed {
            self.reviewed(head)?;
        }
        if !self.policy.session.audit {
            return Ok(());
        }
        let Some(audit) = self.session.audit.as_ref().filter(|it| it.commit == head.commit) else {
            let agent = self.judge(Role::Audit, &self.session.authors)?;
            let (base, head) = (self.session.upstream().clone(), head.commit.clone());
            return Err(Work::Audit { agent, base, head }.into());
        };
        let unmet: Vec<_> = audit.with(Fulfilment::NotMet).cloned().collect();
        let Some(first) = unmet.first() else { return Ok(()) };
        self.may_repair(Cause::Audit, || format!("the audit finds unmet: {}", first.requirement))?;
        self.write(Brief::Audit(unmet))
    }
}

impl Session {
    pub(super) fn approved_tasks(&self) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| self.tasks[task].approved).collect()
    }

    pub(super) fn base_failures(&self) -> impl Iterator<Item = &GateResult> {
        failures(self.results(&self.charter.base, &Scope::Integration).unwrap_or_default())
    }

    /// The gates that failed on the merged tasks, and are known not to fail without them.
    fn new_failures(&self) -> Vec<String> {
        if self.results(&self.charter.base, &Scope::Integration).is_none() {
            return Vec::new();
        }
        let is_new = |name: &&String| self.base_failures().all(|old| old.name != **name);
        self.first_failures.iter().flatten().filter(is_new).cloned().collect()
    }
}
