//! Finds the patches in a text. Whatever lies between them, such as a mail's prose, is skipped.

use bstr::ByteSlice;
use bytes::Bytes;

use super::{Diff, FileDiff, FileStatus, Hunk, RowKind, path, path_text};

/// The largest diff that is read: 256 MiB.
pub const MAX_DIFF_BYTES: usize = 256 << 20;

/// Why a text could not be read as a diff.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DiffError {
    /// There is text, but no patch in it.
    #[error(
        "this is not a unified diff; make one with `git diff --no-color` or `diff -u`, and save \
         it as UTF-8"
    )]
    NotADiff,
    /// A patch starts, but is not whole.
    #[error("the diff is damaged at line {line}: {problem}; make it again")]
    Damaged {
        /// The line of the text, from 1.
        line: usize,
        /// What is wrong there.
        problem: &'static str,
    },
    /// The diff compares a merge with several parents.
    #[error("this is the combined diff of a merge; compare the merge with one parent instead")]
    Combined,
    /// The diff is larger than [`MAX_DIFF_BYTES`].
    #[error("the diff is larger than the limit of {} MiB; take it in pieces", MAX_DIFF_BYTES >> 20)]
    TooLarge,
}

pub(super) fn parse(text: Vec<u8>) -> Result<Diff, DiffError> {
    if text.len() > MAX_DIFF_BYTES {
        return Err(DiffError::TooLarge);
    }
    // Git ends its own lines with LF, so with none left an editor or a mailer has converted them.
    let is_converted = text.find_iter("\n").all(|end| text[..end].ends_with(b"\r"));
    let text = Bytes::from(if is_converted { text.replace("\r\n", "\n") } else { text });
    let text = text.slice_ref(text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&text));
    let mut parser = Parser { text: &text, at: 0 };
    let mut files = Vec::new();
    while let Some(line) = parser.peek() {
        if line.starts_with(b"diff --git ") {
            files.push(parser.git_file()?);
        } else if line.starts_with(b"diff --cc ") || line.starts_with(b"diff --combined ") {
            return Err(DiffError::Combined);
        } else if parser.at_plain_file() {
            files.push(parser.plain_file()?);
        } else if let Some(file) = parser.plain_binary() {
            files.push(file);
        } else if !files.is_empty() && hunk_header(line).is_some() {
            return Err(parser.damaged("a hunk belongs to no file"));
        } else {
            parser.advance();
        }
    }
    if files.is_empty() && !text.trim().is_empty() {
        return Err(DiffError::NotADiff);
    }
    Ok(Diff { files })
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a Bytes,
    at: usize,
}

