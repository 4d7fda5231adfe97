//! A unified diff, parsed.
//!
//! Lines stay bytes, because source files need not be UTF-8, and they share the input's buffer.
//!
//! ```
//! use orch_core::diff::{Diff, RowKind};
//!
//! let diff = Diff::parse("--- a/x.py\n+++ b/x.py\n@@ -7 +7 @@\n-a = 1\n+a = 2\n")?;
//! let added = diff.files[0].rows().find(|row| row.kind == RowKind::Added).unwrap();
//! assert_eq!((added.new_line, &*added.text()), (7, "a = 2"));
//! # Ok::<(), orch_core::diff::DiffError>(())
//! ```

mod parse;
mod path;

use std::borrow::Cow;

use bstr::ByteSlice;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::{
    parse::{DiffError, MAX_DIFF_BYTES},
    path::{path_bytes, path_text},
};

/// The changes to some files.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diff {
    /// The files, in the diff's order. A path comes up again if its type changed, or if several
    /// patches of a series touch it.
    pub files: Vec<FileDiff>,
}

impl Diff {
    /// Reads the output of `git diff`, `git show`, `git format-patch` or `diff -u`.
    ///
    /// Empty input is an empty diff. Other text without a patch in it is an error, and so is a
    /// patch that is cut short.
    pub fn parse(text: impl Into<Vec<u8>>) -> Result<Self, DiffError> {
        parse::parse(text.into())
    }
}

/// The changes to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    /// The path after the change, or the last path of a deleted file. See [`path_text`].
    pub path: String,
    /// The path that the file was renamed or copied from.
    pub old_path: Option<String>,
    /// What happened to the file.
    pub status: FileStatus,
    /// Git's mode before the change, such as `0o100644`, if the diff gives it.
    pub old_mode: Option<u32>,
    /// Git's mode after the change, if the diff gives it.
    pub new_mode: Option<u32>,
    /// Whether the diff withholds the content as binary.
    pub binary: bool,
    /// The changed regions. A pure rename, a mode change and a binary file have none.
    pub hunks: Vec<Hunk>,
    /// This file's share of the diff, headers included.
    pub patch: Bytes,
}

impl FileDiff {
    /// The rows of every hunk.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.hunks.iter().flat_map(Hunk::rows)
    }

    /// How many lines were added.
    pub fn additions(&self) -> u32 {
        self.hunks.iter().map(|hunk| hunk.additions).sum()
    }

    /// How many lines were removed.
    pub fn deletions(&self) -> u32 {
        self.hunks.iter().map(|hunk| hunk.deletions).sum()
    }
}

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    /// It is new, perhaps as a copy of another.
    Added,
    /// Its content or mode changed.
    Modified,
    /// It is gone.
    Deleted,
    /// It moved, and may have changed too.
    Renamed,
}

impl FileStatus {
    /// The status as it is written in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
            Self::Renamed => "renamed",
        }
    }
}

/// One run of changed lines, with the unchanged lines around it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    /// The number of its first line in the old file.
    pub old_start: u32,
    /// The number of its first line in the new file.
    pub new_start: u32,
    /// The text after the second `@@`, usually the enclosing function.
    pub heading: String,
    additions: u32,
    deletions: u32,
    body: Bytes,
}

impl Hunk {
    /// Its rows, in order.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let (mut old_line, mut new_line) = (self.old_start, self.new_start);
        let mut lines = self.body.lines_with_terminator().peekable();
        std::iter::from_fn(move || {
            let (kind, bytes) = RowKind::split(lines.next()?)?;
            let no_newline = lines.next_if(|line| line.starts_with(b"\\")).is_some();
            let row = Row { kind, old_line, new_line, bytes, no_newline };
            old_line += u32::from(kind != RowKind::Added);
            new_line += u32::from(kind != RowKind::Removed);
            Some(row)
        })
    }
}

/// One line of a hunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Row<'a> {
    /// Whether the line was added, removed or kept.
    pub kind: RowKind,
    /// Its number in the old file; for an added line, the number of the next old line.
    pub old_line: u32,
    /// Its number in the new file; for a removed line, the number of the next new line.
    pub new_line: u32,
    /// The line without its marker and its `\n`. A `\r` stays.
    pub bytes: &'a [u8],
    /// Whether the file ends here, without a newline.
    pub no_newline: bool,
}

impl<'a> Row<'a> {
    /// The line as text, without a final `\r`. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes.strip_suffix(b"\r").unwrap_or(self.bytes))
    }

    /// Its line number on `side`, if it is on that side.
    pub fn line(&self, side: Side) -> Option<u32> {
        match side {
            Side::Old => (self.kind != RowKind::Added).then_some(self.old_line),
            Side::New => (self.kind != RowKind::Removed).then_some(self.new_line),
        }
    }
}

/// What happened to a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// It is on both sides.
    Context,
    /// It is only on the new side.
    Added,
    /// It is only on the old side.
    Removed,
}

impl RowKind {
    /// The character that starts such a row in a diff.
    pub fn marker(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }

    fn split(line: &[u8]) -> Option<(Self, &[u8])> {
        match line.strip_suffix(b"\n").unwrap_or(line) {
            [b'+', rest @ ..] => Some((Self::Added, rest)),
            [b'-', rest @ ..] => Some((Self::Removed, rest)),
            [b' ', rest @ ..] => Some((Self::Context, rest)),
            // Editors and mail strip the space from a blank line of context.
            blank @ ([] | [b'\r']) => Some((Self::Context, blank)),
            _ => None,
        }
    }
}

/// The version of a file that a line number refers to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// After the change.
    #[default]
    New,
    /// Before the change.
    Old,
}
