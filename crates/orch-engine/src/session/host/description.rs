//! The pull request's description: what a person needs to know before merging.
//!
//! Goals, paths, findings and warnings all come from outside, so each is made inert.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use orch_core::{
    agent::{Identity, Usage},
    diff::Diff,
    forge::{Check, CheckState},
    gate::{GateKind, GateOutcome, GateResult},
    review::Severity,
    session::{Charter, Round, Session, SessionRecord, TaskRecord, TaskStatus, WarningKind},
    text::{clip, fenced, markdown, markdown_line, terminal_line, without_closing_words},
};
use orch_gates::PathClass;

const MAX_GOAL: usize = 4_000;
const MAX_CELL: usize = 300;
const MAX_TITLE: usize = 120;

/// The first line of the goal.
pub(super) fn title(charter: &Charter) -> String {
    shortened(&terminal_line(goal(charter).lines().next().unwrap_or_default()), MAX_TITLE)
}

/// The description of the session's present head, whose whole change is `diff`, in `room` bytes.
pub(super) fn body(session: &Session, diff: &Diff, ready: bool, room: usize) -> String {
    let record = session.record(Timestamp::now());
    let page = |rows| Page { session, record: &record, diff, rows }.text(ready);
    // Lists get shorter until all fits, so that no section is ever lost.
    [200, 40, 8].into_iter().map(page).find(|it| it.len() <= room).unwrap_or_else(|| page(1))
}

struct Page<'a> {
    session: &'a Session,
    record: &'a SessionRecord,
    diff: &'a Diff,
    /// The most rows of any list or table.
    rows: usize,
}

