//! Fetching and pushing, with the user's own remotes, credentials and SSH settings.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use orch_core::id::CommitId;
use secrecy::{ExposeSecret, SecretString};

use crate::history::find;
use crate::refs::is_valid;
use crate::run::Git;
use crate::{Error, OwnRef, Repo, Result};

/// Where to fetch from or push to.
#[derive(Debug, Clone)]
pub struct Remote {
    name_or_url: String,
    auth: Option<(String, Auth)>,
}

impl Remote {
    /// A remote of the repository by its name, or any by its URL.
    pub fn new(name_or_url: impl Into<String>) -> Self {
        Self { name_or_url: name_or_url.into(), auth: None }
    }

    /// Sends `auth` with requests to `url` and below it, and to nowhere else: not even to where
    /// `url` redirects. It reaches git by the environment, so no process list shows it.
    #[must_use]
    pub fn with_auth(self, url: impl Into<String>, auth: Auth) -> Self {
        Self { auth: Some((url.into(), auth)), ..self }
    }
}

/// An HTTP `Authorization` header.
#[derive(Debug, Clone)]
pub enum Auth {
    /// A token on its own, as Gitea takes it.
    Bearer(SecretString),
    /// A user and a password. GitHub takes a token as the password of `x-access-token`.
    Basic {
        /// The user.
        user: String,
        /// The password or token.
        password: SecretString,
    },
}

impl Auth {
    fn header(&self) -> String {
        match self {
            Self::Bearer(token) => {
                format!("Authorization: Bearer {}", token.expose_secret().trim())
            }
            Self::Basic { user, password } => {
                let pair = format!("{user}:{}", password.expose_secret());
                format!("Authorization: Basic {}", BASE64_STANDARD.encode(pair))
            }
        }
    }
}

/// A remote in the repository's config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfiguredRemote {
    /// Its name.
    pub name: String,
    /// Its URL as written, which may hold a password.
    pub url: String,
    /// The URL that git fetches from, after `url.<base>.insteadOf`.
    pub effective_url: String,
}

/// Why a push was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// The branch on the remote has commits that the pushed commit lacks.
    #[error("it has commits that are not in this push; fetch and merge them first")]
    NotFastForward,
    /// The remote said no, as it does for a protected branch.
    #[error("the remote said: {0}")]
    ByRemote(String),
    /// The user's `pre-push` hook failed.
    #[error("the pre-push hook failed: {0}")]
    ByHook(String),
}

impl Repo {
    /// The repository's remotes, in the order of its config.
    pub async fn remotes(&self) -> Result<Vec<ConfiguredRemote>> {
        let config = self.config(r"^(remote\..+\.url|url\..+\.insteadof)$").await?;
        let section = |prefix, suffix| {
            config.iter().filter_map(move |(key, value): &(String, String)| {
                Some((key.strip_prefix(prefix)?.strip_suffix(suffix)?, value.as_str()))
            })
        };
        let mut remotes = Vec::<ConfiguredRemote>::new();
        for (name, url) in section("remote.", ".url") {
            if remotes.iter().any(|remote| remote.name == name) {
                continue;
            }
            let effective_url = section("url.", ".insteadof")
                .filter_map(|(base, alias)| Some((base, url.strip_prefix(alias)?)))
                .min_by_key(|(_, rest)| rest.len())
                .map_or_else(|| url.to_owned(), |(base, rest)| format!("{base}{rest}"));
            remotes.push(ConfiguredRemote { name: name.into(), url: url.into(), effective_url });
        }
        Ok(remotes)
    }

    /// Fetches each source (a full ref name or a commit id) into its own ref, and returns the
    /// commits in the same order. No tag, remote-tracking branch or `FETCH_HEAD` changes.
    pub async fn fetch(&self, remote: &Remote, refs: &[(&str, &OwnRef)]) -> Result<Vec<CommitId>> {
        let mut refspecs = Vec::new();
        for &(source, target) in refs {
            if !is_valid(source) && source.parse::<CommitId>().is_err() {
                return Err(Error::UnknownRevision(source.to_owned()));
            }
            refspecs.push(format!("+{source}:{target}"));
        }
        self.fetch_refspecs(remote, &refspecs).await?;
        let mut commits = Vec::new();
        for (_, target) in refs {
            commits.push(self.resolve(target.as_str()).await?.commit);
        }
        Ok(commits)
    }

