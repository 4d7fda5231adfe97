//! Splitting a stream into lines of bounded size.

use bstr::ByteSlice;

/// One line of a child's stdout, unmasked and without its line ending.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line<'a> {
    /// The line, or its start if it was cut.
    pub bytes: &'a [u8],
    /// Whether it is longer than [`crate::Command::max_line`]. Such a line is given as soon as that
    /// is known, since it may never end.
    pub cut: bool,
}

pub(crate) struct Splitter<F> {
    on_line: F,
    limit: usize,
    line: Vec<u8>,
    cut: bool,
}

impl<F: FnMut(Line<'_>)> Splitter<F> {
    pub(crate) fn new(limit: usize, on_line: F) -> Self {
        Self { on_line, limit, line: Vec::new(), cut: false }
    }

    pub(crate) fn push(&mut self, mut chunk: &[u8]) {
        while let Some(end) = chunk.find_byte(b'\n') {
            self.extend(&chunk[..end]);
            if !std::mem::take(&mut self.cut) {
                self.emit();
            }
            chunk = &chunk[end + 1..];
        }
        self.extend(chunk);
    }

    pub(crate) fn finish(mut self) {
        if !self.line.is_empty() {
            self.emit();
        }
    }

    fn extend(&mut self, part: &[u8]) {
        if self.cut {
            return;
        }
        let room = self.limit - self.line.len();
        self.line.extend_from_slice(&part[..part.len().min(room)]);
        if part.len() > room {
            self.cut = true;
            self.emit();
        }
    }

    fn emit(&mut self) {
        let bytes = self.line.strip_suffix(b"\r").unwrap_or(&self.line);
        (self.on_line)(Line { bytes, cut: self.cut });
        self.line.clear();
    }
}
