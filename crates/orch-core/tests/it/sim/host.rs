//! A model of the remote branch, its pull request, and the CI that runs on it.

use orch_core::{
    agent::Identity,
    forge::{
        Check, CheckState, CiReport, CiStatus, Comment, CommentId, CommentKind, Job, PullState,
    },
    id::CommitId,
    session::{CheckLog, Errand, Movement, Observation, Outcome, PullRequestLink, Watch},
};

use super::{Mark, Repo};

/// How long a run of the checks takes, in seconds.
const RUN_TIME: i64 = 100;

/// How long the host goes on listing a failure that has been run again.
const STALE_TIME: i64 = 20;

/// How the repository's CI behaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ci {
    Works,
    Absent,
    Hangs,
    NeverReports,
    Hidden,
}

pub(crate) struct Host {
    pub(crate) branch: Option<CommitId>,
    pub(crate) is_rewritten: bool,
    /// The history of the target branch.
    targets: Vec<CommitId>,
    /// The pull request's state, once there is one.
    pub(crate) state: Option<PullState>,
    pub(crate) is_queued: bool,
    pub(crate) is_down: bool,
    /// It reports a conflict whether or not there is one.
    pub(crate) cries_conflict: bool,
    pub(crate) ci: Ci,
    pub(crate) can_rerun: bool,
    /// How many of the next runs fail for no reason.
    pub(crate) flakes: u32,
    run: Run,
    comments: Vec<Comment>,
    pub(crate) description: Option<(CommitId, bool)>,
    pub(crate) replies: Vec<(CommentId, Option<CommitId>)>,
    pub(crate) notices_of_giving_up: u32,
}

#[derive(Default)]
struct Run {
    id: u64,
    started: i64,
    is_flaky: bool,
    is_rerun: bool,
}

impl Host {
    pub(super) fn new(base: &CommitId) -> Self {
        Self {
            branch: None,
            is_rewritten: false,
            targets: vec![base.clone()],
            state: None,
            is_queued: false,
            is_down: false,
            cries_conflict: false,
            ci: Ci::Works,
            can_rerun: true,
            flakes: 0,
            run: Run::default(),
            comments: Vec::new(),
            description: None,
            replies: Vec::new(),
            notices_of_giving_up: 0,
        }
    }

    pub(super) fn link() -> PullRequestLink {
        PullRequestLink { number: 1, url: "https://host.test/pull/1".to_owned() }
    }

    /// Someone with write access comments on the pull request.
    pub(crate) fn comment(&mut self, body: &str) {
        let number = self.comments.len() as u64;
        self.comments.push(Comment {
            id: CommentId { kind: CommentKind::Conversation, number },
            url: format!("https://host.test/pull/1#{number}"),
            author: "maintainer".to_owned(),
            by_bot: false,
            body: body.to_owned(),
            approves: false,
            place: None,
        });
    }

    /// Someone pushes an edit, having first merged the target branch if they `update`.
    pub(super) fn push_edit(&mut self, repo: &mut Repo, clock: i64, edit: Mark, update: bool) {
        let mut tree = repo.union(self.branch.iter().chain(self.targets.last().filter(|_| update)));
        tree.insert(edit);
        self.move_branch(clock, repo.commit_resolved(tree).commit);
    }

    /// The target branch gets a commit that conflicts with the pull request.
    pub(crate) fn move_target(&mut self, repo: &mut Repo) {
        let Some(branch) = &self.branch else { return };
        let (ours, theirs) = (repo.tree(branch).first(), Mark::Upstream(self.targets.len()));
        repo.plant_conflict([ours.unwrap().clone(), theirs.clone()]);
        let mut tree = repo.union(self.targets.last());
        tree.insert(theirs);
        self.targets.push(repo.commit(tree).commit);
    }

    pub(crate) fn start_run(&mut self, clock: i64) {
        let (id, is_flaky) = (self.run.id + 1, self.flakes > 0);
        self.flakes -= u32::from(is_flaky);
        self.run = Run { id, started: clock, is_flaky, is_rerun: false };
    }

    pub(super) fn move_branch(&mut self, clock: i64, head: CommitId) {
        self.branch = Some(head);
        self.start_run(clock);
    }

