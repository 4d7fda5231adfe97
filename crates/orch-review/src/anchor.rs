//! Puts a finding on its lines. Models miscount lines but copy code well, so the quote decides.

use std::{borrow::Cow, cmp::Reverse, ops::RangeInclusive};

use orch_core::{
    diff::{RowKind, Side},
    review::{Finding, FindingKind, Repro},
    text::{clip, normalize, terminal_line},
};
use orch_process::{MASK, Secrets};

use crate::{
    report::{self, Claim},
    sheet::{Line, Sheet},
};

/// How many lines of context a finding has on each side.
const CONTEXT: usize = 3;

/// How a quote compares with the lines that it was found on; less is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It is those lines.
    Whole,
    /// It lies within them.
    Fragment,
    /// It goes on outside the hunk, or was in part made up.
    Partial,
}

struct Spot<'a> {
    sheet: &'a Sheet,
    side: Side,
    rows: RangeInclusive<usize>,
    fit: Fit,
}

/// What the reviewer claims, as a finding with no id yet, on the diff if it can be placed.
pub(crate) fn finding(claim: Claim, sheets: &[Sheet], secrets: &Secrets) -> Finding {
    let is_markdown = [".md", ".mdx", ".markdown"].iter().any(|end| claim.path.ends_with(end));
    let code = |text: Option<String>| {
        let text = normalize(text.as_deref()?);
        let text = unfenced(&text).filter(|_| !is_markdown).unwrap_or(&text).trim_matches('\n');
        (!text.trim().is_empty()).then(|| text.to_owned())
    };
    let files = files_named(sheets, claim.pr.as_deref(), &claim.path);
    let named = files.first().copied().or_else(|| sheets_of(sheets, claim.pr.as_deref()).next());
    let repro =
        claim.repro.filter(|it| !it.script.trim().is_empty() && !it.expect.trim().is_empty());
    let path = files.first().map_or(claim.path.trim(), |sheet| &sheet.record.path);
    let mut finding = Finding {
        pr: named.and_then(|sheet| sheet.record.pr.clone()),
        side: if claim.side == Some(report::Side::Old) { Side::Old } else { Side::New },
        kind: claim.kind.unwrap_or(FindingKind::Bug),
        quote: code(claim.quote),
        suggestion: code(claim.suggestion),
        repro: repro.map(|it| Repro { script: it.script, expect: it.expect }),
        ..Finding::new(path, claim.severity, claim.message.trim())
    };
    if let Some(title) = claim.title.filter(|title| !title.trim().is_empty()) {
        finding.title = clip(&title.split_whitespace().collect::<Vec<_>>().join(" "), 200).into();
    }

    let other_side = if finding.side == Side::New { Side::Old } else { Side::New };
    let places = [finding.side, other_side].map(|side| files.iter().map(move |&file| (file, side)));
    let places = places.into_iter().flatten();
    let spot = match &finding.quote {
        Some(quote) => {
            let found =
                |(sheet, side)| best(by_quote(sheet, side, quote, secrets), claim.line, None);
            places.filter_map(found).min_by_key(|spot| spot.fit)
        }
        None => claim.line.and_then(|line| {
            // A number alone is on the side that was named; only a deleted file has no other.
            let mut places = places.filter(|(sheet, side)| {
                *side == finding.side || sheet.lines.iter().all(|l| l.kind == RowKind::Removed)
            });
            places.find_map(|(sheet, side)| by_number(sheet, side, line, claim.end_line))
        }),
    };
    if let Some(spot) = spot {
        let quote = finding.quote.take();
        let is_exact = spot.settle(&mut finding, secrets) && spot.fit == Fit::Whole;
        let fitted = finding.suggestion.as_deref().filter(|_| is_exact).and_then(|suggestion| {
            reindented(suggestion, quote.as_deref(), finding.quote.as_deref()?)
        });
        finding.applicable = fitted.as_ref().is_some_and(|fitted| !fitted.contains(MASK));
        finding.suggestion = fitted.or(finding.suggestion).filter(|suggestion| {
            spot.fit != Fit::Partial && Some(suggestion) != finding.quote.as_ref()
        });
        finding.applicable &= finding.suggestion.is_some();
    }
    finding
}

/// Moves an earlier finding to where its code is in `sheet`, and says whether it is still there.
pub(crate) fn follow(finding: &mut Finding, sheet: &Sheet, secrets: &Secrets) -> bool {
    let Some(quote) = finding.quote.clone() else { return false };
    let spots = match finding.line.filter(|_| quote.trim().is_empty()) {
        Some(line) => Vec::from_iter(by_number(sheet, finding.side, line, finding.end_line)),
        None => by_quote(sheet, finding.side, &quote, secrets),
    };
    let whole = spots.into_iter().filter(|spot| spot.fit == Fit::Whole).collect();
    let Some(spot) = best(whole, finding.line, finding.context.as_deref()) else { return false };
    let is_exact = spot.settle(finding, secrets);
    finding.applicable &= is_exact && finding.quote == Some(quote);
    true
}

