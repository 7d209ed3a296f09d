//! One turn of a model, as each provider's API puts it on the wire.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Reply, Request};

const INPUT_TOKENS: u32 = 11;
const OUTPUT_TOKENS: u32 = 7;

pub(super) enum Turn {
    Text(String),
    Call { name: &'static str, input: Value },
}

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    Messages,
    Responses,
    Chat,
    Gemini,
    Converse,
    Invoke,
}

impl Protocol {
    pub(super) fn of(request: &Request) -> Option<Self> {
        let path = request.path.split('?').next()?;
        let endings = [
            ("/messages", Self::Messages),
            (":streamRawPredict", Self::Messages),
            (":rawPredict", Self::Messages),
            ("/responses", Self::Responses),
            ("/chat/completions", Self::Chat),
            (":streamGenerateContent", Self::Gemini),
            (":generateContent", Self::Gemini),
            ("/converse-stream", Self::Converse),
            ("/invoke-with-response-stream", Self::Invoke),
        ];
        let (_, protocol) = endings
            .into_iter()
            .find(|(ending, _)| path.ends_with(ending))?;
        (request.method == "POST").then_some(protocol)
    }

    pub(super) fn reply(self, turn: &Turn, request: &Request) -> Reply {
        let model = request.model().unwrap_or_default();
        match self {
            Self::Messages if request.json()["stream"] != true => {
                Reply::json(&whole_message(turn, &model))
            }
            Self::Messages => server_sent(&message_events(turn, &model)),
            Self::Responses => server_sent(&response_events(turn, &model)),
            Self::Chat => server_sent(&chat_events(turn, &model)),
            Self::Gemini if request.path.contains(":generateContent") => {
                // Gemini CLI asks which model should take the task, and wants JSON back.
                let choice = json!({
                    "reasoning": "", "model_choice": "flash",
                    "complexity_reasoning": "", "complexity_score": 1, "next_speaker": "user",
                });
                Reply::json(&candidate(&Turn::Text(choice.to_string())))
            }
            Self::Gemini => server_sent(&[candidate(turn)]),
            Self::Converse => aws_stream(converse_events(turn)),
            Self::Invoke => aws_stream(message_events(turn, &model).iter().map(|event| {
                (
                    "chunk",
                    json!({"bytes": BASE64_STANDARD.encode(event.to_string())}),
                )
            })),
        }
    }
}

fn stop_reason(turn: &Turn) -> &'static str {
    match turn {
        Turn::Text(_) => "end_turn",
        Turn::Call { .. } => "tool_use",
    }
}

/// Agents merge messages that share an id, so each has its own.
fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", getrandom::u64().unwrap())
}

fn content_block(turn: &Turn) -> Value {
    match turn {
        Turn::Text(text) => json!({"type": "text", "text": text}),
        Turn::Call { name, input } => {
            json!({"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": input})
        }
    }
}

fn whole_message(turn: &Turn, model: &str) -> Value {
    json!({
        "id": fresh_id("msg"), "type": "message", "role": "assistant", "model": model,
        "content": [content_block(turn)], "stop_reason": stop_reason(turn),
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    })
}

fn message_events(turn: &Turn, model: &str) -> Vec<Value> {
    let mut message = whole_message(turn, model);
    message["content"] = json!([]);
    let end = json!({"stop_reason": message["stop_reason"].take()});
    let mut block = content_block(turn);
    let delta = match turn {
        Turn::Text(text) => {
            block["text"] = json!("");
            json!({"type": "text_delta", "text": text})
        }
        Turn::Call { input, .. } => {
            block["input"] = json!({});
            json!({"type": "input_json_delta", "partial_json": input.to_string()})
        }
    };
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": end, "usage": message["usage"]}),
        json!({"type": "message_stop"}),
    ]
}

