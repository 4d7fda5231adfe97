//! Random sessions, each made from one seed: first a storm of faults and meddling, then a calm in
//! which a helpful person must be able to see the session through.
//!
//! ```sh
//! PROPTEST_CASES=10000 cargo test -p orch-core --test it random   # instead of 256
//! ORCH_SIM_SEED=N cargo test -p orch-core --test it random        # the one that a failure names
//! ```

use std::{cell::RefCell, collections::BTreeSet, num::NonZero, panic};

use fastrand::Rng;
use orch_core::{
    agent::{Duty, Identity, Member},
    forge::PullState,
    plan::Plan,
    policy::{Policy, Strictness},
    session::{Agenda, Cause, Event, Lane, RULES, Resumption, Status},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::sim::{Ci, Mark, Origin, Setup, Sim, Twist, agent, defect};

/// Every status, cause of a halt and phase of a job.
const EVERYTHING: &str = "
    AwaitingApproval Blocked Interrupted Done InReview Queued Merged Failed Cancelled
    Approval Budget Quota Agent Toolchain Fault NoChange Review Gates Audit NothingLeft Rewritten
    Closed NoCi Checks Asleep GaveUp Setup NoTests RedBase TooLarge Undone
    plan implement revise resolve repair review merge bisect gates audit triage push publish logs
    rerun comment compare";

/// Far more steps than a session of eight tasks takes between two rests.
const MAX_STEPS: usize = 5_000;

#[test]
fn random_sessions_keep_the_promises() {
    if let Ok(seed) = std::env::var("ORCH_SIM_SEED") {
        return drop(simulate(seed.parse().unwrap()));
    }
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let reached = RefCell::new(BTreeSet::new());
    let result = TestRunner::new(config).run(&any::<u64>().no_shrink(), |seed| {
        reached.borrow_mut().extend(simulate(seed));
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
    let everything = EVERYTHING.split_whitespace().map(str::to_owned).collect::<BTreeSet<_>>();
    assert_eq!(Vec::from_iter(everything.symmetric_difference(&reached.take())), [""; 0]);
}

/// Runs one session, and returns the words of [`EVERYTHING`] that it reached.
fn simulate(seed: u64) -> BTreeSet<String> {
    let mut rng = Rng::with_seed(seed);
    let sim = std::iter::repeat_with(|| Sim::open(setup(&mut rng))).find_map(Result::ok).unwrap();
    let mut run = Run { sim, rng, reached: BTreeSet::new() };
    let result = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        run.furnish();
        run.storm();
        run.calm();
        run.sim.crash();
    }));
    if result.is_err() {
        let last = run.sim.journal.iter().rev().take(20).rev();
        let last: Vec<_> = last.map(|entry| serde_json::to_string(entry).unwrap()).collect();
        panic!("ORCH_SIM_SEED={seed} fails, after:\n{}", last.join("\n"));
    }
    run.reached.extend(run.sim.jobs().map(|job| job.work.phase().to_owned()));
    run.reached
}

fn chance(rng: &mut Rng, percent: u8) -> bool {
    rng.u8(..100) < percent
}

fn setup(rng: &mut Rng) -> Setup {
    let agents: Vec<_> = (0..rng.usize(2..=5)).map(|number| member(rng, number)).collect();
    let mut policy = policy(rng, &agents);
    let origin = match rng.u8(..10) {
        0..3 => Origin::Goal,
        3..9 => Origin::Plan,
        _ => Origin::PullRequest(rng.bool().then(|| agents[0].identity.clone())),
    };
    policy.session.pull_request |= matches!(origin, Origin::PullRequest(_));
    Setup { origin, plan: plan(rng, &agents), policy, agents, rules: RULES }
}

