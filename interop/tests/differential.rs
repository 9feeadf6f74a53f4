//! Our consumer and the official client, on the same valid and broken streams.

use std::sync::Arc;

use agui_core::{Consumer, Ending, Event, Rule};
use agui_testkit::strategy;
use axum::extract::Path;
use axum::{Router, routing};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::{official_client, serve};

const STREAMS: usize = 3000;

/// A valid run with up to three faults.
fn stream() -> impl Strategy<Value = Vec<Value>> {
    let junk =
        select(vec![json!(1.5), json!([]), json!({}), json!("other"), json!(true), Value::Null]);
    let fault = (0..11u8, any::<Index>(), any::<Index>(), vec(strategy::event_json(), 1..4), junk);
    (strategy::run(), vec(fault, 0..=3)).prop_map(|(run, faults)| {
        let mut events: Vec<Value> = run.iter().map(|event| json!(event)).collect();
        for (kind, first, second, strangers, junk) in faults {
            let (at, other) = (first.index(events.len()), second.index(events.len()));
            let keys = Vec::from_iter(events[at].as_object().unwrap().keys().cloned());
            match kind {
                0 if events.len() > 1 => _ = events.remove(at),
                1 => events.insert(at, events[other].clone()),
                2 => events.swap(at, other),
                3 => events[at]["subagentRunId"] = "a".into(),
                4 => events[at][second.get(&keys)] = junk,
                5 if keys.len() > 1 => {
                    _ = events[at].as_object_mut().unwrap().remove(second.get(&keys))
                }
                6 => events[at]["future"] = junk,
                7 => events.insert(at, json!({"type": "FUTURE"})),
                _ => _ = events.splice(at + 1..at + 1, strangers),
            }
        }
        events
    })
}

/// Our report in the form of the official one, or `None` for a stream on which the two differ by design.
fn ours(stream: &[Value]) -> Option<Value> {
    let mut consumer = Consumer::new();
    for event in stream {
        consumer.push_json(&event.to_string());
    }
    let events: Vec<_> =
        std::iter::from_fn(|| consumer.next_update().ok()?).map(|update| update.event).collect();
    let report = consumer.finish();

    let is_tolerated = report.warnings.iter().any(|warning| match warning.rule() {
        Rule::UnknownMember => matches!(warning.pointer(), "/role" | "/subtype"),
        Rule::PatchFailed => warning.pointer() == "/patch",
        rule => rule == Rule::NullField,
    });
    let mut calls = std::collections::HashSet::new();
    let reopens_call = events.iter().any(
        |event| matches!(event, Event::ToolCallStart(start) if !calls.insert(&start.tool_call_id)),
    );
    // A truncated run is not among these: all but its ending must still agree.
    (!is_tolerated && !reopens_call).then(|| match report.ending {
        Ending::Rejected(_) => json!({ "rejected": true }),
        _ => json!({ "events": events, "messages": report.conversation.messages(), "state": report.conversation.state() }),
    })
}

#[tokio::test]
async fn both_give_the_same_verdict_events_messages_and_state() {
    let (strategy, mut runner) = (stream(), TestRunner::new(strategy::seeded(0)));
    let streams: Arc<[_]> =
        (0..STREAMS).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let served = streams.clone();
    let handler = async move |Path(index): Path<usize>| {
        (
            [("content-type", "text/event-stream")],
            String::from_iter(served[index].iter().map(|event| format!("data: {event}\n\n"))),
        )
    };
    let origin = serve(Router::new().route("/{index}", routing::post(handler))).await;
    let urls: Vec<_> = (0..STREAMS).map(|index| format!("{origin}/{index}")).collect();

    let (mut accepted, mut rejected, mut differences) = (0, 0, Vec::new());
    for (stream, report) in streams.iter().zip(official_client(&urls).await) {
        let Some(ours) = ours(stream) else { continue };
        let theirs = match report["error"] {
            Value::Null => {
                json!({ "events": report["events"], "messages": report["messages"], "state": report["state"] })
            }
            _ => json!({ "rejected": true }),
        };
        match ours.get("rejected") {
            _ if ours != theirs => {
                differences.push(json!({ "stream": stream, "ours": ours, "theirs": report }))
            }
            Some(_) => rejected += 1,
            None => accepted += 1,
        }
    }
    println!("of {STREAMS} streams, both accepted {accepted} and both rejected {rejected}");
    assert!(differences.is_empty(), "{} differences: {}", differences.len(), json!(differences));
    assert!(accepted > 1000 && rejected > 1000);
}
