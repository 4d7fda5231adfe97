//! Everything that is decided before the first call.

use std::collections::HashSet;

use orch_core::review::{Coverage, Digest, FileRecord, Warning};
use serde::Serialize;

use crate::{
    Change, ReviewError, Reviewer,
    again::{self, History},
    parts::{self, Part, Slice},
    prompt::Prompts,
    rules::Rules,
    select,
    sheet::Sheet,
};

/// What a review would send, from [`Reviewer::dry_run`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Preview {
    /// Every changed file, with the coverage that it would have. A reviewed file that is in no
    /// part keeps its result from the earlier review.
    pub files: Vec<FileRecord>,
    /// The parts. Each reviewer gets one call for each.
    pub parts: Vec<PartPreview>,
    /// How many calls that makes, without second tries, verification and the look across linked
    /// changes.
    pub calls: usize,
    /// The size of those calls' prompts together.
    pub prompt_bytes: usize,
    /// The size of the diff.
    pub diff_bytes: usize,
    /// Rules and history that could not be used.
    pub warnings: Vec<Warning>,
}

/// One part of a [`Preview`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct PartPreview {
    /// The files that it holds, whole or in part.
    pub paths: Vec<String>,
    /// The size of its prompt, without an agent's own instructions.
    pub prompt_bytes: usize,
}

pub(crate) struct Plan<'a> {
    pub reviewer: &'a Reviewer,
    pub change: &'a Change,
    /// The files of every member of the change, and then the withdrawn ones.
    pub sheets: Vec<Sheet>,
    pub parts: Vec<Part>,
    pub prompts: Prompts,
    pub history: History<'a>,
    /// The panel and what it is told in every call.
    pub rules: Digest,
    pub warnings: Vec<Warning>,
}

impl<'a> Plan<'a> {
    pub(crate) async fn new(
        reviewer: &'a Reviewer,
        change: &'a Change,
    ) -> Result<Self, ReviewError> {
        let settings = &reviewer.settings;
        let names: HashSet<_> = change.members().filter_map(|member| member.pr.as_ref()).collect();
        if !change.links.is_empty() && names.len() <= change.links.len() {
            return Err(ReviewError::LinkName);
        }

        let (mut sheets, mut rules) = (Vec::new(), Vec::new());
        for (at, member) in change.members().enumerate() {
            sheets.extend(Sheet::all(&member.diff, at, member.pr.as_deref()));
            rules.push(Rules::load(member, if at == 0 { &settings.skills } else { &[] }).await?);
        }
        select::exclude(&mut sheets, &rules, &settings.exclude)?;
        let mut warnings: Vec<_> = rules.iter().flat_map(|rules| rules.warnings.clone()).collect();

        let prompts = Prompts::new(reviewer, change, rules);
        for sheet in &mut sheets {
            // A folder's conventions are rules for its files alone, so they go with their patches.
            let local: Vec<_> = prompts.local_conventions(sheet).map(|(_, text)| text).collect();
            if !local.is_empty() {
                sheet.record.patch = Digest::of([sheet.record.patch.as_str()].iter().chain(&local));
            }
        }
        let panel = reviewer.panel.iter().map(|agent| prompts.digest(&**agent).to_string());
        let rules = Digest::of(panel.collect::<std::collections::BTreeSet<_>>());

        let history = History::new(change, &sheets, &rules, reviewer.launcher.known_secrets());
        sheets.extend(again::withdrawn(change, &sheets, &mut warnings).await?);
        let is_due = |&at: &usize| {
            sheets[at].record.coverage != Coverage::Excluded && history.kept(&sheets[at]).is_none()
        };
        let due: Vec<_> = (0..sheets.len()).filter(is_due).collect();
        let mut parts = parts::divide(&sheets, due.clone(), settings.part_bytes);
        if parts.len() > settings.max_parts {
            let largest =
                due.into_iter().max_by_key(|&at| Slice::whole(&sheets, at).bytes(&sheets));
            let largest = largest.map(|at| sheets[at].record.path.clone()).unwrap_or_default();
            let (parts, limit) = (parts.len(), settings.max_parts);
            return Err(ReviewError::TooLarge { parts, limit, largest });
        }
        if parts.is_empty() && history.needs_a_ruling(change) {
            parts.push(Part { slices: Vec::new(), is_first: true });
        }
        Ok(Self { reviewer, change, sheets, parts, prompts, history, rules, warnings })
    }

    /// The files that are in the change now.
    pub(crate) fn current(&self) -> &[Sheet] {
        &self.sheets[..self.sheets.partition_point(|sheet| !sheet.is_withdrawn)]
    }

    pub(crate) fn is_linked(&self) -> bool {
        !self.change.links.is_empty()
    }

    /// Whether `part` shows every row of every file.
    pub(crate) fn is_all_in(&self, part: &Part, counts: impl Fn(&Sheet) -> bool) -> bool {
        let whole = part.slices.iter().filter(|slice| {
            let sheet = &self.sheets[slice.sheet];
            !sheet.is_withdrawn && slice.rows.len() == sheet.lines.len()
        });
        whole.count() == self.current().iter().filter(|sheet| counts(sheet)).count()
    }

    pub(crate) fn preview(self) -> Preview {
        let part = |part: &Part| PartPreview {
            paths: part.paths(&self.sheets),
            prompt_bytes: self.prompts.shared().len() + self.question(part).text.len(),
        };
        let parts: Vec<_> = self.parts.iter().map(part).collect();
        let panel = &self.reviewer.panel;
        let own = panel.iter().map(|agent| crate::prompt::instructions(&**agent).len());
        let files = self.change.members().flat_map(|member| &member.diff.files);
        Preview {
            files: self.current().iter().map(|sheet| sheet.record.clone()).collect(),
            calls: parts.len() * panel.len(),
            prompt_bytes: own.flat_map(|own| parts.iter().map(move |p| own + p.prompt_bytes)).sum(),
            diff_bytes: files.map(|file| file.patch.len()).sum(),
            warnings: self.warnings,
            parts,
        }
    }
}
