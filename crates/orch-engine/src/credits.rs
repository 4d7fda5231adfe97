//! Who wrote a commit: the trailers that orch writes, and those that it reads.

use orch_core::{
    agent::{Identity, Member},
    id::RecordId,
    session::Lane,
    text::terminal_line,
};
use orch_git::Commit;

/// Words in a commit's trailers, and the vendor that they point to. Not the vendors' mail domains,
/// which their staff use too.
const SIGNATURES: [(&str, &str); 5] = [
    ("claude", "anthropic"),
    ("codex", "openai"),
    ("chatgpt", "openai"),
    ("gpt", "openai"),
    ("gemini", "google"),
];

const MODEL_TRAILER: &str = "Orch-Model";
const OTHER_TRAILERS: [&str; 3] = ["co-authored-by", "assisted-by", "generated-by"];

/// The end of the message of a commit that `author` wrote.
pub(crate) fn trailers(session: &RecordId, lane: &Lane, author: &Identity) -> String {
    let model = author.model.as_ref().map(|model| format!("/{model}")).unwrap_or_default();
    let model = terminal_line(&format!("{}{model}", author.vendor));
    format!("Orch-Session: {session}\nOrch-Task: {lane}\n{MODEL_TRAILER}: {model}\n")
}

/// The models that the trailers of `commits` name. Only orch's own say more than the vendor.
pub(crate) fn authors(commits: &[Commit], agents: &[Member]) -> Vec<Identity> {
    let mut authors = Vec::new();
    for (key, credit) in commits.iter().flat_map(|commit| &commit.trailers) {
        if key.eq_ignore_ascii_case(MODEL_TRAILER) {
            authors.push(match credit.split_once('/') {
                Some((vendor, model)) => Identity::new(vendor, vendor).with_model(model),
                None => Identity::new(credit, credit),
            });
        } else if OTHER_TRAILERS.contains(&key.to_lowercase().as_str()) {
            let name = credit.split('@').next().unwrap_or_default().to_lowercase();
            let own = agents.iter().map(|agent| (&*agent.identity.vendor, &*agent.identity.vendor));
            let named = SIGNATURES.into_iter().chain(own).filter(|(word, _)| {
                name.split(|c: char| !c.is_alphanumeric()).any(|it| it.eq_ignore_ascii_case(word))
            });
            authors.extend(named.map(|(_, vendor)| Identity::new(vendor, vendor)));
        }
    }
    authors.sort_by(|a, b| (&a.vendor, &a.model).cmp(&(&b.vendor, &b.model)));
    authors.dedup();
    authors
}
