use agui_core::{Consumer, Decoder, Event, Limits, Report, Rule, ToJson, Violation};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::{drain, rules, texts};

type Decoded = (Result<Option<Event>, (Rule, String)>, Vec<(Rule, String)>);

fn decode_with(decoder: &mut Decoder, json: &str) -> Decoded {
    let place = |violation: Violation| (violation.rule(), violation.pointer().to_owned());
    decoder.push_json(json);
    (decoder.next_event().map_err(place), decoder.take_warnings().into_iter().map(place).collect())
}

fn decode(json: &str) -> Decoded {
    decode_with(&mut Decoder::new(), json)
}

fn consume_json(payloads: &[&str]) -> Report {
    let mut consumer = Consumer::new();
    consumer.push(crate::started());
    for json in payloads {
        consumer.push_json(json);
    }
    drain(consumer).1
}

#[test]
fn a_malformed_value_is_fatal_with_its_place() {
    use Rule::{InvalidJson, MalformedField, MissingField};
    for (json, rule, pointer) in [
        (r#"{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":4}"#, MalformedField, "/delta"),
        (
            r#"{"delta":null,"messageId":"m","type":"TEXT_MESSAGE_CONTENT"}"#,
            MalformedField,
            "/delta",
        ),
        (r#"{"type":"TEXT_MESSAGE_END"}"#, MissingField, "/messageId"),
        (r#"{"messageId":"m"}"#, MissingField, "/type"),
        (r#"{"type":7}"#, MalformedField, "/type"),
        (r#"{"type":"RAW","event":1,"type":"CUSTOM"}"#, MalformedField, "/type"),
        (r#"{"type":"TEXT_MESSAGE_START","messageId":"m","role":3}"#, MalformedField, "/role"),
        (
            r#"{"type":"REASONING_MESSAGE_START","messageId":"m","role":"user"}"#,
            MalformedField,
            "/role",
        ),
        (r#"{"type":"REASONING_MESSAGE_START","messageId":"m"}"#, MissingField, "/role"),
        (
            r#"{"type":"TOOL_CALL_RESULT","messageId":"m","toolCallId":"c","content":"","role":"user"}"#,
            MalformedField,
            "/role",
        ),
        (r#"{"type":"RAW","event":1,"timestamp":1.5}"#, MalformedField, "/timestamp"),
        (r#"{"type":"RAW","event":1,"timestamp":9007199254740992}"#, MalformedField, "/timestamp"),
        (r#"{"type":"RAW","event":1,"metadata":[]}"#, MalformedField, "/metadata"),
        (
            r#"{"type":"RUN_ERROR","message":"","usage":[{},{"inputTokens":-1}]}"#,
            MalformedField,
            "/usage/1/inputTokens",
        ),
        (
            r#"{"type":"STATE_DELTA","delta":[{"op":"remove","path":"a"}]}"#,
            MalformedField,
            "/delta/0/path",
        ),
        (
            r#"{"type":"STATE_DELTA","delta":[{"path":"/a","op":"add"}]}"#,
            MissingField,
            "/delta/0/value",
        ),
        (
            r#"{"type":"ACTIVITY_SNAPSHOT","messageId":"m","activityType":"a","content":[]}"#,
            MalformedField,
            "/content",
        ),
        (
            r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":{"type":"interrupt","interrupts":[]}}"#,
            MalformedField,
            "/outcome/interrupts",
        ),
        (
            r#"{"type":"MESSAGES_SNAPSHOT","messages":[{"content":[{"type":"text"}],"id":"m","role":"user"}]}"#,
            MissingField,
            "/messages/0/content/0/text",
        ),
        (r#"{"type":"RAW","event":1} trailing"#, InvalidJson, ""),
        (r#"{"type":"RAW","event":"#, InvalidJson, ""),
        ("[DONE]", InvalidJson, ""),
        ("[]", InvalidJson, ""),
    ] {
        assert_eq!(decode(json).0, Err((rule, pointer.into())), "{json}");
    }
}

#[test]
fn unknown_material_is_stripped_with_a_warning() {
    use Rule::{NullField, UnknownEvent, UnknownField, UnknownMember};
    let step = json!({"type": "STEP_STARTED", "stepName": "s"});
    let parts = |parts| json!({"type": "TOOL_CALL_RESULT", "messageId": "m", "toolCallId": "c", "content": parts});
    for (sent, kept, rule, pointer) in [
        (json!({"type": "FUTURE", "delta": 1}), Value::Null, UnknownEvent, ""),
        (
            json!({"type": "STEP_STARTED", "stepName": "s", "a/b": 1}),
            step.clone(),
            UnknownField,
            "/a~1b",
        ),
        (
            json!({"type": "STEP_STARTED", "stepName": "s", "timestamp": null}),
            step,
            NullField,
            "/timestamp",
        ),
        (
            json!({"type": "TEXT_MESSAGE_CHUNK", "role": "narrator"}),
            json!({"type": "TEXT_MESSAGE_CHUNK"}),
            UnknownMember,
            "/role",
        ),
        (
            json!({"type": "REASONING_ENCRYPTED_VALUE", "subtype": "x", "entityId": "", "encryptedValue": ""}),
            Value::Null,
            UnknownMember,
            "/subtype",
        ),
        (
            parts(json!([{"type": "image", "source": {"type": "ipfs"}}])),
            parts(json!([])),
            UnknownMember,
            "/content/0/source",
        ),
    ] {
        let (event, warnings) = decode(&sent.to_string());
        assert_eq!((json!(event.unwrap()), warnings), (kept, vec![(rule, pointer.into())]));
    }
}

#[test]
fn dropped_events_count_in_the_index_and_blank_payloads_do_not() {
    let report =
        consume_json(&[r#"{"type":"FUTURE"}"#, " ", r#"{"type":"RAW"}"#, r#"{"type":"LATER"}"#]);
    assert_eq!(
        crate::rejection(&report).to_string(),
        "event 2 at /event: missing field `event` [field.missing]"
    );
    assert_eq!(report.warnings.iter().map(Violation::event).collect::<Vec<_>>(), [Some(1)]);
}

#[test]
fn thinking_becomes_reasoning() {
    let thought = [
        r#"{"type":"THINKING_START","title":"Plan"}"#,
        r#"{"type":"THINKING_TEXT_MESSAGE_START"}"#,
        r#"{"type":"THINKING_TEXT_MESSAGE_CONTENT","delta":"Hm \ud83e"}"#,
        r#"{"type":"THINKING_TEXT_MESSAGE_CONTENT","delta":"\udd14"}"#,
        r#"{"type":"THINKING_TEXT_MESSAGE_END"}"#,
        r#"{"type":"THINKING_END"}"#,
    ];
    let report = consume_json(&[thought, thought].concat());
    assert_eq!(texts(&report), ["Hm 🤔", "Hm 🤔"]);
    assert_eq!(rules(&report.warnings), [Rule::RetiredShape; 12]);
}

#[test]
fn binary_parts_become_media() {
    let snapshot = |parts| json!({"type": "MESSAGES_SNAPSHOT", "messages": [{"id": "m", "role": "user", "content": parts}]});
    let image =
        json!({"type": "image", "source": {"type": "url", "value": "u", "mimeType": "image/png"}});
    let (event, warnings) = decode(
        &snapshot(json!([
            {"type": "binary", "mimeType": "application/pdf", "data": "AAAA", "filename": "a.pdf"},
            {"type": "binary", "mimeType": "image/png", "url": "u"},
            {"type": "binary", "mimeType": "image/png", "id": "only"},
            image,
        ]))
        .to_string(),
    );
    let source = json!({"type": "data", "value": "AAAA", "mimeType": "application/pdf"});
    let document = json!({"type": "document", "source": source, "metadata": {"filename": "a.pdf"}});
    assert_eq!(json!(event.unwrap()), snapshot(json!([document, image])));
    assert_eq!(warnings.len(), 3);
}

#[test]
fn half_a_surrogate_pair_waits_for_its_own_item() {
    let text = |id: &str, delta: &str| {
        format!(r#"{{"type":"TEXT_MESSAGE_CONTENT","messageId":"{id}","delta":"{delta}"}}"#)
    };
    let said = |deltas: &[(&str, &str)]| {
        let starts = ["a", "b"].map(|id| Event::text_message_start(id).to_json());
        let deltas = deltas.iter().map(|(id, delta)| text(id, delta));
        let payloads: Vec<_> = starts
            .into_iter()
            .chain(deltas)
            .chain([Event::text_message_end("a").to_json()])
            .collect();
        texts(&consume_json(&payloads.iter().map(String::as_str).collect::<Vec<_>>()))
    };
    assert_eq!(
        said(&[
            ("a", r"x\ud83d"),
            ("b", r"\ud83d"),
            ("a", ""),
            ("a", r"\ude00\ud83d"),
            ("b", r"\uDE80"),
            ("a", r"\ude01")
        ]),
        ["x😀😁", "🚀"]
    );
    assert_eq!(
        said(&[("a", r"\ud83d"), ("a", "x"), ("a", r"\ude00"), ("a", r"\ud83d"), ("b", r"\ud83d")]),
        ["�x��", "�"]
    );
    assert_eq!(
        said(&[("a", r"\\ud83d"), ("a", r"\ude00 \ud83d \ud83d\ude00")]),
        [r"\ud83d� � 😀", ""]
    );
}

#[test]
fn chunks_join_halves_too_and_other_strings_do_not_fail() {
    let report = consume_json(&[
        r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"\ud83d"}"#,
        r#"{"type":"RAW","event":"\ud83d"}"#,
        r#"{"type":"TEXT_MESSAGE_CHUNK","delta":"\ude00\ud83d"}"#,
        r#"{"type":"STATE_SNAPSHOT","snapshot":{"\udc00":"a\ud800"}}"#,
    ]);
    assert_eq!(
        (texts(&report), report.conversation.state()),
        (vec!["😀�".into()], &json!({"�": "a�"}))
    );
}

#[test]
fn nesting_is_limited_everywhere() {
    let depth = Limits::default().depth;
    for field in [r#""type":"STATE_SNAPSHOT","snapshot""#, r#""type":"RAW","event""#] {
        let nested =
            |levels| decode(&format!("{{{field}:{}{}}}", "[".repeat(levels), "]".repeat(levels))).0;
        let deepest = nested(depth).unwrap().unwrap();
        assert_eq!(serde_json::from_str::<Event>(&deepest.to_json()).unwrap(), deepest);
        assert_eq!(nested(depth + 1).unwrap_err().0, Rule::TooDeep);
        assert_eq!(nested(1_000_000).unwrap_err().0, Rule::TooDeep);
    }
    assert!(decode(&format!(r#"{{"type":"RAW","event":"\"{}"}}"#, "[".repeat(1000))).0.is_ok());
}

#[test]
fn keys_that_serde_json_treats_specially_are_plain_data() {
    let snapshot = json!({"$serde_json::private::RawValue": "[1]"});
    let event = Event::state_snapshot(snapshot);
    assert_eq!(decode(&event.to_json()).0, Ok(Some(event)));
}

#[test]
fn warnings_are_bounded() {
    let mut decoder = Decoder::new();
    for _ in 0..5000 {
        decoder.push_json(r#"{"type":"FUTURE"}"#);
    }
    assert_eq!(decoder.next_event(), Ok(None));
    assert_eq!(decoder.take_warnings().len(), 1024);
}

const HOLES: &[&str] = &[
    "1",
    "0",
    "-5",
    "017",
    "1800000000123",
    "18000000",
    "1800000.5",
    "1e3",
    "1.0",
    "9007199254740991",
    "9007199254740992",
    "99999999999999999999",
    "12345678:",
    "1234567/",
    "null",
    "",
    " 7",
    r#""""#,
    r#""plain""#,
    r#""a longer piece of text, with é and 中文""#,
    r#""\n\t\r\b\f\"\\\/""#,
    r#""\u00e9\u4E2D\ud83d\ude00""#,
    r#""\q""#,
    r#""\u12""#,
    r#""\u+123""#,
    "\"raw\ttab\"",
    r#""a" "#,
    r#""a","delta":"b""#,
    r#""a","role":"user""#,
    r#""open"#,
    r#""a\""#,
    "{}",
    r#"{"a":1e999}"#,
    "{\"a\":\n[]}",
    r#""a","d\u0065lta":"b""#,
];

/// The members of every event that a template can hold. An event has no use for some, which it drops.
const KEYS: &[&str] = &[
    "type",
    "delta",
    "messageId",
    "toolCallId",
    "event",
    "name",
    "value",
    "timestamp",
    "extra",
    "metadata",
    "rawEvent",
    "subagentRunId",
];

proptest! {
    #![proptest_config(strategy::seeded(400))]

    /// A decoder that has seen nothing has nothing to recall, so it is the general path.
    #[test]
    fn the_cache_equals_the_parser(
        kind in select(&[
            "TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT", "TOOL_CALL_ARGS", "TEXT_MESSAGE_CHUNK",
            "REASONING_MESSAGE_CHUNK", "TOOL_CALL_CHUNK", "RAW", "CUSTOM",
        ][..]),
        keys in Just(KEYS.to_vec()).prop_shuffle(),
        left_out in vec(select(&KEYS[6..]), 0..8),
        null in select(&KEYS[5..]),
        space in select(&["", " "][..]),
        payloads in vec((select(KEYS), select(HOLES), 0..20u8), 1..40),
    ) {
        let mut warm = Decoder::new();
        for (spoilt, hole, id) in [("", "", 0); 3].into_iter().chain(payloads) {
            let members = keys.iter().filter(|key| !left_out.contains(key)).map(|&key| {
                let value = match key {
                    _ if key == spoilt => hole.into(),
                    _ if key == null && key != "name" && id % 4 == 0 => "null".into(),
                    "type" => format!("{kind:?}"),
                    "timestamp" => format!("18000000000{id}"),
                    "metadata" | "rawEvent" | "event" | "value" | "extra" => format!(r#"{{"delta":[{id}]}}"#),
                    "name" => r#""n""#.into(),
                    _ => format!("\"m{id}\""),
                };
                format!("{key:?}:{space}{value}")
            });
            let json = format!("{{{}}}", members.collect::<Vec<_>>().join(&format!(",{space}")));
            let decoded = decode_with(&mut warm, &json);
            prop_assert_eq!(&decoded, &decode(&json), "{}", json);
            if let Ok(event) = serde_json::from_str(&json) {
                prop_assert_eq!(decoded.0, Ok(Some(event)), "{}", json);
            }
        }
    }

    #[test]
    fn a_raw_payload_is_recalled_only_where_the_parser_agrees(
        frame in select(&[
            r#"{"type":"TEXT_MESSAGE_CONTENT","rawEvent":@,"messageId":"m","delta":"a"}"#,
            r#"{"timestamp":7,"delta":"a","type":"TOOL_CALL_CHUNK","rawEvent": @ }"#,
            r#"{"type":"RAW","event":@,"timestamp":7}"#,
            r#"{"type":"RAW","event":@,"rawEvent":@}"#,
        ][..]),
        shape in select(&[r#"{"a\"":ONE,"b":[true,TWO,{"é":-1.50}]}"#, "[1.ONE,2eTWO]", "{ONE:TWO}", "ONE"][..]),
        holes in vec((select(HOLES), select(HOLES)), 1..30),
    ) {
        let mut warm = Decoder::new();
        for (one, two) in [(r#""first""#, "12"), (r#""first""#, "12"), ("12", "12"), ("12", "12")].into_iter().chain(holes) {
            let json = frame.replace('@', &shape.replace("ONE", one).replace("TWO", two));
            prop_assert_eq!(decode_with(&mut warm, &json), decode(&json), "{}", json);
        }
    }

    #[test]
    fn strings_of_any_length_are_spelled_and_read_as_serde_json_does(
        pieces in vec(select(&["a", "some words ", "é", "🚀", "\"", "\\", "\n", "\r\t", "\0\u{8}\u{c}\u{1f}\u{7f}"][..]), 0..120),
        padding in 0..300usize,
    ) {
        let event = Event::step_started("x".repeat(padding) + &pieces.concat() + &"y".repeat(padding));
        prop_assert_eq!(event.to_json(), serde_json::to_string(&event)?);
        prop_assert_eq!(decode(&event.to_json()).0, Ok(Some(event)));
    }

    #[test]
    fn damaged_json_gets_the_verdict_of_serde_json(event in strategy::event(), at in any::<Index>(), length in 0..4usize, patch in select(HOLES)) {
        let mut json = event.to_json();
        let start = json.floor_char_boundary(at.index(json.len()));
        json.replace_range(start..json.ceil_char_boundary(start + length), patch);
        let (decoded, _) = decode(&json);
        prop_assert!(decoded.is_err() || serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok());
        if let Ok(event) = serde_json::from_str(&json) {
            prop_assert_eq!(decoded, Ok(Some(event)));
        }
    }
}

#[test]
fn numbers_of_any_size_read_as_in_plain_serde() {
    let json = r#"{"type":"STATE_SNAPSHOT","timestamp":1,"snapshot":[100000000000000000000,-100000000000000000000,1.50,-0,7]}"#;
    assert_eq!(decode(json).0, Ok(Some(serde_json::from_str(json).unwrap())));
}

#[test]
fn a_raw_payload_that_serde_cannot_hold_serializes_as_its_text() {
    let json = r#"{"type":"RAW","event":[1e999]}"#;
    let event = decode(json).0.unwrap().unwrap();
    assert_eq!(event.to_json(), json);
    assert_eq!(serde_json::to_value(&event).unwrap()["event"], "[1e999]");
}
