//! Passes events on with secrets masked, even a secret that arrives in pieces.

use std::mem;

use orch_process::Secrets;

use crate::{AgentEvent, EventSink};

/// Holds back the last, unfinished word of the model's text until it is whole.
pub(crate) struct Relay {
    sink: EventSink,
    secrets: Secrets,
    held: String,
}

impl Relay {
    pub(crate) fn new(sink: &EventSink, secrets: &Secrets) -> Self {
        Self { sink: sink.clone(), secrets: secrets.clone(), held: String::new() }
    }

    pub(crate) fn emit(&mut self, event: AgentEvent) {
        let AgentEvent::Text { text } = event else {
            self.flush();
            return self.sink.emit(event);
        };
        let (words, unfinished) = text.split_at(text.rfind([' ', '\n']).map_or(0, |end| end + 1));
        if !words.is_empty() {
            self.held += words;
            self.flush();
        }
        self.held += unfinished;
    }

    fn flush(&mut self) {
        if !self.held.is_empty() {
            let text = self.secrets.mask(&mem::take(&mut self.held)).into_owned();
            self.sink.emit(AgentEvent::Text { text });
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.flush();
    }
}
