//! The arguments that every command takes.

use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};

use crate::commands::Command;

const FIRST_STEPS: &str = "Start with `orch doctor`, then `orch review` or `orch run \"a goal\"`. `orch demo` needs no agent.";

const EXIT_CODES: &str = "\
Exit codes:
  0    Done: approved or commented, delivered, or nothing to review
  1    The answer is no: changes requested, gates failed, or a refusal
  2    The command, settings or plan are wrong; nothing was started
  3    Waiting for a person
  4    Could not find out: an agent, a toolchain or the code host failed
  130  Cancelled or interrupted";

/// Reviews changes, and takes code that agents write to a pull request that you can trust
#[derive(Debug, Parser)]
#[command(name = "orch", version, max_term_width = 100, after_help = FIRST_STEPS)]
#[command(after_long_help = format!("{EXIT_CODES}\n\n{FIRST_STEPS}"))]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Run as if orch were started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub(crate) dir: Option<PathBuf>,
    /// Read more settings from FILE; they override your own and the project's
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) config: Option<PathBuf>,
    /// The form of the answer; markdown, sarif and html are for `review` and `show`
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t)]
    pub(crate) format: Format,
    /// Print no progress
    #[arg(short, long, global = true)]
    pub(crate) quiet: bool,
    /// Where a process that `--detach` started finds the one that started it
    #[arg(long, hide = true)]
    pub(crate) handoff: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Sarif,
    Html,
}

impl Format {
    /// Whether this is a whole document about one record, which few commands can give.
    pub(crate) fn is_report(self) -> bool {
        !matches!(self, Self::Text | Self::Json)
    }
}
