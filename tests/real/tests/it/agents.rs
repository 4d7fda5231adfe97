//! The adapters, on the real `claude`, `codex` and `gemini`.

use std::sync::{Arc, Mutex};

use orch_agents::{AgentAdapter, AgentEvent, AgentSettings, Cli, CliAgent, FailureKind, Role};
use orch_testkit::{
    model::{CACHED_TOKENS, INPUT_TOKENS, ModelServer, OUTPUT_TOKENS, Step},
    repo::TestRepo,
};
use serde_json::json;

use crate::{
    user::{KEY, User},
    with_each_cli,
};

with_each_cli!(
    answers_in_json_with_no_checkout,
    reads_but_cannot_write_as_a_reviewer,
    works_then_resumes_then_starts_afresh,
    fails_at_once_on_a_refused_key,
    is_healthy_at_the_tested_version,
);

async fn answers_in_json_with_no_checkout(cli: Cli) {
    let answer = json!({"rating": 7});
    let model = ModelServer::scripted([Step::Json(answer.clone())]);
    let user = User::new(&model);
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {"rating": {"type": "integer", "format": "uint8"}},
    });
    // Far more than an argument or a pipe holds, and it starts like a command of the CLI.
    let prompt = format!("/help {}the end", "a long line of the diff\n".repeat(12_000));

    let reply = CliAgent::new(cli).run(user.request(Role::Review, &prompt).schema(schema)).await;

    let (reply, calls) = (reply.unwrap(), model.calls());
    assert_eq!(reply.structured, Some(answer));
    assert_eq!(calls.len(), 1);
    assert!(calls[0].prompt.contains(&prompt));
    assert_eq!(reply.model, (cli != Cli::Codex).then(|| calls[0].model.clone()));
    let tokens = (reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens);
    assert_eq!(tokens, (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS));
    assert_eq!(reply.usage.cost_usd.is_some(), CliAgent::new(cli).reports_cost());
}

async fn reads_but_cannot_write_as_a_reviewer(cli: Cli) {
    let repo = TestRepo::with_files([("notes.txt", "the sky is green\n")]);
    let path = |name| repo.path().join(name).display().to_string();
    let model = ModelServer::scripted([
        Step::Read(path("notes.txt")),
        Step::Write(path("written.txt"), "hello\n".into()),
        Step::Shell(format!("touch {}", path("touched.txt"))),
        Step::Say("Done.".into()),
    ]);
    let (user, before) = (User::new(&model), repo.fingerprint());

    let request = user.request(Role::Review, "Look at @notes.").checkout(repo.path());
    let reply = CliAgent::new(cli).run(request).await.unwrap();

    assert_eq!(reply.text, "Done.");
    assert!(!model.calls()[0].text().contains("the sky is green"), "a mention attached a file");
    let results = model.calls().pop().unwrap().results;
    assert!(results[0].contains("the sky is green"), "{results:?}");
    assert_eq!(repo.fingerprint(), before);
}

async fn works_then_resumes_then_starts_afresh(cli: Cli) {
    let repo = TestRepo::with_files([("README.md", "A project\n")]);
    let work = [
        Step::Write(repo.path().join("a.txt").display().to_string(), "one\n".into()),
        Step::Shell("cp a.txt b.txt".into()),
        Step::Say("I wrote two files.".into()),
    ];
    let model = ModelServer::start(move |call| match call.prompt.contains("Write the files") {
        true => Step::due(&work, call),
        false => Step::Say("Nothing to add.".into()),
    });
    let (user, agent) = (User::new(&model), CliAgent::new(cli));
    let turn = |user: &User, prompt| user.request(Role::Implement, prompt).checkout(repo.path());

    let events = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&events);
    let request =
        turn(&user, "Write the files.").on_event(move |it| heard.lock().unwrap().push(it));
    let first = agent.run(request).await.unwrap();
    assert_eq!((first.text.as_str(), repo.read("b.txt").as_str()), ("I wrote two files.", "one\n"));
    assert_eq!(first.usage.output_tokens, 3 * OUTPUT_TOKENS);
    let events = events.lock().unwrap().clone();
    assert_eq!(events.iter().filter(|it| matches!(it, AgentEvent::Tool { .. })).count(), 2);
    assert_eq!(events.last(), Some(&AgentEvent::Text { text: "files.".into() }));

    let conversation = first.conversation.unwrap();
    let again =
        |user| turn(user, "The whole story.").resume(conversation.clone(), "Anything else?");
    let second = agent.run(again(&user)).await.unwrap();
    let call = model.calls().pop().unwrap();
    assert_eq!(call.earlier_answers.last().unwrap(), "I wrote two files.");
    assert!(call.prompt.contains("Anything else?") && !call.text().contains("The whole story."));
    assert_eq!(
        (second.usage.input_tokens, second.usage.output_tokens),
        (INPUT_TOKENS, OUTPUT_TOKENS)
    );

    // In another home, as on another machine, the CLI has never heard of the conversation.
    let elsewhere = User::new(&model);
    assert_eq!(agent.run(again(&elsewhere)).await.unwrap().text, "Nothing to add.");
    assert!(model.calls().pop().unwrap().prompt.contains("The whole story."));
}

async fn fails_at_once_on_a_refused_key(cli: Cli) {
    let model = ModelServer::scripted([Step::Refuse(401, format!("Incorrect key: {KEY}"))]);
    let user = User::new(&model);

    let failure = CliAgent::new(cli).run(user.request(Role::Review, "Hi")).await.unwrap_err();

    assert_eq!(failure.kind, FailureKind::NotLoggedIn, "{failure}");
    assert!(!failure.message.contains(KEY), "{failure}");
    assert!(model.calls().len() <= 6, "it asked {} times", model.calls().len());
}

async fn is_healthy_at_the_tested_version(cli: Cli) {
    let model = ModelServer::scripted([]);
    let (user, settings) = (User::new(&model), AgentSettings::new(cli.into()));

    let health = settings.health(&user.launcher()).await;
    assert_eq!((health.version.as_deref(), health.problem), (Some(cli.tested_version()), None));

    if cli != Cli::Gemini {
        let keyless = user.launcher().env_remove("ANTHROPIC_API_KEY").env_remove("CODEX_API_KEY");
        assert_eq!(settings.health(&keyless).await.logged_in, Some(false));
    }
    assert!(model.calls().is_empty());
}
