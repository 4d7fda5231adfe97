//! Reading the files of a commit without checking it out.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use orch_core::diff::path_bytes;
use orch_core::id::{CommitId, TreeId};

use crate::run::{paths, text_of, with_nuls};
use crate::{Error, Repo, Result};

impl Repo {
    /// The path of every file and submodule in `commit`, in git's order.
    pub async fn list_paths(&self, commit: &CommitId) -> Result<Vec<String>> {
        let list = self.git("ls-tree").args(["-r", "-z", "--name-only", commit.as_str()]);
        Ok(paths(&list.run().await?).collect())
    }

    /// The contents of those of `paths` that are files in `commit`, read by one process.
    ///
    /// A symlink is followed as long as it stays inside the commit. Contents are as stored, with no
    /// filter applied.
    pub async fn read_files(
        &self,
        commit: &CommitId,
        paths: &[impl AsRef<str>],
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        // git calls the files of an unknown commit "missing" too, which would pass for "no rules".
        if !self.contains(commit).await? {
            return Err(Error::UnknownRevision(commit.to_string()));
        }
        self.read_blobs(commit.as_str(), paths).await
    }

    /// One file of `commit`, as [`Repo::read_files`] reads it.
    pub async fn read_file(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.read_files(commit, &[path]).await?.remove(path))
    }

    /// Those of `paths` that hold a conflict marker in `tree`, other than one that the same file has as
    /// its text in one of the commits or trees `before`.
    pub async fn with_conflict_markers(
        &self,
        tree: &TreeId,
        paths: &[impl AsRef<str>],
        before: &[impl AsRef<str>],
    ) -> Result<Vec<String>> {
        let mut files = self.read_blobs(tree.as_str(), paths).await?;
        files.retain(|_, content| content.lines().any(is_conflict_marker));
        let mut earlier = Vec::new();
        for source in before {
            earlier.push(self.read_blobs(source.as_ref(), &Vec::from_iter(files.keys())).await?);
        }
        files.retain(|path, content| {
            let is_old = |line| {
                earlier
                    .iter()
                    .filter_map(|it| it.get(path))
                    .any(|it| it.lines().any(|old| old == line))
            };
            content.lines().any(|line| is_conflict_marker(line) && !is_old(line))
        });
        Ok(files.into_keys().collect())
    }

    /// Whether any file of `commit` has `line` in it.
    pub async fn has_text(&self, commit: &CommitId, line: &[u8]) -> Result<bool> {
        let search =
            self.git("grep").args(["--quiet", "--fixed-strings", "-f", "-", commit.as_str()]);
        let output = search.stdin(line).output().await?;
        if output.code > 1 { Err(output.error()) } else { Ok(output.code == 0) }
    }

    /// The files that `holds` is true of in `tree`, and was not true of in `base`.
    pub async fn files_gaining(
        &self,
        base: &TreeId,
        tree: &TreeId,
        holds: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<String>> {
        let paths: Vec<_> =
            self.changes(base, tree).await?.iter().map(|it| text_of(&it.path)).collect();
        let mut files = self.read_blobs(tree.as_str(), &paths).await?;
        files.retain(|_, content| holds(content));
        let before = self.read_blobs(base.as_str(), &Vec::from_iter(files.keys())).await?;
        Ok(files.into_keys().filter(|path| !before.get(path).is_some_and(|it| holds(it))).collect())
    }

    async fn read_blobs(
        &self,
        tree: &str,
        paths: &[impl AsRef<str>],
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let queries: Vec<_> = paths
            .iter()
            .map(|path| (path.as_ref(), path_bytes(path.as_ref().trim_start_matches("./"))))
            .filter(|(_, name)| !name.contains(&0) && !name.split_str("/").any(|it| it == b".."))
            .map(|(path, name)| (path, [tree.as_bytes(), b":", &name].concat()))
            .collect();
        let mut files = BTreeMap::new();
        if queries.is_empty() {
            return Ok(files);
        }
        let git = self.git("cat-file").args(["--batch", "--buffer", "--follow-symlinks", "-z"]);
        let output = git.stdin(with_nuls(queries.iter().map(|(_, query)| query))).run().await?;
        let mut rest = output.as_slice();
        for (path, query) in queries {
            if let Some(content) = next_blob(&mut rest, &query) {
                files.insert(path.to_owned(), content.to_vec());
            }
        }
        Ok(files)
    }
}

/// Takes one answer off the output of `cat-file --batch`, and returns its content if it is a file's.
fn next_blob<'a>(output: &mut &'a [u8], query: &[u8]) -> Option<&'a [u8]> {
    // A missing object's name is echoed, and may itself hold a newline.
    let answer = output.strip_prefix(query).unwrap_or(output);
    let (header, rest) = answer.split_once_str("\n")?;
    *output = rest;
    let (kind, size) = header.rsplit_once_str(" ")?;
    let size: usize = size.to_str().ok()?.parse().ok()?;
    *output = rest.get(size + 1..)?;
    kind.ends_with(b" blob").then(|| &rest[..size])
}

/// The `=======` between the two sides does not count: it is also a heading's underline.
fn is_conflict_marker(line: &[u8]) -> bool {
    [b'<', b'>'].iter().any(|sign| {
        let run = line.iter().take_while(|byte| *byte == sign).count();
        run >= 7 && line.get(run) == Some(&b' ')
    })
}
