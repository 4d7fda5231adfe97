//! The adapters, against small real programs and recorded output of the real CLIs.

mod cli;
mod command;
mod conformance;
#[cfg(feature = "openai")]
mod openai;
mod settings;
mod transcripts;

use std::sync::{Arc, Mutex};

use orch_agents::{AgentEvent, Request, Role};
use orch_process::Launcher;

/// A launcher through which nothing of the machine's own agents or keys can be reached.
fn launcher() -> Launcher {
    Launcher::default().env_clear().env("PATH", "/usr/bin:/bin")
}

fn request(role: Role, prompt: &str) -> Request {
    Request::new(role, prompt).launcher(launcher())
}

/// The events of a request, once it has run.
#[derive(Clone, Default)]
struct Heard(Arc<Mutex<Vec<AgentEvent>>>);

impl Heard {
    fn listen(&self, request: Request) -> Request {
        let heard = self.clone();
        request.on_event(move |event| heard.0.lock().unwrap().push(event))
    }

    fn events(&self) -> Vec<AgentEvent> {
        self.0.lock().unwrap().clone()
    }

    fn texts(&self) -> Vec<String> {
        let text = |event| if let AgentEvent::Text { text } = event { Some(text) } else { None };
        self.events().into_iter().filter_map(text).collect()
    }
}
