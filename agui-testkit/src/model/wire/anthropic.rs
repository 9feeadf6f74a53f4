//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{
    FAILURE, INPUT_TOKENS, MODEL, SEAL, Wire, arguments_of, instructions, items, named_frame,
    names, speaker_of, strings_of_type, text_of,
};
use crate::model::prompt::Speaker;
use crate::model::reply::{End, Kind, Part, Reply, new_id};

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn messages(&self, request: &Value) -> Vec<(Speaker, String)> {
        let mut messages = instructions(&request["system"]);
        for message in items(&request["messages"]) {
            let results =
                items(&message["content"]).iter().filter(|block| block["type"] == "tool_result");
            messages.extend(results.map(|result| (Speaker::Tool, text_of(&result["content"]))));
            let text = text_of(&message["content"]);
            if !text.is_empty() {
                messages.push((speaker_of(&message["role"]), text));
            }
        }
        messages
    }

    fn tools(&self, request: &Value) -> Vec<String> {
        names(items(&request["tools"]))
    }

    fn calls_and_results<'a>(&self, request: &'a Value) -> [Vec<&'a str>; 2] {
        let blocks =
            || items(&request["messages"]).iter().flat_map(|message| items(&message["content"]));
        [("tool_use", "id"), ("tool_result", "tool_use_id")]
            .map(|(kind, key)| strings_of_type(blocks(), kind, key))
    }

    fn frames(&self, _: &Value, reply: &Reply) -> Vec<String> {
        let mut events =
            vec![json!({ "type": "message_start", "message": message(Vec::new(), None, 0) })];
        for (index, part) in reply.parts.iter().enumerate() {
            events.push(json!({ "type": "content_block_start", "index": index, "content_block": block(part, "") }));
            let (kind, key) = match part.kind {
                Kind::Reasoning => ("thinking_delta", "thinking"),
                Kind::Text => ("text_delta", "text"),
                Kind::Call(_) => ("input_json_delta", "partial_json"),
            };
            let mut deltas = Vec::from_iter(
                reply.pieces(part).iter().map(|piece| json!({ "type": kind, key: piece })),
            );
            if part.kind == Kind::Reasoning {
                deltas.push(json!({ "type": "signature_delta", "signature": SEAL }));
            }
            for delta in deltas {
                events
                    .push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
            }
            if reply.closes(index) {
                events.push(json!({ "type": "content_block_stop", "index": index }));
            }
        }
        if reply.is_finished() {
            events.push(json!({
                "type": "message_delta",
                "delta": { "stop_reason": stop_reason(reply), "stop_sequence": null },
                "usage": { "output_tokens": reply.output_tokens() },
            }));
            events.push(json!({ "type": "message_stop" }));
        } else if reply.end == End::Failure {
            events.push(self.error(500, FAILURE));
        }
        events.iter().map(named_frame).collect()
    }

    fn whole(&self, reply: &Reply) -> Value {
        let content = reply.parts.iter().map(|part| block(part, &part.text)).collect();
        message(content, Some(stop_reason(reply)), reply.output_tokens())
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({ "type": "error", "error": { "type": kind, "message": message } })
    }
}

fn message(content: Vec<Value>, stop_reason: Option<&str>, output_tokens: usize) -> Value {
    json!({
        "id": new_id("msg"), "type": "message", "role": "assistant", "model": MODEL, "content": content,
        "stop_reason": stop_reason, "stop_sequence": null,
        "usage": { "input_tokens": INPUT_TOKENS, "output_tokens": output_tokens },
    })
}

/// The part's block, when `text` of it has been written.
fn block(part: &Part, text: &str) -> Value {
    match &part.kind {
        Kind::Reasoning => {
            json!({ "type": "thinking", "thinking": text, "signature": if text.is_empty() { "" } else { SEAL } })
        }
        Kind::Text => json!({ "type": "text", "text": text }),
        Kind::Call(name) => {
            json!({ "type": "tool_use", "id": part.id, "name": name, "input": arguments_of(text) })
        }
    }
}

fn stop_reason(reply: &Reply) -> &'static str {
    match reply.end {
        End::Length => "max_tokens",
        _ if reply.has_calls() => "tool_use",
        _ => "end_turn",
    }
}
