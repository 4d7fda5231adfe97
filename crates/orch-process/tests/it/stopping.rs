//! Children say when they are ready, so no test depends on how fast the machine is.

use std::fs::{self, File};
use std::future::ready;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use orch_process::{CancellationToken, Command, Ending, Launcher, wait_for_release};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::{kept, launchers};

/// A named pipe that every process of a tree holds open. It ends only when they are all gone.
struct Witness {
    dir: tempfile::TempDir,
    pipe: pipe::Receiver,
    /// Keeps the pipe from ending before the tree has opened it.
    _writer: File,
}

impl Witness {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("witness");
        nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let pipe = pipe::OpenOptions::new().open_receiver(&path).unwrap();
        Self { dir, pipe, _writer: File::create(path).unwrap() }
    }

    fn watch(&self, launcher: &Launcher, script: &str) -> Command {
        launcher.shell(format!("exec 3>witness; {script}")).current_dir(self.dir.path())
    }

    /// Waits for the script's `echo >&3`.
    async fn ready(&mut self) {
        self.pipe.read_u8().await.unwrap();
    }

    async fn assert_no_survivor(mut self) {
        drop(self._writer);
        let mut rest = Vec::new();
        let gone = tokio::time::timeout(Duration::from_secs(120), self.pipe.read_to_end(&mut rest));
        gone.await.expect("a process survived").unwrap();
    }
}

/// A child, a grandchild, and an orphan with no environment that ignores SIGTERM.
const STUBBORN: &str =
    "sleep 600 & (trap '' TERM; env -i /bin/sh -c 'echo >&3; exec sleep 600' &); sleep 600";

#[tokio::test]
async fn cancelling_leaves_no_survivor() {
    for launcher in launchers() {
        let mut witness = Witness::new();
        let token = CancellationToken::new();
        let running = tokio::spawn(witness.watch(&launcher, STUBBORN).cancel(token.clone()).run());
        witness.ready().await;
        token.cancel();
        assert_eq!(running.await.unwrap().unwrap().ending, Ending::Cancelled);
        witness.assert_no_survivor().await;
    }
}

#[tokio::test]
async fn dropping_leaves_no_survivor() {
    for launcher in launchers() {
        let mut witness = Witness::new();
        let running = tokio::spawn(witness.watch(&launcher, STUBBORN).run());
        witness.ready().await;
        running.abort();
        witness.assert_no_survivor().await;
    }
}

#[tokio::test]
async fn what_a_finished_child_leaves_running_is_stopped() {
    for launcher in launchers() {
        let witness = Witness::new();
        let output = witness.watch(&launcher, "sleep 600 & echo done").output().await.unwrap();
        assert_eq!((output.ending, output.stdout), (Ending::Exited(0), b"done\n".to_vec()));
        witness.assert_no_survivor().await;
    }
}

#[tokio::test]
async fn a_child_gets_sigterm_first_and_its_last_words_are_kept() {
    for launcher in launchers() {
        let token = CancellationToken::new();
        let script = "trap 'echo bye; exit' TERM; echo ready; while :; do sleep 1; done";
        let mut lines = Vec::new();
        let running = launcher.shell(script).cancel(token.clone()).lines(|line| {
            lines.push(line.bytes.to_vec());
            token.cancel();
        });
        running.await.unwrap();
        assert_eq!(lines, [&b"ready"[..], b"bye"]);
    }
}

#[tokio::test]
async fn a_cancelled_token_starts_nothing() {
    let token = CancellationToken::new();
    token.cancel();
    let command = Launcher::default().command("no-such-program").cancel(token);
    assert_eq!(command.run().await.unwrap().ending, Ending::Cancelled);
}

#[tokio::test]
async fn the_deadline_stops_even_a_chatty_child() {
    for launcher in launchers() {
        let command = launcher.command("yes").deadline(Duration::from_millis(50));
        assert_eq!(command.run().await.unwrap().ending, Ending::TimedOut);
    }
}

#[tokio::test]
async fn a_silent_child_lives_for_as_long_as_it_makes_progress() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let command = Launcher::default().shell("sleep 600").stall_timeout(Duration::from_millis(10));
    let command = command.progress_probe(move || ready(count.fetch_add(1, Ordering::SeqCst) < 3));
    assert_eq!(command.run().await.unwrap().ending, Ending::Stalled);
    assert_eq!(asked.load(Ordering::SeqCst), 4);
}

#[cfg(target_os = "linux")]
mod detached {
    use super::*;

    /// A double fork into a new session, which prints its id once it is there.
    const DAEMON: &str = "mkfifo up; (setsid sh -c 'echo $$ >up; exec sleep 600' &); cat up";

    #[tokio::test]
    async fn the_keeper_stops_a_daemon() {
        let witness = Witness::new();
        assert!(witness.watch(&kept(), DAEMON).run().await.unwrap().success());
        witness.assert_no_survivor().await;
    }

    #[tokio::test]
    async fn without_a_keeper_a_daemon_that_holds_the_pipes_does_not_hold_us() {
        let witness = Witness::new();
        let output = witness.watch(&Launcher::default(), DAEMON).output().await.unwrap();
        let daemon = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
        kill(Pid::from_raw(daemon), Signal::SIGKILL).unwrap();
    }

    #[tokio::test]
    async fn a_tool_in_its_own_session_is_stopped_with_its_parent() {
        for launcher in launchers() {
            let mut witness = Witness::new();
            let script = "setsid sh -c 'echo >&3; exec sleep 600' & wait";
            let running = tokio::spawn(witness.watch(&launcher, script).run());
            witness.ready().await;
            running.abort();
            witness.assert_no_survivor().await;
        }
    }
}

#[tokio::test]
async fn a_keeper_that_is_told_to_terminate_stops_its_tree_first() {
    let mut witness = Witness::new();
    // The keeper feeds the child only once it is listening for signals.
    let command = witness.watch(&kept(), "cat; echo $PPID >id; echo >&3; sleep 600").stdin("go");
    let running = tokio::spawn(command.run());
    witness.ready().await;
    kill(read_id(witness.dir.path()), Signal::SIGTERM).unwrap();
    assert!(!running.await.unwrap().unwrap().success());
    witness.assert_no_survivor().await;
}

/// This test runs itself again as the host that gets killed.
#[tokio::test]
async fn after_kill_9_the_hold_lasts_until_the_tree_is_gone() {
    if std::env::var_os("BE_THE_HOST").is_some() {
        fs::write("id", std::process::id().to_string()).unwrap();
        kept().hold("hold").shell(format!("exec 3>witness; {STUBBORN}")).run().await.unwrap();
        return;
    }
    let mut witness = Witness::new();
    let hold = witness.dir.path().join("hold");
    let host = Launcher::default().command(std::env::current_exe().unwrap());
    let host = host.arg("after_kill_9").env("BE_THE_HOST", "1").current_dir(witness.dir.path());
    let host = tokio::spawn(host.run());
    witness.ready().await;
    assert!(File::open(&hold).unwrap().try_lock().is_err());

    kill(read_id(witness.dir.path()), Signal::SIGKILL).unwrap();
    assert_eq!(host.await.unwrap().unwrap().ending, Ending::Signalled(9));
    wait_for_release(&hold).await.unwrap();
    witness.assert_no_survivor().await;
}

fn read_id(dir: &Path) -> Pid {
    Pid::from_raw(fs::read_to_string(dir.join("id")).unwrap().trim().parse().unwrap())
}
