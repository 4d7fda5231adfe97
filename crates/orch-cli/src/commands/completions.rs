use clap::CommandFactory;
use clap_complete::Shell;

use crate::{args::Cli, exit::Exit, failure::Result, ui};

/// Print a script that completes orch's commands in a shell
#[derive(Debug, clap::Args)]
#[command(after_long_help = "\
Examples:
  orch completions bash > ~/.local/share/bash-completion/completions/orch
  orch completions zsh > \"${fpath[1]}/_orch\"
  orch completions fish > ~/.config/fish/completions/orch.fish")]
pub(crate) struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "orch", &mut script);
        ui::print_raw(script).map(|_| Exit::Done)
    }
}
