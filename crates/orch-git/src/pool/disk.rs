//! Locks, and file operations that a crash cannot leave half done.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::At;
use crate::run::blocking;

/// An exclusive lock, against other threads and other processes alike. It dies with its process.
#[derive(Debug)]
pub(super) struct FileLock(File);

impl FileLock {
    pub(super) async fn wait(path: PathBuf) -> Result<Self> {
        if let Some(lock) = Self::try_take(&path)? {
            return Ok(lock);
        }
        blocking(move || {
            let file = File::create(&path).at(&path)?;
            file.lock().at(&path).map(|()| Self(file))
        })
        .await
    }

    pub(super) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = File::create(path).at(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.at(path).map(|()| Some(Self(file))),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting has a copy for a moment.
        let _ = self.0.unlock();
    }
}

/// Replaces a file at one stroke.
pub(super) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let new = path.with_extension("new");
    fs::write(&new, content).at(&new)?;
    fs::rename(&new, path).at(path)
}

/// Removes whatever is at `path`, if anything.
pub(super) fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            // Go, for one, makes the folders of its module cache read-only.
            make_writable(path)?;
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
    .at(path)
}

fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}
