//! Files that are no part of the project, packed in a commit so that git can carry them.

use std::collections::BTreeMap;

use git2::{FileMode, build::TreeUpdateBuilder};
use orch_core::id::CommitId;

use crate::{Repo, Result};

impl Repo {
    /// A commit that holds `files` as they are, and whose parents are `commits`: a push or a fetch
    /// of it carries them all. The same arguments give the same id.
    pub async fn pack(
        &self,
        files: BTreeMap<String, Vec<u8>>,
        commits: &[CommitId],
    ) -> Result<CommitId> {
        // No filter may touch these bytes, so libgit2 can write them.
        let tree = self.read(move |repo| {
            let mut tree = TreeUpdateBuilder::new();
            for (path, content) in &files {
                tree.upsert(path.as_str(), repo.blob(content)?, FileMode::Blob)?;
            }
            let empty = repo.find_tree(repo.treebuilder(None)?.write()?)?;
            Ok(tree.create_updated(repo, &empty)?.to_string())
        });
        let tree = tree.await?.parse().expect("libgit2 prints valid ids");
        Ok(self.internal_commit(&tree, commits, "Parcel").await?.commit)
    }

    /// The files that [`Repo::pack`] put in `parcel`.
    pub async fn unpack(&self, parcel: &CommitId) -> Result<BTreeMap<String, Vec<u8>>> {
        self.read_files(parcel, &self.list_paths(parcel).await?).await
    }
}
