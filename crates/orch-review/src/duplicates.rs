//! Tells when two findings are one fault in other words.

use std::collections::HashSet;

use orch_core::review::{Evidence, Finding};

/// How sure it is, from 0 to 2, that `new` says what `known` does. `None` if it does not.
pub(crate) fn likeness(known: &Finding, new: &Finding) -> Option<f32> {
    if (&known.pr, &known.path) != (&new.pr, &new.path) {
        return None;
    }
    let lines = |finding: &Finding| finding.line.zip(finding.end_line);
    let (Some(a), Some(b)) = (lines(known), lines(new)) else {
        return Some(shared_words(known, new)).filter(|&shared| shared >= 0.7);
    };
    if known.side != new.side || a.1 < b.0 || b.1 < a.0 {
        return None;
    }
    let shared = shared_words(known, new);
    // Something worse must not hide behind a finding that was set aside.
    let may_stand_for = known.is_open() || new.severity <= known.severity;
    let is_same = match may_stand_for {
        true => shared >= 0.3 || a == b && known.kind == new.kind,
        false => shared >= 0.5,
    };
    is_same.then_some(shared + f32::from(a == b))
}

/// Makes `known`, which was raised in this review, stand for `new` too.
pub(crate) fn unite(known: &mut Finding, mut new: Finding) {
    if (new.severity, new.line.is_some()) > (known.severity, known.line.is_some()) {
        std::mem::swap(&mut known.id, &mut new.id);
        std::mem::swap(known, &mut new);
    }
    // They may be two faults on the same lines after all, so neither's words are lost.
    if shared_words(known, &new) < 0.5 {
        known.message += &format!("\n\nFrom {}: {}", new.raised_by.join(", "), new.message);
    }
    if !known.applicable && new.applicable && known.quote == new.quote {
        (known.suggestion, known.applicable) = (new.suggestion, true);
    }
    known.repro = known.repro.take().or(new.repro);
    credit(known, new.raised_by);
}

/// Brings `earlier` up to date with `new`, which raises it again. It keeps its id.
pub(crate) fn renew(earlier: &mut Finding, new: Finding) {
    let old = std::mem::replace(earlier, new);
    if old.evidence == Evidence::Reproduced {
        (earlier.repro, earlier.evidence) = (old.repro, old.evidence);
        earlier.evidence_note = old.evidence_note;
    }
    earlier.id = old.id;
    credit(earlier, old.raised_by);
}

fn credit(finding: &mut Finding, names: Vec<String>) {
    finding.raised_by.extend(names);
    finding.raised_by.sort();
    finding.raised_by.dedup();
}

/// The share of the shorter finding's words that the other has too. A word or two prove nothing.
fn shared_words(a: &Finding, b: &Finding) -> f32 {
    let words = |finding: &Finding| -> HashSet<String> {
        let text = format!("{} {}", finding.title, finding.message).to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric());
        let is_telling = |word: &&str| word.len() > 3 || word.contains(|c: char| c.is_numeric());
        words.filter(is_telling).map(str::to_owned).collect()
    };
    if a.message == b.message {
        return 1.0;
    }
    let (a, b) = (words(a), words(b));
    a.intersection(&b).count() as f32 / a.len().min(b.len()).max(4) as f32
}
