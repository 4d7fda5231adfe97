//! An answer for people, built from headings, prose and tables that fit the window.

use std::fmt::{self, Display};

use console::measure_text_width;
use orch_core::text::terminal;

use super::style::{FAINT, LITERAL, STRONG, paint};

/// A table's last column goes below its row when it would be narrower than this.
const MIN_COLUMN: usize = 24;

#[derive(Debug)]
pub(crate) struct Page {
    text: String,
    pub(crate) width: usize,
    /// A command that need not be offered as a next step, because this one does its work too.
    pub(crate) covers: Option<&'static str>,
}

impl Default for Page {
    fn default() -> Self {
        Self { text: String::new(), width: super::width(), covers: None }
    }
}

impl Page {
    /// Adds text that is safe for a terminal, as it is.
    pub(crate) fn line(&mut self, text: impl Display) -> &mut Self {
        self.text += text.to_string().trim_end();
        self.text.push('\n');
        self
    }

    /// Ends a paragraph.
    pub(crate) fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    pub(crate) fn heading(&mut self, text: &str) -> &mut Self {
        self.gap().line(paint(STRONG, text))
    }

    /// Wraps any text, trusted or not, with `lead` before its first line and the rest lined up.
    pub(crate) fn prose(&mut self, lead: &str, text: &str) -> &mut Self {
        self.wrapped(lead, &terminal(text.trim()))
    }

    /// A heading and its items, or nothing if there are none.
    pub(crate) fn bullets(&mut self, heading: &str, items: impl IntoIterator<Item: AsRef<str>>) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                self.heading(heading);
            }
            self.prose("  - ", item.as_ref());
        }
    }

    /// Lines up cells that are safe for a terminal. The last column wraps; an empty one vanishes.
    pub(crate) fn table<const N: usize>(
        &mut self,
        indent: &str,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let widths = column_widths(&rows);
        for row in &rows {
            let (last, cells) = row.split_last().expect("a table has columns");
            let lead = indent.to_owned() + &align(cells, &widths);
            let room = self.width.saturating_sub(measure_text_width(&lead));
            if measure_text_width(last) <= room || room >= MIN_COLUMN {
                self.wrapped(&lead, last);
            } else {
                self.line(lead).wrapped(&format!("{indent}    "), last);
            }
        }
        self
    }

    /// The commands that a person may want now, each with what it does.
    pub(crate) fn next<'a>(&mut self, steps: impl IntoIterator<Item = (String, &'a str)>) {
        let row = |(command, what)| [paint(LITERAL, command), paint(FAINT, what)];
        let is_due =
            |(command, _): &(String, _)| !self.covers.is_some_and(|it| command.starts_with(it));
        let rows: Vec<_> = steps.into_iter().filter(is_due).map(row).collect();
        if !rows.is_empty() {
            self.heading("Next").table("  ", rows);
        }
    }

    /// Like [`Page::prose`], for text that is safe for a terminal and may have colours.
    pub(crate) fn wrapped(&mut self, lead: &str, text: &str) -> &mut Self {
        let indent = " ".repeat(measure_text_width(lead));
        for (index, line) in wrap(text, self.width.saturating_sub(indent.len())).lines().enumerate()
        {
            self.line(format_args!("{}{line}", if index == 0 { lead } else { &indent }));
        }
        if text.is_empty() { self.line(lead) } else { self }
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Breaks only at spaces, so that a path, an address or a command can still be copied.
fn wrap(text: &str, width: usize) -> String {
    let options = textwrap::Options::new(width.max(MIN_COLUMN))
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(text, options)
}

pub(super) fn column_widths<const N: usize>(rows: &[[String; N]]) -> [usize; N] {
    std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0))
}

/// `cells`, each padded to its width and followed by a gap.
pub(super) fn align(cells: &[String], widths: &[usize]) -> String {
    let columns = cells.iter().zip(widths).filter(|(_, width)| **width > 0);
    columns
        .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - measure_text_width(cell)))
        .collect()
}
