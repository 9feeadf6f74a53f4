//! Valid runs, each of which grows in another way.

use agui_core::event::TextMessageChunk;
use agui_core::patch::Operation;
use agui_core::{Event, Message, SubagentRunId};
use bytes::Bytes;
use fastrand::Rng;
use serde_json::json;

use super::Case;
use crate::race::Contestant;
use crate::shapes::{rows, word};

/// The inside of a run, for a size.
type Shape = fn(usize, &mut Rng) -> Vec<Event>;

const SHAPES: [(&str, Shape); 15] = [
    ("text", |size, rng| message("m", (0..size).map(|_| word(rng)))),
    ("timestamps", |size, rng| {
        let events = message("m", (0..size).map(|_| word(rng))).into_iter();
        events.zip(1_800_000_000_000..).map(|(event, now)| event.with_timestamp(now)).collect()
    }),
    ("one delta", |size, rng| message("m", [(0..size * 10).map(|_| word(rng)).collect()])),
    ("long deltas", |size, rng| {
        let words = Vec::from_iter((0..size * 10).map(|_| word(rng)));
        message("m", words.chunks(8_000).map(|words| words.concat()))
    }),
    ("chunks", |size, rng| {
        let chunk =
            |at| TextMessageChunk::new().message_id(format!("m{}", at / 50)).delta(word(rng));
        (0..size).map(chunk).map(Event::from).collect()
    }),
    ("messages", |size, rng| ids(size / 3).flat_map(|id| message(&id, [word(rng)])).collect()),
    ("tool calls", |size, rng| {
        let call = |id: String| {
            [
                Event::tool_call_start(&id, "search"),
                Event::tool_call_args(&id, json!({ "query": word(rng) }).to_string()),
                Event::tool_call_end(&id),
                Event::tool_call_result(format!("{id}-result"), &id, word(rng)),
            ]
        };
        ids(size / 4).flat_map(call).collect()
    }),
    ("late results", |size, rng| {
        let call = |id: &String| [Event::tool_call_start(id, "search"), Event::tool_call_end(id)];
        let mut result =
            |id: &String| Event::tool_call_result(format!("{id}-result"), id, word(rng));
        let ids = Vec::from_iter(ids(size / 3));
        let turn = |ids: &[String]| {
            Vec::from_iter(ids.iter().flat_map(call).chain(ids.iter().map(&mut result)))
        };
        ids.chunks(100).flat_map(turn).collect()
    }),
    ("subagents", |size, _| {
        let invocation = |id: SubagentRunId| {
            let steps = [Event::step_started("plan"), Event::step_finished("plan")];
            let [start, end] = steps.map(|step| step.attributed_to(&id));
            [Event::subagent_started(&id, "helper"), start, end, Event::subagent_finished(&id)]
        };
        ids(size / 4).map(Into::into).flat_map(invocation).collect()
    }),
    ("state", |size, rng| {
        let snapshot = Event::state_snapshot(json!({ "rows": rows(size / 2, rng) }));
        let patch =
            |row| Event::state_delta([Operation::replace(format!("/rows/{row}/done"), true)]);
        [snapshot].into_iter().chain((0..size / 2).map(patch)).collect()
    }),
    ("appends", |size, rng| {
        let patch = |_| Event::state_delta([Operation::add("/log/-", word(rng))]);
        [Event::state_snapshot(json!({ "log": [] }))]
            .into_iter()
            .chain((0..size).map(patch))
            .collect()
    }),
    ("one patch", |size, rng| {
        let inserts = (0..size / 2).map(|_| Operation::add("/log/0", word(rng)));
        let patch = inserts.chain((0..size / 2).map(|_| Operation::remove("/log/0")));
        vec![Event::state_snapshot(json!({ "log": [] })), Event::state_delta(Vec::from_iter(patch))]
    }),
    ("capped list", |size, rng| {
        let snapshot = Event::state_snapshot(json!({ "log": vec![""; 1000] }));
        let patch = |_| {
            Event::state_delta([
                Operation::add("/log/0", word(rng)),
                Operation::remove("/log/1000"),
            ])
        };
        [snapshot].into_iter().chain((0..size).map(patch)).collect()
    }),
    ("activities", |size, rng| {
        let activity = |id: String| {
            let patch = [Operation::replace("/text", word(rng))];
            [
                Event::activity_snapshot(&id, "note", json!({ "text": "" })),
                Event::activity_delta(id, "note", patch),
            ]
        };
        ids(size / 2).flat_map(activity).collect()
    }),
    ("history", |size, rng| {
        let messages = ids(size).map(|id| Message::user(id, word(rng)));
        vec![Event::messages_snapshot(Vec::from_iter(messages))]
    }),
];

/// Sets up our way to read or write a run, and any peer's.
pub type Interface = fn(Vec<Event>) -> Vec<Contestant<'static>>;

pub fn on_every_shape(
    interfaces: impl IntoIterator<Item = (&'static str, Interface)>,
) -> impl Iterator<Item = Case> {
    interfaces.into_iter().flat_map(|(interface, build)| {
        SHAPES.map(|(name, shape)| Case {
            interface,
            shape: name,
            build: Box::new(move |size| (size, build(run(shape, size)))),
        })
    })
}

pub fn sse(events: &[Event]) -> Bytes {
    let mut body = Vec::new();
    for event in events {
        agui_sse::encode_event(event, &mut body);
    }
    body.into()
}

fn run(shape: Shape, size: usize) -> Vec<Event> {
    let (first, last) = (Event::run_started("t", "r"), Event::run_finished("t", "r"));
    [vec![first], shape(size, &mut Rng::with_seed(9)), vec![last]].concat()
}

fn ids(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|index| format!("01a2d530-d538-7137-80c0-{index:012x}"))
}

fn message(id: &str, deltas: impl IntoIterator<Item = String>) -> Vec<Event> {
    let deltas = deltas.into_iter().map(|delta| Event::text_message_content(id, delta));
    [Event::text_message_start(id)]
        .into_iter()
        .chain(deltas)
        .chain([Event::text_message_end(id)])
        .collect()
}
