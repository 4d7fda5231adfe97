//! Writes suggestions into a working copy, and changes no other byte.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    io::{self, Write},
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bstr::ByteSlice;
use orch_core::{diff::path_bytes, review::Finding};

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Why a suggestion was not written. It displays as a sentence about the finding.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ApplyError {
    /// The finding is resolved, dismissed or refuted.
    #[error("it is not open")]
    NotOpen,
    /// The reviewer gave no code.
    #[error("it has no suggestion")]
    NoSuggestion,
    /// The finding is off the diff.
    #[error("it is on no line of the diff; make the edit by hand")]
    NoLine,
    /// It is not known which whole lines of the new file the suggestion stands for.
    #[error("its suggestion is not for whole lines of the new file; make the edit by hand")]
    NotApplicable,
    /// The path leaves the working copy, passes through a symlink, or is not a plain file.
    #[error("its path is not a plain file inside the working copy")]
    UnsafePath,
    /// The file is gone.
    #[error("its file does not exist")]
    MissingFile,
    /// The quoted code is no longer there.
    #[error("its code has changed since the review; review again")]
    Stale,
    /// The quoted code has moved, and is in several places that look alike.
    #[error("its code has moved, and is now in more than one place; review again")]
    Ambiguous,
    /// An earlier suggestion in the same call takes some of the same lines.
    #[error("its lines overlap those of another suggestion; review again")]
    Overlap,
    /// The file is not UTF-8, and the suggestion has letters that cannot be spelled in it.
    #[error("its file is not UTF-8, and its suggestion is not ASCII; make the edit by hand")]
    Encoding,
    /// The file could not be read or replaced.
    #[error("its file could not be changed: {0}")]
    Io(Arc<io::Error>),
}

impl From<io::Error> for ApplyError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::MissingFile,
            _ => Self::Io(Arc::new(error)),
        }
    }
}

/// Writes the suggestions of `findings` into the working copy at `root`, and says for each, in
/// order, whether it was written.
///
/// Each is placed anew by its quote, so the file may have been edited since the review. A file is
/// replaced in one step, and keeps its mode, its line ends and its encoding. Tell the review with
/// [`Review::mark_applied`](crate::Review::mark_applied).
pub fn apply<'a>(
    root: &Path,
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Vec<Result<(), ApplyError>> {
    let findings: Vec<_> = findings.into_iter().collect();
    let mut results: Vec<_> = findings.iter().map(|finding| admit(finding)).collect();
    let mut files = BTreeMap::<&str, Vec<usize>>::new();
    for at in (0..findings.len()).filter(|&at| results[at].is_ok()) {
        files.entry(&findings[at].path).or_default().push(at);
    }
    for (path, members) in files {
        let outcomes = edit(root, path, members.iter().map(|&at| findings[at]));
        for (nth, at) in members.into_iter().enumerate() {
            results[at] = outcomes.as_ref().map_err(Clone::clone).and_then(|all| all[nth].clone());
        }
    }
    results
}

fn admit(finding: &Finding) -> Result<(), ApplyError> {
    Err(match finding {
        _ if !finding.is_open() => ApplyError::NotOpen,
        Finding { suggestion: None, .. } => ApplyError::NoSuggestion,
        Finding { line: None, .. } => ApplyError::NoLine,
        Finding { applicable: false, .. } | Finding { quote: None, .. } => {
            ApplyError::NotApplicable
        }
        _ => return Ok(()),
    })
}

fn edit<'a>(
    root: &Path,
    path: &str,
    findings: impl Iterator<Item = &'a Finding>,
) -> Result<Vec<Result<(), ApplyError>>, ApplyError> {
    let path = plain_file(root, path)?;
    let content = fs::read(&path)?;
    let body = content.strip_prefix(BOM).unwrap_or(&content);
    let lines: Vec<&[u8]> = body.lines_with_terminator().collect();
    let is_utf8 = body.is_utf8();

    let mut edits: Vec<(Range<usize>, Vec<u8>)> = Vec::new();
    let mut plan = |finding: &Finding| {
        let range = locate(&lines, finding)?;
        if edits.iter().any(|(other, _)| other.start < range.end && range.start < other.end) {
            return Err(ApplyError::Overlap);
        }
        let suggestion = finding.suggestion.as_deref().unwrap_or_default();
        edits.push((range.clone(), replacement(&lines, range, suggestion, is_utf8)?));
        Ok(())
    };
    let results = findings.map(&mut plan).collect();

    if !edits.is_empty() {
        edits.sort_by_key(|(range, _)| Reverse(range.start));
        let mut lines = lines.clone();
        for (range, text) in &edits {
            lines.splice(range.clone(), [text.as_slice()]);
        }
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(root))?;
        draft.write_all(&[&content[..content.len() - body.len()], &lines.concat()].concat())?;
        draft.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
        draft.persist(&path).map_err(io::Error::from)?;
    }
    Ok(results)
}