/// The files that a model may mean by `path`: several if linked changes have the same one.
pub(crate) fn files_named<'a>(sheets: &'a [Sheet], pr: Option<&str>, path: &str) -> Vec<&'a Sheet> {
    let bare = ["a/", "b/", "./"].iter().find_map(|prefix| path.trim().strip_prefix(prefix));
    let bare = bare.unwrap_or(path.trim());
    let tests: [&dyn Fn(&Sheet) -> bool; 5] = [
        &|sheet| sheet.record.path == path,
        &|sheet| sheet.record.path == bare,
        &|sheet| sheet.record.old_path.as_deref() == Some(bare),
        &|sheet| terminal_line(&sheet.record.path) == bare,
        &|sheet| bare.starts_with('/') && bare.ends_with(&format!("/{}", sheet.record.path)),
    ];
    let mut found = tests.iter().map(|test| sheets_of(sheets, pr).filter(|s| test(s)).collect());
    let mut found = found.find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default();
    found.sort_by_key(|sheet| Reverse(sheet.record.path.len()));
    found
}

/// The sheets of the pull request that a model calls `pr`, or all if there is no such one.
fn sheets_of<'a>(sheets: &'a [Sheet], pr: Option<&str>) -> impl Iterator<Item = &'a Sheet> {
    let is_named = |sheet: &&Sheet| {
        sheet.record.pr.as_deref().zip(pr).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b.trim()))
    };
    let member = pr.and_then(|_| sheets.iter().find(is_named)).map(|sheet| sheet.member);
    sheets.iter().filter(move |sheet| member.is_none_or(|member| sheet.member == member))
}

/// The places in `sheet` that fit `quote` best.
fn by_quote<'a>(sheet: &'a Sheet, side: Side, quote: &str, secrets: &Secrets) -> Vec<Spot<'a>> {
    let is_masked = quote.contains(MASK);
    let text = |line: &'a Line| match line.text.trim() {
        text if is_masked => secrets.mask(text),
        text => Cow::Borrowed(text),
    };
    let rows = sheet.lines.iter().enumerate().filter(|(_, line)| line.number(side).is_some());
    let rows: Vec<_> = rows.map(|(at, l)| (at, text(l))).filter(|(_, t)| !t.is_empty()).collect();
    let find = |wanted: &[&str], fit| -> Vec<Spot<'a>> {
        let fits = |((_, row), quoted): (&(usize, Cow<str>), &&str)| match fit {
            Fit::Fragment => row.contains(quoted),
            _ => is_same_line(row, quoted),
        };
        let runs = rows.windows(wanted.len().max(1)).filter(|_| !wanted.is_empty());
        runs.filter(|run| run.iter().zip(wanted).all(fits))
            .map(|run| Spot { sheet, side, rows: run[0].0..=run[run.len() - 1].0, fit })
            .filter(|Spot { rows, .. }| {
                sheet.lines[*rows.start()].hunk == sheet.lines[*rows.end()].hunk
            })
            .collect()
    };

    let wanted: Vec<_> = quote.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let unnumbered: Vec<_> = wanted.iter().map(|line| without_label(line)).collect();
    let unnumbered: Vec<_> = unnumbered.into_iter().filter(|line| !line.is_empty()).collect();
    let whole = [(&wanted[..], Fit::Whole), (&wanted, Fit::Fragment), (&unnumbered, Fit::Fragment)];
    // A few letters, such as a closing brace, would be found anywhere.
    let lengths = (1..wanted.len().min(40)).rev();
    let ends = lengths.flat_map(|length| [&wanted[..length], &wanted[wanted.len() - length..]]);
    let ends = ends.filter(|end| end.concat().len() >= 8).map(|end| (end, Fit::Partial));
    let mut found = whole.into_iter().chain(ends).map(|(wanted, fit)| find(wanted, fit));
    found.find(|spots| !spots.is_empty()).unwrap_or_default()
}

fn by_number(sheet: &Sheet, side: Side, line: u32, end_line: Option<u32>) -> Option<Spot<'_>> {
    let (start, end_line) = (sheet.row(side, line)?, end_line.unwrap_or(line).max(line));
    let hunk = sheet.lines[start].hunk;
    let rest = sheet.lines.iter().enumerate().skip(start).take_while(|(_, row)| row.hunk == hunk);
    let numbered = rest.filter_map(|(at, row)| Some((at, row.number(side)?)));
    let (end, last) = numbered.take_while(|&(_, number)| number <= end_line).last()?;
    let fit = if last == end_line { Fit::Whole } else { Fit::Partial };
    Some(Spot { sheet, side, rows: start..=end, fit })
}

