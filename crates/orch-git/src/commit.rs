//! Making commits from trees. No ref moves, and no hook runs.

use orch_core::id::{CommitId, Revision, TreeId};

use crate::history::find;
use crate::run::Git;
use crate::{Repo, Result};

const NAME: &str = "orch";
const EMAIL: &str = "orch@localhost";

/// What the user's config says about making commits.
#[derive(Debug, Default)]
pub(crate) struct Committer {
    has_name: bool,
    has_email: bool,
    signs: bool,
}

impl Repo {
    /// Makes a commit for people to see: under the user's name, and signed if their git signs.
    /// Where git has no identity, the commit is orch's.
    pub async fn commit(
        &self,
        tree: &TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<Revision> {
        let committer = self.committer.get_or_try_init(|| self.read_committer()).await?;
        let mut git = self.commit_tree(tree, parents, message);
        if !committer.has_name {
            git = git.config("user.name", NAME);
        }
        if !committer.has_email {
            git = git.config("user.email", EMAIL);
        }
        // `commit-tree` does not look at `commit.gpgSign` by itself.
        if committer.signs {
            git = git.args(["-S"]);
        }
        Ok(Revision { commit: git.id().await?, tree: tree.clone() })
    }

    /// Makes an unsigned commit for orch's own use. The same arguments give the same id.
    pub(crate) async fn internal_commit(
        &self,
        tree: &TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<Revision> {
        // Not the present, which would change the id; but later than its parents, which git's
        // walks of history rely on.
        let ids = parents.to_vec();
        let latest = self.read(move |repo| {
            ids.iter().try_fold(0, |latest, id| Ok(find(repo, id)?.time().seconds().max(latest)))
        });
        let date = format!("@{} +0000", latest.await? + 1);

        let mut git = self.commit_tree(tree, parents, message);
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", NAME), ("EMAIL", EMAIL), ("DATE", &date)] {
                git = git.env(format!("GIT_{role}_{field}"), value);
            }
        }
        Ok(Revision { commit: git.id().await?, tree: tree.clone() })
    }

    fn commit_tree(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Git {
        self.git("commit-tree")
            .config("i18n.commitEncoding", "UTF-8")
            .args([tree.as_str()])
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            // git refuses a NUL, and part of the message may be a model's.
            .stdin(format!("{}\n", message.replace('\0', "").trim_end()))
    }

    async fn read_committer(&self) -> Result<Committer> {
        let mut committer = Committer::default();
        for (key, value) in self.config(r"^(user\.(name|email)|commit\.gpgsign)$").await? {
            match key.as_str() {
                "user.name" => committer.has_name = !value.is_empty(),
                "user.email" => committer.has_email = !value.is_empty(),
                _ => committer.signs = git2::Config::parse_bool(value)?,
            }
        }
        Ok(committer)
    }

    /// The settings whose keys match `pattern`, in order, so that the last of each counts.
    pub(crate) async fn config(&self, pattern: &str) -> Result<Vec<(String, String)>> {
        self.config_from(&[], pattern).await
    }

    /// Like [`Repo::config`], with `options` that say where to look.
    pub(crate) async fn config_from(
        &self,
        options: &[&str],
        pattern: &str,
    ) -> Result<Vec<(String, String)>> {
        let query = self.git("config").args(options).args(["-z", "--get-regexp", pattern]);
        let output = query.output().await?;
        // 1 means that nothing matched.
        if output.code > 1 {
            return Err(output.error());
        }
        let entries =
            crate::run::fields(&output.stdout).map(|entry| match entry.split_once('\n') {
                Some((key, value)) => (key.to_owned(), value.to_owned()),
                None => (entry, "true".to_owned()),
            });
        Ok(entries.collect())
    }
}
