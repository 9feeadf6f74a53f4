//! Gemini's `generateContent`, in which a call comes whole.

use serde_json::{Value, json};

use super::{
    FAILURE, INPUT_TOKENS, MODEL, SEAL, Wire, arguments_of, frame, instructions, items, names,
    speaker_of,
};
use crate::model::prompt::Speaker;
use crate::model::reply::{End, Kind, Part, Reply};

pub(super) struct Gemini;

impl Wire for Gemini {
    fn messages(&self, request: &Value) -> Vec<(Speaker, String)> {
        let mut messages = instructions(&request["systemInstruction"]["parts"]);
        for content in items(&request["contents"]) {
            let mut text = String::new();
            for part in items(&content["parts"]).iter().filter(|part| part["thought"] != true) {
                text += part["text"].as_str().unwrap_or_default();
                if let Some(result) = part.get("functionResponse") {
                    messages.push((Speaker::Tool, result_text(&result["response"])));
                }
            }
            if !text.is_empty() {
                messages.push((speaker_of(&content["role"]), text));
            }
        }
        messages
    }

    fn tools(&self, request: &Value) -> Vec<String> {
        names(items(&request["tools"]).iter().flat_map(|tool| items(&tool["functionDeclarations"])))
    }

    fn calls_and_results<'a>(&self, request: &'a Value) -> [Vec<&'a str>; 2] {
        let parts =
            || items(&request["contents"]).iter().flat_map(|content| items(&content["parts"]));
        ["functionCall", "functionResponse"]
            .map(|kind| parts().filter_map(|part| part[kind]["name"].as_str()).collect())
    }

    fn frames(&self, _: &Value, reply: &Reply) -> Vec<String> {
        let mut chunks = Vec::new();
        for part in &reply.parts {
            let pieces = if let Kind::Call(_) = part.kind {
                vec![part.text.clone()]
            } else {
                reply.pieces(part)
            };
            chunks.extend(pieces.iter().map(|piece| response(vec![part_of(part, piece)])));
        }
        if reply.is_finished() {
            let last = chunks.pop().unwrap_or_else(|| response(vec![json!({ "text": "" })]));
            chunks.push(finished(last, reply));
        } else if reply.end == End::Failure {
            chunks.push(self.error(500, FAILURE));
        }
        chunks.iter().map(frame).collect()
    }

    fn whole(&self, reply: &Reply) -> Value {
        finished(
            response(reply.parts.iter().map(|part| part_of(part, &part.text)).collect()),
            reply,
        )
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let name = match status {
            429 => "RESOURCE_EXHAUSTED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({ "error": { "code": status, "message": message, "status": name } })
    }
}

/// A result must be an object, so a tool's plain text comes as the only member of one.
fn result_text(response: &Value) -> String {
    let members =
        Vec::from_iter(response.as_object().into_iter().flat_map(|members| members.values()));
    match members[..] {
        [Value::String(text)] => text.clone(),
        _ => response.to_string(),
    }
}

fn part_of(part: &Part, text: &str) -> Value {
    match &part.kind {
        Kind::Reasoning => json!({ "text": text, "thought": true }),
        Kind::Text => json!({ "text": text }),
        Kind::Call(name) => json!({
            "functionCall": { "id": part.id, "name": name, "args": arguments_of(text) },
            "thoughtSignature": SEAL,
        }),
    }
}

fn response(parts: Vec<Value>) -> Value {
    json!({ "candidates": [{ "index": 0, "content": { "role": "model", "parts": parts } }], "modelVersion": MODEL })
}

fn finished(mut response: Value, reply: &Reply) -> Value {
    let (reason, output) =
        (if reply.end == End::Length { "MAX_TOKENS" } else { "STOP" }, reply.output_tokens());
    response["candidates"][0]["finishReason"] = reason.into();
    response["usageMetadata"] = json!({
        "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": output, "totalTokenCount": INPUT_TOKENS + output,
    });
    response
}
