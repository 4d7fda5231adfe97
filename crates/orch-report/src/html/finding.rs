//! One finding, and the bar that filters them all.

use maud::{Markup, html};
use orch_core::{
    review::{Evidence, Finding, FindingKind, Severity},
    words::list,
};

use super::{
    badge, diff,
    prose::{line, prose},
};
use crate::outline::{Tone, review as outline};

/// How a finding is shown in its surroundings.
#[derive(Default)]
pub(super) struct Card {
    /// What links to it call it.
    pub(super) anchor: Option<String>,
    /// Whether the lines that it is about are right above it.
    pub(super) in_place: bool,
    /// The command that applies its suggestion.
    pub(super) command: Option<String>,
}

impl Card {
    pub(super) fn show(self, finding: &Finding) -> Markup {
        html! {
            details.finding.(tone(finding)) id=[self.anchor] open[finding.is_open()]
                data-severity=(finding.severity) data-kind=(finding.kind)
            {
                summary { (headline(finding)) }
                div.body {
                    @if !self.in_place {
                        p.place { (outline::place(finding)) }
                        (diff::excerpt(finding))
                    }
                    (prose(&finding.message))
                    @if let Some(code) = &finding.suggestion {
                        (diff::suggestion(finding, code))
                    }
                    @if let Some(repro) = &finding.repro {
                        details {
                            summary { "A script that should fail with " code { (repro.expect) } }
                            pre { (repro.script) }
                        }
                    }
                    @for (name, text) in outline::afterwords(finding) {
                        (prose(&format!("**{name}:** {text}")))
                    }
                    footer {
                        @if !finding.raised_by.is_empty() {
                            span { "Raised by " (list(&finding.raised_by)) }
                        }
                        code.command { (self.command.unwrap_or_else(|| finding.id.to_string())) }
                    }
                }
            }
        }
    }
}

/// The severity or what became of it, the title, and the kind.
pub(super) fn headline(finding: &Finding) -> Markup {
    let standing = outline::closed_as(finding).unwrap_or(finding.severity.as_str());
    html! {
        (badge((standing, tone(finding))))
        span.title { (line(&finding.title)) }
        span.quiet {
            (finding.kind)
            @if finding.evidence > Evidence::Unverified { ", " (finding.evidence) }
        }
    }
}

fn tone(finding: &Finding) -> Tone {
    match finding.severity {
        Severity::Critical if finding.is_open() => Tone::Bad,
        Severity::Warning if finding.is_open() => Tone::Doubt,
        _ => Tone::Plain,
    }
}

/// A switch for each severity and kind that occurs. The script brings the bar into view.
pub(super) fn filters(findings: &[&Finding]) -> Markup {
    let switch = |key: &str, value: &str, matches: &dyn Fn(&Finding) -> bool| {
        let number = findings.iter().filter(|finding| matches(finding)).count();
        html! {
            @if number > 0 {
                label {
                    input type="checkbox" name=(key) value=(value);
                    (value) " " span.quiet { (number) }
                }
            }
        }
    };
    html! {
        @if !findings.is_empty() {
            form id="filters" hidden autocomplete="off" {
                div role="group" aria-label="Severity" {
                    span.quiet { "Severity" }
                    @for &severity in Severity::ALL.iter().rev() {
                        (switch("severity", severity.as_str(), &|it| it.severity == severity))
                    }
                }
                div role="group" aria-label="Kind" {
                    span.quiet { "Kind" }
                    @for &kind in FindingKind::ALL {
                        (switch("kind", kind.as_str(), &|it| it.kind == kind))
                    }
                }
                output.quiet {}
                span.keys.quiet { kbd { "n" } " next " kbd { "p" } " previous" }
            }
        }
    }
}
