//! Tests of the public API, by topic.

mod chunks;
mod compact;
mod conversation;
mod decoding;
mod free_form;
mod json;
mod order;
mod patch;
mod producer;
mod turns;

use agui_core::{Consumer, Ending, Event, Report, Rule, Violation};
use serde_json::Value;

fn started() -> Event {
    Event::run_started("t", "r")
}

fn finished() -> Event {
    Event::run_finished("t", "r")
}

/// Consumes `events` as they are, and returns what was delivered.
fn deliver(
    mut consumer: Consumer,
    events: impl IntoIterator<Item = Event>,
) -> (Vec<Event>, Report) {
    for event in events {
        consumer.push(event);
    }
    drain(consumer)
}

fn drain(mut consumer: Consumer) -> (Vec<Event>, Report) {
    consumer.end("");
    let delivered =
        std::iter::from_fn(|| consumer.next_update().ok()?).map(|update| update.event).collect();
    (delivered, consumer.finish())
}

/// Consumes `events` inside a run that has started.
fn consume(events: impl IntoIterator<Item = Event>) -> Report {
    deliver(Consumer::new(), [started()].into_iter().chain(events)).1
}

#[track_caller]
fn rejection(report: &Report) -> &Violation {
    match &report.ending {
        Ending::Rejected(violation) => violation,
        other => panic!("the stream was not rejected: {other}"),
    }
}

fn rules(violations: &[Violation]) -> Vec<Rule> {
    violations.iter().map(Violation::rule).collect()
}

fn kinds(events: &[Event]) -> Vec<&'static str> {
    events.iter().map(Event::kind).collect()
}

fn texts(report: &Report) -> Vec<String> {
    report.conversation.messages().iter().map(|message| message.text().into()).collect()
}

fn event(json: Value) -> Event {
    serde_json::from_value(json).unwrap()
}
