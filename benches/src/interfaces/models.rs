//! The adapters, on upstream streams that grow.

use std::hint::black_box;

use agui_adapters::{Adapter, Format};
use agui_core::Producer;
use serde_json::{Value, json};

use super::{Case, ours};

/// The payloads of the step with this number.
type Step = fn(usize) -> Vec<Value>;

const SHAPES: [(&str, Format, &str, Step); 7] = [
    ("Adapter, OpenAI", Format::OpenAi, "text", |at| {
        vec![chunk(json!({ "content": format!(" {at}") }))]
    }),
    ("Adapter, OpenAI", Format::OpenAi, "arguments", |at| {
        let arguments = if at % 100 == 0 { format!("[{at}") } else { format!(",{at}") };
        let function =
            json!({ "name": (at % 100 == 0).then_some("search"), "arguments": arguments });
        vec![chunk(json!({ "tool_calls": [{ "index": at / 100, "function": function }] }))]
    }),
    ("Adapter, LangChain", Format::LangChain, "text", |at| {
        vec![line(
            "chat_model_stream",
            "model",
            json!({ "chunk": { "content": format!(" {at}") } }),
        )]
    }),
    ("Adapter, LangChain", Format::LangChain, "tool calls", |at| {
        let (model, tool, call) = (format!("model{at}"), format!("tool{at}"), format!("call{at}"));
        let calls = json!([{ "id": call, "name": "search", "args": { "page": at } }]);
        let result = json!({ "type": "tool", "tool_call_id": call, "content": "found" });
        vec![
            line("chat_model_end", &model, json!({ "output": { "tool_calls": calls } })),
            line("tool_start", &tool, json!({ "input": { "page": at } })),
            line("tool_end", &tool, json!({ "output": result })),
        ]
    }),
    ("Adapter, AI SDK", Format::AiSdk, "text", |at| {
        vec![json!({ "type": "text-delta", "id": "0", "delta": format!(" {at}") })]
    }),
    ("Adapter, AI SDK", Format::AiSdk, "tool calls", |at| {
        let id = format!("call{at}");
        vec![
            json!({ "type": "tool-input-available", "toolCallId": id, "toolName": "search", "input": {} }),
            json!({ "type": "tool-output-available", "toolCallId": id, "output": "found" }),
        ]
    }),
    ("Adapter, AI SDK", Format::AiSdk, "data parts", |at| {
        vec![json!({ "type": "data-note", "id": at.to_string(), "data": { "text": "Hi" } })]
    }),
];

pub fn chunk(delta: Value) -> Value {
    json!({ "id": "chatcmpl-1", "model": "model", "choices": [{ "index": 0, "delta": delta }] })
}

fn line(event: &str, run_id: &str, data: Value) -> Value {
    json!({ "event": format!("on_{event}"), "run_id": run_id, "name": "search", "parent_ids": ["root"], "data": data })
}

pub fn cases() -> impl Iterator<Item = Case> {
    SHAPES.into_iter().map(|(interface, format, shape, step)| Case {
        interface,
        shape,
        build: Box::new(move |size| {
            let payloads =
                Vec::from_iter((0..).flat_map(step).take(size).map(|json| json.to_string()));
            let adapt = move || {
                let mut adapter = Adapter::new(format, Producer::new("t", "r"));
                for payload in &payloads {
                    adapter.push_json(payload).unwrap();
                    for event in adapter.drain() {
                        drop(black_box(event));
                    }
                }
            };
            (size, ours(adapt))
        }),
    })
}
