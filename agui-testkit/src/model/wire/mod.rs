//! Each provider's requests and responses, from the side of its server.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde_json::{Value, json};

use super::prompt::Speaker;
use super::reply::Reply;

pub(super) const FAILURE: &str = "The scripted model has failed.";
const MODEL: &str = "mock";
/// Nothing counts the prompt.
const INPUT_TOKENS: usize = 10;
/// What stands for a provider's signature on its reasoning. It is Base64, as Gemini's must be.
const SEAL: &str = "c2VhbGVk";

pub(super) trait Wire: Sync {
    fn messages(&self, request: &Value) -> Vec<(Speaker, String)>;
    fn tools(&self, request: &Value) -> Vec<String>;
    /// What names each call in the history, and what names the call of each result.
    fn calls_and_results<'a>(&self, request: &'a Value) -> [Vec<&'a str>; 2];
    /// The SSE frames of a streamed answer.
    fn frames(&self, request: &Value, reply: &Reply) -> Vec<String>;
    /// The body of an answer that is not streamed.
    fn whole(&self, reply: &Reply) -> Value;
    fn error(&self, status: u16, message: &str) -> Value;
}

pub(super) fn of_path(path: &str) -> Option<&'static dyn Wire> {
    match path.rsplit(['/', ':']).next()? {
        "completions" => Some(&chat::Chat),
        "responses" => Some(&responses::Responses),
        "messages" => Some(&anthropic::Anthropic),
        "streamGenerateContent" | "generateContent" => Some(&gemini::Gemini),
        _ => None,
    }
}

/// Why a real provider would refuse this request.
pub(super) fn fault_of(wire: &dyn Wire, request: &Value) -> Option<String> {
    if request["previous_response_id"].is_string() {
        return Some("The scripted model keeps no responses. Send the whole history.".into());
    }
    let [mut calls, mut results] = wire.calls_and_results(request);
    calls.sort_unstable();
    results.sort_unstable();
    (calls != results).then(|| {
        format!("Each call needs one result. The calls are {calls:?}, and the results are for {results:?}.")
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn names<'a>(tools: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    tools.into_iter().filter_map(|tool| tool["name"].as_str()).map(String::from).collect()
}

/// The string at `key` in each of `values` that is of this `type`.
fn strings_of_type<'a>(
    values: impl Iterator<Item = &'a Value>,
    kind: &str,
    key: &str,
) -> Vec<&'a str> {
    values.filter(|value| value["type"] == kind).filter_map(|value| value[key].as_str()).collect()
}

/// Content is a string, or a list of parts of which some have `text`.
fn text_of(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.into(),
        None => items(content).iter().filter_map(|part| part["text"].as_str()).collect(),
    }
}

fn speaker_of(role: &Value) -> Speaker {
    match role.as_str() {
        Some("system" | "developer") => Speaker::System,
        Some("assistant" | "model") => Speaker::Assistant,
        Some("tool") => Speaker::Tool,
        _ => Speaker::User,
    }
}

/// For a wire that has a request's instructions beside its messages.
fn instructions(content: &Value) -> Vec<(Speaker, String)> {
    Vec::from_iter((!content.is_null()).then(|| (Speaker::System, text_of(content))))
}

/// For a wire that has arguments only as an object.
fn arguments_of(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| json!({}))
}

fn frame(payload: &Value) -> String {
    format!("data: {payload}\n\n")
}

/// A frame whose event is named after its payload's `type`.
fn named_frame(payload: &Value) -> String {
    format!("event: {}\n{}", payload["type"].as_str().unwrap_or_default(), frame(payload))
}

fn openai_error(status: u16, message: &str) -> Value {
    let kind = if status >= 500 { "server_error" } else { "invalid_request_error" };
    json!({ "error": { "message": message, "type": kind, "param": null, "code": null } })
}
