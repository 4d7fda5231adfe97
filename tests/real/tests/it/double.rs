//! The GitHub double, checked from outside: by GitHub's published schemas, and by the real `gh`.

use std::{fs::File, io::Seek, process::Command};

use orch_testkit::github::{Check, Commit, Exchange, GitHub, Repo, Rules, User};
use serde_json::{Value, json};

use crate::{given, tool};

/// Checks all that the double has been asked and has answered, and names the operations used.
pub(crate) fn assert_follows_the_spec(github: &GitHub) -> Vec<String> {
    let mut report = check(&github.api_traffic());
    assert_eq!(report["problems"], json!([]), "{:#}", report["problems"]);
    serde_json::from_value(report["operations"].take()).unwrap()
}

fn check(traffic: &[Exchange]) -> Value {
    let mut input: File = tempfile::tempfile().unwrap();
    serde_json::to_writer(&input, traffic).unwrap();
    input.rewind().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/github/check.mjs");
    let packages = given("ORCH_TEST_TOOLS").join("github");
    serde_json::from_str(&stdout(Command::new(tool("node")).arg(script).arg(packages).stdin(input)))
        .unwrap()
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `gh`, logged in to a double on which alice has a pull request whose CI failed.
struct Gh {
    github: GitHub,
    repo: Repo,
    alice: User,
}

impl Gh {
    fn new() -> Self {
        let github = GitHub::start();
        let repo = github.create_repo("acme/shop", [("a.txt", "one\n"), ("old.txt", "moved\n")]);
        let alice = repo.writer("alice");
        let change = Commit::new("Count on").write("a.txt", "two\nthree\n").write("b.bin", [0]);
        repo.push(&alice, "topic", change.remove("old.txt").write("new.txt", "moved\n"));
        repo.open_pull(&alice, "topic", "Count on");
        repo.ci(|build| {
            let test = Check::job("test");
            let test = if build.attempt < 3 { test.failing("it broke\n") } else { test };
            vec![test, Check::of_app("scanner", "scan").running(), Check::status("docs")]
        });
        Self { github, repo, alice }
    }

    /// Plain HTTP is spoken only to `github.localhost`, which is reached through a proxy.
    fn command(&self) -> Command {
        let mut command = Command::new(tool("gh"));
        command.envs([
            ("GH_HOST", "github.localhost"),
            ("GH_REPO", "acme/shop"),
            ("GH_TOKEN", self.alice.token()),
            ("GH_TELEMETRY", "0"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("HTTP_PROXY", &self.github.url()),
        ]);
        command
    }

    #[track_caller]
    fn run(&self, args: &str) -> String {
        stdout(self.command().args(args.split(' ')))
    }

    /// Calls a path under the repository, with `gh api`'s arguments for fields.
    #[track_caller]
    fn api(&self, method: &str, path_and_fields: &str) -> Value {
        let reply = self.run(&format!("api -X {method} repos/acme/shop/{path_and_fields}"));
        serde_json::from_str(&reply).unwrap()
    }

    #[track_caller]
    fn graphql(&self, query: &str) -> Value {
        let reply =
            stdout(self.command().args(["api", "graphql", "-f", &format!("query={query}")]));
        serde_json::from_str::<Value>(&reply).unwrap()["data"].take()
    }
}

#[test]
fn gh_reads_a_pull_request_page_by_page() {
    let gh = Gh::new();
    gh.github.set_page_size(1);

    assert!(gh.run("pr diff 1").contains("-one\n+two\n+three\n"));
    let viewed: Value = serde_json::from_str(&gh.run("pr view 1 --json title,headRefOid")).unwrap();
    assert_eq!(viewed, json!({"title": "Count on", "headRefOid": gh.repo.pull(1).head()}));
    let files = gh.run("api --paginate repos/acme/shop/pulls/1/files --jq .[].filename");
    assert_eq!(files, "a.txt\nb.bin\nnew.txt\n");
    assert_follows_the_spec(&gh.github);
}

#[test]
fn every_route_follows_the_spec() {
    let gh = Gh::new();
    let Gh { repo, alice, .. } = &gh;
    repo.protect("main", Rules::requiring(&["docs"]));
    repo.push(alice, "release/1", [("c.txt", "c\n")]);
    repo.set_ruleset("release/1", Rules { merge_queue: true, ..Rules::requiring(&["docs"]) });

    gh.run("api user");
    gh.run("api repos/acme/shop");
    gh.api("POST", "pulls -f title=Queued -f head=topic -f base=release/1");
    gh.api("PATCH", "pulls/1 -f body=Edited");
    gh.api("POST", "issues -f title=Broken");
    gh.api("POST", "issues/1/comments -f body=Hello");
    let comment = "-f comments[][path]=a.txt -F comments[][start_line]=1 -F comments[][line]=2";
    gh.api("POST", &format!("pulls/1/reviews -f event=COMMENT {comment} -f comments[][body]=Why"));
    let first = &gh.api("GET", "pulls/1/comments")[0]["id"];
    gh.api("POST", &format!("pulls/1/comments/{first}/replies -f body=Because"));

    let run = &gh.api("GET", "actions/runs")["workflow_runs"][0]["id"];
    let job = &gh.api("GET", &format!("actions/runs/{run}/jobs"))["jobs"][0]["id"];
    assert!(gh.run(&format!("api repos/acme/shop/actions/jobs/{job}/logs")).contains("it broke"));
    gh.api("POST", &format!("actions/jobs/{job}/rerun"));
    gh.api("POST", &format!("actions/runs/{run}/rerun-failed-jobs"));
    assert_eq!(gh.api("GET", &format!("actions/runs/{run}"))["run_attempt"], 3);

    let pull = |number, fields| {
        let pull = format!("pullRequest(number: {number}) {{ {fields} }}");
        let query = format!(r#"{{ repository(owner: "acme", name: "shop") {{ {pull} }} }}"#);
        gh.graphql(&query)["repository"]["pullRequest"].take()
    };
    let thread = "id isResolved isOutdated comments(first: 1) { nodes { fullDatabaseId } }";
    let threads = pull(1, format!("reviewThreads(first: 1) {{ nodes {{ {thread} }} }}"));
    let id = &threads["reviewThreads"]["nodes"][0]["id"];
    gh.graphql(&format!(
        "mutation {{ resolveReviewThread(input: {{threadId: {id}}}) {{ thread {{ id }} }} }}"
    ));
    let id = &pull(2, "id isInMergeQueue isMergeQueueEnabled".to_owned())["id"];
    let enqueue = format!("enqueuePullRequest(input: {{pullRequestId: {id}}})");
    gh.graphql(&format!("mutation {{ {enqueue} {{ mergeQueueEntry {{ id }} }} }}"));
    gh.graphql("{ viewer { login } }");

    gh.api("PUT", "pulls/1/merge");
    let reads = "pulls?state=all pulls/1 pulls/1/files pulls/1/reviews issues?state=all issues/3 \
                 issues/1/comments collaborators/alice/permission branches/main \
                 rules/branches/release/1 commits/topic/status commits/topic/check-runs";
    for path in reads.split(' ') {
        gh.api("GET", path);
    }
    let operations = assert_follows_the_spec(&gh.github);
    assert_eq!(operations.len(), 32, "{operations:#?}");
}

#[test]
fn the_check_notices_what_is_off_the_spec() {
    let gh = Gh::new();
    gh.api("POST", "issues/1/comments -f body=Hello");
    gh.graphql("{ viewer { login } }");
    let mut traffic = gh.github.api_traffic();
    traffic[0].body["text"] = "Hello".into();
    traffic[0].reply = Some(json!({"id": "one"}).to_string());
    traffic[1].body["query"] = "{ viewer { nickname } }".into();

    let problems = check(&traffic)["problems"].to_string();
    for problem in ["unknown field text", "id must be integer", "nickname"] {
        assert!(problems.contains(problem), "{problems}");
    }
}
