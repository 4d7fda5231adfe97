//! Seeded sessions with agents that do random ordinary things. Each result is compared with one
//! that plain git and `sh` work out, with no code of orch's.
//!
//! `ORCH_TEST_CASES=200` runs more cases, and `ORCH_TEST_SEED=7` runs only that one.

mod agent;
mod gates;
mod project;
mod repository;
mod work;

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
    thread,
};

use fastrand::Rng;

use super::*;

const DEFAULT_CASES: u64 = 6;

/// One seeded case: its random choices, what was done, and what was found wrong.
struct Case {
    seed: u64,
    random: Rng,
    log: Vec<String>,
    faults: Vec<String>,
}

impl Case {
    /// Runs a session of one task, in which the agent takes `steps` random `actions`.
    fn session(
        &mut self,
        world: &World,
        actions: &[agent::Actions],
        steps: usize,
        flags: &[&str],
    ) -> Value {
        let script = agent::script(&mut self.random, actions, steps);
        self.log.push(format!("orch run {flags:?}, with this agent:\n{script}"));
        agent::install(world, &script);

        let flags = [&["--format", "json", "--test", project::TEST], flags].concat();
        let outcome = run(world, "x", &flags).spawn().wait();

        self.log.push(outcome.stderr.clone());
        for action in agent::failed_actions(world) {
            self.faults.push(format!("the agent could not run `{action}`"));
        }
        let session = outcome.json();
        if session["tasks"][0]["status"] != "approved" {
            self.faults.push(format!("the task is {}", session["tasks"][0]["status"]));
        }
        session
    }
}

/// Runs `property` for each seed, on every core, and fails if any case has a fault.
fn check(property: fn(&mut Case)) {
    let number = |name| env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let seeds = Mutex::new(match number("ORCH_TEST_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("ORCH_TEST_CASES").unwrap_or(DEFAULT_CASES),
    });
    let next_seed = || seeds.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let case = run_case(seed, property);
                    if !case.faults.is_empty() {
                        failed.lock().unwrap().push(case);
                    }
                }
            });
        }
    });

    let mut failed = failed.into_inner().unwrap();
    failed.sort_by_key(|case| case.seed);
    let Some(first) = failed.first() else { return };
    let faults: Vec<_> = failed
        .iter()
        .flat_map(|case| case.faults.iter().map(|fault| format!("seed {}: {fault}", case.seed)))
        .collect();
    panic!(
        "{} cases failed:\n{}\n\nORCH_TEST_SEED={} repeats the first:\n{}",
        failed.len(),
        faults.join("\n"),
        first.seed,
        first.log.join("\n"),
    );
}

fn run_case(seed: u64, property: fn(&mut Case)) -> Case {
    let mut case = Case { seed, random: Rng::with_seed(seed), log: vec![], faults: vec![] };
    if catch_unwind(AssertUnwindSafe(|| property(&mut case))).is_err() {
        case.faults.push("the case panicked; its message is above".into());
    }
    case
}
