//! The merge gate.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    CheckState, CiReport, CiStatus, Conflict, HostVerdict, PullSnapshot, PullState, assess,
};
use crate::{id::CommitId, policy::CiPolicy};

/// Everything that the merge gate judges.
#[derive(Debug, Clone, Copy)]
pub struct MergeRequest<'a> {
    /// What the host said just now.
    pub snapshot: &'a PullSnapshot,
    /// Which checks count.
    pub policy: &'a CiPolicy,
    /// How long the head is known to have been on the host.
    pub age: Duration,
    /// The commit that has a passing review, if any has.
    pub reviewed: Option<&'a CommitId>,
    /// Who asks.
    pub caller: Caller,
    /// How to merge.
    pub method: MergeMethod,
    /// The person's reason to merge in spite of the objections that can be overridden.
    pub anyway: Option<&'a str>,
}

impl MergeRequest<'_> {
    /// Decides. An administrator's token can skip the host's rules, so they are applied here too.
    pub fn clear(self) -> Result<Cleared, Refusal> {
        let objections = self.objections();
        let reason = self.anyway.map(str::trim).filter(|reason| !reason.is_empty());
        let forced = match reason {
            _ if objections.is_empty() => None,
            Some(reason) if objections.iter().all(Objection::can_be_overridden) => {
                Some(Override { reason: reason.to_owned(), objections })
            }
            _ => return Err(Refusal { objections }),
        };
        let PullSnapshot { pull, rules, .. } = self.snapshot;
        Ok(Cleared {
            number: pull.number,
            head: pull.head.clone(),
            base_branch: pull.base_branch.clone(),
            method: self.method,
            queue: rules.merge_queue,
            forced,
        })
    }

    fn objections(&self) -> Vec<Objection> {
        let PullSnapshot { pull, rules, checks } = self.snapshot;
        if self.caller != Caller::Person {
            return vec![Objection::NotAPerson];
        }
        if pull.state != PullState::Open {
            return vec![Objection::NotOpen];
        }
        let ci = assess(checks, rules, self.policy, self.age);
        let unreviewed =
            || Objection::Unreviewed { head: pull.head.clone(), reviewed: self.reviewed.cloned() };
        let conflict = match pull.conflict {
            Conflict::No => None,
            Conflict::Yes => Some(Objection::Conflict),
            Conflict::Unknown => Some(Objection::Undecided),
        };
        let mut objections = Vec::from_iter(conflict);
        objections.extend(pull.draft.then_some(Objection::Draft));
        objections.extend(self.against_checks(&ci));
        objections
            .extend(self.by_the_host(&ci).filter(|objection| !objections.contains(objection)));
        objections.extend((self.reviewed != Some(&pull.head)).then(unreviewed));
        objections
    }

    fn against_checks(&self, ci: &CiReport) -> Option<Objection> {
        let pull = &self.snapshot.pull;
        let names = |state| ci.required_in(state).map(|check| check.name.clone()).collect();
        let unreadable = || ci.hidden.clone().map(|why| Objection::ChecksUnreadable { why });
        match ci.status {
            _ if ci.commit != pull.head => Some(Objection::Undecided),
            CiStatus::Running => {
                Some(Objection::ChecksRunning { names: names(CheckState::Pending) })
            }
            CiStatus::Settling => Some(Objection::ChecksSettling),
            CiStatus::Failed => Some(Objection::ChecksFailed { names: names(CheckState::Failed) }),
            CiStatus::NoChecks => Some(Objection::NoChecks),
            CiStatus::Unreadable => unreadable(),
            // The host knows of a check that is not passing, and none that we can see explains it.
            CiStatus::Passed
                if pull.verdict == HostVerdict::Unstable
                    && ci.notes.iter().all(|note| note.state == CheckState::Passed) =>
            {
                unreadable()
            }
            // What is missing is demanded by the host, so it is the host's objection.
            CiStatus::Passed | CiStatus::Missing => None,
        }
    }

    fn by_the_host(&self, ci: &CiReport) -> Option<Objection> {
        let PullSnapshot { pull, rules, .. } = self.snapshot;
        let failed = ci
            .required_in(CheckState::Failed)
            .filter(|check| rules.required_checks.iter().any(|rule| rule.matches(check)));
        let unmet = failed.map(|check| &check.name).chain(&ci.missing);
        let mut wants: Vec<_> = unmet.map(|name| format!("the check `{name}` to pass")).collect();
        match pull.verdict {
            HostVerdict::Unknown if pull.conflict != Conflict::Yes && !pull.draft => {
                return Some(Objection::Undecided);
            }
            // A queue brings the branch up to date, and applies the other rules to everybody.
            _ if rules.merge_queue => {}
            HostVerdict::Behind => {
                wants.push(format!("the branch to be up to date with `{}`", pull.base_branch))
            }
            HostVerdict::Blocked if wants.is_empty() && ci.status != CiStatus::Running => {
                wants.push(match rules.required_approvals {
                    0 => "its rules for the branch to be met, such as approvals or resolved conversations".into(),
                    1 => "1 approving review, and its other rules for the branch to be met".into(),
                    count => format!("{count} approving reviews, and its other rules for the branch to be met"),
                });
            }
            _ => {}
        }
        (!wants.is_empty()).then_some(Objection::HostForbids { wants })
    }
}

