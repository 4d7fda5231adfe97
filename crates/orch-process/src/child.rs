//! A running child, on its own or under a keeper.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;

use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::keeper::{Order, Report};
use crate::stream::Stream;
use crate::tree::Tree;
use crate::{Command, Ending, Error};

pub(crate) struct Child {
    process: tokio::process::Child,
    /// Dropping it stops the tree. `None` once that has been seen to.
    leash: Option<Leash>,
}

enum Leash {
    /// `process` is the command, and leads a process group.
    Group(Tree),
    /// `process` is the keeper, which stops the command when the lifeline closes.
    Keeper { lifeline: UnixStream, command_line: Vec<OsString> },
}

impl Child {
    /// Starts `command`, and returns it with its stdout and stderr.
    pub(crate) fn start(command: &Command) -> Result<(Self, Stream, Stream), Error> {
        let io_error = |source| command.io_error(source);
        let command_line = command.command_line()?;
        let keeper = &command.launcher.keeper;
        let mut process = command.process(if keeper.is_empty() { &command_line } else { keeper });

        let (stdout, out) = if command.stdout_via_file { Stream::file() } else { Stream::pipe() }
            .map_err(io_error)?;
        let (stderr, mut err) = Stream::pipe().map_err(io_error)?;
        if command.merge_stderr {
            err = out.try_clone().map_err(io_error)?;
        }
        process.stdout(out).stderr(err).process_group(0);

        let child = if keeper.is_empty() {
            process.stdin(if command.stdin.is_empty() { Stdio::null() } else { Stdio::piped() });
            let process = process.spawn().map_err(|source| command.start_error(source))?;
            let leader = process.id().map(|id| Pid::from_raw(id.cast_signed()));
            Self { process, leash: leader.map(|leader| Leash::Group(Tree::led_by(leader))) }
        } else {
            let (lifeline, theirs) = lifeline().map_err(Error::Keeper)?;
            let process = process.stdin(theirs).spawn().map_err(|source| {
                match command.start_error(source.kind().into()) {
                    no_directory @ Error::NoDirectory { .. } => no_directory,
                    _ => Error::Keeper(source),
                }
            })?;
            Self { process, leash: Some(Leash::Keeper { lifeline, command_line }) }
        };
        Ok((child, stdout, stderr))
    }

    /// Feeds the child its input, and waits until it and its tree are gone.
    pub(crate) async fn wait(&mut self, command: &Command) -> Result<Ending, Error> {
        let Some(Leash::Keeper { lifeline, command_line }) = &mut self.leash else {
            let ending = self.wait_alone(&command.stdin).await;
            self.stop().await;
            return ending.map_err(|source| command.io_error(source));
        };
        let order = Order {
            command_line: std::mem::take(command_line),
            hold: command.launcher.hold.clone().map(Into::into),
            stdin_length: command.stdin.len(),
        };
        let report = ask_keeper(lifeline, &order, &command.stdin).await;
        self.stop().await;
        match report.map_err(Error::Keeper)? {
            Report::Exited(code) => Ok(Ending::Exited(code)),
            Report::Signalled(signal) => Ok(Ending::Signalled(signal)),
            Report::NotStarted(errno) => {
                Err(command.start_error(io::Error::from_raw_os_error(errno)))
            }
            Report::Failed(why) => Err(Error::Keeper(io::Error::other(why))),
        }
    }

    async fn wait_alone(&mut self, input: &[u8]) -> io::Result<Ending> {
        let stdin = self.process.stdin.take();
        let feeding = async {
            if let Some(mut stdin) = stdin {
                // A child is free to stop reading; its ending says whether that was a failure.
                let _ = stdin.write_all(input).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            status = self.process.wait() => status.map(Ending::from),
            never = feeding => never,
        }
    }

    /// Stops whatever is left of the tree, and waits for that.
    pub(crate) async fn stop(&mut self) {
        if let Some(Leash::Group(mut tree)) = self.leash.take()
            && tree.group_exists()
        {
            // It cannot fail, short of the runtime shutting down, and then the work is still done.
            let _ = tokio::task::spawn_blocking(move || tree.stop()).await;
        }
        let _ = self.process.wait().await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(Leash::Group(mut tree)) = self.leash.take() {
            // The first round is sent from here, in case we exit before the thread runs.
            tree.signal();
            std::thread::spawn(move || tree.stop());
        }
    }
}

/// A socket pair: our end, and the end that becomes the keeper's stdin.
fn lifeline() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}

async fn ask_keeper(lifeline: &mut UnixStream, order: &Order, stdin: &[u8]) -> io::Result<Report> {
    let mut line = serde_json::to_vec(order)?;
    line.push(b'\n');
    lifeline.write_all(&line).await?;
    lifeline.write_all(stdin).await?;
    let mut answer = Vec::new();
    lifeline.read_to_end(&mut answer).await?;
    if answer.is_empty() {
        return Err(io::Error::other("it ended without a report"));
    }
    Ok(serde_json::from_slice(&answer)?)
}
