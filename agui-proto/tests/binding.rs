//! Frames against the JSON of the same events.

use agui_core::{Event, Rule, Violation};
use agui_proto::{Decoder, encode_event};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::Value;

fn decode(body: &[u8], size: usize) -> (Vec<String>, Result<(), Violation>) {
    let (mut decoder, mut payloads) = (Decoder::new(), Vec::new());
    let result = body
        .chunks(size)
        .try_for_each(|chunk| decoder.push(chunk, |json| payloads.push(json.into())));
    (payloads, result)
}

/// The wire has only doubles, cannot tell an empty list from none, and has no place for
/// the `note` that the generator adds to patch operations.
fn as_on_the_wire(value: Value) -> Value {
    match value {
        Value::Number(number) => (number.as_f64().unwrap() + 0.0).into(),
        Value::Array(items) => items.into_iter().map(as_on_the_wire).collect(),
        Value::Object(members) => {
            let is_kept = |(key, value): &(String, Value)| {
                key != "note"
                    && !(["toolCalls", "resume"].contains(&key.as_str())
                        && *value == Value::Array(Vec::new()))
            };
            members
                .into_iter()
                .filter(is_kept)
                .map(|(key, value)| (key, as_on_the_wire(value)))
                .collect()
        }
        other => other,
    }
}

proptest! {
    #![proptest_config(strategy::seeded(500))]

    #[test]
    fn every_event_comes_back_in_any_chunks(events in vec(strategy::event(), 1..4), size in 1..300usize) {
        let mut body = Vec::new();
        for event in &events {
            encode_event(event, &mut body);
        }
        let read = decode(&body, size).0.into_iter().map(|json| serde_json::from_str::<Event>(&json).unwrap());
        let plain = |event: Event| as_on_the_wire(serde_json::to_value(event).unwrap());
        prop_assert_eq!(Vec::from_iter(read.map(plain)), Vec::from_iter(events.into_iter().map(plain)));
    }

    #[test]
    fn a_damaged_frame_gives_json_or_an_error(event in strategy::event(), at: prop::sample::Index, byte: u8) {
        let mut body = Vec::new();
        encode_event(&event, &mut body);
        *at.get_mut(&mut body) = byte;
        let whole = decode(&body, usize::MAX);
        prop_assert!(whole.0.iter().all(|json| serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok()));
        prop_assert_eq!(decode(&body, 1), whole);
    }
}

#[test]
fn a_delta_has_the_bytes_of_the_wire_schema() {
    let mut body = Vec::new();
    encode_event(&Event::text_message_content("m", "hi"), &mut body);
    assert_eq!(body, b"\0\0\0\x0d\x12\x0b\x0a\x02\x08\x01\x12\x01m\x1a\x02hi");
}

#[test]
fn a_forged_length_is_refused_and_an_unknown_event_is_passed_on() {
    assert_eq!(decode(&[0xff; 4], 1).1.unwrap_err().rule(), Rule::EventTooLarge);
    assert_eq!(decode(&[0; 4], 1).1.unwrap_err().rule(), Rule::InvalidJson);
    assert_eq!(decode(b"\0\0\0\x03\xc2\x02\0", 1).0, [r#"{"type":"protobuf event 40"}"#]);
}
