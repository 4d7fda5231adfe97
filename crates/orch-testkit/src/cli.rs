//! Runs the `orch` program as a user would, in a world of its own.
//!
//! The environment is empty but for a temporary `HOME` and a `PATH` of ordinary tools, so no agent,
//! key or setting of the machine is within reach. Agents are small `sh` scripts.
//!
//! ```no_run
//! use orch_testkit::cli::{World, approval};
//!
//! let world = World::new("target/debug/orch");
//! world.reviewer("critic", &approval());
//! world.repo.write("a.txt", "two\n");
//!
//! let review = world.orch(["review"]).json(0);
//! assert_eq!(review["recommendation"], "approve");
//! assert!(world.prompts("critic")[0].contains("two"));
//! ```

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::repo::TestRepo;

/// All that is on the world's `PATH`, where the machine has it. [`World::allow`] adds more.
const TOOLS: &str = "awk basename bwrap cat chmod cmp cp cut date diff dirname echo env false find \
    git grep head kill ln ls mkdir mkfifo mktemp mv printf ps readlink rm rmdir sed seq setsid sh \
    sleep sort tail tee test touch tr true uname wc xargs";

/// Only a hung test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A repository, a home folder and some scripted agents, all gone when it is dropped.
#[derive(Debug)]
pub struct World {
    /// The user's repository, in which commands start.
    pub repo: TestRepo,
    program: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl World {
    /// A world for the orch at `program`. Its repository has one commit, with `a.txt`.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self::with_repo(program, TestRepo::with_files([("a.txt", "one\n")]))
    }

    /// A world around `repo`.
    pub fn with_repo(program: impl Into<PathBuf>, repo: TestRepo) -> Self {
        let mut world = Self { repo, program: program.into(), env: Vec::new() };
        let (home, bin, temp) = (world.home(), world.scratch("bin"), world.scratch("tmp"));
        world
            .env("HOME", home)
            .env("PATH", bin)
            .env("TMPDIR", temp)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for tool in TOOLS.split(' ').filter_map(find_tool) {
            world.allow(tool);
        }
        world
    }

    /// A world around the clone that `clone` makes in the folder that it is given.
    pub fn with_clone(program: impl Into<PathBuf>, clone: impl FnOnce(&Path)) -> Self {
        let beside = TestRepo::new();
        let repo = beside.at(beside.scratch("clone"));
        clone(repo.path());
        Self::with_repo(program, repo)
    }

    /// Tells orch of a code host of this `kind`, and puts its token in `HOST_TOKEN`.
    pub fn log_in(&mut self, kind: &str, api_url: &str, token: &str) -> &mut Self {
        let host = api_url.split('/').nth(2).expect("an address with a host");
        self.settings(&format!(
            "[forges.'{host}']\nkind = '{kind}'\napi_url = '{api_url}'\ntoken_env = 'HOST_TOKEN'"
        ));
        self.env("HOST_TOKEN", token)
    }

    /// Sets a variable for every later command.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Puts the program at `path` on the world's `PATH`.
    pub fn allow(&self, path: impl AsRef<Path>) -> &Self {
        let name = path.as_ref().file_name().expect("a program's name");
        symlink(&path, self.scratch("bin").join(name)).expect("a link to the program");
        self
    }

    /// The user's home folder.
    pub fn home(&self) -> PathBuf {
        self.scratch("home")
    }

    /// A folder outside the repository, which agents can write to.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.repo.scratch(name)
    }

    /// Adds `toml` to the user's settings.
    pub fn settings(&self, toml: &str) -> &Self {
        let path = self.scratch("home/.config/orch").join("config.toml");
        let mut file = File::options().create(true).append(true).open(path).expect("the settings");
        writeln!(file, "{toml}").expect("room for the settings");
        self
    }

    /// Adds an agent that runs `script`, and is its own vendor.
    ///
    /// The script finds its prompt in the file `$PROMPT` and the number of the call in `$CALL`. The
    /// folder `$SHARED`, which is `scratch("shared")`, is for talking to the test.
    pub fn agent(&self, name: &str, script: &str) -> &Self {
        self.agent_with(name, &format!("vendor = '{name}'"), script)
    }

    /// Like [`World::agent`], with more lines for its table in place of the vendor.
    pub fn agent_with(&self, name: &str, table: &str, script: &str) -> &Self {
        let path = self.script_of(name);
        self.settings(&format!(
            "[agents.{name}]\nadapter = 'command'\ncommand = ['sh', '{}']\n{table}",
            path.display()
        ));
        self.rescript(name, script)
    }

    /// Adds an agent that only reviews, and always gives `answer`.
    pub fn reviewer(&self, name: &str, answer: &Value) -> &Self {
        self.agent_with(name, &format!("vendor = '{name}'\nroles = ['review']"), &say(answer))
    }

    /// Gives an agent another script.
    pub fn rescript(&self, name: &str, script: &str) -> &Self {
        let (calls, shared) = (self.calls_of(name), self.scratch("shared"));
        // Of several calls at once, only one can make the folder with a given number.
        let prelude = format!(
            "SHARED='{}'; CALL=1\nuntil mkdir '{calls}'/$CALL 2>/dev/null; do CALL=$((CALL + 1)); done\n\
             PROMPT='{calls}'/$CALL/prompt; cat >\"$PROMPT\"",
            shared.display(),
            calls = calls.display(),
        );
        fs::write(self.script_of(name), format!("{prelude}\n{script}\n"))
            .expect("the agent's script");
        self
    }

    /// The prompt of each call that an agent has had, in order.
    pub fn prompts(&self, name: &str) -> Vec<String> {
        let prompt =
            |call: usize| fs::read(self.calls_of(name).join(format!("{call}/prompt"))).ok();
        (1..).map_while(prompt).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }

    /// Describes a run of orch in the repository.
    pub fn orch(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Invocation {
        let mut command = self.command(&self.program);
        command.args(args);
        Invocation { command, stdin: Vec::new() }
    }

    /// Any other program, in the repository and with the world's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.repo.path()).env_clear().envs(self.env.iter().cloned());
        command
    }

    fn script_of(&self, name: &str) -> PathBuf {
        self.scratch("agents").join(name)
    }

    fn calls_of(&self, name: &str) -> PathBuf {
        self.scratch(&format!("calls/{name}"))
    }
}