fn member(rng: &mut Rng, number: usize) -> Member {
    let identity = Identity {
        name: format!("agent{number}"),
        vendor: format!("vendor{}", rng.u8(..3)),
        model: [None, Some("small"), Some("large")][rng.usize(..3)].map(str::to_owned),
    };
    let duties = Duty::ALL.into_iter().filter(|_| chance(rng, 85)).collect();
    Member { identity, duties, reports_cost: true }
}

fn maybe_one_of(rng: &mut Rng, agents: &[Member]) -> Option<String> {
    agents.get(rng.usize(..agents.len() * 4)).map(|agent| agent.identity.name.clone())
}

fn plan(rng: &mut Rng, agents: &[Member]) -> Plan {
    let rows = (0..rng.usize(1..=8)).map(|task| {
        let after: Vec<_> =
            (0..task).filter(|_| chance(rng, 25)).map(|n| format!("t{n}")).collect();
        format!("t{task}: {}", after.join(" "))
    });
    let mut plan = Setup::new(rows).plan;
    rng.shuffle(&mut plan.tasks);
    plan.tasks.iter_mut().for_each(|task| task.agent = maybe_one_of(rng, agents));
    plan
}

fn policy(rng: &mut Rng, agents: &[Member]) -> Policy {
    let mut policy = Policy::default();
    let Policy { session, gates, ci, .. } = &mut policy;
    session.implementer = maybe_one_of(rng, agents);
    session.reviewer = maybe_one_of(rng, agents);
    session.max_parallel = NonZero::new(rng.u32(1..=5)).unwrap();
    session.max_review_rounds = NonZero::new(rng.u32(1..=3)).unwrap();
    session.max_repair_rounds = rng.u32(..=3);
    session.auto_approve_plan = rng.bool();
    session.integrate = chance(rng, 80);
    session.audit = chance(rng, 35);
    session.push = chance(rng, 40);
    session.pull_request = chance(rng, 60);
    session.max_cost_usd = chance(rng, 10).then(|| rng.u8(..8).into());
    session.max_tokens = chance(rng, 10).then(|| rng.u64(..30_000));

    let commands = [None, None, Some("make test"), Some("make check")];
    gates.integration_test_command = commands[rng.usize(..4)].map(str::to_owned);
    gates.task_test_command = commands[rng.usize(..4)].map(str::to_owned);
    gates.integration_gate_policy = [Strictness::Strict, Strictness::Advisory][rng.usize(..2)];

    ci.wake_on_failure = chance(rng, 85);
    ci.wake_on_success = chance(rng, 85);
    ci.wake_on_conflict = chance(rng, 85);
    ci.wake_on_review = chance(rng, 70);
    ci.reruns = rng.u32(..=2);
    ci.max_failing_commits = rng.u32(..=3);
    ci.accept_without_ci = chance(rng, 25);
    policy
}

struct Run {
    sim: Sim,
    rng: Rng,
    reached: BTreeSet<String>,
}

impl Run {
    /// Plants what is wrong with the world from the start.
    fn furnish(&mut self) {
        let Self { sim, rng, .. } = self;
        let task = |rng: &mut Rng| Mark::Task(format!("t{}", rng.u8(..5)).parse().unwrap());
        for _ in 0..rng.u8(..4) {
            let marks = (0..[0, 1, 1, 2, 2, 2, 3][rng.usize(..7)]).map(|_| task(rng)).collect();
            sim.repo.plant_defect(["build", "test", "ci", "ci"][rng.usize(..4)], marks);
        }
        if let Some(defect) =
            [defect::SETUP, defect::NO_START, defect::NO_TESTS].get(rng.usize(..20))
        {
            sim.repo.plant_defect(defect, Vec::new());
        }
        for _ in 0..rng.u8(..3) {
            sim.repo.plant_conflict([task(rng), task(rng)]);
        }
        sim.gates.truncate([0, 1, 2, 2, 2, 2][rng.usize(..6)]);
        sim.missing_toolchain = ["build", "test"].get(rng.usize(..12)).copied();
        let odd_ci = [Ci::Absent, Ci::Absent, Ci::Hangs, Ci::NeverReports, Ci::Hidden];
        sim.host.ci = odd_ci.get(rng.usize(..20)).copied().unwrap_or(Ci::Works);
        (sim.host.can_rerun, sim.host.flakes) = (chance(rng, 80), rng.u32(..3));
        sim.twist("integration triage", vec![Twist::Flake; rng.usize(..3)]);

        let mut pace = rng.fork();
        sim.pace = Box::new(move |_| 1 << pace.u8(..10));
        (sim.rng, sim.mishaps) = (rng.fork(), [0, 10, 30, 60][rng.usize(..4)]);
    }

