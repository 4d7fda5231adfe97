//! A repository and a home folder of their own, for one measurement.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    ops::Deref,
    path::{Path, PathBuf},
};

use orch_engine::store::Store;
use orch_testkit::{
    cli::{World, approval, find_tool},
    repo::TestRepo,
};
use serde_json::{Value, json};

use crate::measure::Run;

/// A writer's script that does each task by writing a file.
pub(crate) const WRITE: &str = "echo done >$ORCH_TASK.txt";

/// A [`World`], with ways to fill its repository and to run programs in it.
pub(crate) struct Stage(pub(crate) World);

impl Stage {
    /// Its repository has no commit yet.
    pub(crate) fn empty() -> Self {
        Self::around(World::with_repo(orch(), TestRepo::new()))
    }

    /// Its repository has one file.
    pub(crate) fn small() -> Self {
        Self::around(World::new(orch()))
    }

    /// Its repository is the clone that `clone` makes.
    pub(crate) fn cloned(clone: impl FnOnce(&Path)) -> Self {
        Self::around(World::with_clone(orch(), clone))
    }

    fn around(mut world: World) -> Self {
        for tool in ["node", "time", "yes"] {
            world.allow(find_tool(tool).unwrap_or_else(|| panic!("{tool} is not installed")));
        }
        let home = world.scratch("orch-home");
        world.env("ORCH_HOME", home);
        Self(world)
    }

    /// Adds a writer that runs `script`, a reviewer that approves, and a test that passes.
    pub(crate) fn crew(self, script: &str) -> Self {
        self.hire("writer", "'plan', 'implement'", script);
        self.hire("critic", "'review'", &format!("echo '{}'", approval()));
        self.settings("[gates]\nintegration_test_command = 'true'");
        self
    }

    /// Adds an agent. Unlike a test's, it starts no further process to keep its prompt.
    pub(crate) fn hire(&self, name: &str, roles: &str, script: &str) {
        let command = json!(["sh", "-c", script]);
        self.settings(&format!(
            "[agents.{name}]\nadapter = 'command'\nroles = [{roles}]\ncommand = {command}"
        ));
    }

    /// Takes in the output of [`crate::inputs`], and checks `branch` out.
    pub(crate) fn import(self, commits: &str, branch: &str) -> Self {
        let stream = self.scratch("inputs").join("commits");
        fs::write(&stream, commits).expect("room for the commits");
        let mut git = self.command("git");
        git.args(["fast-import", "--quiet"]).stdin(File::open(stream).expect("the commits"));
        Run::new(git).output();
        self.repo.git(["checkout", "--quiet", "--force", branch]);
        self
    }

    /// orch, with the words of `args`.
    pub(crate) fn orch(&self, args: &str) -> Run {
        self.program(orch(), args)
    }

    pub(crate) fn program(&self, program: impl AsRef<OsStr>, args: &str) -> Run {
        let mut command = self.command(program);
        command.args(args.split_whitespace());
        Run::new(command)
    }

    /// `orch run` on a plan of `tasks`, each written `id` or `id:after,after`.
    pub(crate) fn session(&self, tasks: impl IntoIterator<Item: AsRef<str>>) -> Run {
        let task = |text: &str| {
            let (id, after) = text.split_once(':').unwrap_or((text, ""));
            let after: Vec<_> = after.split_terminator(',').collect();
            json!({"id": id, "prompt": format!("Do {id}."), "after": after})
        };
        let tasks: Vec<Value> = tasks.into_iter().map(|text| task(text.as_ref())).collect();
        let plan = json!({"tasks": tasks}).to_string();
        fs::write(self.scratch("inputs").join("plan.json"), plan).expect("room for the plan");
        self.orch("run --plan ../inputs/plan.json")
    }

    /// `orch run` on `count` tasks that do not wait for each other.
    pub(crate) fn tasks(&self, count: usize) -> Run {
        let done = format!("{count} of {count} task");
        self.session((0..count).map(|task| format!("t{task}"))).says(done)
    }

    pub(crate) fn store(&self) -> Store {
        Store::open(&self.scratch("orch-home")).expect("the store")
    }
}

impl Deref for Stage {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

/// A path that `benches/run` has put in the variable `name`.
pub(crate) fn given(name: &str) -> PathBuf {
    env::var_os(name).expect("the benchmarks are started by benches/run").into()
}

fn orch() -> PathBuf {
    given("ORCH_BENCH_BINARY")
}
