//! Whether an agent is ready, as far as can be told without asking a model.

use std::{path::PathBuf, time::Duration};

use orch_process::{Launcher, Output};
use serde::Serialize;

use crate::{AdapterKind, AgentSettings, Cli, program::Program};

/// Node can take this long to start on a busy machine.
const PROBE_TIMEOUT: Duration = Duration::from_secs(90);

/// What a look at an agent found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// The agent's executable, if it has one and it was found.
    pub program: Option<PathBuf>,
    /// The version that it reports.
    pub version: Option<String>,
    /// Whether it has a login or a key, where that can be told. A key may still be refused.
    pub logged_in: Option<bool>,
    /// What stops the agent from working, with the next step.
    pub problem: Option<String>,
    /// What does not stop it, but is worth knowing.
    pub notes: Vec<String>,
}

impl AgentSettings {
    /// Looks for the agent's program, its version and its login. No model is asked.
    pub async fn health(&self, launcher: &Launcher) -> Health {
        let program = self.program();
        let launcher = program.launcher(launcher);
        if self.adapter == AdapterKind::OpenAi {
            return server_health(self.api_key_env.as_deref(), &launcher);
        }
        let cli = self.adapter.cli();
        match (program.locate(&launcher), cli) {
            (Err(fault), _) => {
                let step = cli.map_or("Correct this agent's `command`.", Cli::install_hint);
                Health { problem: Some(format!("{}. {step}", fault.reason)), ..Health::default() }
            }
            (Ok(path), None) => Health { program: Some(path), ..Health::default() },
            (Ok(path), Some(cli)) => {
                Health { program: Some(path), ..cli_health(cli, &program, &launcher).await }
            }
        }
    }
}

fn server_health(key_variable: Option<&str>, launcher: &Launcher) -> Health {
    let missing = key_variable.filter(|name| !is_set(launcher, name));
    Health {
        logged_in: key_variable.map(|_| missing.is_none()),
        problem: missing.map(|name| format!("{name} is not set. Set it to the server's key.")),
        ..Health::default()
    }
}

async fn cli_health(cli: Cli, program: &Program, launcher: &Launcher) -> Health {
    let dialect = cli.dialect();
    let login = async {
        if dialect.key_variables.iter().any(|name| is_set(launcher, name)) {
            return Some(true);
        }
        probe(program, launcher, dialect.login_probe?).await.map(|output| output.success())
    };
    let (version, logged_in) = tokio::join!(probe(program, launcher, &["--version"]), login);
    let version = version.filter(Output::success).and_then(|output| {
        let text = String::from_utf8_lossy(&output.stdout);
        text.split_whitespace().find(|word| numbers(word).len() >= 2).map(str::to_owned)
    });

    let mut health = Health { version: version.clone(), logged_in, ..Health::default() };
    let (name, tested) = (program.name(), dialect.tested_version);
    let Some(version) = version else {
        health.problem = Some(format!("`{name} --version` gave no version. {}", dialect.install));
        return health;
    };
    if numbers(&version) < numbers(tested) {
        let advice = "It may lack options that orch passes: update it.";
        health.notes.push(format!("It is older than {tested}, the version tested. {advice}"));
    } else if version != tested {
        health.notes.push(format!("It is newer than {tested}, the version tested."));
    }
    match logged_in {
        Some(true) => {}
        Some(false) => health.problem = Some(format!("It is not logged in. {}", dialect.login)),
        None => health.notes.push("Only a call to its model can check its login.".to_owned()),
    }
    health
}

async fn probe(program: &Program, launcher: &Launcher, args: &[&str]) -> Option<Output> {
    // Away from the user's folder, so that no project's agent settings are loaded.
    let command = program.command(launcher).ok()?.args(args).current_dir("/");
    command.deadline(PROBE_TIMEOUT).max_stdout(1 << 20).output().await.ok()
}

fn is_set(launcher: &Launcher, name: &str) -> bool {
    launcher.var(name).is_some_and(|value| !value.is_empty())
}

/// The leading numbers of a version such as `0.72.0-preview`.
fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}
