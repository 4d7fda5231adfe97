//! `orch serve-tools`, which only agents start.

use std::path::PathBuf;

use crate::{
    exit::Exit,
    failure::{Failure, Result},
};

/// Serve a reviewer's tools over MCP, on stdin and stdout
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    knowledge: PathBuf,
    drafts: PathBuf,
}

impl Args {
    pub(crate) async fn run(self) -> Result {
        let served = orch_review::tools::serve(&self.knowledge, &self.drafts).await;
        served.map(|()| Exit::Done).map_err(|error| Failure::unknown(&error))
    }
}
