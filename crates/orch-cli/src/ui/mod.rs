//! The terminal. Answers go to stdout, all else to stderr, and colour only to a screen.
//!
//! Text from models and repositories must pass through [`orch_core::text`] on its way here.

mod page;
pub(crate) mod style;
mod view;
pub(crate) mod words;

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering},
};

use console::Term;

pub(crate) use self::{page::Page, view::View};
use crate::failure::{Failure, Result};

/// Prose is hard to read in longer lines, however wide the window is.
const MAX_WIDTH: usize = 100;

/// Whether anything has been written to stdout.
static HAS_ANSWERED: AtomicBool = AtomicBool::new(false);

pub(crate) fn has_answered() -> bool {
    HAS_ANSWERED.load(Ordering::Relaxed)
}

/// The width to wrap an answer at. For a pipe there is none, so that `grep` finds whole sentences.
fn width() -> usize {
    let size = Term::stdout().size_checked();
    size.map_or(usize::MAX, |(_, columns)| usize::from(columns).min(MAX_WIDTH))
}

/// Prints styled text on stdout. `Break` means that nobody reads it any more, as after `| head`.
pub(crate) fn print(text: impl Display) -> Result<ControlFlow<()>> {
    write_to(anstream::stdout().lock(), text.to_string().as_bytes())
}

/// Like [`print`], for bytes that must arrive as they are.
pub(crate) fn print_raw(bytes: impl AsRef<[u8]>) -> Result<ControlFlow<()>> {
    write_to(io::stdout().lock(), bytes.as_ref())
}

/// Like [`print`], for JSON. It also escapes what JSON allows in a string, and a terminal obeys.
pub(crate) fn print_json(json: &str) -> Result<ControlFlow<()>> {
    let mut inert = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                inert += &format!("\\u{:04x}", u32::from(c));
            }
            _ => inert.push(c),
        }
    }
    print_raw(inert + "\n")
}

/// Prints a line on stderr. If that fails, there is nowhere left to say so.
pub(crate) fn tell(line: impl Display) {
    prompt(&format!("{line}\n"));
}

/// Like [`tell`], leaving the cursor on the line.
pub(crate) fn prompt(text: &str) {
    anstream::stderr().write_all(text.as_bytes()).ok();
}

fn write_to(mut stream: impl Write, bytes: &[u8]) -> Result<ControlFlow<()>> {
    HAS_ANSWERED.store(true, Ordering::Relaxed);
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(Failure::unknown(&error).help("the answer could not be written")),
    }
}
