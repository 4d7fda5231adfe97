//! A response as each API streams it.

use serde_json::{Value, json};

use super::{Api, CACHED_TOKENS, Call, INPUT_TOKENS, OUTPUT_TOKENS, step::Output};

const TOTAL_TOKENS: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

/// The status and body that answer `call`, which is the `serial`th.
pub(super) fn encode(call: &Call, serial: usize, output: Output) -> (u16, String) {
    let (content, is_whole) = match output {
        Output::Refusal(status, message) => return (status, refusal(call.api, status, &message)),
        Output::Text(text) => (Content::Text(text), true),
        Output::Cut(text) => (Content::Text(text), false),
        Output::Tool { name, arguments } => (Content::Tool { name, arguments }, true),
    };
    let (mut events, closing) = match call.api {
        Api::Anthropic => anthropic(&call.model, serial, content),
        Api::Responses => responses(serial, content),
        Api::Gemini => gemini(content),
        Api::Chat => chat(&call.model, content),
    };
    if is_whole {
        events.extend(closing);
    }
    let frame = |event: &Value| match (event["type"].as_str(), event.as_str()) {
        (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
        (None, Some(word)) => format!("data: {word}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    };
    (200, events.iter().map(frame).collect())
}

enum Content {
    Text(String),
    Tool { name: String, arguments: Value },
}

/// The events that carry the content, and those that close the response.
type Events = (Vec<Value>, Vec<Value>);

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

fn anthropic(model: &str, serial: usize, content: Content) -> Events {
    let (block, deltas, stop_reason): (_, Vec<_>, _) = match content {
        Content::Text(text) => (
            json!({"type": "text", "text": ""}),
            words(&text).map(|word| json!({"type": "text_delta", "text": word})).collect(),
            "end_turn",
        ),
        Content::Tool { name, arguments } => (
            json!({"type": "tool_use", "id": format!("toolu_{serial}"), "name": name, "input": {}}),
            vec![json!({"type": "input_json_delta", "partial_json": arguments.to_string()})],
            "tool_use",
        ),
    };
    let mut events = vec![
        json!({"type": "message_start", "message": {
            "id": format!("msg_{serial}"), "type": "message", "role": "assistant", "model": model,
            "content": [], "stop_reason": null,
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "output_tokens": 1,
            },
        }}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
    ];
    let wrap = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    events.extend(deltas.into_iter().map(wrap));
    let closing = vec![
        json!({"type": "content_block_stop", "index": 0}),
        json!({
            "type": "message_delta",
            "delta": {"stop_reason": stop_reason},
            "usage": {"output_tokens": OUTPUT_TOKENS},
        }),
        json!({"type": "message_stop"}),
    ];
    (events, closing)
}

fn responses(serial: usize, content: Content) -> Events {
    let call_id = format!("call_{serial}");
    let item = match content {
        Content::Text(text) => json!({
            "type": "message", "id": format!("msg_{serial}"), "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }),
        Content::Tool { name, arguments: Value::String(input) } => {
            json!({"type": "custom_tool_call", "call_id": call_id, "name": name, "input": input})
        }
        Content::Tool { name, arguments } => {
            let (namespace, name) =
                name.rsplit_once("__").map_or((None, &*name), |it| (Some(it.0), it.1));
            json!({
                "type": "function_call", "call_id": call_id, "namespace": namespace, "name": name,
                "arguments": arguments.to_string(),
            })
        }
    };
    let closing = json!({"type": "response.completed", "response": {
        "id": format!("resp_{serial}"),
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": TOTAL_TOKENS,
        },
    }});
    (vec![json!({"type": "response.output_item.done", "item": item})], vec![closing])
}

fn gemini(content: Content) -> Events {
    let parts: Vec<_> = match content {
        Content::Text(text) => words(&text).map(|word| json!({"text": word})).collect(),
        Content::Tool { name, arguments } => {
            vec![json!({"functionCall": {"name": name, "args": arguments}})]
        }
    };
    let wrap = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    let closing = json!({
        "candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": TOTAL_TOKENS,
        },
    });
    (parts.into_iter().map(wrap).collect(), vec![closing])
}

fn chat(model: &str, content: Content) -> Events {
    let Content::Text(text) = content else { unreachable!("no step calls a tool on this API") };
    let wrap =
        |word| json!({"model": model, "choices": [{"index": 0, "delta": {"content": word}}]});
    let closing = vec![
        json!({"model": model, "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}),
        json!({"model": model, "choices": [], "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
        }}),
        json!("[DONE]"),
    ];
    (words(&text).map(wrap).collect(), closing)
}

fn refusal(api: Api, status: u16, message: &str) -> String {
    let kind = match status {
        401 => "authentication_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    let body = match api {
        Api::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Responses | Api::Chat => json!({"error": {"type": kind, "message": message}}),
        Api::Gemini => json!({"error": {"code": status, "message": message}}),
    };
    body.to_string()
}
