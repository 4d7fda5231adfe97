//! Reads a server's response.

use std::mem;

use orch_core::agent::{FailureKind, Usage};
use serde_json::Value;

use crate::{
    AgentEvent, MAX_ANSWER, Reply, Request,
    fault::{Fault, QUOTA, kind_of_status},
    relay::Relay,
};

/// No tokenizer packs a diff this tightly, so a server that counts fewer tokens has dropped some.
const MAX_BYTES_PER_TOKEN: u64 = 10;

/// No context is smaller than this, so a lower count is not a sign of anything.
const SMALLEST_CONTEXT: u64 = 2000;

/// An answer, as far as it has arrived.
pub(super) struct Completion {
    events: Relay,
    /// The line that is still arriving.
    line: Vec<u8>,
    /// The lines that are no events: all of them, from a server that does not stream.
    unstreamed: Vec<u8>,
    text: String,
    model: Option<String>,
    finish_reason: Option<String>,
    usage: Usage,
}

impl Completion {
    pub(super) fn new(events: Relay) -> Self {
        Self {
            events,
            line: Vec::new(),
            unstreamed: Vec::new(),
            text: String::new(),
            model: None,
            finish_reason: None,
            usage: Usage::default(),
        }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn usage(&self) -> Usage {
        self.usage
    }

    /// Takes the next bytes of the response's body.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.end_line()?;
            }
        }
        if self.line.len() + self.unstreamed.len() + self.text.len() > MAX_ANSWER {
            return Err(Fault::too_long());
        }
        Ok(())
    }

    /// Takes the end of the body.
    pub(super) fn end(&mut self) -> Result<(), Fault> {
        self.end_line()?;
        let Ok(whole) = serde_json::from_slice(&self.unstreamed) else { return Ok(()) };
        self.take(&whole, "message")?;
        self.finish_reason.get_or_insert_default();
        Ok(())
    }

    pub(super) fn finish(self, request: &Request) -> Result<Reply, Fault> {
        let tokens = self.usage.input_tokens;
        let fault = |kind, reason| Err(Fault::new(kind, reason));
        match self.finish_reason.as_deref() {
            None => fault(FailureKind::Overloaded, "its response ended before the answer did"),
            Some("length") => {
                fault(FailureKind::Unusable, "its answer was cut off at a length limit")
            }
            _ if tokens >= SMALLEST_CONTEXT
                && request.prompt.len() as u64 / tokens >= MAX_BYTES_PER_TOKEN =>
            {
                let reason = format!("the server cut the prompt down to {tokens} tokens");
                fault(FailureKind::ContextOverflow, &reason)
            }
            _ if self.text.trim().is_empty() => fault(FailureKind::Unusable, "its answer is empty"),
            _ => {
                let json = request.schema.as_ref().map(|_| serde_json::from_str(&self.text).ok());
                Ok(Reply { structured: json.flatten(), model: self.model, ..Reply::new(self.text) })
            }
        }
    }

    fn end_line(&mut self) -> Result<(), Fault> {
        let line = mem::take(&mut self.line);
        match line.strip_prefix(b"data:").map(<[u8]>::trim_ascii) {
            Some(b"[DONE]") => drop(self.finish_reason.get_or_insert_default()),
            Some(b"") => {}
            Some(data) => match serde_json::from_slice(data) {
                Ok(event) => self.take(&event, "delta")?,
                Err(error) => return Err(Fault::caused_by(FailureKind::Overloaded, &error)),
            },
            None if line.trim_ascii().is_empty() => {}
            None => self.unstreamed.extend(line),
        }
        Ok(())
    }

    /// Takes one object, whose text is under the key `part`.
    fn take(&mut self, event: &Value, part: &str) -> Result<(), Fault> {
        if !event["error"].is_null() {
            return Err(refusal(500, &event.to_string()));
        }
        let choice = &event["choices"][0];
        if let Some(text) = choice[part]["content"].as_str() {
            self.text += text;
            self.events.emit(AgentEvent::Text { text: text.to_owned() });
        }
        let word = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        self.finish_reason = word(&choice["finish_reason"]).or(self.finish_reason.take());
        self.model = word(&event["model"]).or(self.model.take());
        if let usage @ Value::Object(_) = &event["usage"] {
            let count = |value: &Value| value.as_u64().unwrap_or(0);
            self.usage.input_tokens = count(&usage["prompt_tokens"]);
            self.usage.cached_tokens = count(&usage["prompt_tokens_details"]["cached_tokens"]);
            self.usage.output_tokens = count(&usage["completion_tokens"]);
        }
        Ok(())
    }
}

/// What a response with an error means. Servers differ in where they put its words.
pub(super) fn refusal(status: u16, body: &str) -> Fault {
    let signs = [
        ("context_length_exceeded", FailureKind::ContextOverflow),
        ("context length", FailureKind::ContextOverflow),
        ("context size", FailureKind::ContextOverflow),
        ("context window", FailureKind::ContextOverflow),
        ("insufficient_quota", QUOTA),
    ];
    let kind =
        Fault::recognise(body, &signs).map(|fault| fault.kind).or(kind_of_status(status.into()));
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [&json["error"]["message"], &json["error"], &json["message"]];
    let message = places.into_iter().find_map(Value::as_str).unwrap_or(body);
    Fault::new(kind.unwrap_or(FailureKind::Crashed), format!("HTTP {status}: {message}"))
}

#[cfg(test)]
mod tests {
    use orch_core::agent::Role;
    use orch_process::Secrets;

    use super::*;

    /// Reads `body` a byte at a time, as the answer to a prompt of 50,000 bytes.
    fn read(body: &str) -> Result<String, FailureKind> {
        let request = Request::new(Role::Review, "x".repeat(50_000));
        let mut completion = Completion::new(Relay::new(&request.events, &Secrets::default()));
        let pushed = body.bytes().try_for_each(|byte| completion.push(&[byte]));
        let reply =
            pushed.and_then(|()| completion.end()).and_then(|()| completion.finish(&request));
        reply.map(|reply| reply.text).map_err(|fault| fault.kind)
    }

    #[test]
    fn only_a_whole_answer_to_the_whole_prompt_counts() {
        let start = ": ping\r\n\r\ndata: {\"choices\":[{\"delta\":{\"content\":\"né\"}}]}\r\n\r\n";
        for (end, expected) in [
            ("data: [DONE]", Ok("né")),
            (
                r#"data:{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":12000}}"#,
                Ok("né"),
            ),
            ("", Err(FailureKind::Overloaded)),
            (r#"data: {"choices":[{"finish_reason":"length"}]}"#, Err(FailureKind::Unusable)),
            (
                "data: {\"usage\":{\"prompt_tokens\":4096}}\ndata: [DONE]",
                Err(FailureKind::ContextOverflow),
            ),
            ("data: {\"error\":\"out of memory\"}\ndata: [DONE]", Err(FailureKind::Overloaded)),
        ] {
            assert_eq!(read(&format!("{start}{end}")), expected.map(str::to_owned), "{end}");
        }
    }

    #[test]
    fn a_server_that_does_not_stream_is_understood() {
        assert_eq!(
            read("{\n\"choices\": [{\"message\": {\"content\": \"hi\"}}]\n}").unwrap(),
            "hi"
        );
    }
}
