//! What a person's comment or `orch resume` changes.

use jiff::Timestamp;

use crate::session::{Cause, Lane, Request, Resumption, Scope, Session, Status};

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
        for halt in halts {
            self.staff.recall();
            self.track_mut(&halt.lane).into_iter().for_each(|track| track.forgive());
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
        self.forget_gates(at);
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

    /// Forgets the gate results that stop the session, since their cause may lie in the machine.
    fn forget_gates(&mut self, at: Timestamp) {
        for halt in self.agenda(at).halts.iter().filter(|halt| halt.cause == Cause::Gates) {
            let scope = halt.lane.task().and_then(|_| self.task_scope());
            if let Some(head) = self.track(&halt.lane).and_then(|track| track.head.clone()) {
                self.gates.remove(&(head.tree, scope.unwrap_or(Scope::Integration)));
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
