//! Issues, from a review's findings and drafts.

use orch_core::{
    forge::{
        Forge, ForgeError, Issue,
        once::{self, Sent},
    },
    review::{DraftIssue, Finding, Review},
};
use orch_process::Secrets;

use super::{
    comment::{code_span, heading, prose, standalone},
    masked,
};

/// Hosts take a little over 250 characters.
const TITLE_BYTES: usize = 200;

/// Opens an issue for a finding of `review`, unless the token's account already has.
pub async fn open_finding(
    forge: &dyn Forge,
    review: &Review,
    finding: &Finding,
    secrets: &Secrets,
) -> Result<Sent<Issue>, ForgeError> {
    let alone = masked(&Review { findings: vec![finding.clone()], ..Review::default() }, secrets);
    let finding = &alone.findings[0];
    let body = format!("{}\n\n{}\n\n{}", heading(finding), standalone(finding), origin(review));
    once::issue(forge, &format!("finding {}", finding.id), &title(&finding.title), &body).await
}

/// Opens an issue that the reviewer drafted, unless the token's account has one from a draft of the
/// same title.
pub async fn open_draft(
    forge: &dyn Forge,
    review: &Review,
    draft: &DraftIssue,
    secrets: &Secrets,
) -> Result<Sent<Issue>, ForgeError> {
    let title = title(&secrets.mask(&draft.title));
    let body = format!("{}\n\n{}", prose(&secrets.mask(&draft.body)), origin(review));
    once::issue(forge, &format!("draft {}", title.to_lowercase()), &title, &body).await
}

/// A title is not Markdown, but a mention in it still notifies.
fn title(text: &str) -> String {
    let line = orch_core::text::markdown_line(text).replace("\\|", "|");
    orch_core::text::clip(&line, TITLE_BYTES).to_owned()
}

fn origin(review: &Review) -> String {
    let pull = review.pr.as_deref().map(|pr| format!(" of {}", code_span(pr))).unwrap_or_default();
    let commit = review.head.as_ref().map(|it| format!(" at {}", it.short())).unwrap_or_default();
    format!("<sub>Raised by a model in orch's review{pull}{commit}.</sub>")
}