/// One run of orch, not yet started.
#[derive(Debug)]
#[must_use]
pub struct Invocation {
    command: Command,
    stdin: Vec<u8>,
}

impl Invocation {
    /// Sets a variable for this run.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it input.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Runs it to its end, which must be the exit code `code`.
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        self.spawn().exits(code)
    }

    /// Runs it with `--format json` to the exit code `code`, and gives its answer.
    #[track_caller]
    pub fn json(mut self, code: i32) -> Value {
        self.command.args(["--format", "json"]);
        self.exits(code).json()
    }

    /// Starts it.
    pub fn spawn(mut self) -> Running {
        let mut stdin = tempfile::NamedTempFile::new().expect("a file for the input");
        stdin.write_all(&self.stdin).expect("room for the input");
        let command = self.command.stdin(stdin.reopen().expect("the input"));
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Running(Some(child.expect("orch starts")))
    }
}

/// An orch that was started. Dropping it is `kill -9`.
#[derive(Debug)]
pub struct Running(Option<Child>);

impl Running {
    /// Sends it a signal, such as `INT`.
    pub fn signal(&self, name: &str) {
        self.signaller()(name);
    }

    /// A way to signal it from another thread, while this one waits for it.
    pub fn signaller(&self) -> impl Fn(&str) + Send + use<> {
        let id = self.0.as_ref().expect("it has not been waited for").id();
        move |name| {
            let status = Command::new("sh").args(["-c", &format!("kill -s {name} {id}")]).status();
            assert!(status.expect("sh runs").success(), "orch had already ended");
        }
    }

    /// Waits for a line of progress that holds `text`. What is read here is not in the [`Outcome`].
    #[track_caller]
    pub fn wait_for_progress(&mut self, text: &str) {
        let stderr = self.0.as_mut().and_then(|child| child.stderr.as_mut()).expect("its progress");
        let mut lines = BufReader::new(stderr).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains(text)), "orch ended without saying {text:?}");
    }

    /// Closes the pipe that it writes its answer to, as `head` does.
    pub fn close_stdout(&mut self) {
        self.0.as_mut().expect("it has not been waited for").stdout = None;
    }

    /// Waits for its end, which must be the exit code `code`.
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        let outcome = self.wait();
        let Outcome { stdout, stderr, .. } = &outcome;
        assert_eq!(outcome.code, Some(code), "\n--- stdout\n{stdout}\n--- stderr\n{stderr}");
        outcome
    }

    /// Waits for its end.
    pub fn wait(mut self) -> Outcome {
        let child = self.0.take().expect("it has not been waited for");
        let output = child.wait_with_output().expect("orch's output");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// How a run of orch ended.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit code, unless a signal ended it.
    pub code: Option<i32>,
    /// Its answer.
    pub stdout: String,
    /// Its progress and errors.
    pub stderr: String,
}

impl Outcome {
    /// Its answer, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => {
                panic!("{error}\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr)
            }
        }
    }
}

/// A reviewer's answer with nothing to object to.
pub fn approval() -> Value {
    json!({ "summary": "Nothing to object to.", "rating": 9, "findings": [] })
}

/// Lines of script that print `answer`.
pub fn say(answer: &Value) -> String {
    format!("cat <<'ANSWER'\n{answer}\nANSWER\n")
}

/// Waits until another process has made `condition` true.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Where the machine keeps an ordinary tool.
pub fn find_tool(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}
