//! What is known about one lane: its commit, who wrote it, and what has been said of it.

use std::sync::Arc;

use super::{Brief, Edit, JobId, Request, Turn, Written};
use crate::{
    agent::{AgentFailure, Identity},
    id::{CommitId, Revision, TaskId},
    review::Review,
};

#[derive(Debug, Clone, Default)]
pub(super) struct Track {
    pub(super) running: Option<JobId>,
    /// Why the last job could not run at all. Only a person clears this.
    pub(super) fault: Option<String>,
    /// The calls that have failed since one last succeeded, by the agent's name.
    pub(super) failures: Vec<(String, AgentFailure)>,

    pub(super) head: Option<Revision>,
    /// Commits that are yet to be merged into `head`.
    pub(super) incoming: Vec<CommitId>,
    /// Whether that merge was tried, and needs an agent.
    pub(super) conflicted: bool,
    /// Commits that need no review. Whatever `head` adds to their merge does.
    pub(super) trusted: Vec<CommitId>,
    /// Whether `head` adds anything to them.
    pub(super) unreviewed: bool,
    /// The models that wrote what it adds, and what for.
    pub(super) authors: Vec<Identity>,
    pub(super) purposes: Vec<String>,

    pub(super) last_turn: Option<LastTurn>,
    pub(super) draft: Option<Draft>,
    pub(super) verdict: Option<Verdict>,
    /// Why `head` could not be reviewed, until its author has answered that.
    pub(super) too_large: Option<String>,
    pub(super) comparison: Option<Comparison>,
    /// The lane's commit before its first repair of the gates.
    pub(super) before_repairs: Option<CommitId>,
    /// Whether a person has changed `head`, or had it changed, since the last comparison.
    pub(super) changed_by_request: bool,
    /// Changes that people have asked for, and no turn has taken up.
    pub(super) requests: Vec<Request>,

    /// Reviews so far, and how many of them no longer count against the limit.
    pub(super) rounds: u32,
    pub(super) rounds_forgiven: u32,
    pub(super) repairs: u32,
    pub(super) idle_turns: u32,
    /// Whether a person has asked for turns that orch would not pay for unasked.
    pub(super) has_leave_to_repair: bool,
    pub(super) has_leave_to_shrink: bool,
    /// Whether warnings have gone back to the author, which they do once.
    pub(super) polished: bool,

    /// For a task: `head` is final.
    pub(super) approved: bool,
    pub(super) skipped: bool,
    /// For an approved task: the integration has undone its work, and a person wants it so.
    pub(super) withdrawn: bool,
}

/// The tasks whose work a commit has undone.
#[derive(Debug, Clone)]
pub(super) struct Comparison {
    pub(super) commit: CommitId,
    pub(super) undone: Vec<TaskId>,
}

#[derive(Debug, Clone)]
pub(super) struct LastTurn {
    pub(super) agent: Identity,
    pub(super) reply: String,
    pub(super) conversation: Option<serde_json::Value>,
}

/// Files that an agent left unfinished. They count only while the lane is at their parents.
#[derive(Debug, Clone)]
pub(super) struct Draft {
    pub(super) agent: Identity,
    pub(super) parents: Vec<CommitId>,
    pub(super) commit: CommitId,
}

/// The lane's latest review.
#[derive(Debug, Clone)]
pub(super) struct Verdict {
    pub(super) job: JobId,
    pub(super) commit: CommitId,
    pub(super) review: Arc<Review>,
    /// The author has answered its request for changes, if only with words.
    pub(super) answered: bool,
}

impl Track {
    /// A branch that others wrote, and nobody has reviewed.
    pub(super) fn of_others(base: &CommitId, head: &Revision, authors: &[Identity]) -> Self {
        Self {
            head: Some(head.clone()),
            trusted: vec![base.clone()],
            unreviewed: true,
            authors: authors.to_vec(),
            ..Self::default()
        }
    }

    /// The commits that the next turn or merge starts from, once there is a `head`.
    pub(super) fn parents(&self) -> Vec<CommitId> {
        self.head.iter().map(|head| &head.commit).chain(&self.incoming).cloned().collect()
    }

