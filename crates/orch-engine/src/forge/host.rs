//! The client and the token for each host. This is the one place that knows the kinds of host.

use std::{sync::Arc, time::Duration};

use orch_core::forge::{Forge, RepoName};
use orch_git::Auth;
use orch_gitea::Gitea;
use orch_github::GitHub;
use orch_process::Secrets;
use secrecy::{ExposeSecret, SecretString};

use super::Error;
use crate::{
    Orch,
    settings::{ForgeKind, ForgeSettings},
};

const GITHUB: &str = "github.com";
const GITHUB_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
/// `gh` answers with these for any host, whichever they were meant for.
const ENTERPRISE_VARIABLES: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GH_DEADLINE: Duration = Duration::from_secs(30);

impl Orch {
    /// A client for reading `repo`, with its host's token if there is one. Nothing is sent yet.
    ///
    /// Keep it for as long as you poll: asking again for what has not changed costs no quota.
    pub async fn forge(&self, repo: &RepoName) -> Result<Arc<dyn Forge>, Error> {
        let host = self.host(&repo.host)?;
        host.client(repo, self.token(&host).await)
    }

    /// Like [`Orch::forge`], but it is an error to have no token.
    pub async fn forge_for_writing(&self, repo: &RepoName) -> Result<Arc<dyn Forge>, Error> {
        let host = self.host(&repo.host)?;
        let token = self.token(&host).await.ok_or_else(|| host.no_token())?;
        host.client(repo, Some(token))
    }

    /// What must never be posted: the keys in the environment, and the tokens of the hosts.
    pub(super) async fn secrets(&self, repo: &RepoName) -> Secrets {
        // One from `gh` is in no variable.
        let token = match self.host(&repo.host) {
            Ok(host) => self.token(&host).await,
            Err(_) => None,
        };
        let variables = self.hosts().filter_map(|host| host.settings.token_env);
        let launcher = self.launcher().clone().without_tokens(variables).isolated();
        launcher.known_secrets().and(&Secrets::new(token.iter().map(ExposeSecret::expose_secret)))
    }

    /// The repository that a git URL points at, on a host that the settings may or may not know.
    pub(super) fn repo_at(&self, url: &str) -> Option<RepoName> {
        let mut repo = RepoName::from_remote(url)?;
        // An SSH address does not have the web server's port.
        if !url.starts_with("http") && self.host(&repo.host).is_err() {
            let prefix = format!("{}:", repo.host);
            if let Some(host) = self.hosts().find(|host| host.name.starts_with(&prefix)) {
                repo.host = host.name;
            }
        }
        Some(repo)
    }

    pub(super) fn knows_host(&self, repo: &RepoName) -> bool {
        self.host(&repo.host).is_ok()
    }

    /// The token of the host at `url`, as git must send it.
    pub(super) async fn git_auth(&self, url: &str) -> Option<Auth> {
        let host = self.host(&RepoName::from_remote(url)?.host).ok()?;
        let is_plain = host.settings.api_url.as_ref().is_some_and(|api| api.starts_with("http://"));
        if !(url.starts_with("https://") || (is_plain && url.starts_with("http://"))) {
            return None;
        }
        let token = self.token(&host).await?;
        Some(match host.settings.kind {
            ForgeKind::GitHub => Auth::Basic { user: "x-access-token".into(), password: token },
            ForgeKind::Gitea => Auth::Bearer(token),
        })
    }

    fn host(&self, name: &str) -> Result<Host, Error> {
        let built_in = Host {
            name: GITHUB.to_owned(),
            settings: ForgeSettings { kind: ForgeKind::GitHub, api_url: None, token_env: None },
        };
        let host = self.hosts().chain([built_in]).find(|host| host.name == name);
        host.ok_or_else(|| Error::UnknownHost(name.to_owned()))
    }

    fn hosts(&self) -> impl Iterator<Item = Host> {
        let host = |(name, settings): (&str, &ForgeSettings)| Host {
            name: host_name(name),
            settings: settings.clone(),
        };
        self.settings().forges().into_iter().map(host)
    }

    async fn token(&self, host: &Host) -> Option<SecretString> {
        let token = match (&host.settings.token_env, host.settings.kind) {
            (Some(variable), _) => self.variable(variable)?,
            (None, ForgeKind::Gitea) => return None,
            (None, ForgeKind::GitHub) => match self.customary_token(host) {
                Some(token) => token,
                None => self.gh_login(host).await?,
            },
        };
        Some(token.into())
    }

    /// The customary variables belong to the server whose CI this is, or else to github.com, unless
    /// the settings give them to another host.
    fn customary_token(&self, host: &Host) -> Option<String> {
        let server = self.variable("GITHUB_SERVER_URL");
        if host.name != server.as_deref().map_or_else(|| GITHUB.to_owned(), host_name) {
            return None;
        }
        let is_taken = |name| self.hosts().any(|it| it.settings.token_env.as_deref() == Some(name));
        GITHUB_VARIABLES
            .into_iter()
            .filter(|&name| !is_taken(name))
            .find_map(|it| self.variable(it))
    }

    async fn gh_login(&self, host: &Host) -> Option<String> {
        let gh = self.launcher().clone().plain().command("gh").deadline(GH_DEADLINE);
        let gh = (GITHUB_VARIABLES.iter().chain(&ENTERPRISE_VARIABLES))
            .fold(gh, |gh, name| gh.env_remove(name));
        let output = gh.args(["auth", "token", "--hostname", &host.name]).output().await.ok()?;
        let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        (output.success() && !token.is_empty()).then_some(token)
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = self.launcher().var(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(value)
    }
}

struct Host {
    /// As in [`RepoName::host`].
    name: String,
    settings: ForgeSettings,
}

impl Host {
    fn client(
        &self,
        repo: &RepoName,
        token: Option<SecretString>,
    ) -> Result<Arc<dyn Forge>, Error> {
        let api_url = |usual| self.settings.api_url.clone().unwrap_or(usual);
        Ok(match self.settings.kind {
            ForgeKind::GitHub => {
                let usual = orch_github::Config::for_host(&self.name);
                let config =
                    orch_github::Config { api_url: api_url(usual.api_url), token, ..usual };
                Arc::new(GitHub::new(repo.clone(), config)?)
            }
            ForgeKind::Gitea => {
                let usual = orch_gitea::Config::for_host(&self.name);
                let config = orch_gitea::Config { api_url: api_url(usual.api_url), token };
                Arc::new(Gitea::new(repo.clone(), config)?)
            }
        })
    }

    fn no_token(&self) -> Error {
        let name = &self.name;
        let remedy = match (&self.settings.token_env, self.settings.kind) {
            (Some(variable), _) => format!("set {variable}"),
            (None, _) if name == GITHUB => "set GH_TOKEN, or run `gh auth login`".to_owned(),
            (None, _) => format!("add `token_env` to [forges.\"{name}\"] in your settings"),
        };
        Error::NoToken { host: name.clone(), remedy }
    }
}

/// People write a host as `Git.Example.com` or as `https://git.example.com/` too.
fn host_name(text: &str) -> String {
    let scheme = if text.contains("://") { "" } else { "https://" };
    let repo = RepoName::from_remote(&format!("{scheme}{}/owner/name", text.trim()));
    repo.map_or_else(|| text.to_owned(), |repo| repo.host)
}