fn plain_file(root: &Path, path: &str) -> Result<PathBuf, ApplyError> {
    let mut full = root.to_owned();
    for component in Path::new(OsStr::from_bytes(&path_bytes(path))).components() {
        match component {
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => full.push(name),
            _ => return Err(ApplyError::UnsafePath),
        }
        if fs::symlink_metadata(&full)?.is_symlink() {
            return Err(ApplyError::UnsafePath);
        }
    }
    if full.is_file() { Ok(full) } else { Err(ApplyError::UnsafePath) }
}

/// The lines that `finding` quotes. The same text may be elsewhere in the file too, and may be all
/// that is left, so its surroundings must agree.
fn locate(lines: &[&[u8]], finding: &Finding) -> Result<Range<usize>, ApplyError> {
    let texts: Vec<_> = lines.iter().map(|line| split(line).0.to_str_lossy()).collect();
    let quote: Vec<_> = finding.quote.as_deref().unwrap_or_default().split('\n').collect();
    let line = finding.line.unwrap_or_default() as usize;
    let context: Vec<_> = finding.context.iter().flat_map(|text| text.split('\n')).collect();
    let above = finding.context_line.map_or(0, |first| line.saturating_sub(first as usize));
    let is_neighbour = |&(at, text): &(usize, &str)| {
        !(above..above + quote.len()).contains(&at) && !text.trim().is_empty()
    };
    let neighbours: Vec<_> = context.into_iter().enumerate().filter(is_neighbour).collect();

    // How many neighbours are in their very place, and how many are at least close by.
    let agreement = |start: usize| {
        let near = &texts[start.saturating_sub(10)..texts.len().min(start + quote.len() + 10)];
        let is_in_place = |&&(at, text): &&(usize, &str)| {
            (start + at).checked_sub(above).and_then(|at| texts.get(at)).is_some_and(|t| t == text)
        };
        let is_near = |&&(_, text): &&(usize, &str)| near.iter().any(|other| other == text);
        (neighbours.iter().filter(is_in_place).count(), neighbours.iter().filter(is_near).count())
    };
    let starts = texts.windows(quote.len()).enumerate().filter(|(_, run)| **run == quote);
    let places = starts.map(|(start, _)| (agreement(start), start + 1 == line, start));
    let places = places.filter(|&((_, near), is_home, _)| is_home || 2 * near >= neighbours.len());
    let mut places: Vec<_> = places.collect();
    places.sort();
    match places[..] {
        [] => Err(ApplyError::Stale),
        [.., (second, ..), (best, false, _)] if second == best => Err(ApplyError::Ambiguous),
        [.., (_, _, start)] => Ok(start..start + quote.len()),
    }
}

/// `suggestion` in the line ends and the encoding of the lines that it replaces.
fn replacement(
    lines: &[&[u8]],
    range: Range<usize>,
    suggestion: &str,
    is_utf8: bool,
) -> Result<Vec<u8>, ApplyError> {
    let old = &lines[range.clone()];
    let ends = lines[..=range.start].iter().rev().map(|line| split(line).1);
    let line_end = ends.into_iter().find(|end| !end.is_empty()).unwrap_or(b"\n");
    let old_bytes = old.concat();
    let foreign = old_bytes.utf8_chunks().map(|chunk| chunk.invalid());
    let foreign: Vec<_> = foreign.filter(|bytes| !bytes.is_empty()).collect();
    // Bytes that are not UTF-8 were shown as U+FFFD, and go back in the order in which they stood.
    let is_one_for_one = suggestion.matches('\u{FFFD}').count() == foreign.len();
    let mut originals = foreign.iter().filter(|_| is_one_for_one);

    let mut new = Vec::new();
    for (at, line) in suggestion.split('\n').enumerate() {
        new.extend(if at > 0 { line_end } else { b"" });
        for letter in line.chars() {
            match u8::try_from(letter) {
                _ if is_utf8 || letter.is_ascii() => new.extend(letter.to_string().bytes()),
                Ok(latin) if foreign.iter().any(|bytes| bytes.contains(&latin)) => new.push(latin),
                _ if letter == '\u{FFFD}' => {
                    new.extend(*originals.next().ok_or(ApplyError::Encoding)?);
                }
                _ => return Err(ApplyError::Encoding),
            }
        }
    }
    new.extend(split(old[old.len() - 1]).1);
    Ok(new)
}

/// A line's text and its line end.
fn split(line: &[u8]) -> (&[u8], &[u8]) {
    let text = line.strip_suffix(b"\n").unwrap_or(line);
    line.split_at(text.strip_suffix(b"\r").unwrap_or(text).len())
}
