//! Whether the branches hold the result, and what to do next. Every hint that orch shows is made here.

use serde::{Deserialize, Serialize};

use super::{SessionRecord, TaskStatus};
use crate::{
    gate::GateKind,
    id::CommitId,
    session::{Cause, Halt, Lane, Status, Warning, WarningKind},
    words::shell_word,
};

/// A command that a person may want to run next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hint {
    /// The command. `...` stands for the person's own words.
    pub command: String,
    /// What it is for.
    pub purpose: String,
}

/// A branch that holds a session's result, or should.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResultBranch {
    /// Whose it is.
    pub lane: Lane,
    /// Its name.
    pub name: String,
    /// Where it should point.
    pub commit: CommitId,
}

/// How a branch differs from the commit that it should point to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Drift {
    /// It does not exist.
    Deleted,
    /// It is at an earlier commit.
    Behind {
        /// The checkout that is on it, and so keeps orch from moving it.
        checkout: Option<String>,
    },
    /// It has that commit, and more.
    Ahead,
    /// It has other commits in place of that one.
    Diverged,
    /// It shares no history with that commit.
    Unrelated,
    /// It lacks that commit, but the person's own branch has it already.
    Superseded,
}

impl SessionRecord {
    /// The integration branch or, in a finished session without one, those of the approved tasks.
    pub fn result_branches(&self) -> Vec<ResultBranch> {
        let branch = |lane, name: &Option<String>, commit: &Option<CommitId>| {
            Some(ResultBranch { lane, name: name.clone()?, commit: commit.clone()? })
        };
        if self.head.is_some() || self.status != Status::Done {
            return Vec::from_iter(branch(Lane::Integration, &self.branch, &self.head));
        }
        let approved = self.tasks.iter().filter(|task| task.status == TaskStatus::Approved);
        approved
            .filter_map(|it| branch(Lane::Task(it.id.clone()), &it.branch, &it.commit))
            .collect()
    }

    /// Corrects the record for those of its [branches](Self::result_branches) that have drifted.
    ///
    /// The journal shows that a commit is gated, reviewed and has every approved task's work. This
    /// adds the last condition of `done`: that each branch that the record names holds its commit.
    pub fn reconcile(&mut self, drifts: &[(ResultBranch, Drift)]) {
        let (was_done, branches) = (self.status == Status::Done, self.result_branches());
        let mut remedies = Vec::new();
        for (branch, drift) in drifts {
            if matches!(drift, Drift::Deleted | Drift::Superseded) {
                match self.tasks.iter_mut().find(|task| Some(&task.id) == branch.lane.task()) {
                    Some(task) => task.branch = None,
                    None => self.branch = None,
                }
            }
            let Some(problem) = drift.describe() else { continue };
            let ResultBranch { lane, name, commit } = branch;
            let message = format!("`{name}` {problem}; the session's work is commit {commit}");
            if was_done && !matches!(drift, Drift::Deleted | Drift::Ahead) {
                self.status = Status::Blocked;
                self.halts.push(Halt { lane: lane.clone(), cause: Cause::Branch, message });
            } else {
                self.warnings.push(Warning::new(WarningKind::Workspace, message));
            }
            remedies.extend(self.remedy(branch, drift));
        }
        if !was_done {
            return;
        }
        self.next = if self.status == Status::Done { self.look().into() } else { Vec::new() };
        self.next.extend(remedies);
        for branch in &branches {
            let ResultBranch { name, commit, .. } = branch;
            match drifts.iter().find(|(drifted, _)| drifted == branch) {
                None => self.next.push(hint(format!("git merge {name}"), "take the work")),
                Some((_, Drift::Superseded)) => {}
                Some(_) => {
                    let command = format!("git merge {}", commit.short());
                    self.next.push(hint(command, "take just the reviewed work"));
                }
            }
        }
    }

    fn remedy(&self, branch: &ResultBranch, drift: &Drift) -> Option<Hint> {
        let ResultBranch { lane, name, commit } = branch;
        Some(match drift {
            Drift::Superseded => return None,
            Drift::Behind { checkout: Some(checkout) } => hint(
                format!("git -C {} merge --ff-only {}", shell_word(checkout), commit.short()),
                "bring the branch up to date",
            ),
            Drift::Deleted | Drift::Behind { .. } => self.orch("resume", "", "restore the branch"),
            Drift::Ahead | Drift::Diverged if *lane == Lane::Integration => {
                self.orch("resume", "", "have your commits taken in, gated and reviewed")
            }
            Drift::Ahead => return None,
            Drift::Diverged | Drift::Unrelated => hint(
                format!("git branch -m {name} {name}.yours && orch resume {}", self.id),
                "keep your commits apart, and restore the branch",
            ),
        })
    }

