//! Which version of a project's `orch.toml` applies.

use std::{fs, path::Path};

use orch_core::{id::CommitId, text::normalize};
use orch_git::Repo;

use super::{Layer, Place, SettingsError, file::read_text};
use crate::Error;

/// The name of a project's settings, at the root of its repository.
pub const PROJECT_FILE: &str = "orch.toml";

/// The `orch.toml` in the checkout at `root`, if there is one.
pub fn project_layer(root: &Path) -> Result<Option<Layer>, SettingsError> {
    working_text(root)?.map(|text| Layer::project(PROJECT_FILE, &text)).transpose()
}

/// The project's settings for a review of the commits `base..head`, which must not set its rules.
///
/// `checkout` is the user's own, if the review is of its repository. Its file applies, unless the
/// commits change that file: then the base's applies, unless the user has edited theirs since.
pub async fn review_layer(
    repo: &Repo,
    checkout: Option<&Path>,
    base: &CommitId,
    head: &CommitId,
) -> Result<Option<Layer>, Error> {
    let committed = async |commit: &CommitId| {
        let bytes = repo.read_file(commit, PROJECT_FILE).await?;
        Ok::<_, Error>(bytes.map(|bytes| normalize(&String::from_utf8_lossy(&bytes)).into_owned()))
    };
    let at_base = committed(base).await?;
    if let Some(root) = checkout {
        let working = working_text(root);
        let is_base = working.as_ref().is_ok_and(|working| *working == at_base);
        if is_base || is_uncommitted(repo).await? || committed(head).await? == at_base {
            return Ok(working?.map(|text| Layer::project(PROJECT_FILE, &text)).transpose()?);
        }
    }
    let origin = format!("{}:{PROJECT_FILE}", base.short());
    Ok(at_base.map(|text| Layer::project(&origin, &text)).transpose()?)
}

/// Git is asked, because a commit's attributes can make a checked-out file differ from its blob.
async fn is_uncommitted(repo: &Repo) -> Result<bool, Error> {
    let (head, work) =
        tokio::try_join!(repo.head_or_empty(), repo.snapshot(orch_git::Uncommitted::All))?;
    Ok(!repo.diff_paths(&head.commit, &work.commit, &[PROJECT_FILE]).await?.is_empty())
}

fn working_text(root: &Path) -> Result<Option<String>, SettingsError> {
    let unreadable = |path: &Path| {
        let path = path.to_owned();
        |source| SettingsError::Read { path, source }
    };
    // By listing, so that `Orch.toml` is the same mistake on every file system.
    let names =
        fs::read_dir(root).map_err(unreadable(root))?.flatten().map(|entry| entry.file_name());
    let Some(name) = names.filter(|name| name.eq_ignore_ascii_case(PROJECT_FILE)).max() else {
        return Ok(None);
    };
    let file = Place::whole(&name.to_string_lossy(), "");
    if name != PROJECT_FILE {
        return Err(file
            .invalid("the file's name must be in lower case")
            .help("rename it to orch.toml"));
    }
    let path = root.join(name);
    let target = path.canonicalize().map_err(unreadable(&path))?;
    if !target.starts_with(root.canonicalize().map_err(unreadable(root))?) {
        let error = file.invalid("it is a link to a file outside the repository");
        return Err(error.help("pass that file with --config instead"));
    }
    Ok(Some(normalize(&read_text(&path)?).into_owned()))
}
