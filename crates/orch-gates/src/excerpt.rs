//! The part of a long log that explains a failure.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use orch_core::text::clip;

/// The most bytes kept from around the first errors, and from the end.
const HALF: usize = 4 * 1024;
const SUMMARY: usize = 1024;
const MAX_LINE: usize = 400;
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 10;

/// How compilers and test runners announce a fault.
const SIGNS: &[&str] = &[
    "--- FAIL",
    "AssertionError",
    "ERROR",
    "Error:",
    "FAIL ",
    "FAIL:",
    "FAILED",
    "Traceback (",
    "error ",
    "error:",
    "error[",
    "not ok ",
    "panic:",
    "panicked at",
    "undefined reference",
    "undefined:",
    "●",
    "✖",
];

/// The first errors of `log` with the lines around them, then its end: about 8 KiB at most, without
/// colours. A short log is kept whole. Memory use does not grow with the log.
///
/// ```
/// let noise = "compiling a dependency\n".repeat(5000);
/// let log = format!("{noise}error: expected `;`\n{noise}1 error\n");
///
/// let excerpt = orch_gates::excerpt(log.as_bytes())?;
/// assert!(excerpt.contains("expected `;`") && excerpt.ends_with("1 error"));
/// assert!(excerpt.len() < 9000);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn excerpt(mut log: impl BufRead) -> io::Result<String> {
    let mut errors = Lines::default();
    let mut tail = Lines::default();
    let (mut wanted_until, mut buffer) = (0, Vec::new());
    for number in 1.. {
        let Some(line) = next_line(&mut log, &mut buffer)? else { break };
        if errors.bytes < HALF && is_error(&line) {
            wanted_until = number + LINES_AFTER;
        }
        tail.push(number, line);
        if number <= wanted_until && errors.bytes < HALF {
            let newest = errors.lines.back().map_or(0, |(number, _)| *number);
            let recent = tail.lines.range(tail.lines.len().saturating_sub(LINES_BEFORE + 1)..);
            for (number, line) in recent.filter(|(number, _)| *number > newest) {
                errors.push(*number, line.clone());
            }
        }
        while tail.bytes > 2 * HALF - errors.bytes.min(HALF) {
            tail.pop();
        }
    }

    // With every error in hand, the end is only there for its summary.
    let is_cut = tail.lines.front().is_some_and(|(number, _)| *number > 1);
    while is_cut && (1..HALF).contains(&errors.bytes) && tail.bytes > SUMMARY {
        tail.pop();
    }
    let tail_start = tail.lines.front().map_or(0, |(number, _)| *number);
    let early = errors.lines.into_iter().take_while(|(number, _)| *number < tail_start);
    let mut text = String::new();
    let mut expected = 1;
    for (number, line) in early.chain(tail.lines) {
        if number > expected {
            text += &format!("[{} lines left out]\n", number - expected);
        }
        text += &line;
        text.push('\n');
        expected = number + 1;
    }
    Ok(text.trim_end().to_owned())
}

#[derive(Default)]
struct Lines {
    lines: VecDeque<(usize, String)>,
    bytes: usize,
}

impl Lines {
    fn push(&mut self, number: usize, line: String) {
        self.bytes += line.len() + 1;
        self.lines.push_back((number, line));
    }

    fn pop(&mut self) {
        self.bytes -= self.lines.pop_front().map_or(0, |(_, line)| line.len() + 1);
    }
}

/// A line as a terminal would leave it, cut if it is long.
pub(crate) fn next_line(log: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<Option<String>> {
    bytes.clear();
    if log.by_ref().take(HALF as u64).read_until(b'\n', bytes)? == 0 {
        return Ok(None);
    }
    if !bytes.ends_with(b"\n") {
        log.skip_until(b'\n')?;
    }
    let text = String::from_utf8_lossy(bytes);
    let last_drawn = text.trim_end().rsplit('\r').next().unwrap_or_default();
    let mut plain: String = anstream::adapter::strip_str(last_drawn).collect();
    plain.truncate(clip(&plain, MAX_LINE).len());
    Ok(Some(plain))
}

pub(crate) fn is_error(line: &str) -> bool {
    static ANY_SIGN: LazyLock<AhoCorasick> =
        LazyLock::new(|| AhoCorasick::new(SIGNS).expect("a few short patterns"));
    // Names of crates and of passing tests often hold the word.
    let routine = ["Checking ", "Compiling ", "Download", "ok ", "✓", "✔"];
    ANY_SIGN.is_match(line)
        && !routine.iter().any(|start| line.trim_start().starts_with(start))
        && !line.ends_with(" ok")
        && !line.contains("PASS")
}
