//! The keeper: a small process between us and a child, which outlives us just long enough to stop
//! the child's whole tree.
//!
//! Its stdin is a socket, the lifeline, whose other end only we hold. An [`Order`] and the child's
//! input go down it, and a [`Report`] comes back once the tree is gone. Cancelling, dropping and
//! `kill -9` all look the same from the keeper's side: the lifeline closes.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::tree::{ROUND, Tree};

/// What to run. It is sent as one line of JSON, followed by the child's input.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) command_line: Vec<OsString>,
    pub(crate) hold: Option<OsString>,
    pub(crate) stdin_length: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Exited(i32),
    Signalled(i32),
    /// The child could not start, with this `errno`.
    NotStarted(i32),
    /// The keeper itself failed.
    Failed(String),
}

enum Event {
    /// The lifeline closed, or the keeper was asked to terminate.
    Stop,
    Ended(Report),
    /// The keeper has no child left. Under a subreaper, that proves that the tree is gone.
    Childless,
}

/// The body of the program named by [`crate::Launcher::keeper`]. It takes no arguments.
///
/// Call it before starting any thread or async runtime, and exit with what it returns: it reaps
/// every child of the process.
pub fn keeper_main() -> ExitCode {
    let served = io::stdin().as_fd().try_clone_to_owned().and_then(|stdin| {
        let mut lifeline = UnixStream::from(stdin);
        // Started by hand, there is no socket here and no order will come.
        lifeline.local_addr()?;
        let report = keep(lifeline.try_clone()?).unwrap_or_else(|e| Report::Failed(e.to_string()));
        lifeline.write_all(&serde_json::to_vec(&report)?)
    });
    if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Waits until no keeper [holds](crate::Launcher::hold) `file`.
pub async fn wait_for_release(file: impl Into<PathBuf>) -> io::Result<()> {
    let file = file.into();
    tokio::task::spawn_blocking(move || match File::open(file) {
        // Unlocking by hand also covers a copy of the descriptor in a child that is just starting.
        Ok(file) => file.lock().and_then(|()| file.unlock()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    })
    .await?
}

fn keep(lifeline: UnixStream) -> io::Result<Report> {
    let mut lifeline = BufReader::new(lifeline);
    let mut line = String::new();
    lifeline.read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    let mut input = vec![0; order.stdin_length];
    lifeline.read_exact(&mut input)?;
    let _held = order.hold.map(|file| hold(file.as_ref())).transpose()?;

    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    let (program, args) = order.command_line.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let stdin = if input.is_empty() { Stdio::null() } else { Stdio::piped() };
    let mut child = match Command::new(program).args(args).stdin(stdin).process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => return error.raw_os_error().map(Report::NotStarted).ok_or(error),
    };
    let leader = Pid::from_raw(child.id().cast_signed());

    // Blocked after the spawn and before the threads, because both would inherit the mask.
    let polite = SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]);
    polite.thread_block()?;
    let (events, inbox) = mpsc::channel();
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(&input));
    }
    stop_after(&events, move || drop(lifeline.read_to_end(&mut Vec::new())));
    stop_after(&events, move || _ = polite.wait());
    thread::spawn(move || reap(leader, &events));

    let mut tree = Tree::led_by(leader).with_our_orphans();
    let mut report = Report::Failed("the child could not be stopped".into());
    let mut childless = false;
    let mut event = inbox.recv().ok();
    loop {
        match event {
            // `Childless` follows at once unless something was left behind.
            Some(Event::Ended(ended)) => report = ended,
            Some(Event::Childless) => childless = true,
            Some(Event::Stop) | None => _ = tree.signal(),
        }
        if childless || tree.given_up() {
            break;
        }
        event = inbox.recv_timeout(ROUND).ok();
    }
    if cfg!(not(target_os = "linux")) {
        // With no subreaper, orphans are not our children, so being childless proves nothing.
        tree.stop();
    }
    Ok(report)
}

fn hold(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::options().create(true).append(true).open(path)?;
    file.lock_shared()?;
    Ok(file)
}

fn stop_after(events: &Sender<Event>, wait: impl FnOnce() + Send + 'static) {
    let events = events.clone();
    thread::spawn(move || {
        wait();
        events.send(Event::Stop)
    });
}

fn reap(leader: Pid, events: &Sender<Event>) -> Result<(), mpsc::SendError<Event>> {
    loop {
        match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid == leader => {
                events.send(Event::Ended(Report::Exited(code)))?;
            }
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == leader => {
                events.send(Event::Ended(Report::Signalled(signal as i32)))?;
            }
            Err(Errno::ECHILD) => return events.send(Event::Childless),
            _ => {}
        }
    }
}
