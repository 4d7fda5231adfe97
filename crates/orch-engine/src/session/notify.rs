//! Telling a person when a session needs them, or has ended.

use std::time::Duration;

use jiff::Timestamp;
use orch_core::{
    session::{Agenda, Halt, Session, Status},
    text::terminal_line,
};
use serde_json::json;
use tokio::task::JoinSet;

use super::narrate;
use crate::{Orch, progress::Progress};

/// How long the notify command may take.
const PATIENCE: Duration = Duration::from_secs(10);

/// Announces each change in where a session stands, once.
pub(super) struct Herald {
    orch: Orch,
    progress: Progress,
    status: Status,
    halts: Vec<Halt>,
    wake_at: Option<Timestamp>,
    commands: JoinSet<()>,
}

impl Herald {
    /// `known` is what the person has been told already.
    pub(super) fn new(orch: &Orch, progress: &Progress, known: Option<Agenda>) -> Self {
        let (status, halts) =
            known.map_or((Status::Running, Vec::new()), |it| (it.status, it.halts));
        let (orch, progress) = (orch.clone(), progress.clone());
        Self { orch, progress, status, halts, wake_at: None, commands: JoinSet::new() }
    }

    /// Work was done, so coming to rest is news, even in the same place as before.
    pub(super) fn note_work(&mut self) {
        self.status = Status::Running;
    }

    /// Announces what is new in `agenda`, and says whether anything was.
    pub(super) fn hear(&mut self, session: &Session, agenda: &Agenda) -> bool {
        if let Some(time) = agenda.wake_at.filter(|time| self.wake_at != Some(*time)) {
            self.progress.note(format!("waiting until {time:.0}, when an agent's quota resets"));
        }
        let new_halts: Vec<_> = agenda.halts.iter().filter(|it| !self.halts.contains(it)).collect();
        new_halts.iter().for_each(|halt| narrate::halt(halt, &self.progress));

        let has_moved = agenda.status != self.status;
        let has_stopped = !matches!(agenda.status, Status::Running | Status::Interrupted);
        let is_news = has_moved || !new_halts.is_empty();
        if has_moved && has_stopped || !new_halts.is_empty() {
            self.notify(session, agenda);
        }
        (self.status, self.halts, self.wake_at) =
            (agenda.status, agenda.halts.clone(), agenda.wake_at);
        is_news
    }

    /// Waits for the notify commands that are still running.
    pub(super) async fn finish(&mut self) {
        while self.commands.join_next().await.is_some() {}
    }

    fn notify(&mut self, session: &Session, agenda: &Agenda) {
        let Some([program, args @ ..]) = self.orch.settings().notify_command() else { return };
        let (charter, pull_request) = (session.charter(), session.pull_request());
        let standing = match agenda.status {
            Status::Running => "needs you".to_owned(),
            status => format!("is {}", status.as_str().replace('_', " ")),
        };
        let halt = agenda.halts.first().map(|halt| halt.message.as_str());
        let detail = halt.or(pull_request.map(|link| link.url.as_str())).unwrap_or(&charter.goal);
        let detail = orch_core::text::clip(detail, 300);
        let message = terminal_line(&format!("session {} {standing}: {detail}", charter.id));
        let event = json!({
            "id": charter.id,
            "status": agenda.status,
            "message": message,
            "goal": charter.goal,
            "halts": agenda.halts,
            "pull_request": pull_request,
        });

        let command = self.orch.launcher().command(program).args(args).arg(message);
        let command = command.stdin(format!("{event}\n")).deadline(PATIENCE);
        let progress = self.progress.clone();
        self.commands.spawn(async move {
            let problem = match command.run().await {
                Ok(output) if output.success() => return,
                Ok(output) => format!("it {}: {}", output.ending, output.stderr),
                Err(error) => error.to_string(),
            };
            progress.warn(format!("the notify command failed: {problem}"));
        });
    }
}