/// Who asks for a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Somebody who ran the command.
    Person,
    /// A process that orch started: an agent, a gate or a set-up command.
    Job,
}

/// Permission to merge one commit. Only [`MergeRequest::clear`] can make one.
#[derive(Debug, PartialEq, Eq)]
pub struct Cleared {
    number: u64,
    head: CommitId,
    base_branch: String,
    method: MergeMethod,
    queue: bool,
    forced: Option<Override>,
}

impl Cleared {
    /// The pull request.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The only commit that may be merged.
    pub fn head(&self) -> &CommitId {
        &self.head
    }

    /// The only branch that it may be merged into.
    pub fn base_branch(&self) -> &str {
        &self.base_branch
    }

    /// How to merge.
    pub fn method(&self) -> MergeMethod {
        self.method
    }

    /// Whether it must go through the merge queue.
    pub fn needs_queue(&self) -> bool {
        self.queue
    }

    /// What a person overrode to get here.
    pub fn forced(&self) -> Option<&Override> {
        self.forced.as_ref()
    }
}

/// A person's decision to merge in spite of objections.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Override {
    /// Their reason.
    pub reason: String,
    /// What stood against the merge.
    pub objections: Vec<Objection>,
}

/// The gate's no.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("not merged: {}", objections.iter().map(Objection::to_string).collect::<Vec<_>>().join("; "))]
pub struct Refusal {
    /// Everything that stands against the merge.
    pub objections: Vec<Objection>,
}

/// One thing that stands against a merge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Objection {
    /// An agent or a gate asked.
    #[error("only a person can merge, and this command was started by an agent or a gate")]
    NotAPerson,
    /// The pull request is closed, or merged already.
    #[error("the pull request is not open")]
    NotOpen,
    /// The pull request is a draft.
    #[error("the pull request is a draft")]
    Draft,
    /// The pull request conflicts with its target.
    #[error("the pull request conflicts with its target branch")]
    Conflict,
    /// The host has not caught up with the latest push.
    #[error("the host has not yet worked out whether the pull request can be merged")]
    Undecided,
    /// Required checks have not ended.
    #[error("checks are still running: {}", names.join(", "))]
    ChecksRunning {
        /// Their names.
        names: Vec<String>,
    },
    /// The head is so new that more checks may appear.
    #[error("the head is new, and more checks may yet appear")]
    ChecksSettling,
    /// Checks are hidden, so they may be running or failing.
    #[error("the checks cannot be read: {why}")]
    ChecksUnreadable {
        /// Why they are hidden.
        why: String,
    },
    /// Required checks failed.
    #[error("required checks failed: {}", names.join(", "))]
    ChecksFailed {
        /// Their names.
        names: Vec<String>,
    },
    /// No check that counts ran on the head.
    #[error("no checks ran on the head")]
    NoChecks,
    /// The head has no passing review.
    #[error("the head, {}, has no passing review{}", head.short(), reviewed.as_ref().map(|commit| format!(" ({} has one)", commit.short())).unwrap_or_default())]
    Unreviewed {
        /// The head.
        head: CommitId,
        /// The other commit that has one.
        reviewed: Option<CommitId>,
    },
    /// The host's rules are not met.
    #[error("the host wants {}", wants.join(", and "))]
    HostForbids {
        /// What it wants.
        wants: Vec<String>,
    },
    /// The gate had no objection, but the host had one when it was asked to merge.
    #[error("the host refused: {message}")]
    HostRefused {
        /// The host's own words.
        message: String,
    },
    /// The gate had no objection, but the head or the target changed before the merge.
    #[error("the pull request changed just before the merge")]
    HeadMoved,
}

impl Objection {
    /// Whether a person may merge in spite of it, by giving a reason.
    pub fn can_be_overridden(&self) -> bool {
        matches!(self, Self::ChecksFailed { .. } | Self::NoChecks | Self::Unreviewed { .. })
    }
}

/// How a pull request's commits get into its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    /// With a merge commit.
    Merge,
    /// As one new commit.
    Squash,
    /// Each replayed on the target.
    Rebase,
}

impl MergeMethod {
    /// Every method.
    pub const ALL: [Self; 3] = [Self::Merge, Self::Squash, Self::Rebase];

    /// The name that people type.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Squash => "squash",
            Self::Rebase => "rebase",
        }
    }
}

impl fmt::Display for MergeMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for MergeMethod {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |method: &Self| method.as_str().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(named).ok_or("use merge, squash or rebase")
    }
}

/// What became of a merge that the host accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeOutcome {
    /// The commit is in the target branch.
    Merged,
    /// The pull request is in the merge queue, which may yet turn it down.
    Queued,
}

#[cfg(test)]
mod tests;
