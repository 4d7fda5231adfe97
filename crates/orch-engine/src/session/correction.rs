//! The settings that a person corrects for a session that they have stopped.

use jiff::Timestamp;
use orch_core::{
    policy::{Policy, Strictness},
    session::{Correction, Session},
};
use orch_git::Repo;

use super::Result;
use crate::{Orch, progress::Progress, settings::PROJECT_FILE};

/// Settings of the gates that a command line gives, above those of any file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GateOverrides {
    /// In place of `gates.integration_test_command`.
    pub test_command: Option<String>,
    /// In place of `gates.integration_gate_policy`.
    pub strictness: Option<Strictness>,
}

impl GateOverrides {
    /// Writes them into `policy`.
    pub fn apply_to(self, Policy { gates, .. }: &mut Policy) {
        gates.integration_test_command =
            self.test_command.or(gates.integration_test_command.take());
        gates.integration_gate_policy = self.strictness.unwrap_or(gates.integration_gate_policy);
    }
}

/// The session's settings with `overrides`, and with what the person has edited in their files since,
/// if the settings may be what stopped it.
pub(super) async fn find(
    orch: &Orch,
    session: &Session,
    overrides: GateOverrides,
    progress: &Progress,
) -> Result<Option<Correction>> {
    let charter = session.charter();
    let (mut policy, mut configured) = (charter.policy.clone(), charter.configured.clone());
    if session.agenda(Timestamp::now()).halts.iter().any(|halt| halt.cause.takes_a_correction()) {
        if has_the_sessions_settings(orch.repo()?, session).await? {
            progress.warn(format!(
                "your checkout has this session's edits to {PROJECT_FILE}, so the gates' settings \
                 were not read anew; switch to a branch of your own to correct them"
            ));
        } else {
            let today = orch.policy()?;
            take_edits(&mut policy, &configured.unwrap_or_default(), &today);
            configured = Some(today);
        }
    }
    overrides.apply_to(&mut policy);
    Ok((policy != charter.policy).then_some(Correction { policy, configured }))
}

/// Copies each setting that differs between `then` and `now`. The rest may have come from flags.
fn take_edits(policy: &mut Policy, then: &Policy, now: &Policy) {
    macro_rules! take {
        ($table:ident: $($key:ident),+) => {$(
            if now.$table.$key != then.$table.$key {
                policy.$table.$key.clone_from(&now.$table.$key);
            }
        )+};
    }
    take!(gates: integration_test_command, task_test_command, integration_gate_policy);
    take!(gates: requires, allow, deny, retries, timeout);
    take!(workspace: setup, teardown, copy, env);
    take!(review: max_parts, exclude);
}

/// Whether the checkout has an edit to the settings from the session's work, committed or not.
async fn has_the_sessions_settings(repo: &Repo, session: &Session) -> Result<bool> {
    let original = repo.read_file(session.upstream(), PROJECT_FILE).await?;
    let in_checkout = repo.root().and_then(|root| std::fs::read(root.join(PROJECT_FILE)).ok());
    let head = repo.head_or_empty().await?.commit;
    for (_, tip) in session.lanes().filter_map(|lane| session.branch(&lane)) {
        let edited = repo.read_file(tip, PROJECT_FILE).await?;
        if edited != original && edited == in_checkout {
            return Ok(true);
        }
        if let Ok(shared) = repo.merge_base(&head, tip).await
            && !repo.is_ancestor(&shared, session.upstream()).await?
            && repo.read_file(&shared, PROJECT_FILE).await? != original
        {
            return Ok(true);
        }
    }
    Ok(false)
}
