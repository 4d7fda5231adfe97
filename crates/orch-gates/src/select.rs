//! From settings to the list of gates.

use std::collections::BTreeSet;

use orch_core::{gate::GateKind, policy::GatePolicy, session::Scope};

use crate::detect::{detect, families};
use crate::gate::{Action, Gate, family};
use crate::toolchain::Need;
use crate::{Error, Files, Result, setup};

/// The gates for `tree`, a change to `base`. With no change, pass the same files twice.
///
/// A test command replaces everything that is detected. A detected gate that `allow` or `deny` leaves
/// out is still listed, as [skipped](Gate::skipped). A gate of the base that the tree has lost stays
/// in the list, so a change cannot pass by deleting a manifest.
pub fn select(policy: &GatePolicy, scope: &Scope, base: &Files, tree: &Files) -> Result<Vec<Gate>> {
    let mut detected = detect(base, tree);
    let steps = setup::step_names(base).chain(setup::step_names(tree));
    let found: BTreeSet<_> = detected.iter().map(|gate| gate.name.clone()).chain(steps).collect();
    check_names("allow", &policy.allow, &found)?;
    check_names("deny", &policy.deny, &found)?;
    for gate in &mut detected {
        if let Some(skip) = left_out(policy, &[&gate.name]) {
            gate.action = skip;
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
    let runs_nothing = gates.iter().all(|gate| gate.skipped().is_some());
    if runs_nothing && matches!(scope, Scope::Integration) && !policy.requires.is_empty() {
        gates.push(Gate {
            name: "requires".into(),
            command: format!("look for {}", policy.requires.join(" ")),
            kind: GateKind::Setup,
            needs: Vec::new(),
            action: Action::Probe,
        });
    }
    for gate in &mut gates {
        gate.needs.extend(policy.requires.iter().map(|program| Need::program(program)));
    }
    Ok(gates)
}

/// The skip that `allow` or `deny` gives to what goes by any of `names`. Letter case does not count.
pub(crate) fn left_out(policy: &GatePolicy, names: &[&str]) -> Option<Action> {
    let listed = |list: &[String]| {
        let mut forms = names.iter().flat_map(|name| [name, family(name)]);
        forms.any(|form| list.iter().any(|entry| entry.eq_ignore_ascii_case(form)))
    };
    if listed(&policy.deny) {
        Some(Action::Skip("`gates.deny` leaves it out".into()))
    } else if !policy.allow.is_empty() && !listed(&policy.allow) {
        Some(Action::Skip("`gates.allow` leaves it out".into()))
    } else {
        None
    }
}

fn test(name: &str, key: &'static str, command: &Option<String>) -> Result<Option<Gate>> {
    match command.as_deref().map(str::trim) {
        Some("") => Err(Error::EmptyCommand(key)),
        command => Ok(command.map(|command| Gate::written(name, GateKind::Test, command))),
    }
}

/// A family may be named even where it is not detected, as one user's settings serve many projects.
fn check_names(key: &'static str, names: &[String], found: &BTreeSet<String>) -> Result<()> {
    let mut known: BTreeSet<&str> = found.iter().flat_map(|name| [name, family(name)]).collect();
    families().for_each(|family| _ = known.insert(family));
    let unknown = |name: &&String| !known.iter().any(|known| known.eq_ignore_ascii_case(name));
    let Some(name) = names.iter().find(unknown) else { return Ok(()) };

    let distances = known.iter().map(|known| (strsim::damerau_levenshtein(known, name), known));
    let hint = match distances.min() {
        Some((..=2, nearest)) => format!("did you mean `{nearest}`?"),
        _ => format!("choose from {}", Vec::from_iter(known).join(", ")),
    };
    Err(Error::UnknownGate { key, name: name.clone(), hint })
}
