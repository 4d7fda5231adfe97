//! One file for each command: its arguments, one call to the engine, and its answer.

mod clean;
mod gates;
mod list;
mod log;
mod show;

use clap::Subcommand;

use crate::{
    context::Context,
    failure::{Failure, Result},
};

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    Gates(gates::Args),
    List(list::Args),
    Show(show::Args),
    Log(log::Args),
    Clean(clean::Args),
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Result {
        if context.global.format.is_report() && !matches!(self, Self::Show(_)) {
            let failure = Failure::usage("this command answers only in text or json");
            return Err(failure.help("`orch show` gives a record in the other formats"));
        }
        match self {
            Self::Gates(args) => args.run(context).await,
            Self::Clean(args) => args.run(context).await,
            Self::List(args) => args.run(context).await,
            Self::Show(args) => args.run(context).await,
            Self::Log(args) => args.run(context).await,
        }
    }
}
