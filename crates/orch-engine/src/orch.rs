//! The handle that everything else hangs from.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use orch_agents::{AgentAdapter, ToolServer};
use orch_core::{id::CommitId, policy::Policy};
use orch_gates::Files;
use orch_git::{Pool, Repo};
use orch_process::{Launcher, Sandbox};
use tokio::sync::{Mutex, OnceCell};

use crate::{
    Error,
    roster::Roster,
    session::workers::Queue,
    settings::{Layer, Settings, project_layer},
    store::{Kind, NewRecord, Store, Summary},
    workspace::files_of,
};

/// Everything that the engine needs to be told about its surroundings.
#[derive(Clone)]
#[non_exhaustive]
pub struct Setup {
    /// The folder for the store and the workspaces.
    pub home: PathBuf,
    /// A folder in the repository to work on. Outside one, only patches and pull requests can be
    /// reviewed.
    pub dir: PathBuf,
    /// The user's settings.
    pub settings: Settings,
    /// How children start: their environment, which is also where `PATH` and tokens are looked up,
    /// and the keeper.
    pub launcher: Launcher,
    /// The user's home folder, whose credentials the sandbox hides.
    pub user_home: Option<PathBuf>,
    /// More files and folders that the sandbox protects, such as those that `settings` came from.
    pub protected: Vec<PathBuf>,
    /// Files and folders that the sandbox makes look empty.
    pub hidden: Vec<PathBuf>,
    /// Agents made in code. If there are any, `PATH` is not searched for others.
    pub agents: Vec<Arc<dyn AgentAdapter>>,
    /// A command line that serves the reviewer's tools. With none, reviewers get no tools.
    pub tool_server: Option<ToolServer>,
    /// The way to the workers, for when the settings send jobs to them.
    pub queue: Option<Arc<dyn Queue>>,
    /// Where the files of `workspace.copy` are, if not in the checkout.
    pub copy_from: Option<PathBuf>,
}

impl Setup {
    /// The defaults: no settings, this process's environment, and no keeper.
    pub fn new(home: impl Into<PathBuf>, dir: impl Into<PathBuf>) -> Self {
        Self {
            home: home.into(),
            dir: dir.into(),
            settings: Settings::default(),
            launcher: Launcher::default(),
            user_home: None,
            protected: Vec::new(),
            hidden: Vec::new(),
            agents: Vec::new(),
            tool_server: None,
            queue: None,
            copy_from: None,
        }
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("home", &self.home)
            .field("dir", &self.dir)
            .finish_non_exhaustive()
    }
}

/// One home folder, one set of settings and at most one repository. Clones are cheap.
///
/// Agents and the sandbox are looked for when they are first needed, so reading a record is quick.
#[derive(Debug, Clone)]
pub struct Orch(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    setup: Setup,
    store: Store,
    repo: Option<Repo>,
    roster: OnceLock<Roster>,
    sandbox: OnceCell<Sandbox>,
    base_files: Mutex<Option<(CommitId, Arc<Files>)>>,
}

impl Orch {
    /// Opens the store, and finds the repository.
    pub async fn open(setup: Setup) -> Result<Self, Error> {
        let store = Store::open(&setup.home)?;
        Self::with_store(setup, store).await
    }

    /// Like [`Orch::open`], for reading records: it is quicker, and does not check that git works.
    pub async fn open_to_look(setup: Setup) -> Result<Self, Error> {
        let store = Store::open(&setup.home)?;
        match Repo::locate(&setup.dir, setup.launcher.clone().plain()) {
            Some(repo) => Ok(Self::assemble(setup, store, Some(repo))),
            None => Self::with_store(setup, store).await,
        }
    }

    /// The same engine, in the checkout where `record` was started.
    pub async fn at(&self, record: &Summary) -> Result<Self, Error> {
        let Some(dir) = [&record.dir, &record.repo].into_iter().flatten().find(|dir| dir.exists())
        else {
            return record
                .dir
                .clone()
                .map_or(Ok(self.clone()), |dir| Err(orch_git::Error::Gone(dir).into()));
        };
        if self.root() == Some(dir) {
            return Ok(self.clone());
        }
        Self::with_store(Setup { dir: dir.clone(), ..self.setup().clone() }, self.store().clone())
            .await
    }

    pub(crate) async fn with_store(setup: Setup, store: Store) -> Result<Self, Error> {
        let repo = match Repo::discover_with(&setup.dir, setup.launcher.clone().plain()).await {
            Ok(repo) => Some(repo),
            Err(orch_git::Error::NotARepository(_)) => None,
            Err(error) => return Err(error.into()),
        };
        Ok(Self::assemble(setup, store, repo))
    }

    fn assemble(mut setup: Setup, store: Store, repo: Option<Repo>) -> Self {
        // Children start in other folders, and the sandbox needs real paths.
        setup.home = setup.home.canonicalize().unwrap_or(setup.home);
        Self(Arc::new(Parts {
            setup,
            store,
            repo,
            roster: OnceLock::new(),
            sandbox: OnceCell::new(),
            base_files: Mutex::default(),
        }))
    }

    /// What this engine was opened with.
    pub fn setup(&self) -> &Setup {
        &self.0.setup
    }

    /// The folder with the store and the workspaces.
    pub fn home(&self) -> &Path {
        &self.setup().home
    }

