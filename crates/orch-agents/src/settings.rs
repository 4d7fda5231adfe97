//! An `[agents.NAME]` table, and the agent that it describes.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use orch_core::{
    agent::{AgentFailure, Duty, Identity},
    text,
};
use orch_process::Launcher;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AgentAdapter, Cli, CliAgent, CommandAgent, Reply, Request,
    program::{Program, script_among},
};

/// One agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSettings {
    /// How the agent is reached.
    pub adapter: AdapterKind,
    /// The program and its first arguments. A CLI's default is its own name, found on `PATH`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Who makes the model. The default is the CLI's maker, or else the agent's own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// The model to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The work that the agent may be given. The default is all that the adapter can do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<Vec<Duty>>,
    /// A file whose text opens each of the agent's prompts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<PathBuf>,
    /// More arguments, after orch's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Variables to set for the program.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// For `openai`: the server's address, up to but without `/chat/completions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// For `openai`: the variable that holds the server's key. Without it no key is sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
}

/// The built-in adapters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// Any Chat Completions server. It can only review.
    OpenAi,
    /// Any program.
    Command,
}

/// Why a table does not describe an agent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say what the fields are")]
pub enum SettingsError {
    /// A key that the adapter needs is not there.
    #[error("agents.{agent} needs `{key}`, such as {key} = {example}")]
    Missing { agent: String, key: &'static str, example: &'static str },
    /// A key has a value that the adapter cannot use.
    #[error("agents.{agent}.{key} {problem}")]
    Invalid { agent: String, key: &'static str, problem: &'static str },
    /// The file of instructions cannot be read.
    #[error("agents.{agent}.instructions: cannot read {}", path.display())]
    Instructions { agent: String, path: PathBuf, source: io::Error },
}

/// The agents that the CLIs in the folders of `path` provide, by name.
///
/// A lone `claude` becomes two agents on different models, so that one can review the other.
pub fn discover(path: &OsStr) -> BTreeMap<String, AgentSettings> {
    let launcher = Launcher::default().env("PATH", path);
    let found: Vec<_> =
        Cli::ALL.into_iter().filter(|cli| launcher.find(cli.program()).is_some()).collect();
    let agent = |name: &str, cli: Cli, model: Option<&str>| {
        let model = model.map(str::to_owned);
        (name.to_owned(), AgentSettings { model, ..AgentSettings::new(cli.into()) })
    };
    if found == [Cli::Claude] {
        let models = [("claude", "opus"), ("claude-sonnet", "sonnet")];
        return models.map(|(name, model)| agent(name, Cli::Claude, Some(model))).into();
    }
    found.into_iter().map(|cli| agent(cli.program(), cli, None)).collect()
}

impl AgentSettings {
    /// A table with nothing but `adapter`.
    pub fn new(adapter: AdapterKind) -> Self {
        Self {
            adapter,
            command: Vec::new(),
            vendor: None,
            model: None,
            roles: None,
            instructions: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            base_url: None,
            api_key_env: None,
        }
    }

    /// Reads this table's relative paths from `folder`, where its file is: `instructions` always,
    /// and the program and its script if they are there.
    pub fn anchor(&mut self, folder: &Path) {
        self.instructions = self.instructions.take().map(|file| folder.join(file));
        let Some((program, rest)) = self.command.split_first_mut() else { return };
        let script = script_among(&[&*rest, &self.args[..]].concat(), folder);
        let script = script.and_then(|at| rest.iter_mut().chain(&mut self.args).nth(at));
        for word in Some(program).filter(|it| it.contains('/')).into_iter().chain(script) {
            let beside = std::path::absolute(folder.join(&*word));
            if let Some(path) = beside.ok().filter(|path| path.is_file()) {
                *word = path.to_string_lossy().into_owned();
            }
        }
    }

