//! Branch rules, and merging.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Access, DEFAULT_BRANCH, PullRequest, Repository};
use crate::bare::Bare;
use crate::github::call::Refusal;

/// What a branch asks of a pull request, as classic protection or as a ruleset.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    /// Checks and statuses that must pass, by name.
    pub checks: Vec<String>,
    /// The head must contain the tip of the base.
    pub up_to_date: bool,
    /// How many people with write access must approve.
    pub approvals: usize,
    /// Changes land only through the merge queue.
    pub merge_queue: bool,
}

/// A way to merge.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    /// A merge commit.
    #[default]
    Merge,
    /// One commit on the base.
    Squash,
    /// Each commit again, on the base.
    Rebase,
}

/// How a pull request was merged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merge {
    /// Who merged it.
    pub by: String,
    /// How.
    pub method: MergeMethod,
    /// The head that was merged.
    pub head: String,
    /// The new tip of the base.
    pub commit: String,
}

impl Rules {
    /// Rules that ask only for these checks.
    pub fn requiring(checks: &[&str]) -> Self {
        Self { checks: checks.iter().map(|&name| name.to_owned()).collect(), ..Self::default() }
    }
}

impl Repository {
    /// The rules that bind `login` on a branch. Classic protection does not bind an admin.
    fn rules(&self, branch: &str, login: Option<&str>) -> impl Iterator<Item = &Rules> {
        let admin = login.is_some_and(|login| self.access(login) == Some(Access::Admin));
        self.protection.get(branch).filter(|_| !admin).into_iter().chain(self.rulesets.get(branch))
    }

    pub(crate) fn has_merge_queue(&self, branch: &str) -> bool {
        self.rules(branch, None).any(|rules| rules.merge_queue)
    }

    pub(crate) fn refs_closed_to(&self, login: &str) -> Vec<String> {
        let ruled = self.protection.keys().chain(self.rulesets.keys());
        let closed = ruled.filter(|branch| self.rules(branch, Some(login)).next().is_some());
        closed.map(|branch| format!("refs/heads/{branch}")).collect()
    }

    pub(crate) fn mergeable(&self, pull: &PullRequest) -> Option<bool> {
        let known = pull.computing == 0 && self.issues[&pull.number].open;
        known.then_some(pull.merged_tree.is_some())
    }