    /// Makes `head`, which contains all of `parents`, the lane's commit.
    pub(super) fn advance(&mut self, parents: &[CommitId], head: &Revision) {
        if self.head.is_none() {
            self.trusted = parents.to_vec();
        }
        self.head = Some(head.clone());
        self.incoming.retain(|commit| !parents.contains(commit));
        (self.conflicted, self.too_large) = (false, None);
    }

    /// Queues a person's commits, to be merged, gated and reviewed.
    pub(super) fn take_in(&mut self, tip: &CommitId, authors: &[Identity], purpose: &str) {
        self.incoming.push(tip.clone());
        (self.unreviewed, self.conflicted, self.changed_by_request) = (true, false, true);
        add_new(&mut self.purposes, [&purpose.to_owned()]);
        add_new(&mut self.authors, authors);
        self.forgive();
    }

    pub(super) fn record_turn(&mut self, turn: &Turn, written: &Written) {
        match &written.edit {
            Edit::Committed(head) => {
                if matches!(turn.brief, Brief::Gates { .. }) && self.before_repairs.is_none() {
                    self.before_repairs = turn.parents.first().cloned();
                }
                self.changed_by_request |= matches!(turn.brief, Brief::Requests(_));
                self.advance(&turn.parents, head);
                self.draft = None;
                self.unreviewed = true;
                self.idle_turns = 0;
                add_new(&mut self.authors, [&turn.agent, &written.author]);
                if !matches!(turn.brief, Brief::Task | Brief::Findings { .. } | Brief::Shrink(_)) {
                    add_new(&mut self.purposes, [&turn.brief.purpose()]);
                }
            }
            Edit::Unresolved(commit) => {
                self.keep_draft(turn, commit);
                self.idle_turns += 1;
                add_new(&mut self.authors, [&written.author]);
            }
            Edit::Nothing => self.idle_turns += 1,
        }
        match &turn.brief {
            Brief::Findings { blocking: true, .. } => {
                self.verdict.iter_mut().for_each(|verdict| verdict.answered = true);
            }
            Brief::Findings { blocking: false, .. } => self.polished = true,
            Brief::Gates { .. } | Brief::Audit(_) | Brief::Restore(_) => self.repairs += 1,
            Brief::Shrink(_) => (self.too_large, self.has_leave_to_shrink) = (None, false),
            Brief::Requests(done) => {
                self.requests.drain(..done.len().min(self.requests.len()));
                self.forgive();
            }
            Brief::Task | Brief::Conflict | Brief::Checks(_) => {}
        }
        self.last_turn = Some(LastTurn {
            agent: turn.agent.clone(),
            reply: written.reply.clone(),
            conversation: written.conversation.clone(),
        });
    }

    pub(super) fn keep_draft(&mut self, turn: &Turn, commit: &CommitId) {
        let (agent, parents) = (turn.agent.clone(), turn.parents.clone());
        self.draft = Some(Draft { agent, parents, commit: commit.clone() });
    }

    /// Takes a passing review of `head` as the start of whatever comes next.
    pub(super) fn accept(&mut self) {
        self.trusted = self.head.iter().map(|head| head.commit.clone()).collect();
        (self.unreviewed, self.verdict, self.rounds_forgiven) = (false, None, self.rounds);
        self.authors.clear();
        self.purposes.clear();
    }

    /// Lets failed calls and jobs be tried again.
    pub(super) fn forget_failures(&mut self) {
        self.failures.clear();
        self.fault = None;
    }

    /// Starts every limit afresh, because a person has stepped in.
    pub(super) fn forgive(&mut self) {
        self.forget_failures();
        (self.rounds_forgiven, self.repairs, self.idle_turns) = (self.rounds, 0, 0);
    }
}

pub(super) fn add_new<'a, T>(list: &mut Vec<T>, items: impl IntoIterator<Item = &'a T>)
where
    T: Clone + PartialEq + 'a,
{
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
