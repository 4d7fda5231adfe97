//! The adapter for Chat Completions, on the scripted model server.

use std::sync::Arc;

use orch_agents::{AgentAdapter, AgentSettings, FailureKind, Role, Usage, conformance};
use orch_testkit::model::{CACHED_TOKENS, INPUT_TOKENS, ModelServer, OUTPUT_TOKENS, Step};
use serde_json::json;

use crate::{Heard, launcher, request};

fn agent(model: &ModelServer, settings: &str) -> Arc<dyn AgentAdapter> {
    let table = format!("adapter = 'openai'\nbase_url = '{}/v1/'\n{settings}", model.url());
    toml::from_str::<AgentSettings>(&table).unwrap().build("local").unwrap()
}

#[tokio::test]
async fn it_streams_an_answer_that_fits_the_schema() {
    let model = ModelServer::scripted([Step::Json(json!({"summary": "all is well"}))]);
    let heard = Heard::default();
    let schema = json!({"properties": {"summary": {"type": "string"}}});
    let request = request(Role::Review, "Hi").launcher(launcher().env("MY_KEY", "0123456789\n"));

    let agent = agent(&model, "model = 'small'\napi_key_env = 'MY_KEY'");
    let reply = agent.run(heard.listen(request.schema(schema))).await.unwrap();

    assert_eq!(reply.structured, Some(json!({"summary": "all is well"})));
    assert_eq!(heard.texts(), [r#"{"summary":"all "#, "is ", r#"well"}"#]);
    let usage = Usage {
        calls: 1,
        prompt_bytes: 2,
        input_tokens: INPUT_TOKENS,
        cached_tokens: CACHED_TOKENS,
        output_tokens: OUTPUT_TOKENS,
        cost_usd: None,
    };
    assert_eq!((reply.usage, reply.model.as_deref()), (usage, Some("small")));
    let call = &model.calls()[0];
    assert_eq!(call.key.as_deref(), Some("0123456789"));
    assert_eq!(
        call.body["response_format"]["json_schema"]["schema"]["required"],
        json!(["summary"])
    );
}

#[tokio::test]
async fn no_key_is_sent_unless_the_settings_name_one() {
    let model = ModelServer::scripted([Step::Say("Hello".into())]);
    let request =
        request(Role::Review, "Hi").launcher(launcher().env("OPENAI_API_KEY", "0123456789"));
    agent(&model, "").run(request).await.unwrap();
    assert_eq!(model.calls()[0].key, None);
}

#[tokio::test]
async fn a_server_that_takes_no_schema_is_asked_once_more_without() {
    let model = ModelServer::start(|call| match call.body.get("response_format") {
        Some(_) => Step::Refuse(400, "unknown field".into()),
        None => Step::Json(json!({})),
    });
    let reply = agent(&model, "").run(request(Role::Review, "Hi").schema(json!({}))).await;
    assert_eq!((reply.unwrap().structured, model.calls().len()), (Some(json!({})), 2));
}

#[tokio::test]
async fn failures_are_typed_masked_and_not_retried() {
    let refuse = |status, message: &str| Step::Refuse(status, format!("{message} 0123456789"));
    for (step, kind) in [
        (refuse(401, "Incorrect key"), FailureKind::NotLoggedIn),
        (refuse(400, "This exceeds the available context size"), FailureKind::ContextOverflow),
        (refuse(429, "insufficient_quota"), FailureKind::Quota { resets_at: None }),
        (refuse(429, "Slow down"), FailureKind::Overloaded),
        (refuse(404, "No such model"), FailureKind::Misconfigured),
        (Step::Cut("{}".into()), FailureKind::Overloaded),
        (Step::Say(" ".into()), FailureKind::Unusable),
    ] {
        let model = ModelServer::scripted([step]);
        let request = request(Role::Review, "Hi").launcher(launcher().env("K", "0123456789"));
        let result = agent(&model, "api_key_env = 'K'").run(request.schema(json!({}))).await;
        let failure = result.unwrap_err();
        assert_eq!((failure.kind, model.calls().len()), (kind, 1), "{failure}");
        assert!(!failure.message.contains("0123456789"), "{failure}");
    }
}

#[tokio::test]
async fn a_missing_key_is_found_before_any_call() {
    let model = ModelServer::scripted([]);
    let failure =
        agent(&model, "api_key_env = 'K'").run(request(Role::Review, "")).await.unwrap_err();
    assert!(failure.message.contains("K is not set"), "{failure}");
    assert!(model.calls().is_empty());
}

#[test]
fn a_known_vendors_model_is_not_taken_for_an_independent_one() {
    let model = ModelServer::scripted([]);
    assert_eq!(agent(&model, "model = 'openai/GPT-5'").identity().vendor, "openai");
    assert_eq!(agent(&model, "model = 'qwen3'").identity().vendor, "local");
    assert_eq!(agent(&model, "model = 'gpt-5'\nvendor = 'mine'").identity().vendor, "mine");
}

#[tokio::test]
async fn it_conforms() {
    let model = ModelServer::start(|call| Step::Say(call.prompt.lines().last().unwrap().into()));
    assert_eq!(conformance::check(&agent(&model, ""), &launcher()).await.unwrap(), []);
}
