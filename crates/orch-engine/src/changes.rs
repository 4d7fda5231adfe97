//! The change that a record is about.

use std::{fs, io::ErrorKind, path::PathBuf};

use orch_core::{
    diff::{Diff, FileDiff},
    id::RecordId,
    review::Review,
    session::Session,
};

use crate::{Error, Orch, store::StoreError};

/// The diff of one change.
#[derive(Debug, Clone)]
pub struct Patch {
    /// The pull request that it is, if it is one.
    pub pr: Option<String>,
    /// The diff.
    pub diff: Diff,
}

impl Patch {
    /// The files that are at or below any of `paths`, before or after the change; with none, all.
    pub fn files<'a>(&'a self, paths: &'a [PathBuf]) -> impl Iterator<Item = &'a FileDiff> {
        let is_wanted =
            |name: &String| paths.iter().any(|path| PathBuf::from(name).starts_with(path));
        let files = self.diff.files.iter();
        files.filter(move |file| {
            paths.is_empty() || file.old_path.iter().chain([&file.path]).any(is_wanted)
        })
    }
}

impl Orch {
    /// What a stored review read: its own change, and then each linked one.
    ///
    /// They are kept with the record, since git forgets uncommitted work and never knew a patch.
    pub fn reviewed_patches(&self, id: &RecordId, review: &Review) -> Result<Vec<Patch>, Error> {
        let names = [review.pr.clone()]
            .into_iter()
            .chain(review.links.iter().map(|it| Some(it.pr.clone())));
        let mut patches = Vec::new();
        for (index, pr) in names.enumerate() {
            let file = self.patch_file(id, index);
            match fs::read(&file) {
                Ok(bytes) => patches.push(Patch { pr, diff: Diff::parse(bytes)? }),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(StoreError::io(&file)(error).into()),
            }
        }
        Ok(patches)
    }

    /// What a session has written so far: its integrated work, or before that its tasks' merged.
    pub async fn session_patch(&self, session: &Session) -> Result<Patch, Error> {
        let mut tips: Vec<_> = session
            .lanes()
            .filter_map(|lane| Some((session.branch(&lane)?.1.clone(), lane)))
            .collect();
        if let Some(integrated) = tips.pop_if(|(_, lane)| lane.task().is_none()) {
            tips = vec![integrated];
        }
        let commits: Vec<_> = tips.into_iter().map(|(commit, _)| commit).collect();
        if commits.is_empty() {
            return Ok(Patch { pr: None, diff: Diff::default() });
        }
        let orch = self.at(&self.store().summary(&session.charter().id)?).await?;
        let repo = orch.repo()?;
        let head = repo.merge(&commits).await?.revision.commit;
        Ok(Patch { pr: None, diff: Diff::parse(repo.diff(session.upstream(), &head).await?)? })
    }

    pub(crate) fn keep_patches(&self, id: &RecordId, patches: &[Patch]) -> Result<(), StoreError> {
        patches.iter().enumerate().try_for_each(|(index, patch)| {
            let pieces: Vec<&[u8]> = patch.diff.files.iter().map(|file| &*file.patch).collect();
            let file = self.patch_file(id, index);
            fs::write(&file, pieces.concat()).map_err(StoreError::io(&file))
        })
    }

    fn patch_file(&self, id: &RecordId, index: usize) -> PathBuf {
        self.store().folder_of(id).join(format!("change-{index}.diff"))
    }
}
