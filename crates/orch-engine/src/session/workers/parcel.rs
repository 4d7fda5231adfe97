//! What the refs hold: a note in JSON, a job's files, and as parents the commits that the note names.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Component, Path},
    sync::Arc,
};

use orch_core::{
    id::CommitId,
    plan::Plan,
    review::Review,
    session::{Brief, Charter, Edit, Job, JobId, LeftOut, Order, Outcome, Report, Work, Written},
};
use orch_git::{Error, Repo, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use walkdir::WalkDir;

use crate::session::job::{file_prefix, parts_folder};

const NOTE: &str = "note.json";

/// Of a longer transcript or log only the end travels, lest a host refuse the result along with it.
const MAX_FILE: u64 = 32 << 20;

/// Transcripts, logs and the like, by their paths in the session's folder.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// The part of an order that a session's jobs share. It travels once, not with each of them.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) charter: Arc<Charter>,
    pub(super) plan: Option<Arc<Plan>>,
}

/// The rest of an order.
#[derive(Serialize, Deserialize)]
struct Slip {
    terms: CommitId,
    id: JobId,
    job: Job,
    round: u32,
    earlier: Option<Arc<Review>>,
    #[serde(default)]
    left_out: Vec<LeftOut>,
}

/// The note of an attempt that was stopped.
#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    /// The files of its unfinished turn.
    pub(super) draft: Option<CommitId>,
}

pub(super) async fn pack(
    repo: &Repo,
    note: &impl Serialize,
    mut files: Files,
    commits: &[CommitId],
) -> Result<CommitId> {
    files.insert(NOTE.to_owned(), serde_json::to_vec(note).map_err(unreadable(NOTE))?);
    repo.pack(files, commits).await
}

pub(super) async fn unpack<T: DeserializeOwned>(
    repo: &Repo,
    parcel: &CommitId,
) -> Result<(T, Files)> {
    let mut files = repo.unpack(parcel).await?;
    let json = files.remove(NOTE).unwrap_or_default();
    Ok((serde_json::from_slice(&json).map_err(unreadable(parcel.as_str()))?, files))
}

/// Packs `order`, whose [`Terms`] are in the parcel `terms`.
pub(super) async fn pack_order(repo: &Repo, order: &Order, terms: CommitId) -> Result<CommitId> {
    let mut commits = vec![terms.clone()];
    commits.extend(inputs(&order.job.work).into_iter().cloned());
    if let Some(reviewed) = order.earlier.as_ref().and_then(|review| review.head.as_ref())
        && repo.contains(reviewed).await?
    {
        commits.push(reviewed.clone());
    }
    let Order { id, job, round, earlier, left_out, .. } = order.clone();
    commits.extend(left_out.iter().map(|it| it.kept.clone()));
    pack(repo, &Slip { terms, id, job, round, earlier, left_out }, Files::new(), &commits).await
}

pub(super) async fn unpack_order(repo: &Repo, parcel: &CommitId) -> Result<Order> {
    let (Slip { terms, id, job, round, earlier, left_out }, _) = unpack(repo, parcel).await?;
    let (Terms { charter, plan }, _) = unpack(repo, &terms).await?;
    // What an earlier job left is on whichever worker ran it.
    Ok(Order { id, job, charter, plan, round, earlier, retry_of: None, left_out })
}

/// The commits that `work` needs, beside the session's base.
fn inputs(work: &Work) -> Vec<&CommitId> {
    match work {
        Work::Write(turn) => {
            let culprits = match &turn.brief {
                Brief::Gates { culprits, .. } => &culprits[..],
                _ => &[],
            };
            let culprits = culprits.iter().flat_map(|it| it.parents.iter().chain([&it.commit]));
            turn.parents.iter().chain(&turn.draft).chain(culprits).collect()
        }
        Work::Review(reading) => reading.trusted.iter().chain([&reading.head]).collect(),
        Work::Merge { commits, .. } | Work::Probe(commits) => commits.iter().collect(),
        Work::Gates { revision, .. } => vec![&revision.commit],
        Work::Audit { base, head, .. } => vec![base, head],
        Work::Triage { head, .. } => vec![head],
        Work::Plan(_) | Work::Compare { .. } | Work::Errand(_) => Vec::new(),
    }
}

/// The commit that a job made, if it made one.
pub(super) fn output(report: &Report) -> Option<&CommitId> {
    match &report.outcome {
        Outcome::Written(Written { edit: Edit::Committed(revision), .. })
        | Outcome::Merged { revision, .. } => Some(&revision.commit),
        Outcome::Written(Written { edit: Edit::Unresolved(draft), .. }) => Some(draft),
        Outcome::AgentFailed { draft, .. } => draft.as_ref(),
        _ => None,
    }
}

/// The commit that keeps what a turn could not commit.
pub(super) fn kept(report: &Report) -> Option<&CommitId> {
    match &report.outcome {
        Outcome::Written(written) => written.left_out.as_ref().map(|it| &it.kept),
        _ => None,
    }
}

/// The paths of the gates' logs, which differ from one machine to the next.
pub(super) fn logs(report: &mut Report) -> impl Iterator<Item = &mut String> {
    let results = match &mut report.outcome {
        Outcome::Gated(results) => &mut results[..],
        _ => &mut [],
    };
    results.iter_mut().filter_map(|result| result.log.as_mut())
}

/// Reads the job's files in the session's `folder`.
pub(super) fn gather(order: &Order, folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in WalkDir::new(folder).into_iter().flatten() {
        let name = entry.path().strip_prefix(folder).ok().and_then(Path::to_str);
        if let Some(name) = name.filter(|name| entry.file_type().is_file() && belongs(order, name))
        {
            files.insert(name.to_owned(), tail(entry.path()).map_err(at(entry.path()))?);
        }
    }
    Ok(files)
}

/// Writes into the session's `folder` those of `files` that the job may have.
pub(super) fn spread(order: &Order, files: &Files, folder: &Path) -> Result<()> {
    for (name, content) in files.iter().filter(|(name, _)| belongs(order, name)) {
        let path = folder.join(name);
        let made = fs::create_dir_all(path.parent().unwrap_or(folder));
        made.and_then(|()| fs::write(&path, content)).map_err(at(&path))?;
    }
    Ok(())
}

/// Whether `name`, which may come from another machine, is that of one of the job's files.
pub(super) fn belongs(order: &Order, name: &str) -> bool {
    let path = Path::new(name);
    let is_part = matches!(&order.job.work, Work::Review(reading)
        if path.starts_with(parts_folder(&order.job.lane, reading)));
    path.components().all(|part| matches!(part, Component::Normal(_)))
        && (is_part || name.starts_with(&file_prefix(order)))
}

fn tail(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let skipped = file.metadata()?.len().saturating_sub(MAX_FILE);
    if skipped > 0 {
        bytes.extend(format!("[the first {skipped} bytes were left out]\n").bytes());
    }
    file.seek(SeekFrom::Start(skipped))?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}

fn unreadable(place: &str) -> impl FnOnce(serde_json::Error) -> Error {
    move |source| Error::Record { place: place.to_owned(), source }
}
