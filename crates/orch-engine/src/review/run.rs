//! One review, from its record's creation to its stored verdict.

use std::fs;

use orch_core::{
    diff::FileDiff,
    review::{Review, ReviewStatus},
};
use orch_review::{Preview, Step};
use tokio_util::sync::CancellationToken;

use super::{Error, Event, Options, Subject, journal, prepare::Prepared};
use crate::{
    Orch,
    changes::Patch,
    progress::{Outcome, Phase, Progress, Update},
    store::{Kind, NewRecord, StoreError},
};

/// The row that reports on the change itself.
const FETCH_ROW: &str = "change";

impl Orch {
    /// What [`Orch::review`] would send. No agent is called, and nothing is stored.
    pub async fn preview(&self, subject: &Subject, options: &Options) -> Result<Preview, Error> {
        let Prepared { reviewer, change, .. } = self.prepare(subject, options).await?;
        Ok(reviewer.dry_run(&change).await?)
    }

    /// Reviews `subject`, building on the last review of the same work, and stores the result.
    ///
    /// After an error nothing was spent, unless the store itself failed. A review that failed or
    /// was cancelled is a result, and the next one does not pay again for the parts that it read.
    pub async fn review(
        &self,
        subject: Subject,
        options: &Options,
        progress: &Progress,
        cancel: &CancellationToken,
    ) -> Result<Review, Error> {
        let preparing = cancel.run_until_cancelled(self.prepare(&subject, options));
        let Prepared { reviewer, change, mut draft, patches, key } =
            preparing.await.ok_or(Error::Cancelled)??;

        let (store, kept) = (self.store(), self.kept_parts(&key));
        let record =
            NewRecord { subject: Some(key), ..self.new_record(Kind::Review, &subject.title) };
        let id = &record.id;
        let (to_journal, updates) = Progress::channel();
        let to_caller = progress.clone();
        let progress = Progress::new(move |update| {
            to_journal.send(update.clone());
            to_caller.send(update);
        });
        let (stop, over) = (cancel.child_token(), CancellationToken::new());
        let relayed = progress.clone();
        let reviewer = reviewer
            .transcripts(store.folder_of(id))
            .keep_parts(kept.join(if options.full { "full" } else { "usual" }))
            .cancel(stop.clone())
            .on_event(move |event| relay(event, &relayed));
        // A change that is past a limit is refused here, before it has a record.
        let planning = cancel.run_until_cancelled(reviewer.plan(&change));
        let planned = planning.await.ok_or(Error::Cancelled)??;

        draft.id = Some(id.clone());
        let _driver = store.create::<Event>(&record, &[], &draft)?;
        self.keep_patches(id, &patches)?;
        let bell = store.doorbell(id)?;
        let (kind, title) = (Kind::Review, record.title.clone());
        progress.send(Update::Started { id: id.clone(), kind, title });
        progress.row(FETCH_ROW).phase(Phase::Fetch);
        progress.row(FETCH_ROW).finish(Outcome::Done, size(&patches));

        let reading = async {
            let _ends_the_journal = over.drop_guard_ref();
            planned.run().await
        };
        let keeping = async {
            // With no journal, nobody could cancel the agents or learn what they cost.
            let _stops_the_agents = stop.drop_guard_ref();
            journal::keep(store, id, bell, updates, &stop, &over).await
        };
        let (read, journaled) = tokio::join!(reading, keeping);

        let mut review = read.unwrap_or_else(|error| Review {
            status: ReviewStatus::Failed,
            summary: format!("The review could not start: {error}"),
            warnings: Vec::new(),
            ..draft.clone()
        });
        review.id = draft.id;
        review.warnings.splice(..0, draft.warnings);
        let Review { status, recommendation, .. } = review;
        let review = self.amend::<StoreError>(id, |stored| {
            stored.clone_from(&review);
            Ok(vec![Event::Ended { status, recommendation }])
        })?;
        journaled?;
        if status == ReviewStatus::Completed {
            // If this fails, the answers only take up room.
            fs::remove_dir_all(kept).ok();
        }
        Ok(review)
    }
}

fn size(patches: &[Patch]) -> String {
    let files = || patches.iter().flat_map(|patch| &patch.diff.files);
    let added: u32 = files().map(FileDiff::additions).sum();
    let removed: u32 = files().map(FileDiff::deletions).sum();
    match files().count() {
        1 => format!("1 file, +{added} -{removed}"),
        count => format!("{count} files, +{added} -{removed}"),
    }
}

fn relay(orch_review::Event { row: name, agent, step }: orch_review::Event, progress: &Progress) {
    let row = progress.row(&name);
    match step {
        Step::Phase(phase) => {
            progress.send(Update::Phase { row: name, phase: phase.into(), agent, round: None });
        }
        Step::Agent(event) => row.relay(event),
        Step::Spent(usage) => row.spent(usage),
        Step::Finished(Ok(detail)) => row.finish(Outcome::Done, detail),
        Step::Finished(Err(detail)) => row.finish(Outcome::Failed, detail),
    }
}

impl From<orch_review::Phase> for Phase {
    fn from(phase: orch_review::Phase) -> Self {
        match phase {
            orch_review::Phase::Prompt => Self::Prompt,
            orch_review::Phase::Spawn => Self::Spawn,
            orch_review::Phase::Analyzing => Self::Analyzing,
            orch_review::Phase::Parse => Self::Parse,
            orch_review::Phase::Verify => Self::Verify,
            orch_review::Phase::Reproduce => Self::Reproduce,
        }
    }
}