    fn storm(&mut self) {
        let meddling = [0, 3, 10][self.rng.usize(..3)];
        for _ in 0..self.rng.u8(1..20) {
            let agenda = self.drive(meddling);
            if agenda.status == Status::InReview || chance(&mut self.rng, 30) {
                self.meddle();
                self.sim.poll();
            } else {
                self.help(&agenda);
            }
        }
    }

    fn calm(&mut self) {
        let Sim { mishaps, host, .. } = &mut self.sim;
        (*mishaps, host.flakes) = (0, 0);
        for _ in 0..40 {
            self.sim.poll();
            let agenda = self.drive(0);
            let has_ended = match agenda.status {
                Status::Done | Status::InReview | Status::Merged | Status::Cancelled => true,
                _ => self.sim.causes() == [Cause::NothingLeft],
            };
            if has_ended {
                return;
            }
            self.help(&agenda);
        }
        panic!("no help gets the session past {:?}", self.sim.record().halts);
    }

    fn drive(&mut self, meddling: u8) -> Agenda {
        for _ in 0..MAX_STEPS {
            if let Some(agenda) = self.sim.step() {
                self.reached.insert(format!("{:?}", agenda.status));
                self.reached.extend(agenda.halts.iter().map(|halt| format!("{:?}", halt.cause)));
                return agenda;
            }
            if chance(&mut self.rng, meddling) {
                self.meddle();
            }
        }
        panic!("the session never comes to rest");
    }

    /// Does something that the session did not ask for. A refusal is a fine answer to that.
    fn meddle(&mut self) {
        let Self { sim, rng, .. } = self;
        if sim.host.state == Some(PullState::Open) && chance(rng, 70) {
            return self.meddle_on_the_host();
        }
        let agents = sim.session.charter().agents.clone();
        match rng.u8(..40) {
            0..10 => {
                sim.crash();
                _ = sim.resume(Resumption::default());
            }
            10..13 => _ = sim.ask(Event::Interrupted),
            13..20 => _ = sim.comment(&format!("Change {}.", sim.journal.len())),
            20..22 => _ = sim.comment(["", "yes"][rng.usize(..2)]),
            22..26 => {
                let plan = rng.bool().then(|| plan(rng, &agents));
                _ = sim.ask(Event::PlanApproved { plan });
            }
            26 => {
                let tasks = sim.session.plan().into_iter().flat_map(|plan| &plan.tasks);
                let skip = tasks.map(|task| task.id.clone()).collect();
                _ = sim.resume(Resumption { skip, ..Resumption::default() });
            }
            27..29 => {
                let skip = vec![format!("t{}", rng.u8(..4)).parse().unwrap()];
                _ = sim.resume(Resumption { skip, ..Resumption::default() });
            }
            29..32 => sim.commit_to_branch(),
            32..35 => sim.skew += rng.i64(-30_000..30_000),
            35..39 if sim.host.branch.is_some() => sim.push(None, false),
            39 => _ = sim.ask(Event::Cancelled),
            _ => {}
        }
    }

