//! What the session commands share: driving a session, and approving its plan in place.

use std::{
    env, fs,
    io::{self, IsTerminal},
};

use orch_core::{
    id::RecordId,
    plan::Plan,
    policy::Strictness,
    review::Digest,
    session::{SessionRecord, Status},
};
use orch_engine::{
    Orch,
    session::{self, GateOverrides, Steer},
    settings::{plan_to_toml, read_plan},
    store::Kind,
};
use orch_process::Ending;

use crate::{
    args::Format,
    commands::{not_blank, show},
    context::Context,
    detach::Word,
    exit::Exit,
    failure::{Failure, Result},
    render,
    ui::{
        self, Page,
        style::{LITERAL, STRONG, paint},
    },
};

const EDITING_HELP: &str = "\
# Save and close to approve this plan. Empty the file to leave the session waiting.
# A task needs `id` and `prompt`, and may have `title`, `paths`, `after` and `agent`.

";

/// The arguments of a command that acts on a session and drives it on.
#[derive(Debug, clap::Args)]
pub(crate) struct Which {
    /// The session, by the start of its id [default: the latest]
    id: Option<String>,
    /// Print the session's id, and let it run in the background
    #[arg(long)]
    detach: bool,
}

impl Which {
    /// Tells the session what `steer` gives, and drives it until it comes to rest.
    pub(crate) async fn steer(
        self,
        context: &Context,
        steer: impl AsyncFnOnce(&Orch, &RecordId) -> Result<Steer>,
    ) -> Result {
        if self.detach && !context.is_detached() {
            return show::detached(context, &[]).await;
        }
        let orch = context.open().await?;
        let id = orch.record(self.id.as_deref(), Some(Kind::Session))?.id;
        let record = drive(context, &orch, &id, steer(&orch, &id).await?).await?;
        conclude(context, &orch, record).await
    }
}

/// The flags that set a session's gates.
#[derive(Debug, clap::Args)]
pub(crate) struct GateFlags {
    /// Test the result with this shell command, in place of the detected gates
    #[arg(long, value_name = "CMD", value_parser = not_blank)]
    test: Option<String>,
    /// What a gate that verifies nothing means: its toolchain is missing, or it finds no test
    #[arg(long, value_name = "POLICY", value_enum, ignore_case = true)]
    gate_policy: Option<GatePolicy>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum GatePolicy {
    /// The session stops
    Strict,
    /// The work is delivered, marked unverified
    Advisory,
}

impl GateFlags {
    pub(crate) fn overrides(&self) -> GateOverrides {
        let strictness = self.gate_policy.map(|policy| match policy {
            GatePolicy::Strict => Strictness::Strict,
            GatePolicy::Advisory => Strictness::Advisory,
        });
        GateOverrides { test_command: self.test.clone(), strictness }
    }
}

/// Prints a session that has come to rest. On a terminal, a plan that waits is put to the user first.
pub(crate) async fn conclude(context: &Context, orch: &Orch, mut record: SessionRecord) -> Result {
    let is_attended = has_terminal() && context.global.format == Format::Text;
    while is_attended && record.status == Status::AwaitingApproval {
        let mut page = Page::default();
        render::proposal(&mut page, &record);
        _ = ui::print(page.gap())?;
        match decide(context, orch, &record).await {
            Some(next) => record = next,
            None => {
                // Somebody may have answered from another terminal meanwhile.
                let record = session::record(orch, &record.id).await?;
                ui::tell("");
                context.answer(&record, |page| render::standing(page, &record))?;
                return Ok(Exit::of_session(&record));
            }
        }
    }
    context.hand_back(&Word::Started(record.id.clone()));
    show::session(context, &record)?;
    Ok(Exit::of_session(&record))
}

/// Has the user edit the plan that waits. Their draft is kept until the planner's plan changes.
pub(crate) async fn edit(orch: &Orch, record: &SessionRecord) -> Result<Plan> {
    let Some(plan) = record.plan.as_ref().filter(|_| record.status == Status::AwaitingApproval)
    else {
        let failure =
            Failure::usage(format!("the session is {}, so it has no plan to edit", record.status));
        return Err(failure.help(format!("`orch show {}` says what to do next", record.id)));
    };
    let editor = ["VISUAL", "EDITOR"].iter().flat_map(env::var).find(|it| !it.trim().is_empty());
    let editor = editor.or(has_terminal().then(|| "vi".to_owned())).ok_or_else(|| {
        Failure::usage("there is no terminal to edit in")
            .help("pass your own plan with --plan FILE")
    })?;
    let text = plan_to_toml(plan);
    let file =
        orch.store().folder_of(&record.id).join(format!("plan-{:.8}.toml", Digest::of([&text])));
    let is_blank = || fs::read(&file).map_or(true, |draft| draft.trim_ascii().is_empty());
    if is_blank() {
        fs::write(&file, EDITING_HELP.to_owned() + &text)
            .map_err(|error| Failure::unknown(&error))?;
    }
    let command = orch.launcher().shell(format!("{editor} \"$1\"")).arg("sh").arg(&file);
    let untouched = |why: String| Failure::usage(format!("{why}, so nothing was approved"));
    match command.interactive().await.map_err(|error| Failure::unknown(&error))? {
        Ending::Exited(0) if is_blank() => Err(untouched("the plan is empty".to_owned())),
        Ending::Exited(0) => read_plan(&file)
            .map_err(|error| Failure::from(error).also("your edits are kept: edit again to go on")),
        ending => Err(untouched(format!("`{editor}` {ending}")).help("set EDITOR to your editor")),
    }
}

async fn drive(
    context: &Context,
    orch: &Orch,
    id: &RecordId,
    steer: Steer,
) -> Result<SessionRecord> {
    Ok(context
        .drive(async |progress, cancel| session::steer(orch, id, steer, progress, cancel).await)
        .await?)
}

/// Asks until the session has taken an answer, or the user leaves it for later.
async fn decide(context: &Context, orch: &Orch, record: &SessionRecord) -> Option<SessionRecord> {
    let choices =
        ["yes", "edit", "comment", "later"].map(|it| paint(LITERAL.bold(), &it[..1]) + &it[1..]);
    let question = format!("{} [{}] ", paint(STRONG, "Approve this plan?"), choices.join("/"));
    loop {
        let steer = match ask(context, &question).await?.to_lowercase().as_str() {
            "y" | "yes" => Ok(Steer::Approve(None)),
            "e" | "edit" => edit(orch, record).await.map(|plan| Steer::Approve(Some(plan))),
            "c" | "comment" => match ask(context, &paint(STRONG, "What should change? ")).await? {
                text if text.is_empty() => continue,
                text => Ok(Steer::Comment(text)),
            },
            "l" | "later" | "n" | "no" | "q" => return None,
            _ => continue,
        };
        // An answer is to the plan that was shown, not to one that has taken its place since.
        let now = session::record(orch, &record.id).await.ok()?;
        if (now.status, &now.plan) != (record.status, &record.plan) {
            ui::tell("the session has moved on since, so your answer was not taken");
            return Some(now);
        }
        match async { drive(context, orch, &record.id, steer?).await }.await {
            Ok(record) => return Some(record),
            Err(failure) => _ = failure.report(),
        }
    }
}

/// A line from the terminal, or `None` after Ctrl-C or Ctrl-D.
async fn ask(context: &Context, question: &str) -> Option<String> {
    ui::prompt(question);
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()?.ok());
    let line = context.cancellation().run_until_cancelled(line).await?.ok()??;
    Some(line.trim().to_owned())
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && io::stderr().is_terminal()
}
