//! A long conversation as a request to a model. The answer is the text of its messages.

use std::hint::black_box;

use agui_adapters::{Anthropic, ChatCompletions, Gemini, OpenAiResponses, Provider, Request};
use agui_core::{Message, RunInput};
use serde_json::{Value, json};

use crate::race::{Answer, Contestant};

/// The APIs, by the names of their workloads.
pub const PROVIDERS: [(&str, &dyn Provider); 4] = [
    ("openai", &ChatCompletions::OPENAI),
    ("openai-responses", &OpenAiResponses::new()),
    ("anthropic", &Anthropic::new()),
    ("gemini", &Gemini::new()),
];

/// Our request to `provider`, beside the usual way to write one to Chat Completions: a tree from
/// `json!`, and then `to_vec`.
pub fn contestants<'a>(provider: &'a dyn Provider, input: &'a RunInput) -> Vec<Contestant<'a>> {
    let request = Request::new("some-model");
    vec![
        Contestant::new("agui", move |answer| {
            check(&request.write(provider, input).bytes, input, answer)
        }),
        Contestant::new("serde_json::Value", |answer| {
            check(&serde_json::to_vec(&tree(input)).unwrap(), input, answer);
        }),
    ]
}

fn check(body: &[u8], input: &RunInput, answer: &mut Answer) {
    let body = black_box(body);
    if answer.is_checked() {
        let body = serde_json::from_slice::<Value>(body).unwrap().to_string();
        for text in input.messages.iter().map(Message::text).filter(|text| !text.is_empty()) {
            answer.add(if body.contains(&json!(text).to_string()) { &*text } else { "" });
        }
    }
}

fn tree(input: &RunInput) -> Value {
    let message = |message: &Message| {
        let mut tree = json!({ "role": message.kind(), "content": message.text() });
        if let Message::Tool(result) = message {
            tree["tool_call_id"] = result.tool_call_id.as_str().into();
        }
        if !message.tool_calls().is_empty() {
            tree["tool_calls"] = json!(message.tool_calls());
        }
        tree
    };
    let mut body = json!({ "model": "some-model", "stream": true });
    body["messages"] = input.messages.iter().map(message).collect();
    body["tools"] =
        input.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    body
}
