//! Free-form JSON that stays text, and the memory that it may take.

use agui_core::event::{MessagesSnapshot, TextMessageContent};
use agui_core::{
    Consumer, Conversation, Event, Json, Limits, Message, Metadata, Producer, Rule, RunInput,
    ToJson,
};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Map, Value, json};

use crate::{deliver, rejection, started};

/// A list of about `size` bytes in the shape that takes the most memory as a tree.
fn heaviest(size: usize) -> String {
    let element = format!("{}0{}", r#"{"":"#.repeat(100), "}".repeat(100));
    format!("[{}]", vec![element.as_str(); size / element.len()].join(","))
}

fn request(state: &str) -> String {
    format!(r#"{{"threadId":"t","runId":"r","messages":[],"state":{state}}}"#)
}

#[test]
fn an_untouched_value_is_written_as_it_came() {
    let value = r#"{"z":1.50,"a":[100000000000000000000000,"\u00e9"]}"#;
    let json = format!(r#"{{"type":"CUSTOM","name":"n","value":{value},"metadata":{value}}}"#);
    let mut decoder = agui_core::Decoder::new();
    decoder.push_json(&json.replace(r#","a""#, ",\r\n\"a\""));
    let event = decoder.next_event().unwrap().unwrap();
    assert_eq!(event.metadata().unwrap()["z"], 1.5);
    assert_eq!(event.to_json(), json.replace(r#","a""#, ",  \"a\""));
    assert!(serde_json::to_string(&event).unwrap().contains(r#"{"z":1.5,"a":"#));
}

#[test]
fn a_request_takes_at_most_four_times_its_size_while_nobody_looks_inside() {
    let many = |item: &str| vec![item; 20_000].join(",");
    let with = |members: &str| format!(r#"{{"threadId":"t","runId":"r",{members}}}"#);
    let message = r#"{"id":"m1","role":"user","content":"Hi","metadata":{"":{}}}"#;
    let tool = r#"{"name":"t","description":"","parameters":{"":0}}"#;
    for json in [
        request(&heaviest(1 << 20)),
        with(&format!(r#""messages":[{}]"#, many(message))),
        with(&format!(r#""messages":[],"tools":[{}]"#, many(tool))),
    ] {
        let mut kept = None;
        let used = allocation_counter::measure(|| {
            let (input, _) = RunInput::from_json(&json, &Limits::default()).unwrap();
            let producer = Producer::new("t", "r").with_input(&input);
            kept = Some((producer, input));
        });
        assert!(used.bytes_current as usize <= 4 * json.len(), "{used:?} for {json:.90}");
    }
}

#[test]
fn the_size_of_a_tree_is_estimated_from_above_and_within_twice() {
    let rows =
        Value::from_iter((0..500).map(|id| json!({ "id": id, "name": "row", "tags": ["a"] })));
    let wide = Value::from_iter(
        (0..5000).map(|key| (format!("a key that is fairly long {key:05}"), json!(key))),
    );
    for text in
        [heaviest(50_000), rows.to_string(), wide.to_string(), json!(vec![0; 5000]).to_string()]
    {
        let json: Json = text.parse().unwrap();
        let taken =
            allocation_counter::measure(|| assert!(!json.as_array().is_some_and(Vec::is_empty)));
        let (taken, estimate) = (taken.bytes_current as usize, json.tree_size());
        assert!(
            taken * 9 / 10 <= estimate && estimate <= 2 * taken,
            "{estimate} for {taken}: {text:.40}"
        );
    }
}

#[test]
fn a_request_whose_trees_would_not_fit_is_refused() {
    let error = RunInput::from_json(&request(&heaviest(4 << 20)), &Limits::default()).unwrap_err();
    assert_eq!((error.rule(), error.pointer()), (Rule::ConversationTooLarge, "/state"));

    let in_a_string = json!({ "$serde_json::private::RawValue": heaviest(4 << 20) }).to_string();
    let error = RunInput::from_json(&request(&in_a_string), &Limits::default()).unwrap_err();
    assert_eq!(error.rule(), Rule::ConversationTooLarge);
}

fn small_limits() -> Limits {
    let mut limits = Limits::default();
    limits.conversation_size = 1 << 20;
    limits
}

/// Ways to fill a reader's memory, each giving the events of one round.
const FILLERS: [fn(&str) -> Vec<Event>; 5] = [
    |id| vec![Event::activity_snapshot(id, "a", json!({ "rows": vec![json!({ "": 0 }); 20] }))],
    |_| vec![Event::text_message_content("open", "x".repeat(2000))],
    |id| vec![Event::text_message_content("open", "").with_metadata(id, "x".repeat(2000))],
    |id| vec![Event::tool_call_result(id, id, "x".repeat(2000))],
    |id| vec![Event::reasoning_start(id.repeat(500)), Event::reasoning_end(id.repeat(500))],
];

#[test]
fn one_limit_bounds_all_that_a_stream_makes_a_reader_keep() {
    for filler in FILLERS {
        let filling = (0..2000).flat_map(|round| filler(&format!("{round:04}")));
        let events = [started(), Event::text_message_start("open")].into_iter().chain(filling);
        let (_, report) = deliver(Consumer::new().with_limits(small_limits()), events);
        assert_eq!(rejection(&report).rule(), Rule::ConversationTooLarge);
    }
}

#[test]
fn a_writer_stops_before_its_reader_would() {
    for filler in FILLERS {
        let mut run = Producer::new("t", "r").with_limits(small_limits());
        run.send(Event::text_message_start("open")).unwrap();
        let refusal =
            (0..2000).find_map(|round| run.send_all(filler(&format!("{round:04}"))).err());
        assert_eq!(refusal.map(|refusal| refusal.rule()), Some(Rule::ConversationTooLarge));
        let (_, report) = deliver(Consumer::new().with_limits(small_limits()), run.drain());
        assert_eq!(report.ending, agui_core::Ending::Truncated);
    }
}

#[test]
fn what_replaces_something_or_is_not_kept_never_fills_the_conversation() {
    let large = || json!({ "text": "x".repeat(200_000) });
    let mut run = Producer::new("t", "r").with_limits(small_limits());
    for _ in 0..50 {
        run.send(Event::state_snapshot(large())).unwrap();
        run.send(Event::activity_snapshot("a", "a", large())).unwrap();
        run.send(Event::messages_snapshot(vec![Message::user("u", "x".repeat(50_000))])).unwrap();
        run.send(Event::custom("note", large())).unwrap();
    }
    run.finish();
    let (_, report) = deliver(Consumer::new().with_limits(small_limits()), run.drain());
    assert!(report.ending.is_success(), "{}", report.ending);
}

const DAMAGE: &[&str] = &[
    "", " ", "\n", ",", ":", "\"", "\\", "{", "}", "[", "]", "0", "-", ".", "e", "E+", "1e999",
    "01", "tru", "null", "\\u12", "\\u0041", "\u{1}", "\u{c}", "é",
];

fn message() -> impl Strategy<Value = Message> {
    let id = || select(&["a", "b", "c", "d", "e", "f"][..]);
    (id(), id(), 0..5).prop_map(|(id, call, kind)| match kind {
        0 => Message::user(id, call),
        1 => Message::reasoning(id, call),
        2 => Message::activity(id, call, json!({})),
        3 => Message::tool(id, call, ""),
        _ => {
            let call = json!({ "id": call, "type": "function", "function": { "name": "f", "arguments": "" } });
            serde_json::from_value(json!({ "role": "assistant", "id": id, "toolCalls": [call] })).unwrap()
        }
    })
}

proptest! {
    #![proptest_config(strategy::seeded(1500))]

    #[test]
    fn the_scanner_agrees_with_serde_json(
        value in strategy::json(),
        is_pretty in any::<bool>(),
        depth in select(&[0, 0, 0, 1, 100][..]),
        damage in vec((any::<Index>(), 0..3usize, select(DAMAGE)), 0..3),
    ) {
        let text = if is_pretty { format!("{value:#}") } else { value.to_string() };
        let mut text = format!("{}{text}{}", "[".repeat(depth), "]".repeat(depth));
        for (at, length, patch) in damage {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.ceil_char_boundary(start + length), patch);
        }
        let ours = text.parse::<Json>().ok();
        let theirs = serde_json::from_str::<Value>(&text).ok();
        prop_assert_eq!(ours.as_ref().map(Json::to_value), theirs.clone(), "{}", text);
        if let (Some(ours), Some(theirs)) = (ours, theirs) {
            prop_assert!(!ours.text().contains(['\n', '\r']));
            prop_assert_eq!(&serde_json::to_value(&ours)?, &theirs);
            prop_assert!(ours.tree_size() >= Json::from(theirs).tree_size());
        }
    }

    #[test]
    fn metadata_merges_as_maps_do(updates in vec((vec((select(&["a", "b", "c"][..]), strategy::json()), 0..3), any::<bool>()), 1..5)) {
        let (mut conversation, mut expected) = (Conversation::new(), Map::new());
        conversation.apply(&Event::text_message_start("m"));
        for (members, is_text) in updates {
            let members = Map::from_iter(members.into_iter().map(|(key, value)| (key.into(), value)));
            let mut event = Event::from(TextMessageContent::new("m", "x").metadata(Metadata::from(members.clone())));
            if is_text {
                let mut decoder = agui_core::Decoder::new();
                decoder.push_json(&event.to_json());
                event = decoder.next_event()?.unwrap();
            }
            conversation.apply(&event);
            expected.extend(members);
            prop_assert_eq!(&**conversation.messages()[0].metadata().unwrap(), &expected);
        }
    }

    /// A conversation that has just been built knows nothing that could be out of date.
    #[test]
    fn a_snapshot_does_the_same_to_a_used_conversation_as_to_a_new_one(
        rounds in vec((vec(message(), 0..3), vec(message(), 0..5), 0..4), 1..6),
    ) {
        let mut used = Conversation::new();
        for (added, restated, scope) in rounds {
            for message in added {
                if used.message(message.id()).is_none() {
                    used.push(message);
                }
            }
            let mut snapshot = Event::from(MessagesSnapshot::new(restated.clone()));
            if let Some(types) = [json!(null), json!(["a", "b"])].get(scope as usize) {
                snapshot = snapshot.with_metadata("@ag-ui/client", json!({ "authoritativeActivityTypes": types }));
            }
            let mut new = Conversation::from_iter(used.messages().to_vec());
            new.apply(&snapshot);
            used.apply(&snapshot);
            prop_assert_eq!(used.messages(), new.messages());

            let indexed = Conversation::from_iter(used.messages().to_vec());
            for id in ["a", "b", "c", "d", "e", "f"] {
                prop_assert_eq!(used.message(id), indexed.message(id));
                prop_assert_eq!(used.tool_call(id), indexed.tool_call(id));
            }
            prop_assert!(used.unanswered_tool_calls().eq(indexed.unanswered_tool_calls()));
            prop_assert!(restated.iter().all(|message| used.message(message.id()).is_some()));
        }
    }
}
