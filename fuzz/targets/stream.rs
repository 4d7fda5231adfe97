//! An agent CLI's output is an answer only if the CLI closed its turn. Stray lines change nothing,
//! no known secret gets out, and a failure's message is short and safe to print.

#![no_main]

use std::sync::{Arc, LazyLock, Mutex};

use orch_agents::{AgentEvent, Cli, Request, Role};
use orch_core::text::terminal;
use orch_process::{Launcher, Output, Secrets};
use serde_json::{Value, json};

const SECRET: &str = "sk-live-0123456789";

static LAUNCHER: LazyLock<Launcher> =
    LazyLock::new(|| Launcher::default().secrets(Secrets::new([SECRET])));
static EXIT: LazyLock<Output> =
    LazyLock::new(|| orch_fuzz::block_on(LAUNCHER.command("true").output()).unwrap());

libfuzzer_sys::fuzz_target!(|stdout: &str| {
    for cli in Cli::ALL {
        check(cli, stdout);
    }
});

fn check(cli: Cli, stdout: &str) {
    let shown = Arc::new(Mutex::new(String::new()));
    let screen = Arc::clone(&shown);
    let request = Request::new(Role::Review, "").schema(json!({})).launcher(LAUNCHER.clone());
    let request = request.on_event(move |event| match event {
        AgentEvent::Text { text } => screen.lock().unwrap().push_str(&text),
        event => screen.lock().unwrap().push_str(&format!("{event:?}")),
    });

    let result = cli.replay(&request, stdout, &EXIT);

    assert!(!format!("{result:?} {}", shown.lock().unwrap()).contains(SECRET));
    match &result {
        Some(Ok(_)) => {
            assert!(stdout.lines().any(|line| closes_well(cli, line)));
            let noisy = stdout.replace('\n', "\r\nA warning\n{\"type\": \"new\"}\n\n");
            assert_eq!(cli.replay(&request, &noisy, &EXIT), result);
        }
        Some(Err(failure)) => {
            assert!(failure.message.len() < 5_000);
            assert_eq!(terminal(&failure.message), failure.message);
        }
        None => {}
    }
}

fn closes_well(cli: Cli, line: &str) -> bool {
    let event: Value = serde_json::from_str(line).unwrap_or_default();
    match cli {
        Cli::Claude => event["type"] == "result" && event["is_error"] == false,
        Cli::Codex => event["type"] == "turn.completed",
        Cli::Gemini => event["type"] == "result" && event["status"] == "success",
    }
}
