//! Giving a workspace the submodules that the user already has.
//!
//! Their URLs may be out of reach, or lack a commit that was never pushed.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::admin::{Admin, MODULES};
use super::disk::remove;
use super::slot::Slot;
use crate::Result;
use crate::error::At;
use crate::run::Git;

/// Fetches each of the user's submodules into the place where `submodule update` looks first.
pub(super) async fn borrow(slot: &Slot, admin: &Admin) -> Result<()> {
    let modules = slot.repo.git_dir().join(MODULES);
    for name in repositories_in(&modules) {
        let (theirs, ours) = (modules.join(&name), admin.path().join(MODULES).join(&name));
        let is_new = !is_repository(&ours);
        if is_new {
            fs::create_dir_all(&ours).at(&ours)?;
            Git::new(&slot.repo.launcher, &ours, "init").args(["--quiet", "--bare"]).run().await?;
            configure(&ours, &theirs)?;
        }
        let fetch = slot.git(admin, "fetch").supervised().env("GIT_DIR", &ours);
        let fetch = fetch
            .config("protocol.file.allow", "always")
            .args(["--quiet", "--prune", "--no-tags", "--no-recurse-submodules"])
            .args(["--update-shallow"])
            .args([&theirs])
            .args(["+HEAD:refs/user/HEAD", "+refs/*:refs/user/all/*"]);
        // A copy that cannot serve, such as a partial clone, leaves git to use the URL.
        if fetch.output().await?.code != 0 && is_new {
            remove(&ours)?;
        }
    }
    Ok(())
}

/// Makes `ours` ready for a checkout, and able to fetch what `theirs` lacks from the same origin.
fn configure(ours: &Path, theirs: &Path) -> Result<()> {
    let mut config = git2::Config::open(&ours.join("config"))?;
    config.set_bool("core.bare", false)?;
    if let Ok(url) = git2::Config::open(&theirs.join("config"))?.get_string("remote.origin.url") {
        config.set_str("remote.origin.url", &url)?;
        config.set_str("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")?;
    }
    Ok(())
}

/// The repositories below `modules`, relative to it, each before its own submodules.
fn repositories_in(modules: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(modules).into_iter().filter_entry(|entry| {
        entry.file_name() == MODULES || !entry.path().parent().is_some_and(is_repository)
    });
    let found = entries.flatten().filter(|entry| is_repository(entry.path()));
    found.filter_map(|entry| Some(entry.path().strip_prefix(modules).ok()?.to_owned())).collect()
}

fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && folder.join("objects").is_dir()
}
