//! Pushing, and writing to the code host. Each errand may run again after a crash.

use orch_core::{
    diff::Diff,
    forge::{Check, Comment, NewPullRequest, once},
    id::CommitId,
    session::{CheckLog, Errand, Outcome, PullRequestLink, Session},
    text::{clip, markdown},
};

use super::{Fault, Host, Result, description, frame};

/// The most that a reply quotes of what an agent said.
const MAX_REPLY: usize = 4_000;

impl Host {
    pub(in crate::session) async fn run(
        &self,
        errand: &Errand,
        session: &Session,
    ) -> Result<Outcome, Fault> {
        let number = session.pull_request().map_or(0, |link| link.number);
        match errand {
            Errand::Push { head, pushed } => {
                self.persistently(|| self.push_unless_moved(head, pushed.as_ref())).await
            }
            Errand::PushTasks(branches) => {
                let refs: Vec<_> =
                    branches.iter().map(|(name, tip)| (tip, name.as_str())).collect();
                self.persistently(|| self.push(&refs)).await
            }
            Errand::Publish { head, ready } => {
                let diff = Diff::parse(self.repo.diff(session.upstream(), head).await?)?;
                let describe = |room| description::body(session, &diff, *ready, room);
                self.persistently(|| self.publish(session.pull_request(), describe)).await
            }
            Errand::ReadLogs(checks) => self.persistently(|| self.read_logs(checks)).await,
            Errand::Rerun { head, checks } => self.persistently(|| self.rerun(head, checks)).await,
            Errand::Reply { to, commit, text } => {
                self.persistently(|| self.reply(number, to, commit.as_ref(), text)).await
            }
            Errand::GiveUp { head, attempts } => {
                self.persistently(|| self.give_up(number, head, *attempts)).await
            }
        }
    }

    async fn push_unless_moved(
        &self,
        head: &CommitId,
        pushed: Option<&CommitId>,
    ) -> Result<Outcome> {
        let without_pushing = || async {
            match self.tip().await? {
                Some(tip) if tip == *head => Ok(Some(Outcome::Done)),
                tip => self.movement(pushed, tip).await.map(|it| it.map(Outcome::Moved)),
            }
        };
        if let Some(outcome) = without_pushing().await? {
            return Ok(outcome);
        }
        match self.push(&[(head, &self.charter.remote_branch())]).await {
            // Hosts have many ways to say that someone else's push got in first.
            Err(error) => without_pushing().await?.ok_or(error),
            done => done,
        }
    }

    async fn push(&self, refs: &[(&CommitId, &str)]) -> Result<Outcome> {
        let push = |remote| async move { self.repo.push(&remote, refs).await };
        self.orch.with_login(&self.repo, &self.destination()?.remote, push).await?;
        Ok(Outcome::Done)
    }

    /// `describe` gives a description of at most so many bytes.
    async fn publish(
        &self,
        known: Option<&PullRequestLink>,
        describe: impl Fn(usize) -> String,
    ) -> Result<Outcome> {
        let (forge, head_branch) = (self.forge().await?, self.charter.remote_branch());
        let existing = match known {
            Some(link) => Some(forge.pull_request(link.number).await?),
            None => forge.pull_request_from(&head_branch).await?,
        };
        let body = frame::refill(existing.as_ref().map_or("", |pull| &pull.body), describe);
        let pull = if let Some(pull) = existing {
            once::description(forge, pull.number, &body).await?;
            pull
        } else {
            let (title, base_branch) =
                (description::title(&self.charter), self.target()?.1.clone());
            let new = NewPullRequest { title, body, head_branch, base_branch };
            once::pull_request(forge, &new).await?.item
        };
        Ok(Outcome::Published(PullRequestLink { number: pull.number, url: pull.url }))
    }

    async fn read_logs(&self, checks: &[Check]) -> Result<Outcome> {
        let (forge, launcher) = (self.forge().await?, self.orch.isolated().await?);
        let mut logs = Vec::new();
        for check in checks {
            let log = match forge.log(check).await {
                Err(error) if error.is_transient() => return Err(error.into()),
                // A token may see that a check failed without being allowed its log.
                log => log.unwrap_or_else(|error| Some(format!("(no log: {error})"))),
            };
            let text = format!("{}\n{}", check.summary, log.unwrap_or_default());
            let text = orch_gates::excerpt(launcher.known_secrets().mask(text.trim()).as_bytes());
            let text = text.expect("reading from memory cannot fail");
            logs.push(CheckLog { name: check.name.clone(), text });
        }
        Ok(Outcome::Logs(logs))
    }

    async fn rerun(&self, head: &CommitId, checks: &[Check]) -> Result<Outcome> {
        let mut runs = Vec::new();
        for check in checks {
            // One request starts all the failed jobs of a run.
            let run = check.job.map(|job| job.run);
            if !runs.contains(&run) {
                once::rerun(self.forge().await?, head, check).await?;
                runs.push(run);
            }
        }
        Ok(Outcome::Done)
    }

    async fn reply(
        &self,
        number: u64,
        to: &Comment,
        commit: Option<&CommitId>,
        text: &str,
    ) -> Result<Outcome> {
        let result = match commit {
            Some(commit) => format!("Changed in {commit}."),
            None => "Nothing was changed.".to_owned(),
        };
        // The account is often a person's own, so the agent's words are set apart as a quotation.
        let said = markdown(clip(text.trim(), MAX_REPLY)).replace('\n', "\n> ");
        let body = match said.is_empty() {
            true => result,
            false => format!("{result} The agent says:\n\n> {said}\n"),
        };
        let key = format!("{} reply {:?} {}", self.session, to.id.kind, to.id.number);
        once::reply(self.forge().await?, number, to, &key, &body).await?;
        Ok(Outcome::Done)
    }

    async fn give_up(&self, number: u64, head: &CommitId, attempts: u32) -> Result<Outcome> {
        let body = format!(
            "**This pull request needs a person.** Its checks have failed {attempts} times in a row, \
             last on {head}, so orch will not wake an agent for it again.\n\nPush a fix, or comment \
             with `/orch` and what to try."
        );
        let key = format!("{} gives up {head} {attempts}", self.session);
        once::comment(self.forge().await?, number, &key, &body).await?;
        Ok(Outcome::Done)
    }
}