    /// What to do next, as far as the journal shows.
    pub(super) fn hints(&self) -> Vec<Hint> {
        match self.status {
            Status::Running => {
                vec![self.orch("log", "--follow", "watch it"), self.orch("cancel", "", "end it")]
            }
            Status::AwaitingApproval | Status::Blocked | Status::Failed => {
                let mut hints: Vec<Hint> = Vec::new();
                for hint in self.halts.iter().flat_map(|halt| self.remedies(halt)) {
                    if hints.iter().all(|earlier| earlier.command != hint.command) {
                        hints.push(hint);
                    }
                }
                let has_run = self.status != Status::AwaitingApproval;
                hints.extend(has_run.then(|| self.orch("log", "", "see what happened")));
                hints
            }
            Status::Interrupted => vec![self.orch("resume", "", "go on where it stopped")],
            // Only `reconcile` knows what there is to merge.
            Status::Done => self.look().into(),
            Status::InReview => {
                let merge = self.orch("merge", "", "merge the reviewed commit");
                let watch = self.orch("watch", "", "look after CI, conflicts and comments");
                [merge, watch].into_iter().chain(self.look()).collect()
            }
            Status::Queued => vec![self.orch("watch", "", "see it through the merge queue")],
            Status::Merged | Status::Cancelled => {
                vec![hint("orch clean".to_owned(), "remove idle workspaces")]
            }
        }
    }

    fn remedies(&self, Halt { lane, cause, .. }: &Halt) -> Vec<Hint> {
        let resume = |purpose| self.orch("resume", "", purpose);
        let comment = |purpose| self.orch("comment", "-m ...", purpose);
        let unverified = || self.orch("resume", "--gate-policy advisory", "deliver it unverified");
        let mut hints = match cause {
            Cause::Approval => vec![
                self.orch("approve", "", "start the work"),
                self.orch("approve", "--edit", "change the plan first"),
                comment("ask the planner for changes"),
            ],
            Cause::Budget => vec![resume("go on, once you have raised the limit")],
            Cause::Quota => vec![resume("go on, once there is quota or another agent")],
            // `reconcile` adds this halt, along with its remedy.
            Cause::Branch => Vec::new(),
            Cause::Agent | Cause::Fault | Cause::Checks => {
                vec![resume("go on, once the cause is mended")]
            }
            Cause::Toolchain => {
                vec![resume("go on, once it is installed or orch.toml is corrected"), unverified()]
            }
            Cause::Setup => vec![
                resume("go on, once this machine is mended or orch.toml is corrected"),
                comment("have an agent mend it"),
            ],
            Cause::NoTests => vec![
                comment("have an agent add tests, or make the command find them"),
                resume("go on, once the command in orch.toml is corrected"),
                unverified(),
            ],
            Cause::RedBase => vec![
                comment("tell the agents what to do, and allow more repairs"),
                resume("go on, once this machine is mended or orch.toml is corrected"),
            ],
            Cause::TooLarge => vec![
                comment("tell the agents what to leave out"),
                resume("go on, once `review.max_parts` or `review.exclude` allows it"),
            ],
            Cause::NoChange
            | Cause::Review
            | Cause::Gates
            | Cause::Undone
            | Cause::Audit
            | Cause::Asleep
            | Cause::GaveUp => vec![comment("tell the agents what to do, and go on")],
            Cause::NothingLeft => vec![hint("orch run ...".to_owned(), "start another session")],
            Cause::Rewritten => vec![
                resume("go on, once the branch is as orch left it"),
                self.orch("cancel", "", "end it, and keep the branch as it is"),
            ],
            Cause::Closed => vec![resume("go on, once the pull request is open again")],
            Cause::NoCi => vec![self.orch("resume", "--accept-without-ci", "go on with no CI")],
        };
        let is_about_the_command = matches!(cause, Cause::Setup | Cause::NoTests | Cause::RedBase);
        match lane {
            Lane::Task(task) if self.tasks.len() > 1 => {
                let skip = format!("--skip {task}");
                hints.push(self.orch("resume", &skip, "go on without that task"));
            }
            Lane::Integration if is_about_the_command && !self.has_failed_setup() => {
                hints.push(self.orch("resume", "--test ...", "test with another command"));
            }
            _ => {}
        }
        // A commit on the person's own branch is no part of the session.
        if let Some(branch) = self.branch.as_ref().filter(|_| is_about_the_command) {
            let purpose = "commit or merge a fix of your own there, then switch back and resume";
            hints.push(hint(format!("git switch {branch}"), purpose));
        }
        hints
    }

    fn has_failed_setup(&self) -> bool {
        self.gates.iter().any(|gate| gate.kind == GateKind::Setup)
    }

    fn look(&self) -> [Hint; 2] {
        [self.orch("diff", "", "read the change"), self.orch("show", "--open", "read the report")]
    }

    fn orch(&self, command: &str, rest: &str, purpose: &str) -> Hint {
        hint(format!("orch {command} {} {rest}", self.id).trim_end().to_owned(), purpose)
    }
}

impl Drift {
    /// What is wrong with the branch, unless that no longer matters.
    fn describe(&self) -> Option<String> {
        Some(match self {
            Self::Superseded => return None,
            Self::Deleted => "has been deleted".to_owned(),
            Self::Behind { checkout: None } => "is at an earlier commit".to_owned(),
            Self::Behind { checkout: Some(checkout) } => {
                format!("is at an earlier commit, and is checked out in {checkout}")
            }
            Self::Ahead => "has commits that the session has not gated or reviewed".to_owned(),
            Self::Diverged | Self::Unrelated => "has other commits than the session's".to_owned(),
        })
    }
}

fn hint(command: String, purpose: &str) -> Hint {
    Hint { command, purpose: purpose.to_owned() }
}
