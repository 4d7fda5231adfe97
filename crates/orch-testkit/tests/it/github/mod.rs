//! Each case is something that GitHub is documented or reported to do.

mod ci;
mod limits;
mod pulls;
mod reviews;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use orch_testkit::github::{GitHub, Pull, Repo, User};
use serde_json::Value;

/// A repository in which alice's pull request changes lines 5 and 25 of thirty.
struct Shop {
    github: GitHub,
    repo: Repo,
    alice: User,
    pull: Pull,
}

struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    text: String,
    json: Value,
}

fn lines(changed: &[u32]) -> String {
    let line = |n| if changed.contains(&n) { format!("new {n}\n") } else { format!("line {n}\n") };
    (1..=30).map(line).collect()
}

impl Shop {
    fn new() -> Self {
        let github = GitHub::start();
        let repo = github.create_repo("acme/shop", [("a.txt", lines(&[]))]);
        let alice = repo.writer("alice");
        repo.push(&alice, "topic", [("a.txt", lines(&[5, 25]))]);
        let pull = repo.open_pull(&alice, "topic", "Change two lines");
        Self { github, repo, alice, pull }
    }

    /// `request` is a method and a path under the repository.
    fn call(&self, user: &User, request: &str, body: Value) -> Reply {
        let (method, path) = request.split_once(' ').unwrap();
        let url = format!("{}/repos/acme/shop/{path}", self.github.api_url());
        send(method, &url, &bearer(user), &body).expect("an answer")
    }

    fn get(&self, path: &str) -> Reply {
        self.call(&self.alice, &format!("GET {path}"), Value::Null)
    }
}

fn bearer(user: &User) -> String {
    format!("authorization: Bearer {}\r\n", user.token())
}

/// `None` if the server hangs up.
fn send(method: &str, url: &str, headers: &str, body: &Value) -> Option<Reply> {
    let host = url.split('/').nth(2).unwrap();
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let length = body.len();
    let head = format!("host: {host}\r\nuser-agent: test\r\n{headers}content-length: {length}");
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "{method} {url} HTTP/1.1\r\n{head}\r\n\r\n{body}").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();

    let (head, text) = reply.split_once("\r\n\r\n")?;
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    Some(Reply {
        status: head[9..12].parse().unwrap(),
        headers: headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        text: text.to_owned(),
        json: serde_json::from_str(text).unwrap_or_default(),
    })
}

impl Reply {
    fn header(&self, name: &str) -> &str {
        &self.headers.iter().find(|(key, _)| key == name).expect(name).1
    }

    #[track_caller]
    fn is(&self, status: u16, text: &str) {
        assert!(self.status == status && self.text.contains(text), "{} {}", self.status, self.text);
    }
}
