//! Whole runs that break no rule.

use std::collections::VecDeque;

use agui_core::event::{
    RunError, RunFinished, RunStarted, TextMessageChunk, TextMessageContent, TextMessageStart,
    ToolCallStart,
};
use agui_core::outcome::{Interrupt, Outcome};
use agui_core::patch::Operation;
use agui_core::{Event, PROTOCOL_VERSION};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::value;

/// One thing that an agent does, and the pieces that it streams.
#[derive(Clone, Debug)]
struct Work {
    kind: u8,
    deltas: Vec<String>,
    value: Value,
}

/// A valid run that gives no warning: text, chunks, reasoning, tool calls, steps, subagents, state
/// and activities, interleaved, and ending in success, an interrupt, cancellation or an error.
///
/// It is not built with `Producer`, so it can test that too.
///
/// ```
/// use agui_testkit::strategy;
///
/// proptest::proptest!(strategy::seeded(8), |(events in strategy::run())| {
///     let mut consumer = agui_core::Consumer::new();
///     for event in events {
///         consumer.push(event);
///     }
///     assert_eq!(consumer.finish().warnings, []);
/// });
/// ```
pub fn run() -> impl Strategy<Value = Vec<Event>> {
    let delta = value::text().prop_map(|text| if text.is_empty() { " ".into() } else { text });
    let work = (0..9u8, vec(delta, 1..5), value::json()).prop_map(|(kind, deltas, value)| Work {
        kind,
        deltas,
        value,
    });
    (vec(work, 0..6), vec(any::<Index>(), 0..40), 0..4u8, any::<Index>()).prop_map(
        |(work, turns, ending, failure)| {
            let mut scripts: Vec<VecDeque<_>> = work
                .into_iter()
                .enumerate()
                .map(|(index, work)| work.script(index).into())
                .collect();
            let mut events =
                vec![RunStarted::new("thread", "run").protocol_version(PROTOCOL_VERSION).into()];
            if !scripts.is_empty() {
                for turn in turns {
                    events.extend(turn.get_mut(&mut scripts).pop_front());
                }
            }
            events.extend(scripts.into_iter().flatten());

            let finished = RunFinished::new("thread", "run");
            let last = match ending {
                0 => finished.into(),
                1 => finished
                    .outcome(Outcome::interrupt([Interrupt::new("question", "approval")]))
                    .into(),
                2 => finished.outcome(Outcome::cancelled()).into(),
                _ => {
                    events.truncate(1 + failure.index(events.len()));
                    RunError::new("It failed.").code("MODEL_ERROR").into()
                }
            };
            events.push(last);
            events
        },
    )
}

impl Work {
    fn script(self, index: usize) -> Vec<Event> {
        let Self { kind, deltas, value } = self;
        let (id, other) = (&format!("item-{index}"), &format!("other-{index}"));
        let around = |before: &[Event], each: &dyn Fn(&str) -> Event, after: &[Event]| {
            before
                .iter()
                .cloned()
                .chain(deltas.iter().map(|delta| each(delta)))
                .chain(after.iter().cloned())
                .collect()
        };
        match kind {
            0 => around(
                &[Event::text_message_start(id)],
                &|delta| {
                    Event::text_message_content(id, delta)
                        .with_timestamp(1_800_000_000_000 + delta.len() as i64)
                },
                &[Event::text_message_end(id).with_metadata("note", value)],
            ),
            1 => around(
                &[],
                &|delta| TextMessageChunk::new().message_id(id).delta(delta).into(),
                &[],
            ),
            2 => around(
                &[Event::reasoning_start(other), Event::reasoning_message_start(id)],
                &|delta| Event::reasoning_message_content(id, delta),
                &[Event::reasoning_message_end(id), Event::reasoning_end(other)],
            ),
            3 => around(
                &[Event::tool_call_start(id, "ask")],
                &|delta| Event::tool_call_args(id, delta),
                &[Event::tool_call_end(id)],
            ),
            4 => around(
                &[ToolCallStart::new(id, "search").parent_message_id("turn").into()],
                &|delta| Event::tool_call_args(id, delta),
                &[Event::tool_call_end(id), Event::tool_call_result(other, id, value.to_string())],
            ),
            5 => around(
                &[Event::step_started(id)],
                &|delta| Event::custom("test.note", Value::from(delta)),
                &[Event::step_finished(id)],
            ),
            6 => around(
                &[
                    Event::subagent_started(other, "helper"),
                    TextMessageStart::new(id).subagent_run_id(other).into(),
                ],
                &|delta| TextMessageContent::new(id, delta).subagent_run_id(other).into(),
                &[Event::text_message_end(id), Event::subagent_finished(other)],
            ),
            7 => around(
                &[Event::state_snapshot(json!({ "value": value }))],
                &|delta| Event::state_delta([Operation::add(format!("/{id}"), delta)]),
                &[],
            ),
            _ => around(
                &[Event::activity_snapshot(id, "list", json!({ "items": [value] }))],
                &|delta| Event::activity_delta(id, "list", [Operation::add("/items/-", delta)]),
                &[],
            ),
        }
    }
}
