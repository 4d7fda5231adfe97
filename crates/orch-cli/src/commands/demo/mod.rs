use std::{fs, io, path::PathBuf};

use orch_core::text::terminal_line;
use orch_engine::{
    Orch, Setup,
    session::{self, Start, Work},
    settings::{Layer, Settings},
};
use serde_json::json;

use crate::{
    context::Context,
    exit::Exit,
    failure::{Failure, Result},
    render,
};

const GOAL: &str = "Add discounts and receipts to the shop, and rename total to subtotal";

/// Watch a whole session in a throwaway repository, with scripts in the place of models
///
/// A reviewer sends a bug back, and two tasks that pass alone fail together, are named, and are
/// repaired. It needs only git and sh, uses none of your settings or agents, and costs nothing.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let shop = folder().map_err(|error| Failure::unknown(&error))?;
        let mut setup = context.bare_setup()?;
        (setup.dir, setup.tool_server) = (shop.clone(), None);
        setup.settings = Settings::new(vec![Layer::user("the demo", &settings())?], None);
        fill(&setup).await?;
        let orch = Orch::open(setup).await?;

        let view = context.view();
        let progress = view.progress();
        progress.note("the agents of this demo are shell scripts; all the rest is real");
        let start = Start::new(Work::Goal(GOAL.to_owned()), orch.policy()?);
        let record = session::start(&orch, start, &progress, &context.cancellation()).await?;
        orch_engine::clean::clean(&orch, &progress).await?;
        drop((progress, view));

        context.answer(&record, |page| {
            render::session(page, &record);
            let shop = terminal_line(&shop.display().to_string());
            page.gap().prose("", &format!("No model took part. The repository is {shop}"));
        })?;
        Ok(Exit::of_session(&record))
    }
}

/// It is kept, so that the session's diff and report can be looked at afterwards.
fn folder() -> io::Result<PathBuf> {
    let shop = tempfile::Builder::new().prefix("orch-demo-").tempdir()?.keep();
    ["lib", "tests"].into_iter().try_for_each(|name| fs::create_dir(shop.join(name)))?;
    Ok(shop)
}

async fn fill(setup: &Setup) -> Result<()> {
    let script = setup.launcher.clone().plain().isolated().shell(include_str!("shop.sh"));
    let output = script.current_dir(&setup.dir).run().await.map_err(|e| Failure::unknown(&e))?;
    if output.success() {
        return Ok(());
    }
    let message = format!("could not make the demo's repository: {}", output.stderr);
    Err(Failure::new(Exit::Unknown, message).help("`orch doctor` checks that git works"))
}

fn settings() -> String {
    // An array of strings is written the same in JSON and in TOML.
    let agent = |name, roles, script| {
        let command = json!(["sh", "-c", script]);
        format!(
            "[agents.{name}]\nadapter = 'command'\nvendor = '{name}-script'\nroles = {roles}\ncommand = {command}\n"
        )
    };
    "session.auto_approve_plan = true\ngates.integration_test_command = 'sh test.sh'\n".to_owned()
        + &agent("writer", "['plan', 'implement']", include_str!("writer.sh"))
        + &agent("critic", "['review']", include_str!("critic.sh"))
}
