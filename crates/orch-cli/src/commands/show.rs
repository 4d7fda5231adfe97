use std::{
    env, fs,
    io::{self, Read, Seek, SeekFrom},
};

use orch_core::{
    gate::GateResult, id::RecordId, review::Review, session::SessionRecord, text::terminal_line,
};
use orch_engine::{
    Orch,
    store::{Kind, Summary},
};
use orch_report::{html, markdown, sarif};

use crate::{
    args::Format,
    context::Context,
    detach::{self, Word},
    exit::Exit,
    failure::{Failure, Result},
    render,
    ui::{
        self,
        style::{LITERAL, paint},
    },
};

/// Show a review or a session
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review or session, by the start of its id [default: the latest]
    id: Option<String>,
    /// Open the HTML report in a browser
    #[arg(long)]
    open: bool,
}

/// A record of either kind, which in JSON is just itself.
#[derive(serde::Serialize)]
#[serde(untagged)]
enum Record {
    Review(Box<Review>),
    Session(Box<SessionRecord>),
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open_to_look().await?;
        let summary = orch.record(self.id.as_deref(), None)?;
        match load(&orch, &summary).await? {
            Record::Review(it) if self.open => {
                open(context, &orch, &summary.id, review_page(&orch, &it)?)
            }
            Record::Session(it) if self.open => {
                open(context, &orch, &summary.id, session_page(&it))
            }
            Record::Review(it) => review(context, &orch, &it),
            Record::Session(it) => session(context, &it),
        }?;
        Ok(Exit::Done)
    }
}

/// Prints a review in the format that was asked for.
pub(super) fn review(context: &Context, orch: &Orch, review: &Review) -> Result<()> {
    match context.global.format {
        Format::Text | Format::Json => context.answer(review, |page| render::review(page, review)),
        Format::Markdown => ui::print_raw(markdown::review(review)).map(drop),
        Format::Sarif => ui::print_json(sarif::review(review).trim_end()).map(drop),
        Format::Html => ui::print_raw(review_page(orch, review)?).map(drop),
    }
}

/// Prints a session in the format that was asked for.
pub(crate) fn session(context: &Context, session: &SessionRecord) -> Result<()> {
    match context.global.format {
        Format::Text | Format::Json => {
            context.answer(session, |page| render::session(page, session))
        }
        Format::Markdown => ui::print_raw(markdown::session(session)).map(drop),
        Format::Sarif => Err(Failure::usage("only a review can be given as SARIF")
            .help("`orch list` shows the ids of the reviews")),
        Format::Html => ui::print_raw(session_page(session)).map(drop),
    }
}

/// Runs this command in the background, and prints the record that it works on.
pub(crate) async fn detached(context: &Context, input: &[u8]) -> Result {
    let id = match detach::launch(input).await? {
        Word::Started(id) => id,
        Word::Ended(exit) => return Err(Failure::new(exit, "nothing was started")),
    };
    let orch = context.open_to_look().await?;
    let record = load(&orch, &orch.store().summary(&id)?).await?;
    context.answer(&record, |page| _ = page.line(&id))?;
    if !context.global.quiet {
        let follow = paint(LITERAL, format!("orch log {id} --follow"));
        ui::tell(format!("running in the background; watch it with {follow}"));
    }
    Ok(Exit::Done)
}

async fn load(orch: &Orch, summary: &Summary) -> Result<Record> {
    Ok(match summary.kind {
        Kind::Review => Record::Review(orch.stored_review(summary)?.into()),
        Kind::Session => {
            Record::Session(orch_engine::session::record(orch, &summary.id).await?.into())
        }
    })
}

fn review_page(orch: &Orch, review: &Review) -> Result<String> {
    let patches = review.id.as_ref().map(|id| orch.reviewed_patches(id, review)).transpose()?;
    let diffs = patches.iter().flatten().map(|patch| (patch.pr.as_deref(), &patch.diff));
    Ok(html::review(review, &diffs.collect::<Vec<_>>()))
}

fn session_page(session: &SessionRecord) -> String {
    html::session(session, |gate: &GateResult| end_of(gate.log.as_ref()?).ok())
}

/// More of a log than a page shows, so that the page can tell if it was cut.
fn end_of(log: &str) -> io::Result<String> {
    let (mut file, mut end) = (fs::File::open(log)?, Vec::new());
    let start = file.metadata()?.len().saturating_sub(2 * html::MAX_LOG as u64);
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into_owned())
}

fn open(context: &Context, orch: &Orch, id: &RecordId, page: String) -> Result<()> {
    let file = orch.store().folder_of(id).join("report.html");
    fs::write(&file, page).map_err(|error| Failure::unknown(&error))?;
    let launcher = orch.launcher();
    let usual = if cfg!(target_os = "macos") { &["open"][..] } else { &["xdg-open", "wslview"] };
    let chosen = env::var("BROWSER").ok().filter(|command| !command.trim().is_empty());
    let opener =
        chosen.or(usual.iter().find(|it| launcher.find(it).is_some()).map(|&it| it.into()));
    let start =
        |opener| launcher.shell(format!("{opener} \"$1\"")).arg("sh").arg(&file).detach().ok();
    if opener.and_then(start).is_none() {
        ui::tell("found no browser: open the file yourself, or set BROWSER");
    }
    let path = file.to_string_lossy();
    context.answer(&serde_json::json!({ "schema": 1, "report": path }), |page| {
        page.line(terminal_line(&path));
    })
}
