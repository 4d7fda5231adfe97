//! From settings to the list of gates.

use orch_core::{gate::GateKind, policy::GatePolicy, session::Scope};

use crate::detect::{detect, families};
use crate::gate::{Action, Gate};
use crate::toolchain::Need;
use crate::{Error, Files, Result};

/// The gates for `tree`, a change to `base`. With no change, pass the same files twice.
///
/// A test command replaces everything that is detected. A detected gate that `allow` or `deny` leaves
/// out is still listed, as [skipped](Gate::skipped). A gate of the base that the tree has lost stays
/// in the list, so a change cannot pass by deleting a manifest.
pub fn select(policy: &GatePolicy, scope: &Scope, base: &Files, tree: &Files) -> Result<Vec<Gate>> {
    let mut detected = detect(base, tree);
    check_names("allow", &policy.allow, &detected)?;
    check_names("deny", &policy.deny, &detected)?;
    for gate in &mut detected {
        let listed = |names: &[String]| names.iter().any(|name| gate.answers_to(name));
        if listed(&policy.deny) {
            gate.action = Action::Skip("it is in `gates.deny`".into());
        } else if !policy.allow.is_empty() && !listed(&policy.allow) {
            gate.action = Action::Skip("it is not in `gates.allow`".into());
        }
    }

    let task = test("task", "task_test_command", &policy.task_test_command)?;
    let whole = test("test", "integration_test_command", &policy.integration_test_command)?;
    let mut gates = match scope {
        Scope::Task => task.into_iter().collect(),
        Scope::Integration | Scope::Only(_) => whole.map_or(detected, |gate| vec![gate]),
    };
    if let Scope::Only(names) = scope {
        gates.retain(|gate| names.contains(&gate.name));
    }
    for gate in &mut gates {
        gate.needs.extend(policy.requires.iter().map(|program| Need::program(program)));
    }
    Ok(gates)
}

fn test(name: &str, key: &'static str, command: &Option<String>) -> Result<Option<Gate>> {
    match command.as_deref().map(str::trim) {
        Some("") => Err(Error::EmptyCommand(key)),
        command => Ok(command.map(|command| Gate::written(name, GateKind::Test, command))),
    }
}

/// A family may be named even where it is not detected, as one user's settings serve many projects.
fn check_names(key: &'static str, names: &[String], detected: &[Gate]) -> Result<()> {
    let subprojects = detected.iter().map(|gate| &*gate.name).filter(|name| name.contains(':'));
    let known: Vec<&str> = subprojects.chain(families().map(|family| -> &str { family })).collect();
    let unknown = |name: &&String| !known.iter().any(|known| known.eq_ignore_ascii_case(name));
    let Some(name) = names.iter().find(unknown) else { return Ok(()) };

    let distances = known.iter().map(|known| (strsim::damerau_levenshtein(known, name), known));
    let hint = match distances.min() {
        Some((..=2, nearest)) => format!("did you mean `{nearest}`?"),
        _ => format!("choose from {}", known.join(", ")),
    };
    Err(Error::UnknownGate { key, name: name.clone(), hint })
}
