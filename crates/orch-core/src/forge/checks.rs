//! Which checks count for a commit, and what they amount to.

use std::time::Duration;

use globset::Glob;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::BranchRules;
use crate::{id::CommitId, policy::CiPolicy};

/// Judges the checks of a commit that was first seen on the host `age` ago.
///
/// Every check is required unless `policy` names it as a reference and the host does not demand
/// it. Checks take a while to appear after a push, so a pass must wait for all that the host
/// names, or else for `policy.settle`.
pub fn assess(checks: &Checks, rules: &BranchRules, policy: &CiPolicy, age: Duration) -> CiReport {
    let listed = |name: &String| policy.reference_checks.contains(name);
    let is_reference = |check: &Check| {
        listed(&check.name) || (!check.stands_for.is_empty() && check.stands_for.iter().all(listed))
    };
    let (required, notes): (Vec<_>, Vec<_>) = checks.list.iter().cloned().partition(|check| {
        !is_reference(check) || rules.required_checks.iter().any(|rule| rule.matches(check))
    });
    let missing: Vec<_> = (rules.required_checks.iter())
        .filter(|rule| !required.iter().any(|check| rule.matches(check)))
        .map(|rule| rule.name.clone())
        .collect();
    let any = |state| required.iter().any(|check| check.state == state);
    let all_named_are_in = !rules.required_checks.is_empty() && missing.is_empty();

    let status = if any(CheckState::Pending) {
        CiStatus::Running
    } else if any(CheckState::Failed) {
        CiStatus::Failed
    } else if age < policy.settle && !all_named_are_in {
        CiStatus::Settling
    } else if checks.hidden.is_some() && (required.is_empty() || !missing.is_empty()) {
        CiStatus::Unreadable
    } else if !missing.is_empty() {
        CiStatus::Missing
    } else if required.is_empty() {
        CiStatus::NoChecks
    } else {
        CiStatus::Passed
    };
    CiReport {
        commit: checks.commit.clone(),
        status,
        required,
        notes,
        missing,
        hidden: checks.hidden.clone(),
    }
}

/// What the checks of one commit amount to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiReport {
    /// The commit.
    pub commit: CommitId,
    /// The result.
    pub status: CiStatus,
    /// The checks that count.
    pub required: Vec<Check>,
    /// The reference checks, which are only shown.
    pub notes: Vec<Check>,
    /// The checks that the host demands, and that have not reported.
    pub missing: Vec<String>,
    /// See [`Checks::hidden`]. Show it beside a pass.
    pub hidden: Option<String>,
}

impl CiReport {
    /// The required checks that are in `state`.
    pub fn required_in(&self, state: CheckState) -> impl Iterator<Item = &Check> {
        self.required.iter().filter(move |check| check.state == state)
    }
}

/// The result of a commit's checks. Only [`Passed`](Self::Passed) is green.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiStatus {
    /// Nothing is running or has failed, but it is too early to tell that nothing more will come.
    Settling,
    /// A required check is still running. Others may have failed already.
    Running,
    /// There are required checks, and all have passed.
    Passed,
    /// Nothing is running, and a required check has failed.
    Failed,
    /// A check that the host demands has not reported in time.
    Missing,
    /// No check that counts has appeared in time.
    NoChecks,
    /// The checks that would decide are hidden from the token.
    Unreadable,
}

/// The checks on one commit, as the host lists them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    /// The commit.
    pub commit: CommitId,
    /// The checks that the token can see.
    pub list: Vec<Check>,
    /// Why there may be more, if the token cannot see every kind of check.
    pub hidden: Option<String>,
}

/// The current result of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// Its name. Two checks may share one.
    pub name: String,
    /// Its result.
    pub state: CheckState,
    /// What it says about itself. Untrusted.
    pub summary: String,
    /// Its page.
    pub url: Option<String>,
    /// The host's id for the app that reports it.
    pub app: Option<u64>,
    /// When it started.
    pub started_at: Option<Timestamp>,
    /// Its job, if it runs on the host's own CI.
    pub job: Option<Job>,
    /// If this is a whole run that may yet start more jobs, the names of those it has so far.
    pub stands_for: Vec<String>,
}

/// The result of one check. An ending that orch does not know is a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    /// It has not ended.
    Pending,
    /// It passed, or had nothing to do.
    Passed,
    /// It failed, timed out or was cancelled.
    Failed,
}

/// One attempt at a job on the host's own CI.
///
/// For a moment after a re-run the host still lists the old failure, with the same `id`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The id of this attempt.
    pub id: u64,
    /// The run that it is part of. A re-run takes all of a run's failed jobs.
    pub run: u64,
}

/// A check that the host demands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequiredCheck {
    /// Its name.
    pub name: String,
    /// Whether `name` may also be a glob, which demands every check that it matches.
    pub glob: bool,
    /// The only app that may report it.
    pub app: Option<u64>,
}

impl RequiredCheck {
    pub(super) fn matches(&self, check: &Check) -> bool {
        let by_glob =
            || Glob::new(&self.name).is_ok_and(|glob| glob.compile_matcher().is_match(&check.name));
        let by_other_app = self.app.zip(check.app).is_some_and(|(wanted, found)| wanted != found);
        (self.name == check.name || (self.glob && by_glob())) && !by_other_app
    }
}

