use std::{fs, path::PathBuf};

use clap::CommandFactory;

use crate::{
    args::Cli,
    context::Context,
    exit::Exit,
    failure::{Failure, Result},
    ui,
};

/// Print the man page, or write one for each command
#[derive(Debug, clap::Args)]
#[command(after_long_help = "\
Examples:
  orch man | man -l -
  orch man ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// The folder to write orch.1, orch-review.1 and the rest into
    folder: Option<PathBuf>,
}

impl Args {
    pub(crate) fn run(self, context: &Context) -> Result {
        let (command, mut page) = (Cli::command(), Vec::new());
        match self.folder.map(|folder| context.path(folder)) {
            Some(folder) => {
                fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(command, folder))
            }
            None => clap_mangen::Man::new(command).render(&mut page),
        }
        .map_err(|error| Failure::unknown(&error).help("name a folder that you may write to"))?;
        ui::print_raw(page).map(|_| Exit::Done)
    }
}
