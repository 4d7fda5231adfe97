//! One file for each command: its arguments, one call to the engine, and its answer.

mod apply;
mod approve;
mod cancel;
mod clean;
mod comment;
mod completions;
mod demo;
mod diff;
mod dismiss;
mod doctor;
mod eval;
mod gates;
mod init;
mod issue;
mod list;
mod log;
mod man;
mod merge;
mod post;
mod resume;
mod review;
mod run;
mod schema;
mod serve_tools;
pub(crate) mod show;
mod watch;
mod worker;

use clap::Subcommand;

use crate::{
    context::Context,
    failure::{Failure, Result},
};

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    Review(review::Args),
    Apply(apply::Args),
    Dismiss(dismiss::Args),
    Post(post::Args),
    Issue(issue::Args),
    Run(run::Args),
    Approve(approve::Args),
    Comment(comment::Args),
    Resume(resume::Args),
    Cancel(cancel::Args),
    Watch(watch::Args),
    Merge(merge::Args),
    Gates(gates::Args),
    Worker(worker::Args),
    Eval(eval::Args),
    List(list::Args),
    Show(show::Args),
    Log(log::Args),
    Diff(diff::Args),
    Demo(demo::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Clean(clean::Args),
    #[command(name = crate::TOOL_SERVER, hide = true)]
    ServeTools(serve_tools::Args),
    Completions(completions::Args),
    Man(man::Args),
    Schema(schema::Args),
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Result {
        if context.global.format.is_report() && !matches!(self, Self::Review(_) | Self::Show(_)) {
            let failure = Failure::usage("this command answers only in text or json");
            return Err(failure.help("`orch show` gives a record in the other formats"));
        }
        match self {
            Self::Gates(args) => args.run(context).await,
            Self::Worker(args) => args.run(context).await,
            Self::Clean(args) => args.run(context).await,
            Self::Review(args) => args.run(context).await,
            Self::Apply(args) => args.run(context).await,
            Self::Dismiss(args) => args.run(context).await,
            Self::Run(args) => args.run(context).await,
            Self::Approve(args) => args.run(context).await,
            Self::Comment(args) => args.run(context).await,
            Self::Resume(args) => args.run(context).await,
            Self::Watch(args) => args.run(context).await,
            Self::Post(args) => args.run(context).await,
            Self::Issue(args) => args.run(context).await,
            Self::Merge(args) => args.run(context).await,
            Self::Cancel(args) => args.run(context).await,
            Self::Diff(args) => args.run(context).await,
            Self::Demo(args) => args.run(context).await,
            Self::Eval(args) => args.run(context).await,
            Self::Init(args) => args.run(context).await,
            Self::Doctor(args) => args.run(context).await,
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(context),
            Self::Schema(args) => args.run(),
            Self::List(args) => args.run(context).await,
            Self::Show(args) => args.run(context).await,
            Self::Log(args) => args.run(context).await,
            Self::ServeTools(args) => args.run().await,
        }
    }
}

/// A parser for arguments that would mean nothing if they were empty.
pub(crate) fn not_blank(text: &str) -> std::result::Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}
