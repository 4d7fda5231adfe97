//! One finding in Markdown, and its place on the host's diff.

use orch_core::{
    diff::Side,
    forge::{Capabilities, Commentable, InlineComment, Marker},
    id::FindingId,
    review::{Evidence, Finding},
    text::{clip, fenced, markdown, markdown_line, normalize, terminal_line},
};
use orch_process::MASK;

/// The most that is posted of one piece of a model's text, before it is made inert.
const TEXT_BYTES: usize = 4_000;
const LINE_BYTES: usize = 300;

pub(super) fn marker(id: &FindingId) -> Marker {
    Marker::new(&format!("finding {id}"))
}

/// `None` unless the finding belongs on the diff, and the host's own diff has its line.
pub(super) fn inline(
    finding: &Finding,
    commentable: &[Commentable],
    host: Capabilities,
) -> Option<InlineComment> {
    let line = finding.line.filter(|_| finding.inline)?;
    let end_line = finding.end_line.unwrap_or(line).max(line);
    let file = commentable.iter().find(|file| file.path == finding.path)?;
    let hunk = file.hunk_at(finding.side, end_line)?;
    let first = if host.ranges { line.max(hunk.start) } else { end_line };

    let mut text = format!("{}\n\n{}", heading(finding), explanation(finding));
    match clickable(finding).filter(|_| host.suggestions && first == line) {
        Some(block) => text += &format!("\n\n{block}"),
        None => text.extend(fix(finding).map(|fix| format!("\n\n{fix}"))),
    }
    let lines = if first == line { String::new() } else { format!("Lines {line}-{end_line} · ") };
    text += &format!("\n\n<sub>{lines}{}</sub>", finding.id);
    Some(InlineComment {
        path: finding.path.clone(),
        side: finding.side,
        line: first,
        end_line,
        body: marker(&finding.id).put_on(&text),
    })
}

/// A finding for a place where its code is not in sight, less its heading.
pub(super) fn standalone(finding: &Finding) -> String {
    let quote = || finding.quote.as_deref().map(|quote| code_block("", quote));
    let code = fix(finding).or_else(quote).map(|code| format!("\n\n{code}")).unwrap_or_default();
    format!("{} · {}\n\n{}{code}", location(finding), finding.id, explanation(finding))
}

pub(super) fn heading(finding: &Finding) -> String {
    let (first, rest) = finding.kind.as_str().split_at(1);
    let label = format!("**{}{rest}, {}**", first.to_uppercase(), finding.severity);
    // A title that was made from the message would only say the same twice.
    if finding.message.trim_start().starts_with(finding.title.trim_end_matches('…')) {
        label
    } else {
        format!("{label}: {}", line(&finding.title))
    }
}

pub(super) fn location(finding: &Finding) -> String {
    let removed = finding.side == Side::Old && finding.line.is_some();
    format!("{}{}", code_span(&finding.location()), if removed { " (removed)" } else { "" })
}

/// A model's text as inert Markdown of a bounded size.
pub(super) fn prose(text: &str) -> String {
    markdown(&shortened(text.trim(), TEXT_BYTES))
}

/// Like [`prose`], on one line.
pub(super) fn line(text: &str) -> String {
    markdown_line(&shortened(text.trim(), LINE_BYTES))
}

pub(super) fn code_span(text: &str) -> String {
    let text = terminal_line(text).replace('`', "'");
    format!("`{}`", line(&text).replace("\\|", "¦"))
}

fn explanation(finding: &Finding) -> String {
    let evidence = match finding.evidence {
        Evidence::Reproduced => "\n\n*Reproduced: the reviewer's script fails as it predicted.*",
        Evidence::Confirmed => "\n\n*Confirmed by a second model.*",
        Evidence::Unverified | Evidence::Refuted => "",
    };
    format!("{}{evidence}", prose(&finding.message))
}

/// A click commits the block's text, so it is offered only if none of it had to be altered.
fn clickable(finding: &Finding) -> Option<String> {
    let code = normalize(finding.suggestion.as_deref()?);
    let is_intact = code_block("", &code) == fenced("", &code) && !code.contains(MASK);
    (finding.applicable && finding.side == Side::New && is_intact)
        .then(|| fenced("suggestion", &code))
}

/// The suggestion as something to read: a diff where it is known what it replaces.
fn fix(finding: &Finding) -> Option<String> {
    let suggestion = finding.suggestion.as_deref()?;
    let block = match finding.quote.as_deref().filter(|_| finding.applicable) {
        Some(quote) => {
            let removed = quote.lines().map(|line| format!("-{line}\n"));
            let added = suggestion.lines().map(|line| format!("+{line}\n"));
            code_block("diff", &removed.chain(added).collect::<String>())
        }
        None => code_block("", suggestion),
    };
    Some(format!("Suggested change:\n\n{block}"))
}

fn code_block(language: &str, code: &str) -> String {
    markdown(&fenced(language, &shortened(code, TEXT_BYTES))).trim_start().to_owned()
}

fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.to_owned() } else { format!("{}…", clip(text, limit)) }
}