#[cfg(test)]
pub(super) mod tests {
    use CheckState::{Failed, Passed, Pending};

    use super::*;

    const EARLY: Duration = Duration::from_secs(89);
    const LATE: Duration = Duration::from_secs(90);

    pub(in crate::forge) fn checks(list: &[(&str, CheckState)]) -> Checks {
        let check = |&(name, state): &(&str, _)| Check {
            name: name.into(),
            state,
            summary: String::new(),
            url: None,
            app: Some(1),
            started_at: None,
            job: None,
            stands_for: Vec::new(),
        };
        Checks {
            commit: "a".repeat(40).parse().unwrap(),
            list: list.iter().map(check).collect(),
            hidden: None,
        }
    }

    pub(in crate::forge) fn demanding(names: &[&str]) -> BranchRules {
        let rule = |name: &&str| RequiredCheck {
            name: (*name).into(),
            glob: name.contains('*'),
            app: None,
        };
        BranchRules { required_checks: names.iter().map(rule).collect(), ..BranchRules::default() }
    }

    pub(in crate::forge) fn policy() -> CiPolicy {
        CiPolicy { reference_checks: vec!["coverage".into()], ..CiPolicy::default() }
    }

    fn status(list: &[(&str, CheckState)], demanded: &[&str], age: Duration) -> CiStatus {
        assess(&checks(list), &demanding(demanded), &policy(), age).status
    }

    #[test]
    fn no_checks_are_never_green() {
        assert_eq!(status(&[], &[], EARLY), CiStatus::Settling);
        assert_eq!(status(&[], &[], LATE), CiStatus::NoChecks);
        assert_eq!(status(&[("coverage", Passed)], &[], LATE), CiStatus::NoChecks);
    }

    #[test]
    fn a_fast_green_check_waits_for_the_others_to_appear() {
        assert_eq!(status(&[("lint", Passed)], &[], EARLY), CiStatus::Settling);
        assert_eq!(status(&[("lint", Passed)], &[], LATE), CiStatus::Passed);
    }

    #[test]
    fn names_from_the_host_replace_the_wait() {
        assert_eq!(status(&[("test", Passed)], &["test"], EARLY), CiStatus::Passed);
        assert_eq!(status(&[("lint", Passed)], &["test"], EARLY), CiStatus::Settling);
        assert_eq!(status(&[("lint", Passed)], &["test"], LATE), CiStatus::Missing);
        assert_eq!(status(&[("ci / test (push)", Passed)], &["ci / *"], EARLY), CiStatus::Passed);
    }

    #[test]
    fn a_check_that_the_host_does_not_name_still_counts() {
        assert_eq!(
            status(&[("test", Passed), ("lint", Failed)], &["test"], EARLY),
            CiStatus::Failed
        );
        assert_eq!(
            status(&[("test", Passed), ("test", Failed)], &["test"], LATE),
            CiStatus::Failed
        );
    }

    #[test]
    fn a_failure_waits_for_what_still_runs() {
        assert_eq!(status(&[("test", Failed), ("lint", Pending)], &[], LATE), CiStatus::Running);
    }

    #[test]
    fn a_reference_check_is_a_note_unless_the_host_demands_it() {
        for state in [Pending, Failed] {
            assert_eq!(
                status(&[("test", Passed), ("coverage", state)], &[], LATE),
                CiStatus::Passed
            );
        }
        assert_eq!(
            status(&[("test", Passed), ("coverage", Failed)], &["coverage"], LATE),
            CiStatus::Failed
        );
    }

    #[test]
    fn an_unfinished_run_is_awaited_unless_all_its_jobs_are_references() {
        let status = |jobs: &[&str]| {
            let mut checks = checks(&[("CI", Pending), ("test", Passed), ("coverage", Pending)]);
            checks.list[0].stands_for = jobs.iter().map(|&job| job.into()).collect();
            assess(&checks, &demanding(&[]), &policy(), LATE).status
        };
        assert_eq!(status(&[]), CiStatus::Running);
        assert_eq!(status(&["test", "coverage"]), CiStatus::Running);
        assert_eq!(status(&["coverage"]), CiStatus::Passed);
    }

    #[test]
    fn another_app_cannot_answer_for_a_demanded_check() {
        let mut rules = demanding(&["test"]);
        rules.required_checks[0].app = Some(2);
        let report = assess(&checks(&[("test", Passed)]), &rules, &policy(), LATE);
        assert_eq!((report.status, report.missing), (CiStatus::Missing, vec!["test".into()]));
    }

    #[test]
    fn hidden_checks_are_not_taken_for_none() {
        let hidden = |list| Checks { hidden: Some("no access".into()), ..checks(list) };
        let status = |checks, names| assess(&checks, &demanding(names), &policy(), LATE).status;
        assert_eq!(status(hidden(&[]), &[]), CiStatus::Unreadable);
        assert_eq!(status(hidden(&[("lint", Passed)]), &["test"]), CiStatus::Unreadable);
    }
}
