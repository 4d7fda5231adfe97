//! Has another model try to refute each finding that matters.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::future::join_all;
use orch_agents::AgentAdapter;
use orch_core::{
    agent::{Identity, Independence, Role},
    review::{Digest, Evidence, Finding, Review, Severity, WarningKind},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Phase, Step,
    calls::{Call, Calls},
    parts::Slice,
    plan::Plan,
    prompt::{instructions, section},
    reviewer::Agent,
    sheet::count,
};

/// The most findings in one call, so that each gets a real look.
const BATCH: usize = 8;

/// How many rows of the diff are shown on each side of a finding.
const SURROUNDINGS: usize = 150;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Verdicts {
    verdicts: Vec<Verdict>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Verdict {
    id: String,
    #[serde(default)]
    reason: String,
    verdict: Ruling,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Ruling {
    Refuted,
    Confirmed,
    Unsure,
}

pub(crate) async fn verify(review: &mut Review, plan: &Plan<'_>, calls: &Calls<'_>) {
    let Some(candidates) = &calls.reviewer.verifiers else { return };
    if calls.reviewer.cancel.is_cancelled() {
        return;
    }
    let mut queues = BTreeMap::<usize, Vec<&Finding>>::new();
    for finding in review.findings.iter().filter(|finding| is_due(finding)) {
        match challenger(candidates, finding, &review.reviewers, calls) {
            Some(at) => queues.entry(at).or_default().push(finding),
            None => calls.warn(
                WarningKind::Verify,
                "some findings were not verified: no agent is left that did not raise them".into(),
            ),
        }
    }
    let batches = queues.iter().flat_map(|(&at, all)| all.chunks(BATCH).map(move |b| (at, b)));
    let batches: Vec<_> = batches.collect();
    let mut strands = Vec::new();
    for (number, &(at, batch)) in batches.iter().enumerate() {
        let name = match batches.len() {
            1 => "verify".to_owned(),
            all => format!("verify {}/{all}", number + 1),
        };
        strands.push(challenge(&*candidates[at], batch, name, plan, calls));
    }
    for checked in join_all(strands).await.into_iter().flatten() {
        let finding = review.findings.iter_mut().find(|finding| finding.id == checked.id);
        *finding.expect("only this review's findings are checked") = checked;
    }
}

fn is_due(finding: &Finding) -> bool {
    finding.is_open()
        && finding.severity >= Severity::Warning
        && finding.evidence == Evidence::Unverified
        && finding.verified_by.is_none()
}

/// The candidate that is furthest from those who raised `finding`, and is none of them.
fn challenger(
    candidates: &[Agent],
    finding: &Finding,
    reviewers: &[Identity],
    calls: &Calls<'_>,
) -> Option<usize> {
    let raisers = || reviewers.iter().filter(|reviewer| finding.raised_by.contains(&reviewer.name));
    let others = candidates.iter().map(|agent| agent.identity()).enumerate();
    let others = others.filter(|(_, agent)| !finding.raised_by.contains(&agent.name));
    let (at, agent) = others.min_by_key(|(_, it)| Reverse(it.independence_from_all(raisers())))?;
    if agent.independence_from_all(raisers()) == Independence::None {
        let message =
            format!("{} may be the same model as the reviewer that it checked", agent.name);
        calls.warn(WarningKind::Independence, message);
    }
    Some(at)
}

/// Those of `batch` that `agent` gave a verdict on, with that verdict.
async fn challenge(
    agent: &dyn AgentAdapter,
    batch: &[&Finding],
    name: String,
    plan: &Plan<'_>,
    calls: &Calls<'_>,
) -> Vec<Finding> {
    let _turn = calls.turn().await;
    let (row, verifier) = (calls.row(name, Some(agent)), agent.identity().name);
    row.send(Step::Phase(Phase::Verify));
    let findings: String = batch.iter().map(|finding| plan.describe(finding)).collect();
    let prompt = [
        instructions(agent),
        concat!(include_str!("prompts/verify.md"), "\n").to_owned(),
        plan.purpose(),
        section("The diff around the findings", &plan.diff(&surroundings(batch, plan))),
        section("The findings", &findings),
    ]
    .concat();
    let call = Call {
        agent,
        role: Role::Verify,
        key: Digest::of([&prompt]),
        prompt,
        row: &row,
        tools: None,
    };
    let verdicts = match calls.ask::<Verdicts>(call, Ok).await {
        Ok(answer) => answer.value.verdicts,
        Err(failure) => {
            calls.warn(WarningKind::Verify, format!("some findings were not verified: {failure}"));
            row.send(Step::Finished(Err(failure.message)));
            return Vec::new();
        }
    };

    let judged = |finding: &&Finding| {
        let is_its =
            |verdict: &&Verdict| verdict.id.trim().eq_ignore_ascii_case(finding.id.as_str());
        let Verdict { reason, verdict, .. } = verdicts.iter().find(is_its)?;
        let reason = Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        let evidence = match verdict {
            Ruling::Refuted if reason.is_some() => Evidence::Refuted,
            Ruling::Confirmed => Evidence::Confirmed,
            Ruling::Refuted | Ruling::Unsure => Evidence::Unverified,
        };
        let verified_by = Some(verifier.clone());
        Some(Finding { evidence, evidence_note: reason, verified_by, ..(*finding).clone() })
    };
    let checked: Vec<_> = batch.iter().filter_map(judged).collect();
    if checked.len() < batch.len() {
        calls.warn(WarningKind::Verify, format!("{verifier} gave no verdict on some findings"));
    }
    let refuted = checked.iter().filter(|finding| finding.evidence == Evidence::Refuted).count();
    row.send(Step::Finished(Ok(format!("{refuted} of {} refuted", count(batch.len(), "finding")))));
    checked
}

/// The rows around each finding, or the start of its file if it is off the diff.
fn surroundings(batch: &[&Finding], plan: &Plan<'_>) -> Vec<Slice> {
    let sheets = plan.current();
    let room = plan.reviewer.settings.part_bytes / batch.len();
    let around = |finding: &&Finding| {
        let sheet = sheets.iter().position(|sheet| sheet.is(&finding.pr, &finding.path))?;
        let row = finding.line.and_then(|line| sheets[sheet].row(finding.side, line)).unwrap_or(0);
        let slice = |reach: usize| Slice {
            sheet,
            rows: row.saturating_sub(reach)..sheets[sheet].lines.len().min(row + reach + 1),
        };
        let mut slices = [SURROUNDINGS, SURROUNDINGS / 3, 10].into_iter().map(slice);
        Some(slices.find(|slice| slice.bytes(sheets) <= room).unwrap_or_else(|| slice(1)))
    };
    let mut slices: Vec<_> = batch.iter().filter_map(around).collect();
    slices.sort_by_key(|slice| (slice.sheet, slice.rows.start));
    slices.dedup_by(|next, last| {
        let touches = next.sheet == last.sheet && next.rows.start <= last.rows.end;
        if touches {
            last.rows.end = last.rows.end.max(next.rows.end);
        }
        touches
    });
    slices
}
