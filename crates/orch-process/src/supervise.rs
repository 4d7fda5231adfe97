//! One run from start to end: the child, its two streams and its limits, side by side.

use std::future::pending;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::child::Child;
use crate::log::Log;
use crate::secrets::Masker;
use crate::stream::Stream;
use crate::{Command, Ending, Error, Output, STDERR_TAIL};

type Probe = Box<dyn FnMut() -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// Takes stdout chunk by chunk, and breaks when it has had too much.
type Sink<'a> = &'a mut (dyn FnMut(&[u8]) -> ControlFlow<()> + Send);

/// When to stop a child.
///
/// Tokio's timers follow a clock that stands still during suspend, on both Linux and macOS, so a
/// closed laptop uses up none of these.
#[derive(Default)]
pub(crate) struct Limits {
    pub(crate) deadline: Option<Duration>,
    pub(crate) stall: Option<Duration>,
    pub(crate) probe: Option<Probe>,
    pub(crate) cancel: CancellationToken,
}

/// What the streams and the child tell each other.
#[derive(Default)]
pub(crate) struct Signals {
    /// The child printed something.
    pub(crate) activity: Notify,
    /// The tree is gone, so nothing more is worth waiting for.
    pub(crate) ended: CancellationToken,
    /// Stdout is no longer being read.
    refused: CancellationToken,
}

pub(crate) async fn supervise(mut command: Command, sink: Sink<'_>) -> Result<Output, Error> {
    let started = Instant::now();
    let output =
        |ending, stderr| Output { ending, stdout: Vec::new(), stderr, elapsed: started.elapsed() };
    let limits = std::mem::take(&mut command.limits);
    if limits.cancel.is_cancelled() {
        return Ok(output(Ending::Cancelled, String::new()));
    }
    let secrets = &command.launcher.secrets;
    let log = command.log.as_ref().map(|path| Log::open(path, secrets.clone())).transpose()?;
    let (mut child, mut stdout, mut stderr) = Child::start(&command)?;

    let signals = Signals::default();
    let waiting = async {
        let _ended = signals.ended.drop_guard_ref();
        let reached = tokio::select! {
            biased;
            ending = child.wait(&command) => return ending,
            reached = limits.reached(&signals) => reached,
        };
        child.stop().await;
        Ok(reached)
    };
    let reading = async {
        let read = read_stdout(&command, &mut stdout, log, sink, &signals).await;
        if !matches!(read, Ok(ControlFlow::Continue(()))) {
            signals.refused.cancel();
        }
        read
    };
    let (ending, read, stderr) =
        tokio::join!(waiting, reading, read_stderr(&command, &mut stderr, &signals));
    let ending = if read?.is_break() { Ending::TooMuchOutput } else { ending? };
    Ok(output(ending, stderr?))
}

async fn read_stdout(
    command: &Command,
    stream: &mut Stream,
    mut log: Option<Log>,
    sink: Sink<'_>,
    signals: &Signals,
) -> Result<ControlFlow<()>, Error> {
    let mut flow = ControlFlow::Continue(());
    while flow.is_continue()
        && let Some(chunk) = stream.next(signals).await.map_err(|e| command.io_error(e))?
    {
        if let Some(log) = &mut log {
            log.write(chunk).await?;
        }
        flow = sink(chunk);
    }
    if let Some(log) = log {
        log.close().await?;
    }
    Ok(flow)
}

async fn read_stderr(
    command: &Command,
    stream: &mut Stream,
    signals: &Signals,
) -> Result<String, Error> {
    // Masking comes first, because cutting could leave half a secret that no longer matches.
    let mut masker = Masker::new(command.launcher.secrets.clone());
    let mut tail = Vec::new();
    while let Some(chunk) = stream.next(signals).await.map_err(|e| command.io_error(e))? {
        tail.extend_from_slice(masker.push(chunk));
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL));
    }
    tail.extend_from_slice(masker.finish());
    Ok(String::from_utf8_lossy(&tail).trim().to_owned())
}

impl Limits {
    async fn reached(self, signals: &Signals) -> Ending {
        let deadline = async {
            match self.deadline {
                Some(limit) => sleep(limit).await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.cancel.cancelled() => Ending::Cancelled,
            () = signals.refused.cancelled() => Ending::TooMuchOutput,
            () = deadline => Ending::TimedOut,
            () = stalled(self.stall, self.probe, &signals.activity) => Ending::Stalled,
        }
    }
}

async fn stalled(limit: Option<Duration>, mut probe: Option<Probe>, activity: &Notify) {
    let Some(limit) = limit else { return pending().await };
    loop {
        while timeout(limit, activity.notified()).await.is_ok() {}
        let Some(probe) = &mut probe else { return };
        tokio::select! {
            biased;
            () = activity.notified() => {}
            progressing = probe() => if !progressing { return },
        }
    }
}