    /// The remote's refs that match `patterns`, or all of them, by full name.
    pub async fn ls_remote(
        &self,
        remote: &Remote,
        patterns: &[&str],
    ) -> Result<BTreeMap<String, CommitId>> {
        let list = self.connect("ls-remote", remote).args(["--", &remote.name_or_url]);
        let output = list.args(patterns).run().await?;
        let output = output.to_str_lossy();
        let refs = output.lines().filter_map(|line| {
            let (id, name) = line.split_once('\t')?;
            // An annotated tag is followed by the commit that it names, which takes its place.
            Some((name.trim_end_matches("^{}").to_owned(), id.parse().ok()?))
        });
        Ok(refs.collect())
    }

    /// Whether a branch of the remote contains `commit` at this moment.
    pub async fn remote_has(&self, remote: &Remote, commit: &CommitId) -> Result<bool> {
        let tips: Vec<_> = self.ls_remote(remote, &["refs/heads/*"]).await?.into_values().collect();
        let unknown = match self.reach(&tips, commit).await? {
            Reach::Yes => return Ok(true),
            Reach::NotWithout(unknown) => unknown,
        };
        // With no target, a fetch brings the objects and writes no ref.
        self.fetch_refspecs(remote, &unknown).await?;
        Ok(matches!(self.reach(&tips, commit).await?, Reach::Yes))
    }

    /// Pushes each commit to its target: a branch's name, or a full name that starts with `refs/`.
    /// Never forces. A refusal is [`Error::Rejected`]; the other targets may still have moved.
    ///
    /// The user's hooks run, since without them Git LFS would upload nothing.
    pub async fn push(&self, remote: &Remote, refs: &[(&CommitId, &str)]) -> Result<()> {
        let mut targets = Vec::new();
        for (_, target) in refs {
            let prefix = if target.starts_with("refs/") { "" } else { "refs/heads/" };
            let target = format!("{prefix}{target}");
            if !is_valid(&target) {
                return Err(Error::InvalidRef(target));
            }
            targets.push(target);
        }
        let updates = refs.iter().zip(&targets).map(|((commit, _), to)| (commit.as_str(), &**to));
        let updates: Vec<_> = updates.collect();
        Self::push_with(self.connect("push", remote).with_hooks(), remote, &updates).await
    }

    /// Fetches every ref below `folder` under its own name. There may be none.
    pub async fn fetch_own(&self, remote: &Remote, folder: &OwnRef) -> Result<()> {
        self.fetch_refspecs(remote, &[format!("+{folder}/*:{folder}/*")]).await
    }

    /// Like [`Repo::push`], for a ref that only orch reads, and so without the user's hooks.
    pub async fn push_own(&self, remote: &Remote, commit: &CommitId, to: &OwnRef) -> Result<()> {
        let update = (commit.as_str(), to.as_str());
        Self::push_with(self.connect("push", remote), remote, &[update]).await
    }

    /// Deletes refs of the remote, without the user's hooks.
    pub async fn delete_own(&self, remote: &Remote, names: &[OwnRef]) -> Result<()> {
        // A command line has its limits.
        for names in names.chunks(1000) {
            let updates: Vec<_> = names.iter().map(|name| ("", name.as_str())).collect();
            Self::push_with(self.connect("push", remote), remote, &updates).await?;
        }
        Ok(())
    }

    /// Fails unless the remote lets this user begin a push. It changes nothing.
    pub async fn check_push(&self, remote: &Remote) -> Result<()> {
        let git = self.connect("push", remote).args(["--dry-run"]);
        Self::push_with(git, remote, &[("", "refs/orch/none")]).await
    }

    /// Runs the push `git` for each source and target. An empty source deletes its target.
    async fn push_with(git: Git, remote: &Remote, updates: &[(&str, &str)]) -> Result<()> {
        // With no refspec, git would push whatever the user's config says.
        let Some((_, first)) = updates.first() else { return Ok(()) };
        let output = git
            .args(["--porcelain", "--no-follow-tags", "--recurse-submodules=no"])
            .args(["--", &remote.name_or_url])
            .args(updates.iter().map(|(source, target)| format!("{source}:{target}")))
            .output()
            .await?;
        if output.code == 0 {
            return Ok(());
        }
        let stdout = output.stdout.to_str_lossy();
        let refused = stdout.lines().find_map(|line| rejection(line, &output.stderr));
        Err(match refused {
            Some(refused) => refused,
            None if output.code == 1 && !output.stderr.contains("fatal: ") => {
                let said = stdout.lines().chain(output.stderr.lines());
                let said = said.filter(|line| !line.starts_with("error: failed to push"));
                let reason = Rejection::ByHook(said.collect::<Vec<_>>().join("\n"));
                Error::Rejected { target: (*first).to_owned(), reason }
            }
            None => output.error(),
        })
    }

