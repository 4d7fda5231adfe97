//! Matching findings to defects, and the rates that follow.

use orch_core::{
    agent::Usage,
    diff::{Diff, Side},
    review::{Finding, Severity},
};
use serde::Serialize;

use super::Defect;

/// How far from a defect's lines a finding may be.
const SLACK: u32 = 3;

/// How reviewers did on all the cases.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scores {
    /// The version of this JSON. Keys may be added without changing it.
    pub schema: u32,
    /// The known defects.
    pub defects: usize,
    /// The open critical and warning findings.
    pub findings: usize,
    /// The pairs of one finding and one defect.
    pub matched: usize,
    /// `matched` over `defects`, or zero if there are none.
    pub recall: f64,
    /// `matched` over `findings`, or zero if there are none.
    pub precision: f64,
    /// Their harmonic mean.
    pub f1: f64,
    /// The findings on clean changes.
    pub false_alarms: usize,
    /// Those of them that are critical.
    pub critical_false_alarms: usize,
    /// The findings that were placed on a line.
    pub placed: usize,
    /// The cases that could not be reviewed or judged. Their defects count as missed.
    pub failed: Vec<String>,
    /// What the reviews cost, in this run or in the one that they are taken from. Judging is left out.
    pub usage: Usage,
    /// Each case, in the order of the file.
    pub cases: Vec<CaseScore>,
}

/// How reviewers did on one case.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CaseScore {
    /// The case's name.
    pub name: String,
    /// Its known defects.
    pub defects: Vec<Defect>,
    /// The findings that count.
    pub findings: Vec<Finding>,
    /// For each defect, the index of the finding that matches it.
    pub matches: Vec<Option<usize>>,
    /// Why it could not be reviewed or judged.
    pub failure: Option<String>,
    /// Whether its review is taken from an earlier run.
    pub reused: bool,
    /// What its review cost.
    pub usage: Usage,
}

impl CaseScore {
    /// How many of its defects were found.
    pub fn matched(&self) -> usize {
        self.matches.iter().flatten().count()
    }
}

impl Scores {
    pub(super) fn of(cases: Vec<CaseScore>) -> Self {
        let findings = || cases.iter().flat_map(|case| &case.findings);
        let alarms = || cases.iter().filter(|it| it.defects.is_empty()).flat_map(|it| &it.findings);
        let defects = cases.iter().map(|case| case.defects.len()).sum();
        let (found, matched) = (findings().count(), cases.iter().map(CaseScore::matched).sum());
        let rate = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        let failed = cases.iter().filter(|case| case.failure.is_some());
        let mut usage = Usage::default();
        cases.iter().for_each(|case| usage += case.usage);
        Self {
            schema: 1,
            defects,
            findings: found,
            matched,
            recall: rate(matched, defects),
            precision: rate(matched, found),
            f1: rate(2 * matched, defects + found),
            false_alarms: alarms().count(),
            critical_false_alarms: alarms().filter(|it| it.severity == Severity::Critical).count(),
            placed: findings().filter(|finding| finding.line.is_some()).count(),
            failed: failed.map(|case| case.name.clone()).collect(),
            usage,
            cases,
        }
    }
}

/// Whether `finding`, which is about `diff`, is close enough to `defect` to be about it.
pub(super) fn is_near(finding: &Finding, defect: &Defect, diff: &Diff) -> bool {
    // Defects are placed after the change, so a removed line stands where it would have been.
    let after = |line: Option<u32>| match finding.side {
        Side::New => line,
        Side::Old => {
            let files = diff.files.iter().filter(|file| file.path == finding.path);
            let row = files.flat_map(|file| file.rows()).find(|row| row.line(Side::Old) == line);
            line.and(row).map(|row| row.new_line)
        }
    };
    let Some((first, last)) = after(finding.line).zip(after(finding.end_line)) else {
        return false;
    };
    finding.path == defect.path
        && first <= defect.lines.end().saturating_add(SLACK)
        && *defect.lines.start() <= last.saturating_add(SLACK)
}

/// Gives as many defects as possible a finding of their own, from among each one's `candidates`.
pub(super) fn assign(candidates: &[Vec<usize>]) -> Vec<Option<usize>> {
    let mut matches = vec![None; candidates.len()];
    for defect in 0..candidates.len() {
        claim(defect, candidates, &mut matches, &mut Vec::new());
    }
    matches
}

/// Finds `defect` a finding, if need be by moving the defect that has it on to another.
fn claim(
    defect: usize,
    candidates: &[Vec<usize>],
    matches: &mut [Option<usize>],
    tried: &mut Vec<usize>,
) -> bool {
    for &finding in &candidates[defect] {
        if tried.contains(&finding) {
            continue;
        }
        tried.push(finding);
        let holder = matches.iter().position(|&held| held == Some(finding));
        if holder.is_none_or(|holder| claim(holder, candidates, matches, tried)) {
            matches[defect] = Some(finding);
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_finding_and_each_defect_is_matched_once_at_most() {
        assert_eq!(assign(&[vec![0], vec![0]]), [Some(0), None]);
        assert_eq!(assign(&[vec![0, 1, 2]]), [Some(0)]);
        assert_eq!(assign(&[vec![0, 1], vec![0], vec![]]), [Some(1), Some(0), None]);
    }

    #[test]
    fn a_finding_is_near_within_three_lines_of_the_new_file() {
        let diff = Diff::parse("--- a/x\n+++ b/x\n@@ -50,2 +10,1 @@\n kept\n-gone\n").unwrap();
        let defect = Defect { path: "x".into(), lines: 10..=12, description: String::new() };
        let near = |path, side, line| {
            let finding = Finding::new(path, Severity::Warning, "");
            is_near(&Finding { side, line, end_line: line, ..finding }, &defect, &diff)
        };
        let lines = [6, 7, 15, 16].map(|line| near("x", Side::New, Some(line)));
        assert_eq!(lines, [false, true, true, false]);
        assert!(near("x", Side::Old, Some(51)) && !near("x", Side::Old, Some(11)));
        assert!(!near("y", Side::New, Some(11)) && !near("x", Side::New, None));
    }
}
