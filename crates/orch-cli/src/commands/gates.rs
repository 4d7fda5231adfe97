use orch_core::{
    gate::{GateKind, GateOutcome, GateProblem, GateResult},
    id::TreeId,
    policy::Strictness,
    text::terminal_line,
};
use orch_engine::gates::{Gates, Place};
use orch_gates::{Gate, Missing};
use serde::Serialize;

use crate::{
    context::Context,
    exit::Exit,
    failure::Result,
    render,
    ui::{
        Page,
        style::{self, FAINT, paint},
    },
};

const NAME_A_COMMAND: &str =
    "To run your tests, set `integration_test_command` under [gates] in orch.toml.";

/// Run the commands that decide whether this checkout works
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// List the gates and a workspace's set-up, and run nothing
    #[arg(long, conflicts_with = "fresh")]
    list: bool,
    /// Run them in an empty workspace, to prove that its set-up is enough
    #[arg(long)]
    fresh: bool,
}

#[derive(Serialize)]
struct Results<'a> {
    schema: u32,
    outcome: GateOutcome,
    gates: &'a [GateResult],
}

#[derive(Serialize)]
struct Listing<'a> {
    schema: u32,
    gates: Vec<Listed<'a>>,
    setup: Vec<Listed<'a>>,
}

#[derive(Serialize)]
struct Listed<'a> {
    name: &'a str,
    command: &'a str,
    kind: GateKind,
    tree: &'a TreeId,
    /// Set only where it is known without running anything.
    outcome: Option<GateOutcome>,
    reason: Option<String>,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open().await?;
        let gates = Gates::of_checkout(&orch).await?;
        if self.list {
            return list(context, &gates).await;
        }
        let place = if self.fresh { Place::Fresh } else { Place::Checkout };
        let view = context.view();
        let results = gates.run(place, &view.progress(), &context.cancellation()).await?;
        drop(view);

        let outcome = GateOutcome::of(&results);
        context.answer(&Results { schema: 1, outcome, gates: &results }, |page| {
            render::gates(page, &results);
            page.gap().wrapped("", &format!("{}: {}", style::status(outcome), meaning(&results)));
        })?;
        Ok(match (outcome, gates.policy().gates.integration_gate_policy) {
            (GateOutcome::Failed, _) => Exit::No,
            (GateOutcome::Passed, _) | (_, Strictness::Advisory) => Exit::Done,
            (_, Strictness::Strict) => Exit::Unknown,
        })
    }
}

/// What the results prove, and what to do about them.
fn meaning(results: &[GateResult]) -> String {
    let any = |outcome| results.iter().any(|result| result.outcome == outcome);
    let outcome = GateOutcome::of(results);
    let of_kind =
        |kind| results.iter().any(|result| (result.kind, result.outcome) == (kind, outcome));
    match outcome {
        GateOutcome::Failed if of_kind(GateKind::Setup) => {
            "no gate ran, because set-up failed. Mend it, or set `setup` under [workspace].".into()
        }
        GateOutcome::Failed => {
            let failed = results.iter().filter(|result| result.outcome == GateOutcome::Failed);
            let names: Vec<_> = failed.map(|result| terminal_line(&result.name)).collect();
            names.join(", ")
        }
        GateOutcome::Passed if of_kind(GateKind::Test) => "the test command succeeded.".into(),
        GateOutcome::Passed => {
            format!("no test ran, and compiling is not testing. {NAME_A_COMMAND}")
        }
        _ if results.iter().any(|result| result.problem == Some(GateProblem::NoTests)) => {
            "the test command ran no test.".into()
        }
        _ if any(GateOutcome::Unverified) => {
            "a toolchain is missing. Install it, or leave a detected gate out with `deny` under \
             [gates]."
                .into()
        }
        _ => format!("there is no gate to run. {NAME_A_COMMAND}"),
    }
}

async fn list(context: &Context, gates: &Gates<'_>) -> Result {
    let missing = gates.missing().await?;
    let listed = |gate| Listed::new(gate, &gates.revision.tree, &missing);
    let listing = Listing {
        schema: 1,
        gates: gates.gates.iter().map(listed).collect(),
        setup: gates.setup.iter().map(listed).collect(),
    };
    context.answer(&listing, |page| {
        for (heading, rows) in
            [("Gates", &listing.gates), ("Set-up of a workspace", &listing.setup)]
        {
            if !rows.is_empty() {
                table(page.heading(heading), rows);
            }
        }
        if listing.gates.is_empty() {
            page.gap().prose("", &format!("No gate was detected. {NAME_A_COMMAND}"));
        } else if listing.gates.iter().all(|gate| gate.kind != GateKind::Test) {
            page.gap().prose("", &format!("Compiling is not testing. {NAME_A_COMMAND}"));
        }
    })?;
    Ok(Exit::Done)
}

impl<'a> Listed<'a> {
    fn new(gate: &'a Gate, tree: &'a TreeId, missing: &[Missing]) -> Self {
        let skipped = gate.skipped().map(|why| (GateOutcome::Skipped, why.to_owned()));
        let lacking = missing.iter().find(|missing| missing.gate == gate.name);
        let unverified = lacking.map(|missing| (GateOutcome::Unverified, missing.reason()));
        let (outcome, reason) = skipped.or(unverified).unzip();
        Self { name: &gate.name, command: &gate.command, kind: gate.kind, tree, outcome, reason }
    }
}

fn table(page: &mut Page, gates: &[Listed]) {
    let row = |gate: &Listed| {
        let remark = match (gate.outcome, &gate.reason) {
            (Some(outcome), Some(reason)) => {
                format!("{}: {}", style::status(outcome), terminal_line(reason))
            }
            _ => paint(FAINT, terminal_line(gate.command)),
        };
        [terminal_line(gate.name), remark]
    };
    page.table("  ", gates.iter().map(row));
}
