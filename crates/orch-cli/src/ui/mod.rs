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
};

use console::Term;

pub(crate) use self::{page::Page, view::View};
use crate::failure::{Failure, Result};

/// Prose is hard to read in longer lines, however wide the window is.
const MAX_WIDTH: usize = 100;

/// The width to wrap an answer at.
pub(crate) fn width() -> usize {
    Term::stdout()
        .size_checked()
        .map_or(MAX_WIDTH, |(_, columns)| usize::from(columns).min(MAX_WIDTH))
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
    anstream::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

fn write_to(mut stream: impl Write, bytes: &[u8]) -> Result<ControlFlow<()>> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(Failure::unknown(&error).help("the answer could not be written")),
    }
}
