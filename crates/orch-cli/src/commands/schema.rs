use orch_engine::settings::{plan_schema, project_schema, user_schema};

use crate::{exit::Exit, failure::Result, ui};

/// Print the JSON Schema of a settings file or a plan, for an editor to check it by
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The kind of file
    #[arg(value_enum, ignore_case = true)]
    of: File,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum File {
    /// A project's orch.toml
    Project,
    /// Your own config.toml, or a file for --config
    User,
    /// A plan for `orch run --plan`
    Plan,
}

impl Args {
    pub(crate) fn run(self) -> Result {
        let schema = match self.of {
            File::Project => project_schema(),
            File::User => user_schema(),
            File::Plan => &plan_schema(),
        };
        ui::print_json(&format!("{schema:#}")).map(|_| Exit::Done)
    }
}
