//! The files in a workspace that its commit does not have.
//!
//! Ignored files stay from one use of a slot to the next, which keeps builds warm. But one that an
//! agent wrote could stand in for a file that it failed to commit, and make a broken commit pass. So
//! only caches stay, and what set-up and gates made.

use std::{collections::BTreeSet, ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::Path};

use orch_core::diff::{path_bytes, path_text};
use orch_gates::Runner;
use orch_git::WriterLease;

use super::io_error;
use crate::Error;

/// The file in a slot's state that lists the ignored paths to keep.
const KEPT: &str = "kept.json";

const IGNORED: &[&str] = &["--ignored", "--directory"];

/// Folders that only a package manager writes to.
const INSTALLED: [&str; 5] = ["node_modules", ".venv", "venv", "site-packages", "target"];

/// Takes charge of what set-up has just made. What nothing ignores is nobody's work, so it is kept out
/// of commits; and since the next lease starts without it, set-up must then run again.
pub(super) async fn adopt(
    runner: &Runner,
    lease: &mut WriterLease,
    copied: &[String],
) -> Result<(), Error> {
    let mut made = fold_installed(list(runner, &[]).await?);
    made.retain(|path| !copied.iter().any(|copy| Path::new(copy).starts_with(path)));
    if !made.is_empty() {
        lease.never_commit(made)?;
    }
    keep(runner, &lease.state_dir()).await
}

/// Notes that the ignored files there are now were made by set-up or by gates.
pub(super) async fn keep(runner: &Runner, state: &Path) -> Result<(), Error> {
    let path = state.join(KEPT);
    let json = serde_json::to_vec(&list(runner, IGNORED).await?).map_err(Into::into);
    json.and_then(|json| fs::write(&path, json)).map_err(io_error(path))
}

/// Removes the ignored files that were not [kept](keep) or `copied`, and are not caches.
pub(super) async fn sweep(runner: &Runner, state: &Path, copied: &[String]) -> Result<(), Error> {
    let json = fs::read(state.join(KEPT)).unwrap_or_default();
    let kept: BTreeSet<String> = serde_json::from_slice(&json).unwrap_or_default();
    let on_disk = |path: &str| runner.dir.join(OsStr::from_bytes(&path_bytes(path)));
    let stays = |path: &str| {
        kept.contains(path)
            || copied
                .iter()
                .any(|copy| Path::new(copy).starts_with(path) || Path::new(path).starts_with(copy))
            || path.rsplit('/').next() == Some("node_modules")
            || on_disk(path).join("CACHEDIR.TAG").exists()
    };
    let ignored = list(runner, IGNORED).await?;
    let staying: BTreeSet<&Path> = ignored.iter().filter(|p| stays(p)).map(Path::new).collect();
    let holding: BTreeSet<&Path> = staying.iter().flat_map(|path| path.ancestors()).collect();
    for name in &ignored {
        let relative = Path::new(name);
        if holding.contains(relative) || relative.ancestors().any(|above| staying.contains(above)) {
            continue;
        }
        let path = on_disk(name);
        let removed = match path.symlink_metadata() {
            Ok(found) if found.is_dir() => tokio::fs::remove_dir_all(&path).await,
            Ok(_) => fs::remove_file(&path),
            // It went with the folder above it.
            Err(_) => Ok(()),
        };
        removed.map_err(io_error(path))?;
    }
    Ok(())
}

/// `files`, with those of each folder of installed packages as that folder. Any other folder stays
/// open to the files that an agent adds.
fn fold_installed(files: BTreeSet<String>) -> BTreeSet<String> {
    let fold = |path: &String| {
        let names: Vec<_> = path.split('/').collect();
        let depth = names.iter().position(|name| INSTALLED.contains(name));
        names[..depth.map_or(names.len(), |depth| depth + 1)].join("/")
    };
    files.iter().map(fold).collect()
}

async fn list(runner: &Runner, options: &[&str]) -> Result<BTreeSet<String>, Error> {
    let args = ["ls-files", "-z", "--others", "--exclude-standard"];
    let git = runner.launcher.command("git").args(args).args(options).current_dir(&runner.dir);
    let output = git.output().await.map_err(orch_git::Error::Run)?;
    if !output.success() {
        return Err(orch_git::Error::Failed { command: "ls-files", message: output.stderr }.into());
    }
    let names = output.stdout.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| path_text(name.strip_suffix(b"/").unwrap_or(name))).collect())
}
