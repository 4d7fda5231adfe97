//! Any server that speaks OpenAI's Chat Completions, such as llama.cpp.

mod completion;

use std::{fs, future, io::Write, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use async_trait::async_trait;
use orch_core::agent::{AgentFailure, Duty, FailureKind, Identity};
use orch_process::Secrets;
use reqwest::{Client, Response, Url, header::CONTENT_TYPE, redirect};
use serde_json::json;

use self::completion::{Completion, refusal};
use crate::{
    AgentAdapter, AgentEvent, AgentSettings, Reply, Request, SettingsError,
    fault::{Context, Fault},
    relay::Relay,
    reply::one_call,
    schema,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// Words in a model's name or a server's address that give away the vendor.
const VENDORS: &[(&str, &str)] = &[
    ("claude", "anthropic"),
    ("gemini", "google"),
    ("gpt", "openai"),
    ("codex", "openai"),
    ("api.openai.com", "openai"),
];

/// A model behind a Chat Completions server. It has no tools, so it sees only the prompt.
///
/// The key goes to that server alone: no redirect is followed, and plain HTTP uses no proxy. A
/// request that the server accepted is never sent again.
#[derive(Debug, Clone)]
pub struct OpenAiAgent {
    identity: Identity,
    endpoint: Url,
    key_variable: Option<String>,
}

impl OpenAiAgent {
    /// The agent `name`, on the server at `base_url`, such as `http://localhost:8080/v1`.
    pub fn new(name: &str, base_url: &str) -> Result<Self, SettingsError> {
        let url = Url::parse(base_url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
        let mut endpoint = url.ok_or_else(|| SettingsError::Invalid {
            agent: name.to_owned(),
            key: "base_url",
            problem: "must start with http:// or https://, and hold no password",
        })?;
        let base = endpoint.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        endpoint.set_path(&format!("{base}/chat/completions"));
        let vendor = endpoint.host_str().and_then(vendor_of).unwrap_or(name);
        Ok(Self { identity: Identity::new(name, vendor), endpoint, key_variable: None })
    }

    /// Asks for `model`. A server with only one needs no name.
    pub fn model(mut self, model: &str) -> Self {
        self.identity.vendor = vendor_of(model).map_or(self.identity.vendor, str::to_owned);
        self.identity.model = Some(model.to_owned());
        self
    }

    /// Sends the key that the variable `name` holds at the time of each request.
    pub fn key_from(self, name: impl Into<String>) -> Self {
        Self { key_variable: Some(name.into()), ..self }
    }

    pub(crate) fn from_settings(
        name: &str,
        settings: &AgentSettings,
    ) -> Result<Self, SettingsError> {
        let base_url = settings.base_url.as_deref().ok_or_else(|| SettingsError::Missing {
            agent: name.to_owned(),
            key: "base_url",
            example: r#""http://localhost:8080/v1""#,
        })?;
        let mut agent = settings.model.iter().fold(Self::new(name, base_url)?, |it, m| it.model(m));
        agent.identity.vendor = settings.vendor.clone().unwrap_or(agent.identity.vendor);
        Ok(Self { key_variable: settings.api_key_env.clone(), ..agent })
    }

    fn key(&self, request: &Request) -> Result<Option<String>, Fault> {
        let read = |name: &String| {
            let value = request.launcher.var(name).and_then(|value| value.into_string().ok());
            let key = value.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            key.ok_or_else(|| Fault::new(FailureKind::NotLoggedIn, format!("{name} is not set")))
        };
        self.key_variable.as_ref().map(read).transpose()
    }

    async fn ask(
        &self,
        request: &Request,
        key: Option<&str>,
        completion: &mut Completion,
    ) -> Result<(), Fault> {
        let client =
            self.client().map_err(|error| Fault::caused_by(FailureKind::Crashed, &error))?;
        let mut body = json!({
            "messages": [{"role": "user", "content": request.prompt}],
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        if let Some(model) = &self.identity.model {
            body["model"] = json!(model);
        }
        let mut schema = request.schema.as_ref().map(schema::strict);
        loop {
            let mut body = body.clone();
            if let Some(schema) = &schema {
                let format = json!({"name": "answer", "strict": true, "schema": schema});
                body["response_format"] = json!({"type": "json_schema", "json_schema": format});
            }
            let post = client.post(self.endpoint.clone()).header(CONTENT_TYPE, "application/json");
            let post = key.into_iter().fold(post, |post, key| post.bearer_auth(key));
            let mut response = patiently(request, post.body(body.to_string()).send()).await?;
            if response.status().is_success() {
                return read(request, response, completion).await;
            }
            let mut text = Vec::new();
            while text.len() < 1 << 16
                && let Some(chunk) = patiently(request, response.chunk()).await?
            {
                text.extend_from_slice(&chunk);
            }
            let fault = refusal(response.status().as_u16(), &String::from_utf8_lossy(&text));
            // Not every server takes a schema, and a refused request costs nothing.
            if fault.kind != FailureKind::Crashed || schema.take().is_none() {
                return Err(fault);
            }
        }
    }

    fn client(&self) -> reqwest::Result<Client> {
        // This fails only if the program has chosen a provider already, which is as good.
        #[allow(deprecated, reason = "the other provider is a large C library to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder().redirect(redirect::Policy::none());
        let builder = builder.user_agent("orch").connect_timeout(CONNECT_TIMEOUT);
        match self.endpoint.scheme() {
            // Without this, a machine that has no root certificates could not reach localhost.
            "http" => builder.no_proxy().tls_certs_only([]).build(),
            _ => builder.build(),
        }
    }
}

#[async_trait]
impl AgentAdapter for OpenAiAgent {
    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        let key = self.key(&request);
        let secrets = request.launcher.known_secrets().and(&Secrets::new(key.iter().flatten()));
        let origin = self.endpoint.origin().ascii_serialization();
        let context = Context {
            subject: format!("agent {} ({origin})", self.identity.name),
            install: "",
            login: "Put a valid key in the variable that this agent's `api_key_env` names.",
            secrets: &secrets,
        };
        let key = key.map_err(|fault| fault.explain(&context, None))?;

        let mut completion = Completion::new(Relay::new(&request.events, &secrets));
        let asked = tokio::select! {
            biased;
            () = request.cancel.cancelled() => Err(Fault::cancelled()),
            () = elapsed(request.timeout) => Err(Fault::timed_out(&request)),
            asked = self.ask(&request, key.as_deref(), &mut completion) => asked,
        };
        let logged = request.transcript.as_deref().map_or(Ok(()), |transcript| {
            append(transcript, &secrets.mask(completion.text())).map_err(Fault::from)
        });
        let mut usage = one_call(&request.prompt);
        usage += completion.usage();
        match asked.and(logged).and_then(|()| completion.finish(&request)) {
            Ok(reply) => Ok(Reply { usage, ..reply }.masked(&secrets)),
            Err(fault) => Err(AgentFailure { usage, ..fault.explain(&context, None) }),
        }
    }

    fn duties(&self) -> Vec<Duty> {
        vec![Duty::Review]
    }

    fn reads_files(&self) -> bool {
        false
    }
}

async fn read(
    request: &Request,
    mut response: Response,
    completion: &mut Completion,
) -> Result<(), Fault> {
    request.events.emit(AgentEvent::Started);
    while let Some(chunk) = patiently(request, response.chunk()).await? {
        completion.push(&chunk)?;
    }
    completion.end()
}

/// Waits for the server for as long as the request's stall timeout allows.
async fn patiently<T>(
    request: &Request,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Fault> {
    tokio::select! {
        done = step => done.map_err(|error| Fault::caused_by(FailureKind::Overloaded, &error.without_url())),
        () = elapsed(request.stall_timeout) => Err(Fault::stalled(request)),
    }
}

async fn elapsed(limit: Option<Duration>) {
    match limit {
        Some(limit) => tokio::time::sleep(limit).await,
        None => future::pending().await,
    }
}

fn append(transcript: &Path, text: &str) -> std::io::Result<()> {
    transcript.parent().map_or(Ok(()), fs::create_dir_all)?;
    writeln!(fs::File::options().create(true).append(true).mode(0o600).open(transcript)?, "{text}")
}

fn vendor_of(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    VENDORS.iter().find(|(word, _)| name.contains(word)).map(|&(_, vendor)| vendor)
}