impl<'a> Parser<'a> {
    fn git_file(&mut self) -> Result<FileDiff, DiffError> {
        let start = self.at;
        let mut name = self.take("diff --git ").and_then(path::named_twice);
        let mut file = blank_file();
        loop {
            if let Some(mode) = self.take("old mode ") {
                file.old_mode = octal(mode);
            } else if let Some(mode) = self.take("new mode ") {
                file.new_mode = octal(mode);
            } else if let Some(mode) = self.take("new file mode ") {
                (file.status, file.new_mode) = (FileStatus::Added, octal(mode));
            } else if let Some(mode) = self.take("deleted file mode ") {
                (file.status, file.old_mode) = (FileStatus::Deleted, octal(mode));
            } else if let Some(old) = self.take("rename from ").or_else(|| self.take("copy from "))
            {
                file.old_path = Some(path_text(&path::unquote(old)));
            } else if let Some(new) = self.take("rename to ") {
                (file.status, name) = (FileStatus::Renamed, Some(path::unquote(new).into()));
            } else if let Some(new) = self.take("copy to ") {
                (file.status, name) = (FileStatus::Added, Some(path::unquote(new).into()));
            } else if let Some(index) = self.take("index ") {
                if let Some((_, mode)) = index.split_once_str(" ") {
                    (file.old_mode, file.new_mode) = (octal(mode), octal(mode));
                }
            } else if self.take("similarity ").or_else(|| self.take("dissimilarity ")).is_none() {
                break;
            }
        }
        if self.take("Binary files ").is_some() {
            file.binary = true;
        } else if self.take("GIT binary patch").is_some() {
            file.binary = true;
            while self.peek().is_some_and(is_binary_data) {
                self.advance();
            }
        } else if let Some(old) = self.take("--- ") {
            let new = self.take("+++ ").ok_or_else(|| self.damaged("`+++` must follow `---`"))?;
            name = name.or_else(|| labelled(path::label(old), path::label(new)));
            file.hunks = self.hunks()?;
        } else if file.status == FileStatus::Modified && file.old_mode == file.new_mode {
            return Err(self.damaged("a file's header has no change after it"));
        }
        let name = name.filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| self.damaged("the patch above names no file"))?;
        Ok(self.finish(file, &name, start))
    }

    fn at_plain_file(mut self) -> bool {
        self.take("--- ").is_some() && self.take("+++ ").is_some()
    }

    fn plain_file(&mut self) -> Result<FileDiff, DiffError> {
        let start = self.at;
        let old = self.take("--- ").and_then(path::label);
        let new = self.take("+++ ").and_then(path::label);
        let status = match (&old, &new) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let name = labelled(old, new).ok_or_else(|| self.damaged("the patch names no file"))?;
        let file = FileDiff { status, hunks: self.hunks()?, ..blank_file() };
        Ok(self.finish(file, &name, start))
    }

    /// All that `diff -r` says about a binary file is one line.
    fn plain_binary(&mut self) -> Option<FileDiff> {
        let names = self.peek()?.strip_prefix(b"Binary files ")?.strip_suffix(b" differ")?;
        let (old, new) = names.split_once_str(" and ")?;
        let name = labelled(path::label(old), path::label(new))?;
        let start = self.at;
        self.advance();
        Some(self.finish(FileDiff { binary: true, ..blank_file() }, &name, start))
    }

    fn finish(&self, file: FileDiff, name: &[u8], start: usize) -> FileDiff {
        FileDiff { path: path_text(name), patch: self.text.slice(start..self.at), ..file }
    }

    fn hunks(&mut self) -> Result<Vec<Hunk>, DiffError> {
        let mut hunks = vec![self.hunk()?];
        while self.peek().is_some_and(|line| line.starts_with(b"@@ ")) {
            hunks.push(self.hunk()?);
        }
        // A changed line past the counts would be reviewed by nobody. `-- ` signs a mail.
        match self.peek() {
            Some(b"-- " | b"--" | b"---") => Ok(hunks),
            Some([b'+' | b'-', ..]) if !self.at_plain_file() => {
                Err(self.damaged("a hunk is longer than its header says"))
            }
            _ => Ok(hunks),
        }
    }

    fn hunk(&mut self) -> Result<Hunk, DiffError> {
        let header = self.peek().and_then(hunk_header);
        let ((old_start, mut old_left), (new_start, mut new_left), heading) =
            header.ok_or_else(|| self.damaged("a hunk must start with `@@ -1,2 +1,2 @@`"))?;
        self.advance();
        let (start, mut additions, mut deletions) = (self.at, 0, 0);
        while old_left > 0 || new_left > 0 {
            let short = || self.damaged("a hunk is shorter than its header says");
            let (kind, _) = self.line().and_then(RowKind::split).ok_or_else(short)?;
            old_left = old_left.checked_sub((kind != RowKind::Added).into()).ok_or_else(short)?;
            new_left = new_left.checked_sub((kind != RowKind::Removed).into()).ok_or_else(short)?;
            additions += u32::from(kind == RowKind::Added);
            deletions += u32::from(kind == RowKind::Removed);
            self.advance();
            self.take("\\");
        }
        let heading = String::from_utf8_lossy(heading).into_owned();
        let body = self.text.slice(start..self.at);
        Ok(Hunk { old_start, new_start, heading, additions, deletions, body })
    }

    /// The next line, with its line end.
    fn line(&self) -> Option<&'a [u8]> {
        self.text[self.at..].lines_with_terminator().next()
    }

    /// The next line, without its line end.
    fn peek(&self) -> Option<&'a [u8]> {
        self.text[self.at..].lines().next()
    }

    fn advance(&mut self) {
        self.at += self.line().map_or(0, <[u8]>::len);
    }

    /// If the next line starts with `prefix`, moves past it and returns the rest of it.
    fn take(&mut self, prefix: &str) -> Option<&'a [u8]> {
        if !self.text[self.at..].starts_with(prefix.as_bytes()) {
            return None;
        }
        let rest = &self.peek()?[prefix.len()..];
        self.advance();
        Some(rest)
    }

    fn damaged(&self, problem: &'static str) -> DiffError {
        DiffError::Damaged { line: self.text[..self.at].find_iter("\n").count() + 1, problem }
    }
}

fn blank_file() -> FileDiff {
    FileDiff {
        path: String::new(),
        old_path: None,
        status: FileStatus::Modified,
        old_mode: None,
        new_mode: None,
        binary: false,
        hunks: Vec::new(),
        patch: Bytes::new(),
    }
}

/// The path that a pair of `---` and `+++` names stands for.
fn labelled(old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Option<Vec<u8>> {
    let common = old.as_deref().zip(new.as_deref()).and_then(|(old, new)| path::common(old, new));
    let name = common.or(new.as_deref().or(old.as_deref()).map(path::unprefixed));
    name.filter(|name| !name.is_empty()).map(<[u8]>::to_vec)
}

/// A hunk's first line and its length, on one side.
type Span = (u32, u32);

fn hunk_header(line: &[u8]) -> Option<(Span, Span, &[u8])> {
    let (spans, heading) = line.strip_prefix(b"@@ -")?.split_once_str(" @@")?;
    let (old, new) = str::from_utf8(spans).ok()?.split_once(" +")?;
    let span = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        let (start, length) = (start.parse::<u32>().ok()?, length.parse::<u32>().ok()?);
        // An empty side is numbered by the line before it.
        start.checked_add(length.max(1)).map(|_| (start + u32::from(length == 0), length))
    };
    Some((span(old)?, span(new)?, heading.trim_ascii()))
}

fn octal(mode: &[u8]) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()
}

fn is_binary_data(line: &[u8]) -> bool {
    line.starts_with(b"literal ") || line.starts_with(b"delta ") || !line.contains(&b' ')
}
