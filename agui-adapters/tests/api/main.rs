//! Tests of the public API, by format. Payloads are written with `'` for `"`.

mod ai_sdk;
mod langchain;
mod openai;

use agui_adapters::{Adapter, Error, Format};
use agui_core::{Consumer, Ending, Event, Producer, ToJson};
use serde_json::Value;

struct Adapted {
    /// A line for each message and tool call.
    transcript: Vec<String>,
    ending: Ending,
    events: Vec<Value>,
    error: Option<Error>,
}

/// Adapts `payloads`, and checks that the result is a valid run.
fn adapt(format: Format, payloads: &[impl AsRef<str>]) -> Adapted {
    let mut adapter = Adapter::new(format, Producer::new("t", "r"));
    let pushed = payloads
        .iter()
        .try_for_each(|payload| adapter.push_json(&payload.as_ref().replace('\'', "\"")));
    let error = pushed.and(adapter.end("")).err();
    let events: Vec<Event> = adapter.drain().collect();
    let mut consumer = Consumer::new();
    for event in &events {
        consumer.push_json(&event.to_json());
    }
    let report = consumer.finish();
    assert!(!matches!(report.ending, Ending::Rejected(_) | Ending::Truncated), "{}", report.ending);

    let mut transcript = Vec::new();
    for message in report.conversation.messages() {
        if !message.text().is_empty() {
            transcript.push(format!("{}: {}", message.kind(), message.text()));
        }
        let calls = message.tool_calls().iter().map(|call| &call.function);
        transcript.extend(calls.map(|call| format!("{}({})", call.name, call.arguments)));
    }
    let transcript = transcript.iter().map(|line| line.replace('"', "'")).collect();
    let events = events.iter().map(|event| serde_json::to_value(event).unwrap()).collect();
    Adapted { transcript, ending: report.ending, events, error }
}

impl Adapted {
    fn last(&self) -> &Value {
        self.events.last().unwrap()
    }

    fn all(&self, kind: &str, member: &str) -> Vec<Value> {
        self.events
            .iter()
            .filter(|event| event["type"] == kind)
            .map(|event| event[member].clone())
            .collect()
    }
}

/// No start of `payloads` is a success, and no loss of one payload makes the run invalid.
fn check_damage(format: Format, payloads: &[String]) {
    for index in 0..payloads.len() {
        assert_eq!(
            adapt(format, &payloads[..index]).error.unwrap().kind(),
            agui_adapters::ErrorKind::Cut
        );
        adapt(format, &[&payloads[..index], &payloads[index + 1..]].concat());
    }
}
