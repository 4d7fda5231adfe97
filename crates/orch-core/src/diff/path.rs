//! File names, between git's quoting, bytes and text.

use std::borrow::Cow;

use bstr::ByteSlice;

/// A file name as text, such that [`path_bytes`] gives the same bytes back.
///
/// A name is itself, unless it is not UTF-8 or starts with `"`. Then it is quoted as git would.
///
/// ```
/// use orch_core::diff::{path_bytes, path_text};
///
/// assert_eq!(path_text("é/pay.py".as_bytes()), "é/pay.py");
/// assert_eq!(path_text(b"caf\xe9"), r#""caf\351""#);
/// assert_eq!(*path_bytes(r#""caf\351""#), *b"caf\xe9");
/// ```
pub fn path_text(name: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(name)
        && !text.starts_with('"')
    {
        return text.to_owned();
    }
    let escaped = name.iter().map(|&byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// The file name that [`path_text`] wrote as `path`.
pub fn path_bytes(path: &str) -> Cow<'_, [u8]> {
    unquote(path.as_bytes())
}

/// A name that may be in git's quotes.
pub(super) fn unquote(name: &[u8]) -> Cow<'_, [u8]> {
    quoted(name).map_or(name.into(), |(name, _)| name.into())
}

/// The quoted name at the start of `text`, and what follows it.
fn quoted(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text.strip_prefix(b"\"")?;
    let mut name = Vec::new();
    loop {
        let (byte, width) = match *rest {
            [] => return None,
            [b'"', ..] => return Some((name, &rest[1..])),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            [b'\\', letter, ..] => {
                let control = b"abtnvfr".find_byte(letter).map(|index| 7 + index as u8);
                (control.unwrap_or(letter), 2)
            }
            [byte, ..] => (byte, 1),
        };
        name.push(byte);
        rest = &rest[width..];
    }
}

/// The name on a `---` or `+++` line, without its timestamp. `None` stands for no file.
pub(super) fn label(text: &[u8]) -> Option<Vec<u8>> {
    let (name, stamp) = text.split_once_str("\t").unwrap_or((text, b""));
    // `diff -N` dates an absent file to the epoch, in local time.
    let is_epoch = stamp.starts_with(b"1970-01-01 ") || stamp.starts_with(b"1969-12-31 ");
    (name != b"/dev/null" && !is_epoch).then(|| unquote(name).into_owned())
}

/// The file that two names such as `a/x` and `b/x` both stand for.
pub(super) fn common<'a>(old: &[u8], new: &'a [u8]) -> Option<&'a [u8]> {
    if old == new {
        return Some(new.strip_prefix(b"./").unwrap_or(new));
    }
    let ((_, old), (_, new)) = (old.split_once_str("/")?, new.split_once_str("/")?);
    (old == new).then_some(new)
}

/// The file that a `diff --git` line names twice. With two files, other headers name them.
pub(super) fn named_twice(names: &[u8]) -> Option<Vec<u8>> {
    if let Some((old, rest)) = quoted(names) {
        return common(&old, &unquote(rest.trim_ascii_start())).map(<[u8]>::to_vec);
    }
    // Names may hold spaces, but differ only in their prefixes, so the cut is near the middle.
    let near_middle = |&at: &usize| at.abs_diff(names.len() / 2) <= 64;
    let mut cuts = names.find_iter(" ").filter(near_middle);
    cuts.find_map(|at| common(&names[..at], &names[at + 1..])).map(<[u8]>::to_vec)
}

/// `name` without git's usual prefix.
pub(super) fn unprefixed(name: &[u8]) -> &[u8] {
    ["a/", "b/", "./"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix.as_bytes()))
        .unwrap_or(name)
}
