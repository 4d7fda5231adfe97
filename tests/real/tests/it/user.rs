//! A user who has the three agent CLIs, each logged in to a scripted model.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use orch_agents::{Cli, Request, Role};
use orch_process::Launcher;
use orch_testkit::{model::ModelServer, repo::GIT_ENV};
use serde_json::json;
use tempfile::TempDir;

use crate::tool;

/// The key that every CLI sends to the scripted model.
pub(crate) const KEY: &str = "scripted-model-key";

/// A home folder and an environment with nothing in them but the way to one model server.
pub(crate) struct User {
    root: TempDir,
    launcher: Launcher,
}

impl User {
    pub(crate) fn new(model: &ModelServer) -> Self {
        let root = tempfile::tempdir().unwrap();
        // Codex will not set up its helpers in a home that is inside the temporary folder.
        let (home, tmp) = (root.path().join("home"), root.path().join("tmp"));
        fs::create_dir(&tmp).unwrap();
        // A missing CLI must fail here, before the machine's own could be found in its place.
        Cli::ALL.iter().for_each(|cli| drop(tool(cli.program())));

        let url = model.url();
        let launcher = Launcher::default().env_clear().envs(GIT_ENV).envs([
            ("PATH", env::var("PATH").unwrap().as_str()),
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", tmp.to_str().unwrap()),
            ("ANTHROPIC_BASE_URL", &url),
            ("ANTHROPIC_API_KEY", KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("CODEX_API_KEY", KEY),
            ("GOOGLE_GEMINI_BASE_URL", &url),
            ("GEMINI_API_KEY", KEY),
        ]);
        let user = Self { root, launcher };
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

    pub(crate) fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// Adds `text` to a file in the home folder.
    pub(crate) fn append(&self, path: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.home().join(path);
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
