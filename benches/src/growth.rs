//! Large inputs, each at one size and at ten times that.

use orch_testkit::repo::TestRepo;

use crate::{
    inputs::{self, PLAN_AND_WRITE},
    measure::Cost,
    peers::Model,
    reviews::review,
    sessions::second_session,
    stage::{Stage, WRITE, given},
    table::{self, growth},
};

const IN_A_REPOSITORY: [&str; 6] = [
    "`review` of one file, with no workspace yet",
    "`review` of one file",
    "`run` of one task, with no writer's workspace yet",
    "`run` of one task",
    "`gates --list`",
    "`clean`",
];

pub(crate) fn run() {
    table::growths();
    growth(["`review`", "`show --format html`", "`diff`"], 20_000, "changed lines", |lines| {
        let mut stage = Stage::empty().import(&inputs::change(lines), "feature");
        let _model = Model::serving(&mut stage);
        stage.settings("[review]\nmax_parts = 500");
        [review(&stage), stage.orch("show --format html"), stage.orch("diff")].map(|run| run.cost())
    });
    growth(IN_A_REPOSITORY, 3_000, "files", |files| {
        in_a_repository(&Stage::empty().import(&inputs::tree(files), "main").crew(WRITE))
    });
    growth(["`review` of the oldest branch", "`run` of two tasks"], 10_000, "commits", |commits| {
        let stage = Stage::empty().import(&inputs::history(commits), "main").crew(WRITE);
        [review(&stage).cost(), stage.tasks(2).cost()]
    });
    growth(["`run`", "`show --format html`"], 20, "tasks", |tasks| {
        let stage = Stage::small().crew(WRITE);
        [stage.tasks(tasks).cost(), stage.orch("show --format html").cost()]
    });
    growth(["`show`", "`log`"], 10_000, "events", |events| {
        let stage = Stage::small().crew(PLAN_AND_WRITE);
        inputs::journal(&stage, events);
        [stage.orch("show").cost(), stage.orch("log").cost()]
    });
    growth(["`gates`, passing", "`gates`, failing"], 100, "MB printed", |megabytes| {
        [0, 1].map(|code| {
            let stage = Stage::small();
            let line = "test orders::totals::rounds_half_up ... ok";
            let test = format!("yes {line} | head -c {megabytes}MB; exit {code}");
            stage.settings(&format!("[gates]\nintegration_test_command = '{test}'"));
            stage.orch("gates").exits(code).cost()
        })
    });
    growth(["`run`, whose agent prints one line"], 10, "MB", |megabytes| {
        let script = format!("head -c {megabytes}MB /dev/zero | tr '\\0' x; {WRITE}");
        [Stage::small().crew(&script).tasks(1).cost()]
    });
    real_repository();
}

fn real_repository() {
    let source = given("ORCH_BENCH_REPO");
    if source.as_os_str().is_empty() {
        return;
    }
    let stage = Stage::cloned(|folder| {
        let clone = ["clone", "--quiet", "--shared"].map(AsRef::as_ref);
        TestRepo::new().git(clone.into_iter().chain([&*source, folder]));
    });
    let stage = stage.crew(WRITE);
    // Installing its packages is not orch's own cost, and would need the network.
    stage.settings("[workspace]\nsetup = ''");
    stage.repo.config("user.name", "Test").config("user.email", "test@example.com");
    let files = format!("{} real files", stage.repo.git(["ls-files"]).lines().count());

    table::header(&[&format!("Work, in {files}"), "Cost"]);
    for (work, cost) in IN_A_REPOSITORY.into_iter().zip(in_a_repository(&stage)) {
        table::row(&[work, &cost.to_string()]);
    }
    table::comparisons();
    second_session(&stage, &files);
}

/// The costs of [`IN_A_REPOSITORY`].
fn in_a_repository(stage: &Stage) -> [Cost; 6] {
    let review = |text| {
        stage.repo.write("new.py", text);
        stage.orch("review --base HEAD").says("approve").cost()
    };
    let [first, second] = ["one = 1\n", "two = 2\n"].map(review);
    stage.repo.remove("new.py");
    let [cold, warm] = [(); 2].map(|()| stage.tasks(1).cost());
    [first, second, cold, warm, stage.orch("gates --list").cost(), stage.orch("clean").cost()]
}
