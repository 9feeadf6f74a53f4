//! A long conversation's request. The answer is the text of its messages.

use std::hint::black_box;

use agui_core::{Limits, RunInput};
use fastrand::Rng;
use serde_json::{Value, json};
use sonic_rs::{JsonContainerTrait, JsonValueTrait};

use crate::race::Contestant;
use crate::shapes::{rows, word};

/// 160 messages and ten tools, about 100 KB, with the keys in the order of the official client.
pub fn body() -> String {
    let rng = &mut Rng::with_seed(13);
    let mut messages = Vec::new();
    for turn in 0..40 {
        let id = |part: usize| format!("\"01a2d530-d538-7137-80c0-9e49d7f6{turn:02}{part:02}\"");
        let call_id = format!("\"call_9e49d7f66d17d538{turn:08}\"");
        let arguments = Value::from(json!({ "query": prose(6, rng) }).to_string());
        let result = Value::from(rows(8, rng).to_string());
        messages.extend([
            format!(r#"{{"id":{},"role":"user","content":{}}}"#, id(0), prose(35, rng)),
            format!(
                r#"{{"id":{},"role":"assistant","toolCalls":[{{"id":{call_id},"type":"function","function":{{"name":"search","arguments":{arguments}}}}}]}}"#,
                id(1)
            ),
            format!(r#"{{"id":{},"role":"tool","toolCallId":{call_id},"content":{result}}}"#, id(2)),
            format!(r#"{{"id":{},"role":"assistant","content":{}}}"#, id(3), prose(170, rng)),
        ]);
    }
    let tools = Value::from_iter((0..10).map(|number| tool(number, rng)));
    format!(
        r#"{{"threadId":"t","runId":"r","state":{{}},"messages":[{}],"tools":{tools},"context":[],"forwardedProps":{{}}}}"#,
        messages.join(",")
    )
}

fn prose(words: usize, rng: &mut Rng) -> Value {
    let with_breaks =
        (1..=words).map(|count| word(rng) + if count % 40 == 0 { ".\n\n" } else { "" });
    with_breaks.collect::<String>().into()
}

fn tool(number: usize, rng: &mut Rng) -> Value {
    let property = |_| (word(rng), json!({ "type": "string", "description": prose(12, rng) }));
    let properties = Value::from_iter((0..6).map(property));
    let parameters = json!({ "type": "object", "properties": properties });
    json!({ "name": format!("tool_{number}"), "description": prose(25, rng), "parameters": parameters })
}

/// Our reader, and the peers.
pub fn contestants(body: &str) -> Vec<Contestant<'_>> {
    vec![
        Contestant::new("agui", |answer| {
            let (input, _) = black_box(RunInput::from_json(body, &Limits::default()).unwrap());
            if answer.is_checked() {
                for message in &input.messages {
                    answer.add(&*message.text());
                }
            }
        }),
        Contestant::new("sonic-Value", |answer| {
            let input: sonic_rs::Value = black_box(sonic_rs::from_str(body).unwrap());
            if answer.is_checked() {
                for message in input["messages"].as_array().unwrap() {
                    answer.add(message["content"].as_str().unwrap_or_default());
                }
            }
        }),
        Contestant::new("sonic-rs+ag-ui", |answer| {
            let input: ag_ui::RunAgentInput = black_box(sonic_rs::from_str(body).unwrap());
            if answer.is_checked() {
                for message in &input.messages {
                    answer.add(json!(message)["content"].as_str().unwrap_or_default());
                }
            }
        }),
    ]
}
