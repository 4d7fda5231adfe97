//! The reviewer's tools, over MCP: search the project's knowledge files, and draft an issue.
//!
//! An agent starts the server itself, as a child process, so the review and the server talk through
//! two files. One holds the knowledge, as the base has it. The other collects the drafts. The
//! server reads nothing else, and reaches no code host.
//!
//! To offer the tools, turn on the feature `tool-server`, make some command line of your program
//! call `serve`, and give that command line to [`Reviewer::tools`](crate::Reviewer::tools).

#[cfg(feature = "tool-server")]
mod search;
#[cfg(feature = "tool-server")]
mod server;

use std::{collections::BTreeMap, error::Error, fs, path::PathBuf};

use orch_agents::{AgentAdapter, ToolServer};
use orch_core::{review::WarningKind, text};
use tempfile::TempDir;
use tokio::sync::OnceCell;

#[cfg(feature = "tool-server")]
pub use self::server::serve;
use crate::{calls::Calls, report::Issue, select::matcher};

const KNOWLEDGE: &str = "knowledge.json";

/// The text of each knowledge file, by its path.
type Knowledge = BTreeMap<String, String>;

/// Any reason that the tools cannot be had. It only ever becomes a warning.
type Obstacle = Box<dyn Error + Send + Sync>;

/// The server's command line, and the patterns of the knowledge files.
#[derive(Clone)]
pub(crate) struct Offer {
    pub server: ToolServer,
    pub knowledge: Vec<String>,
}

/// The tools of one review, which are set up when an agent first needs them.
pub(crate) struct Tools<'a> {
    calls: &'a Calls<'a>,
    folder: OnceCell<TempDir>,
}

/// The tools of one call. It has its own drafts, so that they are kept, or lost, with its answer.
pub(crate) struct Desk {
    pub server: ToolServer,
    drafts: PathBuf,
}

impl<'a> Tools<'a> {
    pub(crate) fn new(calls: &'a Calls<'a>) -> Self {
        Self { calls, folder: OnceCell::new() }
    }

    /// The tools for one call to `agent`, if there are any and it can use them.
    pub(crate) async fn desk(&self, agent: &dyn AgentAdapter) -> Option<Desk> {
        let offer = self.calls.reviewer.tools.as_ref().filter(|_| agent.uses_tools())?;
        self.set_up(offer).await.inspect_err(|why| self.warn(agent, &why.to_string())).ok()
    }

    /// The issues that `agent` has drafted at `desk`.
    pub(crate) fn drafts(&self, agent: &dyn AgentAdapter, desk: &Desk) -> Vec<Issue> {
        // The server makes this file as it starts.
        let Ok(lines) = fs::read_to_string(&desk.drafts) else {
            self.warn(agent, "their server did not start");
            return Vec::new();
        };
        let mask = |text: String| self.calls.reviewer.launcher.known_secrets().mask(&text).into();
        let drafts = lines.lines().filter_map(|line| serde_json::from_str(line).ok());
        drafts.map(|Issue { title, body }| Issue { title: mask(title), body: mask(body) }).collect()
    }

    async fn set_up(&self, offer: &Offer) -> Result<Desk, Obstacle> {
        let folder = self.folder.get_or_try_init(|| self.lay_out(&offer.knowledge)).await?;
        let drafts = tempfile::tempdir_in(folder)?.keep().join("drafts.jsonl");
        let mut server = offer.server.clone();
        let files = [&folder.path().join(KNOWLEDGE), &drafts];
        server.args.extend(files.map(|file| file.to_string_lossy().into_owned()));
        Ok(Desk { server, drafts })
    }

    async fn lay_out(&self, patterns: &[String]) -> Result<TempDir, Obstacle> {
        let mut knowledge = Knowledge::new();
        if let Some((repo, base)) = &self.calls.change.rules {
            let (mut paths, is_knowledge) = (repo.list_paths(base).await?, matcher(patterns)?);
            paths.retain(|path| is_knowledge(path));
            let files = repo.read_files(base, &paths).await?;
            for (path, bytes) in files.into_iter().filter(|(_, bytes)| !bytes.contains(&0)) {
                knowledge.insert(path, text::normalize(&String::from_utf8_lossy(&bytes)).into());
            }
        }
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(KNOWLEDGE), serde_json::to_vec(&knowledge)?)?;
        Ok(folder)
    }

    fn warn(&self, agent: &dyn AgentAdapter, why: &str) {
        let message = format!("{} reviewed without orch's tools: {why}", agent.identity().name);
        self.calls.warn(WarningKind::Tools, message);
    }
}
