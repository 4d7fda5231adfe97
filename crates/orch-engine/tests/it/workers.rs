//! Jobs on workers that share only a git remote, behind a queue that hands each job to all of them.

use std::{
    fs,
    num::NonZero,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::join_all;
use orch_core::{
    plan::{Plan, Task},
    session::{SessionRecord, Status},
};
use orch_engine::{
    CancellationToken, Orch, Setup,
    clean::clean,
    progress::Progress,
    session::{
        self, SessionError, Start, Steer, Work,
        workers::{Ending, JobKey, Pulse, Queue, Ticket, Worker, WorkersError},
    },
    settings::Settings,
};
use orch_testkit::{
    cli::{World, approval},
    repo::TestRepo,
};

/// The worst queue that there may be: all workers get each job at once, and then once more.
#[derive(Default)]
struct Careless {
    workers: Mutex<Vec<Arc<Worker>>>,
}

#[async_trait]
impl Queue for Careless {
    async fn check(&self) -> Result<(), WorkersError> {
        Ok(())
    }

    async fn run(&self, _: &str, ticket: &Ticket, _: Duration) -> Result<Ending, WorkersError> {
        let (workers, never) = (self.workers.lock().unwrap().clone(), CancellationToken::new());
        let slots: Vec<_> = workers.iter().map(|worker| worker.claim().unwrap()).collect();
        for _ in 0..2 {
            for ending in join_all(slots.iter().map(|slot| slot.run(ticket, &never))).await {
                assert_eq!(ending, Ok(Ending::Delivered));
            }
        }
        Ok(Ending::Delivered)
    }

    async fn pulse(&self, _: &JobKey) -> Result<Option<Pulse>, WorkersError> {
        Ok(None)
    }

    async fn stop(&self, _: &JobKey) -> Result<(), WorkersError> {
        Ok(())
    }

    async fn serve(&self, worker: Arc<Worker>, _: &CancellationToken) -> Result<(), WorkersError> {
        self.workers.lock().unwrap().push(worker);
        Ok(())
    }
}

struct Team {
    driver: World,
    remote: TestRepo,
    queue: Arc<Careless>,
}

impl Team {
    fn new() -> Self {
        let driver = World::new("orch");
        let team = Self { remote: driver.repo.bare_remote("jobs"), driver, queue: Arc::default() };
        team.equip(&team.driver, "exit 1");
        team
    }

    fn equip(&self, world: &World, script: &str) {
        world.settings(&format!("[executor]\nkind = 'temporal'\nremote = '{}'", self.remote.url()));
        world.agent_with("writer", "vendor = 'writers'\nroles = ['implement']", script);
        world.reviewer("critic", &approval());
    }

    fn setup(&self, world: &World) -> Setup {
        let mut setup = Setup::new(world.scratch("orch"), world.repo.path());
        let file = world.home().join(".config/orch/config.toml");
        setup.settings = Settings::load(Some(&file), None, None).unwrap();
        let variables = [("HOME", world.home()), ("PATH", world.scratch("bin"))];
        setup.launcher = setup.launcher.env_clear().envs(variables).env("GIT_CONFIG_NOSYSTEM", "1");
        setup.queue = Some(self.queue.clone());
        setup
    }

    async fn orch(&self) -> Orch {
        Orch::open(self.setup(&self.driver)).await.unwrap()
    }

    /// Adds a worker whose writer runs `script`.
    async fn hire(&self, script: &str) -> World {
        let world = World::new("orch");
        self.equip(&world, script);
        let orch = Orch::open(self.setup(&world)).await.unwrap();
        let (name, jobs) = (Some("w".to_owned()), NonZero::new(4).unwrap());
        let worker = Worker::open(&orch, name, jobs, &Progress::default()).await.unwrap();
        worker.serve(&CancellationToken::new()).await.unwrap();
        world
    }

    fn file(&self, session: &SessionRecord, path: &str) -> String {
        self.driver.repo.git(["show", &format!("{}:{path}", session.branch.as_ref().unwrap())])
    }
}

async fn run(orch: &Orch) -> Result<SessionRecord, SessionError> {
    let plan = Plan { goal: None, tasks: vec![Task::new("x".parse().unwrap(), "Please do x.")] };
    let start = Start::new(Work::Plan(plan), orch.policy().unwrap());
    session::start(orch, start, &Progress::default(), &CancellationToken::new()).await
}

#[tokio::test]
async fn of_overlapping_attempts_the_first_wins_and_a_later_one_costs_nothing() {
    let team = Team::new();
    let wait = format!(
        "until git -C {} for-each-ref --format='%(parent) %(refname)' | grep -q '^[0-9a-f].*/result'
         do sleep 0.1; done",
        team.remote.path().display()
    );
    let begun = team.driver.scratch("shared").join("begun").display().to_string();
    let slow = team.hire(&format!("touch {begun}; {wait}; echo slow >x.txt")).await;
    let fast = format!("until [ -e {begun} ]; do sleep 0.1; done; echo fast >x.txt");
    let fast = team.hire(&fast).await;

    let session = run(&team.orch().await).await.unwrap();

    assert_eq!((session.status, team.file(&session, "x.txt").as_str()), (Status::Done, "fast"));
    let turns = [&slow, &fast, &team.driver].map(|world| world.prompts("writer").len());
    assert_eq!(turns, [1, 1, 0]);
}

#[tokio::test]
async fn transcripts_and_logs_come_home_and_clean_removes_only_its_own_refs() {
    let team = Team::new();
    team.driver.settings("[gates]\nintegration_test_command = 'cat x.txt'");
    team.driver.repo.git(["push", "-q", "jobs", "HEAD:refs/orch/other/queue/0000/order"]);
    team.driver.repo.write_script(".git/hooks/pre-push", "exit 1");
    let _worker = team.hire("echo written >x.txt; echo spoken").await;
    let orch = team.orch().await;

    let session = run(&orch).await.unwrap();

    let folder = orch.store().folder_of(&session.id);
    let mut files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let transcript = files.find(|path| path.to_str().unwrap().ends_with("implement.transcript"));
    assert!(fs::read_to_string(transcript.unwrap()).unwrap().contains("spoken"));
    let log = session.gates[0].log.as_ref().unwrap();
    assert!(log.starts_with(folder.to_str().unwrap()), "{log}");
    assert!(fs::read_to_string(log).unwrap().contains("written"));

    clean(&orch, &Progress::default()).await.unwrap();
    let left = team.remote.git(["for-each-ref", "--format=%(refname)"]);
    assert_eq!(left, "refs/orch/other/queue/0000/order");
    assert_eq!(team.file(&session, "x.txt"), "written");
}

#[tokio::test]
async fn copied_files_are_the_workers_own_and_a_missing_one_is_named() {
    let team = Team::new();
    team.driver.settings("[workspace]\ncopy = ['.env']");
    let _worker = team.hire("cut -d= -f2 .env >x.txt").await;
    let orch = team.orch().await;

    let blocked = run(&orch).await.unwrap();
    let said = serde_json::to_string(&blocked).unwrap();
    let path = said.split("on w: `workspace.copy` needs ").nth(1).expect(&said);
    fs::write(path.split(';').next().unwrap(), "COLOUR=blue").unwrap();
    let resume =
        Steer::Resume { skip: Vec::new(), accept_without_ci: false, gates: Default::default() };
    let (progress, cancel) = Default::default();
    let session = session::steer(&orch, &blocked.id, resume, &progress, &cancel).await.unwrap();

    assert_eq!(team.file(&session, "x.txt"), "blue");
}

#[tokio::test]
async fn a_toolchain_that_the_workers_lack_is_never_a_pass() {
    let team = Team::new();
    team.driver.settings("[gates]\nintegration_test_command = 'absent-tool'");
    let _worker = team.hire("echo x >x.txt").await;

    let session = run(&team.orch().await).await.unwrap();

    let said = serde_json::to_string(&session.halts).unwrap();
    assert_eq!(session.status, Status::Blocked);
    assert!(said.contains("absent-tool"), "{said}");
}

#[tokio::test]
async fn what_cannot_work_is_refused_before_a_session_starts() {
    let team = Team::new();
    let refusal =
        async |setup| run(&Orch::open(setup).await.unwrap()).await.unwrap_err().to_string();

    let mut without_queue = team.setup(&team.driver);
    without_queue.queue = None;
    assert!(refusal(without_queue).await.contains("built without Temporal"));

    fs::remove_dir_all(team.remote.path()).unwrap();
    assert!(refusal(team.setup(&team.driver)).await.contains("cannot push to `executor.remote`"));

    team.driver.repo.write("art/.gitattributes", "*.png filter=lfs\r\n").commit("Use LFS");
    assert!(refusal(team.setup(&team.driver)).await.contains("Git LFS"));
}
