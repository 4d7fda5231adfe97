//! A commit's files in a plain folder, managed through the user's git folder with an index of our own.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use orch_core::id::{CommitId, Revision};

use super::disk::remove;
use super::slot::Slot;
use super::{submodules, throwaway};
use crate::error::At;
use crate::run::{Git, as_path, between_nuls};
use crate::{Repo, Result};

/// Settings that make a folder whole and its changes visible, whatever the user's own checkout is like.
const CONFIG: [(&str, &str); 10] = [
    ("attr.tree", ""),
    ("core.checkStat", "default"),
    ("core.fileMode", "true"),
    ("core.ignoreStat", "false"),
    ("core.safecrlf", "false"),
    ("core.sparseCheckout", "false"),
    ("core.symlinks", "true"),
    ("core.trustCtime", "true"),
    ("core.untrackedCache", "false"),
    ("index.sparse", "false"),
];

/// The top of a workspace, or one of its submodules, and what belongs in it.
#[derive(Debug, Clone)]
pub(super) struct Folder {
    /// The repository that has its objects: the user's, or their copy of the submodule.
    pub(super) repo: Repo,
    pub(super) revision: Revision,
    /// Where it is on disk.
    pub(super) path: PathBuf,
    /// The same, from the top of the workspace. The paths below start at this folder.
    pub(super) prefix: PathBuf,
    pub(super) files: HashSet<PathBuf>,
    /// Every folder that the commit has, itself and its submodules included.
    pub(super) folders: HashSet<PathBuf>,
    pub(super) submodules: BTreeMap<PathBuf, Submodule>,
    /// The index of `revision`. No other commit and no edit is ever staged in it.
    pub(super) index: PathBuf,
    /// The repository's [settings](throwaway::SETTINGS) that a workspace needs.
    pub(super) settings: Vec<(String, String)>,
    /// Differs whenever the same blobs may be checked out as other bytes.
    conversions: u64,
}

/// A link to a commit of another repository.
#[derive(Debug, Clone)]
pub(super) struct Submodule {
    pub(super) commit: CommitId,
    /// `None` if it stays empty.
    pub(super) folder: Option<Folder>,
}

impl Folder {
    /// The slot's workspace at `revision`, with empty submodules. Nothing is written yet.
    pub(super) async fn top(slot: &Slot, revision: Revision) -> Result<Self> {
        Self::load(slot, slot.repo.clone(), revision, PathBuf::new()).await
    }

    /// Like [`Folder::top`], with the submodules that `git clone --recurse-submodules` would fill.
    pub(super) async fn with_submodules(slot: &Slot, revision: Revision) -> Result<Self> {
        let mut top = Self::top(slot, revision).await?;
        submodules::load(slot, &mut top).await?;
        Ok(top)
    }

    pub(super) async fn load(
        slot: &Slot,
        mut repo: Repo,
        revision: Revision,
        prefix: PathBuf,
    ) -> Result<Self> {
        let list = repo.git("ls-tree").args(["-r", "-t", "-z", "--full-tree"]);
        let list = list.args([revision.commit.as_str()]).run();
        let (list, settings) = tokio::try_join!(list, repo.config(throwaway::SETTINGS))?;

        let mut conversions = DefaultHasher::new();
        let converts =
            |(key, _): &&(String, String)| key.starts_with("core.") || key.starts_with("filter.");
        settings.iter().filter(converts).for_each(|setting| setting.hash(&mut conversions));
        let (mut files, mut folders) = (HashSet::new(), HashSet::from([PathBuf::new()]));
        let mut submodules = BTreeMap::new();
        for entry in between_nuls(&list) {
            let Some((about, name)) = entry.split_once_str("\t") else { continue };
            let path = as_path(name).to_owned();
            if about.starts_with(b"040000") {
                folders.insert(path);
            } else if let Some(commit) = about.strip_prefix(b"160000 commit ") {
                let commit = commit.to_str_lossy().parse().expect("git prints ids in full");
                submodules.insert(path.clone(), Submodule { commit, folder: None });
                folders.insert(path);
            } else {
                if name.ends_with(b".gitattributes") {
                    entry.hash(&mut conversions);
                }
                files.insert(path);
            }
        }

        repo.launcher = repo.launcher.hold(slot.hold_file());
        Ok(Self {
            path: slot.workspace.join(&prefix).components().collect(),
            index: slot.index_of(&prefix),
            conversions: conversions.finish(),
            repo,
            revision,
            prefix,
            files,
            folders,
            submodules,
            settings,
        })
    }

    /// This folder and each filled submodule below it, outer ones first.
    pub(super) fn all(&self) -> Vec<&Self> {
        let inner = self.submodules.values().filter_map(|submodule| submodule.folder.as_ref());
        [self].into_iter().chain(inner.flat_map(Self::all)).collect()
    }

    /// A git command on these files. It never looks at the folder's own `.git`, so nothing that an
    /// agent configures there runs as orch.
    pub(super) fn git(&self, command: &'static str) -> Git {
        Git::new(&self.repo.launcher, &self.path, command)
            .needs(self.repo.git_dir())
            .env("GIT_DIR", self.repo.git_dir())
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", &self.index)
            .configs(&CONFIG)
    }

    /// Makes every tracked file what the commit says, and leaves those that already are.
    pub(super) async fn check_out(&self, adjust: impl FnOnce(Git) -> Git) -> Result<()> {
        fs::create_dir_all(&self.path).at(&self.path)?;
        remove(&self.index.with_extension("lock"))?;
        // git does not rewrite a file because its attributes changed, unless it has no index.
        let (note, conversions) = (self.index.with_extension("id"), self.conversions.to_le_bytes());
        if fs::read(&note).ok().as_deref() != Some(&conversions) {
            remove(&self.index)?;
            fs::write(&note, conversions).at(&note)?;
        }
        let git = adjust(self.git("read-tree")).supervised();
        git.args(["--reset", "-u", self.revision.commit.as_str()]).run().await.map(drop)
    }

    /// `path`, which starts at the top of the workspace, from this folder.
    pub(super) fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(&self.prefix).unwrap_or(path)
    }
}
