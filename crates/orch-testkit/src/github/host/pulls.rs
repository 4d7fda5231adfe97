//! Opening pull requests, and keeping them up with their branches.

use serde::Deserialize;

use super::compare::Comparison;
use super::{Merge, Repository, Review, ReviewComment, owner_of};
use crate::bare::Bare;
use crate::github::call::Refusal;

pub(crate) struct PullRequest {
    pub(crate) number: u64,
    pub(crate) draft: bool,
    pub(crate) base: String,
    /// Where the base was when the pull request was opened: `base.sha` does not follow it.
    pub(crate) first_base_sha: String,
    pub(crate) branch: String,
    pub(crate) fork: Option<Fork>,
    pub(crate) head: String,
    pub(super) base_tip: String,
    pub(crate) comparison: Comparison,
    pub(crate) commits: Vec<String>,
    /// The tree that a merge would have, unless it conflicts.
    pub(crate) merged_tree: Option<String>,
    /// How many more reads find `mergeable` still null.
    pub(crate) computing: u32,
    pub(crate) queued: bool,
    pub(crate) merge: Option<Merge>,
    pub(crate) reviews: Vec<Review>,
    pub(crate) comments: Vec<ReviewComment>,
}

#[derive(Clone)]
pub(crate) struct Fork {
    pub(crate) id: u64,
    pub(crate) full_name: String,
    pub(crate) bare: Bare,
    pub(crate) deleted: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewPull {
    pub(crate) title: String,
    /// `branch` or `owner:branch`.
    pub(crate) head: String,
    pub(crate) base: String,
    #[serde(default)]
    pub(crate) body: String,
    #[serde(default)]
    pub(crate) draft: bool,
}

impl Repository {
    pub(crate) fn open_pull(&mut self, author: &str, new: &NewPull) -> Result<u64, Refusal> {
        let invalid = |message: String| Refusal::invalid("PullRequest", message);
        let (owner, branch) = new.head.split_once(':').unwrap_or((self.owner(), &new.head));
        let label = format!("{owner}:{branch}");
        let fork = self.forks.iter().find(|fork| owner_of(&fork.full_name) == owner).cloned();
        let known_owner = fork.is_some() || owner.eq_ignore_ascii_case(self.owner());
        let head = self.tip(fork.as_ref(), branch).filter(|_| known_owner);
        let head = head.ok_or_else(|| invalid(format!("head {label} is invalid")))?;
        let base = self.branches.get(&new.base).cloned();
        let base = base.ok_or_else(|| invalid(format!("base {} is invalid", new.base)))?;
        if self.pulls.values().any(|pull| {
            self.issues[&pull.number].open && self.label(pull) == label && pull.base == new.base
        }) {
            return Err(invalid(format!("A pull request already exists for {label}.")));
        }
        match self.bare.try_git(&["merge-base", &base, &head]) {
            None => return Err(invalid(format!("{label} has no history in common with the base"))),
            Some(common) if common.trim() == head => {
                return Err(invalid(format!("No commits between {} and {branch}", new.base)));
            }
            Some(_) => {}
        }

        let branch = branch.to_owned();
        let number = self.open_issue(author, &new.title, &new.body)?.number;
        let pull = PullRequest {
            number,
            draft: new.draft,
            base: new.base.clone(),
            first_base_sha: base,
            branch,
            fork,
            head: String::new(),
            base_tip: String::new(),
            comparison: Comparison::default(),
            commits: Vec::new(),
            merged_tree: None,
            computing: 0,
            queued: false,
            merge: None,
            reviews: Vec::new(),
            comments: Vec::new(),
        };
        self.pulls.insert(number, pull);
        self.sync_pull(number);
        Ok(number)
    }

    pub(crate) fn pull_mut(&mut self, number: u64) -> &mut PullRequest {
        self.pulls.get_mut(&number).expect("the pull request exists")
    }

    /// `owner:branch`
    pub(crate) fn label(&self, pull: &PullRequest) -> String {
        let full_name = pull.fork.as_ref().map_or(&self.full_name, |fork| &fork.full_name);
        format!("{}:{}", owner_of(full_name), pull.branch)
    }

    /// The tip of a branch, whose objects this repository then has even if it is a fork's.
    fn tip(&self, fork: Option<&Fork>, branch: &str) -> Option<String> {
        let Some(fork) = fork else { return self.branches.get(branch).cloned() };
        let source = fork.bare.path().to_str()?;
        self.bare.try_git(&["fetch", "--quiet", source, &format!("refs/heads/{branch}")])?;
        self.bare.resolve("FETCH_HEAD")
    }

    pub(crate) fn sync_pull(&mut self, number: u64) {
        let pull = &self.pulls[&number];
        let head = self.tip(pull.fork.as_ref(), &pull.branch);
        let (Some(head), Some(base)) = (head, self.branches.get(&pull.base).cloned()) else {
            self.touch(number).open = false;
            return;
        };
        if head == pull.head && base == pull.base_tip {
            return;
        }
        let Some(comparison) = Comparison::new(&self.bare, &base, &head) else {
            self.touch(number).open = false;
            return;
        };

        let (bare, delay) = (self.bare.clone(), self.settings.mergeable_delay);
        let pull = self.pull_mut(number);
        let commits = bare.git(&["rev-list", "--reverse", &format!("{base}..{head}")]);
        pull.commits = commits.lines().map(str::to_owned).collect();
        pull.merged_tree = super::merge::merge_trees(&bare, &[&base, &head]);
        pull.comparison = comparison;
        pull.computing = delay;
        pull.base_tip = base;
        if head != pull.head {
            bare.git(&["update-ref", &format!("refs/pull/{number}/head"), &head]);
            pull.head = head;
            pull.queued = false;
            pull.renumber_comments(&bare);
            self.touch(number);
        }
        self.start_ci(number);
    }
}
