//! Untrusted Markdown as HTML.
//!
//! Only the structure that a reviewer needs survives, so there is nothing to sanitise afterwards.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// Paragraphs, lists, tables and code. HTML is shown as text, and an image becomes a link.
pub(super) fn prose(text: &str) -> Markup {
    let mut links = Vec::new();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).filter_map(|event| {
        Some(match event {
            Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
            // A heading could pass for the page's own verdict.
            Event::Start(Tag::Heading { .. } | Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
            Event::End(TagEnd::Heading(_) | TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
            Event::Start(Tag::CodeBlock(_)) => {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
            }
            Event::Start(
                Tag::Link { link_type, dest_url, id, .. }
                | Tag::Image { link_type, dest_url, id, .. },
            ) => {
                let keep = is_web(&dest_url);
                links.push(keep);
                let title = dest_url.clone();
                keep.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))?
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                links.pop()?.then_some(Event::End(TagEnd::Link))?
            }
            other => other,
        })
    });
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events);
    html! { div.prose { (PreEscaped(rendered)) } }
}

/// A title, in which only code spans have a meaning.
pub(super) fn line(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (at, piece) in text.split('`').enumerate() {
                @if at % 2 == 1 { code { (piece) } } @else { (piece) }
            }
        } @else { (text) }
    }
}

/// `text`, as a link if `url` leads to a web page.
pub(super) fn link(text: &str, url: Option<&str>) -> Markup {
    html! {
        @match url.filter(|url| is_web(url)) {
            Some(url) => { a href=(url) { (text) } }
            None => { (text) }
        }
    }
}

fn is_web(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let expected = format!("<div class=\"prose\"><p>{expected}</p>\n</div>");
        assert_eq!(prose(text).into_string(), expected);
    }

    #[test]
    fn markup_is_shown() {
        check(
            "a `Vec<u8>` or **Vec<u8>**",
            "a <code>Vec&lt;u8&gt;</code> or <strong>Vec&lt;u8&gt;</strong>",
        );
        check("<script>x()</script>", "&lt;script&gt;x()&lt;/script&gt;");
        check("# Approved", "Approved");
    }

    #[test]
    fn links_lead_to_the_web_and_images_load_nothing() {
        check("[a](javascript:x()) [b](file:///x) [c](//host/x)", "a b c");
        check(
            "![a](https://x.test/)",
            r#"<a href="https://x.test/" title="https://x.test/">a</a>"#,
        );
    }
}
