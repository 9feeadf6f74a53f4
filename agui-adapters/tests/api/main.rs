//! Tests of the public API, by format. Payloads are written with `'` for `"`.

mod ai_sdk;
mod anthropic;
mod bodies;
mod chat;
mod errors;
mod gemini;
mod invariants;
mod langchain;
mod requests;
mod responses;

use agui_adapters::{Adapter, Error, Format, Provider, Request};
use agui_core::{Consumer, Ending, Event, Message, Producer, RunInput, ToJson};
use serde_json::Value;

struct Adapted {
    /// A line for each message and tool call.
    transcript: Vec<String>,
    messages: Vec<Message>,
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
    read_back(adapter, error)
}

fn read_back(mut adapter: Adapter, error: Option<Error>) -> Adapted {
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
    Adapted {
        transcript,
        messages: report.conversation.messages().into(),
        ending: report.ending,
        events,
        error,
    }
}

/// The body of the request for these messages.
fn request(provider: &dyn Provider, messages: impl IntoIterator<Item = Message>) -> Value {
    let input = RunInput::new("t", "r", Vec::from_iter(messages));
    // A client sends the history as JSON, so all that goes back must survive that.
    let input: RunInput = serde_json::from_str(&input.to_json()).unwrap();
    serde_json::from_slice(&Request::new("model").write(provider, &input).bytes).unwrap()
}

impl Adapted {
    /// The calls that a client is left to run.
    fn pending(&self) -> Vec<String> {
        let Ending::Success { pending_tool_calls, .. } = &self.ending else { return Vec::new() };
        let calls = pending_tool_calls.iter().map(|call| &call.function);
        calls.map(|call| format!("{}({})", call.name, call.arguments).replace('"', "'")).collect()
    }

    fn activities(&self) -> Vec<Value> {
        let content = |message: &Message| match message {
            Message::Activity(activity) => Some(activity.content.to_value()),
            _ => None,
        };
        self.messages.iter().filter_map(content).collect()
    }

    /// The history of the next turn: a question, this answer, and `ok` for each of its calls.
    fn next_history(&self) -> Vec<Message> {
        let mut history = vec![Message::user("u", "Q")];
        history
            .extend(self.messages.iter().filter(|message| message.kind() != "activity").cloned());
        if let Ending::Success { pending_tool_calls, .. } = &self.ending {
            for call in pending_tool_calls {
                history.push(Message::tool(format!("to-{}", call.id), &call.id, "ok"));
            }
        }
        history
    }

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
