//! Finding the repository that has each submodule's commit.
//!
//! The user's own copy comes first: the URL may be out of reach, or lack a commit that was never pushed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path};

use orch_core::id::{CommitId, TreeId};

use super::disk::FileLock;
use super::folder::Folder;
use super::slot::Slot;
use crate::error::At;
use crate::{Error, Repo, Result};

/// The pool's folder for clones of the submodules that the user lacks.
pub(super) const CLONES: &str = "submodules";

/// One entry of `.gitmodules`.
#[derive(Default)]
struct Declared {
    name: String,
    path: String,
    url: String,
    is_skipped: bool,
}

/// Gives each declared submodule of `parent` its folder, at any depth.
pub(super) async fn load(slot: &Slot, parent: &mut Folder) -> Result<()> {
    if parent.submodules.is_empty() || !parent.files.contains(Path::new(".gitmodules")) {
        return Ok(());
    }
    let configured = parent.repo.config(r"^submodule\.").await?;
    for mut declared in declared_in(&parent.repo, &parent.revision.tree).await? {
        declared.apply(&configured);
        let path = Path::new(&declared.path);
        let Some(submodule) = parent.submodules.get_mut(path).filter(|_| !declared.is_skipped)
        else {
            continue;
        };
        let open = async |repo: Repo| {
            let revision = repo.resolve(submodule.commit.as_str()).await?;
            Folder::load(slot, repo, revision, parent.prefix.join(path)).await
        };
        let mut found = None;
        for copy in users_copies(&parent.repo, &declared) {
            if let Ok(folder) = open(copy).await {
                found = Some(folder);
                break;
            }
        }
        let mut folder = match found {
            Some(folder) => folder,
            None => {
                let clone = fetch(slot, &parent.repo, &declared, &submodule.commit).await;
                let path = parent.prefix.join(path);
                open(clone.map_err(|source| Error::NoSubmodule { path, source: source.into() })?)
                    .await?
            }
        };
        Box::pin(load(slot, &mut folder)).await?;
        submodule.folder = Some(folder);
    }
    Ok(())
}

/// What is wrong with each submodule whose URL is new in `tree`, and does not have its commit. The
/// user's own copy would hide that from the gates.
pub(super) async fn unreachable(
    slot: &Slot,
    top: &Folder,
    origin: &TreeId,
    tree: &TreeId,
) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    let before = declared_in(&top.repo, origin).await?;
    for declared in declared_in(&top.repo, tree).await? {
        if declared.is_skipped || before.iter().any(|it| it.url == declared.url) {
            continue;
        }
        let link = top.repo.git("rev-parse").args([format!("{tree}:{}", declared.path)]);
        if let Ok(commit) = link.id().await
            && let Err(error) = fetch(slot, &top.repo, &declared, &commit).await
        {
            problems
                .push(format!("a clone could not get the submodule {}: {error}", declared.path));
        }
    }
    Ok(problems)
}

impl Declared {
    /// Takes in those of `settings` that are about this submodule.
    fn apply(&mut self, settings: &[(String, String)]) {
        for (key, value) in settings {
            match name_and_key(key).filter(|(name, _)| *name == self.name) {
                Some((_, "path")) => self.path.clone_from(value),
                Some((_, "url")) => self.url.clone_from(value),
                Some((_, "update")) => self.is_skipped = value == "none",
                _ => {}
            }
        }
    }
}

fn name_and_key(setting: &str) -> Option<(&str, &str)> {
    setting.strip_prefix("submodule.")?.rsplit_once('.')
}

async fn declared_in(repo: &Repo, tree: &TreeId) -> Result<Vec<Declared>> {
    let settings =
        repo.config_from(&[&format!("--blob={tree}:.gitmodules")], r"^submodule\.").await?;
    let names: BTreeSet<_> =
        settings.iter().filter_map(|(key, _)| Some(name_and_key(key)?.0)).collect();
    let declare = |name: &str| {
        let mut declared = Declared { name: name.to_owned(), ..Declared::default() };
        declared.apply(&settings);
        declared
    };
    Ok(names.into_iter().map(declare).collect())
}

/// The places where the user may have the submodule: checked out, or only in their git folder.
fn users_copies(parent: &Repo, declared: &Declared) -> Vec<Repo> {
    let checkout = parent.root().map(|root| root.join(&declared.path));
    let checked_out = checkout.and_then(|checkout| {
        Repo::locate(&checkout, parent.launcher.clone()).filter(|it| it.root() == Some(&checkout))
    });
    let name = Path::new(&declared.name);
    let is_plain = name.components().all(|part| matches!(part, Component::Normal(_)));
    let stored = [parent.git_dir(), parent.common_dir()].map(|dir| dir.join("modules").join(name));
    let stored = stored.into_iter().filter(|git_dir| is_plain && git_dir.is_dir());
    checked_out
        .into_iter()
        .chain(stored.map(|dir| Repo::bare(dir, parent.launcher.clone())))
        .collect()
}

/// The pool's own clone of the submodule, with `commit` in it.
async fn fetch(slot: &Slot, parent: &Repo, declared: &Declared, commit: &CommitId) -> Result<Repo> {
    let url = url_of(parent, declared).await?;
    let clones = slot.pool().join(CLONES);
    fs::create_dir_all(&clones).at(&clones)?;
    let _lock = FileLock::wait(clones.join("lock")).await?;
    let clone = Repo::cache(&clones, &url, parent.launcher.clone()).await?;
    git2::Config::open(&clone.git_dir().join("config"))?.set_str("remote.origin.url", &url)?;

    let everything = ["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"];
    for refspecs in [&everything[..], &[&format!("{commit}:refs/orch/fetched/{commit}")]] {
        if !clone.contains(commit).await? {
            // The URL comes from a commit, so it gets only the protocols that `git submodule` allows.
            let fetch = clone.git("fetch").supervised().env("GIT_PROTOCOL_FROM_USER", "0");
            fetch.args(["--quiet", "origin"]).args(refspecs).run().await?;
        }
    }
    Ok(clone)
}

/// A submodule's URL, which may be relative to its parent's.
async fn url_of(parent: &Repo, declared: &Declared) -> Result<String> {
    if !declared.url.starts_with("./") && !declared.url.starts_with("../") {
        return Ok(declared.url.clone());
    }
    let remotes = parent.remotes().await?;
    let base = match remotes.iter().find(|remote| remote.name == "origin").or(remotes.first()) {
        Some(remote) => remote.url.clone(),
        None => parent.root().unwrap_or(parent.git_dir()).display().to_string(),
    };
    Ok(join_url(&base, &declared.url))
}

fn join_url(base: &str, relative: &str) -> String {
    let mut url = format!("{}/", base.trim_end_matches('/'));
    for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => url.truncate(
                url[..url.len().saturating_sub(1)].rfind(['/', ':']).map_or(0, |at| at + 1),
            ),
            name => url.extend([name, "/"]),
        }
    }
    url.trim_end_matches('/').to_owned()
}

#[cfg(test)]
mod tests {
    use super::join_url;

    #[test]
    fn a_relative_url_starts_at_the_parents() {
        assert_eq!(join_url("https://host/a/app.git/", "../lib.git"), "https://host/a/lib.git");
        assert_eq!(join_url("git@host:a/app.git", "../../b/lib"), "git@host:b/lib");
        assert_eq!(join_url("/srv/app", "./lib"), "/srv/app/lib");
    }
}