    pub(super) fn errand(&mut self, repo: &Repo, clock: i64, errand: &Errand) -> Outcome {
        if self.is_down {
            return Outcome::Fault("the host is down".to_owned());
        }
        match errand {
            Errand::Push { head, pushed } => {
                if let Some(movement) = self.movement(repo, pushed.as_ref()) {
                    return Outcome::Moved(movement);
                }
                assert!(self.branch.iter().all(|tip| repo.contains(head, tip)), "a forced push");
                self.move_branch(clock, head.clone());
            }
            Errand::PushTasks(branches) => assert!(!branches.is_empty(), "a push of nothing"),
            Errand::Publish { head, ready } => {
                self.state.get_or_insert(PullState::Open);
                self.description = Some((head.clone(), *ready));
                return Outcome::Published(Self::link());
            }
            Errand::ReadLogs(checks) => {
                let log = |check: &Check| CheckLog {
                    name: check.name.clone(),
                    text: format!("{:?} failed", check.job),
                };
                return Outcome::Logs(checks.iter().map(log).collect());
            }
            Errand::Rerun { .. } => {
                self.start_run(clock);
                self.run.is_rerun = true;
            }
            Errand::Reply { to, commit, .. } => {
                assert!(self.replies.iter().all(|(id, _)| *id != to.id), "a second reply");
                let branch = self.branch.as_ref().unwrap();
                assert!(commit.iter().all(|it| repo.contains(branch, it)), "an unpushed commit");
                self.replies.push((to.id, commit.clone()));
            }
            Errand::GiveUp { .. } => self.notices_of_giving_up += 1,
        }
        Outcome::Done
    }

    pub(super) fn observe(&self, repo: &Repo, clock: i64, watch: &Watch) -> Observation {
        let target = self.targets.last().unwrap();
        let merge = repo.union([&watch.pushed, target]);
        let conflicts = self.cries_conflict || !repo.conflicts_in(&merge).is_empty();
        let is_new = |comment: &&Comment| !watch.heard.contains(&comment.id);
        Observation {
            state: self.state.unwrap(),
            queued: self.is_queued,
            movement: self.movement(repo, Some(&watch.pushed)),
            conflict: conflicts.then(|| target.clone()),
            ci: self.checks(repo, clock, &watch.pushed),
            can_rerun: self.can_rerun,
            comments: self.comments.iter().filter(is_new).cloned().collect(),
        }
    }

    fn movement(&self, repo: &Repo, known: Option<&CommitId>) -> Option<Movement> {
        if self.is_rewritten {
            return Some(Movement::Rewritten);
        }
        let tip = self.branch.clone().filter(|tip| Some(tip) != known)?;
        let upstream = self.targets.iter().rfind(|target| repo.contains(&tip, target)).cloned();
        let authors: Vec<Identity> = repo.authors(known.cloned().as_slice(), &tip);
        Some(Movement::Advanced { tip, upstream, authors })
    }

    fn checks(&self, repo: &Repo, clock: i64, commit: &CommitId) -> CiReport {
        let age = if self.branch.as_ref() == Some(commit) { clock - self.run.started } else { 0 };
        let is_stale = self.run.is_rerun && age < STALE_TIME;
        let is_broken = !repo.defects_in(repo.tree(commit), "ci").is_empty();
        let (status, state) = match self.ci {
            Ci::Works if is_stale => (CiStatus::Failed, Some(CheckState::Failed)),
            _ if age < RUN_TIME / 4 => (CiStatus::Settling, None),
            Ci::Absent => (CiStatus::NoChecks, None),
            Ci::NeverReports => (CiStatus::Missing, None),
            Ci::Hidden => (CiStatus::Unreadable, None),
            Ci::Works if age >= RUN_TIME && (is_broken || self.run.is_flaky) => {
                (CiStatus::Failed, Some(CheckState::Failed))
            }
            Ci::Works if age >= RUN_TIME => (CiStatus::Passed, Some(CheckState::Passed)),
            Ci::Works | Ci::Hangs => (CiStatus::Running, Some(CheckState::Pending)),
        };
        let check = |state| Check {
            name: "ci".to_owned(),
            state,
            summary: String::new(),
            url: None,
            app: None,
            started_at: None,
            job: Some(Job { id: self.run.id - u64::from(is_stale), run: 1 }),
            stands_for: Vec::new(),
        };
        CiReport {
            commit: commit.clone(),
            status,
            required: state.map(check).into_iter().collect(),
            notes: Vec::new(),
            missing: Vec::from_iter((status == CiStatus::Missing).then(|| "ci".to_owned())),
            hidden: (status == CiStatus::Unreadable).then(|| "no access".to_owned()),
        }
    }
}
