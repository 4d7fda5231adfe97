//! Bare repositories, and the commits that people in a test make in them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;

/// What a person pushes to a code host. `[("path", "text")]` converts into one.
#[derive(Debug, Clone)]
pub struct Commit {
    message: String,
    edits: Vec<(String, Option<Vec<u8>>)>,
}

impl Commit {
    /// A commit that changes nothing yet.
    pub fn new(message: &str) -> Self {
        Self { message: message.to_owned(), edits: Vec::new() }
    }

    /// Adds or replaces a file.
    pub fn write(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.edits.push((path.to_owned(), Some(content.into())));
        self
    }

    /// Deletes a file.
    pub fn remove(mut self, path: &str) -> Self {
        self.edits.push((path.to_owned(), None));
        self
    }
}

impl<T: Into<Vec<u8>>, const N: usize> From<[(&str, T); N]> for Commit {
    fn from(files: [(&str, T); N]) -> Self {
        let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
        let commit = Self::new(&format!("Change {}", paths.join(", ")));
        files.into_iter().fold(commit, |commit, (path, content)| commit.write(path, content))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Bare(PathBuf);

impl Bare {
    pub(crate) fn init(dir: PathBuf) -> Self {
        std::fs::create_dir_all(&dir).expect("a folder for the repository");
        let bare = Self(dir);
        bare.git(&["init", "--quiet", "--bare", "--template=", "--initial-branch=main"]);
        bare
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Runs git, which must succeed, and gives its trimmed output.
    pub(crate) fn git(&self, args: &[&str]) -> String {
        succeed(git(&self.0).args(args), b"")
    }

    /// Runs git, and gives its output if it succeeds.
    pub(crate) fn try_git(&self, args: &[&str]) -> Option<String> {
        let output = run(git(&self.0).args(args), b"");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub(crate) fn resolve(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        let sha = self.try_git(&["rev-parse", "--verify", "--end-of-options", &commit])?;
        Some(sha.trim().to_owned())
    }

    pub(crate) fn read(&self, revision: &str, path: &str) -> Option<String> {
        self.try_git(&["cat-file", "blob", &format!("{revision}:{path}")])
    }

    /// Points `branch` at a new commit on `parent`, wherever it was before.
    pub(crate) fn commit(
        &self,
        author: &str,
        branch: &str,
        parent: Option<&str>,
        commit: &Commit,
    ) -> String {
        let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes].concat();
        let who = format!("{author} <{author}@example.com> 1700000000 +0000");
        let mut script =
            format!("commit refs/heads/{branch}\nmark :1\ncommitter {who}\n").into_bytes();
        script.extend(data(format!("{}\n", commit.message).as_bytes()));
        if let Some(parent) = parent {
            script.extend(format!("from {parent}\n").bytes());
        }
        for (path, content) in &commit.edits {
            let path = path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            match content {
                Some(content) => {
                    let mode = if content.starts_with(b"#!") { "755" } else { "644" };
                    script.extend(format!("M {mode} inline \"{path}\"\n").bytes());
                    script.extend(data(content));
                }
                None => script.extend(format!("D \"{path}\"\n").bytes()),
            }
        }
        script.extend(b"\nget-mark :1\n");
        succeed(git(&self.0).args(["fast-import", "--quiet", "--force"]), &script)
    }
}

/// Clones `url` as a person who has logged in would have it: with a name and a credential helper.
pub(crate) fn clone_as(login: &str, token: &str, url: &str, dir: &Path) {
    std::fs::create_dir_all(dir).expect("a folder for the clone");
    let settings = [
        format!("user.name={login}"),
        format!("user.email={login}@example.com"),
        format!("credential.helper=!f() {{ echo 'username={login}'; echo password={token}; }}; f"),
    ];
    let settings = settings.iter().flat_map(|setting| ["--config", setting]);
    succeed(git(dir).args(["clone", "--quiet"]).args(settings).args([url, "."]), b"");
}

/// A git command that sees nothing of the machine's settings.
pub(crate) fn git(dir: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.envs([
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_LITERAL_PATHSPECS", "1"),
        ("GIT_AUTHOR_NAME", "Code host"),
        ("GIT_AUTHOR_EMAIL", "host@example.com"),
        ("GIT_COMMITTER_NAME", "Code host"),
        ("GIT_COMMITTER_EMAIL", "host@example.com"),
    ]);
    command
}

pub(crate) fn run(command: &mut Command, input: &[u8]) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    thread::scope(|scope| {
        // A child that stops reading says why in its status.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().expect("the child can be waited for")
    })
}

pub(crate) fn succeed(command: &mut Command, input: &[u8]) -> String {
    let output = run(command, input);
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {stderr}{stdout}");
    stdout.trim_end().to_owned()
}
