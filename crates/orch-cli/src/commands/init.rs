use std::io::ErrorKind;

use orch_core::text::{terminal, terminal_line};
use serde_json::json;

use crate::{
    context::Context,
    exit::Exit,
    failure::{Failure, Result},
    ui::style::{FAINT, PLAIN, paint},
};

/// Write a short orch.toml with this project's test command
///
/// The command comes from the CI files, the Makefile or the package's scripts. An orch.toml that
/// exists is never overwritten.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print the file, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let proposal = context.open().await?.propose_settings().await?;
        let path = proposal.path.to_string_lossy();
        if !self.dry_run {
            proposal.write().map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists => {
                    Failure::usage(format!("{path} exists, and is left as it is"))
                        .help("`orch init --dry-run` prints what would have been written")
                }
                _ => Failure::new(Exit::Unknown, format!("cannot write {path}: {error}")),
            })?;
        }
        let test = proposal.test.as_ref().map(|test| &test.command);
        let answer = json!({
            "schema": 1, "path": path, "written": !self.dry_run, "test_command": test, "text": proposal.text,
        });
        context.answer(&answer, |page| {
            let indent = if self.dry_run { "" } else { "  " };
            if !self.dry_run {
                page.line(format!("Wrote {}:", terminal_line(&path))).gap();
            }
            for line in terminal(&proposal.text).lines() {
                page.line(
                    indent.to_owned()
                        + &paint(if line.starts_with('#') { FAINT } else { PLAIN }, line),
                );
            }
            if !self.dry_run {
                page.next([
                    (
                        "orch gates --fresh".to_owned(),
                        "check that the gates pass in a new workspace",
                    ),
                    ("git add orch.toml".to_owned(), "share the settings"),
                ]);
            }
        })?;
        Ok(Exit::Done)
    }
}
