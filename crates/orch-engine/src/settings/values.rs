//! What types alone cannot say about a policy's values.

use std::path::{Component, Path};

use globset::Glob;
use orch_core::policy::Policy;

/// The first value that is well typed and yet wrong: its table and key, and the problem.
pub(super) fn first_fault(policy: &Policy) -> Option<([&'static str; 2], String)> {
    let Policy { session, gates, workspace, review, ci } = policy;
    let must = |holds: bool, problem: &str| (!holds).then(|| problem.to_owned());
    let above_zero = |is_zero: bool| must(!is_zero, "must be more than zero");
    // `sh -c ""` exits with zero, which would read as a pass.
    let command = |command: &Option<String>| {
        let is_blank = command.as_ref().is_some_and(|command| command.trim().is_empty());
        must(!is_blank, "is empty; leave the key out to have no such command")
    };
    let budget = session.max_cost_usd;
    let faults = [
        (["session", "spec"], outside(session.spec.as_slice())),
        (["session", "turn_timeout"], above_zero(session.turn_timeout.is_zero())),
        (["session", "stall_timeout"], above_zero(session.stall_timeout.is_zero())),
        (
            ["session", "max_cost_usd"],
            above_zero(budget.is_some_and(|usd| usd.is_nan() || usd <= 0.0)),
        ),
        (["session", "max_tokens"], above_zero(session.max_tokens == Some(0))),
        (["gates", "integration_test_command"], command(&gates.integration_test_command)),
        (["gates", "task_test_command"], command(&gates.task_test_command)),
        (["gates", "timeout"], above_zero(gates.timeout.is_zero())),
        (["workspace", "copy"], outside(&workspace.copy)),
        (["review", "max_parts"], above_zero(review.max_parts == 0)),
        (["review", "exclude"], bad_glob(&review.exclude)),
        (["review", "skills"], outside(&review.skills)),
        (["review", "knowledge"], outside(&review.knowledge).or(bad_glob(&review.knowledge))),
        (["ci", "poll"], above_zero(ci.poll.is_zero())),
    ];
    faults.into_iter().find_map(|(key, fault)| Some((key, format!("`{}` {}", key[1], fault?))))
}

/// Symbolic links are for whoever opens the path to refuse, since they can change after this.
fn outside(paths: &[String]) -> Option<String> {
    let is_inside = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
    let path = paths.iter().find(|path| !Path::new(path).components().all(is_inside))?;
    Some(format!("must stay inside the repository, and `{path}` is absolute or uses `..`"))
}

fn bad_glob(globs: &[String]) -> Option<String> {
    let error = globs.iter().find_map(|glob| Glob::new(glob).err())?;
    Some(format!("has a bad glob `{}`: {}", error.glob().unwrap_or_default(), error.kind()))
}
