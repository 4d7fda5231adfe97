//! Finding the tasks whose work a later task, a repair or a resolution has undone.
//!
//! A repair may rewrite or move what a task wrote, and its reviewer judges that. A task is undone
//! only if each file that it changed is as if the task had never run.

use std::collections::{BTreeMap, BTreeSet};

use orch_core::{
    id::CommitId,
    session::{Contribution, Outcome, Report},
};
use orch_git::{Repo, Result};

use super::{Context, Stop};

impl Context<'_> {
    pub(super) async fn compare(
        &self,
        before: &[CommitId],
        head: &CommitId,
        tasks: &[Contribution],
    ) -> Result<Report, Stop> {
        let repo = self.repo;
        let merged = repo.merge(before).await?;
        let before = &merged.revision.commit;
        let later = Edits::between(repo, before, head).await?;
        let is_in_doubt =
            |path: &String| later.0.contains_key(path) || merged.conflicts.contains(path);

        let mut changes = Vec::new();
        for task in tasks {
            let start = repo.merge(&task.parents).await?.revision.commit;
            changes.push((Edits::between(repo, &start, &task.commit).await?, start));
        }
        let mut undone = Vec::new();
        for (index, (own, start)) in changes.iter().enumerate() {
            if own.are_gone_from(repo, &tasks[index].commit, start, head).await? {
                undone.push(tasks[index].task.clone());
                continue;
            }
            if !own.0.keys().any(is_in_doubt) || own.have_moved_in(&later) {
                continue;
            }
            let others = changes.iter().enumerate().filter(|(other, _)| *other != index);
            let others: Vec<_> = others.map(|(_, (edits, _))| edits).collect();
            // A later task may have replaced the work, and was reviewed for that.
            let was_there = own.0.keys().any(|path| merged.conflicts.contains(path))
                || own.are_kept_in(&own.to_same_files(repo, start, before).await?, &others);
            if was_there && !own.are_kept_in(&own.to_same_files(repo, start, head).await?, &others)
            {
                undone.push(tasks[index].task.clone());
            }
        }
        Ok(Outcome::Undone(undone).into())
    }
}

/// What a change does to each file.
struct Edits(BTreeMap<String, BTreeSet<Edit>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Edit {
    Creates,
    Deletes,
    Adds(Vec<u8>),
    Removes(Vec<u8>),
}

impl Edits {
    async fn between(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Self> {
        Self::read(repo, from, to, repo.changed_paths(from, to).await?).await
    }

    /// What another change does to the same files.
    async fn to_same_files(&self, repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Self> {
        let mut paths = repo.changed_paths(from, to).await?;
        paths.retain(|path| self.0.contains_key(path));
        Self::read(repo, from, to, paths).await
    }

    async fn read(repo: &Repo, from: &CommitId, to: &CommitId, paths: Vec<String>) -> Result<Self> {
        let (old, new) = (repo.read_files(from, &paths).await?, repo.read_files(to, &paths).await?);
        let edits = paths.into_iter().map(|path| {
            let edits = edits(old.get(&path).map(Vec::as_slice), new.get(&path).map(Vec::as_slice));
            (path, edits)
        });
        Ok(Self(edits.collect()))
    }

    /// Whether `head` has each of these files just as `start` had it, and their lines have not moved
    /// elsewhere since `commit`, which made these edits.
    async fn are_gone_from(
        &self,
        repo: &Repo,
        commit: &CommitId,
        start: &CommitId,
        head: &CommitId,
    ) -> Result<bool> {
        let is_changed =
            repo.changed_paths(start, head).await?.iter().any(|it| self.0.contains_key(it));
        Ok(!is_changed && !self.have_moved_in(&Self::between(repo, commit, head).await?))
    }

    /// Whether `since`, a change from the same start, has all of these edits to some file, or has an
    /// edit there that none of `others` accounts for.
    fn are_kept_in(&self, since: &Self, others: &[&Self]) -> bool {
        self.0.iter().any(|(path, own)| {
            let Some(since) = since.0.get(path) else { return false };
            let is_anothers = |edit| {
                others.iter().any(|other| other.0.get(path).is_some_and(|it| it.contains(edit)))
            };
            let is_a_trace =
                |edit| !is_anothers(edit) && (own.contains(edit) || !edit.is_comment());
            own.is_subset(since) || since.iter().any(is_a_trace)
        })
    }

    /// Whether `later` puts most of the lines that these edits add into other files.
    fn have_moved_in(&self, later: &Self) -> bool {
        let elsewhere = later.0.iter().filter(|(path, _)| !self.0.contains_key(*path));
        let elsewhere: BTreeSet<_> = elsewhere.flat_map(|(_, edits)| edits).collect();
        let added = self.0.values().flatten().filter(|edit| matches!(edit, Edit::Adds(_)));
        let (moved, gone): (Vec<_>, Vec<_>) = added.partition(|edit| elsewhere.contains(edit));
        moved.len() > gone.len()
    }
}

impl Edit {
    /// Code that has been turned into a comment is gone all the same.
    fn is_comment(&self) -> bool {
        let starts = ["# ", "//", "-- "];
        matches!(self, Self::Adds(line) if starts.iter().any(|it| line.starts_with(it.as_bytes())))
    }
}

/// The lines that a file gains and loses, whatever their order and indentation.
fn edits(old: Option<&[u8]>, new: Option<&[u8]>) -> BTreeSet<Edit> {
    let mut gains = BTreeMap::<&[u8], i64>::new();
    for (content, gain) in [(old, -1), (new, 1)] {
        let lines =
            content.unwrap_or_default().split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        for line in lines.filter(|line| !line.is_empty()) {
            *gains.entry(line).or_default() += gain;
        }
    }
    let lines = gains.into_iter().filter_map(|(line, gain)| match gain {
        0 => None,
        1.. => Some(Edit::Adds(line.to_vec())),
        _ => Some(Edit::Removes(line.to_vec())),
    });
    let file = match (old, new) {
        (None, Some(_)) => Some(Edit::Creates),
        (Some(_), None) => Some(Edit::Deletes),
        _ => None,
    };
    lines.chain(file).collect()
}
