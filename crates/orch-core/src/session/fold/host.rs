//! What errands and news from the code host change.

use jiff::Timestamp;

use crate::{
    forge::{CiReport, CiStatus, Comment, PullState},
    session::{
        Brief, Edit, Errand, Movement, Observation, Outcome, Request, Session, Turn, Warning,
        WarningKind, Work, Written,
        delivery::{Answer, Pushed},
        track::add_new,
    },
};

impl Session {
    /// Takes in what a job of the integration lane means for the remote and the pull request.
    pub(super) fn note_delivery(&mut self, at: Timestamp, work: &Work, outcome: &Outcome) {
        self.delivery.seen = None;
        match (work, outcome) {
            (_, Outcome::Fault(_)) => {}
            (_, Outcome::Moved(movement)) => self.note_movement(at, movement),
            (Work::Errand(errand), _) => self.note_errand(at, errand, outcome),
            (Work::Write(turn), Outcome::Written(written)) => self.note_repair(turn, written),
            // A judgement that failed counts as one of a fault.
            (Work::Triage { .. }, _) => {
                let is_flake = matches!(outcome, Outcome::Triaged { flake: true, .. });
                self.delivery.pushed.iter_mut().for_each(|it| it.is_flake = Some(is_flake));
                self.integration.failures.clear();
            }
            _ => {}
        }
    }

    fn note_errand(&mut self, at: Timestamp, errand: &Errand, outcome: &Outcome) {
        let delivery = &mut self.delivery;
        match (errand, outcome, &mut delivery.pushed) {
            (Errand::Push { head, .. }, _, pushed) => *pushed = Some(Pushed::new(at, head)),
            (Errand::PushTasks(_), ..) => delivery.task_branches_pushed = true,
            (Errand::Publish { head, ready }, Outcome::Published(link), Some(pushed)) => {
                // Many checks start only once there is a pull request.
                if delivery.pull_request.replace(link.clone()).is_none() {
                    pushed.since = at;
                }
                delivery.described = Some((head.clone(), *ready));
                if *ready {
                    self.integration.forgive();
                }
            }
            (Errand::ReadLogs(_), Outcome::Logs(logs), Some(pushed)) => {
                pushed.logs = Some(logs.clone());
            }
            (Errand::Rerun { head, checks }, _, Some(pushed)) => {
                delivery.waiting_since = at;
                pushed.reruns += 1;
                pushed.rerun_jobs.extend(checks.iter().filter_map(|check| check.job));
                (pushed.logs, pushed.is_flake) = (None, None);
                for check in checks {
                    let (name, head) = (&check.name, head.short());
                    let message = format!("the check `{name}` was judged flaky on {head}");
                    self.warnings.push(Warning::new(WarningKind::Flaky, message));
                }
            }
            (Errand::Reply { .. }, ..) => drop(delivery.answers.pop_front()),
            (Errand::GiveUp { .. }, ..) => delivery.told_of_giving_up = true,
            _ => {}
        }
    }

    fn note_repair(&mut self, turn: &Turn, written: &Written) {
        let commit = match &written.edit {
            Edit::Committed(head) => Some(&head.commit),
            Edit::Nothing | Edit::Unresolved(_) => None,
        };
        match &turn.brief {
            Brief::Checks(_) if commit.is_none() => self.delivery.failing += 1,
            Brief::Requests(requests) => {
                let answer =
                    |to| Answer { to, commit: commit.cloned(), text: written.reply.clone() };
                let comments = requests.iter().filter_map(|request| request.comment.clone());
                self.delivery.answers.extend(comments.map(answer));
            }
            _ => {}
        }
    }

    fn note_movement(&mut self, at: Timestamp, movement: &Movement) {
        let Movement::Advanced { tip, upstream, authors } = movement else {
            self.delivery.rewritten = true;
            return;
        };
        self.delivery.pushed = Some(Pushed::new(at, tip));
        let track = &mut self.integration;
        track.take_in(tip, authors, "Commits that people pushed to the branch");
        add_new(&mut self.authors, authors);
        // What they merged in from the target branch is not theirs, and needs no review.
        if let Some(upstream) = upstream {
            add_new(&mut track.trusted, [upstream]);
            self.delivery.upstream = upstream.clone();
        }
    }

    pub(super) fn observe(&mut self, at: Timestamp, mut seen: Observation) {
        // An answer that a job has overtaken is out of date. The host is asked again afterwards.
        if self.integration.running.is_some() {
            return;
        }
        let (movement, comments) = (seen.movement.clone(), std::mem::take(&mut seen.comments));
        let delivery = &mut self.delivery;
        delivery.merged |= seen.state == PullState::Merged;
        (delivery.queued, delivery.rewritten) = (seen.queued, false);
        if let Some(pushed) = delivery.pushed.as_mut().filter(|it| it.commit == seen.ci.commit) {
            match seen.ci.status {
                CiStatus::Failed if pushed.has_failed => {}
                CiStatus::Failed => {
                    pushed.has_failed = true;
                    delivery.failing += 1;
                }
                CiStatus::Passed => (delivery.failing, delivery.told_of_giving_up) = (0, false),
                _ => (pushed.logs, pushed.is_flake) = (None, None),
            }
        }
        let is_pending =
            |ci: &CiReport| matches!(ci.status, CiStatus::Settling | CiStatus::Running);
        if is_pending(&seen.ci) && !delivery.checks.as_ref().is_some_and(is_pending) {
            delivery.waiting_since = at;
        }
        delivery.checks = Some(seen.ci.clone());
        (delivery.seen, delivery.unreachable) = (Some(seen), None);

        if let Some(movement) = movement {
            self.note_movement(at, &movement);
        }
        for comment in comments {
            self.hear_comment(at, comment);
        }
    }

    fn hear_comment(&mut self, at: Timestamp, comment: Comment) {
        if !self.delivery.heard.insert(comment.id) {
            return;
        }
        let command = comment.command().map(str::to_owned);
        let request = |text| Request { text, comment: Some(comment.clone()) };
        match command {
            Some(text) => self.hear(at, request(text)),
            None if self.charter.policy.ci.wake_on_review => {
                self.integration.requests.push(request(comment.body.clone()));
            }
            None => self.delivery.held.push(request(comment.body.clone())),
        }
    }
}
