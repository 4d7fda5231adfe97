//! Making the repository that agents and gates find in a workspace.
//!
//! It borrows the user's objects read-only and shares nothing else, so it may be stashed in, committed
//! to, configured or deleted. It is written as files, and orch never runs git in it.

use std::fmt::Write;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::Repository;
use orch_process::quote;

use super::disk::remove;
use super::folder::Folder;
use crate::Result;
use crate::error::At;
use crate::history::{format_of, points_to};
use crate::repo::open;
use crate::snapshot::copy_with_mtime;

/// The user's settings that it gets: who they are, how files are converted, and where the remotes are.
pub(super) const SETTINGS: &str = r"^(user\.(name|email)|core\.(autocrlf|eol|ignorecase|precomposeunicode|attributesfile|excludesfile)|filter\..+|lfs\.url|remote\..+\.(url|fetch|promisor|partialclonefilter))$";

/// The user's settings of the same name replace these.
const DEFAULTS: [(&str, &str); 10] = [
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    ("user.name", "orch"),
    ("user.email", "orch@localhost"),
    ("commit.gpgsign", "false"),
    ("tag.gpgsign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // `git checkout main` would otherwise swap the work's files for those of `origin/main`.
    ("checkout.guess", "false"),
    ("submodule.active", "."),
];

/// The files of the user's git folder that it gets a copy of.
const COPIED: [&str; 3] = ["shallow", "info/attributes", "info/exclude"];

/// The refs that it shares with the user. Their branches and their stash are not among them.
const SHARED_REFS: [&str; 2] = ["refs/tags/*", "refs/remotes/*"];

/// The file that lends it the user's objects.
pub(super) const ALTERNATES: &str = "objects/info/alternates";

/// Replaces `folder`'s `.git` with a new repository, and returns the file that holds its commit's id.
pub(super) fn create(folder: &Folder) -> Result<PathBuf> {
    let (git_dir, common) = (folder.path.join(".git"), folder.repo.common_dir());
    remove(&git_dir)?;
    for name in ["hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags"] {
        fs::create_dir_all(git_dir.join(name)).at(&git_dir)?;
    }
    write(
        &git_dir.join(ALTERNATES),
        [common.join("objects").as_os_str().as_bytes(), b"\n"].concat(),
    )?;
    for name in COPIED {
        match fs::read(common.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            content => write(&git_dir.join(name), content.at(&common.join(name))?)?,
        }
    }
    copy_with_mtime(&folder.index, &git_dir.join("index")).at(&folder.index)?;
    configure(folder, &git_dir)?;

    let source = open(folder.repo.git_dir())?;
    copy_refs(&source, &git_dir)?;
    write(&git_dir.join("logs/HEAD"), "")?;
    let mut head = git_dir.join("HEAD");
    // As in a clone, the top is on a branch and a submodule is not.
    if folder.prefix.as_os_str().is_empty() {
        let branch = points_to(&source, "HEAD", "").unwrap_or_else(|| "refs/heads/main".to_owned());
        write(&head, format!("ref: {branch}\n"))?;
        head = git_dir.join(branch);
    }
    write(&head, format!("{}\n", folder.revision.commit))?;
    Ok(head)
}

/// Has the repository ignore `patterns`, so that `git add -A` and `git stash -u` pass them by.
pub(super) fn ignore(folder: &Folder, patterns: impl Iterator<Item = String>) -> Result<()> {
    let path = folder.path.join(".git/info/exclude");
    let mut content = fs::read(&path).unwrap_or_default();
    content.extend(patterns.flat_map(|pattern| format!("\n{pattern}\n").into_bytes()));
    write(&path, content)
}

/// The pattern that matches `path` and nothing else.
pub(super) fn pattern_for(path: &str) -> String {
    let escape = |c: char| r"\*?[ ".contains(c).then_some('\\').into_iter().chain([c]);
    format!("/{}", path.chars().flat_map(escape).collect::<String>())
}

/// Every ref of `repo` that a throwaway shares.
pub(super) fn shared_refs(repo: &Repository) -> Result<Vec<git2::Reference<'_>>> {
    let mut refs = Vec::new();
    for pattern in SHARED_REFS {
        refs.extend(repo.references_glob(pattern)?.flatten());
    }
    Ok(refs)
}

fn copy_refs(source: &Repository, git_dir: &Path) -> Result<()> {
    let mut packed = String::new();
    for reference in shared_refs(source)? {
        let Ok(name) = reference.name() else { continue };
        match (reference.target(), points_to_name(&reference)) {
            (Some(id), _) => _ = writeln!(packed, "{id} {name}"),
            (None, Some(target)) => write(&git_dir.join(name), format!("ref: {target}\n"))?,
            (None, None) => {}
        }
    }
    write(&git_dir.join("packed-refs"), packed)
}

fn points_to_name<'r>(reference: &'r git2::Reference<'_>) -> Option<&'r str> {
    reference.symbolic_target().ok().flatten()
}

fn configure(folder: &Folder, git_dir: &Path) -> Result<()> {
    let mut config = git2::Config::open(&git_dir.join("config"))?;
    for (key, value) in DEFAULTS {
        config.set_str(key, value)?;
    }
    config.set_str("extensions.objectformat", format_of(&folder.revision.commit).str())?;
    for (key, value) in &folder.settings {
        let (section, name) = key.rsplit_once('.').unwrap_or_default();
        let value = match name {
            "url" => without_login(value),
            // A filter such as git-crypt keeps its key in the user's git folder. LFS needs no such
            // help: it follows the alternates, and stores new files here.
            "clean" | "smudge" | "process" if section != "filter.lfs" && !value.is_empty() => {
                let git_dir = folder
                    .repo
                    .git_dir()
                    .to_string_lossy()
                    .replace('%', if name == "process" { "%" } else { "%%" });
                format!("export GIT_DIR={} GIT_WORK_TREE=\"$PWD\"; {value}", quote(&git_dir))
            }
            _ => value.clone(),
        };
        config.set_str(key, &value)?;
        if name == "url" && section.starts_with("remote.") {
            config.set_str(&format!("{section}.pushurl"), "/dev/null/only-orch-pushes")?;
        }
    }
    Ok(())
}

/// `url` without the user name and password that an HTTP URL may carry.
fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(it, _)| it.starts_with("http"))
    else {
        return url.to_owned();
    };
    let host_start = rest.split('/').next().and_then(|it| it.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).at(path)?;
    fs::write(path, content).at(path)
}
