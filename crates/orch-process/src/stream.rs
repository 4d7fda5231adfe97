//! Reading what a child prints.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use nix::errno::Errno;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::supervise::Signals;

const CHUNK: usize = 64 * 1024;

/// The most that an unprivileged child can make a pipe hold.
const PIPE_CAPACITY: usize = 1024 * 1024;

/// A file gives no portable notice that it grew.
const FILE_POLL: Duration = Duration::from_millis(25);

/// Our end of a child's stdout or stderr.
pub(crate) struct Stream {
    source: Source,
    buffer: Vec<u8>,
}

enum Source {
    Pipe { pipe: pipe::Receiver, read_since_end: usize },
    File { file: File, offset: u64, final_length: Option<u64> },
}

impl Stream {
    /// A stream, and the child's end of it.
    pub(crate) fn pipe() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        Ok((Self::new(Source::Pipe { pipe, read_since_end: 0 }), writer.into()))
    }

    /// Like [`Self::pipe`], through a file without a name.
    pub(crate) fn file() -> io::Result<(Self, OwnedFd)> {
        let file = tempfile::tempfile()?;
        let writer = file.try_clone()?;
        Ok((Self::new(Source::File { file, offset: 0, final_length: None }), writer.into()))
    }

    fn new(source: Source) -> Self {
        Self { source, buffer: vec![0; CHUNK] }
    }

    /// The next bytes, or `None` at the end.
    ///
    /// Once the tree is gone, all that it wrote is already here. We take that and wait for no more,
    /// because a descendant that escaped may hold the other end open for ever.
    pub(crate) async fn next(&mut self, signals: &Signals) -> io::Result<Option<&[u8]>> {
        let buffer = &mut self.buffer;
        let length = match &mut self.source {
            Source::Pipe { pipe, read_since_end } => tokio::select! {
                biased;
                () = signals.ended.cancelled() => drain(pipe, buffer, read_since_end)?,
                length = pipe.read(buffer) => length?,
            },
            Source::File { file, offset, final_length } => loop {
                tokio::task::coop::consume_budget().await;
                if final_length.is_none() && signals.ended.is_cancelled() {
                    *final_length = Some(file.metadata()?.len());
                }
                if final_length.is_some_and(|end| *offset >= end) {
                    break 0;
                }
                let length = file.read_at(buffer, *offset)?;
                *offset += length as u64;
                if length > 0 || final_length.is_some() {
                    break length;
                }
                signals.ended.run_until_cancelled(tokio::time::sleep(FILE_POLL)).await;
            },
        };
        if length == 0 {
            return Ok(None);
        }
        signals.activity.notify_one();
        Ok(Some(&buffer[..length]))
    }
}

/// Asks the system directly, since tokio may not yet have heard that the pipe is readable.
fn drain(pipe: &pipe::Receiver, buffer: &mut [u8], total: &mut usize) -> io::Result<usize> {
    if *total >= PIPE_CAPACITY {
        return Ok(0);
    }
    let length = match nix::unistd::read(pipe, buffer) {
        Err(Errno::EAGAIN) => 0,
        read => read?,
    };
    *total += length;
    Ok(length)
}
