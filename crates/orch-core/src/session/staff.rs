//! Choosing an agent: one that is able, independent of the authors, and within the budget.

use std::{cmp::Reverse, collections::HashMap};

use jiff::{SignedDuration, Timestamp};

use super::{
    Cause, Charter, Lane, Resumption, Session,
    ladder::{Ladder, Need, Rung},
    track::add_new,
};
use crate::agent::{AgentFailure, Duty, FailureKind, Identity, Independence, Member, Role, Usage};

/// How many resets of its quota one job waits for from one agent.
const MAX_QUOTA_WAITS: usize = 3;

/// The shortest such wait, for a reset that is said to have passed already.
const MIN_QUOTA_WAIT: SignedDuration = SignedDuration::from_secs(2);

/// The agents on offer, and the limits on using them.
#[derive(Debug, Clone)]
pub(super) struct Staff {
    members: Vec<Member>,
    /// The agents that would fail in any lane, by name.
    benched: HashMap<String, Bench>,
    max_cost_usd: Option<f64>,
    max_tokens: Option<u64>,
}

#[derive(Debug, Clone)]
struct Bench {
    failure: AgentFailure,
    until: Option<Timestamp>,
}

impl Staff {
    pub(super) fn new(charter: &Charter) -> Self {
        Self {
            members: charter.agents.clone(),
            benched: HashMap::new(),
            max_cost_usd: charter.policy.session.max_cost_usd,
            max_tokens: charter.policy.session.max_tokens,
        }
    }

    pub(super) fn resume(&mut self, resumption: &Resumption) {
        self.recall();
        if let Some(agents) = &resumption.agents {
            self.members.clone_from(agents);
        }
        self.max_cost_usd = resumption.max_cost_usd.or(self.max_cost_usd);
        self.max_tokens = resumption.max_tokens.or(self.max_tokens);
    }

    /// Gives every benched agent another chance.
    pub(super) fn recall(&mut self) {
        self.benched.clear();
    }

    /// Benches an agent if `failure` is about the agent, and not about the call.
    pub(super) fn note_failure(&mut self, at: Timestamp, name: &str, failure: &AgentFailure) {
        use FailureKind::*;
        let soonest = at.checked_add(MIN_QUOTA_WAIT).unwrap_or(at);
        let until = match failure.kind {
            Quota { resets_at } => resets_at.map(|reset| reset.max(soonest)),
            NotInstalled | NotLoggedIn | Misconfigured => None,
            Overloaded | ContextOverflow | Stalled | Unusable | Cancelled | Crashed => return,
        };
        self.benched.insert(name.to_owned(), Bench { failure: failure.clone(), until });
    }

    pub(super) fn named(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.identity.name == name)
    }

    pub(super) fn with(&self, duty: Duty) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.duties.contains(&duty))
    }

    /// The agents with `duty` that may judge what `authors` wrote.
    pub(super) fn independent<'a>(
        &'a self,
        duty: Duty,
        authors: &[Identity],
    ) -> impl Iterator<Item = &'a Member> {
        self.with(duty).filter(move |member| {
            member.identity.independence_from_all(authors) > Independence::None
        })
    }

    fn bench(&self, member: &Member, now: Timestamp) -> Option<&Bench> {
        let bench = self.benched.get(&member.identity.name)?;
        bench.until.is_none_or(|until| now < until).then_some(bench)
    }

    fn afford(&self, usage: Usage) -> Rung {
        let (cost, tokens) = (usage.cost_usd.unwrap_or(0.0), usage.tokens());
        let message = match (self.max_cost_usd, self.max_tokens) {
            (Some(limit), _) if cost >= limit => {
                format!("${cost:.2} is spent, and `session.max_cost_usd` is {limit}")
            }
            (_, Some(limit)) if tokens >= limit => {
                format!("{tokens} tokens are spent, and `session.max_tokens` is {limit}")
            }
            _ => return Ok(()),
        };
        Err(Need::Person(Cause::Budget, message))
    }
}

impl Session {
    /// The agents that can write, best first. `own` is the one that the task names.
    pub(super) fn writers(&self, own: Option<&str>) -> Vec<&Member> {
        let settings = &self.charter.policy.session;
        let reviewer = settings.reviewer.as_deref().and_then(|name| self.staff.named(name));
        let mut writers: Vec<_> = self.staff.with(Duty::Implement).collect();
        writers.sort_by_key(|Member { identity, .. }| {
            let is = |name: Option<&str>| name == Some(&identity.name);
            let would_oust = |reviewer: &Member| {
                reviewer.identity.independence_from(identity) == Independence::None
            };
            let is_meant_to_review =
                reviewer.map_or_else(|| identity.name.contains("review"), would_oust);
            (!is(own), !is(settings.implementer.as_deref()), is_meant_to_review)
        });
        writers
    }

