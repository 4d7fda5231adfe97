//! Rows of code, with findings between them.
//!
//! A row is one element, and its numbers are attributes, which keeps them out of copied text. Rows
//! come in blocks that the browser lays out only when they near the screen.

use maud::{Markup, PreEscaped, html};
use orch_core::{
    diff::{FileDiff, Hunk, Row, RowKind},
    review::{Finding, Side},
    text::clip,
};

use super::highlight::Highlighter;

const ROWS_PER_BLOCK: usize = 100;

/// Past this many bytes, a line is minified code or data.
const MAX_LINE: usize = 2_000;

/// Whether `finding` belongs right below `row`. One from an earlier review may name a line that
/// has changed since.
pub(super) fn ends_at(finding: &Finding, row: &Row<'_>) -> bool {
    let last = finding.end_line.or(finding.line);
    let quoted = || finding.quote.as_deref().and_then(|quote| quote.split('\n').next_back());
    last.is_some()
        && row.line(finding.side) == last
        && quoted().is_none_or(|quoted| row.text().contains(quoted.trim()))
}

/// The hunks of one file, with each of `findings` as `card` shows it.
pub(super) fn hunks(
    patches: &[&FileDiff],
    mut findings: Vec<&Finding>,
    card: impl Fn(&Finding) -> Markup,
) -> Markup {
    let rows = patches.iter().flat_map(|patch| patch.hunks.last()).flat_map(Hunk::rows);
    let digits = digits(rows.map(|row| row.old_line.max(row.new_line)).max().unwrap_or(0));
    html! {
        div.code style={ "--digits:" (digits) } {
            @for patch in patches {
                @for it in &patch.hunks {
                    @if it.old_start.max(it.new_start) > 1 { div.hunk { "⋯ " (it.heading) } }
                    (hunk(&patch.path, it, &mut findings, &card))
                }
            }
        }
    }
}

fn hunk(
    path: &str,
    hunk: &Hunk,
    findings: &mut Vec<&Finding>,
    card: &impl Fn(&Finding) -> Markup,
) -> Markup {
    let mut rows = Rows::new(path);
    for row in hunk.rows() {
        let flagged = findings.iter().any(|finding| covers(finding, row.line(finding.side)));
        rows.push(row.kind, [row.line(Side::Old), row.line(Side::New)], flagged, &row.text());
        if row.no_newline {
            rows.insert(html! { div.hunk { "No newline at the end of the file" } });
        }
        for finding in findings.extract_if(.., |finding| ends_at(finding, &row)) {
            rows.insert(card(finding));
        }
    }
    rows.finish()
}

/// The lines that a finding brought along, for where the diff does not show them.
pub(super) fn excerpt(finding: &Finding) -> Markup {
    let (code, first) = match (&finding.context, &finding.quote) {
        (Some(context), _) => (context, finding.context_line),
        (None, Some(quote)) if finding.suggestion.is_none() => (quote, finding.line),
        _ => return Markup::default(),
    };
    let (mut rows, mut last) = (Rows::new(&finding.path), 0);
    for (offset, line) in (0..).zip(code.lines()) {
        let number = first.map(|first| first.saturating_add(offset));
        rows.push(RowKind::Context, [None, number], covers(finding, number), line);
        last = number.unwrap_or(0);
    }
    html! { div.code.snippet style={ "--digits:" (digits(last)) } { (rows.finish()) } }
}

/// A suggestion as a diff of what it replaces.
pub(super) fn suggestion(finding: &Finding, code: &str) -> Markup {
    let mut rows = Rows::new(&finding.path);
    let quote = finding.quote.as_deref().unwrap_or_default();
    for (kind, code) in [(RowKind::Removed, quote), (RowKind::Added, code)] {
        code.lines().for_each(|line| rows.push(kind, [None; 2], false, line));
    }
    html! { div.code.snippet style="--digits:0" { (rows.finish()) } }
}

fn covers(finding: &Finding, line: Option<u32>) -> bool {
    let (Some(first), Some(line)) = (finding.line, line) else { return false };
    finding.is_open() && (first..=finding.end_line.unwrap_or(first)).contains(&line)
}

fn digits(number: u32) -> u32 {
    number.checked_ilog10().map_or(0, |log| log + 1)
}

/// Consecutive rows, written into blocks.
struct Rows {
    done: String,
    block: String,
    rows_in_block: usize,
    old: Highlighter,
    new: Highlighter,
}

impl Rows {
    fn new(path: &str) -> Self {
        let start = Highlighter::new(path);
        Self { done: String::new(), block: String::new(), rows_in_block: 0, old: start, new: start }
    }

    fn push(&mut self, kind: RowKind, [old, new]: [Option<u32>; 2], flagged: bool, text: &str) {
        let shown = clip(text, MAX_LINE);
        let mut code = String::with_capacity(shown.len());
        match kind {
            RowKind::Removed => self.old.line(shown, &mut code),
            RowKind::Added => self.new.line(shown, &mut code),
            RowKind::Context => {
                self.new.line(shown, &mut code);
                self.old = self.new;
            }
        }
        let code = html! {
            (PreEscaped(code))
            @if shown.len() < text.len() { em { " … " (text.len() - shown.len()) " more bytes" } }
        };
        let class = flagged.then_some("flagged");
        self.block += &html! {
            @match kind {
                RowKind::Removed => { del class=[class] data-old=[old] { (code) } }
                RowKind::Added => { ins class=[class] data-new=[new] { (code) } }
                RowKind::Context => { div class=[class] data-old=[old] data-new=[new] { (code) } }
            }
        }
        .0;
        self.rows_in_block += 1;
        if self.rows_in_block == ROWS_PER_BLOCK {
            self.close_block();
        }
    }

    fn insert(&mut self, between_rows: Markup) {
        self.close_block();
        self.done += &between_rows.0;
    }

    fn close_block(&mut self) {
        if let rows @ 1.. = std::mem::take(&mut self.rows_in_block) {
            let block = PreEscaped(std::mem::take(&mut self.block));
            self.done += &html! { div.rows style={ "--rows:" (rows) } { (block) } }.0;
        }
    }

    fn finish(mut self) -> Markup {
        self.close_block();
        PreEscaped(self.done)
    }
}
