//! The check that later edits have not undone a task's work.

use super::{
    Brief, Cause, Contribution, Lane, Session, Work,
    ladder::{Ladder, Rung},
    track::{Comparison, add_new},
};
use crate::{
    id::{CommitId, Revision, TaskId},
    words::list,
};

impl Ladder<'_> {
    /// `head` has been compared with the tasks' work. These are the tasks that it has undone.
    pub(super) fn compared(&self, head: &Revision) -> Rung<Vec<Contribution>> {
        let session = self.session;
        let Some((before, mut tasks)) = self.work_to_keep(head) else { return Ok(Vec::new()) };
        match &self.track.comparison {
            Some(Comparison { commit, undone }) if *commit == head.commit => {
                let is_wanted = |task| !session.tasks[session.task_index[task]].withdrawn;
                let undone: Vec<_> = undone.iter().filter(|&task| is_wanted(task)).collect();
                tasks.retain(|it| undone.contains(&&it.task));
                Ok(tasks)
            }
            _ => Err(Work::Compare { before, head: head.commit.clone(), tasks }.into()),
        }
    }

    /// Nothing is `undone`.
    pub(super) fn restored(&self, undone: Vec<Contribution>) -> Rung {
        if undone.is_empty() {
            return Ok(());
        }
        let tasks = list(undone.iter().map(|it| format!("`{}`", it.task)));
        self.may_repair(Cause::Undone, || format!("the work of {tasks} has been undone"))?;
        self.write(Brief::Restore(undone))
    }

    /// The commits that came before any repair or resolution, and the tasks in them. There is
    /// nothing to compare while `head` is just that work, and no task came after another.
    fn work_to_keep(&self, head: &Revision) -> Option<(Vec<CommitId>, Vec<Contribution>)> {
        let session = self.session;
        let graph = session.graph.as_ref().filter(|_| !session.has_old_rules())?;
        let Lane::Task(id) = &self.lane else {
            let tasks = session.approved_tasks();
            let before = session.commits_of(&tasks)?;
            let is_edited = !tasks.is_empty() && !session.is_plain_merge(head);
            let has_order = tasks.iter().any(|&task| !graph.after[task].is_empty());
            let tasks = tasks.into_iter().filter_map(|task| session.contribution(task));
            return (is_edited || has_order).then(|| (before, tasks.collect()));
        };
        let (own, commit) = (session.task_index[id], self.track.before_repairs.clone()?);
        let mut earlier = graph.after[own].clone();
        for task in graph.order.iter().rev() {
            if earlier.contains(task) {
                add_new(&mut earlier, &graph.after[*task]);
            }
        }
        let own = Contribution { commit: commit.clone(), ..session.contribution(own)? };
        let earlier = earlier.into_iter().filter_map(|task| session.contribution(task));
        Some((vec![commit], earlier.chain([own]).collect()))
    }
}

impl Session {
    pub(super) fn contribution(&self, task: usize) -> Option<Contribution> {
        Some(Contribution {
            task: self.planned(task).id.clone(),
            parents: self.tasks[task].trusted.clone(),
            commit: self.tasks[task].head.as_ref()?.commit.clone(),
        })
    }

    /// Whether the integration, when it was last compared, lacked the work of `task`.
    pub(super) fn is_undone(&self, task: &TaskId) -> bool {
        self.integration.comparison.as_ref().is_some_and(|it| it.undone.contains(task))
    }

    /// Whether `head` has the files of the approved tasks' merge.
    fn is_plain_merge(&self, head: &Revision) -> bool {
        let merge =
            self.commits_of(&self.approved_tasks()).and_then(|it| self.probes.get(&it)?.as_ref());
        merge.is_some_and(|merge| merge.tree == head.tree)
    }

    /// What a person undid or asked to have undone is withdrawn, and stays undone. So is what a later
    /// task undid, since that task was reviewed against the plan.
    pub(super) fn note_comparison(&mut self, lane: &Lane, comparison: Comparison) {
        if *lane == Lane::Integration {
            let is_planned =
                self.integration.head.as_ref().is_some_and(|it| self.is_plain_merge(it));
            let is_asked_for =
                std::mem::take(&mut self.integration.changed_by_request) || is_planned;
            for task in 0..self.tasks.len() {
                let id = &self.planned(task).id;
                let is_accepted = self.tasks[task].withdrawn || is_asked_for && !self.is_undone(id);
                self.tasks[task].withdrawn = is_accepted && comparison.undone.contains(id);
            }
        }
        if let Some(track) = self.track_mut(lane) {
            track.comparison = Some(comparison);
        }
    }
}
