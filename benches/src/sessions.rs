//! A session, beside takt, beside its own critical path, and beside plain worktrees.

use crate::{
    inputs,
    measure::{Cost, side_by_side},
    peers,
    stage::{Stage, WRITE},
    table::{self, Comparison},
};

/// Each task sleeps for the seconds in its id. The longest chain is `a`, `b`, `c`.
const UNEVEN_PLAN: &str =
    "k-1:a-1,f-2 j-4 f-2 g-2:f-2 h-2:g-2 i-2:h-2 d-6 e-2:d-6 a-1 b-5:a-1 c-3:b-5";
const CRITICAL_PATH: Cost = Cost { seconds: 9.0, mib: 0.0 };

pub(crate) fn run() {
    table::comparisons();
    let [orch, takt] = side_by_side(
        3,
        [&|| Stage::small().crew(WRITE).tasks(8).cost(), &|| {
            peers::takt(&mut Stage::small(), 8).cost()
        }],
    );
    Comparison::time(orch, takt).print("Eight instant tasks: time", "takt", 0.1);
    Comparison::memory(orch, takt).print("Eight instant tasks: memory", "takt", 0.25);

    let stage = Stage::small().crew(&format!("sleep ${{ORCH_TASK#*-}}; {WRITE}"));
    let uneven = stage.session(UNEVEN_PLAN.split(' ')).time();
    Comparison::time(uneven, CRITICAL_PATH).print("Eleven uneven tasks", "critical path", 1.1);

    let stage = Stage::empty().import(&inputs::tree(8_000), "main").crew(WRITE);
    second_session(&stage, "8000 files");
}

/// A session of four tasks that finds the workspaces of an earlier one. Without a pool it would
/// need at least a worktree for each task, and one to integrate them in.
pub(crate) fn second_session(stage: &Stage, repository: &str) {
    const TASKS: usize = 4;
    let plain_worktrees = || {
        for command in ["add --detach", "remove --force"] {
            for worktree in 0..=TASKS {
                stage.program("git", &format!("worktree {command} ../plain-{worktree}")).output();
            }
        }
    };
    stage.tasks(TASKS).output();
    let [orch, git] =
        side_by_side(3, [&|| stage.tasks(TASKS).time(), &|| Cost::of(plain_worktrees).0]);
    let work = format!("A second session of four tasks, {repository}");
    Comparison::time(orch, git).print(&work, "five plain worktrees", 1.0 / 3.0);
}
