//! A plan: the tasks of a session, and the order among them.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::TaskId;

/// The most tasks that one plan may have.
pub const MAX_TASKS: usize = 2_000;

/// The tasks of a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// What the tasks achieve together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// The tasks. Their order breaks ties in scheduling, and is the order of merging.
    pub tasks: Vec<Task>,
}

/// One piece of work, written by one agent and reviewed by another.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    /// A short name, which also names the task's branch.
    #[schemars(with = "String", regex(pattern = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"))]
    pub id: TaskId,
    /// One line for people, and the subject of the task's commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// What the agent is asked to do.
    pub prompt: String,
    /// The files, folders or globs that it should keep to. The reviewer is told of other edits.
    #[serde(default)]
    pub paths: Vec<String>,
    /// The tasks whose approved work it starts from.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub after: Vec<TaskId>,
    /// The agent that writes it, in place of the session's implementer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

impl Task {
    /// A task with no title, paths, dependencies or agent of its own.
    pub fn new(id: TaskId, prompt: impl Into<String>) -> Self {
        let prompt = prompt.into();
        Self { id, title: None, prompt, paths: Vec::new(), after: Vec::new(), agent: None }
    }

    /// The title, or else the first line of the prompt.
    pub fn headline(&self) -> &str {
        let text = self.title.as_deref().filter(|title| !title.trim().is_empty());
        text.unwrap_or(&self.prompt).trim().lines().next().unwrap_or_default()
    }
}

/// Why a plan cannot be run.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// There are no tasks.
    #[error("the plan has no tasks; add one, with an `id` and a `prompt`")]
    Empty,
    /// There are more than [`MAX_TASKS`].
    #[error("the plan has {0} tasks, and the limit is {MAX_TASKS}; split it into several sessions")]
    TooLarge(usize),
    /// Two ids differ at most in letter case, so their branches would clash on some systems.
    #[error("two tasks have the id `{0}`; give each its own")]
    Duplicate(TaskId),
    /// The id is that of the integration branch.
    #[error("the id `{0}` is kept for the integration branch; choose another")]
    Reserved(TaskId),
    /// A prompt is blank.
    #[error("task `{0}` has an empty prompt; say what it should do")]
    NoPrompt(TaskId),
    /// `after` names a task that is not in the plan.
    #[error("task `{task}` comes after `{missing}`, which is not in the plan")]
    UnknownDependency {
        /// The task at fault.
        task: TaskId,
        /// The name in its `after`.
        missing: TaskId,
    },
    /// Some tasks wait for each other. Each comes after the next, and the last is the first again.
    #[error("these tasks wait for each other: {}; remove one `after`", join(.0, " -> "))]
    Cycle(Vec<TaskId>),
}

fn join(ids: &[TaskId], separator: &str) -> String {
    ids.iter().map(TaskId::as_str).collect::<Vec<_>>().join(separator)
}

/// Two tasks that may edit the same file, with nothing to say which goes first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Overlap<'a> {
    /// The tasks, in plan order.
    pub tasks: [&'a TaskId; 2],
    /// The second task's path.
    pub path: &'a str,
}

impl Plan {
    /// Checks that the plan can be run.
    pub fn validate(&self) -> Result<(), PlanError> {
        Graph::new(self).map(drop)
    }

    /// For each task, the first earlier one that shares a path with it and has no order with it.
    pub fn overlaps(&self) -> Result<Vec<Overlap<'_>>, PlanError> {
        let graph = Graph::new(self)?;
        let before: Vec<_> = (0..self.tasks.len()).map(|task| graph.closure([task])).collect();
        let overlap = |first: usize, second: usize| {
            if before[first][second] || before[second][first] {
                return None;
            }
            let (first, second) = (&self.tasks[first], &self.tasks[second]);
            let shared = |path: &&String| first.paths.iter().any(|other| may_meet(path, other));
            let path = second.paths.iter().find(shared)?;
            Some(Overlap { tasks: [&first.id, &second.id], path })
        };
        let first_overlap = |second| (0..second).find_map(|first| overlap(first, second));
        Ok((0..self.tasks.len()).filter_map(first_overlap).collect())
    }
}

/// Whether one path is, or lies under, the other. A glob stands for the folder that it starts in.
fn may_meet(a: &str, b: &str) -> bool {
    fn folders(path: &str) -> impl Iterator<Item = &str> {
        let named = path.split('/').filter(|name| !matches!(*name, "" | "."));
        named.take_while(|name| !name.contains(['*', '?', '[', '{']))
    }
    folders(a).zip(folders(b)).all(|(a, b)| a == b)
}

/// The order among the tasks of a valid plan. Tasks are named by their index in the plan.
#[derive(Debug, Clone, Default)]
pub(crate) struct Graph {
    /// The direct dependencies of each task, in plan order.
    pub(crate) after: Vec<Vec<usize>>,
    /// Plan order, except that each task follows its dependencies.
    pub(crate) order: Vec<usize>,
    /// The task with the longest chain waiting for it first, and ties in plan order.
    pub(crate) by_urgency: Vec<usize>,
}