/// The spot with the most of `context` around it, then the nearest to `line`, then a changed one.
fn best<'a>(spots: Vec<Spot<'a>>, line: Option<u32>, context: Option<&str>) -> Option<Spot<'a>> {
    spots.into_iter().min_by_key(|spot| {
        let shared = context.map(|context| {
            context.lines().zip(spot.context()).filter(|(old, new)| *old == new.text).count()
        });
        let distance = line
            .zip(spot.lines().next())
            .map(|(line, first)| first.number(spot.side).unwrap_or_default().abs_diff(line));
        (Reverse(shared), distance, spot.is_unchanged())
    })
}

/// Whether `quoted` is `row`, where a byte that is not UTF-8 may be quoted as any foreign letter.
fn is_same_line(row: &str, quoted: &str) -> bool {
    let is_alike = |(a, b): (char, char)| a == b || a == '\u{FFFD}' && !b.is_ascii();
    row == quoted
        || row.chars().zip(quoted.chars()).all(is_alike)
            && row.chars().count() == quoted.chars().count()
}

/// The code inside `text`, if all of that is one Markdown fence.
fn unfenced(text: &str) -> Option<&str> {
    let (_language, code) = text.trim().strip_prefix("```")?.split_once('\n')?;
    code.strip_suffix("```")
}

/// A quoted row without the number and the marker that the prompt put before it.
fn without_label(row: &str) -> &str {
    let row = row.trim_start_matches(|c: char| c.is_ascii_digit());
    row.strip_prefix(['+', '-']).unwrap_or(row).trim()
}

/// `suggestion` with the indentation that the model left out of its `quote` of `actual`, or `None`
/// if there is no telling what it meant.
fn reindented(suggestion: &str, quote: Option<&str>, actual: &str) -> Option<String> {
    fn indents(code: &str) -> Vec<&str> {
        let lines = code.lines().filter(|line| !line.trim().is_empty());
        lines.map(|line| &line[..line.len() - line.trim_start().len()]).collect()
    }
    let (new, actual) = (indents(suggestion), indents(actual));
    let quoted = quote.map_or(actual.clone(), indents);
    if quoted == actual || new.first() == actual.first() {
        return Some(suggestion.to_owned());
    }
    let missing = actual.first()?.strip_suffix(quoted.first()?).filter(|_| new[0] == quoted[0])?;
    let lacks_it = |(actual, quoted): (&&str, &&str)| actual.strip_prefix(missing) == Some(quoted);
    let all_lack_it = actual.iter().zip(&quoted).all(lacks_it);
    let lines = match (quoted.len(), new.len()) {
        (1, 2..) if new[1..].iter().all(|indent| indent.starts_with(missing)) => return None,
        _ if all_lack_it => usize::MAX,
        _ if quoted[1..] == actual[1..] => 1,
        _ => return None,
    };
    let indented = suggestion.lines().enumerate().map(|(at, line)| {
        format!("{}{line}", if at < lines && !line.trim().is_empty() { missing } else { "" })
    });
    Some(indented.collect::<Vec<_>>().join("\n"))
}

impl<'a> Spot<'a> {
    fn lines(&self) -> impl DoubleEndedIterator<Item = &'a Line> {
        self.on_side(&self.sheet.lines[self.rows.clone()])
    }

    /// The lines, with a few of the same hunk on each side.
    fn context(&self) -> Vec<&'a Line> {
        let (lines, start, end) = (&self.sheet.lines, *self.rows.start(), *self.rows.end());
        let is_near = |line: &&Line| line.hunk == lines[start].hunk;
        let above = self.on_side(&lines[..start]).rev().take(CONTEXT).take_while(is_near);
        let below = self.on_side(&lines[end + 1..]).take(CONTEXT).take_while(is_near);
        above.collect::<Vec<_>>().into_iter().rev().chain(self.lines()).chain(below).collect()
    }

    fn on_side(&self, lines: &'a [Line]) -> impl DoubleEndedIterator<Item = &'a Line> {
        lines.iter().filter(|line| line.number(self.side).is_some())
    }

    fn is_unchanged(&self) -> bool {
        self.sheet.lines[self.rows.clone()].iter().all(|line| line.kind == RowKind::Context)
    }

    /// Writes this place into `finding`, and says whether its quote is now the new file's text.
    fn settle(&self, finding: &mut Finding, secrets: &Secrets) -> bool {
        let side = if self.is_unchanged() { Side::New } else { self.side };
        let spot = Spot { side, rows: self.rows.clone(), ..*self };
        let text = |lines: &[&Line]| {
            let lines: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
            secrets.mask(&lines.join("\n")).into_owned()
        };
        let (lines, context) = (spot.lines().collect::<Vec<_>>(), spot.context());
        let quote = text(&lines);
        let is_exact = !quote.contains(MASK) && lines.iter().all(|line| !line.is_cut);

        finding.pr.clone_from(&self.sheet.record.pr);
        finding.path.clone_from(&self.sheet.record.path);
        finding.side = side;
        finding.line = lines[0].number(side);
        finding.end_line = lines[lines.len() - 1].number(side);
        finding.quote = Some(quote);
        finding.context = Some(text(&context));
        finding.context_line = context[0].number(side);
        is_exact && side == Side::New
    }
}
