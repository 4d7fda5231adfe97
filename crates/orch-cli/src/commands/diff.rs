use std::{
    io::{self, IsTerminal},
    path::{Component, Path, PathBuf},
};

use orch_core::{diff::FileDiff, text::terminal};
use orch_engine::{Orch, session, store::Kind};
use serde_json::json;

use crate::{
    args::Format,
    context::Context,
    exit::Exit,
    failure::Result,
    ui::{
        self,
        style::{ADDED, LITERAL, PLAIN, REMOVED, STRONG, paint},
    },
};

/// Print the change that a review read, or that a session wrote
///
/// Into a pipe or a file it goes byte for byte, for `git apply`.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review or session, by the start of its id [default: the latest]
    id: Option<String>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let record = orch.record(self.id.as_deref(), None)?;
        let patches = match record.kind {
            Kind::Review => orch.reviewed_patches(&record.id, &orch.stored_review(&record)?)?,
            Kind::Session => vec![orch.session_patch(&session::load(&orch, &record.id)?).await?],
        };
        let paths: Vec<_> = self.paths.iter().map(|path| from_the_top(&orch, path)).collect();
        let files: Vec<_> = patches.iter().flat_map(|patch| patch.files(&paths)).collect();
        if context.global.format == Format::Json {
            let files = files.iter().map(|FileDiff { path, old_path, status, patch, .. }| {
                let patch = String::from_utf8_lossy(patch);
                json!({ "path": path, "old_path": old_path, "status": status, "patch": patch })
            });
            let answer =
                json!({ "schema": 1, "id": record.id, "files": files.collect::<Vec<_>>() });
            return context.answer(&answer, |_| {}).map(|()| Exit::Done);
        }
        if files.is_empty() && !context.global.quiet {
            ui::tell(format!(
                "{} changes no {}file",
                record.id,
                if paths.is_empty() { "" } else { "such " }
            ));
        }
        let is_for_eyes = io::stdout().is_terminal();
        for file in files {
            let reader =
                if is_for_eyes { ui::print(coloured(file)) } else { ui::print_raw(&file.patch) };
            if reader?.is_break() {
                break;
            }
        }
        Ok(Exit::Done)
    }
}

/// As with git, a path is relative to the folder that the user is in.
fn from_the_top(orch: &Orch, typed: &Path) -> PathBuf {
    let (Some(root), Ok(mut path)) = (orch.root(), orch.setup().dir.canonicalize()) else {
        return typed.to_owned();
    };
    for part in typed.components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
    }
    path.strip_prefix(root).map_or(typed.to_owned(), |inside| inside.components().collect())
}

fn coloured(file: &FileDiff) -> String {
    let mut is_in_hunk = false;
    let line = |line: &str| {
        is_in_hunk |= line.starts_with("@@");
        let style = match line.bytes().next() {
            _ if !is_in_hunk => STRONG,
            Some(b'@') => LITERAL,
            Some(b'+') => ADDED,
            Some(b'-') => REMOVED,
            _ => PLAIN,
        };
        paint(style, line) + "\n"
    };
    terminal(&String::from_utf8_lossy(&file.patch)).lines().map(line).collect()
}
