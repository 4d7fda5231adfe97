//! A finding, in the manner of a compiler's diagnostic.

use std::ops::RangeInclusive;

use orch_core::{
    review::{Evidence, Finding, Severity, Side},
    text::{terminal, terminal_line},
};

use crate::ui::{
    Page,
    style::{ADDED, BAD, FAINT, LITERAL, PLAIN, REMOVED, STRONG, Style, UNSURE, paint},
};

/// The whole finding: its source lines, why they are wrong, and its suggestion as a diff.
pub(super) fn finding(page: &mut Page, finding: &Finding) {
    let lines = finding.line.map(|line| line..=finding.end_line.unwrap_or(line));
    let suggested = finding.suggestion.as_deref().map_or(0, |code| code.lines().count());
    let context = finding.context.as_deref().map_or(0, |code| code.lines().count());
    let last_number = finding.line.map_or(0, |line| line as usize + suggested.max(context));
    let gutter = Gutter(last_number.to_string().len());

    page.gap()
        .wrapped(&format!("{}: ", label(finding)), &paint(STRONG, terminal_line(&finding.title)));
    let aside = match (&lines, finding.side) {
        (None, _) => " (not on a changed line)",
        (_, Side::Old) => " (before the change)",
        (_, Side::New) => "",
    };
    page.line(format!(
        "{}{} {}{}",
        gutter.blank(),
        paint(FAINT, "-->"),
        place(finding),
        paint(FAINT, aside)
    ));
    source(page, &gutter, finding, lines);

    let remark =
        |name: &str| format!("{} {} {} ", gutter.blank(), paint(FAINT, "="), paint(STRONG, name));
    page.prose(&remark(&format!("{}:", finding.kind)), &finding.message);
    if finding.evidence != Evidence::Unverified || finding.evidence_note.is_some() {
        let note = finding.evidence_note.as_deref().unwrap_or_default();
        page.prose(&remark(&format!("{}:", finding.evidence)), note);
    }
    if finding.raised_by.len() > 1 {
        page.prose(&remark("raised by:"), &finding.raised_by.join(", "));
    }
    if let Some(code) = &finding.suggestion {
        let how = if finding.applicable { "" } else { "to be made by hand" };
        page.prose(&remark("suggestion:"), how);
        let start = finding.line.filter(|_| finding.applicable);
        let old = finding.quote.as_deref().filter(|_| finding.applicable).unwrap_or_default();
        numbered(old, start)
            .for_each(|(at, line)| _ = page.line(gutter.row(at, '-', REMOVED, line)));
        numbered(code, start)
            .for_each(|(at, line)| _ = page.line(gutter.row(at, '+', ADDED, line)));
    }
}

/// The finding as a row of a table.
pub(super) fn row(finding: &Finding) -> [String; 3] {
    [label(finding), place(finding), terminal_line(&finding.title)]
}

fn source(page: &mut Page, gutter: &Gutter, finding: &Finding, lines: Option<RangeInclusive<u32>>) {
    let (code, start) = match (&finding.context, finding.context_line) {
        (Some(context), Some(start)) => (context.as_str(), Some(start)),
        _ => (finding.quote.as_deref().unwrap_or_default(), finding.line),
    };
    for (number, line) in numbered(code, start) {
        let is_meant = number.zip(lines.as_ref()).is_some_and(|(at, lines)| lines.contains(&at));
        let (mark, style) = if is_meant { ('>', colour(finding.severity)) } else { ('|', PLAIN) };
        page.line(gutter.row(number, mark, style, line));
    }
}

fn numbered(code: &str, start: Option<u32>) -> impl Iterator<Item = (Option<u32>, &str)> {
    (0..).map(move |offset| start.map(|start| start + offset)).zip(code.lines())
}

fn label(finding: &Finding) -> String {
    format!(
        "{}[{}]",
        paint(colour(finding.severity), finding.severity),
        paint(LITERAL, &finding.id)
    )
}

/// `path:line`, which terminals and editors can open.
fn place(finding: &Finding) -> String {
    let pr = finding.pr.as_ref().map(|pr| format!("{pr} ")).unwrap_or_default();
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    terminal_line(&format!("{pr}{}{line}", finding.path))
}

fn colour(severity: Severity) -> Style {
    match severity {
        Severity::Critical => BAD,
        Severity::Warning => UNSURE,
        Severity::Info => STRONG,
    }
}

/// The column of line numbers, by its width.
struct Gutter(usize);

impl Gutter {
    /// Generated files have lines that would fill the screen.
    const MAX_LINE: usize = 400;

    fn blank(&self) -> String {
        " ".repeat(self.0)
    }

    fn row(&self, number: Option<u32>, mark: char, style: Style, code: &str) -> String {
        let number = number.map_or(self.blank(), |number| format!("{number:>0$}", self.0));
        let code = terminal(code).replace('\t', "    ");
        let code = console::truncate_str(code.trim_end(), Self::MAX_LINE, "…");
        let mark = paint(if style == PLAIN { FAINT } else { style }, mark);
        format!("{} {mark} {}", paint(FAINT, number), paint(style, code))
    }
}
