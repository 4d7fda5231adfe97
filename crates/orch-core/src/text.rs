//! Text from models, repositories and people, made safe to show.
//!
//! A review keeps such text as it came. Whoever shows it picks the function for the place.

use std::borrow::Cow;

/// Invisible, and enough to stop a mention, a tag or a command from being recognised.
const BREAK: char = '\u{200B}';

/// A file's text without the byte order mark and the CRLF line ends that some editors add.
///
/// ```
/// assert_eq!(orch_core::text::normalize("\u{FEFF}a = 1\r\n"), "a = 1\n");
/// ```
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    if text.contains("\r\n") { text.replace("\r\n", "\n").into() } else { text.into() }
}

/// Text that cannot drive a terminal. Newlines and tabs stay; other control characters, and those
/// that reorder text, are spelled out.
///
/// ```
/// assert_eq!(orch_core::text::terminal("\x1b[2Jok\r\n"), "\\u{1b}[2Jok\n");
/// ```
pub fn terminal(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut inert = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_active(c) { inert.extend(c.escape_unicode()) } else { inert.push(c) }
    }
    inert.into()
}

/// Like [`terminal`], on one line: for titles, paths and table cells.
pub fn terminal_line(text: &str) -> String {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    terminal(&lines.collect::<Vec<_>>().join(" ")).into_owned()
}

fn is_active(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Markdown that reads the same, but does nothing when it is posted to a code host.
///
/// It notifies nobody, commands no bot, loads no image, holds no HTML and offers no suggestion
/// block. A code fence that it leaves open is closed, so that it cannot swallow what follows.
/// Put a line break after it.
pub fn markdown(text: &str) -> String {
    let mut lines = Vec::new();
    let mut open: Option<&str> = None;
    let text = terminal(text);
    for line in text.lines() {
        // Fences move to the margin, where no list or quote can change what they mean.
        lines.push(match (open, fence(line)) {
            (None, Some((marks, language))) => {
                open = Some(marks);
                let is_plain = language.chars().all(|c| c.is_ascii_alphanumeric())
                    && !language.eq_ignore_ascii_case("suggestion");
                let own_line = if lines.is_empty() { "\n" } else { "" };
                format!("{own_line}{marks}{}", if is_plain { language } else { "" })
            }
            (Some(opening), Some((marks, ""))) if marks.starts_with(opening) => {
                open = None;
                marks.to_owned()
            }
            (Some(_), _) => without_command(line).replace("<!--", "<\u{200B}!--"),
            (None, None) => without_markup(&without_command(line)),
        });
    }
    lines.extend(open.map(str::to_owned));
    lines.join("\n")
}

/// Like [`markdown`], on one line: for headings, list items and table cells.
pub fn markdown_line(text: &str) -> String {
    without_markup(&without_command(&terminal_line(text))).replace('|', "\\|")
}

/// Text that reads the same, but closes no issue when a pull request that holds it is merged.
///
/// ```
/// let text = orch_core::text::without_closing_words("It fixes bugs. **Closes:** acme/shop#7");
/// assert_eq!(text, "It fixes bugs. **Closes\u{200B}:** acme/shop#7");
/// ```
pub fn without_closing_words(text: &str) -> String {
    const VERBS: &str = "close closes closed fix fixes fixed resolve resolves resolved";
    let mut inert = String::with_capacity(text.len());
    let mut start = 0;
    for piece in text.split_inclusive(|c: char| !c.is_alphabetic()) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphabetic());
        let rest = &text[start + word.len()..];
        inert.push_str(word);
        if VERBS.split(' ').any(|verb| verb.eq_ignore_ascii_case(word))
            && rest.split_whitespace().take(2).any(|it| it.contains('#') || it.contains("/issues/"))
        {
            inert.push(BREAK);
        }
        inert.push_str(&piece[word.len()..]);
        start += piece.len();
    }
    inert
}

/// `code` in a fence that nothing inside it can close. The code itself is unchanged.
///
/// ```
/// assert_eq!(orch_core::text::fenced("md", "```"), "````md\n```\n````");
/// ```
pub fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let marks = "`".repeat(longest.max(2) + 1);
    let end = if code.is_empty() || code.ends_with('\n') { "" } else { "\n" };
    format!("{marks}{language}\n{code}{end}{marks}")
}

/// At most `limit` bytes from the start of `text`, cut between characters.
pub fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// The marks of a code fence, and what follows them.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (marks, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && !(mark == '`' && rest.contains('`'))).then(|| (marks, rest.trim()))
}

/// Bots read commands from the raw text, so this applies inside code fences too.
fn without_command(line: &str) -> Cow<'_, str> {
    let rest = line.trim_start();
    match rest.strip_prefix('/') {
        Some(word) if word.starts_with(char::is_alphabetic) => {
            format!("{}{BREAK}{rest}", &line[..line.len() - rest.len()]).into()
        }
        _ => line.into(),
    }
}

/// Code spans get no exemption: hosts differ on where one ends, and the break does not show.
fn without_markup(line: &str) -> String {
    let mut inert = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        inert.push(c);
        let rest = &line[at + c.len_utf8()..];
        let opens_markup = match c {
            '@' | '<' => rest.starts_with(|next: char| !next.is_whitespace() && next != '='),
            '!' => rest.starts_with('['),
            '&' => rest.starts_with('#') || rest.starts_with("commat;"),
            _ => false,
        };
        if opens_markup {
            inert.push(BREAK);
        }
    }
    inert
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        assert_eq!(markdown(text).replace(BREAK, "·"), expected);
    }

    #[test]
    fn markdown_notifies_commands_and_loads_nothing() {
        check("cc @team, &#64;team", "cc @·team, &·#64;team");
        check("ok\n  /merge now\n// a comment", "ok\n  ·/merge now\n// a comment");
        check("<!-- state --><img src=x>", "<·!-- state --><·img src=x>");
        check("![](https://example.com/a.png)", "!·[](https://example.com/a.png)");
        check("a < b && c <= d", "a < b && c <= d");
        check("one\r/merge", "one\\u{d}/merge");
    }

    #[test]
    fn fenced_code_stays_as_written_and_is_always_closed() {
        check("see\n  ```py\n@cache\n  ```\n@team", "see\n```py\n@cache\n```\n@·team");
        check("see\n````\n```\n@cache", "see\n````\n```\n@cache\n````");
        check("```suggestion\n/merge\n<!--\n```", "\n```\n·/merge\n<·!--\n```");
        check("``` `a` @team", "``` `a` @·team");
    }

    #[test]
    fn a_line_cannot_leave_its_table_cell() {
        assert_eq!(markdown_line("a | b\n\n# c"), "a \\| b # c");
    }

    #[test]
    fn a_terminal_gets_no_control_characters() {
        assert_eq!(terminal("a\u{9b}b\u{202E}\x07\tc\n"), "a\\u{9b}b\\u{202e}\\u{7}\tc\n");
        assert_eq!(terminal_line(" a\n b\x1b "), "a b\\u{1b}");
    }
}
