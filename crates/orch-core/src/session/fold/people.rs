//! What a person's comment or `orch resume` changes.

use std::sync::Arc;

use jiff::Timestamp;

use crate::session::{Cause, Correction, Halt, Lane, Request, Resumption, Session, Status, Work};

impl Session {
    /// A comment answers whatever is waiting for a person. If nothing is, it asks for a change.
    pub(super) fn hear(&mut self, at: Timestamp, request: Request) {
        let mut halts = self.agenda(at).halts;
        if halts.iter().any(|halt| halt.cause == Cause::NoCi) && is_consent(&request.text) {
            self.delivery.accepted_without_ci = true;
            return;
        }
        let is_blank = request.text.trim().is_empty();
        if !is_blank {
            self.notes.push(request.text.clone());
        }
        // With no repairs to grant, only a request can move the integration on.
        let has_repairs = self.charter.policy.session.max_repair_rounds > 0;
        halts.retain(|halt| match (&halt.lane, halt.cause) {
            (Lane::Integration, Cause::Gates | Cause::Audit) => has_repairs,
            (_, cause) => cause.takes_a_comment(),
        });
        if halts.is_empty() && !is_blank && self.graph.is_some() {
            self.integration.requests.push(request);
        }
        let grants_repairs = !self.has_old_rules();
        for halt in halts {
            self.staff.recall();
            if let Some(track) = self.track_mut(&halt.lane) {
                use Cause::*;
                track.forgive();
                track.has_leave_to_shrink = halt.cause == TooLarge;
                track.has_leave_to_repair |= grants_repairs
                    && matches!(halt.cause, Setup | NoTests | RedBase | Undone | Gates);
            }
            if halt.lane == Lane::Integration {
                self.wake_delivery();
            }
        }
    }

    fn wake_delivery(&mut self) {
        let delivery = &mut self.delivery;
        (delivery.failing, delivery.told_of_giving_up) = (0, false);
        delivery.pushed.iter_mut().for_each(|pushed| pushed.woken = true);
        self.integration.requests.append(&mut delivery.held);
    }

    /// Whatever failed for want of a login, a toolchain or a network is tried again. The limits on
    /// rounds and repairs stay as they are.
    pub(super) fn resume(&mut self, at: Timestamp, resumption: &Resumption) {
        self.stopped.take_if(|status| *status == Status::Interrupted);
        let halts = self.agenda(at).halts;
        self.forget_gates(&halts);
        if let Some(correction) = &resumption.correction {
            self.correct(&halts, correction);
            // A task may have lacked only a gate that is no longer asked for.
            (0..self.tasks.len()).for_each(|task| self.approve_if_ready(at, task));
        }
        for task in &resumption.skip {
            if self.is_undone(task) {
                self.tasks[self.task_index[task]].withdrawn = true;
            }
        }
        self.staff.resume(resumption);
        for track in [&mut self.planning, &mut self.base, &mut self.integration] {
            track.forget_failures();
        }
        self.tasks.iter_mut().for_each(|track| track.forget_failures());

        let delivery = &mut self.delivery;
        delivery.ask_again(at);
        (delivery.rewritten, delivery.queued) = (false, false);
        delivery.accepted_without_ci |= resumption.accept_without_ci;

        let Some(graph) = &self.graph else { return };
        let named = resumption.skip.iter().filter_map(|task| self.task_index.get(task).copied());
        let skipped = graph.dependents(&named.collect::<Vec<_>>());
        for (track, is_skipped) in self.tasks.iter_mut().zip(skipped) {
            if is_skipped && !track.approved {
                (track.skipped, track.running) = (true, None);
            }
        }
    }

    fn correct(&mut self, halts: &[Halt], Correction { policy, configured }: &Correction) {
        let old = &self.charter.policy;
        if (&old.gates, &old.workspace) != (&policy.gates, &policy.workspace) {
            self.forget_all_gates();
        }
        let charter = Arc::make_mut(&mut self.charter);
        (charter.policy, charter.configured) = (policy.clone(), configured.clone());
        for halt in halts.iter().filter(|halt| halt.cause.takes_a_correction()) {
            if let Some(track) = self.track_mut(&halt.lane) {
                track.forgive();
                (track.has_leave_to_repair, track.too_large) = (false, None);
            }
        }
    }

    /// Forgets every gate result, and gives up the runs that are under way.
    pub(super) fn forget_all_gates(&mut self) {
        self.gates.clear();
        self.first_failures = None;
        for id in self.running().collect::<Vec<_>>() {
            let job = self.job(id).map(|record| &record.job);
            let lane = job.filter(|job| matches!(job.work, Work::Gates { .. })).map(|it| &it.lane);
            if let Some(track) = lane.cloned().and_then(|lane| self.track_mut(&lane)) {
                track.running = None;
            }
        }
    }

    /// Forgets the gate results that stop the session, since their cause may lie in the machine.
    fn forget_gates(&mut self, halts: &[Halt]) {
        for Halt { lane, cause, .. } in halts {
            let head = self.track(lane).and_then(|track| track.head.clone());
            let (Some(head), Some(scope)) = (head, self.scope_of(lane)) else { continue };
            if matches!(cause, Cause::Setup | Cause::RedBase) {
                self.gates.remove(&(self.charter.base.tree.clone(), scope.clone()));
            }
            if matches!(cause, Cause::Setup | Cause::RedBase | Cause::Gates) {
                self.gates.remove(&(head.tree, scope));
            }
        }
        let mut gates = std::mem::take(&mut self.gates);
        gates.retain(|_, results| self.stopping_gate(results).is_none());
        self.gates = gates;
    }
}

fn is_consent(text: &str) -> bool {
    let text = text.trim().trim_end_matches(['.', '!']).to_lowercase();
    matches!(text.as_str(), "y" | "yes" | "ok" | "accept" | "accept without ci")
}