impl Graph {
    pub(crate) fn new(plan: &Plan) -> Result<Self, PlanError> {
        check_tasks(&plan.tasks)?;
        let after = dependencies(&plan.tasks)?;
        let order = sort(&after).map_err(|cycle| {
            PlanError::Cycle(cycle.into_iter().map(|task| plan.tasks[task].id.clone()).collect())
        })?;

        let mut chain = vec![0; order.len()];
        for &task in order.iter().rev() {
            for &dependency in &after[task] {
                chain[dependency] = usize::max(chain[dependency], chain[task] + 1);
            }
        }
        let mut by_urgency: Vec<_> = (0..order.len()).collect();
        by_urgency.sort_by_key(|&task| std::cmp::Reverse(chain[task]));
        Ok(Self { after, order, by_urgency })
    }

    /// For each task, whether it is one of `tasks` or something that they depend on.
    fn closure(&self, tasks: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut within = vec![false; self.after.len()];
        let mut open: Vec<_> = tasks.into_iter().collect();
        while let Some(task) = open.pop() {
            if !std::mem::replace(&mut within[task], true) {
                open.extend(&self.after[task]);
            }
        }
        within
    }

    /// For each task, whether it is one of `tasks` or depends on one.
    pub(crate) fn dependents(&self, tasks: &[usize]) -> Vec<bool> {
        let mut within = vec![false; self.after.len()];
        for &task in &self.order {
            within[task] = tasks.contains(&task) || self.after[task].iter().any(|&it| within[it]);
        }
        within
    }
}

fn check_tasks(tasks: &[Task]) -> Result<(), PlanError> {
    match tasks.len() {
        0 => return Err(PlanError::Empty),
        count if count > MAX_TASKS => return Err(PlanError::TooLarge(count)),
        _ => {}
    }
    let mut seen = HashSet::new();
    for Task { id, prompt, .. } in tasks {
        let folded = id.as_str().to_ascii_lowercase();
        if folded == "integration" {
            return Err(PlanError::Reserved(id.clone()));
        }
        if !seen.insert(folded) {
            return Err(PlanError::Duplicate(id.clone()));
        }
        if prompt.trim().is_empty() {
            return Err(PlanError::NoPrompt(id.clone()));
        }
    }
    Ok(())
}

fn dependencies(tasks: &[Task]) -> Result<Vec<Vec<usize>>, PlanError> {
    let index: HashMap<_, _> = tasks.iter().enumerate().map(|(i, task)| (&task.id, i)).collect();
    let of_task = |task: &Task| {
        let find = |name: &TaskId| {
            index.get(name).copied().ok_or_else(|| PlanError::UnknownDependency {
                task: task.id.clone(),
                missing: name.clone(),
            })
        };
        let mut found = task.after.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        found.sort_unstable();
        found.dedup();
        Ok(found)
    };
    tasks.iter().map(of_task).collect()
}

/// Sorts depth first, or returns a cycle.
fn sort(after: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut order = Vec::with_capacity(after.len());
    let mut placed = vec![false; after.len()];
    for root in 0..after.len() {
        let mut path = if placed[root] { Vec::new() } else { vec![root] };
        while let Some(&task) = path.last() {
            let Some(&next) = after[task].iter().find(|&&dependency| !placed[dependency]) else {
                placed[task] = true;
                order.extend(path.pop());
                continue;
            };
            let repeat = path.iter().position(|&earlier| earlier == next);
            path.push(next);
            if let Some(start) = repeat {
                return Err(path.split_off(start));
            }
        }
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is `id: dependencies: paths`.
    fn plan(rows: &[&str]) -> Plan {
        let task = |row: &&str| {
            let mut fields = row.split(':').map(str::split_whitespace);
            let mut words = || fields.next().into_iter().flatten();
            let mut task = Task::new(words().next().unwrap().parse().unwrap(), "Do it.");
            task.after = words().map(|id| id.parse().unwrap()).collect();
            task.paths = words().map(str::to_owned).collect();
            task
        };
        Plan { goal: None, tasks: rows.iter().map(task).collect() }
    }

    #[test]
    fn errors_name_the_tasks_at_fault() {
        let error = |rows| plan(rows).validate().unwrap_err().to_string();
        assert!(error(&["x: a", "a: b", "b: c", "c: a"]).contains(": a -> b -> c -> a;"));
        assert!(error(&["a: a"]).contains(": a -> a;"));
        assert!(error(&["a: nope"]).contains("`a` comes after `nope`"));
        assert!(error(&["api", "API"]).contains("two tasks have the id `API`"));
        assert!(error(&["Integration"]).contains("kept for the integration branch"));
        assert!(error(&[]).contains("no tasks"));
    }

    #[test]
    fn the_longest_chain_is_most_urgent() {
        let graph = Graph::new(&plan(&["lone", "c: b", "b: a", "a", "other"])).unwrap();
        assert_eq!(graph.order, [0, 3, 2, 1, 4]);
        assert_eq!(graph.by_urgency, [3, 2, 0, 1, 4]);
    }

    #[test]
    fn only_unordered_tasks_overlap() {
        let plan = plan(&[
            "a: : src/db",
            "b: a: src/db/x.rs",
            "c: b: src/db/x.rs",
            "d: : src/dbx.rs",
            "e: : ./src/db/*.rs",
        ]);
        let [a, .., e] = &plan.tasks[..] else { unreachable!() };
        let expected = Overlap { tasks: [&a.id, &e.id], path: "./src/db/*.rs" };
        assert_eq!(plan.overlaps().unwrap(), [expected]);
    }
}
