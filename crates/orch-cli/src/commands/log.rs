use std::collections::HashMap;

use jiff::{Timestamp, tz::TimeZone};
use orch_core::{
    session::Session,
    text::{terminal, terminal_line},
};
use orch_engine::{
    progress::Update,
    review::Event,
    session::describe,
    store::{Entry, Follower, Kind},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    args::Format,
    context::Context,
    exit::Exit,
    failure::{Failure, Result},
    ui::{
        self,
        style::{self, FAINT, LITERAL, STRONG, UNSURE, paint},
        words,
    },
};

/// Show what happened in a review or a session, in order
///
/// With `--format json`, each line is one event.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The review or session, by the start of its id [default: the latest]
    id: Option<String>,
    /// Go on printing until it stops running; Ctrl-C leaves it running
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        let orch = context.open_to_look().await?;
        let record = orch.record(self.id.as_deref(), None)?;
        let (store, id) = (orch.store(), &record.id);
        let mut journal = if self.follow { store.follow(id)? } else { store.reader(id) };
        if context.global.format == Format::Json {
            while let Some(entries) = journal.next::<Map<String, Value>>().await? {
                let lines: Vec<_> = entries.into_iter().map(json_line).collect();
                if ui::print_json(&lines.join("\n"))?.is_break() {
                    break;
                }
            }
            return Ok(Exit::Done);
        }
        match record.kind {
            Kind::Review => {
                let mut narrator = Narrator::default();
                narrate(journal, |entry| Ok(narrator.lines(&entry.event))).await?;
            }
            Kind::Session => {
                let mut session = None;
                narrate(journal, |entry| session_line(&mut session, entry.into())).await?;
            }
        }
        if self.follow && !context.global.quiet {
            let show = paint(LITERAL, format!("orch show {}", record.id));
            ui::tell(format!("it is no longer running; see the result with {show}"));
        }
        Ok(Exit::Done)
    }
}

fn json_line(Entry { seq, at, mut event }: Entry<Map<String, Value>>) -> String {
    event.insert("seq".to_owned(), seq.into());
    event.entry("at").or_insert(at.to_string().into());
    Value::Object(event).to_string()
}

/// An event makes sense only beside those before it, so each is folded into `session` first.
fn session_line(
    session: &mut Option<Session>,
    entry: orch_core::session::Entry,
) -> Result<Vec<String>> {
    let folded = match session.take() {
        Some(mut so_far) => so_far.apply(entry.clone()).map(|()| so_far),
        None => Session::replay([entry.clone()]),
    };
    let session = session.insert(folded.map_err(|error| Failure::unknown(&error))?);
    Ok(vec![terminal_line(&describe(session, &entry))])
}

async fn narrate<E: DeserializeOwned>(
    mut journal: Follower,
    mut lines: impl FnMut(Entry<E>) -> Result<Vec<String>>,
) -> Result<()> {
    let zone = TimeZone::system();
    let clock = |at: Timestamp| paint(FAINT, zone.to_datetime(at).strftime("%H:%M:%S"));
    while let Some(entries) = journal.next().await? {
        let mut text = String::new();
        for entry in entries {
            let time = clock(entry.at);
            text.extend(lines(entry)?.iter().map(|line| {
                format!(
                    "{time}  {line}
"
                )
            }));
        }
        if ui::print(text)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Puts a review's events into words. It holds each row's unfinished line of the model's text.
#[derive(Default)]
struct Narrator(HashMap<String, String>);

impl Narrator {
    fn lines(&mut self, event: &Event) -> Vec<String> {
        let line = match event {
            Event::Progress(update) => return self.progress(update),
            Event::CancelRequested => "asked to stop".to_owned(),
            Event::Ended { status, recommendation } => words::list([
                style::status(status),
                recommendation.map(style::status).unwrap_or_default(),
            ]),
            Event::Applied { finding } => format!("applied {finding}"),
            Event::Merged { commit, queued, forced } => {
                let forced =
                    forced.iter().map(|reason| format!(" by force: {}", terminal_line(reason)));
                let did = if *queued { "queued" } else { "merged" };
                format!("{did} {}{}", commit.short(), forced.collect::<String>())
            }
            Event::Dismissed { finding, reason } => {
                format!("dismissed {finding}: {}", terminal_line(reason))
            }
        };
        vec![line]
    }

    fn progress(&mut self, update: &Update) -> Vec<String> {
        let (row, news) = match update {
            Update::Started { id, title, .. } => (&format!("review {id}"), title.clone()),
            Update::Note { text } => (&"note".to_owned(), text.clone()),
            Update::Warning { text } => {
                return vec![format!("{} {}", paint(UNSURE, "warning:"), terminal_line(text))];
            }
            Update::Phase { row, phase, agent, .. } => {
                (row, words::list([phase.to_string(), agent.clone().unwrap_or_default()]))
            }
            Update::Activity { row, text } | Update::Finished { row, detail: text, .. } => {
                (row, text.clone())
            }
            Update::Spent { row, usage } => (row, words::usage(usage)),
            Update::Text { row, text } => {
                let held = self.0.entry(row.clone()).or_default();
                held.push_str(text);
                let end = held.rfind('\n').map_or(0, |at| at + 1);
                return said(row, held.drain(..end).as_str());
            }
        };
        let mut lines = said(row, &self.0.remove(row).unwrap_or_default());
        lines.push(format!("{} {}", label(row), terminal_line(&news)));
        lines
    }
}

fn said(row: &str, text: &str) -> Vec<String> {
    let line = |line| format!("{} {}", label(row), paint(FAINT, format!("| {line}")));
    terminal(text).lines().map(line).collect()
}

fn label(row: &str) -> String {
    paint(STRONG, format!("{}:", terminal_line(row)))
}
