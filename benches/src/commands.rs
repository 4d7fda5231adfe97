//! Each command on a small input, beside `git status`.

use std::fs;

use orch_engine::store::{Filter, Kind, NewRecord, Update};
use orch_testkit::github::{Check, GitHub};
use serde_json::{Value, json};

use crate::{
    inputs::PLAN_AND_WRITE,
    measure::{Cost, side_by_side},
    stage::{Stage, WRITE},
    table::{self, Comparison},
};

pub(crate) fn run() {
    table::comparisons();
    let stage = Stage::small().crew(WRITE);
    store_sessions(&stage, 1_000);
    for args in ["--help", "list", "show"] {
        let status = || stage.program("git", "status").time();
        let [orch, git] = side_by_side(101, [&|| stage.orch(args).time(), &status]);
        let work = format!("`orch {args}`, 1000 sessions stored");
        Comparison::time(orch, git).print(&work, "`git status`", 5.0);
    }

    table::header(&["Command", "Time"]);
    for story in [local_review, session, pull_request] {
        let rounds = [story(), story(), story()];
        for (at, (args, _)) in rounds[0].iter().enumerate() {
            let cost = Cost::median(&rounds.each_ref().map(|round| round[at].1));
            table::row(&[&format!("`orch {args}`"), &cost.time()]);
        }
    }
}

/// Runs one session of eight tasks, and copies its journal until there are `count`.
fn store_sessions(stage: &Stage, count: usize) {
    stage.tasks(8).output();
    let store = stage.store();
    let first = store.list(Filter::default()).expect("a listing").remove(0);
    let journal = store.events::<Value>(&first.id, 0).expect("a journal");
    let journal = Value::from_iter(journal.into_iter().map(|entry| entry.event)).to_string();
    for _ in 1..count {
        let (repo, dir) = (first.repo.clone(), first.dir.clone());
        let record = NewRecord { repo, dir, ..NewRecord::new(Kind::Session, &first.title) };
        let copy = journal.replace(first.id.as_str(), record.id.as_str());
        let events: Vec<Value> = serde_json::from_str(&copy).expect("the same events");
        store.create::<Value>(&record, &[], &()).expect("room for the record");
        let done = Update::status(&first.status).outline(&first.outline);
        store.append(&record.id, 0, &events, done).expect("room for the journal");
    }
}

/// Commands that build on each other, and the time of each.
type Story = Vec<(&'static str, Cost)>;

/// Runs each step to its exit code. `fill` replaces the placeholders among its words.
fn tell(stage: &Stage, steps: &[(&'static str, i32)], fill: impl Fn(&str) -> String) -> Story {
    let step = |&(args, code): &(&'static str, i32)| {
        let words: Vec<_> = args.split(' ').map(&fill).collect();
        (args, stage.orch(&words.join(" ")).exits(code).time())
    };
    steps.iter().map(step).collect()
}

fn local_review() -> Story {
    let stage = Stage::small();
    hire_fault_finder(&stage);
    let base = stage.repo.head();
    let head = stage.repo.branch("feature").write("a.txt", "two\nthree\n").commit("Change");
    let cases = format!(
        "case\trepo\tbase\thead\tpath\tline\tend_line\tdefect\n\
         one\t../repo\t{base}\t{head}\ta.txt\t1\t1\tIt is wrong.\n"
    );
    fs::write(stage.scratch("inputs").join("cases.tsv"), cases).expect("room for the cases");
    let steps = [
        ("review --dry-run", 0),
        ("review", 0),
        ("show --format html", 0),
        ("log", 0),
        ("diff", 0),
        ("dismiss --finding F --reason no", 0),
        ("apply --all", 0),
        ("eval CASES", 0),
    ];
    tell(&stage, &steps, |word| match word {
        "F" => first_finding(&stage),
        "CASES" => "../inputs/cases.tsv".to_owned(),
        word => word.to_owned(),
    })
}

fn session() -> Story {
    let stage = Stage::small().crew(PLAN_AND_WRITE);
    let steps = [
        ("doctor", 0),
        ("run GOAL", 3),
        ("comment -m TEXT", 3),
        ("resume", 3),
        ("cancel", 0),
        ("run GOAL --quiet", 3),
        ("approve", 0),
        ("gates --list", 0),
        ("gates", 0),
        ("gates --fresh", 0),
        ("clean", 0),
        ("init", 0),
        ("completions bash", 0),
        ("man", 0),
        ("schema user", 0),
    ];
    tell(&stage, &steps, str::to_owned)
}

/// On the GitHub double, so with no network's delay.
fn pull_request() -> Story {
    let github = GitHub::start();
    let repo = github.create_repo("acme/shop", [("a.txt", "one\n")]);
    let (me, author) = (repo.writer("me"), repo.writer("author"));
    repo.push(&author, "feature", [("a.txt", "two\nthree\n")]);
    let pull = repo.open_pull(&author, "feature", "Change");
    repo.set_check(&pull.head(), Check::job("test"));
    let mut stage = Stage::cloned(|folder| repo.clone_as(&me, folder));
    stage.0.log_in("github", &github.api_url(), me.token()).settings("[ci]\nsettle = '0s'");
    stage.hire("writer", "'implement'", WRITE);
    hire_fault_finder(&stage);
    let steps = [
        ("review 1", 0),
        ("post", 0),
        ("issue --finding F", 0),
        ("watch 1 --once --trust", 0),
        ("merge 1", 0),
    ];
    tell(&stage, &steps, |word| if word == "F" { first_finding(&stage) } else { word.to_owned() })
}

/// Adds a reviewer that has a small remark on each of the lines `two` and `three`.
fn hire_fault_finder(stage: &Stage) {
    let findings = ["two", "three"].map(|line| {
        let message = format!("Write {line} in capitals.");
        json!({
            "path": "a.txt", "quote": line, "severity": "info", "message": message,
            "suggestion": line.to_uppercase(),
        })
    });
    let answer = json!({"summary": "Two remarks.", "rating": 8, "findings": findings});
    stage.hire("critic", "'review'", &format!("echo '{answer}'"));
}

fn first_finding(stage: &Stage) -> String {
    let review = stage.orch("show --format json").output();
    let review: Value = serde_json::from_str(&review).expect("a review");
    review["findings"][0]["id"].as_str().expect("a finding").to_owned()
}
