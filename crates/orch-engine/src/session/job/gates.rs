//! Running gates, and the workspaces that they and the writers run in.

use std::path::Path;

use orch_core::{
    id::Revision,
    session::{Outcome, Report, Scope},
};

use super::{Context, Stop};
use crate::workspace::{Purpose, run_gates};

impl Context<'_> {
    pub(super) async fn gates(&self, revision: &Revision, scope: &Scope) -> Result<Report, Stop> {
        let logs = self.file("logs");
        let results = run_gates(self.orch(), &revision.commit, scope, self.purpose(&logs)).await?;
        Ok(Outcome::Gated(results).into())
    }

    /// The session's rules for a workspace.
    pub(super) fn purpose<'a>(&'a self, logs: &'a Path) -> Purpose<'a> {
        let charter = &self.order.charter;
        Purpose {
            base: &charter.base.commit,
            base_is_foreign: charter.base_is_foreign,
            policy: &charter.policy,
            logs,
            row: self.row,
            cancel: self.cancel,
        }
    }
}