impl Page<'_> {
    fn text(&self, ready: bool) -> String {
        let SessionRecord { id, head, .. } = self.record;
        let head = head.as_ref().map_or("", |head| head.as_str());
        let standing = match ready {
            true => format!("**Ready for your review** at {head}."),
            false => {
                format!("**Not ready yet:** {head} has yet to pass its checks and its review.")
            }
        };
        let closes = self.session.charter().issue.map(|number| format!("Closes #{number}"));
        let parts = [
            standing,
            section("Not verified", self.warnings(true)),
            section("Goal", markdown(&shortened(&goal(self.session.charter()), MAX_GOAL))),
            closes.unwrap_or_default(),
            section("Inspect before merging", self.to_inspect()),
            section("Plan and result", self.tasks()),
            section("Validation", self.validation()),
            section("Review", self.reviews()),
            section("Audit", self.audit()),
            section("Rollback", self.rollback()),
            format!(
                "---\nWritten and reviewed by models, in orch session `{id}`. Cost: {}. \
                 **This does not replace your team's own review.**",
                cost(self.record.usage)
            ),
        ];
        let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join("\n\n") + "\n"
    }

    /// The warnings that leave something unverified, or the other ones.
    fn warnings(&self, unverified: bool) -> String {
        use WarningKind::*;
        let chosen = self.record.warnings.iter().filter(|warning| match warning.kind {
            Unverified | Untested | Skipped => unverified,
            // These concern only the person who ran the session, or have a place of their own.
            Uncommitted | Budget | Overlap | OpenFindings | WeakenedTests => false,
            _ => !unverified,
        });
        self.list(chosen.map(|warning| cell(&warning.message)))
    }

    fn to_inspect(&self) -> String {
        let warnings =
            self.record.warnings.iter().filter(|it| it.kind == WarningKind::WeakenedTests);
        let mut weakened: Vec<_> = warnings.map(|warning| warning.message.clone()).collect();
        weakened.extend(
            orch_gates::weakenings(self.diff, &self.session.charter().policy.gates)
                .iter()
                .map(ToString::to_string),
        );
        weakened.sort();
        weakened.dedup();

        let mut touched_by: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for task in self.record.tasks.iter().filter(|task| task.status == TaskStatus::Approved) {
            task.files
                .iter()
                .for_each(|it| touched_by.entry(it).or_default().push(task.id.as_str()));
        }
        touched_by.retain(|_, tasks| tasks.len() > 1);
        let shared =
            touched_by.iter().map(|(path, tasks)| format!("{path} ({})", tasks.join(", ")));
        let culprits =
            self.record.culprits.iter().map(|tasks| {
                tasks.iter().map(|task| task.as_str()).collect::<Vec<_>>().join(" with ")
            });

        let groups = [
            ("May weaken the tests or the gates", weakened),
            ("Migration", self.paths(PathClass::Migration)),
            ("Security-sensitive", self.paths(PathClass::SecuritySensitive)),
            ("Touched by several tasks", shared.collect()),
            ("Broke the gates until repaired", culprits.collect()),
        ];
        let lists = groups.map(|(label, items)| {
            self.list(items.iter().map(|item| format!("**{label}:** {}", literal(item))))
        });
        lists.concat() + &self.warnings(false)
    }

    fn paths(&self, class: PathClass) -> Vec<String> {
        let paths = self.diff.files.iter().map(|file| &file.path);
        paths.filter(|path| PathClass::of(path).contains(&class)).cloned().collect()
    }

    fn tasks(&self) -> String {
        let row = |task: &TaskRecord| {
            let last = task.reviews.last();
            let result = match task.status {
                TaskStatus::Approved => last.map_or("", |round| &round.summary),
                _ => "Skipped: not in this pull request.",
            };
            let authors = last.map(|round| names(&round.authors)).unwrap_or_default();
            let reviewer = last.map(|round| round.reviewer.to_string()).unwrap_or_default();
            let (planned, rounds) =
                (format!("{}: {}", task.id, task.title), task.rounds.to_string());
            [planned, result.to_owned(), authors, reviewer, rounds]
        };
        let heading = ["Planned", "Done, in the reviewer's words", "Author", "Reviewer", "Rounds"];
        self.table(heading, self.record.tasks.iter().map(row))
    }

    fn validation(&self) -> String {
        let gate = |gate: &GateResult| {
            let limit = match (gate.outcome, gate.kind) {
                (GateOutcome::Passed, GateKind::Compile | GateKind::Syntax) => {
                    ", but is not a test"
                }
                (GateOutcome::Passed, _) if gate.flaky => ", but only on a retry",
                _ => "",
            };
            let command =
                (!gate.command.is_empty()).then(|| fenced("sh", clip(&gate.command, 2_000)));
            let (name, command) = (cell(&gate.name), command.unwrap_or_default());
            format!("Gate {name}: **{}**{limit}\n\n{command}\n\n", gate.outcome)
        };
        let check = |check: &Check, weight: &str| {
            let state = match check.state {
                CheckState::Pending => "running",
                CheckState::Passed => "passed",
                CheckState::Failed => "failed",
            };
            [check.name.clone(), state.to_owned(), weight.to_owned()]
        };
        let checks = self.record.checks.iter().flat_map(|ci| {
            let required = ci.required.iter().map(|it| check(it, "required"));
            required.chain(ci.notes.iter().map(|it| check(it, "only a note")))
        });
        let gates: String = self.record.gates.iter().take(self.rows.max(8)).map(gate).collect();
        gates + &self.table(["CI check", "Result", "Counts as"], checks)
    }

    fn reviews(&self) -> String {
        let SessionRecord { tasks, reviews, .. } = self.record;
        let rounds = reviews.len() + tasks.iter().map(|task| task.reviews.len()).sum::<usize>();
        let passing: Vec<_> = self.record.passing_rounds().collect();
        // Several rounds may list one finding, and the latest knows its state.
        let mut seen = HashSet::new();
        let findings = (passing.iter().rev())
            .flat_map(|(lane, round)| round.findings.iter().map(move |it| (lane, it)))
            .filter(|(_, finding)| seen.insert(finding.id.to_string()));
        let (open, closed): (Vec<_>, Vec<_>) = findings.partition(|(_, finding)| finding.is_open());
        let tally = format!(
            "Rounds of review: {rounds}, none by a model that wrote the code. Findings resolved: {}. \
             Still open: {}.\n\n",
            closed.len(),
            open.len()
        );
        let open = open.iter().filter(|(_, finding)| finding.severity > Severity::Info);
        let open = self.list(open.map(|(lane, finding)| {
            let (place, title) = (literal(&finding.location()), cell(&finding.title));
            format!("**Open {}** in {lane}, at {place}: {title}", finding.severity)
        }));
        let later = |round: &Round| {
            let verdict = round.recommendation.map(|it| it.as_str().replace('_', " "));
            let (purposes, reviewer) = (round.purposes.join("; "), round.reviewer.to_string());
            [purposes, names(&round.authors), reviewer, verdict.unwrap_or_default()]
        };
        let heading = ["After the tasks", "Author", "Reviewer", "Verdict"];
        format!("{tally}{open}\n{}", self.table(heading, reviews.iter().map(later)))
    }

    fn audit(&self) -> String {
        let Some(audit) = &self.record.audit else { return String::new() };
        let rows = audit.requirements.iter();
        let rows =
            rows.map(|it| [it.requirement.clone(), it.status.to_string(), it.evidence.clone()]);
        let table = self.table(["Requirement", "Answer", "Evidence"], rows);
        format!("By {}.\n\n{table}", cell(&audit.auditor.to_string()))
    }

    fn rollback(&self) -> String {
        let revert = "Revert this pull request as a whole: its tasks were only tested together.";
        match self.paths(PathClass::Migration).is_empty() {
            true => format!("{revert} No changed path looks like a migration."),
            false => format!("{revert} **A revert does not undo a migration that has run.**"),
        }
    }

    fn list(&self, items: impl Iterator<Item = String>) -> String {
        self.bounded(items.map(|item| format!("- {item}\n")), "- and")
    }

    fn table<const N: usize>(
        &self,
        heading: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> String {
        let rows = rows.map(|row| format!("| {} |\n", row.map(|text| cell(&text)).join(" | ")));
        match self.bounded(rows, "\nAnd") {
            rows if rows.is_empty() => rows,
            rows => format!("| {} |\n{}|\n{rows}", heading.join(" | "), "|---".repeat(N)),
        }
    }

    fn bounded(&self, mut lines: impl Iterator<Item = String>, lead: &str) -> String {
        let shown: String = lines.by_ref().take(self.rows).collect();
        match lines.count() {
            0 => shown,
            more => format!("{shown}{lead} {more} more: see `orch show {}`\n", self.record.id),
        }
    }
}

