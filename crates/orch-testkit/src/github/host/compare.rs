//! The diff of a pull request, as GitHub shows it.

use std::ops::Range;

use super::Side;
use crate::bare::Bare;

const MAX_PATCH_BYTES: usize = 500_000;
const MAX_PATCH_LINES: usize = 20_000;

/// What `head` changes since its merge base with `base`.
#[derive(Default)]
pub(crate) struct Comparison {
    pub(crate) merge_base: String,
    pub(crate) diff: String,
    pub(crate) files: Vec<ChangedFile>,
}

pub(crate) struct ChangedFile {
    pub(crate) path: String,
    pub(crate) previous_path: Option<String>,
    pub(crate) status: &'static str,
    pub(crate) blob: String,
    pub(crate) additions: usize,
    pub(crate) deletions: usize,
    /// Missing for binaries, pure renames and large files.
    pub(crate) patch: Option<String>,
    hunks: Vec<Hunk>,
}

struct Hunk {
    old: Range<u64>,
    new: Range<u64>,
}

impl Comparison {
    pub(super) fn new(bare: &Bare, base: &str, head: &str) -> Option<Self> {
        let merge_base = bare.try_git(&["merge-base", base, head])?.trim().to_owned();
        // GitHub joins hunks that git keeps one line apart.
        let options = ["diff", "-M", "--inter-hunk-context=1", &merge_base, head];
        let diff = bare.try_git(&options)?;
        let listing =
            bare.try_git(&["diff", "-M", "--raw", "--no-abbrev", "-z", &merge_base, head])?;

        let mut sections = diff.split("\ndiff --git ");
        let mut fields = listing.split_terminator('\0');
        let mut files = Vec::new();
        while let Some(entry) = fields.next() {
            let entry: Vec<_> = entry.split(' ').collect();
            let status = match &entry[4][..1] {
                "A" => "added",
                "D" => "removed",
                "R" => "renamed",
                "T" => "changed",
                _ => "modified",
            };
            let previous_path = (status == "renamed").then(|| fields.next()).flatten();
            // git shows a change of type as a removal and an addition.
            let section = sections.nth(usize::from(status == "changed"))?;
            let blob = if status == "removed" { entry[2] } else { entry[3] };
            let patch = section.find("\n@@ ").map_or("", |start| &section[start + 1..]);
            let patch = patch.strip_suffix('\n').unwrap_or(patch);
            let count = |sign| patch.lines().filter(|row| row.starts_with(sign)).count();
            let fits = patch.len() <= MAX_PATCH_BYTES && patch.lines().count() <= MAX_PATCH_LINES;
            files.push(ChangedFile {
                path: fields.next()?.to_owned(),
                previous_path: previous_path.map(str::to_owned),
                status,
                blob: blob.to_owned(),
                additions: count('+'),
                deletions: count('-'),
                patch: (fits && !patch.is_empty()).then(|| patch.to_owned()),
                hunks: hunks(patch),
            });
        }
        Some(Self { merge_base, diff, files })
    }

    pub(super) fn file(&self, path: &str) -> Option<&ChangedFile> {
        self.files.iter().find(|file| file.path == path)
    }
}

impl ChangedFile {
    pub(super) fn is_too_large(&self) -> bool {
        self.patch.is_none() && !self.hunks.is_empty()
    }

    /// Which hunk shows this line, counting from 0.
    pub(super) fn hunk_of(&self, side: Side, line: u64) -> Option<usize> {
        self.hunks.iter().position(|hunk| match side {
            Side::Left => hunk.old.contains(&line),
            Side::Right => hunk.new.contains(&line),
        })
    }

    /// The rows of the patch from the hunk's header down to this line, and the line's position:
    /// its distance from the first header.
    pub(super) fn excerpt(&self, side: Side, line: u64) -> Option<(String, usize)> {
        let index = self.hunk_of(side, line)?;
        let rows: Vec<_> = self.patch.as_ref()?.split('\n').collect();
        let header = (0..rows.len()).filter(|row| rows[*row].starts_with("@@ ")).nth(index)?;
        let (first, sign) = match side {
            Side::Left => (self.hunks[index].old.start, '-'),
            Side::Right => (self.hunks[index].new.start, '+'),
        };
        let mut on_side = (header..rows.len()).filter(|row| rows[*row].starts_with([' ', sign]));
        let position = on_side.nth((line - first) as usize)?;
        Some((rows[header..=position].join("\n"), position))
    }
}

/// Where `lines` of a file start in a later commit, unless one of them has changed.
pub(super) fn follow(
    bare: &Bare,
    from: &str,
    to: &str,
    path: &str,
    lines: Range<u64>,
) -> Option<u64> {
    let mut start = lines.start;
    for Hunk { old, new } in hunks(&bare.git(&["diff", "-U0", from, to, "--", path])) {
        // An empty range is numbered by the line before it.
        let old = if old.is_empty() { old.start + 1..old.start + 1 } else { old };
        if old.end <= lines.start {
            start = start + (new.end - new.start) - (old.end - old.start);
        } else if old.start < lines.end {
            return None;
        }
    }
    Some(start)
}

fn hunks(patch: &str) -> Vec<Hunk> {
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: u64 = start.parse().ok()?;
        Some(start..start + count.parse::<u64>().ok()?)
    };
    let header = |row: &str| {
        let (old, new) = row.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        Some(Hunk { old: range(old)?, new: range(new)? })
    };
    patch.lines().filter_map(header).collect()
}
