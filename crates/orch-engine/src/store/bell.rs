//! Wakes the processes that wait on a record, with no polling.
//!
//! Each listener owns a named pipe in the record's folder. Unlike a socket's, its path may be long.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use nix::{errno::Errno, fcntl::OFlag, sys::stat::Mode, unistd::mkfifo};
use orch_core::id::RecordId;
use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{Store, StoreError, create_private};

const BELLS: &str = "bells";

/// Rings whenever any process, this one included, journals an event of one record.
#[derive(Debug)]
pub struct Doorbell {
    path: PathBuf,
    receiver: pipe::Receiver,
    /// With no writer left, the pipe would read as ended.
    _writer: File,
}

impl Doorbell {
    /// Waits for a ring. Rings since the last call count, as one. This is cancel safe.
    pub async fn rung(&mut self) {
        let _rings = self.receiver.read(&mut [0; 512]).await;
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}

impl Store {
    /// Starts to listen for a record's events. This needs a tokio runtime.
    ///
    /// To miss nothing, listen first and read the journal afterwards.
    pub fn doorbell(&self, id: &RecordId) -> Result<Doorbell, StoreError> {
        let folder = self.folder_of(id);
        create_private(&folder.join(BELLS))?;
        let name = format!("{:016x}", fastrand::u64(..));
        let (unready, path) = (folder.join(&name), folder.join(BELLS).join(&name));
        // A pipe with no reader is taken for a dead listener's, so it is opened out of sight.
        let listen = || {
            mkfifo(&unready, Mode::S_IRUSR | Mode::S_IWUSR)?;
            let receiver = pipe::OpenOptions::new().open_receiver(&unready)?;
            let writer = open_writer(&unready)?;
            fs::rename(&unready, &path)?;
            Ok(Doorbell { path, receiver, _writer: writer })
        };
        listen().map_err(StoreError::io(&folder))
    }

    /// The events are safe by now, so a bell that cannot be rung is no reason to fail.
    pub(super) fn ring(&self, id: &RecordId) {
        let bells = fs::read_dir(self.folder_of(id).join(BELLS)).into_iter().flatten().flatten();
        for path in bells.map(|bell| bell.path()) {
            // A full pipe is ringing already.
            let rung = open_writer(&path).and_then(|mut pipe| pipe.write_all(b"!"));
            if rung.is_err_and(|error| error.raw_os_error() == Some(Errno::ENXIO as i32)) {
                fs::remove_file(&path).ok();
            }
        }
    }
}

fn open_writer(pipe: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(pipe)
}