fn section(heading: &str, body: String) -> String {
    if body.trim().is_empty() { String::new() } else { format!("## {heading}\n\n{body}") }
}

/// Only the person who runs the session may say which issues it closes, and not an issue's author.
fn goal(charter: &Charter) -> String {
    let goal = charter.goal.trim();
    if charter.issue.is_some() { without_closing_words(goal) } else { goal.to_owned() }
}

fn cell(text: &str) -> String {
    without_closing_words(&markdown_line(&shortened(text, MAX_CELL)))
}

/// For text that is not Markdown, such as the path `auth/__init__.py`.
fn literal(text: &str) -> String {
    let escape = |c: char| [r"\`*_[]~$".contains(c).then_some('\\'), Some(c)];
    cell(&text.chars().flat_map(escape).flatten().collect::<String>())
}

fn shortened(text: &str, limit: usize) -> String {
    let cut = if text.len() > limit { "…" } else { "" };
    format!("{}{cut}", clip(text, limit))
}

/// Each model once. An author is known both as it was set up and as it answered.
fn names(authors: &[Identity]) -> String {
    let is_precise = |author: &&Identity| {
        !authors.iter().any(|other| other.name == author.name && other.model > author.model)
    };
    let names: Vec<_> = authors.iter().filter(is_precise).map(Identity::to_string).collect();
    if names.is_empty() { "a person".to_owned() } else { names.join(", ") }
}

fn cost(usage: Usage) -> String {
    let dollars = usage.cost_usd.map(|dollars| format!(", ${dollars:.2} as reported"));
    let tokens = (usage.tokens() > 0).then(|| format!(", {} tokens", usage.tokens()));
    format!("{} calls{}{}", usage.calls, tokens.unwrap_or_default(), dollars.unwrap_or_default())
}
