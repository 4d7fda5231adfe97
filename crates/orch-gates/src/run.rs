//! Running gates in a checkout.

use std::fs;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use orch_core::gate::{GateKind, GateOutcome, GateProblem, GateResult};
use orch_core::{diff::path_bytes, id::TreeId, policy::GatePolicy, text::normalize};
use orch_process::{CancellationToken, Command, Ending, Launcher};

use crate::detect::Parser;
use crate::ending::{self, Diagnosis};
use crate::error::{at, remove};
use crate::files::on_disk;
use crate::gate::{Action, Gate};
use crate::{Error, Result, excerpt, preflight, shell};

/// Runs gates in one checkout.
#[derive(Debug, Clone)]
pub struct Runner {
    /// Starts the commands, and knows which secrets to mask.
    pub launcher: Launcher,
    /// The top of the checkout.
    pub dir: PathBuf,
    /// The tree that is checked out.
    pub tree: TreeId,
    /// The folder for logs: one for each attempt at each gate.
    pub logs: PathBuf,
    /// Gives the timeout and the number of retries.
    pub policy: GatePolicy,
    /// Stops the running command, with [`Error::Cancelled`].
    pub cancel: CancellationToken,
}

/// How one attempt at a gate ended.
struct Attempt {
    outcome: GateOutcome,
    reason: Option<String>,
    problem: Option<GateProblem>,
}

impl Attempt {
    /// A failure for this reason, or with none a pass.
    fn new(failure: Option<String>) -> Self {
        let outcome = if failure.is_some() { GateOutcome::Failed } else { GateOutcome::Passed };
        Self { outcome, reason: failure, problem: None }
    }
}

/// A shell's exit code for a command that wrote to a closed pipe.
const BROKEN_PIPE: i32 = 141;

impl Runner {
    /// Runs one gate, unless it is skipped or its toolchain is missing.
    pub async fn run(&self, gate: &Gate) -> Result<GateResult> {
        let unrun = |outcome, reason: String| GateResult {
            name: gate.name.clone(),
            command: gate.command.clone(),
            kind: gate.kind,
            tree: self.tree.clone(),
            outcome,
            reason: Some(reason),
            problem: None,
            flaky: false,
            duration_ms: 0,
            excerpt: None,
            log: None,
        };
        let parse = match &gate.action {
            Action::Skip(why) => return Ok(unrun(GateOutcome::Skipped, why.clone())),
            Action::Fail(why) => return Ok(unrun(GateOutcome::Failed, why.clone())),
            Action::Shell | Action::Strict | Action::Script { .. } | Action::Probe => None,
            Action::Parse(parser, paths) => match self.regular_files(paths) {
                paths if paths.is_empty() => {
                    return Ok(unrun(GateOutcome::Skipped, "its files are not checked out".into()));
                }
                paths => Some((*parser, paths)),
            },
        };
        let missing = preflight(std::slice::from_ref(gate), &self.launcher, &self.dir).await?;
        if let Some(missing) = missing.first() {
            return Ok(unrun(GateOutcome::Unverified, missing.reason()));
        }
        if matches!(gate.action, Action::Probe) {
            return Ok(unrun(GateOutcome::Skipped, "there is no gate to run".into()));
        }

        let started = Instant::now();
        let retries = if gate.kind == GateKind::Syntax { 0 } else { self.policy.retries };
        let mut attempt = 0;
        let (Attempt { outcome, reason, problem }, log) = loop {
            let log = self.new_log(gate, attempt)?;
            let ended = match &parse {
                None => self.attempt(gate, &log).await?,
                Some((parser, paths)) => Attempt::new(self.parse(*parser, paths, &log).await?),
            };
            if ended.outcome != GateOutcome::Failed || attempt == retries {
                break (ended, log);
            }
            attempt += 1;
        };
        let passed = outcome == GateOutcome::Passed;
        let excerpt = if passed { None } else { Some(read_log(&log, excerpt).await?) };
        Ok(GateResult {
            flaky: passed && attempt > 0,
            reason,
            problem,
            duration_ms: started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            excerpt: excerpt.filter(|text| !text.is_empty()),
            log: Some(log.to_string_lossy().into_owned()),
            ..unrun(outcome, String::new())
        })
    }

