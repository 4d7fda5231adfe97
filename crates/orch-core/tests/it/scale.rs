//! Large plans, and how close the schedule comes to the best there is.

use std::{collections::HashMap, num::NonZero};

use fastrand::Rng;
use orch_core::session::{Lane, Status, Work};

use crate::sim::{Setup, Sim, task};

/// A plan of uneven tasks in uneven chains.
struct Uneven {
    sim: Sim,
    /// The longest chain and the sum of all tasks, in seconds.
    critical_path: i64,
    work: i64,
}

/// Writing takes from 1 to 20 minutes, a review 1 minute, and any other job 2 seconds.
fn uneven(seed: u64, tasks: usize, slots: u32) -> Uneven {
    let mut rng = Rng::with_seed(seed);
    let (mut rows, mut ends, mut writing) = (Vec::new(), Vec::new(), HashMap::new());
    let mut work = 0;
    for task in 0..tasks {
        let after: Vec<_> = (0..rng.usize(..3).min(task)).map(|_| rng.usize(..task)).collect();
        let seconds = rng.i64(60..=1200);
        work += seconds + 60;
        ends.push(after.iter().map(|&it| ends[it]).max().unwrap_or(0) + seconds + 60);
        writing.insert(Lane::Task(format!("t{task}").parse().unwrap()), seconds);
        let after: Vec<_> = after.iter().map(|it| format!("t{it}")).collect();
        rows.push(format!("t{task}: {}", after.join(" ")));
    }
    let slots = NonZero::new(slots).unwrap();
    let mut sim = Sim::new(Setup::new(rows).with(|it| it.session.max_parallel = slots));
    sim.pace = Box::new(move |job| match job.work {
        Work::Write(_) => writing.get(&job.lane).copied().unwrap_or(60),
        Work::Review(_) => 60,
        _ => 2,
    });
    Uneven { sim, critical_path: ends.into_iter().max().unwrap(), work }
}

#[test]
fn with_slots_to_spare_only_the_merge_its_comparison_and_its_gates_add_to_the_critical_path() {
    for seed in 0..20 {
        let Uneven { mut sim, critical_path, .. } = uneven(seed, 30, 30);
        assert_eq!((sim.run(), sim.clock), (Status::Done, critical_path + 6));
    }
}

#[test]
fn with_few_slots_200_tasks_end_within_a_tenth_of_the_least_possible_time() {
    let Uneven { mut sim, critical_path, work } = uneven(0, 200, 8);
    assert_eq!(sim.run(), Status::Done);
    let least = critical_path.max(work / 8);
    assert!(sim.clock * 10 <= least * 11, "{} s, against {least} s", sim.clock);
}

#[test]
fn a_clash_among_1000_tasks_on_100_workers_takes_a_logarithm_of_gate_runs() {
    let Uneven { mut sim, .. } = uneven(0, 1000, 100);
    sim.repo.plant_defect("test", vec![task("t600"), task("t999")]);
    assert_eq!(sim.run(), Status::Done);
    assert_eq!(sim.record().culprits, [["t600", "t999"].map(|id| id.parse().unwrap())]);
    let runs = sim.jobs().filter(|job| matches!(job.work, Work::Gates { .. })).count();
    assert!(runs <= 2 * 10 + 4, "{runs} runs");
}

/// The estimate in `docs/workers.md`, where the cost of carrying a job is measured.
#[test]
fn carrying_each_job_to_a_worker_adds_under_a_hundredth_to_1000_tasks_on_100_workers() {
    const CARRYING: i64 = 2;
    let Uneven { mut sim, critical_path, work } = uneven(0, 1000, 100);
    let mut pace = sim.pace;
    sim.pace = Box::new(move |job| pace(job) + CARRYING);
    assert_eq!(sim.run(), Status::Done);
    let figures = format!("{} s; the longest chain {critical_path} s; work {work} s", sim.clock);
    assert!(work / 100 < critical_path, "{figures}");
    assert!(sim.clock * 100 <= critical_path * 101, "{figures}");
}
