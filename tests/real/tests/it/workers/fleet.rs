//! A Temporal server, a driver, and workers that share nothing but it and a git remote.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
    process::{Child, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

use orch_testkit::{
    cli::{Invocation, Running, World, approval, say, wait_until},
    repo::TestRepo,
};
use serde_json::{Value, json};

use crate::{given, tool};

/// Below the ports that the system hands out, so that none is taken while its server is stopped.
static NEXT_PORT: AtomicU16 = AtomicU16::new(24_000);

const WRITER: &str = "vendor = 'writers'\nmodel = 'one'\nroles = ['implement']";
const CRITIC: &str = "vendor = 'critics'\nroles = ['review']";

pub(super) struct Fleet {
    pub(super) driver: World,
    pub(super) remote: TestRepo,
    server: Option<Child>,
    port: u16,
    heartbeat_timeout: &'static str,
}

/// A machine with `orch worker` running on it.
pub(super) struct Machine {
    pub(super) process: Running,
    pub(super) world: World,
}

impl Fleet {
    /// A fleet that is slow to give up on a worker, so that a busy machine causes no second attempt.
    pub(super) fn new() -> Self {
        Self::with_heartbeat_timeout("60s")
    }

    pub(super) fn with_heartbeat_timeout(heartbeat_timeout: &'static str) -> Self {
        let mut ports = std::iter::repeat_with(|| NEXT_PORT.fetch_add(1, Ordering::Relaxed));
        let port = ports.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
        let driver = World::new(given("ORCH_TEST_BINARY"));
        let remote = driver.repo.bare_remote("jobs");
        let mut fleet =
            Self { driver, remote, server: None, port: port.unwrap(), heartbeat_timeout };
        fleet.start_server();
        let (address, settings) = (fleet.address(), fleet.settings());
        fleet.driver.env("TEMPORAL_ADDRESS", address).settings(&settings);
        // The driver has neither program.
        for (name, table) in [("writer", WRITER), ("critic", CRITIC)] {
            let table =
                format!("[agents.{name}]\nadapter = 'command'\ncommand = ['absent']\n{table}");
            fleet.driver.settings(&table);
        }
        fleet
    }

    pub(super) fn start_server(&mut self) {
        let mut server = self.driver.command(tool("temporal"));
        server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        server.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        server.arg("--port").arg(self.port.to_string());
        server.arg("--db-filename").arg(self.driver.scratch("temporal").join("db"));
        server.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        self.server = Some(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the server is ready", || {
            let mut list = self.driver.command(tool("temporal"));
            list.args(["workflow", "count", "--address", &self.address()]);
            list.output().unwrap().status.success()
        });
    }

    pub(super) fn kill_server(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().and_then(|()| server.wait()).unwrap();
        }
    }

    /// Starts a worker with one slot, whose writer runs `script` and whose critic approves.
    pub(super) fn worker(&self, name: &str, script: &str) -> Machine {
        self.worker_with(name, |world| self.hire(world, name, script))
    }

    pub(super) fn worker_with(&self, name: &str, equip: impl FnOnce(&World)) -> Machine {
        let mut world = World::new(given("ORCH_TEST_BINARY"));
        equip(world.env("TEMPORAL_ADDRESS", self.address()).settings(&self.settings()));
        let nowhere = world.scratch("nowhere").display().to_string();
        let process = world.orch(["-C", &nowhere, "worker", "--jobs", "1", "--name", name]).spawn();
        Machine { process, world }
    }

    /// Adds both agents to `world`. The writer notes the start and the end of each turn in the trace,
    /// and between the two it waits for as long as [`Fleet::hold`] holds this machine.
    pub(super) fn hire(&self, world: &World, name: &str, script: &str) {
        let (trace, hold) = (self.path("trace"), self.path(name));
        let (trace, hold) = (trace.display(), hold.display());
        let script = format!(
            "{script}\necho \"begin $ORCH_TASK on {name}\" >>{trace}
             while [ -e {hold} ]; do sleep 0.1; done
             echo \"end $ORCH_TASK on {name}\" >>{trace}"
        );
        world.agent_with("writer", WRITER, &script).agent_with("critic", CRITIC, &say(&approval()));
    }

    pub(super) fn hold(&self, worker: &str) {
        fs::write(self.path(worker), "").unwrap();
    }

    pub(super) fn release(&self, worker: &str) {
        fs::remove_file(self.path(worker)).unwrap();
    }

    pub(super) fn trace(&self) -> Vec<String> {
        let trace = fs::read_to_string(self.path("trace")).unwrap_or_default();
        trace.lines().map(str::to_owned).collect()
    }

    pub(super) fn await_trace(&self, line: &str) {
        wait_until(line, || self.trace().iter().any(|traced| traced == line));
    }

    /// The refs on the remote whose names end with `suffix`.
    pub(super) fn refs(&self, suffix: &str) -> usize {
        self.remote.git(["for-each-ref"]).lines().filter(|line| line.ends_with(suffix)).count()
    }

    /// A file on the session's head.
    pub(super) fn file(&self, session: &Value, path: &str) -> String {
        self.driver.repo.git(["show", &format!("{}:{path}", session["head"].as_str().unwrap())])
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn settings(&self) -> String {
        let (remote, timeout) = (self.remote.url(), self.heartbeat_timeout);
        format!(
            "[executor]\nkind = 'temporal'\nremote = '{remote}'\nheartbeat_timeout = '{timeout}'"
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.driver.scratch("shared").join(name)
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.kill_server();
    }
}

/// `orch run` on a plan of `tasks`, each written `id` or `id:after,after`.
pub(super) fn run(world: &World, tasks: &str, flags: &[&str]) -> Invocation {
    let task = |text: &str| {
        let (id, after) = text.split_once(':').unwrap_or((text, ""));
        let after: Vec<_> = after.split_terminator(',').collect();
        json!({"id": id, "prompt": format!("Please do {id}."), "after": after})
    };
    let path = world.scratch("plans").join("plan.json");
    let tasks: Vec<_> = tasks.split(' ').map(task).collect();
    fs::write(&path, json!({"tasks": tasks}).to_string()).unwrap();
    world.orch([&["run", "--format", "json", "--plan", path.to_str().unwrap()], flags].concat())
}