    /// The agent that this table describes. It reads the `instructions` file, and starts nothing.
    pub fn build(&self, name: &str) -> Result<Arc<dyn AgentAdapter>, SettingsError> {
        let invalid = |key, problem| SettingsError::Invalid { agent: name.into(), key, problem };
        if let Some(key) = self.foreign_key() {
            return Err(invalid(key, "means nothing to this adapter: remove it"));
        }
        let adapter = self.adapter(name)?;
        let duties = self.roles.clone().unwrap_or_else(|| adapter.duties());
        if duties.is_empty() {
            return Err(invalid("roles", "is empty: name a role, or remove the agent"));
        }
        if duties.iter().any(|duty| !adapter.duties().contains(duty)) {
            return Err(invalid("roles", "can only be [\"review\"] with this adapter"));
        }
        let instructions = self.instructions.as_ref().map(|path| match fs::read_to_string(path) {
            Ok(words) => Ok(text::normalize(&words).into_owned()),
            Err(source) => {
                Err(SettingsError::Instructions { agent: name.into(), path: path.clone(), source })
            }
        });
        Ok(Arc::new(Configured { adapter, duties, instructions: instructions.transpose()? }))
    }

    fn adapter(&self, name: &str) -> Result<Box<dyn AgentAdapter>, SettingsError> {
        let cli = self.adapter.cli();
        let vendor = self.vendor.as_deref().or(cli.map(|cli| cli.dialect().vendor));
        let identity =
            Identity { model: self.model.clone(), ..Identity::new(name, vendor.unwrap_or(name)) };
        let mut program = self.program();
        match cli {
            Some(cli) => Ok(Box::new(CliAgent { cli, identity, program, args: self.args.clone() })),
            #[cfg(feature = "openai")]
            None if self.adapter == AdapterKind::OpenAi => {
                Ok(Box::new(crate::OpenAiAgent::from_settings(name, self)?))
            }
            #[cfg(not(feature = "openai"))]
            None if self.adapter == AdapterKind::OpenAi => Err(SettingsError::Invalid {
                agent: name.into(),
                key: "adapter",
                problem: "needs a build with the feature `openai`",
            }),
            None if self.command.is_empty() => Err(SettingsError::Missing {
                agent: name.into(),
                key: "command",
                example: r#"["/opt/bin/my-agent"]"#,
            }),
            None => {
                program.argv.extend_from_slice(&self.args);
                Ok(Box::new(CommandAgent { identity, program }))
            }
        }
    }

    pub(crate) fn program(&self) -> Program {
        let argv = match self.adapter.cli() {
            Some(cli) if self.command.is_empty() => vec![cli.program().to_owned()],
            _ => self.command.clone(),
        };
        Program { argv, env: self.env.clone() }
    }

    /// A key that is set, but that this adapter would silently ignore.
    fn foreign_key(&self) -> Option<&'static str> {
        let of_programs = [
            ("command", !self.command.is_empty()),
            ("args", !self.args.is_empty()),
            ("env", !self.env.is_empty()),
        ];
        let of_servers =
            [("base_url", self.base_url.is_some()), ("api_key_env", self.api_key_env.is_some())];
        let foreign: &[_] =
            if self.adapter == AdapterKind::OpenAi { &of_programs } else { &of_servers };
        foreign.iter().find_map(|&(key, is_set)| is_set.then_some(key))
    }
}

impl AdapterKind {
    /// The CLI that the adapter drives, if it drives one.
    pub fn cli(self) -> Option<Cli> {
        Cli::ALL.into_iter().find(|&cli| Self::from(cli) == self)
    }
}

impl From<Cli> for AdapterKind {
    fn from(cli: Cli) -> Self {
        match cli {
            Cli::Claude => Self::Claude,
            Cli::Codex => Self::Codex,
            Cli::Gemini => Self::Gemini,
        }
    }
}

/// An adapter with the settings that apply to every kind.
struct Configured {
    adapter: Box<dyn AgentAdapter>,
    duties: Vec<Duty>,
    instructions: Option<String>,
}

#[async_trait]
impl AgentAdapter for Configured {
    fn identity(&self) -> Identity {
        self.adapter.identity()
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        self.adapter.run(request).await
    }

    fn duties(&self) -> Vec<Duty> {
        self.duties.clone()
    }

    fn reports_cost(&self) -> bool {
        self.adapter.reports_cost()
    }

    fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    fn uses_tools(&self) -> bool {
        self.adapter.uses_tools()
    }

    fn reads_files(&self) -> bool {
        self.adapter.reads_files()
    }
}
