//! What the recordings do not show, with scripts in place of the CLIs.

use orch_agents::{AgentAdapter, Cli, CliAgent, FailureKind, Role};
use serde_json::{Value, json};

use crate::{Heard, launcher, request, transcripts::FOLDER};

/// `script` in place of `cli`, with the folder of its recordings as `$0`.
fn fake(cli: Cli, script: &str) -> CliAgent {
    CliAgent::new(cli).command(["sh", "-c", script, &format!("{FOLDER}/{}", cli.program())])
}

fn print(events: &[Value]) -> String {
    events.iter().map(|event| format!("printf '%s\\n' '{event}'\n")).collect()
}

fn gemini_saying(pieces: &[&str]) -> CliAgent {
    let delta = |piece| json!({"type": "message", "role": "assistant", "content": piece});
    let mut events: Vec<_> = pieces.iter().map(delta).collect();
    events.push(json!({"type": "result", "status": "success"}));
    fake(Cli::Gemini, &print(&events))
}

#[tokio::test]
async fn a_conversation_that_cannot_go_on_starts_again_with_the_whole_prompt() {
    for (cli, case, code) in [
        (Cli::Claude, "resume-unknown", 1),
        (Cli::Claude, "context-overflow", 1),
        (Cli::Codex, "resume-unknown", 1),
        (Cli::Gemini, "resume-other-cwd", 42),
    ] {
        let agent = fake(
            cli,
            &format!(
                r#"cat >> prompts; case " $* " in
                     *"resume "*) cat "$0/{case}.stdout.jsonl"; cat "$0/{case}.stderr.txt" >&2; exit {code};;
                     *) cat "$0/text.stdout.jsonl";;
                   esac"#
            ),
        );
        let checkout = tempfile::tempdir().unwrap();
        let turn = |prompt| request(Role::Implement, prompt).checkout(checkout.path());
        let conversation = agent.run(turn("first;")).await.unwrap().conversation.unwrap();

        let reply = agent.run(turn("whole;").resume(conversation, "short;")).await.unwrap();
        assert_eq!(reply.text, "Hello from the model.");
        let prompts = std::fs::read_to_string(checkout.path().join("prompts")).unwrap();
        assert_eq!(prompts, "first;short;whole;");
    }
}

#[tokio::test]
async fn another_agents_conversation_is_not_resumed() {
    let script = r#"case "$*" in *resume*) exit 9;; esac; cat "$0/text.stdout.jsonl""#;
    let first = fake(Cli::Claude, script).run(request(Role::Implement, "a")).await.unwrap();
    let second = request(Role::Implement, "b").resume(first.conversation.unwrap(), "c");
    assert_eq!(fake(Cli::Codex, script).run(second).await.unwrap().text, "Hello from the model.");
}

#[tokio::test]
async fn a_refused_key_ends_the_run_without_waiting_for_the_retries() {
    let agent = fake(Cli::Claude, r#"head -n 3 "$0/auth-failure.stdout.jsonl"; exec sleep 3600"#);
    let failure = agent.run(request(Role::Review, "Hi")).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::NotLoggedIn);
}

#[tokio::test]
async fn a_codex_sandbox_that_cannot_start_is_a_failure() {
    let command = |output, code| {
        let item = json!({"type": "command_execution", "command": "ls", "aggregated_output": output, "exit_code": code});
        json!({"type": "item.completed", "item": item})
    };
    let (refused, done) = (command("bwrap: no namespace", 1), json!({"type": "turn.completed"}));
    let run = async |events: &[Value]| {
        fake(Cli::Codex, &print(events)).run(request(Role::Implement, "Hi")).await
    };

    let failure = run(&[refused.clone(), done.clone()]).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Misconfigured);
    assert!(failure.message.contains("sandbox cannot start: bwrap: no namespace"), "{failure}");
    // Once a command has run, such output comes from the project's own use of bubblewrap.
    run(&[command("src", 0), refused, done]).await.unwrap();
}

#[tokio::test]
async fn geminis_json_is_found_after_an_abandoned_attempt_but_never_inside_one() {
    let answer = async |pieces| {
        let request = request(Role::Review, "Hi").schema(json!({}));
        gemini_saying(pieces).run(request).await.unwrap().structured
    };
    let retried = answer(&[r#"{"summary": "#, r#""cu"#, r#"{"summ"#, r#"ary": "whole"}"#]).await;
    assert_eq!(retried, Some(json!({"summary": "whole"})));
    assert_eq!(answer(&[r#"{"findings": ["#, r#"{"path": "a"}"#]).await, None);
}

#[tokio::test]
async fn a_key_is_masked_even_when_it_arrives_in_pieces() {
    let heard = Heard::default();
    let request =
        request(Role::Review, "Hi").launcher(launcher().env("GEMINI_API_KEY", "key-123456"));
    let reply = gemini_saying(&["it is key-1", "23456, see"]).run(heard.listen(request)).await;
    assert_eq!(reply.unwrap().text, "it is [masked], see");
    assert_eq!(heard.texts().concat(), "it is [masked], see");
}

#[tokio::test]
async fn a_prompt_is_never_taken_for_a_slash_command() {
    let agent = fake(Cli::Claude, "head -n 1 >&2");
    let failure = agent.run(request(Role::Review, "/context")).await.unwrap_err();
    assert!(failure.message.contains("ends:\n  Your task:\n"), "{failure}");
}

#[tokio::test]
async fn a_prompt_past_the_clis_limit_is_refused_at_no_cost() {
    let prompt = "x".repeat((1 << 20) + 1);
    let failure = fake(Cli::Codex, "").run(request(Role::Review, &prompt)).await.unwrap_err();
    assert_eq!((failure.kind, failure.usage.calls), (FailureKind::ContextOverflow, 0));
}

#[tokio::test]
async fn a_missing_cli_says_how_to_install_it() {
    let request = request(Role::Review, "Hi").launcher(launcher().env("PATH", "/nowhere"));
    let failure = CliAgent::new(Cli::Codex).run(request).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::NotInstalled);
    assert!(failure.message.ends_with("`npm install -g @openai/codex`."), "{failure}");
}
