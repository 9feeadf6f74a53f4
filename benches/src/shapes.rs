//! Seeded workloads that are not a plain text answer.

use agui_core::event::TextMessageStart;
use agui_core::message::Role;
use agui_core::{Event, ToJson};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::workload::Workload;

const ID: &str = "01a2d530-d538-7137-80c0-9e49d7f66d17";

pub(crate) fn frame(json: impl std::fmt::Display) -> String {
    format!("data: {json}\n\n")
}

fn frames(events: impl IntoIterator<Item = Event>) -> String {
    events.into_iter().map(|event| frame(event.to_json())).collect()
}

fn run(inside: &str) -> String {
    frames([Event::run_started("thread", "run")])
        + inside
        + &frames([Event::run_finished("thread", "run")])
}

fn start() -> Event {
    TextMessageStart::new(ID).role(Role::Assistant).into()
}

fn answer(deltas: impl Iterator<Item = String>) -> String {
    let deltas = deltas.map(|delta| Event::text_message_content(ID, delta));
    run(&frames([start()].into_iter().chain(deltas).chain([Event::text_message_end(ID)])))
}

/// Messages that are all open at once, with their deltas in random order.
fn interleaved(count: usize, rng: &mut Rng) -> String {
    let ids =
        Vec::from_iter((0..count).map(|_| format!("{}{:012x}", &ID[..24], rng.u64(..1 << 48))));
    let mut events =
        Vec::from_iter(ids.iter().map(|id| TextMessageStart::new(id).role(Role::Assistant).into()));
    for _ in 0..10_000 {
        events.push(Event::text_message_content(&ids[rng.usize(..count)], word(rng)));
    }
    events.extend(ids.iter().map(Event::text_message_end));
    run(&frames(events))
}

pub(crate) fn word(rng: &mut Rng) -> String {
    std::iter::once(' ').chain((0..rng.usize(1..9)).map(|_| rng.lowercase())).collect()
}

pub(crate) fn rows(count: usize, rng: &mut Rng) -> Value {
    (0..count).map(|id| json!({"id": id, "name": word(rng), "done": rng.bool(), "tags": [word(rng), word(rng)]})).collect()
}

/// Each is named for what it stresses.
pub fn all() -> Vec<Workload> {
    let rng = &mut Rng::with_seed(8);
    let words = answer((0..3000).map(|_| word(rng)));
    let chinese =
        answer((0..3000).map(|_| (0..rng.usize(1..4)).map(|_| rng.char('一'..='龥')).collect()));
    let escaped = chinese
        .chars()
        .map(
            |next| {
                if next.is_ascii() { next.into() } else { format!("\\u{:04x}", u32::from(next)) }
            },
        )
        .collect();
    let code = answer((0..3000).map(|_| format!("\n\t\"{}\\n\"", word(rng))));
    let large = answer((0..20).map(|_| (0..7000).map(|_| word(rng)).collect()));

    let origin =
        json!({"event": "on_chat_model_stream", "run_id": ID, "metadata": {"path": rows(14, rng)}});
    let raw_delta = |delta| {
        frame(format!(
            r#"{{"type":"TEXT_MESSAGE_CONTENT","rawEvent":{{"chunk":"{delta}","origin":{origin}}},"messageId":"{ID}","delta":"{delta}"}}"#
        ))
    };
    let raw: String = (0..500).map(|_| raw_delta(word(rng))).collect();
    let raw = run(&(frames([start()]) + &raw + &frames([Event::text_message_end(ID)])));

    let ids = [(); 4]
        .map(|()| format!("call_{}", String::from_iter((0..24).map(|_| rng.alphanumeric()))));
    let calls = || ids.iter();
    let arguments = calls().cycle().take(3000).map(|id| Event::tool_call_args(id, word(rng)));
    let tools = calls()
        .map(|id| Event::tool_call_start(id, "search"))
        .chain(arguments)
        .chain(calls().map(Event::tool_call_end));
    let tools = run(&frames(tools));

    let snapshot = frames([Event::state_snapshot(json!({"rows": rows(15_000, rng)}))]);
    let patch = |row| {
        frame(
            json!({"type": "STATE_DELTA", "delta": [{"op": "replace", "path": format!("/rows/{row}/done"), "value": true}]}),
        )
    };
    let patches = frames([Event::state_snapshot(json!({"rows": rows(1000, rng)}))])
        + &String::from_iter((0..1000).map(patch));

    let result = |call: usize| {
        Event::tool_call_result(format!("m{call}"), format!("c{call}"), rows(600, rng).to_string())
    };
    let results = run(&frames((0..20).map(result)));
    let numbered = words.split_inclusive("\n\n").enumerate();
    let named = numbered.map(|(id, frame)| format!("event: ag-ui\nid: {id}\n{frame}")).collect();
    let turn = |turn: usize| {
        let (id, call) =
            (format!("{}{turn:04}", &ID[..32]), format!("call_{}{turn:04}", &ID[..20]));
        frames([
            Event::step_started("agent"),
            TextMessageStart::new(&id).role(Role::Assistant).into(),
            Event::text_message_content(&id, word(rng)),
            Event::text_message_end(&id),
            Event::tool_call_start(&call, "search"),
            Event::tool_call_args(&call, json!({ "query": word(rng) }).to_string()),
            Event::tool_call_end(&call),
            Event::tool_call_result(id + "r", call, word(rng)),
            Event::step_finished("agent"),
        ])
    };
    let turns = run(&String::from_iter((0..300).map(turn)));
    let numbered =
        (0..3000).map(|seq| Event::text_message_content(ID, word(rng)).with_metadata("seq", seq));
    let numbered =
        run(&frames([start()].into_iter().chain(numbered).chain([Event::text_message_end(ID)])));
    let snapshots = (0..100).map(|_| Event::state_snapshot(json!({"rows": rows(60, rng)})));
    let snapshots = run(&frames(snapshots));
    let shapes = [
        ("raw-events", raw),
        ("chinese", chinese),
        ("chinese-escaped", escaped),
        ("code", code),
        ("tool-calls", tools),
        ("ten-events", answer((0..6).map(|_| word(rng)))),
        ("snapshot-1MB", run(&snapshot)),
        ("patches", run(&patches)),
        ("events-40KB", large),
        ("results-40KB", results),
        ("named-frames", named),
        ("short-turns", turns),
        ("comments", run(&": keep-alive\n\n".repeat(3000))),
        ("crlf", words.replace('\n', "\r\n")),
        ("metadata", numbered),
        ("interleaved-16", interleaved(16, rng)),
        ("interleaved-256", interleaved(256, rng)),
        ("snapshots-4KB", snapshots),
    ];
    shapes.map(|(name, body)| Workload { name: name.into(), body: body.into() }).into()
}
