//! A record as one page that fetches nothing.
//!
//! The page follows the reader's light or dark setting and reads fully without its script, which
//! only filters findings and moves between them. Templates escape every value, and a content
//! security policy lets no other script run and no request leave.

mod diff;
mod finding;
mod graph;
mod highlight;
mod prose;
mod review;
mod session;
mod timeline;

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, Render, html};
use orch_core::text::terminal;
use sha2::{Digest, Sha256};

pub use self::{
    review::review,
    session::{MAX_LOG, session},
};
use crate::outline::{Fact, Label, Tone};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// The frame of every report. `masthead` says what it is about.
fn page(title: &str, masthead: Markup, body: Markup) -> String {
    // The hash must be of the script as the page holds it, whatever line ends the checkout has.
    let script = terminal(SCRIPT);
    let hash = BASE64_STANDARD.encode(Sha256::digest(script.as_bytes()));
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'; \
         img-src data:; base-uri 'none'; form-action 'none'"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="referrer" content="no-referrer";
                link rel="icon" href="data:,";
                title { (title) " · orch" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header.masthead { strong { "orch" } (masthead) }
                main { (body) }
                script { (PreEscaped(script)) }
            }
        }
        "\n"
    };
    // Once for the whole page, so that no value can be missed.
    terminal(&page.into_string()).into_owned()
}

/// The top of a page: the result, then `body`, then the figures.
fn verdict((words, tone): Label, body: Markup, facts: &[Fact]) -> Markup {
    html! {
        section.verdict.(tone) {
            h1 { (words) }
            (body)
            dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } }
        }
    }
}

fn badge((words, tone): (impl AsRef<str>, Tone)) -> Markup {
    html! { span.badge.(tone) { (words.as_ref()) } }
}

/// A tone is a class of the style sheet.
impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(match self {
            Self::Good => "good",
            Self::Doubt => "doubt",
            Self::Bad => "bad",
            Self::Plain => "plain",
        });
    }
}
