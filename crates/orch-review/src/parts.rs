//! Splits a change into parts that each fit in one call.

use std::{collections::HashMap, ops::Range};

use crate::sheet::Sheet;

/// Some rows of one sheet.
#[derive(Debug, Clone)]
pub(crate) struct Slice {
    pub sheet: usize,
    pub rows: Range<usize>,
}

impl Slice {
    pub(crate) fn whole(sheets: &[Sheet], sheet: usize) -> Self {
        Self { sheet, rows: 0..sheets[sheet].lines.len() }
    }

    pub(crate) fn bytes(&self, sheets: &[Sheet]) -> usize {
        let sheet = &sheets[self.sheet];
        let rows: usize = self.rows.clone().map(|row| sheet.row_bytes(row)).sum();
        rows + sheet.record.path.len() + 16
    }
}

/// What one call is shown of the change.
#[derive(Debug, Clone, Default)]
pub(crate) struct Part {
    pub slices: Vec<Slice>,
    /// Whether it is also asked about the earlier findings that belong to no part.
    pub is_first: bool,
}

impl Part {
    pub(crate) fn bytes(&self, sheets: &[Sheet]) -> usize {
        self.slices.iter().map(|slice| slice.bytes(sheets)).sum()
    }

    pub(crate) fn sheets<'a>(&self, sheets: &'a [Sheet]) -> impl Iterator<Item = &'a Sheet> {
        self.slices.iter().map(|slice| &sheets[slice.sheet])
    }

    pub(crate) fn paths(&self, sheets: &[Sheet]) -> Vec<String> {
        self.sheets(sheets).map(|sheet| sheet.record.path.clone()).collect()
    }

    /// The same rows in smaller parts, unless they are too few to be what overflowed a context.
    pub(crate) fn split(&self, sheets: &[Sheet]) -> Option<Vec<Self>> {
        let bytes = self.bytes(sheets);
        let mut parts = pack(sheets, self.slices.clone(), bytes * 3 / 5);
        parts.first_mut()?.is_first = self.is_first;
        (bytes >= 2000 && parts.len() > 1).then_some(parts)
    }
}

/// The `chosen` sheets in parts of about the same size, none of them over `limit` bytes.
pub(crate) fn divide(sheets: &[Sheet], mut chosen: Vec<usize>, limit: usize) -> Vec<Part> {
    // A folder's files stay together, and a test goes with the file that it is named after.
    let place = |at: usize| (sheets[at].member, folder_and_name(&sheets[at].record.path));
    let sources: HashMap<_, _> = chosen.iter().map(|&at| (stem(place(at).1.1), at)).collect();
    let subject = |at: usize| sources.get(tested_stem(stem(place(at).1.1))?).copied();
    chosen.sort_by_cached_key(|&at| (place(subject(at).unwrap_or(at)), subject(at).is_some()));

    pack(sheets, chosen.into_iter().map(|at| Slice::whole(sheets, at)).collect(), limit)
}

fn pack(sheets: &[Sheet], slices: Vec<Slice>, limit: usize) -> Vec<Part> {
    let limit = limit.max(1);
    let total: usize = slices.iter().map(|slice| slice.bytes(sheets)).sum();
    let share = total.div_ceil(total.div_ceil(limit).max(1));
    let (mut parts, mut filled) = (Vec::<Part>::new(), 0);
    for slice in slices.into_iter().flat_map(|slice| cut(sheets, slice, limit)) {
        let bytes = slice.bytes(sheets);
        match parts.last_mut() {
            Some(part) if filled < share && filled + bytes <= limit => {
                filled += bytes;
                match part.slices.last_mut().filter(|last| last.sheet == slice.sheet) {
                    Some(last) => last.rows.end = slice.rows.end,
                    None => part.slices.push(slice),
                }
            }
            _ => {
                filled = bytes;
                parts.push(Part { slices: vec![slice], is_first: parts.is_empty() });
            }
        }
    }
    parts
}

/// `slice` whole if it fits. Otherwise its hunks, with any large one cut into runs of rows.
fn cut(sheets: &[Sheet], slice: Slice, limit: usize) -> Vec<Slice> {
    if slice.bytes(sheets) <= limit {
        return vec![slice];
    }
    let (Slice { sheet: at, rows }, sheet) = (slice.clone(), &sheets[slice.sheet]);
    let (mut pieces, mut start, mut bytes) = (Vec::new(), rows.start, 0);
    for row in rows.clone() {
        bytes += sheet.row_bytes(row);
        let is_seam = sheet.starts_hunk(row) && bytes > limit / 64;
        // A blank line is the likeliest end of a function.
        let is_gap = sheet.lines[row].text.is_empty() && bytes > limit / 12;
        if row > start && (is_seam || is_gap || bytes > limit / 8) {
            pieces.push(Slice { sheet: at, rows: start..row });
            (start, bytes) = (row, sheet.row_bytes(row));
        }
    }
    pieces.push(Slice { sheet: at, rows: start..rows.end });
    pieces
}

pub(crate) fn folder_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

fn tested_stem(stem: &str) -> Option<&str> {
    let mut endings = ["_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests"].into_iter();
    stem.strip_prefix("test_").or_else(|| endings.find_map(|ending| stem.strip_suffix(ending)))
}
