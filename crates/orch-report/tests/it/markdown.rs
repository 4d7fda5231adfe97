//! Markdown, as it is printed and as a renderer reads it.

use orch_core::{
    review::{Review, ReviewStatus},
    session::{Status, Warning, WarningKind},
};
use orch_report::markdown;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{assert_safe_to_print, sample};

#[test]
fn review() {
    insta::assert_snapshot!(markdown::review(&sample::review()));
}

#[test]
fn session() {
    insta::assert_snapshot!(markdown::session(&sample::session()));
}

#[test]
fn what_is_not_known_never_reads_as_a_pass() {
    for &status in ReviewStatus::ALL.iter().filter(|&&it| it != ReviewStatus::Completed) {
        let report = markdown::review(&Review { status, ..Review::default() });
        assert!(
            report.starts_with("# Review ") && report.contains("findings:** unknown"),
            "{report}"
        );
    }
    let mut session = sample::session();
    session.status = Status::Done;
    session.warnings.push(Warning::new(WarningKind::Unverified, "there is no gate"));
    assert!(markdown::session(&session).starts_with("# Done, but not fully verified\n"));
}

#[test]
fn hostile_text_stays_text() {
    for report in [
        markdown::review(&sample::poisoned(&sample::review())),
        markdown::session(&sample::poisoned(&sample::session())),
    ] {
        assert_safe_to_print(&report);
        assert!(!report.contains("\n/merge") && !report.contains("<!--"));
        let mut in_code = false;
        for event in Parser::new_ext(&report, Options::ENABLE_TABLES) {
            match event {
                Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => {
                    panic!("{event:?}")
                }
                Event::Start(tag) => in_code = matches!(tag, Tag::CodeBlock(_)),
                Event::Text(text) if in_code => assert!(!text.contains("## "), "{text}"),
                Event::Text(text) => assert!(!text.contains("@team"), "{text}"),
                _ => {}
            }
        }
    }
}
