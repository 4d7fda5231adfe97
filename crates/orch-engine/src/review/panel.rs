//! Who reviews, when nobody was named.

use std::{cmp::Reverse, sync::Arc};

use indexmap::IndexSet;
use orch_agents::AgentAdapter;
use orch_core::agent::{Duty, Identity, Independence, Member};

use crate::roster::{Roster, RosterError};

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
