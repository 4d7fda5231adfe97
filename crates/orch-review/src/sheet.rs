//! One changed file, laid out for a reviewer.

use std::{borrow::Cow, collections::HashMap, fmt::Write, ops::Range};

use orch_core::{
    diff::{Diff, FileDiff, FileStatus, RowKind, Side},
    review::{Digest, FileRecord},
    text::{clip, terminal_line},
};

/// The most of one line that is sent. The record of a file with a longer one says so.
pub const MAX_LINE_BYTES: usize = 10_000;

/// Rows are numbered at this interval where numbering them all would add over a fifth.
const SPARSE: usize = 5;

pub(crate) struct Sheet {
    /// Which of [`Change::members`](crate::Change::members) it belongs to.
    pub member: usize,
    pub record: FileRecord,
    pub lines: Vec<Line>,
    pub is_binary: bool,
    /// It has left the change, and its lines are the diff from the version that was reviewed.
    pub is_withdrawn: bool,
    /// What the rows do not show.
    remarks: Vec<String>,
    headings: Vec<String>,
    numbering: usize,
}

pub(crate) struct Line {
    pub kind: RowKind,
    pub hunk: usize,
    pub text: String,
    pub is_cut: bool,
    old: Option<u32>,
    new: Option<u32>,
}

impl Line {
    pub(crate) fn number(&self, side: Side) -> Option<u32> {
        if side == Side::Old { self.old } else { self.new }
    }

    /// The line on its own, as a row of a diff.
    pub(crate) fn row(&self) -> String {
        format!("{}{}{}\n", self.label(), self.kind.marker(), self.text)
    }

    fn label(&self) -> u32 {
        self.new.or(self.old).unwrap_or_default()
    }
}

impl Sheet {
    /// One sheet for each path in `diff`.
    pub(crate) fn all(diff: &Diff, member: usize, pr: Option<&str>) -> Vec<Self> {
        let mut places = HashMap::new();
        let mut files: Vec<Vec<&FileDiff>> = Vec::new();
        for file in &diff.files {
            let place = *places.entry(&file.path).or_insert(files.len());
            files.resize_with(files.len().max(place + 1), Vec::new);
            files[place].push(file);
        }
        files.iter().map(|patches| Self::new(patches, member, pr)).collect()
    }

    fn new(patches: &[&FileDiff], member: usize, pr: Option<&str>) -> Self {
        let (first, last) = (patches[0], patches[patches.len() - 1]);
        let hunks = || patches.iter().flat_map(|patch| &patch.hunks);
        let rows = hunks().enumerate().flat_map(|(at, hunk)| hunk.rows().map(move |row| (at, row)));
        let line = |(hunk, row): (usize, orch_core::diff::Row)| {
            let text = row.text().replace('\0', "␀");
            let text = text.strip_prefix('\u{FEFF}').unwrap_or(&text);
            let (old, new) = (row.line(Side::Old), row.line(Side::New));
            let (text, is_cut) = (clip(text, MAX_LINE_BYTES).into(), text.len() > MAX_LINE_BYTES);
            Line { kind: row.kind, hunk, text, is_cut, old, new }
        };
        let lines: Vec<Line> = rows.map(line).collect();

        let cut = lines.iter().filter(|line| line.is_cut).count();
        let reason =
            (cut > 0).then(|| format!("{} cut at {MAX_LINE_BYTES} bytes", count(cut, "line")));
        let record = FileRecord {
            pr: pr.map(str::to_owned),
            old_path: first.old_path.clone(),
            status: match (first.status, last.status) {
                (_, FileStatus::Deleted) => FileStatus::Deleted,
                (FileStatus::Deleted, _) => FileStatus::Modified,
                (status, _) => status,
            },
            additions: patches.iter().map(|patch| patch.additions()).sum(),
            deletions: patches.iter().map(|patch| patch.deletions()).sum(),
            reason: reason.clone(),
            ..FileRecord::new(&first.path, digest(patches, pr))
        };
        let text_bytes: usize = lines.iter().map(|line| line.text.len() + 2).sum();
        let number_bytes: usize = lines.iter().map(|line| digits(line.label())).sum();
        Self {
            member,
            record,
            is_binary: patches.iter().any(|patch| patch.binary) && lines.is_empty(),
            is_withdrawn: false,
            remarks: remarks(first, last).into_iter().chain(reason).collect(),
            headings: hunks().map(|hunk| clip(&hunk.heading, 120).to_owned()).collect(),
            numbering: if number_bytes * 5 > text_bytes.max(10_000) { SPARSE } else { 1 },
            lines,
        }
    }

