//! OpenAI's Responses API. It keeps no earlier responses, so a request must have the whole history.

use serde_json::{Value, json};

use super::{
    FAILURE, INPUT_TOKENS, MODEL, SEAL, Wire, instructions, items, named_frame, names,
    openai_error, speaker_of, strings_of_type, text_of,
};
use crate::model::prompt::Speaker;
use crate::model::reply::{End, Kind, Part, Reply, new_id};

pub(super) struct Responses;

impl Wire for Responses {
    fn messages(&self, request: &Value) -> Vec<(Speaker, String)> {
        let mut messages = instructions(&request["instructions"]);
        messages.extend(request["input"].as_str().map(|text| (Speaker::User, text.into())));
        for item in items(&request["input"]) {
            if item["type"] == "function_call_output" {
                messages.push((Speaker::Tool, text_of(&item["output"])));
            } else if let Some(role) = item.get("role") {
                messages.push((speaker_of(role), text_of(&item["content"])));
            }
        }
        messages
    }

    fn tools(&self, request: &Value) -> Vec<String> {
        names(items(&request["tools"]))
    }

    fn calls_and_results<'a>(&self, request: &'a Value) -> [Vec<&'a str>; 2] {
        ["function_call", "function_call_output"]
            .map(|kind| strings_of_type(items(&request["input"]).iter(), kind, "call_id"))
    }

    fn frames(&self, _: &Value, reply: &Reply) -> Vec<String> {
        let start = response();
        let mut events = vec![json!({ "type": "response.created", "response": start })];
        for (index, part) in reply.parts.iter().enumerate() {
            for mut event in events_of(part, reply.pieces(part), reply.closes(index)) {
                event["output_index"] = index.into();
                events.push(event);
            }
        }
        if reply.is_finished() {
            let response = finished(start, reply);
            let kind = format!("response.{}", response["status"].as_str().unwrap_or_default());
            events.push(json!({ "type": kind, "response": response }));
        } else if reply.end == End::Failure {
            let mut response = start;
            response["status"] = "failed".into();
            response["error"] = json!({ "code": "server_error", "message": FAILURE });
            events.push(json!({ "type": "response.failed", "response": response }));
        }
        let mut frames = Vec::new();
        for (number, mut event) in events.into_iter().enumerate() {
            event["sequence_number"] = number.into();
            frames.push(named_frame(&event));
        }
        frames
    }

    fn whole(&self, reply: &Reply) -> Value {
        finished(response(), reply)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        openai_error(status, message)
    }
}

/// One item's events. Text and reasoning have a part inside their item, with events of its own.
fn events_of(part: &Part, pieces: Vec<String>, closes: bool) -> Vec<Value> {
    let (part_event, text_event, index_key, text_key) = match part.kind {
        Kind::Reasoning => {
            (Some("reasoning_summary_part"), "reasoning_summary_text", "summary_index", "text")
        }
        Kind::Text => (Some("content_part"), "output_text", "content_index", "text"),
        Kind::Call(_) => (None, "function_call_arguments", "output_index", "arguments"),
    };
    let inner = |name: &str, phase: &str, key: &str, value: Value| {
        let mut event = json!({ "type": format!("response.{name}.{phase}"), "item_id": item_id(part), index_key: 0, key: value });
        if name == "output_text" {
            event["logprobs"] = json!([]);
        }
        event
    };
    let mut events =
        vec![json!({ "type": "response.output_item.added", "item": item(part, false) })];
    events.extend(part_event.map(|name| inner(name, "added", "part", content(part, ""))));
    events
        .extend(pieces.into_iter().map(|piece| inner(text_event, "delta", "delta", piece.into())));
    if closes {
        events.push(inner(text_event, "done", text_key, part.text.as_str().into()));
        events
            .extend(part_event.map(|name| inner(name, "done", "part", content(part, &part.text))));
        events.push(json!({ "type": "response.output_item.done", "item": item(part, true) }));
    }
    events
}

/// A call's item has an id beside the call's own.
fn item_id(part: &Part) -> String {
    if let Kind::Call(_) = part.kind { format!("fc_{}", part.id) } else { part.id.clone() }
}

fn content(part: &Part, text: &str) -> Value {
    match part.kind {
        Kind::Reasoning => json!({ "type": "summary_text", "text": text }),
        _ => json!({ "type": "output_text", "text": text, "annotations": [] }),
    }
}

fn item(part: &Part, is_done: bool) -> Value {
    let (id, status) = (item_id(part), if is_done { "completed" } else { "in_progress" });
    let contents = Vec::from_iter(is_done.then(|| content(part, &part.text)));
    match &part.kind {
        Kind::Reasoning => {
            json!({ "type": "reasoning", "id": id, "summary": contents, "encrypted_content": SEAL })
        }
        Kind::Text => {
            json!({ "type": "message", "id": id, "role": "assistant", "status": status, "content": contents })
        }
        Kind::Call(name) => json!({
            "type": "function_call", "id": id, "call_id": part.id, "name": name, "status": status,
            "arguments": if is_done { &part.text } else { "" },
        }),
    }
}

fn response() -> Value {
    json!({
        "id": new_id("resp"), "object": "response", "created_at": 1, "model": MODEL, "status": "in_progress",
        "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    })
}

fn finished(mut response: Value, reply: &Reply) -> Value {
    response["status"] = "completed".into();
    if reply.end == End::Length {
        response["status"] = "incomplete".into();
        response["incomplete_details"] = json!({ "reason": "max_output_tokens" });
    }
    response["output"] = reply.parts.iter().map(|part| item(part, true)).collect();
    let output = reply.output_tokens();
    response["usage"] = json!({
        "input_tokens": INPUT_TOKENS, "output_tokens": output, "total_tokens": INPUT_TOKENS + output,
        "input_tokens_details": { "cached_tokens": 0 }, "output_tokens_details": { "reasoning_tokens": 0 },
    });
    response
}