fn response_events(turn: &Turn, model: &str) -> Vec<Value> {
    let id = fresh_id("item");
    let mut item = match turn {
        Turn::Text(text) => json!({
            "type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        Turn::Call { name, input } if input.is_string() => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Turn::Call { name, input } => json!({
            "type": "function_call", "call_id": id, "name": name, "arguments": input.to_string(),
        }),
    };
    item["id"] = json!(id);
    item["status"] = json!("in_progress");
    let mut begun = item.clone();
    item["status"] = json!("completed");
    let mut response = json!({"id": fresh_id("resp"), "created_at": 1, "model": model});
    let mut events = vec![json!({"type": "response.created", "response": response})];
    let added =
        |item| json!({"type": "response.output_item.added", "output_index": 0, "item": item});
    if let Turn::Text(text) = turn {
        begun["content"] = json!([]);
        events.push(added(begun));
        events.push(json!({
            "type": "response.output_text.delta", "item_id": id, "output_index": 0,
            "content_index": 0, "delta": text,
        }));
    } else {
        events.push(added(begun));
    }
    response["status"] = json!("completed");
    response["output"] = json!([item]);
    response["usage"] = json!({
        "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    events.push(json!({"type": "response.output_item.done", "output_index": 0, "item": item}));
    events.push(json!({"type": "response.completed", "response": response}));
    events
}

fn chat_events(turn: &Turn, model: &str) -> Vec<Value> {
    let (delta, finish) = match turn {
        Turn::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Turn::Call { name, input } => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": fresh_id("call"), "type": "function", "function": function});
            (
                json!({"role": "assistant", "tool_calls": [call]}),
                "tool_calls",
            )
        }
    };
    let id = fresh_id("chat");
    let chunk = |choice| json!({"id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice]});
    let mut last = chunk(json!({"index": 0, "delta": {}, "finish_reason": finish}));
    last["usage"] = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
    vec![
        chunk(json!({"index": 0, "delta": delta})),
        last,
        json!("[DONE]"),
    ]
}

fn candidate(turn: &Turn) -> Value {
    let part = match turn {
        Turn::Text(text) => json!({"text": text}),
        Turn::Call { name, input } => json!({"functionCall": {"name": name, "args": input}}),
    };
    json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    })
}

fn converse_events(turn: &Turn) -> Vec<(&'static str, Value)> {
    let mut events = vec![("messageStart", json!({"role": "assistant"}))];
    let delta = match turn {
        Turn::Text(text) => json!({"text": text}),
        Turn::Call { name, input } => {
            let start = json!({"toolUse": {"toolUseId": fresh_id("tool"), "name": name}});
            events.push((
                "contentBlockStart",
                json!({"contentBlockIndex": 0, "start": start}),
            ));
            json!({"toolUse": {"input": input.to_string()}})
        }
    };
    let usage = json!({
        "inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS,
        "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    events.extend([
        (
            "contentBlockDelta",
            json!({"contentBlockIndex": 0, "delta": delta}),
        ),
        ("contentBlockStop", json!({"contentBlockIndex": 0})),
        ("messageStop", json!({"stopReason": stop_reason(turn)})),
        (
            "metadata",
            json!({"usage": usage, "metrics": {"latencyMs": 1}}),
        ),
    ]);
    events
}

/// Server-sent events. A string is sent as it is.
fn server_sent(events: &[Value]) -> Reply {
    let mut body = String::new();
    for event in events {
        if let Some(name) = event["type"].as_str() {
            writeln!(body, "event: {name}").unwrap();
        }
        let data = event
            .as_str()
            .map_or_else(|| event.to_string(), str::to_owned);
        writeln!(body, "data: {data}\n").unwrap();
    }
    Reply::ok(body).header("content-type", "text/event-stream")
}

fn aws_stream(events: impl IntoIterator<Item = (&'static str, Value)>) -> Reply {
    let frames = events
        .into_iter()
        .flat_map(|(kind, event)| aws_frame(kind, &event));
    Reply::ok(frames.collect::<Vec<_>>())
        .header("content-type", "application/vnd.amazon.eventstream")
}

/// Two lengths, their checksum, the headers, the payload, and a checksum of it all.
fn aws_frame(kind: &str, event: &Value) -> Vec<u8> {
    const STRING: u8 = 7;
    let mut headers = Vec::new();
    for (name, value) in [
        (":event-type", kind),
        (":content-type", "application/json"),
        (":message-type", "event"),
    ] {
        headers.push(u8::try_from(name.len()).unwrap());
        headers.extend(name.bytes().chain([STRING]));
        headers.extend(u16::try_from(value.len()).unwrap().to_be_bytes());
        headers.extend(value.bytes());
    }
    let payload = event.to_string();
    let mut frame = Vec::new();
    for length in [16 + headers.len() + payload.len(), headers.len()] {
        frame.extend(u32::try_from(length).unwrap().to_be_bytes());
    }
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers.into_iter().chain(payload.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}
