//! Detection on made-up trees, and running on real folders with `sh` alone.

mod detect;
mod endings;
mod run;
mod shell;
mod weaken;
mod workspace;

use std::{fs, path::Path};

use orch_core::{gate::GateResult, policy::GatePolicy, session::Scope};
use orch_gates::{Files, Runner, select};
use orch_process::{CancellationToken, Launcher};
use tempfile::TempDir;

/// A tree of empty files, but for those written as `path=text`.
fn tree(entries: &[&str]) -> Files {
    entries.iter().map(|entry| entry.split_once('=').unwrap_or((entry, ""))).collect()
}

fn command(text: &str) -> GatePolicy {
    GatePolicy { integration_test_command: Some(text.into()), ..GatePolicy::default() }
}

/// A checkout in a temporary folder, and a runner for it.
struct Bench {
    temp: TempDir,
    runner: Runner,
}

impl Bench {
    fn new() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let runner = Runner {
            launcher: Launcher::default(),
            dir: temp.path().join("checkout"),
            tree: "1".repeat(40).parse().unwrap(),
            logs: temp.path().join("logs"),
            policy: GatePolicy::default(),
            cancel: CancellationToken::new(),
        };
        fs::create_dir(&runner.dir).unwrap();
        Self { temp, runner }
    }

    fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.runner.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.runner.dir.join(path)).unwrap()
    }

    /// Runs the first gate of `files` under `policy`.
    async fn run(&self, policy: GatePolicy, base: &Files, files: &Files) -> GateResult {
        let gates = select(&policy, &Scope::Integration, base, files).unwrap();
        Runner { policy, ..self.runner.clone() }.run(&gates[0]).await.unwrap()
    }

    async fn test(&self, policy: GatePolicy) -> GateResult {
        self.run(policy, &Files::default(), &Files::default()).await
    }
}
