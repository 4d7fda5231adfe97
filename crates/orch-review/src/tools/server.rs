//! The MCP server.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::Mutex,
};

use rmcp::{ServiceExt, handler::server::wrapper::Parameters, tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::search::Index;
use crate::report::Issue;

/// A reviewer that has more to say than this is no longer looking at the change.
const MAX_DRAFTS: usize = 10;
/// The limits of a code host, less room for the lines that orch adds.
const MAX_TITLE: usize = 200;
const MAX_BODY: usize = 60_000;

/// Serves the tools on standard input and output, until the agent closes them.
///
/// `knowledge` and `drafts` are the two arguments that a review adds to the server's command line.
pub async fn serve(knowledge: &Path, drafts: &Path) -> io::Result<()> {
    let server = Server {
        index: Index::new(&serde_json::from_slice(&fs::read(knowledge)?)?),
        // That this file exists tells the review that the server was started.
        drafts: Mutex::new((File::options().create(true).append(true).open(drafts)?, 0)),
    };
    let running = server.serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
    running.waiting().await?;
    Ok(())
}

struct Server {
    index: Index,
    /// The file, and how many drafts are in it.
    drafts: Mutex<(File, usize)>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A few keywords.
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Draft {
    /// One line that names the problem.
    title: String,
    /// Markdown: where the problem is, how it shows, and what would fix it.
    body: String,
}

#[tool_router(server_handler)]
impl Server {
    #[tool(
        description = "Searches the project's own documents, as they were before this change. Use \
                       it to learn whether something is a decision or a mistake.",
        annotations(read_only_hint = true, open_world_hint = false)
    )]
    fn search_knowledge(&self, Parameters(Search { query }): Parameters<Search>) -> String {
        let hits: Vec<_> = self.index.search(&query).iter().map(ToString::to_string).collect();
        match hits[..] {
            _ if self.index.is_empty() => "This project has no knowledge files.".to_owned(),
            [] => "Nothing matches. Try other words.".to_owned(),
            _ => hits.join("\n\n"),
        }
    }

    #[tool(
        description = "Drafts an issue about a real problem that lies outside this change. Nothing \
                       is published until a person asks. A problem in the change is a finding.",
        annotations(destructive_hint = false, open_world_hint = false)
    )]
    fn draft_issue(&self, Parameters(draft): Parameters<Draft>) -> Result<String, String> {
        let draft = Issue { title: draft.title.trim().to_owned(), body: draft.body };
        if !(1..=MAX_TITLE).contains(&draft.title.chars().count()) || draft.body.len() > MAX_BODY {
            return Err(format!(
                "Not drafted: the title needs 1 to {MAX_TITLE} characters, and the body at most \
                 {MAX_BODY} bytes."
            ));
        }
        let (file, count) = &mut *self.drafts.lock().map_err(|error| error.to_string())?;
        if *count == MAX_DRAFTS {
            return Err(format!("Not drafted: {MAX_DRAFTS} drafts are the limit."));
        }
        let line = format!("{}\n", serde_json::json!(draft));
        file.write_all(line.as_bytes()).map_err(|error| format!("Not drafted: {error}."))?;
        *count += 1;
        Ok("Drafted. Do not repeat it in your answer.".to_owned())
    }
}
