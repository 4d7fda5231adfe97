//! Reading a file that a person wrote, however large it turns out to be.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use super::SettingsError;

/// The largest settings file, plan or specification that is read: 8 MiB.
pub const MAX_FILE_BYTES: usize = 8 << 20;

/// The bytes of a file. One that is too large, or never ends, is not read to its end.
pub(crate) fn read_limited(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    check_size(&bytes).map(|()| bytes)
}

pub(super) fn check_size(bytes: &[u8]) -> io::Result<()> {
    if bytes.len() <= MAX_FILE_BYTES {
        return Ok(());
    }
    let problem = format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Err(io::Error::new(io::ErrorKind::FileTooLarge, problem))
}

pub(super) fn read_text(path: &Path) -> Result<String, SettingsError> {
    let text = read_limited(path).and_then(|bytes| io::read_to_string(&bytes[..]));
    text.map_err(|source| SettingsError::Read { path: path.to_owned(), source })
}
