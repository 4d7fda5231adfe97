//! Writing what a child prints to a file that cannot fill the disk.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tokio::io::AsyncWriteExt;

use crate::secrets::Masker;
use crate::{Error, Secrets};

/// How much of the start of a child's output its log takes: 256 MiB.
pub const MAX_LOG: usize = 256 << 20;

/// How much of the end it takes as well, since that is where a run is summed up.
const TAIL: usize = 1 << 20;

/// A file that takes a stream with its secrets masked.
pub(crate) struct Log {
    path: PathBuf,
    file: tokio::fs::File,
    masker: Masker,
    ends: Ends,
}

impl Log {
    pub(crate) fn open(path: &Path, secrets: Secrets) -> Result<Self, Error> {
        let (file, ends) = (open_log(path)?.into(), Ends::new(MAX_LOG, TAIL));
        Ok(Self { path: path.into(), file, masker: Masker::new(secrets), ends })
    }

    pub(crate) async fn write(&mut self, chunk: &[u8]) -> Result<(), Error> {
        let head = self.ends.push(self.masker.push(chunk));
        self.file.write_all(head).await.map_err(log_error(&self.path))
    }

    pub(crate) async fn close(mut self) -> Result<(), Error> {
        let rest = [self.ends.push(self.masker.finish()), &self.ends.finish()].concat();
        self.file.write_all(&rest).await.map_err(log_error(&self.path))?;
        self.file.flush().await.map_err(log_error(&self.path))
    }
}

/// Lets the start of a stream through, and holds on to the last of what follows.
struct Ends {
    head_room: usize,
    tail_size: usize,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Ends {
    fn new(head_room: usize, tail_size: usize) -> Self {
        Self { head_room, tail_size, tail: VecDeque::new(), left_out: 0 }
    }

    /// The part of `bytes` that belongs to the start.
    fn push<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_room));
        self.head_room -= head.len();
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.tail_size);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
        head
    }

    fn finish(self) -> Vec<u8> {
        let gap = match self.left_out {
            0 => String::new(),
            count => format!("\n[orch left {count} bytes out of this log]\n"),
        };
        gap.bytes().chain(self.tail).collect()
    }
}

pub(crate) fn open_log(path: &Path) -> Result<File, Error> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(log_error(path))?;
    File::options().create(true).append(true).mode(0o600).open(path).map_err(log_error(path))
}

fn log_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Log { path: path.into(), source }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(text: &str) -> String {
        let mut ends = Ends::new(4, 3);
        let mut kept: Vec<_> =
            text.as_bytes().chunks(3).flat_map(|c| ends.push(c)).copied().collect();
        kept.extend(ends.finish());
        String::from_utf8(kept).unwrap()
    }

    #[test]
    fn a_long_log_keeps_both_ends_and_says_what_is_missing() {
        assert_eq!(kept("abcdefg"), "abcdefg");
        assert_eq!(kept("abcdefghijklm"), "abcd\n[orch left 6 bytes out of this log]\nklm");
    }
}
