//! A stand-in checkout, for commands that would otherwise obey the attributes in the user's.

use std::fs;
use std::path::Path;

use git2::{ObjectFormat, Repository};
use orch_core::diff::path_bytes;
use orch_core::id::CommitId;
use tempfile::TempDir;

use crate::error::At;
use crate::history::format_of;
use crate::run::Git;
use crate::{Repo, Result};

/// A temporary checkout that holds nothing but the attribute files that are put in it.
///
/// git has `--attr-source` for this only from 2.41 on.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        TempDir::with_prefix("orch-").map(Self).at(&std::env::temp_dir())
    }

    /// Holds those of the attribute files `paths` that `commit` has; `None` if it has none.
    pub(crate) async fn with_attributes(
        repo: &Repo,
        commit: &CommitId,
        paths: &[String],
    ) -> Result<Option<Self>> {
        let files = repo.read_files(commit, paths).await?;
        if files.is_empty() {
            return Ok(None);
        }
        let scratch = Self::new()?;
        // A hand-made tree can hold any name.
        let is_plain = |path: &str| !path.split('/').any(|part| matches!(part, "" | ".git"));
        for (path, content) in files.iter().filter(|(path, _)| is_plain(path)) {
            scratch.write(path, content)?;
        }
        Ok(Some(scratch))
    }

    /// A command on `repo`, with this as its checkout.
    pub(crate) fn git(&self, repo: &Repo, command: &'static str) -> Git {
        Git::new(&repo.launcher, self.path(), command)
            .needs(repo.git_dir())
            .env("GIT_DIR", repo.git_dir())
            .env("GIT_WORK_TREE", self.path())
            .env("GIT_INDEX_FILE", self.path().join(".git/index"))
            // git would read this tree's attributes in place of the checkout's.
            .config("attr.tree", "")
    }

    /// Like [`Scratch::git`], but out of reach of the machine's attribute files and of the
    /// repository's `info/attributes`, which no option turns off. Such a command sees the objects
    /// of `repo`, among them `commit`, and none of its refs.
    pub(crate) fn sealed_git(
        &self,
        repo: &Repo,
        commit: &CommitId,
        command: &'static str,
    ) -> Result<Git> {
        self.init(format_of(commit))?;
        Ok(self
            .git(repo, command)
            .env("GIT_DIR", self.path().join(".git"))
            .env("GIT_OBJECT_DIRECTORY", repo.common_dir().join("objects"))
            .env("GIT_ATTR_NOSYSTEM", "1")
            // A partial clone needs its remotes, to fetch the contents that it lacks.
            .config("include.path", repo.common_dir().join("config"))
            .config("core.bare", "false")
            .config("core.attributesFile", "/dev/null"))
    }

    /// Has a sealed command show the lines of `paths`, whatever they hold.
    pub(crate) fn mark_as_text(&self, paths: &[String]) -> Result<()> {
        // `?` stands for any one byte, so nothing needs quoting.
        let plain = |&byte: &u8| {
            if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) { byte.into() } else { '?' }
        };
        let rule = |path: &String| {
            format!("/{} diff\n", path_bytes(path).iter().map(plain).collect::<String>())
        };
        self.write(".git/info/attributes", paths.iter().map(rule).collect::<String>())
    }

    /// The commits of `repo`, in a history that ends at the shallow `boundary`.
    pub(crate) fn shallow_view(&self, repo: &Repository, boundary: &[u8]) -> Result<Repository> {
        self.init(repo.object_format())?;
        self.write(".git/shallow", boundary)?;
        let view = Repository::open(self.path())?;
        view.set_odb(&repo.odb()?)?;
        Ok(view)
    }

    /// Makes this an empty repository.
    fn init(&self, format: ObjectFormat) -> Result<()> {
        let format = format.str();
        let config =
            format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {format}\n");
        self.write(".git/config", config)?;
        self.write(".git/HEAD", "ref: refs/heads/none\n")?;
        let make = |folder| fs::create_dir_all(self.path().join(folder));
        make(".git/objects").and_then(|()| make(".git/refs")).at(self.path())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.path().join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        fs::write(&path, content).at(&path)
    }
}