    /// The agents whose turns are running.
    pub(super) fn writing(&self) -> Vec<Identity> {
        let mut agents = Vec::new();
        add_new(&mut agents, self.running().filter_map(|id| self.job(id)?.job.work.writer()));
        agents
    }
}

impl Ladder<'_> {
    pub(super) fn planner(&self) -> Rung<Identity> {
        let implementer = self.policy.session.implementer.as_ref();
        let mut planners: Vec<_> = self.session.staff.with(Duty::Plan).collect();
        planners.sort_by_key(|member| Some(&member.identity.name) != implementer);
        self.first_able(Role::Plan, &planners)
    }

    /// The lane's author so far, or else the best writer that leaves someone to judge its work.
    pub(super) fn writer(&self, role: Role) -> Rung<Identity> {
        let Session { staff, task_index, .. } = self.session;
        let own = match &self.lane {
            Lane::Task(task) => self.session.planned(task_index[task]).agent.as_deref(),
            _ => None,
        };
        let mut writers = self.session.writers(own);
        let author = self.track.last_turn.as_ref().map(|turn| &turn.agent.name);
        writers.sort_by_key(|member| Some(&member.identity.name) != author);

        let audited =
            self.policy.session.audit.then(|| [&self.session.authors, self.colleagues].concat());
        let judged = [(Duty::Review, Some(&self.track.authors)), (Duty::Audit, audited.as_ref())];
        let leaves_judges = |writer: &Member, is_there: &dyn Fn(&Member) -> bool| {
            judged.iter().filter_map(|&(duty, authors)| Some((duty, authors?))).all(
                |(duty, authors)| {
                    let authors = [authors, std::slice::from_ref(&writer.identity)].concat();
                    staff.independent(duty, &authors).any(is_there)
                },
            )
        };
        writers.retain(|writer| leaves_judges(writer, &|_| true));
        // A stand-in gains nothing if the only one who could judge its work is out as well.
        let is_in = |judge: &Member| staff.bench(judge, self.now).is_none();
        let stand_ins = writers.iter().skip(1).filter(|writer| leaves_judges(writer, &is_in));
        let writers: Vec<_> = writers.first().into_iter().chain(stand_ins).copied().collect();
        self.first_able(role, &writers)
    }

    /// Who judges what `authors` wrote: the named reviewer, another vendor, or another model.
    pub(super) fn judge(&self, role: Role, authors: &[Identity]) -> Rung<Identity> {
        let reviewer = self.policy.session.reviewer.as_ref();
        let mut judges: Vec<_> = self.session.staff.independent(role.duty(), authors).collect();
        judges.sort_by_key(|Member { identity, duties, .. }| {
            let is_meant_to =
                !duties.contains(&Duty::Implement) || identity.name.contains("review");
            let is_named = Some(&identity.name) == reviewer;
            Reverse((is_named, identity.independence_from_all(authors), is_meant_to))
        });
        self.first_able(role, &judges)
    }

    fn first_able(&self, role: Role, candidates: &[&Member]) -> Rung<Identity> {
        let staff = &self.session.staff;
        staff.afford(self.session.usage)?;

        let (mut resets, mut failures) = (Vec::new(), Vec::new());
        for member in candidates {
            match (self.last_straw(&member.identity.name), staff.bench(member, self.now)) {
                (None, None) => return Ok(member.identity.clone()),
                (None, Some(Bench { until: Some(until), .. })) => resets.push(*until),
                (Some(failure), _) | (_, Some(Bench { failure, .. })) => failures.push(failure),
            }
        }
        if let Some(reset) = resets.into_iter().min() {
            return Err(Need::Until(reset));
        }
        if failures.is_empty() {
            let message = format!("no agent can {role} here without a model judging its own code");
            return Err(Need::Person(Cause::Agent, message));
        }
        let cause = if failures.iter().all(|f| is_quota(f)) { Cause::Quota } else { Cause::Agent };
        let messages: Vec<_> = failures.iter().map(|failure| failure.message.as_str()).collect();
        Err(Need::Person(cause, messages.join("\n")))
    }

    /// The failure after which this agent is not asked again for this job.
    fn last_straw(&self, name: &str) -> Option<&AgentFailure> {
        let own = self.track.failures.iter().filter(|(agent, _)| agent == name);
        let (quotas, others): (Vec<_>, Vec<_>) = own.map(|(_, f)| f).partition(|f| is_quota(f));
        // An unusable answer has had its second try already, with the error.
        let is_final =
            |f: &&&AgentFailure| !f.kind.is_transient() || f.kind == FailureKind::Unusable;
        others.iter().find(is_final).or(others.get(1)).or(quotas.get(MAX_QUOTA_WAITS)).copied()
    }
}

fn is_quota(failure: &AgentFailure) -> bool {
    matches!(failure.kind, FailureKind::Quota { .. })
}
