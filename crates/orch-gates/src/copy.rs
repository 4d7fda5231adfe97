//! Ignored files, such as `.env`, that a workspace gets from the user's checkout.

use std::fs;
use std::path::{Component, Path, PathBuf};

use orch_core::text::normalize;
use orch_process::Secrets;
use walkdir::WalkDir;

use crate::error::{at, remove};
use crate::files::{lineage, matches};
use crate::{Error, Files, Private, Result};

const OUTSIDE: &str = "leads outside the repository; only its own files can be copied";

/// The entries of `workspace.copy`, each known to lie inside the repository.
#[derive(Debug, Clone, Default)]
pub struct Copies {
    entries: Vec<String>,
    /// Each file's real place, and its path in a workspace.
    files: Vec<(PathBuf, PathBuf)>,
}

impl Copies {
    /// Finds `entries` in the checkout at `root`. It refuses one that is missing, that is among the
    /// `committed` files, or that leads out of the checkout or into `.git`, even by a symlink.
    pub fn find(entries: &[String], root: &Path, committed: &Files) -> Result<Self> {
        let mut copies = Self::default();
        let root = root.canonicalize().map_err(at(root))?;
        for written in entries {
            let refuse = |problem| Error::Copy { path: written.clone(), problem };
            let entry = tidy(written).ok_or_else(|| refuse(OUTSIDE))?;
            if lineage(&entry).any(|path| committed.has(path))
                || committed.under(&entry).next().is_some()
            {
                return Err(refuse("is committed, whole or in part; list only ignored files"));
            }
            if !root.join(&entry).exists() {
                return Err(refuse("does not exist; create it, or take it off the list"));
            }
            for found in WalkDir::new(root.join(&entry)).follow_links(true) {
                let found = found.map_err(|error| at(&root.join(&entry))(error.into()))?;
                let real = inside(&root, found.path()).ok_or_else(|| refuse(OUTSIDE))?;
                if let Ok(relative) = found.path().strip_prefix(&root)
                    && found.file_type().is_file()
                {
                    copies.files.push((real, relative.to_owned()));
                }
            }
            copies.entries.push(entry);
        }
        Ok(copies)
    }

    /// The files and folders, to keep them out of commits.
    pub fn paths(&self) -> &[String] {
        &self.entries
    }

    /// The values in copied `.env` files whose names mark them as secret, and all else that is
    /// [private](Self::private).
    pub fn secrets(&self) -> Secrets {
        let is_env = |path: &Path| matches(&[".env*", "*.env"], &path.to_string_lossy());
        let env_files = self.files.iter().filter(|(_, path)| is_env(path));
        let texts: Vec<_> = env_files.filter_map(|(real, _)| fs::read(real).ok()).collect();
        let text = String::from_utf8_lossy(&texts.join(&b'\n')).into_owned();
        let named = Secrets::from_vars(normalize(&text).lines().filter_map(|line| {
            let (name, value) = line.split_once('=')?;
            let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
            Some((name.split_whitespace().last()?, value))
        }));
        let private = self.private();
        named.and(&Secrets::new(private.iter().filter_map(Private::value)))
    }

    /// What the copied files hold that must not be committed. Installed packages hold nothing private.
    pub fn private(&self) -> Vec<Private> {
        let is_own =
            |path: &Path| !path.iter().any(|it| it == "node_modules" || it == "site-packages");
        let own = self.files.iter().filter(|(_, path)| is_own(path));
        own.flat_map(|(real, path)| Private::in_file(real, &path.to_string_lossy())).collect()
    }

    /// Copies the files into `workspace`, never through a symlink that is there.
    pub fn copy_into(&self, workspace: &Path) -> Result<()> {
        for (source, path) in &self.files {
            let mut folders = path.ancestors().skip(1).filter(|above| *above != Path::new(""));
            if folders.any(|folder| workspace.join(folder).is_symlink()) {
                let problem = "lies behind a symlink in the workspace; run `orch clean`";
                return Err(Error::Copy { path: path.display().to_string(), problem });
            }
            let target = workspace.join(path);
            let folder = target.parent().unwrap_or(workspace);
            fs::create_dir_all(folder).map_err(at(folder))?;
            remove(&target)?;
            fs::copy(source, &target).map_err(at(&target))?;
        }
        Ok(())
    }
}

/// Where `path` really is, if it exists inside the checkout at `root` and outside its `.git`.
pub fn inside(root: &Path, path: impl AsRef<Path>) -> Option<PathBuf> {
    let root = root.canonicalize().ok()?;
    let real = root.join(path).canonicalize().ok()?;
    (!real.strip_prefix(&root).ok()?.starts_with(".git")).then_some(real)
}

/// `path` without `./` or a final slash, unless it is absolute or goes up.
fn tidy(path: &str) -> Option<String> {
    let parts = Path::new(path).components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    Some(names.collect::<Option<Vec<_>>>()?.join("/"))
}