    fn meddle_on_the_host(&mut self) {
        let Self { sim, rng, .. } = self;
        match rng.u8(..24) {
            0..4 => sim.host.comment("Please rename this."),
            4..6 => sim.host.comment(["/orch", "/orch try again"][rng.usize(..2)]),
            6..10 => {
                let agent = sim.session.charter().agents[0].identity.clone();
                sim.push(chance(rng, 30).then_some(agent), rng.bool());
            }
            10..13 => sim.host.move_target(&mut sim.repo),
            13 => sim.host.cries_conflict = true,
            14 => sim.host.is_down = true,
            15 => sim.host.is_rewritten = true,
            16 => sim.host.state = Some([PullState::Closed, PullState::Merged][rng.usize(..2)]),
            17 => sim.host.start_run(sim.clock),
            18 => sim.host.flakes += 2,
            19..21 => sim.poll(),
            _ => {
                let Some(commit) = sim.session.reviewed_head().cloned() else { return };
                let queued = chance(rng, 70);
                if sim.ask(Event::Merged { commit, queued, forced: None }).is_ok() {
                    // The queue may throw it out again before anyone looks.
                    sim.host.is_queued = queued && chance(rng, 70);
                    sim.host.state = Some(if queued { PullState::Open } else { PullState::Merged });
                }
            }
        }
    }

    /// Does what a session at rest asks of a person.
    fn help(&mut self, agenda: &Agenda) {
        let Self { sim, rng, .. } = self;
        let mut resumption = Resumption::default();
        let Some(halt) = rng.choice(&agenda.halts) else {
            sim.host.is_queued = false;
            if agenda.status == Status::Interrupted {
                sim.resume(resumption).unwrap();
            }
            return;
        };
        match (halt.cause, &halt.lane) {
            (Cause::Approval, _) => {
                let own = Event::PlanApproved { plan: Some(Setup::new(["t0", "t1"]).plan) };
                let approved = sim.ask(Event::PlanApproved { plan: None });
                return approved.or_else(|_| sim.ask(own)).unwrap();
            }
            (_, Lane::Task(task)) if chance(rng, 10) => resumption.skip.push(task.clone()),
            (Cause::Setup | Cause::NoTests, _) if rng.bool() => {
                for defect in [defect::SETUP, defect::NO_START, defect::NO_TESTS] {
                    sim.repo.lift(defect);
                }
                return sim.correct(|policy| policy.gates.retries += 1).unwrap();
            }
            (Cause::NoChange | Cause::Review | Cause::Gates | Cause::Audit, _)
            | (
                Cause::Setup | Cause::NoTests | Cause::RedBase | Cause::TooLarge | Cause::Undone,
                _,
            )
            | (Cause::Asleep | Cause::GaveUp, _) => {
                return sim.comment(&format!("Go on, {}.", sim.journal.len())).unwrap();
            }
            (Cause::NoCi, _) if rng.bool() => return sim.comment("yes").unwrap(),
            (Cause::NoCi, _) => resumption.accept_without_ci = true,
            (Cause::Budget, _) => {
                (resumption.max_cost_usd, resumption.max_tokens) = (Some(1e6), Some(u64::MAX));
            }
            (Cause::Agent, _) => {
                let hire = |role| agent(&format!("{role}{}", sim.journal.len()));
                let agents = sim.session.charter().agents.iter().cloned();
                resumption.agents = Some(agents.chain(["writer", "judge"].map(hire)).collect());
            }
            (Cause::Toolchain, _) => sim.missing_toolchain = None,
            (Cause::Fault, _) => sim.host.is_down = false,
            (Cause::Rewritten, _) => sim.host.is_rewritten = false,
            (Cause::Checks, _) => (sim.host.ci, sim.host.cries_conflict) = (Ci::Works, false),
            (Cause::Closed, _) => sim.host.state = Some(PullState::Open),
            (Cause::Quota | Cause::NothingLeft, _) => {}
            (Cause::Branch, _) => unreachable!("only a look at the repository can show this"),
        }
        sim.resume(resumption).unwrap();
    }
}
