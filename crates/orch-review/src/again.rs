//! What still holds of the last review of the same work.

use std::collections::{HashMap, HashSet};

use orch_core::{
    diff::Diff,
    review::{
        Coverage, Digest, Evidence, FileRecord, Finding, FindingState, Rating, Review, Warning,
        WarningKind,
    },
};
use orch_process::Secrets;

use crate::{Change, ReviewError, anchor, sheet::Sheet};

#[derive(Default)]
pub(crate) struct History<'a> {
    pub earlier: Option<&'a Review>,
    /// The earlier records of the files that need no new review, by their patch.
    kept: HashMap<&'a Digest, &'a FileRecord>,
    pub carried: Vec<Carried>,
}

/// An earlier finding, on the lines that its code has now.
#[derive(Clone)]
pub(crate) struct Carried {
    pub finding: Finding,
    /// Its code has changed since the last review.
    pub is_stale: bool,
}

impl<'a> History<'a> {
    pub(crate) fn new(
        change: &'a Change,
        sheets: &[Sheet],
        rules: &Digest,
        secrets: &Secrets,
    ) -> Self {
        let Some(earlier) = change.earlier.as_ref().filter(|_| !sheets.is_empty()) else {
            return Self::default();
        };
        let is_wanted = |sheet: &&Sheet| sheet.record.coverage != Coverage::Excluded;
        let patches: HashSet<_> =
            sheets.iter().filter(is_wanted).map(|s| &s.record.patch).collect();
        let holds = |file: &&FileRecord| {
            file.coverage == Coverage::Reviewed
                && patches.contains(&file.patch)
                && earlier.rules.as_ref() == Some(rules)
        };
        let kept = earlier.files.iter().filter(holds).map(|file| (&file.patch, file)).collect();
        // A finding of a linked change that is not part of this review is not this review's.
        let is_ours = |finding: &&Finding| {
            finding.pr == earlier.pr || change.members().any(|member| member.pr == finding.pr)
        };
        let findings = earlier.findings.iter().filter(is_ours);
        let carried = findings.filter_map(|f| carry(f, earlier, change, sheets, secrets)).collect();
        Self { earlier: Some(earlier), kept, carried }
    }

    /// The earlier record of `sheet`, if it need not be reviewed again.
    pub(crate) fn kept(&self, sheet: &Sheet) -> Option<&'a FileRecord> {
        self.kept.get(&sheet.record.patch).copied()
    }

    /// The earlier review, if any of its files' results are kept.
    pub(crate) fn standing(&self) -> Option<&'a Review> {
        self.earlier.filter(|_| !self.kept.is_empty())
    }

    pub(crate) fn summary(&self) -> Option<&'a str> {
        self.standing().map(|review| review.summary.as_str()).filter(|text| !text.is_empty())
    }

    /// The ratings of the parts whose files are all kept.
    pub(crate) fn ratings(&self) -> impl Iterator<Item = &'a Rating> {
        let ratings = self.standing().into_iter().flat_map(|review| &review.ratings);
        ratings.filter(|rating| rating.patches.iter().all(|patch| self.kept.contains_key(patch)))
    }

    /// The findings that a reviewer should know of: the open ones and the dismissed.
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        let findings = self.carried.iter().map(|carried| &carried.finding);
        findings.filter(|finding| finding.is_open() || finding.state == FindingState::Dismissed)
    }

    /// Whether a reviewer must be asked even if there is no diff to send.
    pub(crate) fn needs_a_ruling(&self, change: &Change) -> bool {
        let is_contested = |Carried { finding, is_stale }: &Carried| {
            finding.is_open() && !change.reply.is_empty() || finding.blocks() && *is_stale
        };
        // A rating goes when one of its files leaves the change, which must not be enough to pass.
        let blocking = self.standing().and_then(|review| review.rating).filter(|&value| value <= 5);
        let is_lost = |value| self.ratings().all(|rating| rating.value != value);
        self.carried.iter().any(is_contested) || blocking.is_some_and(is_lost)
    }
}

