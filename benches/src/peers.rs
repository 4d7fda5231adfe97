//! The peers, each with its update check and telemetry off, and a model that all can talk to.

use std::{
    env, fs,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use orch_testkit::{
    cli::approval,
    http::{Response, Server},
};
use serde_json::{Value, json};

use crate::{
    measure::Run,
    stage::{Stage, given},
};

/// A Chat Completions server that finds nothing to object to, and counts the bytes that it is sent.
pub(crate) struct Model {
    server: Server,
    received: Arc<AtomicUsize>,
}

impl Model {
    /// Starts one, as the model of both orch and open-code-review on `stage`.
    pub(crate) fn serving(stage: &mut Stage) -> Self {
        let received = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&received);
        let server = Server::start(move |request| {
            counter.fetch_add(request.body.len(), Ordering::Relaxed);
            Some(answer(&serde_json::from_slice(&request.body).ok()?))
        });
        let model = Self { server, received };
        let url = format!("http://{}/v1", model.server.address());
        stage.settings(&format!("[agents.model]\nadapter = 'openai'\nbase_url = '{url}'"));
        for (name, value) in [
            ("OCR_NO_UPDATE", "1"),
            ("OCR_ENABLE_TELEMETRY", "0"),
            ("OCR_USE_ANTHROPIC", "false"),
            ("OCR_LLM_PROTOCOL", "openai"),
            ("OCR_LLM_URL", &format!("{url}/chat/completions")),
            ("OCR_LLM_TOKEN", "unused"),
            ("OCR_LLM_MODEL", "scripted"),
        ] {
            stage.0.env(name, value);
        }
        model
    }

    /// The size of the requests' bodies since the last call.
    pub(crate) fn take_bytes(&self) -> usize {
        self.received.swap(0, Ordering::Relaxed)
    }
}

/// orch asks for a stream. open-code-review asks for groups, then a plan and a review of each.
fn answer(request: &Value) -> Response {
    if request["stream"] == true {
        let choice = json!({"delta": {"content": approval().to_string()}, "finish_reason": "stop"});
        let events = format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [choice]}));
        return Response::new(200, "text/event-stream", events);
    }
    let question = request["messages"][1]["content"].as_str().unwrap_or_default();
    let (message, reason) = if request["tools"].is_array() {
        let done = json!({"name": "task_done", "arguments": r#"{"state": "DONE"}"#});
        let calls = json!([{"id": "call", "type": "function", "function": done}]);
        (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
    } else if question.starts_with("Group the following") {
        (json!({"role": "assistant", "content": groups(question).to_string()}), "stop")
    } else {
        (json!({"role": "assistant", "content": "Nothing stands out."}), "stop")
    };
    Response::json(200, &json!({"choices": [{"message": message, "finish_reason": reason}]}))
}

/// Groups of ten files, the most that open-code-review allows, so that it makes the fewest calls.
fn groups(question: &str) -> Value {
    let count = question.lines().filter(|line| line.contains("] MODIFIED")).count();
    let files: Vec<_> = (0..count).collect();
    files.chunks(10).map(|files| json!({"label": files[0].to_string(), "files": files})).collect()
}

/// `ocr review` of `feature`, as npm installs it: a Node script that starts a Go program.
pub(crate) fn ocr(stage: &Stage) -> Run {
    review_with(stage, installed(".bin/ocr"))
}

/// The same, by the Go program alone.
pub(crate) fn bare_ocr(stage: &Stage) -> Run {
    let arch = if env::consts::ARCH == "aarch64" { "arm64" } else { "x64" };
    review_with(stage, installed(&format!("@alibaba-group/ocr-linux-{arch}/bin/opencodereview")))
}

fn review_with(stage: &Stage, program: PathBuf) -> Run {
    let args = "review --from main --to feature --format json --audience agent";
    stage.program(program, args).says(r#""status": "complete""#)
}

const TAKT_SETTINGS: &str = "\
provider: cursor
language: en
concurrency: 4
notification_sound: false
analytics: {enabled: false}
";

const TAKT_WORKFLOW: &str = "\
name: pair
initial_step: implement
max_steps: 6
steps:
  - name: implement
    persona: coder
    edit: true
    instruction: WRITE
    rules: [{condition: Done, next: review}]
  - name: review
    persona: reviewer
    edit: false
    instruction: Review the change.
    rules: [{condition: Approved, next: COMPLETE}, {condition: Needs fix, next: implement}]
";

/// Stands in for Cursor's CLI. It writes a file when told to, and always picks the first rule.
const TAKT_AGENT: &str = r#"case "$*" in *WRITE*) echo done >"$$.txt" ;; esac
printf '%s\n' '{"result": "```json\n{\"step\": 1}\n```", "session_id": "one"}'"#;

/// `takt run` on `count` tasks, each written and reviewed in a clone of its own, four at a time.
pub(crate) fn takt(stage: &mut Stage, count: usize) -> Run {
    stage.0.env("NO_UPDATE_NOTIFIER", "1");
    for (folder, name, text) in [
        ("home/.takt", "config.yaml", TAKT_SETTINGS),
        ("home/.takt/workflows", "pair.yaml", TAKT_WORKFLOW),
    ] {
        fs::write(stage.scratch(folder).join(name), text).expect("room for takt's settings");
    }
    let task = |task| {
        json!({
            "name": format!("t{task}"), "slug": format!("t{task}"), "content": format!("Do t{task}."),
            "workflow": "pair", "worktree": true, "auto_pr": false, "status": "pending",
            "created_at": "2026-01-01T00:00:00Z", "started_at": null, "completed_at": null,
        })
    };
    let tasks = json!({"tasks": Vec::from_iter((0..count).map(task))});
    stage.repo.write(".takt/tasks.yaml", tasks.to_string());
    stage.repo.write_script(stage.scratch("bin").join("cursor-agent"), TAKT_AGENT);
    stage.program(installed(".bin/takt"), "run").says(format!("Success: {count}"))
}

fn installed(path: &str) -> PathBuf {
    given("ORCH_BENCH_PEERS").join(path)
}
