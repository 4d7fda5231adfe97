//! Finding and opening a repository.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use orch_core::id::CommitId;
use orch_process::Launcher;
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use crate::commit::Committer;
use crate::error::At;
use crate::run::{Git, blocking};
use crate::scratch::Scratch;
use crate::{Error, Result};

/// The oldest git that orch works with: the first that can merge without a checkout.
pub const MIN_GIT_VERSION: (u32, u32) = (2, 38);

/// A git repository, seen from one of its checkouts. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Repo {
    layout: Arc<Layout>,
    pub(crate) launcher: Launcher,
    pub(crate) committer: Arc<OnceCell<Committer>>,
    pub(crate) merge_rules: Option<CommitId>,
}

#[derive(Debug)]
struct Layout {
    root: Option<PathBuf>,
    git_dir: PathBuf,
    common_dir: PathBuf,
}

impl Repo {
    /// Finds the repository that holds `dir`: a checkout, a linked worktree or a bare repository.
    pub async fn discover(dir: impl AsRef<Path>) -> Result<Self> {
        Self::discover_with(dir, Launcher::default()).await
    }

    /// Like [`Repo::discover`], starting git through `launcher`.
    ///
    /// Do not pass an isolated or sandboxed launcher: git writes refs, signs and pushes.
    pub async fn discover_with(dir: impl AsRef<Path>, launcher: Launcher) -> Result<Self> {
        let dir = dir.as_ref().canonicalize().at(dir.as_ref())?;
        let query = Git::new(&launcher, &dir, "rev-parse")
            .args(["--path-format=absolute", "--git-dir", "--git-common-dir", "--show-toplevel"])
            .output();
        let (_, found) = tokio::try_join!(Self::git_version(&launcher), query)?;

        // With no checkout git fails at the last question, having answered the others.
        let mut paths = found.stdout.lines().map(|line| PathBuf::from(OsStr::from_bytes(line)));
        match (paths.next(), paths.next(), paths.next()) {
            (Some(git_dir), Some(common_dir), root) => {
                Ok(Self::new(Layout { root, git_dir, common_dir }, launcher))
            }
            _ if found.stderr.contains("not a git repository") => Err(Error::NotARepository(dir)),
            _ => Err(found.error()),
        }
    }

    /// Like [`Repo::discover_with`], but it starts no process, and so does not check git's version.
    ///
    /// It is for callers that only need to know where they are. After `None`, ask git.
    pub fn locate(dir: &Path, launcher: Launcher) -> Option<Self> {
        let found = git2::Repository::discover(dir).ok()?;
        let real = |path: &Path| path.canonicalize().ok();
        let (git_dir, common_dir) = (real(found.path())?, real(found.commondir())?);
        let root = Some(real(found.workdir()?)?);
        Some(Self::new(Layout { root, git_dir, common_dir }, launcher))
    }

    /// A bare repository under `folder` to fetch `url` into, for when the user has no clone.
    ///
    /// It starts empty and is kept, so that a later [`Repo::fetch`] brings only what is new.
    pub async fn cache(folder: &Path, url: &str, launcher: Launcher) -> Result<Self> {
        fs::create_dir_all(folder).at(folder)?;
        let folder = folder.canonicalize().at(folder)?;
        let git_dir = folder.join(key(Path::new(url), url.as_bytes()) + ".git");
        if !git_dir.exists() {
            Self::git_version(&launcher).await?;
            // Made aside and then renamed, so that nobody finds half a repository.
            let new = tempfile::tempdir_in(&folder).at(&folder)?;
            Git::new(&launcher, new.path(), "init").args(["--bare", "--template="]).run().await?;
            let renamed = fs::rename(new.path(), &git_dir);
            if !git_dir.exists() {
                renamed.at(&git_dir)?;
            }
        }
        Ok(Self::bare(git_dir, launcher))
    }

    /// The repository in `git_dir`, without its checkout.
    pub(crate) fn bare(git_dir: PathBuf, launcher: Launcher) -> Self {
        Self::new(Layout { root: None, common_dir: git_dir.clone(), git_dir }, launcher)
    }

    /// The installed git's version, such as `2.47.3`, or an error if it is too old.
    pub async fn git_version(launcher: &Launcher) -> Result<String> {
        let output = Git::new(launcher, Path::new("/"), "version").run().await?;
        let output = String::from_utf8_lossy(&output);
        let version = output.trim().trim_start_matches("git version ");
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        match numbers.next().zip(numbers.next()) {
            Some(found) if found >= MIN_GIT_VERSION => Ok(version.to_owned()),
            _ => Err(Error::TooOld(version.to_owned())),
        }
    }

    fn new(layout: Layout, launcher: Launcher) -> Self {
        Self { layout: Arc::new(layout), launcher, committer: Arc::default(), merge_rules: None }
    }

    /// The top of the checkout. A bare repository has none.
    pub fn root(&self) -> Option<&Path> {
        self.layout.root.as_deref()
    }

    /// The folder with this checkout's HEAD and index.
    pub fn git_dir(&self) -> &Path {
        &self.layout.git_dir
    }

    /// The folder with the objects, refs, config and hooks that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.layout.common_dir
    }

    /// Names this repository on this machine, the same from each of its worktrees.
    /// It is safe as a file name.
    pub fn key(&self) -> String {
        let common = self.common_dir();
        let named = common.parent().filter(|_| common.ends_with(".git")).unwrap_or(common);
        key(named, common.as_os_str().as_bytes())
    }

    pub(crate) fn require_root(&self) -> Result<&Path> {
        self.root().ok_or_else(|| Error::Bare(self.git_dir().to_owned()))
    }

    /// A git command in this repository.
    pub(crate) fn git(&self, command: &'static str) -> Git {
        let git = Git::new(&self.launcher, self.root().unwrap_or(self.git_dir()), command);
        // Were the repository deleted, git would look further up, and might find another.
        let git = git.needs(self.git_dir());
        if self.root().is_some() { git } else { git.env("GIT_DIR", self.git_dir()) }
    }

    /// Reads refs, commits or history in this process.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&git2::Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let git_dir = self.git_dir().to_owned();
        blocking(move || read(&open(&git_dir)?)).await
    }

    /// Like [`Repo::read`], for following parents. `walk` must not look at refs.
    ///
    /// libgit2 heeds a shallow clone's boundary only in a main checkout whose owner it has judged
    /// for itself, by other rules than git's. So such a clone is walked through a stand-in.
    pub(crate) async fn walk<T: Send + 'static>(
        &self,
        walk: impl FnOnce(&git2::Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shallow = self.common_dir().join("shallow");
        self.read(move |repo| match fs::read(&shallow) {
            Err(error) if error.kind() == ErrorKind::NotFound => walk(repo),
            boundary => walk(&Scratch::new()?.shallow_view(repo, &boundary.at(&shallow)?)?),
        })
        .await
    }
}

/// Opens a folder that git has found, and so has already judged by `safe.directory`.
pub(crate) fn open(git_dir: &Path) -> Result<git2::Repository> {
    git2::Repository::open_bare(git_dir).map_err(|error| match git_dir.exists() {
        true => error.into(),
        false => Error::Gone(git_dir.to_owned()),
    })
}

/// A name that people recognise, made unique by a digest of `identity`.
pub(crate) fn key(named: &Path, identity: &[u8]) -> String {
    let name = named.file_stem().unwrap_or_default().to_string_lossy();
    let name = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(32);
    let digest = Sha256::digest(identity);
    let digest = digest[..6].iter().map(|byte| format!("{byte:02x}"));
    format!("{}-{}", name.collect::<String>(), digest.collect::<String>())
}