fn carry(
    old: &Finding,
    earlier: &Review,
    change: &Change,
    sheets: &[Sheet],
    secrets: &Secrets,
) -> Option<Carried> {
    let mut finding = old.clone();
    let is_linked = change.links.iter().any(|link| link.pr == old.pr);
    finding.pr = if is_linked { old.pr.clone() } else { change.pr.clone() };
    let was_renamed = |sheet: &&Sheet| {
        sheet.record.pr == finding.pr && sheet.record.old_path.as_ref() == Some(&old.path)
    };
    let sheet = sheets.iter().find(|sheet| sheet.is(&finding.pr, &old.path));
    let sheet = sheet.or_else(|| sheets.iter().find(was_renamed));
    let before = earlier.files.iter().find(|file| (&file.pr, &file.path) == (&old.pr, &old.path));
    let before = before.filter(|file| file.coverage != Coverage::Failed);
    let is_same_patch = before.map(|file| &file.patch) == sheet.map(|sheet| &sheet.record.patch);

    let is_present = sheet.is_some_and(|sheet| anchor::follow(&mut finding, sheet, secrets));
    if !is_present {
        (finding.line, finding.end_line, finding.applicable) = (None, None, false);
        (finding.context, finding.context_line) = (None, None);
    }
    let was_placed = old.line.is_some();
    let is_stale = !is_present && (was_placed || !is_same_patch);

    match finding.state {
        FindingState::Resolved if finding.applied && is_present => {
            // A fix may keep the lines that it quotes, and only add to them.
            let fix = old.suggestion.clone().filter(|_| !is_same_patch);
            let mut fixed = Finding { quote: fix, ..finding.clone() };
            let adds = fixed.quote.iter().zip(&old.quote).any(|(fix, code)| !code.contains(fix));
            if adds && sheet.is_some_and(|sheet| anchor::follow(&mut fixed, sheet, secrets)) {
                return None;
            }
            finding.reopen();
        }
        FindingState::Resolved => return None,
        FindingState::Dismissed if is_stale && was_placed => return None,
        FindingState::Open if is_stale && finding.evidence == Evidence::Refuted => return None,
        _ => {}
    }
    Some(Carried { finding, is_stale })
}

/// For the files that were reviewed and have since left the change: what became of them.
pub(crate) async fn withdrawn(
    change: &Change,
    sheets: &[Sheet],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Sheet>, ReviewError> {
    let mut withdrawn = Vec::new();
    let Some(earlier) = change.earlier.as_ref().filter(|_| !sheets.is_empty()) else {
        return Ok(withdrawn);
    };
    for (at, member) in change.members().enumerate() {
        let (pr, then) =
            match earlier.links.iter().find(|link| Some(&link.pr) == member.pr.as_ref()) {
                Some(link) => (&member.pr, &link.head),
                None if at == 0 || earlier.pr == member.pr => (&earlier.pr, &earlier.head),
                None => continue,
            };
        let files = member.diff.files.iter();
        let present: HashSet<_> = files.flat_map(|f| f.old_path.iter().chain([&f.path])).collect();
        let is_gone = |file: &&FileRecord| {
            file.pr == *pr && file.coverage == Coverage::Reviewed && !present.contains(&file.path)
        };
        let gone: Vec<&str> = earlier.files.iter().filter(is_gone).map(|f| &*f.path).collect();
        let Some((now, then)) = member.commits.as_ref().zip(then.as_ref()) else { continue };
        if gone.is_empty() {
            continue;
        }
        if !now.repo.contains(then).await? {
            let message = format!(
                "{} has left the change, and the reviewed commit {} is gone, so they were not compared",
                gone.join(", "),
                then.short(),
            );
            warnings.push(Warning { kind: WarningKind::History, message });
            continue;
        }
        let diff = Diff::parse(now.repo.diff_paths(then, &now.head, &gone).await?)?;
        for mut sheet in Sheet::all(&diff, at, member.pr.as_deref()) {
            sheet.is_withdrawn = true;
            withdrawn.extend(gone.contains(&&*sheet.record.path).then_some(sheet));
        }
    }
    Ok(withdrawn)
}
