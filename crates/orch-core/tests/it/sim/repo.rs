//! A model of a git repository, in which a tree is the set of all that has been done to it.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use orch_core::{
    agent::Identity,
    id::{CommitId, Revision, TaskId},
};

/// One thing that has been done to a tree.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Mark {
    /// An edit that needs a review, by its place in `Repo::writers`.
    Edit(usize),
    /// A commit to the target branch, which needs none.
    Upstream(usize),
    Task(TaskId),
    Mended(usize),
    Resolved(usize),
}

pub(crate) type Tree = BTreeSet<Mark>;

/// A gate or check that fails wherever all of `marks` come together, until it is mended.
struct Defect {
    check: &'static str,
    marks: Vec<Mark>,
}

#[derive(Default)]
pub(crate) struct Repo {
    commits: HashMap<CommitId, (Revision, Rc<Tree>)>,
    trees: HashMap<Rc<Tree>, usize>,
    /// The model behind each edit. A person's own has none.
    writers: Vec<Option<Identity>>,
    defects: Vec<Defect>,
    conflicts: Vec<[Mark; 2]>,
}

impl Repo {
    pub(crate) fn commit(&mut self, tree: Tree) -> Revision {
        let id = |number: usize| format!("{number:010x}{:030}", 0);
        let (tree, next) = (Rc::new(tree), self.trees.len());
        let number = *self.trees.entry(Rc::clone(&tree)).or_insert(next);
        let revision = Revision {
            commit: id(self.commits.len()).parse().unwrap(),
            tree: id(number).parse().unwrap(),
        };
        self.commits.insert(revision.commit.clone(), (revision.clone(), tree));
        revision
    }

    /// Commits `tree` as a writer leaves it, with no conflict open.
    pub(crate) fn commit_resolved(&mut self, mut tree: Tree) -> Revision {
        tree.extend(self.conflicts_in(&tree).into_iter().map(Mark::Resolved));
        self.commit(tree)
    }

    pub(crate) fn revision(&self, commit: &CommitId) -> &Revision {
        &self.commits[commit].0
    }

    pub(crate) fn tree(&self, commit: &CommitId) -> &Tree {
        &self.commits[commit].1
    }

    pub(crate) fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> bool {
        self.tree(commit).is_superset(self.tree(ancestor))
    }

    pub(crate) fn union<'a>(&self, commits: impl IntoIterator<Item = &'a CommitId>) -> Tree {
        commits.into_iter().flat_map(|commit| self.tree(commit)).cloned().collect()
    }

    /// As in git, a commit that contains all the others is their merge.
    pub(crate) fn merge(&mut self, commits: &[CommitId]) -> (Revision, Vec<String>) {
        let tree = self.union(commits);
        let conflicts = self.conflicts_in(&tree).iter().map(|it| format!("{it}.rs")).collect();
        match commits.iter().find(|commit| self.tree(commit).len() == tree.len()) {
            Some(tip) => (self.revision(tip).clone(), conflicts),
            None => (self.commit(tree), conflicts),
        }
    }

    pub(crate) fn edit(&mut self, writer: Option<Identity>) -> Mark {
        self.writers.push(writer);
        Mark::Edit(self.writers.len() - 1)
    }

    /// The edits that `head` adds to `trusted`.
    pub(crate) fn edits(&self, trusted: &[CommitId], head: &CommitId) -> Vec<usize> {
        let number = |mark: &Mark| if let Mark::Edit(edit) = mark { Some(*edit) } else { None };
        self.tree(head).difference(&self.union(trusted)).filter_map(number).collect()
    }

    /// The models whose edits `head` adds to `trusted`.
    pub(crate) fn authors(&self, trusted: &[CommitId], head: &CommitId) -> Vec<Identity> {
        self.edits(trusted, head).into_iter().filter_map(|it| self.writers[it].clone()).collect()
    }

    pub(crate) fn plant_defect(&mut self, check: &'static str, marks: Vec<Mark>) {
        self.defects.push(Defect { check, marks });
    }

    pub(crate) fn plant_conflict(&mut self, marks: [Mark; 2]) {
        self.conflicts.push(marks);
    }

    /// The defects of `tree` that `check` catches.
    pub(crate) fn defects_in(&self, tree: &Tree, check: &str) -> Vec<usize> {
        let is_open = |&number: &usize| {
            let defect = &self.defects[number];
            defect.check == check
                && defect.marks.iter().all(|mark| tree.contains(mark))
                && !tree.contains(&Mark::Mended(number))
        };
        (0..self.defects.len()).filter(is_open).collect()
    }

    pub(crate) fn has_defect(&self, commit: &CommitId, check: &str) -> bool {
        !self.defects_in(self.tree(commit), check).is_empty()
    }

    /// Ends every defect of a kind in every tree, as a better setting or machine would.
    pub(crate) fn lift(&mut self, check: &str) {
        self.defects.iter_mut().filter(|it| it.check == check).for_each(|it| it.check = "lifted");
    }

    pub(crate) fn conflicts_in(&self, tree: &Tree) -> Vec<usize> {
        let is_open = |&number: &usize| {
            self.conflicts[number].iter().all(|mark| tree.contains(mark))
                && !tree.contains(&Mark::Resolved(number))
        };
        (0..self.conflicts.len()).filter(is_open).collect()
    }
}
