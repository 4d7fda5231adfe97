//! How a session's time falls with more workers: `scripts/test-real scaling --ignored --nocapture`.

use std::time::Instant;

use super::{Fleet, WRITE, run};

const TASKS: u32 = 32;
const TURN_SECONDS: u32 = 15;

#[test]
#[ignore = "a benchmark, which takes over ten minutes"]
#[expect(clippy::print_stdout, reason = "the figures are its result")]
fn one_worker_and_four() {
    let [one, four] = [1, 4].map(|workers| {
        let seconds = time(workers);
        let idle = seconds * f64::from(workers) / f64::from(TASKS) - f64::from(TURN_SECONDS);
        println!("{workers} workers: {seconds:.1} s; {idle:.2} s of a worker for each task, beyond its turn");
        seconds
    });
    println!("{:.2} times as fast", one / four);
}

fn time(workers: u32) -> f64 {
    let fleet = Fleet::new();
    let script = format!("sleep {TURN_SECONDS}; {WRITE}");
    let _workers: Vec<_> = (0..workers).map(|n| fleet.worker(&format!("w{n}"), &script)).collect();
    let tasks: Vec<_> = (0..TASKS).map(|n| format!("t{n}")).collect();

    let began = Instant::now();
    run(&fleet.driver, &tasks.join(" "), &["--jobs", &TASKS.to_string(), "--quiet"]).exits(0);
    began.elapsed().as_secs_f64()
}
