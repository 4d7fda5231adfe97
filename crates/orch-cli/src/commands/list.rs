use orch_core::text::terminal_line;
use orch_engine::{
    session,
    store::{Filter, Summary},
};
use serde::Serialize;

use crate::{
    args::Format,
    context::Context,
    exit::Exit,
    failure::Result,
    ui::{
        Page,
        style::{self, FAINT, LITERAL, paint},
        words,
    },
};

/// How many records people are shown, unless they ask for another number.
const SCREENFUL: u32 = 20;

/// List this repository's reviews and sessions, newest first
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Include those of every repository
    #[arg(long)]
    all: bool,
    /// List at most N [default: 20 as text, all as JSON]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

#[derive(Serialize)]
struct Listing<'a> {
    schema: u32,
    items: &'a [Summary],
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open_to_look().await?;
        let limit = self.limit.or((context.global.format == Format::Text).then_some(SCREENFUL));
        let filter = Filter {
            repo: (!self.all).then(|| orch.repo_key()),
            limit: limit.map(|limit| limit.saturating_add(1)),
            ..Filter::default()
        };
        let mut items = session::list(&orch, filter).await?;
        let has_more = limit.is_some_and(|limit| items.len() > limit as usize);
        items.truncate(items.len() - usize::from(has_more));
        context.answer(&Listing { schema: 1, items: &items }, |page| {
            self.write(page, &items, has_more);
        })?;
        Ok(Exit::Done)
    }

    fn write(&self, page: &mut Page, items: &[Summary], has_more: bool) {
        if items.is_empty() {
            page.line("No reviews or sessions yet.").next([
                ("orch review".to_owned(), "review this branch"),
                ("orch run \"a goal\"".to_owned(), "have agents write, review and test a change"),
            ]);
        }
        // One record is one line, for `grep` and `head`.
        page.width = usize::MAX;
        page.table(
            "",
            items.iter().map(|item| {
                let folder =
                    item.dir.as_deref().and_then(|dir| dir.file_name()).filter(|_| self.all);
                [
                    paint(LITERAL, &item.id),
                    item.kind.as_str().to_owned(),
                    style::status(&item.status),
                    terminal_line(&item.outline),
                    paint(FAINT, words::age(item.created)),
                    terminal_line(&folder.unwrap_or_default().to_string_lossy()),
                    terminal_line(&item.title),
                ]
            }),
        );
        if has_more {
            page.line(paint(FAINT, "and older ones, which a larger --limit shows"));
        }
    }
}
