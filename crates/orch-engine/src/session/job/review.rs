//! One round of review within a session.

use std::{fs, sync::Arc};

use globset::GlobBuilder;
use orch_agents::AgentAdapter;
use orch_core::{
    agent::{AgentFailure, Duty, Independence},
    diff::Diff,
    review::{self, Review, ReviewStatus},
    session::{Outcome, Reading, Report, Warning, WarningKind},
};
use orch_git::Merged;
use orch_review::{Change, ReviewError, Step, data};

use super::{Context, Stop, oversize, parts_folder, prompt, unusable};

impl Context<'_> {
    pub(super) async fn review(&self, reading: &Reading) -> Result<Report, Stop> {
        let charter = &self.order.charter;
        let (mut change, mut warnings) = self.change(reading).await?;
        change = change
            .rules_from(self.repo, &charter.base.commit)
            .pool(self.runner.pool.clone())
            .description(prompt::purpose(self.order, reading))
            .after(self.order.earlier.as_deref().cloned())
            .reply(reading.reply.as_deref().unwrap_or_default());

        // A second try at the same round pays only for the parts that the first did not finish.
        let kept = self.runner.folder.join(parts_folder(&self.order.job.lane, reading));
        let row = self.row.clone();
        let mut reviewer = (self.orch().reviewer(self.agent()?, &charter.policy).await?)
            .task(self.order.job.lane.task().cloned())
            .transcripts(self.file("transcripts"))
            .keep_parts(&kept)
            .cancel(self.cancel.clone())
            .on_event(move |event| {
                if let Step::Agent(event) = event.step {
                    row.relay(event);
                }
            });
        if charter.policy.review.verify {
            reviewer = reviewer.verify_with(self.verifiers(reading)?);
        }
        let largest = oversize::largest_paths(change.diff());
        let mut review = match reviewer.review(change).await {
            Err(ReviewError::TooLarge { parts, limit, .. }) => {
                let why = format!(
                    "the change is too large to review: it needs {parts} parts, and \
                     `review.max_parts` is {limit}. Its largest paths are:{largest}"
                );
                return Ok(Outcome::TooLarge(why).into());
            }
            review => review?,
        };
        refuse_unread(&review)?;
        if let Some(edit) =
            review.warnings.iter().find(|it| it.kind == review::WarningKind::Checkout)
        {
            fs::remove_dir_all(&kept)?;
            return Err(unusable(&edit.message, review.usage).into());
        }

        review.head = Some(reading.head.clone());
        warnings.extend(self.unread(&review));
        // What a round sends back may be gone by the next, so only a pass leaves its mark.
        warnings.retain(|_| review.passes());
        let shortfall = |it: &review::Warning| Warning::new(WarningKind::Review, &it.message);
        warnings.extend(review.warnings.iter().map(shortfall));
        Ok(Report { usage: review.usage, outcome: Outcome::Reviewed(Arc::new(review)), warnings })
    }

    /// Names the files that were kept from the reviewer, since a pass says nothing about them.
    fn unread(&self, review: &Review) -> Option<Warning> {
        let excluded =
            review.files.iter().filter(|file| file.coverage == review::Coverage::Excluded);
        let unread: Vec<_> = excluded
            .map(|file| format!("{} ({})", file.path, file.reason.as_deref().unwrap_or_default()))
            .collect();
        let (kind, extent) = match unread.len() {
            0 => return None,
            all if all == review.files.len() => (WarningKind::Unverified, "any file"),
            _ => (WarningKind::Review, "these files"),
        };
        let (lane, unread) = (&self.order.job.lane, unread.join(", "));
        Some(Warning::new(kind, format!("no reviewer read {extent} of `{lane}`: {unread}")))
    }

    /// All that `head` adds to the trusted commits, with notes on what the reviewer might overlook.
    /// People are to hear of the same.
    async fn change(&self, reading: &Reading) -> Result<(Change, Vec<Warning>), Stop> {
        let start = self.repo.merge(&reading.trusted).await?;
        let mut change =
            Change::from_commits(self.repo, &start.revision.commit, &reading.head).await?;
        if !start.conflicts.is_empty() {
            change = change.note(
                "This change resolves merge conflicts. Check that the intent of every side survives.",
            );
        }
        match self.silent_resolutions(reading, &start, change.diff()).await? {
            Some(diff) if change.diff().files.is_empty() => {
                change = Change::from_unified_diff(diff)?
                    .note("This is what resolving a merge conflict undid of one side's work.");
            }
            Some(diff) => {
                let diff = data(&String::from_utf8_lossy(&diff));
                change = change.note(format!("Resolving a conflict also undid this:\n{diff}"));
            }
            None => {}
        }

        let (lane, mut warnings) = (&self.order.job.lane, Vec::new());
        let weakened = orch_gates::weakenings(change.diff(), &self.order.charter.policy.gates);
        let weakened: Vec<_> = weakened.iter().map(ToString::to_string).collect();
        if !weakened.is_empty() {
            change = change.note(format!(
                "These edits may make the tests easier to pass. Each needs a good reason:\n{}",
                data(&weakened.join("\n"))
            ));
            warnings.extend(weakened.iter().map(|it| Warning::new(WarningKind::WeakenedTests, it)));
        }
        let left_out: Vec<_> = self.order.left_out.iter().flat_map(|it| it.items.clone()).collect();
        if !left_out.is_empty() {
            change = change.note(format!(
                "The author also wrote these, which could not be committed. Unless the diff adds \
                 them, the change must work without them:\n{}",
                data(&left_out.join("\n"))
            ));
        }
        let strays = self.outside_paths(change.diff()).join(", ");
        if !strays.is_empty() {
            change = change
                .note(format!("These files lie outside the task's paths:\n{}", data(&strays)));
            let message = format!("`{lane}` edited files outside its paths: {strays}");
            warnings.push(Warning::new(WarningKind::OutsidePaths, message));
        }
        Ok((change, warnings))
    }

    /// A clash over a deletion or a binary file leaves no markers, so keeping one side of it shows in
    /// no diff against the merge. This is the diff against the side that lost.
    async fn silent_resolutions(
        &self,
        reading: &Reading,
        start: &Merged,
        diff: &Diff,
    ) -> orch_git::Result<Option<Vec<u8>>> {
        let mut lost = Vec::new();
        let is_shown = |path: &&String| diff.files.iter().any(|file| file.path == **path);
        for path in start.conflicts.iter().filter(|path| !is_shown(path)) {
            let origin = self
                .repo
                .diff_paths(&self.order.charter.base.commit, &reading.head, &[path])
                .await?;
            let mut against = Vec::new();
            for parent in &start.parents {
                against.push(self.repo.diff_paths(parent, &reading.head, &[path]).await?);
            }
            // A parent that never touched the path has lost nothing.
            against.retain(|diff| !diff.is_empty());
            lost.extend(against.into_iter().min_by_key(|diff| *diff == origin).unwrap_or_default());
        }
        Ok((!lost.is_empty()).then_some(lost))
    }

    fn outside_paths<'d>(&self, diff: &'d Diff) -> Vec<&'d str> {
        let paths = self.task().map(|task| &task.paths[..]).unwrap_or_default();
        let globs = paths.iter().flat_map(|path| {
            let path = path.trim().trim_start_matches("./").trim_end_matches('/');
            let folder =
                if matches!(path, "" | ".") { "**".to_owned() } else { format!("{path}/**") };
            [globset::escape(path), path.to_owned(), folder]
        });
        let globs =
            globs.filter_map(|glob| GlobBuilder::new(&glob).literal_separator(true).build().ok());
        let globs: Vec<_> = globs.map(|glob| glob.compile_matcher()).collect();
        let touched = diff.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let is_outside = |path: &&String| !globs.iter().any(|glob| glob.is_match(path));
        touched.filter(|_| !paths.is_empty()).filter(is_outside).map(String::as_str).collect()
    }

    /// An author never refutes a finding about its own code.
    fn verifiers(&self, reading: &Reading) -> Result<Vec<Arc<dyn AgentAdapter>>, Stop> {
        let able = self.orch().roster()?.adapters().filter(|agent| {
            agent.duties().contains(&Duty::Review)
                && agent.identity().independence_from_all(&reading.authors) > Independence::None
        });
        Ok(able.cloned().collect())
    }
}

/// A review with an unread part is a failure of its agent, so that another may be asked.
fn refuse_unread(review: &Review) -> Result<(), AgentFailure> {
    match (review.status, review.failures.first()) {
        (ReviewStatus::Completed, _) => Ok(()),
        (_, Some(part)) => Err(AgentFailure { usage: review.usage, ..part.failure.clone() }),
        (status, None) => Err(unusable(&format!("the review is {status}"), review.usage)),
    }
}
