//! A real, throwaway Gitea server on loopback, and the people who use it.
//!
//! ```no_run
//! use orch_testkit::gitea::Gitea;
//!
//! let gitea = Gitea::start(".tools/bin/gitea");
//! let repo = gitea.create_repo(&gitea.user("acme"), "shop", [("price.txt", "10\n")]);
//! let alice = gitea.user("alice");
//! repo.grant(&alice, "write");
//!
//! let head = repo.push(&alice, "sale", [("price.txt", "9\n")]);
//! let number = repo.open_pull(&alice, "sale", "Start the sale");
//! repo.set_status(&head, "test", "failure", "a price is too low");
//! assert_eq!(repo.get(&format!("pulls/{number}"))["merged"], false);
//! ```

mod repo;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::Value;
use tempfile::TempDir;

pub use self::repo::Repo;
pub use crate::bare::Commit;
use crate::bare::succeed;
use crate::cli::wait_until;

/// The user and group `nobody`.
const NOBODY: u32 = 65_534;

/// Below the ports that the system hands out, so that none is taken while its server is stopped.
static NEXT_PORT: AtomicU16 = AtomicU16::new(23_000);

/// The server. Dropping it stops it and deletes its data.
pub struct Gitea {
    process: Option<Child>,
    host: String,
    /// Gitea does not run as root, so root starts it as `nobody`.
    as_nobody: bool,
    data: TempDir,
}

/// An account, and a token with every scope.
#[derive(Debug, Clone)]
pub struct User {
    login: String,
    token: String,
    host: String,
}

impl Gitea {
    /// Starts the `gitea` at `program`, with no users, and waits until it answers.
    pub fn start(program: impl AsRef<Path>) -> Self {
        // `nobody` may be shut out of the caller's temporary folder, and of the program's.
        let data = TempDir::new_in("/tmp").expect("a temporary folder");
        // A copy made by this process could still be open for writing in another thread's child.
        succeed(Command::new("cp").arg(program.as_ref()).arg(data.path().join("gitea")), b"");

        let mut ports = std::iter::repeat_with(|| NEXT_PORT.fetch_add(1, Ordering::Relaxed));
        let port = ports.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
        let port = port.expect("a free port");
        let settings = data.path().join("app.ini");
        let text = include_str!("app.ini").replace("{port}", &port.to_string());
        fs::write(&settings, text).expect("room for the settings");

        let as_nobody = data.path().metadata().expect("the folder exists").uid() == 0;
        if as_nobody {
            for path in [data.path(), &settings] {
                chown(path, Some(NOBODY), Some(NOBODY)).expect("root can give its files away");
            }
        }
        let mut gitea = Self { process: None, host: format!("127.0.0.1:{port}"), as_nobody, data };
        gitea.restart();
        gitea
    }

    /// Kills the server, as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).expect("the server can be stopped");
        }
    }

    /// Starts it again, with the same data and address.
    pub fn restart(&mut self) {
        self.stop();
        let path = self.data.path().join("web.log");
        let log = File::create(&path).expect("room for the log");
        let mut command = self.command("web");
        command.stdin(Stdio::null()).stderr(log.try_clone().expect("a second handle")).stdout(log);
        let process = self.process.insert(command.spawn().expect("Gitea starts"));
        wait_until("Gitea answers", || {
            if let Ok(Some(status)) = process.try_wait() {
                panic!(
                    "Gitea ended with {status}:\n{}",
                    fs::read_to_string(&path).unwrap_or_default()
                );
            }
            matches!(send(&self.host, "GET /api/healthz", "", ""), Ok((200, _)))
        });
    }

    /// `127.0.0.1:PORT`, as it appears in remotes and in the URLs of pull requests.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The root of the API.
    pub fn api_url(&self) -> String {
        format!("http://{}/api/v1", self.host)
    }

    /// Creates an account.
    pub fn user(&self, login: &str) -> User {
        let mut command = self.command(&format!(
            "admin user create --username {login} --email {login}@example.com --random-password \
             --must-change-password=false --access-token --access-token-scopes all"
        ));
        let output = succeed(&mut command, b"");
        let line = output.lines().find(|line| line.starts_with("Access token"));
        let token = line.and_then(|line| line.rsplit(' ').next()).expect("Gitea prints the token");
        User { login: login.to_owned(), token: token.to_owned(), host: self.host.clone() }
    }

    /// Creates a public repository with one commit on `main`. With a `name` such as `team/shop`,
    /// it is in an organisation that `owner` has made.
    pub fn create_repo(&self, owner: &User, name: &str, first: impl Into<Commit>) -> Repo {
        Repo::create(owner, name, &first.into())
    }

    fn command(&self, args: &str) -> Command {
        let data = self.data.path();
        let mut command = Command::new(data.join("gitea"));
        command.arg("--work-path").arg(data).arg("--config").arg(data.join("app.ini"));
        command.args(args.split(' ')).current_dir(data).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", data);
        if self.as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}

impl User {
    /// The login.
    pub fn login(&self) -> &str {
        &self.login
    }

    /// The token, for the API and for git.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// Makes an API call that must succeed, such as `"POST orgs"`, and gives its JSON or null.
    #[track_caller]
    pub fn call(&self, request: &str, body: Value) -> Value {
        let request = request.replacen(' ', " /api/v1/", 1);
        let headers = format!("authorization: token {}\r\n", self.token);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, reply) = send(&self.host, &request, &headers, &body).expect("Gitea answers");
        assert!(status < 300, "{request}: {status} {reply}");
        serde_json::from_str(&reply).unwrap_or_default()
    }
}

/// In HTTP/1.0, the reply is all that comes until the connection closes.
fn send(host: &str, request: &str, headers: &str, body: &str) -> io::Result<(u16, String)> {
    let length = body.len();
    let head = format!(
        "host: {host}\r\n{headers}content-type: application/json\r\ncontent-length: {length}"
    );
    let mut stream = TcpStream::connect(host)?;
    stream.write_all(format!("{request} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((head[9..12].parse().map_err(io::Error::other)?, body.to_owned()))
}
