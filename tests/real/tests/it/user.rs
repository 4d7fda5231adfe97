//! A user who has the three agent CLIs, each logged in to a scripted model.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use orch_agents::{Cli, Request, Role};
use orch_process::Launcher;
use orch_testkit::{
    cli::World,
    model::ModelServer,
    repo::{GIT_ENV, TestRepo},
};
use serde_json::json;

use crate::{given, tool};

/// The key that every CLI sends to the scripted model.
pub(crate) const KEY: &str = "scripted-model-key";

/// A repository, a home folder, and an environment with nothing in it but the way to one model server.
pub(crate) struct User {
    pub(crate) world: World,
    launcher: Launcher,
}

impl User {
    pub(crate) fn new(model: &ModelServer) -> Self {
        Self::with_repo(model, TestRepo::with_files([("README.md", "A project\n")]))
    }

    pub(crate) fn with_repo(model: &ModelServer, repo: TestRepo) -> Self {
        // A missing CLI must fail here, before the machine's own could be found in its place.
        Cli::ALL.iter().for_each(|cli| drop(tool(cli.program())));

        let mut world = World::with_repo(given("ORCH_TEST_BINARY"), repo);
        let (url, path) = (model.url(), env::var("PATH").unwrap());
        let (home, tmp) = (world.home(), world.scratch("tmp"));
        let variables = [
            ("PATH", path.as_str()),
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", tmp.to_str().unwrap()),
            ("ANTHROPIC_BASE_URL", &url),
            ("ANTHROPIC_API_KEY", KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("CODEX_API_KEY", KEY),
            ("GOOGLE_GEMINI_BASE_URL", &url),
            ("GEMINI_API_KEY", KEY),
        ];
        for (name, value) in variables {
            world.env(name, value);
        }
        let launcher = Launcher::default().env_clear().envs(GIT_ENV).envs(variables);
        let user = Self { world, launcher };
        user.append(
            ".codex/config.toml",
            &format!(
                r#"openai_base_url = "{url}/v1"
                   check_for_update_on_startup = false
                   analytics.enabled = false
                   feedback.enabled = false
                   otel.metrics_exporter = "none"
                   features.plugins = false
                   features.apps = false
                "#
            ),
        );
        let gemini = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "telemetry": {"enabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        });
        user.append(".gemini/settings.json", &gemini.to_string());
        user
    }

    /// Adds `text` to a file in the home folder.
    pub(crate) fn append(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.world.home().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text).unwrap();
        path
    }

    /// Starts programs as this user.
    pub(crate) fn launcher(&self) -> Launcher {
        self.launcher.clone()
    }

    pub(crate) fn request(&self, role: Role, prompt: &str) -> Request {
        Request::new(role, prompt).launcher(self.launcher()).timeout(TIMEOUT)
    }
}

/// Turns a hang into a failure. No test comes near it.
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(600);
