//! Every recorded run of a real CLI gives the right answer or the right typed failure.

use std::{collections::BTreeSet, fs};

use orch_agents::{
    AgentAdapter, AgentEvent, AgentFailure, Cli, CliAgent,
    FailureKind::{self, *},
    Reply, Role, Usage,
};
use serde_json::{Value, json};

use crate::{Heard, request};

pub(crate) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/transcripts");

const QUOTA: FailureKind = Quota { resets_at: None };

/// A stand-in for `cli` that prints what it once printed, and ends as it ended.
fn replay(cli: Cli, case: &str) -> CliAgent {
    let stem = format!("{FOLDER}/{}/{case}", cli.program());
    let meta: Value =
        serde_json::from_slice(&fs::read(format!("{stem}.meta.json")).unwrap()).unwrap();
    let end = match meta["exit_code"].as_i64().unwrap() {
        signal @ ..0 => format!("kill {signal} $$"),
        code => format!("exit {code}"),
    };
    let script = format!(r#"cat "$0.stdout.jsonl"; cat "$0.stderr.txt" >&2; {end}"#);
    CliAgent::new(cli).command(["sh", "-c", &script, &stem])
}

async fn run(cli: Cli, case: &str) -> Result<Reply, AgentFailure> {
    replay(cli, case).run(request(Role::Implement, "Hi").schema(json!({"type": "object"}))).await
}

async fn check(cli: Cli, expected: &[(&str, Result<&str, FailureKind>)]) {
    let recorded: BTreeSet<_> = fs::read_dir(format!("{FOLDER}/{}", cli.program()))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter_map(|name| Some(name.strip_suffix(".meta.json")?.to_owned()))
        .collect();
    assert_eq!(recorded, expected.iter().map(|(case, _)| case.to_string()).collect());

    for (case, expected) in expected {
        let result = run(cli, case).await;
        let got = result.as_ref().map(|reply| reply.text.as_str()).map_err(|failure| {
            // Codex names a time of day, so which moment that is depends on today's date.
            match failure.kind {
                Quota { resets_at: Some(_) } if (cli, *case) == (Cli::Codex, "usage-limit") => {
                    QUOTA
                }
                kind => kind,
            }
        });
        assert_eq!(got, *expected, "{case}: {result:?}");
    }
}

#[tokio::test]
async fn claude() {
    let resets_at = Some("2027-01-02T19:34:42Z".parse().unwrap());
    let cases = [
        ("auth-failure", Err(NotLoggedIn)),
        ("billing", Err(QUOTA)),
        ("context-overflow", Err(ContextOverflow)),
        ("no-login", Err(NotLoggedIn)),
        ("overloaded", Err(Overloaded)),
        ("permission-denied", Ok("ok")),
        ("rate-limit", Err(Overloaded)),
        ("resume", Ok("You asked me to say hello.")),
        ("resume-unknown", Err(Crashed)),
        ("server-error", Err(Overloaded)),
        ("sigint", Err(Crashed)),
        ("sigterm", Err(Crashed)),
        ("stream-cut", Ok("Second attempt.")),
        ("structured", Ok(r#"{"verdict":"approve","summary":"No defects found."}"#)),
        ("structured-invalid", Err(Unusable)),
        ("structured-missing", Ok("ok")),
        ("text", Ok("Hello from the model.")),
        ("tool-write", Ok("Created hello.txt.")),
        ("unknown-model", Err(Misconfigured)),
        ("unreachable", Err(Overloaded)),
        ("usage-limit", Err(Quota { resets_at })),
    ];
    check(Cli::Claude, &cases).await;
}

#[tokio::test]
async fn codex() {
    let cases = [
        ("auth-failure", Err(NotLoggedIn)),
        ("billing", Err(QUOTA)),
        ("context-overflow", Err(ContextOverflow)),
        ("mcp", Ok("ok")),
        ("no-login", Err(NotLoggedIn)),
        ("overloaded", Err(Overloaded)),
        ("rate-limit", Err(Overloaded)),
        ("resume", Ok("You asked me to say hello.")),
        ("resume-unknown", Err(Crashed)),
        ("server-error", Err(Overloaded)),
        ("sigterm", Err(Crashed)),
        ("stream-cut", Ok("Second attempt.")),
        ("structured", Ok(r#"{"verdict": "approve", "summary": "No defects found."}"#)),
        ("text", Ok("Hello from the model.")),
        ("tool-write", Ok("Created hello.txt.")),
        ("unknown-model", Err(Misconfigured)),
        ("unreachable", Err(Overloaded)),
        ("usage-limit", Err(QUOTA)),
    ];
    check(Cli::Codex, &cases).await;
}

#[tokio::test]
async fn gemini() {
    let cases = [
        ("auth-failure", Err(NotLoggedIn)),
        ("bad-key", Err(NotLoggedIn)),
        ("context-overflow", Err(ContextOverflow)),
        ("empty-answer", Err(Unusable)),
        ("no-login", Err(NotLoggedIn)),
        ("overloaded", Err(Overloaded)),
        ("prompt-too-large", Err(ContextOverflow)),
        ("rate-limit", Err(Overloaded)),
        ("resume", Ok("You asked me to say hello.")),
        ("resume-other-cwd", Err(Crashed)),
        ("server-error", Err(Overloaded)),
        ("sigterm", Err(Crashed)),
        // Nothing in the output marks where the abandoned attempt ends. JSON can be told apart.
        ("stream-cut", Ok("This answer is cutSecond attempt.")),
        ("structured", Ok(r#"{"verdict": "approve", "summary": "No defects found."}"#)),
        ("text", Ok("Hello from the model.")),
        ("tool-write", Ok("Created hello.txt.")),
        ("unknown-model", Err(Misconfigured)),
        ("unreachable", Err(Overloaded)),
        ("usage-limit", Err(QUOTA)),
    ];
    check(Cli::Gemini, &cases).await;
}

#[tokio::test]
async fn a_structured_answer_is_a_value_and_prose_is_not() {
    for cli in Cli::ALL {
        let expected = json!({"verdict": "approve", "summary": "No defects found."});
        assert_eq!(run(cli, "structured").await.unwrap().structured, Some(expected));
        assert_eq!(run(cli, "text").await.unwrap().structured, None);
    }
}

#[tokio::test]
async fn a_resumed_turn_costs_only_its_own_usage() {
    for (cli, model, input_tokens, output_tokens, cost_usd) in [
        (Cli::Claude, Some("claude-opus-5-6"), 150, 20, Some(0.000858)),
        (Cli::Codex, None, 100, 20, None),
        (Cli::Gemini, Some("gemini-3.8-flash"), 100, 25, None),
    ] {
        let usage = Usage {
            calls: 1,
            prompt_bytes: 2,
            input_tokens,
            cached_tokens: 40,
            output_tokens,
            cost_usd,
        };
        let first = run(cli, "text").await.unwrap();
        assert_eq!((first.usage, first.model.as_deref()), (usage, model));

        let again =
            request(Role::Implement, "everything").resume(first.conversation.unwrap(), "Go");
        assert_eq!(replay(cli, "resume").run(again).await.unwrap().usage, usage);
    }
}

#[tokio::test]
async fn a_failed_turn_still_reports_what_it_cost() {
    let usage = run(Cli::Claude, "structured-invalid").await.unwrap_err().usage;
    assert_eq!((usage.calls, usage.output_tokens, usage.cost_usd), (1, 100, Some(0.00429)));
}

#[tokio::test]
async fn text_and_tool_calls_arrive_as_events() {
    for (cli, pieces) in [
        (Cli::Claude, &["Hello ", "from ", "the ", "model."][..]),
        (Cli::Codex, &["Hello from the ", "model."]),
        (Cli::Gemini, &["Hello ", "from ", "the ", "model."]),
    ] {
        let heard = Heard::default();
        replay(cli, "text").run(heard.listen(request(Role::Review, "Hi"))).await.unwrap();
        assert_eq!(heard.events()[0], AgentEvent::Started);
        assert_eq!(heard.texts(), pieces);

        replay(cli, "tool-write").run(heard.listen(request(Role::Implement, "Hi"))).await.unwrap();
        let details: Vec<_> = (heard.events().into_iter())
            .filter_map(
                |it| if let AgentEvent::Tool { detail, .. } = it { Some(detail) } else { None },
            )
            .collect();
        assert_eq!(details[0], "/home/dev/project/hello.txt");
        assert!(details[1].contains("cat hello.txt"), "{details:?}");
    }
}

#[tokio::test]
async fn a_message_names_the_cli_its_exit_code_its_stderr_and_the_next_step() {
    assert_eq!(
        run(Cli::Gemini, "no-login").await.unwrap_err().message,
        "agent gemini (`sh`) exited with code 41: it is not logged in\n\
         Its stderr ends:\n  \
           When using Gemini API, you must specify the GEMINI_API_KEY environment variable.\n  \
           Update your environment and try again (no reload needed if using .env)!\n\
         Run `gemini` once and log in, or set GEMINI_API_KEY to a valid key."
    );
}