    /// A new repository under `folder` with the commits from `base` to `head`, and none after them.
    pub async fn excerpt(&self, folder: &Path, base: &CommitId, head: &CommitId) -> Result<Self> {
        let excerpt = Self::cache(folder, "excerpt", self.launcher.clone()).await?;
        let depth = self.commits(base, head).await?.len() + 1;
        let fetch = excerpt.git("fetch").supervised().config("protocol.version", "2");
        fetch
            .args([
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                &format!("--depth={depth}"),
                "--",
            ])
            .args([self.common_dir()])
            .args([format!("{base}:refs/orch/base"), format!("{head}:refs/orch/head")])
            .run()
            .await?;
        Ok(excerpt)
    }

    /// Fails if the remote would take no push from this login. Nothing is sent, and no hook runs.
    pub async fn check_push_access(&self, remote: &Remote, commit: &CommitId) -> Result<()> {
        self.connect("push", remote)
            .args(["--dry-run", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"])
            .args(["--", &remote.name_or_url, &format!("{commit}:refs/heads/orch/{commit}")])
            .run()
            .await
            .map(drop)
    }

    async fn fetch_refspecs(&self, remote: &Remote, refspecs: &[String]) -> Result<()> {
        // With no refspec, git would fetch into the user's remote-tracking branches.
        if refspecs.is_empty() {
            return Ok(());
        }
        self.connect("fetch", remote)
            .args(["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap="])
            .args(["--no-recurse-submodules", "--no-write-commit-graph", "--stdin"])
            .args(["--", &remote.name_or_url])
            .stdin(refspecs.join("\n") + "\n")
            .run()
            .await
            .map(drop)
    }

    fn connect(&self, command: &'static str, remote: &Remote) -> Git {
        let git = self.git(command).supervised();
        let Some((url, auth)) = &remote.auth else { return git };
        // The empty value drops any header in the config: hosts refuse a request with two.
        let key = format!("http.{url}.extraHeader");
        git.config(&key, "")
            .secret_config(&key, auth.header())
            .config(&format!("http.{url}.followRedirects"), "false")
    }

    async fn reach(&self, tips: &[CommitId], commit: &CommitId) -> Result<Reach> {
        let (tips, commit) = (tips.to_vec(), commit.clone());
        self.walk(move |repo| {
            let mut unknown = Vec::new();
            let mut walk = repo.revwalk()?;
            walk.push(find(repo, &commit)?.id())?;
            for tip in tips {
                match find(repo, &tip) {
                    Ok(tip) => walk.hide(tip.id())?,
                    Err(_) => unknown.push(tip.to_string()),
                }
            }
            Ok(if walk.next().is_none() { Reach::Yes } else { Reach::NotWithout(unknown) })
        })
        .await
    }
}

/// Whether some branch tips contain a commit.
enum Reach {
    Yes,
    /// Not the tips that this repository has; it lacks these.
    NotWithout(Vec<String>),
}

/// Reads a line of `push --porcelain`, such as `!<tab>1a2b:refs/heads/x<tab>[rejected] (fetch first)`.
fn rejection(line: &str, stderr: &str) -> Option<Error> {
    let (refspec, summary) = line.strip_prefix("!\t")?.split_once('\t')?;
    let reason = if summary.starts_with("[rejected]") {
        Rejection::NotFastForward
    } else {
        let said = stderr.lines().filter_map(|line| line.strip_prefix("remote: ")).map(str::trim);
        let said: Vec<_> = said.chain([summary]).filter(|line| !line.is_empty()).collect();
        Rejection::ByRemote(said.join("\n"))
    };
    Some(Error::Rejected { target: refspec.split_once(':')?.1.to_owned(), reason })
}
