//! Runs the scripts that are said to show a finding.

use orch_core::review::{Evidence, Finding, FindingState, Repro, Review, WarningKind};
use orch_git::Checkout;
use orch_process::Ending;

use crate::{Phase, Step, calls::Calls};

/// The most that a script may print.
const MAX_OUTPUT: usize = 16 << 20;

pub(crate) async fn reproduce(review: &mut Review, calls: &Calls<'_>) {
    for finding in &mut review.findings {
        let is_said_to_be_fixed =
            finding.state == FindingState::Resolved && finding.evidence == Evidence::Reproduced;
        let Some(repro) = finding.repro.clone() else { continue };
        if !calls.reviewer.reproduces && is_said_to_be_fixed {
            let message = format!("{} was closed without running its script again", finding.id);
            calls.warn(WarningKind::Reproduce, message);
        }
        let may_run = calls.reviewer.reproduces && !calls.reviewer.cancel.is_cancelled();
        if !may_run || !(finding.is_open() || is_said_to_be_fixed) {
            continue;
        }

        let row = calls.row(format!("reproduce {}", finding.id), None);
        row.send(Step::Phase(Phase::Reproduce));
        let outcome = run(&repro, finding, calls).await;
        if is_said_to_be_fixed && !matches!(outcome, Ok((Ending::Exited(0), _))) {
            (finding.state, finding.reason) = (FindingState::Open, None);
        }
        let note = outcome.map(|(ending, printed_it)| judge(finding, ending, printed_it));
        match &note {
            Ok(note) => finding.evidence_note = Some(note.clone()),
            Err(why) => calls.warn(WarningKind::Reproduce, format!("a script was not run: {why}")),
        }
        row.send(Step::Finished(note));
    }
}

/// Sets the finding's evidence by how its script ended, and says why.
fn judge(finding: &mut Finding, ending: Ending, printed_it: bool) -> String {
    let was_reproduced = finding.evidence == Evidence::Reproduced;
    match ending {
        Ending::Exited(0) => {
            if was_reproduced && finding.is_open() {
                finding.evidence = Evidence::Unverified;
            }
            "its script passes".to_owned()
        }
        Ending::Exited(_) | Ending::Signalled(_) if printed_it => {
            finding.evidence = Evidence::Reproduced;
            format!("its script {ending}, and printed the expected text")
        }
        Ending::Exited(_) | Ending::Signalled(_) => {
            format!("its script {ending}, but did not print the expected text")
        }
        _ => format!("its script {ending}"),
    }
}

/// How the script ended in a scratch copy of its own, and whether it printed what it should.
async fn run(
    repro: &Repro,
    finding: &Finding,
    calls: &Calls<'_>,
) -> Result<(Ending, bool), String> {
    let member = calls.change.members().find(|member| member.pr == finding.pr);
    let source = member.and_then(|member| member.pooled_head());
    let (pool, head) = source.ok_or("the change has no commit to check out")?;
    let lease = pool.writer(Checkout::for_agent(head.clone()).pristine()).await;
    let lease = lease.map_err(|error| error.to_string())?;
    let script = lease
        .launcher(calls.reviewer.launcher.clone())
        .shell(&repro.script)
        .current_dir(lease.path())
        .merge_stderr()
        .max_stdout(MAX_OUTPUT)
        .deadline(calls.reviewer.settings.script_timeout)
        .cancel(calls.reviewer.cancel.clone());
    let output = script.output().await.map_err(|error| error.to_string())?;
    let printed_it = String::from_utf8_lossy(&output.stdout).contains(repro.expect.trim());
    Ok((output.ending, printed_it))
}