    /// The user's settings.
    pub fn settings(&self) -> &Settings {
        &self.setup().settings
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// The repository, or an error outside one.
    pub fn repo(&self) -> Result<&Repo, orch_git::Error> {
        self.0
            .repo
            .as_ref()
            .ok_or_else(|| orch_git::Error::NotARepository(self.setup().dir.clone()))
    }

    /// The root of the user's checkout, if there is one.
    pub fn root(&self) -> Option<&Path> {
        self.0.repo.as_ref()?.root()
    }

    /// The name under which the store files this repository's records.
    pub fn repo_key(&self) -> Option<&Path> {
        self.0.repo.as_ref().map(Repo::common_dir)
    }

    /// The checkout's `orch.toml` as it is now, committed or not.
    pub fn project(&self) -> Result<Option<Layer>, Error> {
        Ok(self.root().map(project_layer).transpose()?.flatten())
    }

    /// The policy for local commands: every layer, with the checkout's `orch.toml` as it is now.
    pub fn policy(&self) -> Result<Policy, Error> {
        Ok(self.settings().policy(self.project()?.as_ref()))
    }

    /// The agents on offer. It is an error to have none.
    pub fn roster(&self) -> Result<&Roster, Error> {
        if let Some(roster) = self.0.roster.get() {
            return Ok(roster);
        }
        let roster = Roster::assemble(self.setup())?;
        Ok(self.0.roster.get_or_init(|| roster))
    }

    /// A record of this repository, ready for [`Store::create`].
    pub fn new_record(&self, kind: Kind, title: &str) -> NewRecord {
        let title = orch_core::text::clip(title.trim().lines().next().unwrap_or_default(), 200);
        NewRecord {
            repo: self.repo_key().map(Path::to_owned),
            dir: self.root().map(Path::to_owned),
            ..NewRecord::new(kind, title)
        }
    }

    /// The record whose id starts with `prefix`, or with none this repository's latest.
    pub fn record(&self, prefix: Option<&str>, kind: Option<Kind>) -> Result<Summary, Error> {
        Ok(match prefix {
            Some(prefix) => self.store().find(prefix, kind)?,
            None => self.store().latest(self.repo_key(), kind)?,
        })
    }

    /// The workspaces of `repo`.
    pub fn pool(&self, repo: &Repo) -> Pool {
        Pool::new(repo.clone(), self.home().join("workspaces"))
    }

    /// Starts the user's own programs, such as the notify command: with the keeper, and with
    /// everything in the environment.
    pub fn launcher(&self) -> &Launcher {
        &self.setup().launcher
    }

    /// Starts agents and gates: without credentials, and in the sandbox if there is one.
    pub async fn isolated(&self) -> Result<Launcher, Error> {
        Ok(self.confined().await?.isolated())
    }

    /// Like [`Orch::isolated`], but git can log in. It is only for set-up on a commit that no agent
    /// has touched.
    pub async fn isolated_with_git_credentials(&self) -> Result<Launcher, Error> {
        Ok(self.confined().await?.isolated_with_git_credentials())
    }

    /// The sandbox, whose level says how far isolation goes on this machine.
    pub async fn sandbox(&self) -> Result<&Sandbox, Error> {
        let probe = async || {
            let sandbox = Sandbox::probe(self.settings().sandbox_mode(), self.launcher()).await?;
            Ok(self.with_rules(sandbox))
        };
        self.0.sandbox.get_or_try_init(probe).await
    }

    /// [`files_of`] the base, which each job of a session asks for. The last answer is kept.
    pub(crate) async fn base_files(&self, base: &CommitId) -> Result<Arc<Files>, Error> {
        let mut last = self.0.base_files.lock().await;
        if let Some((_, files)) = last.as_ref().filter(|(commit, _)| commit == base) {
            return Ok(Arc::clone(files));
        }
        let files = Arc::new(files_of(self.repo()?, base).await?);
        *last = Some((base.clone(), Arc::clone(&files)));
        Ok(files)
    }

    async fn confined(&self) -> Result<Launcher, Error> {
        let forges = self.settings().forges();
        let tokens = forges.values().filter_map(|forge| forge.token_env.as_deref());
        let launcher = self.launcher().clone().without_tokens(tokens);
        let launcher = self.project_root().into_iter().fold(launcher, Launcher::checkout);
        Ok(launcher.sandbox(self.sandbox().await?.clone()))
    }

    /// The checkout, unless it is a repository of dotfiles: that also holds the user's programs and
    /// the agents' logins.
    fn project_root(&self) -> Option<&Path> {
        let home = self.setup().user_home.clone().or(self.launcher().var("HOME").map(Into::into));
        let home = home.map(|home| home.canonicalize().unwrap_or(home));
        self.root().filter(|root| !home.iter().any(|home| home.starts_with(root)))
    }

    fn with_rules(&self, mut sandbox: Sandbox) -> Sandbox {
        let Setup { user_home, protected, hidden, .. } = self.setup();
        if let Some(repo) = &self.0.repo {
            let guarded =
                self.project_root().into_iter().chain([repo.common_dir(), repo.git_dir()]);
            sandbox = guarded.fold(sandbox, Sandbox::read_only);
        }
        if let Some(home) = user_home {
            sandbox = sandbox.protect_home(home);
        }
        sandbox = hidden.iter().fold(sandbox, Sandbox::hide);
        // A lease makes the exception for its own workspace.
        protected.iter().fold(sandbox, Sandbox::read_only).read_only(self.home())
    }
}
