//! Who reviews, when nobody was named.

use std::{cmp::Reverse, sync::Arc};

use indexmap::IndexSet;
use orch_agents::AgentAdapter;
use orch_core::agent::{Duty, Identity, Independence, Member};
use orch_git::Commit;

use crate::roster::{Roster, RosterError};

/// Words in a commit's trailers, and the vendor that they point to. Not the vendors' mail domains,
/// which their staff use too.
const SIGNATURES: [(&str, &str); 5] = [
    ("claude", "anthropic"),
    ("codex", "openai"),
    ("chatgpt", "openai"),
    ("gpt", "openai"),
    ("gemini", "google"),
];

const AUTHOR_TRAILERS: [&str; 4] = ["co-authored-by", "assisted-by", "generated-by", "orch-model"];

type Agent<'a> = &'a Arc<dyn AgentAdapter>;

/// The first reviewer and the others: the named agents, each once, or else the best one alone.
pub(super) fn choose<'a>(
    roster: &'a Roster,
    names: &[String],
    authors: &[Identity],
) -> Result<(Agent<'a>, Vec<Agent<'a>>), RosterError> {
    let mut named = names.iter().collect::<IndexSet<_>>().into_iter().map(|it| roster.adapter(it));
    let best = || roster.adapters().min_by_key(|agent| Reverse(fitness(&agent.member(), authors)));
    let first = named.next().transpose()?.or_else(best).ok_or(RosterError::Empty)?;
    Ok((first, named.collect::<Result<_, _>>()?))
}

fn fitness(member: &Member, authors: &[Identity]) -> (bool, bool, Independence) {
    let can_review = member.duties.contains(&Duty::Review);
    let is_meant_to = !member.duties.contains(&Duty::Implement)
        || member.identity.name.to_lowercase().contains("review");
    (can_review, is_meant_to, member.identity.independence_from_all(authors))
}

/// The vendors that the trailers of `commits` name as authors. Their models are taken as unknown.
pub(super) fn authors(commits: &[Commit], roster: &Roster) -> Vec<Identity> {
    let trailers = commits.iter().flat_map(|commit| &commit.trailers);
    let credits =
        trailers.filter(|(key, _)| AUTHOR_TRAILERS.contains(&key.to_lowercase().as_str()));
    let names =
        credits.map(|(_, credit)| credit.split('@').next().unwrap_or_default().to_lowercase());
    let names = names.collect::<Vec<_>>().join(" ");
    let mentions =
        |word: &str| names.split(|c: char| !c.is_alphanumeric()).any(|each| each == word);

    let signed = SIGNATURES.iter().filter(|(word, _)| mentions(word)).map(|(_, v)| (*v).to_owned());
    let vendors = roster.adapters().map(|agent| agent.identity().vendor.to_lowercase());
    let mut vendors: Vec<_> = signed.chain(vendors.filter(|vendor| mentions(vendor))).collect();
    vendors.sort();
    vendors.dedup();
    vendors.into_iter().map(|vendor| Identity::new(vendor.clone(), vendor)).collect()
}