    /// Whether this is the file `path` of the pull request `pr`.
    pub(crate) fn is(&self, pr: &Option<String>, path: &str) -> bool {
        self.record.path == path && self.record.pr == *pr
    }

    /// About how many bytes the row at `index` takes in a prompt.
    pub(crate) fn row_bytes(&self, index: usize) -> usize {
        let line = &self.lines[index];
        let heading = if self.starts_hunk(index) { self.headings[line.hunk].len() + 4 } else { 0 };
        line.text.len() + 2 + digits(line.label()).div_ceil(self.numbering) + heading
    }

    pub(crate) fn starts_hunk(&self, index: usize) -> bool {
        index == 0 || self.lines[index - 1].hunk != self.lines[index].hunk
    }

    /// The line that introduces the file.
    pub(crate) fn header(&self, is_linked: bool) -> String {
        let FileRecord { pr, path, old_path, status, .. } = &self.record;
        let mut header = format!("=== {path} ({}", status.as_str());
        header.extend(old_path.iter().map(|old| format!(" from {old}")));
        header.extend(self.remarks.iter().map(|remark| format!("; {remark}")));
        header.extend(pr.iter().filter(|_| is_linked).map(|pr| format!("; pr {pr}")));
        if self.is_withdrawn {
            header += "; no longer in the change: this is its diff since the last review";
        }
        terminal_line(&header) + ")\n"
    }

    /// Appends these rows to `out`.
    pub(crate) fn render(&self, rows: Range<usize>, out: &mut String) {
        if rows.start > 0 {
            out.push_str("[earlier rows are not shown here]\n");
        }
        for index in rows.clone() {
            let line = &self.lines[index];
            let is_first = index == rows.start || self.starts_hunk(index);
            if is_first {
                out.push_str(format!("@@ {}", self.headings[line.hunk]).trim_end());
                out.push('\n');
            }
            if is_first || index % self.numbering == 0 {
                let _ = write!(out, "{}", line.label());
            }
            out.push(line.kind.marker());
            out.push_str(&line.text);
            out.push_str(if line.is_cut { " [cut]\n" } else { "\n" });
        }
        if rows.end < self.lines.len() {
            out.push_str("[later rows are not shown here]\n");
        }
    }

    /// The index of the row that is `line` on `side`.
    pub(crate) fn row(&self, side: Side, line: u32) -> Option<usize> {
        self.lines.iter().position(|row| row.number(side) == Some(line))
    }
}

/// `1 line`, `2 lines`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn digits(number: u32) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}

/// The patch without its line numbers. Its context is kept, or the same lines could be moved to
/// where they do harm and pass as reviewed.
fn digest(patches: &[&FileDiff], pr: Option<&str>) -> Digest {
    let pieces = patches.iter().flat_map(|patch| {
        let FileDiff { path, old_path, status, old_mode, new_mode, .. } = patch;
        let header = format!("{:?}", (pr, path, old_path, status.as_str(), old_mode, new_mode));
        let binary = if patch.binary { &patch.patch[..] } else { &[] };
        let hunks = patch.hunks.iter().map(|hunk| {
            let mut rows = Vec::new();
            for row in hunk.rows() {
                rows.extend([row.kind.marker() as u8, row.no_newline.into()]);
                rows.extend_from_slice(row.bytes);
                rows.push(b'\n');
            }
            Cow::Owned(rows)
        });
        [Cow::Owned(header.into_bytes()), Cow::Borrowed(binary)].into_iter().chain(hunks)
    });
    Digest::of(pieces)
}

fn remarks(first: &FileDiff, last: &FileDiff) -> Vec<String> {
    let mode = match (first.old_mode, last.new_mode) {
        (Some(old), Some(new)) if old != new => Some(format!("mode {old:o} to {new:o}")),
        (_, Some(0o120000)) => Some("a symlink".into()),
        (_, Some(0o160000)) => Some("a submodule".into()),
        _ => None,
    };
    let is_crlf = |kind| last.rows().find(|row| row.kind == kind).map(|r| r.bytes.ends_with(b"\r"));
    let endings = match (is_crlf(RowKind::Removed), is_crlf(RowKind::Added)) {
        (Some(false), Some(true)) => Some("line ends change from LF to CRLF".into()),
        (Some(true), Some(false)) => Some("line ends change from CRLF to LF".into()),
        _ => None,
    };
    mode.into_iter().chain(endings).collect()
}
