//! A record as Markdown that is safe to print in a terminal and to paste into a code host.

mod review;
mod session;

use orch_core::{
    review::Finding,
    text::{fenced, markdown, markdown_line},
};

pub use self::{review::review, session::session};
use crate::outline::{self, Fact};

/// Blocks of Markdown. Whatever takes text makes it inert, except [`Self::heading`].
#[derive(Default)]
struct Document(Vec<String>);

impl Document {
    /// Adds a heading whose text is inert already.
    fn heading(&mut self, level: usize, inert: &str) {
        self.0.push(format!("{} {inert}", "#".repeat(level)));
    }

    fn prose(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.0.push(markdown(text.trim()).trim_start().to_owned());
        }
    }

    fn code_block(&mut self, language: &str, code: &str) {
        self.prose(&fenced(language, code));
    }

    fn facts(&mut self, facts: &[Fact]) {
        self.items(facts.iter().map(|(name, value)| format!("**{name}:** {value}")));
    }

    fn items(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let items = items.into_iter().map(|item| format!("- {}", markdown_line(item.as_ref())));
        self.0.extend(Some(items.collect::<Vec<_>>().join("\n")).filter(|list| !list.is_empty()));
    }

    /// Adds a section that is a list, unless the list is empty.
    fn list(&mut self, title: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.heading(2, title);
            self.items(items);
        }
    }

    fn table<const N: usize>(
        &mut self,
        head: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = format!("| {} |\n|{}", head.join(" | "), "---|".repeat(N));
        for row in rows {
            table += &format!("\n| {} |", row.map(|cell| markdown_line(&cell)).join(" | "));
        }
        self.0.push(table);
    }

    fn finish(self) -> String {
        self.0.join("\n\n") + "\n"
    }
}

/// `text` as a code span that nothing inside it can close, so that `__init__.py` is not bold.
fn code(text: &str) -> String {
    match text.split(|c| c != '`').map(str::len).max() {
        _ if text.is_empty() => String::new(),
        Some(0) | None => format!("`{text}`"),
        Some(longest) => format!("{marks} {text} {marks}", marks = "`".repeat(longest + 1)),
    }
}

/// A finding as an item of a list.
fn brief(finding: &Finding) -> String {
    let standing = outline::review::closed_as(finding).unwrap_or("open");
    let place = code(&outline::review::place(finding));
    let notes = outline::review::afterwords(finding).pop();
    let why = notes.map(|(_, why)| format!(" ({why})")).unwrap_or_default();
    format!("**{}, {standing}:** {place} {}{why}", finding.severity, finding.title)
}
