//! Chat Completions. Reasoning is in `reasoning_content`, as DeepSeek, vLLM and llama.cpp have it.

use serde_json::{Value, json};

use super::{
    FAILURE, INPUT_TOKENS, MODEL, Wire, frame, items, names, openai_error, speaker_of, text_of,
};
use crate::model::prompt::Speaker;
use crate::model::reply::{End, Kind, Reply, new_id};

pub(super) struct Chat;

impl Wire for Chat {
    fn messages(&self, request: &Value) -> Vec<(Speaker, String)> {
        let read = |message: &Value| (speaker_of(&message["role"]), text_of(&message["content"]));
        items(&request["messages"]).iter().map(read).collect()
    }

    fn tools(&self, request: &Value) -> Vec<String> {
        names(items(&request["tools"]).iter().map(|tool| &tool["function"]))
    }

    fn calls_and_results<'a>(&self, request: &'a Value) -> [Vec<&'a str>; 2] {
        let messages = items(&request["messages"]);
        let calls = messages.iter().flat_map(|message| items(&message["tool_calls"]));
        [
            calls.filter_map(|call| call["id"].as_str()).collect(),
            messages.iter().filter_map(|message| message["tool_call_id"].as_str()).collect(),
        ]
    }

    fn frames(&self, request: &Value, reply: &Reply) -> Vec<String> {
        let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
        let mut index = 0;
        for part in &reply.parts {
            let pieces = reply.pieces(part).into_iter();
            match &part.kind {
                Kind::Reasoning => {
                    deltas.extend(pieces.map(|piece| json!({ "reasoning_content": piece })))
                }
                Kind::Text => deltas.extend(pieces.map(|piece| json!({ "content": piece }))),
                Kind::Call(name) => {
                    let mut start = call(&part.id, name, "");
                    start["index"] = index.into();
                    let rest = pieces
                        .map(|piece| json!({ "index": index, "function": { "arguments": piece } }));
                    deltas.extend(
                        [start].into_iter().chain(rest).map(|call| json!({ "tool_calls": [call] })),
                    );
                    index += 1;
                }
            }
        }
        let head = envelope("chat.completion.chunk");
        let chunk = |delta: Value, finish_reason: Option<&str>| {
            let mut chunk = head.clone();
            chunk["choices"] =
                json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]);
            chunk
        };
        let mut frames = Vec::from_iter(deltas.into_iter().map(|delta| frame(&chunk(delta, None))));
        if reply.is_finished() {
            let mut last = chunk(json!({}), Some(finish_reason(reply)));
            // Only a client that asks for it expects a chunk with no choices.
            if request["stream_options"]["include_usage"] == true {
                frames.push(frame(&last));
                last = head.clone();
            }
            last["usage"] = usage(reply);
            frames.push(frame(&last) + "data: [DONE]\n\n");
        } else if reply.end == End::Failure {
            frames.push(frame(&self.error(500, FAILURE)));
        }
        frames
    }

    fn whole(&self, reply: &Reply) -> Value {
        let (mut text, mut reasoning, mut calls) = (String::new(), String::new(), Vec::new());
        for part in &reply.parts {
            match &part.kind {
                Kind::Reasoning => reasoning += &part.text,
                Kind::Text => text += &part.text,
                Kind::Call(name) => calls.push(call(&part.id, name, &part.text)),
            }
        }
        let mut message = json!({ "role": "assistant", "content": text });
        if !reasoning.is_empty() {
            message["reasoning_content"] = reasoning.into();
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let mut completion = envelope("chat.completion");
        completion["choices"] =
            json!([{ "index": 0, "message": message, "finish_reason": finish_reason(reply) }]);
        completion["usage"] = usage(reply);
        completion
    }

    fn error(&self, status: u16, message: &str) -> Value {
        openai_error(status, message)
    }
}

fn envelope(object: &str) -> Value {
    json!({ "id": new_id("chatcmpl"), "object": object, "created": 1, "model": MODEL, "choices": [] })
}

fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.end {
        End::Length => "length",
        _ if reply.has_calls() => "tool_calls",
        _ => "stop",
    }
}

fn usage(reply: &Reply) -> Value {
    let output = reply.output_tokens();
    json!({ "prompt_tokens": INPUT_TOKENS, "completion_tokens": output, "total_tokens": INPUT_TOKENS + output })
}