    pub(crate) fn mergeable_state(&self, pull: &PullRequest) -> &'static str {
        match self.mergeable(pull) {
            None => "unknown",
            Some(false) => "dirty",
            _ if self.rules(&pull.base, None).any(|rules| is_behind(rules, pull)) => "behind",
            _ if self.violation(pull, None).is_some() => "blocked",
            _ if self.ci.showing(&pull.head).any(|check| !self.ci.has_passed(check)) => "unstable",
            _ => "clean",
        }
    }

    /// `reviewDecision`, which is null where no approval is asked for.
    pub(crate) fn review_decision(&self, pull: &PullRequest) -> Option<&'static str> {
        let needed = self.rules(&pull.base, None).map(|rules| rules.approvals).max();
        needed.filter(|needed| *needed > 0).map(|needed| self.decide(pull, needed))
    }

    fn decide(&self, pull: &PullRequest, needed: usize) -> &'static str {
        let votes = pull.reviews_for(None).filter(|review| {
            review.state != "COMMENTED" && self.access(&review.author) >= Some(Access::Write)
        });
        let latest: BTreeMap<_, _> = votes.map(|review| (&review.author, review.state)).collect();
        if latest.values().any(|state| *state == "CHANGES_REQUESTED") {
            "CHANGES_REQUESTED"
        } else if latest.len() < needed {
            "REVIEW_REQUIRED"
        } else {
            "APPROVED"
        }
    }

    fn violation(&self, pull: &PullRequest, login: Option<&str>) -> Option<String> {
        self.rules(&pull.base, login).find_map(|rules| {
            let unmet = rules.checks.iter().find(|name| !self.ci.satisfies(&pull.head, name));
            if let Some(name) = unmet {
                Some(format!("Required status check \"{name}\" is expected."))
            } else if is_behind(rules, pull) {
                Some("Head branch is not up to date with the base branch.".to_owned())
            } else if rules.approvals > 0 && self.decide(pull, rules.approvals) != "APPROVED" {
                let count = rules.approvals;
                Some(format!(
                    "At least {count} approving review is required by reviewers with write access."
                ))
            } else {
                None
            }
        })
    }

    fn check_ready(
        &self,
        number: u64,
        login: Option<&str>,
        sha: Option<&str>,
    ) -> Result<(), Refusal> {
        let pull = &self.pulls[&number];
        if sha.is_some_and(|sha| sha != pull.head) {
            Err(Refusal::new(409, "Head branch was modified. Review and try the merge again."))
        } else if pull.draft {
            Err(Refusal::new(405, "Pull Request is still a draft"))
        } else if !self.issues[&number].open || pull.merged_tree.is_none() {
            Err(Refusal::new(405, "Pull Request is not mergeable"))
        } else if let Some(violation) = self.violation(pull, login) {
            Err(Refusal::new(405, format!("Repository rule violations found\n\n{violation}\n\n")))
        } else {
            Ok(())
        }
    }

    pub(crate) fn merge(
        &mut self,
        number: u64,
        login: &str,
        sha: Option<&str>,
        method: MergeMethod,
    ) -> Result<String, Refusal> {
        self.check_ready(number, Some(login), sha)?;
        if self.rules(&self.pulls[&number].base, Some(login)).any(|rules| rules.merge_queue) {
            return Err(Refusal::new(405, "Changes must be made through the merge queue"));
        }
        if self.settings.forbidden_methods.contains(&method) {
            return Err(Refusal::new(
                405,
                format!("{method:?} merges are not allowed on this repository."),
            ));
        }
        self.land(number, login, method)
    }

    pub(crate) fn enqueue(&mut self, number: u64, sha: Option<&str>) -> Result<(), Refusal> {
        if !self.has_merge_queue(&self.pulls[&number].base) {
            return Err(Refusal::new(422, "No merge queue is enabled for the base branch"));
        }
        self.check_ready(number, None, sha)?;
        if std::mem::replace(&mut self.pull_mut(number).queued, true) {
            return Err(Refusal::new(409, "Pull request is already in the queue"));
        }
        Ok(())
    }

    /// Merges, whatever the rules say.
    pub(crate) fn land(
        &mut self,
        number: u64,
        login: &str,
        method: MergeMethod,
    ) -> Result<String, Refusal> {
        let (pull, issue) = (&self.pulls[&number], &self.issues[&number]);
        let message = format!("{} (#{number})", issue.title);
        let commit = merge_commit(&self.bare, pull, method, &message);
        let commit = commit.ok_or_else(|| Refusal::new(405, "Pull Request is not mergeable"))?;
        self.bare.git(&["update-ref", &format!("refs/heads/{}", pull.base), &commit]);

        let mut closed =
            if pull.base == DEFAULT_BRANCH { closed_by(&issue.body) } else { Vec::new() };
        closed.retain(|number| self.issues.contains_key(number));
        for number in closed.into_iter().chain([number]) {
            self.touch(number).open = false;
        }
        let pull = self.pull_mut(number);
        let head = pull.head.clone();
        pull.merge = Some(Merge { by: login.to_owned(), method, head, commit: commit.clone() });
        pull.queued = false;
        self.sync();
        Ok(commit)
    }
}

fn is_behind(rules: &Rules, pull: &PullRequest) -> bool {
    rules.up_to_date && pull.comparison.merge_base != pull.base_tip
}

fn merge_commit(
    bare: &Bare,
    pull: &PullRequest,
    method: MergeMethod,
    message: &str,
) -> Option<String> {
    let (tree, base) = (pull.merged_tree.as_ref()?, &pull.base_tip);
    match method {
        MergeMethod::Merge => {
            Some(bare.git(&["commit-tree", tree, "-p", base, "-p", &pull.head, "-m", message]))
        }
        MergeMethod::Squash => Some(bare.git(&["commit-tree", tree, "-p", base, "-m", message])),
        MergeMethod::Rebase => {
            let commits = bare.git(&[
                "rev-list",
                "--reverse",
                "--no-merges",
                &format!("{base}..{}", pull.head),
            ]);
            commits.lines().try_fold(base.clone(), |tip, commit| {
                let tree = merge_trees(bare, &[&format!("--merge-base={commit}^"), &tip, commit])?;
                let message = bare.git(&["log", "-1", "--format=%B", commit]);
                Some(bare.git(&["commit-tree", &tree, "-p", &tip, "-m", &message]))
            })
        }
    }
}

pub(super) fn merge_trees(bare: &Bare, args: &[&str]) -> Option<String> {
    let tree = bare.try_git(&[&["merge-tree", "--write-tree"], args].concat())?;
    Some(tree.trim().to_owned())
}

/// The issues that a description closes with words such as `Fixes #7`.
fn closed_by(body: &str) -> Vec<u64> {
    const KEYWORDS: [&str; 9] =
        ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
    let body = body.to_lowercase();
    let words: Vec<_> =
        body.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ':'])).collect();
    let closing = words.windows(2).filter(|pair| KEYWORDS.contains(&pair[0]));
    closing.filter_map(|pair| pair[1].strip_prefix('#')?.parse().ok()).collect()
}
