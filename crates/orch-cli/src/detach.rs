//! `--detach`: orch starts itself again in the background, and waits only for the checks that cost
//! nothing, so that a mistake still reaches the terminal with its exit code.

use std::{
    env, fs,
    io::{self, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use orch_core::id::RecordId;
use orch_process::Launcher;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncReadExt, net::UnixListener, time::timeout};

use crate::{
    context::own_program,
    exit::Exit,
    failure::{Failure, Result},
    ui,
};

const SOCKET: &str = "socket";
const INPUT: &str = "input";

/// How long the background process may take to get as far as its first line.
const PATIENCE: Duration = Duration::from_secs(60);

/// The one thing that the background process tells the one that started it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Word {
    Started(RecordId),
    Ended(Exit),
}

/// Runs this command line again in the background, with `input` in place of its standard input.
pub(crate) async fn launch(input: &[u8]) -> Result<Word> {
    let program = own_program()?;
    let word = async {
        let folder = tempfile::Builder::new().prefix("orch-").tempdir()?;
        let log = folder.path().join("log");
        fs::write(folder.path().join(INPUT), input)?;
        let listener = UnixListener::bind(folder.path().join(SOCKET))?;
        let command = Launcher::default().command(program).arg("--handoff").arg(folder.path());
        command.args(env::args_os().skip(1)).log(&log).detach().map_err(io::Error::other)?;

        let mut word = Vec::new();
        timeout(PATIENCE, listener.accept()).await??.0.read_to_end(&mut word).await?;
        String::from_utf8_lossy(&fs::read(log)?).lines().for_each(ui::tell);
        serde_json::from_slice(&word).map_err(|_| io::Error::other("it died before it started"))
    };
    word.await.map_err(|error| {
        Failure::new(Exit::Unknown, format!("cannot run in the background: {error}"))
            .help("run it without --detach")
    })
}

/// The background process's end of [`launch`]. In any other process, it does nothing.
#[derive(Debug, Clone, Default)]
pub(crate) struct Handoff(Arc<Mutex<Option<UnixStream>>>);

impl Handoff {
    pub(crate) fn connect(folder: &Path) -> Self {
        Self(Arc::new(Mutex::new(UnixStream::connect(folder.join(SOCKET)).ok())))
    }

    /// The file with the first process's standard input.
    pub(crate) fn input(folder: &Path) -> PathBuf {
        folder.join(INPUT)
    }

    /// Only the first word is sent. An error means that the user has ended the first process.
    pub(crate) fn say(&self, word: &Word) -> io::Result<()> {
        let stream = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        stream.map_or(Ok(()), |mut stream| stream.write_all(&serde_json::to_vec(word)?))
    }
}