    async fn attempt(&self, gate: &Gate, log: &Path) -> Result<Attempt> {
        let command = match &gate.action {
            // Only the outermost make says that a target is up to date under its plain name.
            Action::Strict => shell::strict(&self.launcher, &gate.command).env_remove("MAKELEVEL"),
            Action::Script { script, stdin } => self.launcher.shell(script).stdin(stdin.as_str()),
            _ => self.launcher.shell(&gate.command),
        };
        let ending = self.finish(command, log).await?;
        let plain = Attempt::new(self.failure(ending));
        let (GateKind::Test, Ending::Exited(code)) = (gate.kind, ending) else { return Ok(plain) };

        let command = gate.command.clone();
        Ok(match read_log(log, move |log| ending::diagnose(&command, code, log)).await? {
            None => plain,
            Some(Diagnosis { problem, reason }) => {
                let outcome = match problem {
                    GateProblem::NoTests => GateOutcome::Unverified,
                    GateProblem::NotStarted => GateOutcome::Failed,
                };
                Attempt { outcome, reason: Some(reason), problem: Some(problem) }
            }
        })
    }

    async fn finish(&self, command: Command, log: &Path) -> Result<Ending> {
        let command = command.current_dir(&self.dir).deadline(self.policy.timeout);
        match command.cancel(self.cancel.clone()).merge_stderr().log(log).run().await?.ending {
            Ending::Cancelled => Err(Error::Cancelled),
            ending => Ok(ending),
        }
    }

    /// Why `ending` is a failure, if it is one.
    fn failure(&self, ending: Ending) -> Option<String> {
        match ending {
            Ending::Exited(0) => None,
            Ending::Exited(BROKEN_PIPE) => Some(format!(
                "{ending}: a command wrote to a pipe whose reader, such as `head`, had ended"
            )),
            Ending::TimedOut => Some(timed_out(self.policy.timeout)),
            ending => Some(ending.to_string()),
        }
    }

    async fn parse(&self, parser: Parser, paths: &[&str], log: &Path) -> Result<Option<String>> {
        let parse = match parser {
            Parser::BuiltIn { parse, .. } => parse,
            Parser::Program { command, .. } => {
                // `./` keeps a name such as `-x.sh` from being read as an option.
                let names = paths.iter().flat_map(|p| [b"./", &*path_bytes(p), b"\0"].concat());
                let command = self.launcher.shell(command).stdin(names.collect::<Vec<_>>());
                return Ok(self.failure(self.finish(command, log).await?));
            }
        };
        let mut errors = Vec::new();
        for path in paths {
            if self.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let file = on_disk(&self.dir, path);
            let bytes = fs::read(&file).map_err(at(&file))?;
            if let Err(error) = parse(&normalize(&String::from_utf8_lossy(&bytes))) {
                errors.push(format!("{path}: error: {error}\n"));
            }
            tokio::task::yield_now().await;
        }
        let report = errors.concat();
        fs::write(log, &*self.launcher.known_secrets().mask(&report)).map_err(at(log))?;
        Ok(match errors.len() {
            0 => None,
            1 => Some("1 file does not parse".into()),
            count => Some(format!("{count} files do not parse")),
        })
    }

    /// A symlink could lead out of the checkout, and a sparse checkout lacks some of the tree.
    fn regular_files<'a>(&self, paths: &'a [String]) -> Vec<&'a str> {
        let regular =
            |p: &&str| on_disk(&self.dir, p).symlink_metadata().is_ok_and(|m| m.is_file());
        paths.iter().map(String::as_str).filter(regular).collect()
    }

    fn new_log(&self, gate: &Gate, attempt: u32) -> Result<PathBuf> {
        let name = gate.name.replace('/', "%2F");
        let retry = if attempt == 0 { String::new() } else { format!(".retry-{attempt}") };
        let log = self.logs.join(format!("{name}{retry}.log"));
        fs::create_dir_all(&self.logs).map_err(at(&self.logs))?;
        remove(&log)?;
        Ok(log)
    }
}

/// A long log takes seconds to read, in which other jobs must go on.
async fn read_log<T: Send + 'static>(
    log: &Path,
    read: impl FnOnce(BufReader<fs::File>) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let file = BufReader::new(fs::File::open(log).map_err(at(log))?);
    let done = tokio::task::spawn_blocking(move || read(file)).await;
    done.map_err(io::Error::from).flatten().map_err(at(log))
}

fn timed_out(limit: Duration) -> String {
    format!("timed out after {limit:?} (`gates.timeout`)")
}
