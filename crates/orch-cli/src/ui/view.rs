//! Progress on stderr: rows that redraw on a terminal, and plain lines anywhere else.
//!
//! As with cargo, what is over scrolls away above, and only what is under way stays below.

use std::{
    env,
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anstream::{AutoStream, ColorChoice, adapter::strip_str};
use console::{Term, truncate_str};
use indexmap::IndexMap;
use orch_core::{agent::Usage, text::terminal_line};
use orch_engine::progress::{Outcome, Phase, Progress, Update};
use tokio::task::JoinHandle;

use super::{
    page::{align, column_widths},
    style::{BAD, FAINT, GOOD, LITERAL, PLAIN, STRONG, UNSURE, paint},
    words,
};

const FRAME: Duration = Duration::from_millis(100);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// How many bytes from the end of a model's text a row remembers.
const TAIL: usize = 200;

/// Shows progress until it is dropped.
#[derive(Debug)]
pub(crate) struct View {
    board: Option<Arc<Mutex<Board>>>,
    ticker: Option<JoinHandle<()>>,
}

impl View {
    pub(crate) fn new(quiet: bool) -> Self {
        let is_live =
            Term::stderr().is_term() && env::var_os("TERM").is_none_or(|term| term != "dumb");
        let board = (!quiet).then(|| Arc::new(Mutex::new(Board::new(is_live))));
        let ticker = board.clone().filter(|_| is_live).map(|board| {
            tokio::spawn(async move {
                loop {
                    tokio::time::sleep(FRAME).await;
                    lock(&board).draw();
                }
            })
        });
        Self { board, ticker }
    }

    /// Where the engine reports to.
    pub(crate) fn progress(&self) -> Progress {
        let listen = |board: Arc<_>| Progress::new(move |update| lock(&board).update(update));
        self.board.clone().map(listen).unwrap_or_default()
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.ticker.iter().for_each(JoinHandle::abort);
        if let Some(board) = &self.board {
            let mut board = lock(board);
            board.rows.clear();
            board.draw();
            if board.has_spoken && Term::stdout().is_term() {
                super::tell("");
            }
        }
    }
}

fn lock(board: &Mutex<Board>) -> MutexGuard<'_, Board> {
    board.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug)]
struct Board {
    is_live: bool,
    has_spoken: bool,
    began: Instant,
    spent: Usage,
    rows: IndexMap<String, Row>,
    /// Lines that are final, and not yet on the screen.
    pending: String,
    /// How many lines the last frame has.
    height: usize,
}

#[derive(Debug)]
struct Row {
    began: Instant,
    phase: Phase,
    agent: Option<String>,
    round: Option<u32>,
    spent: Usage,
    activity: String,
    /// Whether `activity` is the end of the model's text, which the next piece goes on from.
    is_writing: bool,
}

impl Board {
    fn new(is_live: bool) -> Self {
        Self {
            is_live,
            has_spoken: false,
            began: Instant::now(),
            spent: Usage::default(),
            rows: IndexMap::new(),
            pending: String::new(),
            height: 0,
        }
    }

    fn update(&mut self, update: Update) {
        match update {
            Update::Started { id, kind, title } => {
                let (kind, id) = (paint(STRONG, kind.as_str()), paint(LITERAL, id));
                self.say(format!("{kind} {id}: {}", terminal_line(&title)));
            }
            Update::Phase { row, phase, agent, round } => self.enter(row, phase, agent, round),
            Update::Activity { row, text } => {
                if let Some(row) = self.rows.get_mut(&row) {
                    (row.activity, row.is_writing) = (text, false);
                }
            }
            Update::Text { row, text } => {
                self.rows.get_mut(&row).into_iter().for_each(|r| r.write(&text))
            }
            Update::Spent { row, usage } => {
                self.spent += usage;
                self.rows.get_mut(&row).into_iter().for_each(|row| row.spent += usage);
            }
            Update::Finished { row, outcome, detail } => self.finish(&row, outcome, &detail),
            Update::Note { text } => {
                self.say(format!("{} {}", paint(STRONG, "note:"), terminal_line(&text)));
            }
            Update::Warning { text } => {
                self.say(format!("{} {}", paint(UNSURE, "warning:"), terminal_line(&text)));
            }
        }
    }

    fn enter(&mut self, name: String, phase: Phase, agent: Option<String>, round: Option<u32>) {
        let has_moved = |row: &Row| agent.is_some() && row.agent != agent;
        let is_new = (self.rows.get(&name))
            .is_none_or(|row| (row.phase, row.round) != (phase, round) || has_moved(row));
        let is_fleeting =
            matches!(phase, Phase::Fetch | Phase::Prompt | Phase::Spawn | Phase::Parse);
        if !self.is_live && is_new && !is_fleeting {
            let facts = [phase.to_string(), agent.clone().unwrap_or_default(), round_name(round)];
            self.say(terminal_line(&format!("{name}: {}", words::list(facts))));
        }
        let (began, spent) = self
            .rows
            .get(&name)
            .map_or((Instant::now(), Usage::default()), |row| (row.began, row.spent));
        let activity = String::new();
        self.rows
            .insert(name, Row { began, phase, agent, round, spent, activity, is_writing: false });
    }

