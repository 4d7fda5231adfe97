//! What every command gets: the global flags, the way to the engine, and the way to answer.

use std::{
    env,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use orch_agents::ToolServer;
use orch_engine::{
    CancellationToken, Orch, Setup,
    progress::{Progress, Update},
    settings::{GATE_POLICY_VARIABLE, Settings},
};
use orch_process::Launcher;
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    KEEPER, TOOL_SERVER,
    args::{Format, Global},
    detach::{Handoff, Word},
    exit::Exit,
    failure::{Failure, Result},
    ui::{self, Page, View},
};

#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) global: Global,
    cancel: OnceLock<CancellationToken>,
    handoff: Handoff,
}

impl Context {
    pub(crate) fn new(global: Global) -> Self {
        let handoff = global.handoff.as_deref().map(Handoff::connect).unwrap_or_default();
        Self { global, cancel: OnceLock::new(), handoff }
    }

    /// The engine, with the user's settings, in the folder that orch was started in.
    pub(crate) async fn open(&self) -> Result<Orch> {
        Ok(Orch::open(self.setup()?).await?)
    }

    /// Like [`Context::open`], for a command that only reads records.
    pub(crate) async fn open_to_look(&self) -> Result<Orch> {
        Ok(Orch::open_to_look(self.setup()?).await?)
    }

    /// What [`Context::open`] opens the engine with.
    pub(crate) fn setup(&self) -> Result<Setup> {
        let user_file = user_settings();
        let named_file = self.global.config.as_ref().map(|file| self.path(file));
        let gate_policy = env::var(GATE_POLICY_VARIABLE).ok();
        let mut setup = self.bare_setup()?;
        setup.settings =
            Settings::load(user_file.as_deref(), gate_policy.as_deref(), named_file.as_deref())?;
        let user_folder = user_file.as_deref().and_then(Path::parent).map(Path::to_owned);
        setup.protected = user_folder.into_iter().chain(named_file).collect();
        Ok(setup)
    }

    /// Like [`Context::setup`], without reading any settings.
    pub(crate) fn bare_setup(&self) -> Result<Setup> {
        let dir = self.path(".");
        if !dir.is_dir() {
            let named = self.global.dir.as_deref().unwrap_or(&dir);
            return Err(Failure::usage(format!("{} is not a folder", named.display())));
        }
        let mut setup = Setup::new(orch_home()?, dir);
        let program = own_program()?;
        setup.launcher = Launcher::default().keeper([program.as_os_str(), KEEPER.as_ref()]);
        setup.tool_server = Some(ToolServer { program, args: vec![TOOL_SERVER.to_owned()] });
        setup.user_home = env::home_dir();
        #[cfg(feature = "temporal")]
        {
            setup.queue = Some(std::sync::Arc::new(orch_temporal::Temporal::default()));
        }
        Ok(setup)
    }

    /// A path that the user typed. As with git, it is relative to the folder that `-C` names.
    pub(crate) fn path(&self, typed: impl AsRef<Path>) -> PathBuf {
        let path = self.global.dir.clone().unwrap_or_default().join(typed);
        std::path::absolute(&path).unwrap_or(path)
    }

    /// Cancelled by Ctrl-C, SIGTERM or a closed terminal. A second signal ends orch at once, and
    /// leaves the children to their keepers.
    pub(crate) fn cancellation(&self) -> CancellationToken {
        let listen = || {
            let token = CancellationToken::new();
            // `nohup` takes the terminal away, and listening would undo its other half.
            let hangup = io::stderr().is_terminal().then(SignalKind::hangup);
            for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup)
            {
                let (Ok(mut signals), token) = (signal(kind), token.clone()) else { continue };
                tokio::spawn(async move {
                    while signals.recv().await.is_some() && !token.is_cancelled() {
                        token.cancel();
                    }
                    std::process::exit(Exit::Cancelled as i32);
                });
            }
            token
        };
        self.cancel.get_or_init(listen).clone()
    }

    /// Shows progress on stderr until it is dropped, which must be before the answer is printed.
    pub(crate) fn view(&self) -> View {
        View::new(self.global.quiet)
    }

    /// Does long work under the live view, until Ctrl-C.
    pub(crate) async fn drive<T>(
        &self,
        work: impl AsyncFnOnce(&Progress, &CancellationToken) -> T,
    ) -> T {
        let (view, cancel) = (self.view(), self.cancellation());
        let (shown, handoff, stop) = (view.progress(), self.handoff.clone(), cancel.clone());
        let progress = Progress::new(move |update| {
            if let Update::Started { id, .. } = &update
                && handoff.say(&Word::Started(id.clone())).is_err()
            {
                stop.cancel();
            }
            shown.send(update);
        });
        work(&progress, &cancel).await
    }

    /// Whether this is the process that `--detach` started.
    pub(crate) fn is_detached(&self) -> bool {
        self.global.handoff.is_some()
    }

    /// In a background process that has not yet said how it started, lets the first one go.
    pub(crate) fn hand_back(&self, word: &Word) {
        self.handoff.say(word).ok();
    }

    /// Reports `failure`. A script that reads JSON gets some whenever it might have got a record.
    pub(crate) fn fail(&self, failure: &Failure) -> Exit {
        let is_awaited = matches!(failure.exit, Exit::No | Exit::Waiting | Exit::Unknown);
        if self.global.format == Format::Json
            && is_awaited
            && !ui::has_answered()
            && !self.is_detached()
        {
            self.answer(&failure.to_json(), |_| {}).ok();
        }
        failure.report()
    }

    /// Prints the answer: `json` as it is, or the page that `text` writes.
    pub(crate) fn answer(&self, json: &impl Serialize, text: impl FnOnce(&mut Page)) -> Result<()> {
        if self.global.format == Format::Json {
            let json = serde_json::to_string_pretty(json).map_err(|e| Failure::unknown(&e))?;
            return ui::print_json(&json).map(drop);
        }
        let mut page = Page::default();
        text(&mut page);
        ui::print(page).map(drop)
    }
}

/// The path of this program.
pub(crate) fn own_program() -> Result<PathBuf> {
    env::current_exe().map_err(|error| Failure::unknown(&error))
}

/// Where the user's settings are, or would be.
pub(crate) fn user_settings() -> Option<PathBuf> {
    let folder = absolute_var("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")));
    Some(folder?.join("orch/config.toml"))
}

fn orch_home() -> Result<PathBuf> {
    if let Some(home) = env::var_os("ORCH_HOME").filter(|home| !home.is_empty()) {
        return std::path::absolute(home).map_err(|error| Failure::unknown(&error));
    }
    let usual =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let data = absolute_var("XDG_DATA_HOME").or_else(|| Some(env::home_dir()?.join(usual)));
    data.map(|data| data.join("orch")).ok_or_else(|| {
        Failure::usage("you have no home folder")
            .help("set ORCH_HOME to a folder for orch's records")
    })
}

/// The XDG specification says to ignore a relative path.
fn absolute_var(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}
