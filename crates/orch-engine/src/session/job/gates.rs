//! Running gates, and the workspaces that they and the writers run in.

use orch_core::{
    id::Revision,
    session::{Outcome, Report, Scope},
};
use orch_git::Checkout;

use super::{Context, Stop};
use crate::workspace::{Purpose, Workspace};

impl Context<'_> {
    pub(super) async fn gates(&self, revision: &Revision, scope: &Scope) -> Result<Report, Stop> {
        let workspace = self.workspace(Checkout::disposable(revision.commit.clone())).await?;
        let results = workspace.gates(scope).await;
        workspace.release().await?;
        Ok(Outcome::Gated(results?).into())
    }

    /// A workspace that is set up by the session's rules.
    pub(super) async fn workspace(&self, checkout: Checkout) -> Result<Workspace, crate::Error> {
        let charter = &self.order.charter;
        let purpose = Purpose {
            base: &charter.base.commit,
            base_is_foreign: charter.base_is_foreign,
            policy: &charter.policy,
            logs: &self.file("logs"),
            row: self.row,
            cancel: self.cancel,
        };
        Workspace::open(self.orch(), checkout, purpose).await
    }
}