    fn finish(&mut self, name: &str, outcome: Outcome, detail: &str) {
        let mark = match outcome {
            Outcome::Done => paint(GOOD, "✓"),
            Outcome::Failed => paint(BAD, "✗"),
            Outcome::Undecided => paint(UNSURE, "!"),
        };
        let row = self.rows.shift_remove(name);
        let facts = row.as_ref().map(Row::facts).filter(|facts| !facts.is_empty());
        let facts = paint(FAINT, facts.map(|facts| format!(" ({facts})")).unwrap_or_default());
        let line = format!("{}: {}{facts}", terminal_line(name), terminal_line(detail));
        self.say(if self.is_live { format!("{mark} {line}") } else { line });
    }

    fn say(&mut self, line: String) {
        self.has_spoken = true;
        if self.is_live { self.pending += &(line + "\n") } else { super::tell(line) }
    }

    /// Replaces the last frame in one write, so that nothing flickers.
    fn draw(&mut self) {
        if !self.is_live {
            return;
        }
        let (height, width) = Term::stderr().size();
        let frame = self.frame(height.into(), width.into());
        let mut text = std::mem::take(&mut self.pending);
        text.extend(frame.iter().map(|line| format!("{line}\n")));
        if AutoStream::choice(&io::stderr()) == ColorChoice::Never {
            text = strip_str(&text).to_string();
        }
        let up = if self.height > 0 { format!("\x1b[{}A", self.height) } else { String::new() };
        self.height = frame.len();
        io::stderr().write_all(format!("\r{up}\x1b[J{text}").as_bytes()).ok();
    }

    /// No line may wrap and none may scroll off, or the next frame could not take their place.
    fn frame(&self, height: usize, width: usize) -> Vec<String> {
        let elapsed = self.began.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(_, row)| row.phase == Phase::Waiting);
        rows.truncate(height.saturating_sub(3).max(1));

        let cells: Vec<_> = rows.iter().map(|(name, row)| row.cells(name, spinner)).collect();
        let widths = column_widths(&cells);
        let mut lines: Vec<_> = cells.iter().map(|cells| align(cells, &widths)).collect();
        if self.rows.len() > 1 || self.rows.values().any(|row| row.spent != self.spent) {
            let hidden = self.rows.len() - rows.len();
            let more = if hidden > 0 { format!("{hidden} more") } else { String::new() };
            let total = words::list([more, words::duration(elapsed), words::cost(&self.spent)]);
            lines.push(paint(FAINT, format!("  {total} in all")));
        }
        let fit = |line: &String| truncate_str(line.trim_end(), width.max(2) - 1, "…").into_owned();
        lines.iter().map(fit).collect()
    }
}

impl Row {
    /// Who did the work, and what it took.
    fn facts(&self) -> String {
        let time = Some(self.began.elapsed()).filter(|time| *time >= FRAME).map(words::duration);
        let agent = terminal_line(self.agent.as_deref().unwrap_or_default());
        words::list([
            agent,
            round_name(self.round),
            time.unwrap_or_default(),
            words::cost(&self.spent),
        ])
    }

    fn write(&mut self, text: &str) {
        if !std::mem::replace(&mut self.is_writing, true) {
            self.activity.clear();
        }
        self.activity += text;
        let last_line = self.activity.trim_end().rfind('\n').map_or(0, |at| at + 1);
        let tail = self.activity.ceil_char_boundary(self.activity.len().saturating_sub(TAIL));
        self.activity.drain(..last_line.max(tail));
    }

    fn cells(&self, name: &str, spinner: char) -> [String; 7] {
        let is_waiting = self.phase == Phase::Waiting;
        let mark = if is_waiting { paint(FAINT, "·") } else { paint(LITERAL, spinner) };
        let style = if is_waiting { FAINT } else { PLAIN };
        [
            format!("{mark} {}", paint(style.bold(), terminal_line(name))),
            paint(style, self.phase),
            terminal_line(self.agent.as_deref().unwrap_or_default()),
            round_name(self.round),
            words::duration(self.began.elapsed()),
            words::cost(&self.spent),
            paint(FAINT, terminal_line(self.activity.trim())),
        ]
    }
}

fn round_name(round: Option<u32>) -> String {
    round.map(|round| format!("round {round}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use console::measure_text_width;

    use super::*;

    fn board(rows: usize) -> Board {
        let mut board = Board::new(true);
        for number in 0..rows {
            let row = format!("task-{number}");
            board.enter(row.clone(), Phase::Implement, Some("claude".into()), Some(2));
            let usage = Usage { cost_usd: Some(0.25), ..Usage::default() };
            board.update(Update::Spent { row: row.clone(), usage });
            for piece in ["An old line\nNow 漢字", " \x1b[2J\r", "going on\n"] {
                board.update(Update::Text { row: row.clone(), text: piece.into() });
            }
        }
        board
    }

    #[test]
    fn a_row_has_its_phase_agent_round_cost_and_latest_line() {
        let frame = board(1).frame(24, 200).concat();
        let row = strip_str(&frame).to_string();
        assert!(row.contains("task-0  implement  claude  round 2"), "{row}");
        assert!(row.contains("$0.25  Now 漢字") && row.ends_with("going on"), "{row}");
        assert!(!frame.contains("\x1b[2J") && !frame.contains('\r'));
    }

    #[test]
    fn a_frame_fits_any_window_and_counts_what_it_leaves_out() {
        for width in 2..90 {
            let frame = board(40).frame(10, width);
            assert!(frame.len() < 10 && frame.iter().all(|line| measure_text_width(line) < width));
        }
        let total = board(40).frame(10, 80).pop().unwrap();
        assert!(total.contains("33 more") && total.contains("$10.00"), "{total}");
    }
}
