//! What a commit's `.gitattributes` files say about a path.

use std::collections::{BTreeMap, BTreeSet};

use orch_core::diff::path_bytes;
use orch_core::id::CommitId;

use crate::run::{self, with_nuls};
use crate::scratch::Scratch;
use crate::{Repo, Result};

/// The attributes that say that a file is not for people to read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attributes {
    /// It is marked `linguist-generated`.
    pub generated: bool,
    /// It is marked `-diff` or `binary`.
    pub no_diff: bool,
}

impl Repo {
    /// The attributes of `paths` by the rules in `commit` alone, whether or not it has those paths.
    /// A path with no attribute is left out.
    pub async fn attributes(
        &self,
        commit: &CommitId,
        paths: &[impl AsRef<str>],
    ) -> Result<BTreeMap<String, Attributes>> {
        let folders: BTreeSet<&str> = paths
            .iter()
            .map(AsRef::as_ref)
            .flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..=end]).chain([""]))
            .collect();
        let rules: Vec<_> =
            folders.iter().map(|folder| format!("{folder}.gitattributes")).collect();
        let mut found = BTreeMap::<String, Attributes>::new();
        let Some(scratch) = Scratch::with_attributes(self, commit, &rules).await? else {
            return Ok(found);
        };

        let check = scratch.sealed_git(self, commit, "check-attr")?;
        let check = check.args(["-z", "--stdin", "linguist-generated", "diff"]);
        let names = paths.iter().map(|path| path_bytes(path.as_ref()));
        let output = check.stdin(with_nuls(names)).run().await?;
        let mut fields = run::paths(&output);
        while let (Some(path), Some(name), Some(value)) =
            (fields.next(), fields.next(), fields.next())
        {
            match (name.as_str(), value.as_str()) {
                ("linguist-generated", "set" | "true") => {
                    found.entry(path).or_default().generated = true;
                }
                ("diff", "unset") => found.entry(path).or_default().no_diff = true,
                _ => {}
            }
        }
        Ok(found)
    }
}
